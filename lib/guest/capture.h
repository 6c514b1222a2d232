// SPDX-License-Identifier: GPL-3.0-or-later
// Making a capture of a stopped vCPU outside Xen, by the rules of abi/sample.h and abi/fields.h.
#pragma once

#include "lib/guest/memory.h"

#include "abi/sample.h"

struct xp_stopped_vcpu {
	uint64_t regs[XENPROF_NR_REGS];
	bool in_user;
	uint64_t root;        // the frame of the top table that it runs on
	uint64_t kernel_root; // of a PV vCPU, that of its kernel; else 0
	uint64_t per_cpu;     // see XENPROF_WORD_PER_CPU; 0 if unknown
};

struct xp_capture_request {
	bool kernel_stack;
	uint32_t user_stack_bytes;           // for xenprof_user_stack_bytes(), or 0 for none
	const struct xenprof_fields *fields; // valid ones, or NULL

	void *context;
	/** Whether a frame that has just been read is the guest's RAM. NULL if all are. */
	bool (*is_ram)(void *context, uint64_t frame);
	/** Turn a machine frame into a PV guest's own number for it. NULL for other guests. */
	bool (*own_frame)(void *context, uint64_t *frame);
};

struct xp_capture_buffer {
	struct xenprof_capture capture;
	uint8_t bytes[XENPROF_MAX_CAPTURE_BYTES - sizeof(struct xenprof_capture)];
};

/** This reads fewer than XP_CAPTURE_FRAMES of @memory's allowance. */
void xp_guest_capture(struct xp_guest_memory *memory, const struct xp_stopped_vcpu *vcpu,
                      const struct xp_capture_request *request, struct xp_capture_buffer *out);
#define XP_CAPTURE_FRAMES 1024
