// SPDX-License-Identifier: GPL-3.0-or-later
// Regions as a sorted array of what is there now, and a short history of what they replaced.
#include "lib/process/regions.h"

#include <string.h>

#include "lib/util/sort.h"

#define MAX_RETIRED 4096

/** The part of a region that nothing has covered. */
struct span {
	uint64_t end; // first, for xp_count_up_to()
	uint64_t start;
	uint64_t until; // once retired
	struct xp_region *region;
};

typedef XP_ARRAY(struct span) span_array;

struct xp_regions {
	uint32_t references;
	span_array current, retired;
	size_t hint; // where the last search ended, as a stack's frames share few mappings
};

static struct span hold(struct span span)
{
	span.region->references++;
	return span;
}

static void release(const struct span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!--spans[i].region->references)
			free(spans[i].region);
}

struct xp_regions *xp_regions_share(struct xp_regions *regions)
{
	if (regions)
		regions->references++;
	return regions;
}

void xp_regions_drop(struct xp_regions **pointer)
{
	struct xp_regions *regions = XP_TAKE(*pointer);

	if (!regions || --regions->references)
		return;
	release(regions->current.items, regions->current.count);
	release(regions->retired.items, regions->retired.count);
	free(regions->current.items);
	free(regions->retired.items);
	free(regions);
}

static void copy_spans(span_array *to, const span_array *from)
{
	for (size_t i = 0; i < from->count; i++)
		XP_PUSH(to, hold(from->items[i]));
}

static struct xp_regions *unshare_regions(struct xp_regions **regions)
{
	if (*regions && (*regions)->references == 1)
		return *regions;
	struct xp_regions *copy = xp_alloc(1, sizeof(*copy));

	copy->references = 1;
	if (*regions) {
		copy_spans(&copy->current, &(*regions)->current);
		copy_spans(&copy->retired, &(*regions)->retired);
	}
	xp_regions_drop(regions);
	return *regions = copy;
}

static size_t first_ending_after(const span_array *spans, uint64_t address)
{
	return xp_count_up_to(spans->items, spans->count, sizeof(*spans->items), address);
}

/** Put @count spans, whose references the array takes, where @removed ones were. */
static void splice_spans(span_array *array, size_t at, size_t removed, const struct span *spans,
                         size_t count)
{
	const size_t rest = array->count - at - removed;

	if (!removed && !count)
		return;
	if (removed)
		release(array->items + at, removed);
	array->count -= removed;
	XP_EXTEND(array, count);
	memmove(array->items + at + count, array->items + at + removed, rest * sizeof(*spans));
	for (size_t i = 0; i < count; i++)
		array->items[at + i] = spans[i];
}

static void replace(struct xp_regions *regions, uint64_t start, uint64_t end, uint64_t time,
                    struct xp_region *region)
{
	span_array *current = &regions->current;
	const size_t first = first_ending_after(current, start);
	size_t last = first, count = 0;
	struct span parts[3];

	for (; last < current->count && current->items[last].start < end; last++) {
		const struct span *old = &current->items[last];

		// A change with no time leaves no history.
		if (time)
			XP_PUSH(&regions->retired,
			        hold((struct span){ .start = XP_MAX(old->start, start),
			                            .end = XP_MIN(old->end, end),
			                            .until = time,
			                            .region = old->region }));
	}
	if (last > first && current->items[first].start < start) {
		parts[count] = hold(current->items[first]);
		parts[count++].end = start;
	}
	if (region)
		parts[count++] =
			hold((struct span){ .start = start, .end = end, .region = region });
	if (last > first && current->items[last - 1].end > end) {
		parts[count] = hold(current->items[last - 1]);
		parts[count++].start = end;
	}
	splice_spans(current, first, last - first, parts, count);

	const size_t half = regions->retired.count / 2;

	if (half && (half >= MAX_RETIRED / 2 ||
	             regions->retired.items[half - 1].until + XP_HISTORY_NS < time))
		splice_spans(&regions->retired, 0, half, NULL, 0);
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return start + XP_MIN(size, UINT64_MAX - start);
}

