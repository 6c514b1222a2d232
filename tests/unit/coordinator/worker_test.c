// SPDX-License-Identifier: GPL-3.0-or-later
// The resolver as the coordinator sees it, and the limits that every answerer keeps.
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/passive/worker.h"
#include "lib/protocol/answer.h"
#include "tests/unit/support/images.h"

#define SLIDE 0x400000

static int channel;
static pid_t child;
static struct xp_wire replies;

static void ask(uint32_t type, const void *body, size_t size, const void *tail, size_t tail_size)
{
	struct xp_wire wire = { 0 };

	xp_wire_put(&wire, type, body, size, tail, tail_size);
	assert_int_equal(write(channel, xp_wire_data(&wire), xp_wire_size(&wire)),
	                 xp_wire_size(&wire));
	xp_wire_clear(&wire);
}

static struct xp_message expect(uint32_t type)
{
	struct xp_message message;

	for (;;) {
		xp_test_succeeds(xp_wire_take(&replies, XENPROF_MAX_ANSWER_BYTES, &message));
		if (message.body)
			break;
		const ssize_t size = read(channel, xp_wire_reserve(&replies, 4096), 4096);

		assert_true(size > 0);
		xp_wire_commit(&replies, size);
	}
	assert_int_equal(message.type, type);
	return message;
}

static void expect_text(uint32_t type, const char *text)
{
	const struct xp_message message = expect(type);

	assert_non_null(memmem(message.body, message.size, text, strlen(text)));
}

static void start(const char *path)
{
	xp_test_succeeds(xp_worker_spawn(path, &channel, &child));
	fcntl(channel, F_SETFL, 0);
	expect(XENPROF_MSG_HELLO);
	expect(XENPROF_MSG_TAKES_BATCHES);
}

static void finish(void)
{
	int status;

	close(channel);
	xp_wire_clear(&replies);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void bind_domain(uint32_t domain, uint64_t note_address, uint8_t id)
{
	struct xp_fingerprint kernel = { .notes = { { note_address, XP_BUILD_ID_BYTES, {} } } };

	memset(kernel.notes[0].id, id, XP_BUILD_ID_BYTES);
	ask(XENPROF_MSG_BIND, &(struct xenprof_bind){ domain, 0 }, sizeof(struct xenprof_bind),
	    &kernel, sizeof(kernel));
}

static void sample(uint32_t domain, uint64_t ip)
{
	const struct xenprof_question question = { .ip = ip,
		                                   .layer = XENPROF_LAYER_KERNEL,
		                                   .domain = domain };

	ask(XENPROF_MSG_SAMPLE, &question, sizeof(question), NULL, 0);
}

static void only_a_matching_domain_gets_names(void **state)
{
	XP_AUTO(xp_image) image = NULL;
	struct xp_section note;

	(void)state;
	xp_test_link_linux("vmlinux", 5, 0x11);
	xp_test_succeeds(xp_image_open("vmlinux", &image));
	assert_true(xp_image_section(image, ".note.gnu.build-id", &note));
	start("vmlinux");
	kill(child, SIGINT);
	bind_domain(1, note.address + 16 + SLIDE, 0x11);
	assert_memory_equal(expect(XENPROF_MSG_BOUND).body,
	                    (&(struct xenprof_bound){ 1, true, SLIDE }), 16);
	xp_test_shell(
		"grep -q 'NoNewPrivs:.1' /proc/%d/status && ! grep -q '^[UG]id:.0' /proc/%d/status",
		child, child);
	bind_domain(2, note.address + 16, 0x22);
	expect_text(XENPROF_MSG_BOUND, "2222\ngive the vmlinuz");

	sample(2, XP_TEST_TEXT);
	assert_int_equal(expect(XENPROF_MSG_ANSWER).size, sizeof(struct xenprof_answer));
	sample(1, XP_TEST_TEXT + SLIDE + 35);
	expect_text(XENPROF_MSG_STRING, "vmlinux");
	expect_text(XENPROF_MSG_STRING, "111111");
	expect_text(XENPROF_MSG_STRING, "function_1");
	assert_memory_equal(
		expect(XENPROF_MSG_FRAME).body,
		(&(struct xenprof_frame){ XP_TEST_TEXT + 35, 1, 2, 3, 3, XENPROF_LAYER_KERNEL, 0 }),
		32);
	assert_int_equal(expect(XENPROF_MSG_ANSWER).size, sizeof(struct xenprof_answer) + 4);
	sample(1, 0xffffffffc0001000);
	expect_text(XENPROF_MSG_STRING, "[modules]");
	finish();
}

static void an_unusable_image_is_explained(void **state)
{
	(void)state;
	xp_test_fails(xp_worker_spawn("absent", &channel, &child), XP_ERR_SYSTEM, "absent");
	xp_test_shell("echo 0 T hidden >kallsyms");
	start("kallsyms");
	bind_domain(1, 1, 1);
	expect_text(XENPROF_MSG_BOUND, "zero\nsave /proc/kallsyms");
	finish();
}

static void definitions_are_forgotten_before_a_limit(void **state)
{
	XP_AUTO(xp_answerer) answerer = xp_answerer_new(&replies);
	size_t frames = 0, bytes = 0, forgets = 0;
	char name[5000] = "";
	struct xp_message message;

	(void)state;
	memset(name, 'a', sizeof(name) - 1);
	for (uint64_t i = 0; i < 150000; i++) {
		xp_answer_begin(answerer);
		if (i < 1000)
			name[i] = 'b';
		xp_answer_frame(answerer, &(struct xp_named_frame){
						  .address = i, .symbol = i < 1000 ? name : NULL });
	}
	while (xp_wire_size(&replies)) {
		xp_test_succeeds(xp_wire_take(&replies, XENPROF_MAX_STRING_BYTES + 8, &message));
		frames += message.type == XENPROF_MSG_FRAME;
		bytes += message.type == XENPROF_MSG_STRING ? message.size : 0;
		assert_true(frames <= XENPROF_MAX_DEFINITIONS &&
		            bytes <= XENPROF_MAX_ALL_STRING_BYTES);
		if (message.type == XENPROF_MSG_FORGET) {
			frames = bytes = 0;
			forgets++;
		}
	}
	assert_int_equal(forgets, 2);
	xp_wire_clear(&replies);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_matching_domain_gets_names),
		cmocka_unit_test(an_unusable_image_is_explained),
		cmocka_unit_test(definitions_are_forgotten_before_a_limit),
	};

	// LeakSanitizer's check at exit cannot trace a process that has given up root.
	if (argc > 1 && !strcmp(argv[1], XP_WORKER_COMMAND))
		_exit(xp_worker_main(argc, argv));
	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}
