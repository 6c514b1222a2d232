// SPDX-License-Identifier: GPL-3.0-or-later
// Waits added up: for each vCPU and thief, their time, their number and their lengths.
#include "lib/waits/waits.h"

#include <math.h>

#include "lib/waits/blame.h"
#include "lib/waits/lengths.h"

// A sum lists its waits until that takes more room than counting them in every bucket.
#define MOST_LISTED 256
#define COUNT_BITS 48
#define COUNT_MASK ((1ULL << COUNT_BITS) - 1)

static inline void count_densely(struct xp_wait_sum *sum, uint32_t bucket, uint64_t count)
{
	while (sum->lengths.count <= bucket)
		XP_PUSH(&sum->lengths, 0);
	sum->lengths.items[bucket] += count;
}

static void make_dense(struct xp_wait_sum *sum)
{
	XP_AUTO_FREE uint64_t *listed = XP_TAKE(sum->lengths.items);
	const size_t count = sum->lengths.count;

	sum->lengths.count = sum->lengths.capacity = 0;
	sum->is_dense = true;
	for (size_t i = 0; i < count; i++)
		count_densely(sum, listed[i] >> COUNT_BITS, listed[i] & COUNT_MASK);
}

static inline void count_lengths(struct xp_wait_sum *sum, uint32_t bucket, uint64_t count)
{
	if (!sum->is_dense && sum->lengths.count == MOST_LISTED)
		make_dense(sum);
	if (sum->is_dense)
		count_densely(sum, bucket, count);
	else
		XP_PUSH(&sum->lengths, (uint64_t)bucket << COUNT_BITS | (count & COUNT_MASK));
	sum->count += count;
}

static inline void add_time(struct xp_wait_sum *sum, double ns, uint32_t cpu)
{
	if (!(ns > 0))
		return;
	sum->cpu = !sum->ns || sum->cpu == cpu ? cpu : XP_SEVERAL;
	sum->ns += ns;
}

static inline void note_longest(struct xp_wait_sum *sum, uint64_t length_us, uint64_t from_us)
{
	if (length_us <= sum->longest_us)
		return;
	sum->longest_us = length_us;
	sum->longest_from_us = from_us;
}

void xp_wait_sum_add(struct xp_wait_sum *sum, const struct xp_wait_sum *part)
{
	add_time(sum, part->ns, part->cpu);
	note_longest(sum, part->longest_us, part->longest_from_us);
	for (size_t i = 0; i < part->lengths.count; i++) {
		const uint64_t item = part->lengths.items[i];

		if (!part->is_dense)
			count_lengths(sum, item >> COUNT_BITS, item & COUNT_MASK);
		else if (item)
			count_lengths(sum, i, item);
	}
}

double xp_wait_quantile_us(const struct xp_wait_sum *sum, double fraction)
{
	struct xp_wait_sum dense = { .is_dense = true };
	double wanted = fmax(ceil(fraction * (double)sum->count), 1), length_us = NAN;

	if (wanted == (double)sum->count)
		return (double)sum->longest_us;
	xp_wait_sum_add(&dense, sum);
	for (size_t bucket = 0; bucket < dense.lengths.count && wanted > 0; bucket++) {
		wanted -= (double)dense.lengths.items[bucket];
		length_us = fmin(xp_bucket_length(bucket), (double)sum->longest_us);
	}
	xp_wait_sum_clear(&dense);
	return length_us;
}

void xp_wait_sum_clear(struct xp_wait_sum *sum)
{
	free(sum->lengths.items);
	*sum = (struct xp_wait_sum){ 0 };
}

/** The sum for @key, which is added if it is new. Valid until the next addition. */
static struct xp_wait_sum *sum_for(struct xp_waits *waits, const struct xp_wait_key *key)
{
	waits->keys.key_size = sizeof(*key);
	const uint32_t index = xp_intern(&waits->keys, key) - 1;

	if (index == waits->cells.count)
		XP_PUSH(&waits->cells, (struct xp_wait_cell){ .key = *key });
	return &waits->cells.items[index].sum;
}

struct window {
	struct xp_waits *waits;
	uint64_t from_us, to_us;
};

static inline uint64_t overlap_us(const struct window *window, uint64_t from_us, uint64_t to_us)
{
	from_us = XP_MAX(from_us, window->from_us);
	to_us = XP_MIN(to_us, window->to_us);
	return to_us > from_us ? to_us - from_us : 0;
}

static inline double part_inside(const struct window *window, uint64_t from_us, uint64_t to_us)
{
	if (from_us >= window->from_us && to_us <= window->to_us)
		return 1;
	return (double)overlap_us(window, from_us, to_us) / (double)XP_MAX(to_us - from_us, 1);
}

