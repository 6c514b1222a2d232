/* SPDX-License-Identifier: MIT */
/*
 * Messages between the coordinator and whoever names a domain's samples: an agent, a sealed guest's
 * worker, or the resolver of a kernel image. docs/internals/agents.md has the exchange.
 */
#ifndef XENPROF_ABI_AGENT_H
#define XENPROF_ABI_AGENT_H

#include "sample.h"

#define XENPROF_AGENT_VERSION 2

/*
 * Xenstore keys, below /local/domain/ID/. The agent offers a channel (channel.h) at CHANNEL and
 * then writes a new random token to AGENT; it offers a new one after each connection ends. A
 * coordinator that will not connect says why in NOTICE, and removes that when its session ends.
 */
#define XENPROF_KEY_AGENT "data/xenprof/agent"
#define XENPROF_KEY_CHANNEL "data/xenprof/channel"
#define XENPROF_KEY_NOTICE "data/xenprof/notice"

/* A message is this header, the struct named below, then any tail, padded with zeros to 8. */
struct xenprof_message {
	uint32_t type;
	uint32_t size; /* with the header and without the padding */
};

#define XENPROF_MAX_QUESTION_BYTES (128 * 1024) /* from the coordinator */
#define XENPROF_MAX_ANSWER_BYTES (8 * 1024)     /* to the coordinator */

/* From the coordinator. */
#define XENPROF_MSG_START 1  /* xenprof_start; the reply to HELLO */
#define XENPROF_MSG_SAMPLE 2 /* xenprof_question, then a xenprof_capture if there is one */
#define XENPROF_MSG_TIME 3   /* xenprof_time; the reply to ASK_TIME */
#define XENPROF_MSG_STOP 4   /* xenprof_stop; the last message. Answer what is left, then close */
#define XENPROF_MSG_BIND 5   /* resolvers only: xenprof_bind, then a kernel's fingerprint */
#define XENPROF_MSG_IMAGE 6  /* workers only: the path of a file that is the guest's kernel */
#define XENPROF_MSG_BATCH 7  /* workers only: xenprof_batch (lib/protocol/batches.h) */
/* A SAMPLE in fewer bytes: xenprof_changes. With no body, it is the offer to send such. */
#define XENPROF_MSG_CHANGES 8

/* To the coordinator. Definitions are numbered from 1 in the order sent; 0 means none. */
#define XENPROF_MSG_HELLO 64    /* xenprof_hello; first, once later samples can be named */
#define XENPROF_MSG_STRING 65   /* defines a string: its bytes, with no NUL */
#define XENPROF_MSG_FRAME 66    /* defines a frame: xenprof_frame */
#define XENPROF_MSG_THREAD 67   /* defines a thread: xenprof_thread */
#define XENPROF_MSG_FORGET 68   /* drops all definitions, to stay within the limits */
#define XENPROF_MSG_ANSWER 69   /* xenprof_answer, then uint32_t frames, innermost first */
#define XENPROF_MSG_ASK_TIME 70 /* at most 100 a second are answered */
#define XENPROF_MSG_BOUND 71    /* resolvers only: xenprof_bound, then text on a mismatch */
#define XENPROF_MSG_LOOKED 72   /* from a worker (coordinator/sealed/); empty from dom0's agent */
#define XENPROF_MSG_NOTE 73     /* workers only: text that says what it cannot name, and why */
#define XENPROF_MSG_TAKES_BATCHES 74 /* workers, and the perf source's agent */
#define XENPROF_MSG_TAKES_CHANGES 75 /* the reply to that offer, which an older agent ignores */

#define XENPROF_MAX_STRING_BYTES 4096
#define XENPROF_MAX_ALL_STRING_BYTES (4 * 1024 * 1024)
#define XENPROF_MAX_DEFINITIONS (128 * 1024) /* of each kind */
#define XENPROF_MAX_FRAMES 512               /* in one answer */
#define XENPROF_MAX_EVENTS 4
#define XENPROF_NAME_BYTES 64 /* NUL-terminated */

struct xenprof_hello {
	uint32_t version;
	uint32_t nr_context_pages; /* 0 without the driver */
	uint64_t context_gfns[XENPROF_MAX_CONTEXT_PAGES];
};

struct xenprof_event_info {
	char name[XENPROF_NAME_BYTES];
	uint64_t period;    /* events, or nanoseconds, to one unit of weight */
	uint64_t period_ns; /* the nominal time of that; 0 for an event that is no clock */
};

struct xenprof_start {
	uint64_t time_ns;
	uint32_t stacks; /* whether callers are wanted */
	uint32_t nr_events;
	char domain[XENPROF_NAME_BYTES];
	char source[XENPROF_NAME_BYTES];
	struct xenprof_event_info events[XENPROF_MAX_EVENTS];
};

