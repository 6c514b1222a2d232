// SPDX-License-Identifier: GPL-3.0-or-later
// Merging a busy span's waits into few rows.
#include "lib/waits/merge.h"

#include "lib/util/intern.h"
#include "lib/waits/blame.h"
#include "lib/waits/lengths.h"

#define ONE_BUCKET 16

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
};

static inline uint32_t random_below(struct merger *merger, uint32_t limit)
{
	merger->random ^= merger->random << 13;
	merger->random ^= merger->random >> 7;
	merger->random ^= merger->random << 17;
	return (merger->random >> 32) * limit >> 32;
}

/** The length is that of one of the waits, by lot. So wide buckets bias no percentile. */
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

static inline struct row *row_for(struct merger *merger, const struct key *key)
{
	const uint32_t index = xp_intern(&merger->keys, key) - 1;

	if (index == merger->rows.count)
		XP_PUSH(&merger->rows, (struct row){ 0 });
	return &merger->rows.items[index];
}

static void add_wait(void *context, const struct xp_wait *wait)
{
	struct merger *merger = context;
	const struct key key = key_of(merger->level, wait);
	struct row *row = row_for(merger, &key);

	if (wait->count == 1 && wait->length_us > row->longest.length_us) {
		fold(merger, &row->rest, &row->longest);
		row->longest = *wait;
	} else {
		fold(merger, &row->rest, wait);
	}
}

/** Empty @merger into @out. Only each thief's longest wait stays apart. */
static void take_rows(struct merger *merger, xp_wait_array *out)
{
	struct xp_intern thieves = { .key_size = offsetof(struct key, bucket) };
	XP_ARRAY(struct row *) holders = { 0 }; // of the longest, by thief

	for (uint32_t i = 0; i < merger->rows.count; i++) {
		const uint32_t index = xp_intern(&thieves, xp_intern_key(&merger->keys, i + 1)) - 1;
		struct row *row = &merger->rows.items[i];

		if (index == holders.count)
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

void xp_merge_waits(const struct xp_schedule *schedule, size_t most_rows, uint64_t *random,
                    xp_wait_array *out)
{
	struct merger merger = { .level = levels,
		                 .keys.key_size = sizeof(struct key),
		                 .random = *random };
	const size_t first = out->count;

	xp_schedule_waits(schedule, add_wait, &merger);
	take_rows(&merger, out);
	while (out->count - first > most_rows && ++merger.level < levels + XP_COUNT(levels)) {
		for (size_t i = first; i < out->count; i++)
			add_wait(&merger, &out->items[i]);
		out->count = first;
		take_rows(&merger, out);
	}
	free(merger.rows.items);
	*random = merger.random;
}
