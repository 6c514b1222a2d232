// SPDX-License-Identifier: GPL-3.0-or-later
// The samples that wait for one peer's answers. Each keeps its domain from being freed.
#include "coordinator/peers/pending_samples.h"

#include <string.h>

static size_t size_with(const struct xp_unwound *unwound)
{
	return offsetof(struct xp_pending_sample, unwound.xen_addresses) +
	       unwound->xen_depth * sizeof(*unwound->xen_addresses);
}

struct xp_pending_sample *xp_pending_push(struct xp_pending_samples *pending,
                                          const struct xp_unwound *unwound)
{
	const size_t size = size_with(unwound);
	struct xp_pending_sample *sample = xp_wire_reserve(&pending->bytes, size);

	memcpy(&sample->unwound, unwound, size - offsetof(struct xp_pending_sample, unwound));
	xp_wire_commit(&pending->bytes, size);
	unwound->domain->nr_pending++;
	return sample;
}

void xp_pending_pop(struct xp_pending_samples *pending)
{
	const struct xp_pending_sample *oldest = xp_wire_data(&pending->bytes);

	oldest->unwound.domain->nr_pending--;
	xp_wire_consume(&pending->bytes, size_with(&oldest->unwound));
}
