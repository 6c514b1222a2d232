// SPDX-License-Identifier: GPL-3.0-or-later
// The recording format: what is written reads back, and what is damaged is refused.
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/recording/format.h"
#include "lib/recording/reader.h"
#include "tests/unit/support/recordings.h"

/** A sum over all that samples say, whatever their ids and order. */
static uint64_t digest(const struct xp_sample *sample, const char *symbol, uint64_t address,
                       const struct xp_site *site, uint32_t pid)
{
	return (sample->time_us * 31 + sample->cpu) * (g_str_hash(symbol) | 1) +
	       address * (site->weight + 3) + site->address_space * pid + site->cause.detail +
	       site->vcpu;
}

static uint64_t write_random(struct xp_writer *writer, GRand *random, size_t count)
{
	uint64_t sum = 0;

	while (count--) {
		const uint32_t n = g_rand_int_range(random, 1, 300);
		const struct xp_sample sample = { g_rand_int(random),
			                          g_rand_int_range(random, 0, 256), 0 };
		XP_AUTO_FREE char *symbol = xp_format("function_%u", n);
		const struct xp_frame frame = { n % 2 ? -(uint64_t)n : n,
			                        .symbol = xp_writer_string(writer, symbol,
			                                                   strlen(symbol)) };
		const struct xp_site site = {
			.address_space = (uint64_t)n << 55,
			.domain = XP_TEST_GUEST,
			.thread = xp_writer_thread(writer, &(struct xp_thread){ .pid = -n }),
			.stack = xp_writer_stack(
				writer, xp_test_stack(writer, XENPROF_LAYER_USER, "main", 0),
				xp_writer_frame(writer, &frame)),
			.cause.detail = -n,
			.vcpu = n,
			.weight = g_rand_int_range(random, 1, 4),
		};

		xp_writer_sample(writer, sample.time_us * 1000, sample.cpu,
		                 xp_writer_site(writer, &site));
		sum += digest(&sample, symbol, frame.address, &site, -n);
	}
	return sum;
}

static void add_digests(void *sum, const struct xp_recording *recording,
                        const struct xp_sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct xp_site *site = xp_site_at(recording, samples[i].site);
		const struct xp_frame *frame =
			xp_frame_at(recording, xp_stack_at(recording, site->stack)->frame);

		*(uint64_t *)sum +=
			digest(&samples[i], xp_string_at(recording, frame->symbol), frame->address,
		               site, xp_thread_at(recording, site->thread)->pid);
	}
}

static void assert_refused(const char *path, const char *words)
{
	XP_AUTO(xp_recording) recording = NULL;
	XP_AUTO(xp_error) error = xp_recording_read(path, NULL, NULL, &recording);

	assert_non_null(error);
	assert_non_null(error->remedy);
	if (!strstr(error->message, words))
		fail_msg("%s", error->message);
}

static uint64_t count_kept(const char *path, bool is_complete)
{
	XP_AUTO(xp_recording) recording = NULL;

	assert_null(xp_recording_read(path, NULL, NULL, &recording));
	assert_int_equal(recording->is_complete, is_complete);
	return recording->kept;
}

static off_t size_of(const char *path)
{
	XP_AUTO_CLOSE int fd = open(path, O_RDONLY);

	return lseek(fd, 0, SEEK_END);
}

static void samples_read_back_across_records_and_epochs(void **path)
{
	for (int has_epochs = 0; has_epochs < 2; has_epochs++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(has_epochs);
		XP_AUTO(xp_writer) writer = xp_test_writer(*path, has_epochs ? 1024 * 1024 : 0);
		XP_AUTO(xp_recording) recording = NULL;
		uint64_t written = 0, read = 0, replayed = 0;

		for (size_t count = 1; count < 100000; count = 4 * count + 1) {
			written += write_random(writer, random, has_epochs ? 8000 : count);
			assert_null(xp_writer_flush(writer));
		}
		assert_null(xp_writer_finish(writer));
		assert_true(has_epochs ? xp_writer_epoch(writer) > 1 : !xp_writer_epoch(writer));
		assert_null(xp_recording_read(*path, add_digests, &read, &recording));
		assert_null(xp_recording_replay(recording, add_digests, &replayed));
		assert_int_equal(read, written);
		assert_int_equal(replayed, written);
		assert_int_equal(recording->frames.count, 300);

		xp_recording_drop(&recording);
		read = replayed = 0;
		assert_null(xp_recording_read_with(
			*path,
			&(struct xp_read_options){ .omissions = XP_OMIT_PROCESS_IDS,
		                                   .on_samples = add_digests,
		                                   .context = &read },
			&recording));
		assert_null(xp_recording_replay(recording, add_digests, &replayed));
		assert_int_equal(read, replayed);
		assert_int_equal(recording->threads.count, 1);
	}
}

