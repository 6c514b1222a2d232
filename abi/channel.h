/* SPDX-License-Identifier: MIT */
/*
 * The byte streams between a guest's agent and the coordinator, in pages that the guest grants.
 *
 * They wake each other through xenstore, and not through an event channel as libxenvchan would:
 * after a save and restore, Linux crashes when a process closes an event channel that it had bound.
 */
#ifndef XENPROF_ABI_CHANNEL_H
#define XENPROF_ABI_CHANNEL_H

/* Below /local/domain/ID/. The agent makes both, and any change to one wakes its watcher. */
#define XENPROF_KEY_AGENT_BELL "data/xenprof-bells/agent"
#define XENPROF_KEY_COORDINATOR_BELL "data/xenprof-bells/coordinator"

#define XENPROF_QUESTION_PAGES 256
#define XENPROF_ANSWER_PAGES 64
#define XENPROF_CHANNEL_PAGES (XENPROF_QUESTION_PAGES + XENPROF_ANSWER_PAGES)

/* Indices count bytes and run freely. Whoever clears the other side's flag rings its bell. */
struct xenprof_stream {
	uint32_t prod, cons;
	uint32_t reader_waits, writer_waits;
};

/* The kernels clear these when a side unmaps the page, however its process ends. */
#define XENPROF_SIDE_GONE 0
#define XENPROF_SIDE_PRESENT 1
#define XENPROF_SIDE_AWAITED 2

/* The page whose grant reference is in XENPROF_KEY_CHANNEL. */
struct xenprof_channel {
	struct xenprof_stream questions, answers;
	uint8_t agent, coordinator; /* XENPROF_SIDE_* */
	uint16_t reserved;
	uint32_t grants[XENPROF_CHANNEL_PAGES]; /* the questions' pages, then the answers' */
};

_Static_assert(sizeof(struct xenprof_channel) == 1316, "xenprof_channel is ABI");

#endif
