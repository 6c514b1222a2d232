// SPDX-License-Identifier: GPL-3.0-or-later
// The time that samples stand for, and which of them are idle.
#include <math.h>

#include "lib/arch/registry.h"
#include "lib/profile/load.h"
#include "lib/symbolize/causes.h"
#include "lib/symbolize/frame_names.h"
#include "tests/unit/support/recordings.h"

#define MS XP_NS_PER_MS

static void add_samples(struct xp_writer *writer, struct xp_site site, const char *symbol,
                        uint64_t from_ms, int count)
{
	site.weight = site.weight ?: 1;
	site.stack = xp_test_stack(writer, site.layer, symbol, site.stack);
	for (int i = 0; i < count; i++)
		xp_writer_sample(writer, (from_ms + i) * MS, 0, xp_writer_site(writer, &site));
}

static void add_progress(struct xp_writer *writer, uint64_t time_ms, uint64_t lost, uint32_t domain,
                         uint64_t running_ms)
{
	xp_writer_progress(
		writer,
		&(struct xp_totals){ .time_ns = time_ms * MS, .lost = lost, .lost_weight = lost },
		&(struct xp_vcpu_time){ .domain = domain, .running_ns = running_ms * MS }, 1);
	assert_null(xp_writer_flush(writer));
}

static long ms_in(const char *path, uint32_t domain, enum xp_layer layer)
{
	XP_AUTO(xp_profile) profile = NULL;
	double ns = 0;

	assert_null(xp_profile_load(path, &(struct xp_scope){ 0 }, NULL, &profile));
	for (size_t i = 0; i < profile->entries.count; i++)
		if (profile->entries.items[i].domain == domain &&
		    profile->entries.items[i].layer == layer)
			ns += profile->entries.items[i].amount.value;
	return lround(ns / MS);
}

static const struct xp_site user = { .domain = XP_TEST_GUEST, .layer = XENPROF_LAYER_USER };
static const struct xp_site kernel = { .domain = XP_TEST_GUEST, .layer = XENPROF_LAYER_KERNEL };
static const struct xp_site idle_vcpu = { .domain = XP_TEST_HOST,
	                                  .cause.kind = XENPROF_CAUSE_IDLE_VCPU };

static void accounting_is_shared_by_weight(void **path)
{
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);
	struct xp_site throttled = kernel;

	throttled.weight = 30;
	add_samples(writer, user, "a", 0, 100);
	add_samples(writer, throttled, "b", 100, 10);
	add_progress(writer, 1000, 0, XP_TEST_GUEST, 440);
	assert_int_equal(ms_in(*path, XP_TEST_GUEST, XP_LAYER_USER), 110);
	assert_int_equal(ms_in(*path, XP_TEST_GUEST, XP_LAYER_KERNEL), 330);
}

static void samples_after_a_domains_last_accounting_add_to_it(void **path)
{
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);

	add_samples(writer, user, "a", 1, 100);
	assert_null(xp_writer_flush(writer));
	add_progress(writer, 1000, 0, XP_TEST_GUEST, 200);
	// Some were waiting for their names; the rest came just before the domain died.
	add_samples(writer, user, "a", 500, 100);
	add_samples(writer, user, "a", 1001, 50);
	add_progress(writer, 2000, 0, XP_TEST_GUEST, 200);
	add_progress(writer, 3000, 0, XP_TEST_OTHER, 7);
	assert_int_equal(ms_in(*path, XP_TEST_GUEST, XP_LAYER_USER), 250);
	assert_int_equal(ms_in(*path, XP_TEST_OTHER, XP_LAYER_UNOBSERVED), 7);
}

static void a_little_loss_on_an_idle_host_stays_little(void **path)
{
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);

	add_samples(writer, idle_vcpu, "arch/x86/domain.c#default_idle", 0, 693);
	add_samples(writer, idle_vcpu, "scrub_free_pages", 700, 99);
	add_samples(writer, user, "a", 800, 198);
	add_progress(writer, 1000, 10, XP_TEST_GUEST, 200);
	add_progress(writer, 1000, 10, XP_TEST_HOST, 800);
	assert_int_equal(ms_in(*path, XP_TEST_GUEST, XP_LAYER_LOST), 3);
	assert_int_equal(ms_in(*path, XP_TEST_GUEST, XP_LAYER_USER), 197);
	assert_int_equal(ms_in(*path, XP_TEST_HOST, XP_LAYER_XEN), 99);
	assert_int_equal(ms_in(*path, XP_TEST_HOST, XP_LAYER_IDLE), 701);
}

static void a_general_hypercall_stub_is_idle_by_its_caller(void **path)
{
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);
	struct xp_site site = kernel;

	site.stack = xp_test_stack(writer, XENPROF_LAYER_KERNEL, "xen_safe_halt", 0);
	add_samples(writer, site, "xen_hypercall_pv", 0, 30);
	site.stack = xp_test_stack(writer, XENPROF_LAYER_KERNEL, "xen_mc_flush", 0);
	add_samples(writer, site, "xen_hypercall_pv", 30, 20);
	add_samples(writer, user, "default_idle", 50, 5);
	assert_null(xp_writer_finish(writer));
	assert_int_equal(ms_in(*path, XP_TEST_GUEST, XP_LAYER_IDLE), 30);
	assert_int_equal(ms_in(*path, XP_TEST_GUEST, XP_LAYER_KERNEL), 20);
}

