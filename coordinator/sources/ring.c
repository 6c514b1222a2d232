// SPDX-License-Identifier: GPL-3.0-or-later
// Reading one CPU's rings, and pairing each sample with its capture.
#include "coordinator/sources/ring.h"

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

static bool is_after(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) > 0;
}

/**
 * Captures rise in id as samples do, but some are missing. The last one stays in the ring, since
 * later samples may share it.
 */
static bool find_capture(const struct xp_ring *ring, uint32_t id, uint32_t prod,
                         const struct xenprof_capture **out)
{
	for (uint32_t cons = ring->header->capture_cons; cons != prod;) {
		const struct xenprof_capture *capture =
			(const void *)(ring->captures + (cons & (ring->capture_bytes - 1)));

		if (capture->size < sizeof(*capture) || capture->size % 8 ||
		    capture->size > XP_MIN(prod - cons, XENPROF_MAX_CAPTURE_BYTES))
			return false;
		if (!is_after(id, capture->id)) {
			*out = capture->id == id ? capture : NULL;
			break;
		}
		cons += capture->size;
		STORE(ring->header->capture_cons, cons);
	}
	return true;
}

static struct xp_error *is_corrupt(const struct xp_ring *ring)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_MALFORMED, "CPU %u's ring is corrupt", ring->cpu),
		"use a sampler and a coordinator of one version");
}

struct xp_error *xp_ring_drain(const struct xp_ring *ring, xp_sample_fn *take, void *context)
{
	struct xenprof_ring_header *header = ring->header;
	// In this order: a capture is in its ring before captures_done covers it.
	const uint32_t prod = LOAD(header->sample_prod);
	const uint32_t done = LOAD(header->captures_done);
	const uint32_t capture_prod = LOAD(header->capture_prod);
	uint32_t cons = header->sample_cons;
	bool sound = prod - cons <= ring->sample_bytes &&
	             capture_prod - header->capture_cons <= ring->capture_bytes;

	while (sound && cons != prod) {
		struct xenprof_sample *sample =
			(void *)(ring->samples + (cons & (ring->sample_bytes - 1)));
		const uint32_t size = sizeof(*sample) + sample->xen_stack_bytes;
		const struct xenprof_capture *capture = NULL;

		if (sample->capture && is_after(sample->capture, done))
			break;
		sound = size <= prod - cons && size % 8 == 0 &&
		        (!sample->capture ||
		         find_capture(ring, sample->capture, capture_prod, &capture));
		if (!sound)
			break;
		if (capture && capture->flags & XENPROF_CAPTURE_OPERATION &&
		    sample->cause.kind == XENPROF_CAUSE_HYPERCALL) {
			if (XENPROF_CAUSE_IS_CONTROL(sample->cause))
				sample->cause.detail = capture->operation;
			sample->target = capture->target;
		}
		take(context, ring->cpu, sample, capture);
		cons += size;
		STORE(header->sample_cons, cons);
	}
	return sound ? NULL : is_corrupt(ring);
}

struct xp_error *xp_ring_drain_stints(const struct xp_ring *ring, xp_stints_fn *take, void *context)
{
	const uint32_t prod = LOAD(ring->header->stint_prod);
	const size_t size = sizeof(*ring->stints);
	uint32_t cons = ring->header->stint_cons;

	if (prod - cons > ring->stint_bytes || prod % size || cons % size)
		return is_corrupt(ring);
	while (cons != prod) {
		const uint32_t offset = cons & (ring->stint_bytes - 1);
		const uint32_t bytes = XP_MIN(prod - cons, ring->stint_bytes - offset);

		take(context, ring->cpu, ring->stints + offset / size, bytes / size);
		cons += bytes;
		STORE(ring->header->stint_cons, cons);
	}
	return NULL;
}
