// SPDX-License-Identifier: GPL-3.0-or-later
// Samples of a snapshot's tasks, as Xen would take them, and the Linux namer's answers to them.
#pragma once

#include "lib/guest/capture.h"
#include "lib/linux_task/running_task.h"
#include "tests/unit/support/snapshot.h"

struct xp_sealed_rig {
	struct xp_snapshot *snapshot;
	struct xp_guest_namer *namer;
	struct xp_linux_kernel *kernel; // a second reading, by which a test finds what to change
	struct xp_linux_reader reader;
	struct xp_task_fields places;
	struct xp_description description;
	const uint8_t *damage; // what is left of it
	size_t damage_size;
	uint64_t rounds;
};

struct xp_sealed_sample {
	struct xenprof_question question;
	struct xp_capture_buffer buffer;
};

/** This takes @snapshot. NULL if the namer does not open. */
struct xp_sealed_rig *xp_sealed_rig_new(struct xp_snapshot *snapshot);
void xp_sealed_rig_drop(struct xp_sealed_rig **rig);
/** Start again with a namer that has seen nothing. */
void xp_sealed_rig_reopen(struct xp_sealed_rig *rig);

/** What @cpu was doing. Without @has_words, as before the fields were set. */
void xp_sealed_sample_cpu(struct xp_sealed_rig *rig, int cpu, bool has_words,
                          struct xp_sealed_sample *out);
/** The sleeping process @pid, as it was just before it entered the kernel. */
void xp_sealed_sample_sleeper(struct xp_sealed_rig *rig, uint32_t pid,
                              struct xp_sealed_sample *out);
/** For a test to read or change. */
struct xenprof_words *xp_sealed_words(const struct xp_sealed_rig *rig,
                                      struct xp_sealed_sample *sample);
uint64_t *xp_sealed_word(const struct xp_sealed_rig *rig, struct xp_sealed_sample *sample,
                         enum xp_task_word word);

void xp_sealed_begin_batch(struct xp_sealed_rig *rig);
/** Describe @sample in a batch of its own. */
const struct xp_description *xp_sealed_describe(struct xp_sealed_rig *rig,
                                                const struct xp_sealed_sample *sample);

/**
 * Describe @sample as that of a new process, and name its frames, while each frame that is read
 * is spoilt as the next few bytes of @damage say.
 */
void xp_sealed_describe_damaged(struct xp_sealed_rig *rig, const struct xp_sealed_sample *sample,
                                const uint8_t *damage, size_t size);
/** The same for a survey: count, walk some threads, and describe those and @task. */
void xp_sealed_survey_damaged(struct xp_sealed_rig *rig, uint64_t task, const uint8_t *damage,
                              size_t size);