static void a_kernel_names_only_its_own_domain(void **path)
{
	static const char map[] =
		"ffffffff81000000 T caller\nffffffff81000100 T leaf\nffffffff81000200 T _etext\n";
	const uint64_t slide = 0x1e00000, sampled[] = { 0xffffffff82e00010, 0xffffffff82e00120 };
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);
	XP_AUTO(xp_recording) recording = NULL;
	XP_AUTO(xp_image) image = NULL;
	struct xp_site site = kernel;

	for (size_t i = 0; i < XP_COUNT(sampled); i++)
		site.stack = xp_writer_stack(
			writer, site.stack,
			xp_writer_frame(writer, &(struct xp_frame){ .address = sampled[i],
		                                                    .layer = site.layer }));
	const uint32_t own = xp_writer_site(writer, &site);

	site.domain = XP_TEST_OTHER;
	const uint32_t other = xp_writer_site(writer, &site);

	assert_null(xp_writer_finish(writer));
	assert_null(xp_recording_read(*path, NULL, NULL, &recording));
	assert_true(g_file_set_contents(*path, map, -1, NULL));
	assert_null(xp_image_open(*path, &image));
	xp_name_kernel(recording, XP_TEST_GUEST, image, slide);
	const struct xp_stack *stack = xp_stack_at(recording, xp_site_at(recording, own)->stack);
	const struct xp_frame *frame = xp_frame_at(recording, stack->frame);

	assert_string_equal(xp_string_at(recording, frame->symbol), "leaf");
	assert_int_equal(frame->offset, 0x20);
	frame = xp_frame_at(recording, xp_stack_at(recording, stack->callers)->frame);
	assert_string_equal(xp_string_at(recording, frame->symbol), "caller");
	frame = xp_frame_at(recording,
	                    xp_stack_at(recording, xp_site_at(recording, other)->stack)->frame);
	assert_int_equal(frame->symbol, 0);
	assert_int_equal(frame->address, sampled[1]);
}

static void causes_have_names(void **state)
{
	static const struct {
		struct xenprof_cause cause;
		const char *name;
	} cases[] = {
		{ { XENPROF_CAUSE_HYPERCALL, 12, 6 | 5 << 6 },
		  "[hypercall memory_op:populate_physmap]" },
		{ { XENPROF_CAUSE_HYPERCALL, 12, 28 }, "[hypercall memory_op:acquire_resource]" },
		{ { XENPROF_CAUSE_HYPERCALL, 12, XENPROF_UNKNOWN }, "[hypercall memory_op]" },
		{ { XENPROF_CAUSE_HYPERCALL, 32, 4 }, "[hypercall event_channel_op:send]" },
		{ { XENPROF_CAUSE_HYPERCALL, 99, 0 }, "[hypercall #99]" },
		{ { XENPROF_CAUSE_MULTICALL, XENPROF_UNKNOWN, 0 },
		  "[hypercall multicall:unknown]" },
		{ { XENPROF_CAUSE_PV_TRAP, 14, 0 }, "[trap:page_fault]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x13, 0 }, "[exit cr3_write]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x46, 0 }, "[exit exception:invalid_opcode]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x8d, 0 }, "[exit xsetbv]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x400, XENPROF_UNKNOWN }, "[exit npf]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x400, 0xfee0 }, "[exit npf:0xfee00000:lapic]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x7b, 0x3fd }, "[exit ioio:0x3fd:serial]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x7c, 0x86e0 }, "[exit msr:write:0x6e0:tsc_deadline]" },
		{ { XENPROF_CAUSE_SVM_EXIT, 0x7c, 0x6015 }, "[exit msr:read:0xc0010015]" },
		{ { XENPROF_CAUSE_VMX_EXIT, 30, 0xc050 }, "[exit io_instruction:0xc050]" },
		{ { XENPROF_CAUSE_VMX_EXIT, 31, 0x2020 }, "[exit msr_read:0x40000020]" },
		{ { XENPROF_CAUSE_VMX_EXIT, 49, 0xf100 }, "[exit ept_misconfig:0xf1000000]" },
		{ { XENPROF_CAUSE_HYPERCALL, 35, 6 }, "[hypercall sysctl:getdomaininfolist]" },
		{ { XENPROF_CAUSE_HYPERCALL, 36, 86 },
		  "[hypercall domctl:set_paging_mempool_size]" },
		{ { XENPROF_CAUSE_VMX_EXIT, 48, XENPROF_UNKNOWN }, "[exit ept_violation]" },
	};

	(void)state;
	for (size_t i = 0; i < XP_COUNT(cases); i++) {
		XP_AUTO_FREE char *name =
			xp_cause_frame_name(xp_arch_by_id(XP_ARCH_X86_64), &cases[i].cause);

		assert_string_equal(name, cases[i].name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		XP_TEST_WITH_PATH(accounting_is_shared_by_weight),
		XP_TEST_WITH_PATH(samples_after_a_domains_last_accounting_add_to_it),
		XP_TEST_WITH_PATH(a_little_loss_on_an_idle_host_stays_little),
		XP_TEST_WITH_PATH(a_general_hypercall_stub_is_idle_by_its_caller),
		XP_TEST_WITH_PATH(a_kernel_names_only_its_own_domain),
		cmocka_unit_test(causes_have_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
