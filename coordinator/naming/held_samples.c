// SPDX-License-Identifier: GPL-3.0-or-later
// Whole copies of samples, for a domain whose kernel has yet to be looked at.
#include "coordinator/naming/held_samples.h"

#include <string.h>

/** The sample and its capture follow. All three are multiples of 8 bytes. */
struct header {
	uint32_t cpu, capture_size;
};

struct xp_held_samples {
	XP_ARRAY(char) bytes;
};

static size_t sample_size(const struct xenprof_sample *sample)
{
	return sizeof(*sample) + sample->xen_stack_bytes;
}

struct xp_held_samples *xp_held_new(void)
{
	return xp_alloc(1, sizeof(struct xp_held_samples));
}

size_t xp_held_add(struct xp_held_samples *held, uint32_t cpu, const struct xenprof_sample *sample,
                   const struct xenprof_capture *capture)
{
	const struct header header = { .cpu = cpu, .capture_size = capture ? capture->size : 0 };
	const size_t size = sizeof(header) + sample_size(sample) + header.capture_size;
	char *copy = XP_EXTEND(&held->bytes, size);

	copy = mempcpy(copy, &header, sizeof(header));
	copy = mempcpy(copy, sample, sample_size(sample));
	if (capture)
		memcpy(copy, capture, capture->size);
	return size;
}

size_t xp_held_size(const struct xp_held_samples *held)
{
	return held ? held->bytes.count : 0;
}

size_t xp_held_release(struct xp_held_samples *held, xp_sample_fn *take, void *context)
{
	const size_t size = held->bytes.count;

	for (size_t at = 0; at < size;) {
		const struct header *header = (const void *)(held->bytes.items + at);
		const struct xenprof_sample *sample = (const void *)(header + 1);

		at += sizeof(*header) + sample_size(sample);
		take(context, header->cpu, sample,
		     header->capture_size ? (const void *)(held->bytes.items + at) : NULL);
		at += header->capture_size;
	}
	free(held->bytes.items);
	free(held);
	return size;
}