struct xp_region *xp_regions_add(struct xp_regions **regions, uint64_t start, uint64_t size,
                                 uint64_t since, const char *name)
{
	const size_t length = strlen(name);
	struct xp_region *region = xp_alloc(sizeof(*region) + length + 1, 1);

	region->start = start;
	region->size = XP_MIN(size, UINT32_MAX);
	region->since = since;
	memcpy(region->name, name, length + 1);
	replace(unshare_regions(regions), start, end_of(start, size), since, region);
	return region;
}

void xp_regions_remove(struct xp_regions **regions, uint64_t start, uint64_t size, uint64_t time)
{
	replace(unshare_regions(regions), start, end_of(start, size), time, NULL);
}

/** Add to @to the parts of @spans from @start to @end. Those before *@next end before @start. */
static void copy_range(span_array *to, const span_array *spans, size_t *next, uint64_t start,
                       uint64_t end)
{
	for (; *next < spans->count && spans->items[*next].start < end; ++*next) {
		struct span part = spans->items[*next];

		part.start = XP_MAX(part.start, start);
		part.end = XP_MIN(part.end, end);
		if (part.start < part.end)
			XP_PUSH(to, hold(part));
		if (spans->items[*next].end > end)
			break;
	}
}

void xp_regions_overlay(struct xp_regions **under, struct xp_regions **over)
{
	span_array *old = &unshare_regions(under)->current, merged = { 0 };
	uint64_t done = 0;
	size_t next = 0;

	XP_RESERVE(&merged, old->count + xp_regions_count(*over) + 1);
	for (size_t i = 0; i < xp_regions_count(*over); i++) {
		const struct span span = (*over)->current.items[i];

		copy_range(&merged, old, &next, done, span.start);
		XP_PUSH(&merged, hold(span));
		done = span.end;
	}
	copy_range(&merged, old, &next, done, UINT64_MAX);
	release(old->items, old->count);
	free(old->items);
	*old = merged;
	xp_regions_drop(over);
}

size_t xp_regions_count(const struct xp_regions *regions)
{
	return regions ? regions->current.count : 0;
}

static __attribute__((noinline)) struct xp_region *
search(struct xp_regions *regions, uint64_t address, struct xp_time_bounds when)
{
	const size_t at = regions->hint = first_ending_after(&regions->current, address);
	struct xp_region *found = NULL;

	if (at < regions->current.count && regions->current.items[at].start <= address) {
		found = regions->current.items[at].region;
		if (found->since <= when.earliest)
			return found;
		if (found->since > when.latest)
			found = NULL;
	}
	for (size_t i = regions->retired.count; i--;) {
		const struct span *old = &regions->retired.items[i];

		if (old->until < when.earliest)
			break;
		if (address < old->start || address >= old->end || old->region->since > when.latest)
			continue;
		if (found && found != old->region)
			return NULL;
		found = old->region;
	}
	return found;
}

/** The span that the last search ended at, if it held @address all through @when. */
static const struct span *hinted_span(const struct xp_regions *regions, uint64_t address,
                                      struct xp_time_bounds when)
{
	if (regions->hint >= regions->current.count)
		return NULL;
	const struct span *span = &regions->current.items[regions->hint];

	return address >= span->start && address < span->end && span->region->since <= when.earliest
	               ? span
	               : NULL;
}

struct xp_region *xp_regions_find(struct xp_regions *regions, uint64_t address,
                                  struct xp_time_bounds when)
{
	if (!regions)
		return NULL;
	const struct span *span = hinted_span(regions, address, when);

	return span ? span->region : search(regions, address, when);
}

void xp_regions_extent(const struct xp_regions *regions, uint64_t address,
                       struct xp_time_bounds when, uint64_t *start, uint64_t *end)
{
	const struct span *span = hinted_span(regions, address, when);

	*start = span ? span->start : address;
	*end = span ? span->end : address + 1;
}

void xp_regions_gap(const struct xp_regions *regions, uint64_t address, uint64_t *start,
                    uint64_t *end)
{
	if (!regions)
		return;
	const size_t next = first_ending_after(&regions->current, address);

	if (next)
		*start = XP_MAX(*start, regions->current.items[next - 1].end);
	if (next < regions->current.count)
		*end = XP_MIN(*end, regions->current.items[next].start);
}

uint64_t xp_regions_start(const struct xp_regions *regions, size_t index)
{
	return regions->current.items[index].start;
}