/** A wait is counted where it ends, so that windows add up. */
static void add_wait(void *context, const struct xp_wait *wait)
{
	const struct window *window = context;
	const double part = part_inside(window, wait->from_us, wait->to_us);
	const uint64_t end_us = xp_wait_end_us(wait);
	const uint64_t count = wait->count == 1
	                               ? end_us > window->from_us && end_us <= window->to_us
	                               : (uint64_t)llround(part * wait->count);
	const struct xp_wait_key key = {
		.domain = wait->domain,
		.thief = wait->thief,
		.kind = wait->kind,
		.vcpu = wait->vcpu,
		.cpu = window->waits->splits_cpus ? wait->cpu : XP_SEVERAL,
	};

	if (window->waits->keeps_rows && wait->count == 1 && end_us > window->from_us &&
	    end_us < window->to_us + XP_MIN(wait->length_us, UINT64_MAX - window->to_us))
		XP_PUSH(&window->waits->rows, *wait);
	if (!part && !count)
		return;
	struct xp_wait_sum *sum = sum_for(window->waits, &key);

	add_time(sum, part * 1000 * (double)wait->stolen_us, wait->cpu);
	if (window->waits->keeps_stolen && part)
		xp_stolen_add(
			&window->waits->stolen,
			(struct xp_theft){
				.domain = wait->domain, .kind = wait->kind, .thief = wait->thief },
			XP_MAX(wait->from_us, window->from_us), XP_MIN(wait->to_us, window->to_us),
			part * 1000 * (double)wait->stolen_us);
	if (!count)
		return;
	count_lengths(sum, xp_length_bucket(wait->length_us), count);
	note_longest(sum, wait->length_us, end_us - XP_MIN(wait->length_us, end_us));
}

static void check_rows(struct xp_waits *waits)
{
	if (XP_MAX(waits->stints.count, waits->rows.count) <= XP_MAX_KEPT_STINTS)
		return;
	waits->keeps_rows = false;
	waits->has_too_many_rows = true;
}

static void keep_stints(const struct window *window, const struct xp_schedule *schedule)
{
	XP_PUSH(&window->waits->spans, schedule->span);
	for (size_t i = 0; i < schedule->nr_stints; i++) {
		const struct xp_stint *stint = &schedule->stints[i];

		if (overlap_us(window, stint->start_us, stint->start_us + stint->length_us))
			XP_PUSH(&window->waits->stints, *stint);
	}
}

void xp_waits_add(struct xp_waits *waits, const struct xp_schedule *schedule, uint64_t from_us,
                  uint64_t to_us)
{
	struct window window = { .waits = waits, .from_us = from_us, .to_us = to_us };
	const struct xp_schedule_span *span = &schedule->span;
	const uint64_t inside_us = overlap_us(&window, span->from_us, span->to_us);
	const double part = part_inside(&window, span->from_us, span->to_us);
	struct xp_schedule wanted = *schedule;

	waits->is_known = true;
	waits->recorded_us += inside_us;
	waits->merged_us += span->has_stints ? 0 : inside_us;
	waits->switches += part * (double)span->switches;
	waits->lost += part * (double)span->lost;
	// The other waits may have begun before their span.
	if (!inside_us)
		wanted.nr_stints = 0;
	else if (waits->keeps_rows)
		keep_stints(&window, schedule);
	xp_schedule_waits(&wanted, add_wait, &window);
	check_rows(waits);
}

static uint32_t mapped(const uint32_t *domain_map, uint32_t domain)
{
	return domain ? domain_map[domain] : 0;
}

static void join_rows(struct xp_waits *waits, const struct xp_waits *part,
                      const uint32_t *domain_map, int64_t shift_us)
{
	for (size_t i = 0; i < part->spans.count; i++) {
		struct xp_schedule_span *span = XP_EXTEND(&waits->spans, 1);

		*span = part->spans.items[i];
		span->from_us += shift_us;
		span->to_us += shift_us;
	}
	for (size_t i = 0; i < part->stints.count; i++) {
		struct xp_stint *stint = XP_EXTEND(&waits->stints, 1);

		*stint = part->stints.items[i];
		stint->start_us += shift_us;
		stint->domain = mapped(domain_map, stint->domain);
	}
	for (size_t i = 0; i < part->rows.count; i++) {
		struct xp_wait *row = XP_EXTEND(&waits->rows, 1);

		*row = part->rows.items[i];
		row->from_us += shift_us;
		row->to_us += shift_us;
		row->domain = mapped(domain_map, row->domain);
		row->thief = mapped(domain_map, row->thief);
	}
}

void xp_waits_join(struct xp_waits *waits, const struct xp_waits *part, const uint32_t *domain_map,
                   int64_t shift_us)
{
	waits->is_known |= part->is_known;
	waits->splits_cpus |= part->splits_cpus;
	waits->switches += part->switches;
	waits->lost += part->lost;
	waits->recorded_us += part->recorded_us;
	waits->merged_us += part->merged_us;
	waits->has_too_many_rows |= part->has_too_many_rows;
	for (size_t i = 0; i < part->cells.count; i++) {
		struct xp_wait_cell cell = part->cells.items[i];

		cell.key.domain = mapped(domain_map, cell.key.domain);
		cell.key.thief = mapped(domain_map, cell.key.thief);
		cell.sum.longest_from_us += shift_us;
		xp_wait_sum_add(sum_for(waits, &cell.key), &cell.sum);
	}
	xp_stolen_join(&waits->stolen, &part->stolen, domain_map, shift_us);
	if (!waits->has_too_many_rows)
		join_rows(waits, part, domain_map, shift_us);
	check_rows(waits);
}

void xp_waits_clear(struct xp_waits *waits)
{
	for (size_t i = 0; i < waits->cells.count; i++)
		xp_wait_sum_clear(&waits->cells.items[i].sum);
	free(waits->cells.items);
	free(waits->spans.items);
	free(waits->stints.items);
	free(waits->rows.items);
	xp_stolen_clear(&waits->stolen);
	xp_intern_clear(&waits->keys);
	*waits = (struct xp_waits){ 0 };
}
