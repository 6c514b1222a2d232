// SPDX-License-Identifier: GPL-3.0-or-later
// The readings of several recordings' accounting. Hosts read theirs at different times, so what
// happened between two readings is spread over slots of equal length.
#include "lib/profile/merge/progress.h"

#define MAX_SLOTS 1024
#define MIN_SLOT_NS (250 * XP_NS_PER_MS)
#define LOSS 0 // the blank domain, whose running time stands for the lost weight

struct growth {
	uint32_t slot, domain;
	double ns[XP_NR_STATES];
};

struct growths {
	struct xp_intern keys;
	XP_ARRAY(struct growth) list;
};

struct xp_progress {
	struct xp_span shown;
	uint64_t slot_ns;
	struct growths kept, of_part;
	// The part's last reading.
	uint64_t time_ns;
	XP_ARRAY(struct growth) sums; // by domain
};

struct xp_progress *xp_progress_new(struct xp_span shown)
{
	struct xp_progress *progress = xp_alloc(1, sizeof(*progress));

	progress->shown = shown;
	progress->slot_ns = XP_MAX(xp_span_ns(shown) / MAX_SLOTS + 1, MIN_SLOT_NS);
	progress->kept.keys.key_size = progress->of_part.keys.key_size =
		offsetof(struct growth, ns);
	return progress;
}

void xp_progress_drop(struct xp_progress **progress)
{
	if (!*progress)
		return;
	xp_intern_clear(&(*progress)->kept.keys);
	xp_intern_clear(&(*progress)->of_part.keys);
	free((*progress)->kept.list.items);
	free((*progress)->of_part.list.items);
	free((*progress)->sums.items);
	free(XP_TAKE(*progress));
}

void xp_progress_begin_part(struct xp_progress *progress)
{
	xp_intern_clear(&progress->of_part.keys);
	progress->of_part.list.count = progress->sums.count = 0;
}

static void add_growth(struct growths *growths, const struct growth *growth, double fraction)
{
	const uint32_t index = xp_intern(&growths->keys, growth) - 1;

	if (index == growths->list.count)
		XP_PUSH(&growths->list,
		        (struct growth){ .slot = growth->slot, .domain = growth->domain });
	for (size_t state = 0; state < XP_NR_STATES; state++)
		growths->list.items[index].ns[state] += fraction * growth->ns[state];
}

static void spread(struct xp_progress *progress, struct growth growth, struct xp_span when)
{
	const struct xp_span inside = xp_span_overlap(when, progress->shown);

	for (uint64_t now_ns = inside.from_ns; now_ns < inside.to_ns;) {
		const uint64_t since_ns = now_ns - progress->shown.from_ns;
		const uint64_t length_ns = XP_MIN(inside.to_ns - now_ns,
		                                  progress->slot_ns - since_ns % progress->slot_ns);

		growth.slot = since_ns / progress->slot_ns;
		add_growth(&progress->of_part, &growth, (double)length_ns / xp_span_ns(when));
		now_ns += length_ns;
	}
}

void xp_progress_take(void *context, const struct xp_recording *recording)
{
	struct xp_progress *progress = context;
	const uint64_t time_ns = XP_MAX(recording->totals.time_ns, recording->start_ns);
	const uint64_t unix_ns = xp_unix_ns(recording, time_ns);
	const struct xp_span when = { unix_ns - (time_ns - progress->time_ns), unix_ns };
	const bool has_grown = progress->sums.count && time_ns > progress->time_ns;
	XP_AUTO_FREE struct growth *sums = xp_alloc(recording->domains.count, sizeof(*sums));

	sums[LOSS].ns[XP_RUNNING] = recording->totals.lost_weight;
	for (size_t i = 0; i < recording->vcpus.count; i++)
		for (size_t state = 0; state < XP_NR_STATES; state++)
			sums[recording->vcpus.items[i].domain].ns[state] +=
				recording->vcpus.items[i].ns[state];
	while (progress->sums.count < recording->domains.count)
		XP_PUSH(&progress->sums, (struct growth){ 0 });
	for (uint32_t domain = 0; domain < recording->domains.count; domain++) {
		struct growth growth = { .domain = domain }, *last = &progress->sums.items[domain];

		for (size_t state = 0; state < XP_NR_STATES; state++)
			growth.ns[state] = XP_MAX(sums[domain].ns[state] - last->ns[state], 0);
		if (has_grown)
			spread(progress, growth, when);
		*last = sums[domain];
	}
	progress->time_ns = time_ns;
}

void xp_progress_keep_part(struct xp_progress *progress, const uint32_t *domains)
{
	for (size_t i = 0; i < progress->of_part.list.count; i++) {
		struct growth growth = progress->of_part.list.items[i];

		if (growth.domain != LOSS && !domains[growth.domain])
			continue;
		growth.domain = domains[growth.domain];
		add_growth(&progress->kept, &growth, 1);
	}
	xp_progress_begin_part(progress);
}

static int compare_slots(const void *left, const void *right)
{
	return XP_ORDER(((const struct growth *)left)->slot, ((const struct growth *)right)->slot);
}

void xp_progress_tell(struct xp_progress *progress, const struct xp_recording *merged,
                      xp_progress_callback *callback, void *context)
{
	const size_t count = progress->kept.list.count;
	struct growth *list = progress->kept.list.items;
	struct xp_recording told = *merged;
	XP_AUTO_FREE struct xp_vcpu_time *times = xp_alloc(merged->domains.count, sizeof(*times));

	for (uint32_t domain = 0; domain < merged->domains.count; domain++)
		times[domain].domain = domain;
	told.vcpus.items = times + 1;
	told.vcpus.count = merged->domains.count - 1;
	told.totals = (struct xp_totals){ .time_ns = merged->start_ns };
	callback(context, &told);
	if (count)
		qsort(list, count, sizeof(*list), compare_slots);
	// A slot with nothing in it has its reading too, or the next one's time would spread over
	// it.
	for (size_t slot = 0, i = 0; slot <= MAX_SLOTS && told.totals.time_ns < merged->end_ns;
	     slot++) {
		for (; i < count && list[i].slot == slot; i++)
			for (size_t state = 0; state < XP_NR_STATES; state++)
				times[list[i].domain].ns[state] +=
					XP_MIN(list[i].ns[state], 0x1p62);
		told.totals.time_ns = XP_MIN(
			merged->end_ns, progress->shown.from_ns + (slot + 1) * progress->slot_ns);
		told.totals.lost_weight = times[LOSS].running_ns;
		if (told.totals.time_ns > merged->start_ns)
			callback(context, &told);
	}
}
