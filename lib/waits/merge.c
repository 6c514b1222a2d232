// SPDX-License-Identifier: GPL-3.0-or-later
// Merging a busy span's waits into few rows.
#include "lib/waits/merge.h"

#include "lib/util/intern.h"
#include "lib/waits/blame.h"
#include "lib/waits/lengths.h"

#define ONE_BUCKET 16
#define BATCH_WAITS 64
#define LEVEL_FACTOR 4 // about how many times as many rows the next finer level makes

static const struct level {
	unsigned int bucket_shift;
	bool keeps_vcpus;
} levels[] = {
	{ .bucket_shift = 1, .keeps_vcpus = true },
	{ .bucket_shift = 3, .keeps_vcpus = true },
	{ .bucket_shift = XP_BUCKET_BITS, .keeps_vcpus = true },
	{ .bucket_shift = XP_BUCKET_BITS },
	{ .bucket_shift = ONE_BUCKET },
};

struct key {
	uint32_t domain, thief;
	uint16_t kind, vcpu;
	uint32_t bucket;
};

/** Each is empty if its domain is 0. */
struct row {
	struct xp_wait longest, rest;
};

struct merger {
	const struct level *level;
	struct xp_intern keys;
	XP_ARRAY(struct row) rows;
	uint64_t random;
	size_t nr_batched;
	struct xp_wait batch[BATCH_WAITS];
};

static inline uint32_t random_below(struct merger *merger, uint32_t limit)
{
	merger->random ^= merger->random << 13;
	merger->random ^= merger->random >> 7;
	merger->random ^= merger->random << 17;
	return (merger->random >> 32) * limit >> 32;
}

/** The length is that of one of the waits, chosen at random. So wide buckets bias no percentile. */
static inline void fold(struct merger *merger, struct xp_wait *sum, const struct xp_wait *wait)
{
	if (!wait->domain)
		return;
	if (!sum->domain) {
		*sum = *wait;
		return;
	}
	sum->from_us = XP_MIN(sum->from_us, wait->from_us);
	sum->to_us = XP_MAX(sum->to_us, wait->to_us);
	sum->stolen_us += wait->stolen_us;
	if (sum->vcpu != wait->vcpu)
		sum->vcpu = XP_SEVERAL;
	if (sum->cpu != wait->cpu)
		sum->cpu = XP_SEVERAL;
	sum->rest_us = 0;
	sum->count += wait->count;
	if (random_below(merger, sum->count) < wait->count)
		sum->length_us = wait->length_us;
}

static inline struct key key_of(const struct level *level, const struct xp_wait *wait)
{
	return (struct key){ .domain = wait->domain,
		             .thief = wait->thief,
		             .kind = wait->kind,
		             .vcpu = level->keeps_vcpus ? wait->vcpu : 0,
		             .bucket = xp_length_bucket(wait->length_us) >> level->bucket_shift };
}

static inline void add_to_row(struct merger *merger, struct row *row, const struct xp_wait *wait)
{
	if (wait->count == 1 && wait->length_us > row->longest.length_us) {
		fold(merger, &row->rest, &row->longest);
		row->longest = *wait;
	} else {
		fold(merger, &row->rest, wait);
	}
}

/** A huge host's rows outgrow the caches, so they are fetched many at a time. */
static void add_batch(struct merger *merger)
{
	struct key keys[BATCH_WAITS];
	uint32_t ids[BATCH_WAITS];

	for (size_t i = 0; i < merger->nr_batched; i++)
		keys[i] = key_of(merger->level, &merger->batch[i]);
	xp_intern_all(&merger->keys, keys, merger->nr_batched, ids);
	while (merger->rows.count < merger->keys.count)
		XP_PUSH(&merger->rows, (struct row){ 0 });
	for (size_t i = 0; i < merger->nr_batched; i++) {
		__builtin_prefetch(&merger->rows.items[ids[i] - 1].longest.length_us);
		__builtin_prefetch(&merger->rows.items[ids[i] - 1].rest.domain);
	}
	for (size_t i = 0; i < merger->nr_batched; i++)
		add_to_row(merger, &merger->rows.items[ids[i] - 1], &merger->batch[i]);
	merger->nr_batched = 0;
}

static void add_wait(void *context, const struct xp_wait *wait)
{
	struct merger *merger = context;

	merger->batch[merger->nr_batched++] = *wait;
	if (merger->nr_batched == BATCH_WAITS)
		add_batch(merger);
}

/** Empty @merger into @out. Only each thief's longest wait stays apart. */
static void take_rows(struct merger *merger, xp_wait_array *out)
{
	struct xp_intern thieves = { .key_size = offsetof(struct key, bucket) };
	XP_ARRAY(struct row *) holders = { 0 }; // of the longest, by thief

	add_batch(merger);
	for (uint32_t i = 0; i < merger->rows.count; i++) {
		const uint32_t index = xp_intern(&thieves, xp_intern_key(&merger->keys, i + 1)) - 1;
		struct row *row = &merger->rows.items[i];

		if (index >= holders.count)
			XP_PUSH(&holders, row);
		else if (row->longest.length_us > holders.items[index]->longest.length_us)
			holders.items[index] = row;
	}
	for (size_t i = 0; i < holders.count; i++) {
		if (holders.items[i]->longest.domain)
			XP_PUSH(out, holders.items[i]->longest);
		holders.items[i]->longest.domain = 0;
	}
	for (size_t i = 0; i < merger->rows.count; i++) {
		struct row *row = &merger->rows.items[i];

		fold(merger, &row->rest, &row->longest);
		if (row->rest.domain)
			XP_PUSH(out, row->rest);
	}
	free(holders.items);
	xp_intern_clear(&thieves);
	xp_intern_clear(&merger->keys);
	merger->rows.count = 0;
}

struct xp_schedule xp_merge_schedule(const struct xp_schedule *schedule, size_t most_rows,
                                     struct xp_merging *merging)
{
	struct merger merger = { .level = levels + merging->level,
		                 .keys.key_size = sizeof(struct key),
		                 .random = merging->random | 1 };
	xp_wait_array *rows = &merging->rows;
	struct xp_schedule merged = { .span = schedule->span };

	rows->count = 0;
	xp_schedule_waits(schedule, add_wait, &merger);
	take_rows(&merger, rows);
	while (rows->count > most_rows && merger.level < levels + XP_COUNT(levels) - 1) {
		merger.level++;
		for (size_t i = 0; i < rows->count; i++)
			add_wait(&merger, &rows->items[i]);
		rows->count = 0;
		take_rows(&merger, rows);
	}
	free(merger.rows.items);
	merging->random = merger.random;
	merging->level = merger.level - levels;
	merging->level -= merging->level && LEVEL_FACTOR * rows->count < most_rows;
	merged.span.has_stints = false;
	merged.waits = rows->items;
	merged.nr_waits = rows->count;
	return merged;
}
