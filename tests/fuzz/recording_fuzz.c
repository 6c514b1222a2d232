// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the reader, and the reports and exports of whatever it accepts.
#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/export/folded.h"
#include "lib/export/perf_script.h"
#include "lib/export/perfetto/perfetto.h"
#include "lib/export/pprof.h"
#include "lib/export/speedscope.h"
#include "lib/recording/format.h"
#include "lib/view/domain_tables.h"
#include "lib/view/graph.h"
#include "lib/view/rows.h"
#include "lib/view/time/peak.h"
#include "lib/view/time/series_table.h"
#include "lib/view/waits/tables.h"
#include "pp/html/html.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void reseal_index(uint8_t *body, size_t size)
{
	const size_t start = 5; // after the record's type, count, columns and size
	struct xp_stored_index index;

	if (size < start + sizeof(index) || *body != XP_RECORD_INDEX)
		return;
	memcpy(&index, body + start, sizeof(index));
	index.definitions_size = XP_MIN(index.definitions_size, size - start - sizeof(index));
	index.definitions_checksum =
		xp_checksum(body + start + sizeof(index), index.definitions_size);
	index.checksum = xp_index_checksum(&index);
	memcpy(body + start, &index, sizeof(index));
}

/** Otherwise no mutation would get past the checksums. */
static void reseal(uint8_t *bytes, size_t size)
{
	struct xp_chunk_header header;

	for (size_t offset = sizeof(struct xp_file_header); offset + sizeof(header) <= size;
	     offset += sizeof(header) + header.size) {
		const size_t room = size - offset - sizeof(header);

		memcpy(&header, bytes + offset, sizeof(header));
		reseal_index(bytes + offset + sizeof(header), XP_MIN(header.size, room));
		xp_seal_chunk(bytes + offset, header.epoch, XP_MIN(header.size, room));
	}
}

static void print_views(struct xp_profile *profile, const struct xp_keys *keys)
{
	struct xp_table *tables[] = { xp_overview_table(profile), xp_bill_table(profile),
		                      xp_with_vcpus_waits(xp_waiting_table(profile), profile),
		                      xp_waits_table(profile, &xp_by_domain_and_thief,
		                                     XP_TABLE_JSON),
		                      xp_graph_table(profile, XP_TABLE_CSV, 9) };
	XP_AUTO(xp_rows) rows = xp_rows_group(profile, keys);

	for (size_t i = 0; i < XP_COUNT(tables); i++) {
		xp_table_print(tables[i], i % 3, stdout);
		xp_table_drop(&tables[i]);
	}
}

static void write_exports(const struct xp_selection *selection, const char *path, bool is_in_time)
{
	static const struct xp_export_format *const formats[] = {
		&xp_folded_format,     &xp_perf_script_format, &xp_pprof_format,
		&xp_speedscope_format, &xp_html_format,        &xp_perfetto_format,
	};

	for (size_t i = 0; i < XP_COUNT(formats); i++) {
		XP_AUTO(xp_export) export = NULL;
		XP_AUTO(xp_error)
		error = xp_export_load(formats[i], selection, path, is_in_time, &export);

		error = error ?: xp_export_write(export, stdout);
		assert(!error || (formats[i] == &xp_perfetto_format && error->remedy));
	}
}

/** With @is_merged, the file is given twice, which is refused only once both have been read. */
static void print_series(const char *path, bool is_merged)
{
	const struct xp_selection selection = {
		.period = xp_period_last(3 * XP_NS_PER_S),
		.more_paths = (const char *[]){ is_merged ? path : NULL, NULL },
	};
	const struct xp_keys keys = { .items = { xp_key_named("time") }, .count = 1 };
	XP_AUTO(xp_profile) profile = NULL;
	XP_AUTO(xp_error) error = xp_selection_load(&selection, path, &keys, &profile);

	assert(!error || error->remedy);
	if (error)
		return;
	XP_AUTO_FREE double *rates = xp_interval_rates(profile);

	xp_find_peak(profile, rates);
	XP_AUTO(xp_table) table = xp_series_table(profile, &keys, rates, XP_TABLE_TEXT, 0);

	xp_table_print(table, XP_TABLE_TEXT, stdout);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	XP_AUTO_FREE uint8_t *bytes = memcpy(xp_alloc(size, 1), data, size);
	XP_AUTO_CLOSE int fd = memfd_create("recording", 0);
	XP_AUTO_FREE char *path = xp_format("/proc/self/fd/%d", fd);
	struct xp_selection selection = {
		.window = { .is_set = size % 3 == 0, .to_ns = 1500 * XP_NS_PER_MS },
		.needs = XP_NEED_WAITS,
		.omissions = size % 11 < 5 ? XP_OMIT_OFFSETS | XP_OMIT_CALLERS : 0,
	};
	XP_AUTO(xp_profile) profile = NULL;
	struct xp_keys keys;

	reseal(bytes, size);
	if (write(fd, bytes, size) != (ssize_t)size ||
	    xp_keys_parse(size % 2 ? "domain,symbol,hypercall,exit,cpu" : "thread,bill,end,line",
	                  &keys))
		abort();
	XP_AUTO(xp_error) error = xp_selection_load(&selection, path, &keys, &profile);

	if (error) {
		assert(error->remedy);
		return 0;
	}
	print_views(profile, &keys);
	print_series(path, size % 7 < 2);
	selection.cpu = size % 2 ? "0-16383" : NULL; // which splits the timeline by CPU
	write_exports(&selection, path, size % 5 == 0 && xp_is_timed(profile, 0));
	return 0;
}
