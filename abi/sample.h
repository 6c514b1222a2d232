/* SPDX-License-Identifier: MIT */
/*
 * What the sampler says about one interrupted moment. Little-endian, with no hidden padding.
 * The includer provides the fixed-width types, since Xen, Linux and libc each have their own.
 */
#ifndef XENPROF_ABI_SAMPLE_H
#define XENPROF_ABI_SAMPLE_H

#include "arch/x86_64.h"
#include "context.h"
#include "fields.h"

#define XENPROF_LAYER_XEN 0
#define XENPROF_LAYER_KERNEL 1
#define XENPROF_LAYER_USER 2

/* Why Xen was running. The first four are not work for the interrupted domain. */
#define XENPROF_CAUSE_NONE 0      /* a guest's own sample */
#define XENPROF_CAUSE_IDLE_VCPU 1 /* halted, or tasklets and scrubbing */
#define XENPROF_CAUSE_INTERRUPT 2
#define XENPROF_CAUSE_SOFTIRQ 3   /* timers, the scheduler, RCU */
#define XENPROF_CAUSE_HYPERCALL 4 /* number: the hypercall; detail: its first argument */
#define XENPROF_CAUSE_MULTICALL 5 /* the same, for the call being served inside a multicall */
#define XENPROF_CAUSE_PV_TRAP 6   /* number: the exception vector */
#define XENPROF_CAUSE_SVM_EXIT 7  /* number: AMD's exit code */
#define XENPROF_CAUSE_VMX_EXIT 8  /* number: Intel's basic exit reason */
#define XENPROF_CAUSE_ENTRY 9     /* entering or leaving the guest, and forwarding system calls */

#define XENPROF_UNKNOWN 0xffff /* for number and detail */

struct xenprof_cause {
	uint16_t kind;
	uint16_t number;
	/*
	 * The sub-operation of a hypercall whose first argument is one (sched_op, memory_op,
	 * event_channel_op, grant_table_op, vcpu_op, physdev_op, hvm_op, xen_version). That of a
	 * domctl or sysctl, once dom0 has copied it from the capture. For a VM exit, see arch/.
	 * Else unknown.
	 */
	uint16_t detail;
};

/* Whether its operation comes with the capture. The numbers are sysctl's and domctl's. */
#define XENPROF_CAUSE_IS_CONTROL(cause)                                                            \
	((cause).kind == XENPROF_CAUSE_HYPERCALL && ((cause).number == 35 || (cause).number == 36))

/* Whether the time is the interrupted domain's own doing. */
#define XENPROF_CAUSE_IS_DOMAINS(kind)                                                             \
	((kind) == XENPROF_CAUSE_NONE || (kind) >= XENPROF_CAUSE_HYPERCALL)

struct xenprof_sample {
	uint64_t time_ns; /* Xen system time */
	uint64_t ip;
	uint64_t address_space; /* the vCPU's CR3, without its flag bits */
	uint16_t domid;         /* DOMID_IDLE on an idle vCPU */
	uint16_t vcpu;
	uint8_t layer;
	uint8_t event;   /* index into the session's events */
	uint16_t weight; /* periods that it stands for; above 1 when late or throttled */
	struct xenprof_cause cause;
	uint16_t xen_stack_bytes; /* of a struct xenprof_xen_stack that follows, or 0 */
	uint32_t capture;         /* id of the guest state copied for it, or 0 */
	uint16_t target;          /* 0 from Xen; dom0 copies it from the capture */
	uint16_t reserved;
};

struct xenprof_xen_stack {
	uint64_t sp, bp;
	uint64_t words[]; /* from sp up to the saved guest registers */
};

/* A run of guest stack. */
struct xenprof_segment {
	uint64_t address;
	uint32_t size;  /* a multiple of 8; 0 when the slot is unused or nothing was mapped */
	uint32_t flags; /* XENPROF_SEGMENT_* */
};
#define XENPROF_SEGMENT_LIMITED 1 /* ended at the size limit, not at the stack's end */

#define XENPROF_SEGMENT_KERNEL 0      /* at the kernel's stack pointer */
#define XENPROF_SEGMENT_INTERRUPTED 1 /* the task's stack, if the first is an interrupt stack */
#define XENPROF_SEGMENT_USER 2
#define XENPROF_NR_SEGMENTS 3

#define XENPROF_KERNEL_STACK_BYTES 16384
#define XENPROF_MAX_USER_STACK_BYTES 65536
#define XENPROF_GUESSED_USER_STACK_BYTES 16384
#define XENPROF_FIT_USER_STACK 1 /* in place of a limit */

/*
 * How much to copy of a user stack that ends within @to_end bytes. One whose end is not in reach
 * may be a small one in the heap, and is cut in any case if it is not.
 */
static inline uint32_t xenprof_user_stack_bytes(uint64_t to_end, uint32_t limit)
{
	if (limit != XENPROF_FIT_USER_STACK)
		return to_end < limit ? to_end : limit;
	return to_end <= XENPROF_MAX_USER_STACK_BYTES ? to_end : XENPROF_GUESSED_USER_STACK_BYTES;
}

/*
 * A vCPU's state, copied after a sample and before the vCPU runs again. For a sample in Xen it is
 * the state that the guest resumes in: just after its hypercall or exit, or at the first
 * instruction of the handler to which Xen forwards a PV trap or system call.
 */
struct xenprof_capture {
	uint32_t id;
	uint32_t size;  /* with the bytes that follow */
	uint32_t flags; /* XENPROF_CAPTURE_* */
	/* Of the control domain's hypercall. They are in its memory, which no NMI reads. */
	uint16_t operation; /* of a domctl or sysctl */
	uint16_t target; /* the domid that a domctl is for, or whose pages it maps or adds; or 0 */
	uint64_t regs[XENPROF_NR_REGS];
	struct xenprof_context context;
	struct xenprof_segment segments[XENPROF_NR_SEGMENTS];
	/* The segments' bytes follow, in order. */
};
#define XENPROF_CAPTURE_USER_MODE 1 /* regs are user registers */
#define XENPROF_CAPTURE_CONTEXT 2   /* context is the driver's */
#define XENPROF_CAPTURE_WORDS 4     /* it ends in a struct xenprof_words */
#define XENPROF_CAPTURE_OPERATION 8 /* operation and target are filled in */
#define XENPROF_CAPTURE_NEW 16 /* the words are of a process that has not lately had a capture */

#define XENPROF_MAX_CAPTURE_BYTES                                                                  \
	(sizeof(struct xenprof_capture) + 2 * XENPROF_KERNEL_STACK_BYTES +                         \
	 XENPROF_MAX_USER_STACK_BYTES + sizeof(struct xenprof_words))

_Static_assert(sizeof(struct xenprof_sample) == 48, "xenprof_sample is ABI");
_Static_assert(sizeof(struct xenprof_capture) == 264, "xenprof_capture is ABI");

#endif