static uint32_t count_sites(const char *path, unsigned int omissions)
{
	XP_AUTO(xp_recording) recording = NULL;

	assert_null(xp_recording_read_with(
		path, &(struct xp_read_options){ .omissions = omissions }, &recording));
	return recording->sites.count;
}

static void offsets_and_callers_are_omitted_only_where_they_are_detail(void **path)
{
	static const struct {
		const char *symbol, *image;
		uint32_t layer, without_offsets, without_either;
	} cases[] = {
		{ "f", "a.out", XENPROF_LAYER_USER, 2, 1 },
		{ "f", "vmlinux", XENPROF_LAYER_KERNEL, 2, 2 },
		{ "", "a.out", XENPROF_LAYER_USER, 4, 2 },
		{ "f", XP_IMAGE_LATE_NAME, XENPROF_LAYER_USER, 4, 2 },
		{ XP_SYMBOL_HYPERCALL_PAGE, "vmlinux", XENPROF_LAYER_KERNEL, 4, 4 },
	};

	for (size_t i = 0; i < XP_COUNT(cases); i++) {
		XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);

		for (uint32_t n = 0; n < 4; n++) {
			const struct xp_frame frame = {
				.address = 4096 + n / 2,
				.offset = n / 2,
				.symbol = xp_writer_string(writer, cases[i].symbol,
				                           strlen(cases[i].symbol)),
				.image = xp_writer_string(writer, cases[i].image,
				                          strlen(cases[i].image)),
				.layer = cases[i].layer,
			};
			const uint32_t callers =
				xp_test_stack(writer, XENPROF_LAYER_USER, n % 2 ? "a" : "b", 0);
			const struct xp_site site = { .domain = XP_TEST_GUEST,
				                      .stack = xp_writer_stack(
							      writer, callers,
							      xp_writer_frame(writer, &frame)) };

			xp_writer_sample(writer, 0, 0, xp_writer_site(writer, &site));
		}
		assert_null(xp_writer_finish(writer));
		assert_int_equal(count_sites(*path, 0), 4);
		assert_int_equal(count_sites(*path, XP_OMIT_OFFSETS), cases[i].without_offsets);
		assert_int_equal(count_sites(*path, XP_OMIT_OFFSETS | XP_OMIT_CALLERS),
		                 cases[i].without_either);
	}
}

static void a_bounded_file_keeps_its_newest_samples(void **path)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 65536);
	XP_AUTO(xp_recording) recording = NULL;
	uint64_t sums[200], read = 0;

	for (size_t i = 0; i < XP_COUNT(sums); i++) {
		sums[i] = write_random(writer, random, 50);
		assert_null(xp_writer_flush(writer));
		assert_in_range(size_of(*path), i < 50 ? 1 : 32768 - 4096, 65536);
	}
	assert_null(xp_recording_read(*path, add_digests, &read, &recording));
	assert_true(recording->is_trimmed && recording->is_running);
	for (size_t i = 0; i < recording->kept / 50; i++)
		read -= sums[XP_COUNT(sums) - 1 - i];
	assert_int_equal(read, 0);
}

static void write_three_chunks(const char *path, off_t *ends)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	XP_AUTO(xp_writer) writer = xp_test_writer(path, 0);

	for (int i = 0; i < 3; i++) {
		write_random(writer, random, 2);
		assert_null(i < 2 ? xp_writer_flush(writer) : xp_writer_finish(writer));
		ends[i] = size_of(path);
	}
}

static void a_cut_at_any_byte_leaves_the_whole_chunks(void **path)
{
	off_t ends[3];

	write_three_chunks(*path, ends);
	for (off_t size = ends[2]; size >= 0; size--) {
		const int chunks = (size >= ends[0]) + (size >= ends[1]) + (size >= ends[2]);

		assert_int_equal(truncate(*path, size), 0);
		if (chunks)
			assert_int_equal(count_kept(*path, chunks == 3), 2 * chunks);
		else
			assert_refused(*path, "was cut");
	}
}

static void a_flipped_bit_in_any_byte_is_detected(void **path)
{
	off_t ends[3];

	write_three_chunks(*path, ends);
	XP_AUTO_CLOSE int fd = open(*path, O_RDWR);

	for (off_t offset = 0; offset < ends[2]; offset++) {
		uint8_t byte;

		assert_int_equal(pread(fd, &byte, 1, offset), 1);
		assert_int_equal(pwrite(fd, &(uint8_t){ byte ^ 1 << offset % 8 }, 1, offset), 1);
		assert_refused(*path, offset < 8 ? "not a xenprof recording" : "is damaged");
		assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
	}
}