/* One of the receiver's own samples. In order of time for each vCPU only roughly. */
struct xenprof_question {
	uint64_t id; /* rises by one each time */
	uint64_t time_ns;
	uint64_t ip; /* 0 for a sample in Xen */
	uint64_t address_space;
	uint16_t vcpu;
	uint16_t weight;
	uint8_t layer;
	uint8_t event;
	struct xenprof_cause cause;
	uint32_t domain; /* for resolvers, as in BIND; 0 for agents */
};

/* It stands for the messages at this place in the shared memory. */
struct xenprof_batch {
	uint32_t offset, size;
	uint64_t latest_ns; /* of their samples */
};

/*
 * Each side keeps the same windows of blocks, which start as zeros. This is followed by the body of
 * a SAMPLE without its last nr_blocks, and then by those of them that have changed. They go to
 * their places among the last nr_blocks of the window, which then are the rest of the SAMPLE.
 */
#define XENPROF_NR_WINDOWS 16
#define XENPROF_WINDOW_BLOCKS 128
#define XENPROF_BLOCK_BYTES 128
struct xenprof_changes {
	uint32_t window, nr_blocks;
	uint64_t changed[XENPROF_WINDOW_BLOCKS / 64]; /* a bit for each of nr_blocks */
};

struct xenprof_time {
	uint64_t time_ns; /* Xen system time, read between the question and this reply */
};

struct xenprof_stop {
	uint64_t time_ns;
	uint64_t running_ns; /* the domain's CPU time since START, by Xen's accounting */
	uint64_t unsent;     /* its samples that were not sent, because it fell behind */
};

struct xenprof_frame {
	/*
	 * In the image's own link-time addresses where that is known, else as sampled. For a
	 * caller it is the return address less one, so that it lies inside the call.
	 */
	uint64_t address;
	uint32_t image;    /* strings: a path, or a name such as [vdso] */
	uint32_t build_id; /* in hexadecimal */
	uint32_t symbol;   /* demangled */
	uint32_t offset;   /* from the symbol */
	uint32_t layer;    /* kernel or user */
	uint32_t reserved;
};

struct xenprof_thread {
	uint32_t pid, tid;
	uint32_t process_name, thread_name; /* strings */
	uint32_t cgroup;                    /* a string: its path, "/" for the root; 0 if unknown */
	uint32_t reserved;
};

/* How a stack ends. */
#define XENPROF_END_NO_STACK 0       /* none was asked for */
#define XENPROF_END_COMPLETE 1       /* at its thread's entry point */
#define XENPROF_END_NO_UNWIND_DATA 2 /* at code with no usable ORC, CFI or frame pointer */
#define XENPROF_END_SIZE_LIMIT 3     /* past the bytes that were copied */
#define XENPROF_END_UNREADABLE 4     /* at memory that was not mapped, or made no sense */
#define XENPROF_END_DEPTH_LIMIT 5
#define XENPROF_END_NOT_CAPTURED 6 /* the guest's state could not be copied in time */
#define XENPROF_END_NO_USER 7      /* at the entry from user code, whose stack is not known */
#define XENPROF_END_NO_ANSWER 8    /* the agent did not answer in time */
#define XENPROF_NR_ENDS 9

/* Answers come in the order of their questions; those that are skipped stay unnamed. */
struct xenprof_answer {
	uint64_t id;
	uint32_t thread;
	uint16_t end;
	uint16_t serves; /* the domid that a backend was working for, these, or XENPROF_UNKNOWN */
};
/* A program that works for any guest. dom0's coordinator works out which. */
#define XENPROF_SERVES_STORE 0xfff0
#define XENPROF_SERVES_CONSOLE 0xfff1
#define XENPROF_SERVES_ONE_TARGET 0xfff2 /* a toolstack's program, for one guest at a time */
#define XENPROF_SERVES_ANY_TARGET 0xfff3 /* a toolstack's daemon */

struct xenprof_bind {
	uint32_t domain;
	uint32_t reserved;
};

struct xenprof_bound {
	uint32_t domain;
	uint32_t matches; /* if not, the text that follows says why */
	uint64_t slide;
};

_Static_assert(sizeof(struct xenprof_question) == 48, "xenprof_question is ABI");
_Static_assert(sizeof(struct xenprof_changes) == 24, "xenprof_changes is ABI");
_Static_assert(sizeof(struct xenprof_frame) == 32, "xenprof_frame is ABI");
_Static_assert(sizeof(struct xenprof_answer) == 16, "xenprof_answer is ABI");

#endif
