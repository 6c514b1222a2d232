// SPDX-License-Identifier: GPL-3.0-or-later
// Writing gmon.out, version 1, as <sys/gmon_out.h> describes it. gprof adds up records that repeat
// a range or a call, so no count is capped.
#include "pp/oprofile/gmon.h"

#include <sys/gmon_out.h>

// Each range has a record. gprof's time grows with the square of their number.
#define MAX_GAP_BYTES 65536

static void put_number(FILE *out, uint64_t value, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		putc((uint8_t)(value >> 8 * i), out);
}

static int compare_counts(const void *left, const void *right)
{
	const struct xp_gmon_count *a = left, *b = right;

	return XP_ORDER(a->address, b->address) ?: XP_ORDER(a->caller, b->caller);
}

static void add(struct xp_gmon_counts *counts, struct xp_gmon_count count)
{
	const uint64_t key[] = { count.caller, count.address };

	counts->keys.key_size = sizeof(key);
	const uint32_t id = xp_intern(&counts->keys, key);

	if (id > counts->all.count)
		XP_PUSH(&counts->all, count);
	else
		counts->all.items[id - 1].samples += count.samples;
}

void xp_gmon_add_hit(struct xp_gmon *gmon, uint64_t address, uint64_t samples)
{
	add(&gmon->hits, (struct xp_gmon_count){ .address = address - address % XP_GMON_BIN_BYTES,
	                                         .samples = samples });
}

void xp_gmon_add_call(struct xp_gmon *gmon, struct xp_gmon_count call)
{
	add(&gmon->calls, call);
}

/** Returns how many there are. */
static size_t sort(struct xp_gmon_counts *counts)
{
	if (counts->all.count)
		qsort(counts->all.items, counts->all.count, sizeof(*counts->all.items),
		      compare_counts);
	return counts->all.count;
}

/** Take what fits in a bin off each hit. Returns whether any has more. */
static bool write_range(const struct xp_gmon *gmon, struct xp_gmon_count *hit,
                        const struct xp_gmon_count *end, FILE *out)
{
	// As OProfile has it: one to a second, so that gprof's times are counts.
	static const char unit[15] = "samples";
	const uint64_t low = hit->address, high = end[-1].address + XP_GMON_BIN_BYTES;
	bool has_more = false;

	putc(GMON_TAG_TIME_HIST, out);
	put_number(out, low, gmon->address_bytes);
	put_number(out, high, gmon->address_bytes);
	put_number(out, (high - low) / XP_GMON_BIN_BYTES, sizeof(uint32_t));
	put_number(out, 1, sizeof(uint32_t));
	fwrite(unit, sizeof(unit), 1, out);
	putc('1', out);
	for (uint64_t address = low; hit < end; address += XP_GMON_BIN_BYTES) {
		const uint64_t samples =
			hit->address == address ? XP_MIN(hit->samples, UINT16_MAX) : 0;

		put_number(out, samples, sizeof(uint16_t));
		if (hit->address == address)
			has_more |= (hit++->samples -= samples) != 0;
	}
	return has_more;
}

static void write_histogram(struct xp_gmon *gmon, FILE *out)
{
	const size_t count = sort(&gmon->hits);
	struct xp_gmon_count *hits = gmon->hits.all.items;

	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1;
		     end < count && hits[end].address - hits[end - 1].address <= MAX_GAP_BYTES;)
			end++;
		while (write_range(gmon, hits + first, hits + end, out))
			;
	}
}

static void write_calls(struct xp_gmon *gmon, FILE *out)
{
	const size_t count = sort(&gmon->calls);

	for (size_t i = 0; i < count; i++) {
		const struct xp_gmon_count *call = &gmon->calls.all.items[i];

		for (uint64_t rest = call->samples, part; rest; rest -= part) {
			part = XP_MIN(rest, INT32_MAX);
			putc(GMON_TAG_CG_ARC, out);
			put_number(out, call->caller, gmon->address_bytes);
			put_number(out, call->address, gmon->address_bytes);
			put_number(out, part, sizeof(uint32_t));
		}
	}
}

void xp_gmon_write(struct xp_gmon *gmon, FILE *out)
{
	const struct gmon_hdr header = { .cookie = GMON_MAGIC, .version = { GMON_VERSION } };

	fwrite(&header, sizeof(header), 1, out);
	write_histogram(gmon, out);
	write_calls(gmon, out);
}

void xp_gmon_clear(struct xp_gmon *gmon)
{
	xp_intern_clear(&gmon->hits.keys);
	xp_intern_clear(&gmon->calls.keys);
	free(gmon->hits.all.items);
	free(gmon->calls.all.items);
}