static void a_newer_version_is_named(void **path)
{
	const struct xp_file_header header = { XP_FORMAT_MAGIC, 7, ~7 };

	assert_true(g_file_set_contents(*path, (const char *)&header, sizeof(header), NULL));
	assert_refused(*path, "format version 7");
}

static struct xp_bytes new_chunk(void)
{
	struct xp_bytes chunk = { 0 };

	(void)XP_EXTEND(&chunk.array, sizeof(struct xp_chunk_header));
	return chunk;
}

static void put_rows(struct xp_bytes *chunk, enum xp_record_type type, const void *rows,
                     size_t count)
{
	struct xp_codec codec = { 0 };

	xp_encode_records(&codec, chunk, type, rows, count);
	xp_codec_clear(&codec);
}

#define PUT_BYTES(chunk, ...)                                                                      \
	memcpy(XP_EXTEND(&(chunk)->array, sizeof((uint8_t[]){ __VA_ARGS__ })),                     \
	       (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

/** With right checksums. This releases @chunk. */
static void append_chunk(const char *path, uint32_t epoch, struct xp_bytes chunk)
{
	XP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND);

	xp_seal_chunk(chunk.array.items, epoch, chunk.array.count - sizeof(struct xp_chunk_header));
	assert_int_equal(write(fd, chunk.array.items, chunk.array.count), chunk.array.count);
	free(chunk.array.items);
}

/** A sound recording, with one frame and one stack, for chunks to be added to. */
static void write_first_chunk(const char *path)
{
	XP_AUTO(xp_writer) writer = xp_test_writer(path, 0);

	xp_test_stack(writer, XENPROF_LAYER_USER, "main", 0);
	assert_null(xp_writer_flush(writer));
}

static void assert_rows_refused(const char *path, enum xp_record_type type, const void *rows,
                                size_t count, const char *words)
{
	struct xp_bytes chunk = new_chunk();

	write_first_chunk(path);
	put_rows(&chunk, type, rows, count);
	append_chunk(path, 0, chunk);
	assert_refused(path, words);
}

static void sum_sites(void *sum, const struct xp_recording *recording,
                      const struct xp_sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*(uint64_t *)sum += xp_site_at(recording, samples[i].site)->weight;
}

static void what_a_later_writer_adds_is_stepped_over(void **path)
{
	const struct xp_site sites[] = { { .domain = 1, .weight = 5 },
		                         { .domain = 1, .weight = 5 },
		                         { .domain = 1, .weight = 100 } };
	const struct xp_sample samples[] = { { .site = 1 }, { .site = 2 }, { .site = 3 } };
	const uint64_t longer_totals[6] = { 77, [5] = 99 };
	XP_AUTO(xp_recording) recording = NULL;
	struct xp_bytes chunk = new_chunk();
	uint64_t read = 0, replayed = 0;

	write_first_chunk(*path);
	// A type of its own: 9 rows in two columns, of which one is compressed.
	PUT_BYTES(&chunk, XP_FIRST_NEEDED_RECORD - 1, 9, 2, 2 * 1, 0xff, 2 * 2 + 1, 0xff, 0xff);
	// A column that alone tells the first two sites apart.
	const size_t nr_columns_at = chunk.array.count + 2;

	put_rows(&chunk, XP_RECORD_SITES, sites, XP_COUNT(sites));
	chunk.array.items[nr_columns_at]++;
	PUT_BYTES(&chunk, 2 * 3, 1, 2, 3);
	PUT_BYTES(&chunk, XP_RECORD_TOTALS, 1, 1, 2 * sizeof(longer_totals));
	memcpy(XP_EXTEND(&chunk.array, sizeof(longer_totals)), longer_totals,
	       sizeof(longer_totals));
	put_rows(&chunk, XP_RECORD_SAMPLES, samples, XP_COUNT(samples));
	append_chunk(*path, 0, chunk);
	chunk = new_chunk();
	put_rows(&chunk, XP_RECORD_END, NULL, 0);
	append_chunk(*path, 1, chunk);

	assert_null(xp_recording_read(*path, sum_sites, &read, &recording));
	assert_null(xp_recording_replay(recording, sum_sites, &replayed));
	assert_true(recording->is_complete);
	assert_int_equal(recording->totals.time_ns, 77);
	assert_int_equal(read, 110);
	assert_int_equal(replayed, 110);
}

static void what_a_later_writer_needs_is_refused(void **path)
{
	const struct xp_stored_session session = { .architecture = XP_NR_ARCHITECTURES };
	struct xp_bytes chunk = new_chunk();

	write_first_chunk(*path);
	PUT_BYTES(&chunk, XP_FIRST_NEEDED_RECORD, 1, 0);
	append_chunk(*path, 0, chunk);
	assert_refused(*path, "this xenprof does not know");
	assert_rows_refused(*path, XP_RECORD_SESSION, &session, 1, "this xenprof does not know");
}

static void bad_ids_and_values_are_refused(void **path)
{
	const struct xp_site sites[] = { { .domain = 9 },
		                         { .domain = 1, .stack = 2 },
		                         { .domain = 1, .thread = 1 },
		                         { .domain = 1, .serves = 9 } };

	for (size_t i = 0; i < XP_COUNT(sites); i++)
		assert_rows_refused(*path, XP_RECORD_SITES, &sites[i], 1, "not defined");
	assert_rows_refused(*path, XP_RECORD_SITES, &(struct xp_site){ .domain = 1, .event = 1 }, 1,
	                    "out of range");
	assert_rows_refused(*path, XP_RECORD_STACKS, &(struct xp_stack){ 2, 1 }, 1, "not defined");
	assert_rows_refused(*path, XP_RECORD_FRAMES, &(struct xp_frame){ .symbol = 99 }, 1,
	                    "not defined");
	assert_rows_refused(*path, XP_RECORD_SAMPLES, &(struct xp_sample){ .site = 1 }, 1,
	                    "not defined");
}

static void bombs_are_refused(void **path)
{
	XP_AUTO_FREE struct xp_frame *frames = xp_alloc(XP_MAX_RECORD_ROWS, sizeof(*frames));
	struct xp_stack stacks[XP_MAX_STACK_DEPTH];

	assert_rows_refused(*path, XP_RECORD_FRAMES, frames, XP_MAX_RECORD_ROWS, "expands past");
	for (uint32_t i = 0; i < XP_COUNT(stacks); i++)
		stacks[i] = (struct xp_stack){ i + 1, 1 };
	assert_rows_refused(*path, XP_RECORD_STACKS, stacks, XP_COUNT(stacks), "deeper than");
}

static void the_writer_pads_what_would_look_like_a_bomb(void **path)
{
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);
	const uint32_t site = xp_writer_site(writer, &(struct xp_site){ .domain = XP_TEST_GUEST });

	for (int i = 0; i < 100000; i++)
		xp_writer_sample(writer, 0, 0, site);
	assert_null(xp_writer_finish(writer));
	assert_int_equal(count_kept(*path, true), 100000);
}

