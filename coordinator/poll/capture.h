// SPDX-License-Identifier: GPL-3.0-or-later
// A polled vCPU's state, in the form of the sampler's samples and captures.
#pragma once

#include "coordinator/poll/frame_set.h"
#include "lib/guest/capture.h"

/** What captures are read through. One serves all domains, each in its turn. */
struct xp_poll_reader {
	struct xp_guest_memory *memory;
	struct xp_frame_set *frames; // the domain's
	// Xen's table from machine frames to PV guests' own, which lies in extents of 2 MiB.
	struct xp_frame_set m2p;
	XP_ARRAY(xen_pfn_t) m2p_extents;
};

/** @reader must then stay where it is. */
void xp_poll_reader_init(struct xp_poll_reader *reader, const struct xp_host *host);
void xp_poll_reader_clear(struct xp_poll_reader *reader);
/** Call these before and after a pause of the domain that has @frames. */
void xp_poll_reader_begin(struct xp_poll_reader *reader, struct xp_frame_set *frames);
void xp_poll_reader_end(struct xp_poll_reader *reader);

/** Fill in @sample's address, address space and layer. */
void xp_describe_vcpu(const vcpu_guest_context_t *vcpu, bool hvm, struct xenprof_sample *sample);
/** @vcpu must be paused. @request needs no callbacks. */
void xp_capture_vcpu(struct xp_poll_reader *reader, const vcpu_guest_context_t *vcpu, bool hvm,
                     struct xp_capture_request request, struct xp_capture_buffer *out);