static void an_old_recording_outlives_a_failed_start(void **path)
{
	g_autofree char *directory = g_path_get_dirname(*path);
	off_t ends[3];

	write_three_chunks(*path, ends);
	struct xp_writer *writer = xp_test_writer(*path, 0);

	xp_writer_drop(&writer);
	assert_int_equal(count_kept(*path, true), 6);
	g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);

	assert_non_null(g_dir_read_name(files));
	assert_null(g_dir_read_name(files));
}

static void a_full_disk_leaves_a_readable_file(void **path)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	XP_AUTO(xp_writer) writer = xp_test_writer(*path, 0);
	XP_AUTO(xp_error) error = NULL;
	struct rlimit limit;
	uint64_t flushed = 0;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 20000, limit.rlim_max });
	for (; !error; flushed += error ? 0 : 100) {
		write_random(writer, random, 100);
		error = xp_writer_flush(writer);
	}
	setrlimit(RLIMIT_FSIZE, &limit);
	assert_non_null(strstr(error->remedy, "free some space"));
	XP_AUTO(xp_error) later = xp_writer_finish(writer);

	assert_non_null(later);
	assert_int_equal(count_kept(*path, false), flushed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		XP_TEST_WITH_PATH(samples_read_back_across_records_and_epochs),
		XP_TEST_WITH_PATH(offsets_and_callers_are_omitted_only_where_they_are_detail),
		XP_TEST_WITH_PATH(a_bounded_file_keeps_its_newest_samples),
		XP_TEST_WITH_PATH(a_cut_at_any_byte_leaves_the_whole_chunks),
		XP_TEST_WITH_PATH(a_flipped_bit_in_any_byte_is_detected),
		XP_TEST_WITH_PATH(a_newer_version_is_named),
		XP_TEST_WITH_PATH(what_a_later_writer_adds_is_stepped_over),
		XP_TEST_WITH_PATH(what_a_later_writer_needs_is_refused),
		XP_TEST_WITH_PATH(bad_ids_and_values_are_refused),
		XP_TEST_WITH_PATH(bombs_are_refused),
		XP_TEST_WITH_PATH(the_writer_pads_what_would_look_like_a_bomb),
		XP_TEST_WITH_PATH(an_old_recording_outlives_a_failed_start),
		XP_TEST_WITH_PATH(a_full_disk_leaves_a_readable_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
