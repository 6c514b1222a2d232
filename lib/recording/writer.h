// SPDX-License-Identifier: GPL-3.0-or-later
// Writing a recording. Only xp_writer_flush() and xp_writer_finish() touch the file.
#pragma once

#include "lib/recording/index/sums.h"
#include "lib/recording/writer/budget.h"
#include "lib/util/error.h"
#include "lib/waits/schedule.h"

struct xp_writer;

/**
 * Start a recording for @path, with mode 0600. An existing file is replaced only by the first
 * flush that succeeds. If @max_bytes is not 0, the oldest part is given up to stay within it.
 */
XP_RESULT xp_writer_create(const char *path, uint64_t max_bytes, struct xp_writer **out);
/** Release *@writer. What was flushed stays; if nothing was, no file is left. */
void xp_writer_drop(struct xp_writer **writer);

/** While this @is_so, only xp_writer_finish() replaces an existing file or leaves a new one. */
void xp_writer_keep_draft(struct xp_writer *writer, bool is_so);

/** Where the recording is now, if that is not where it began; else NULL. */
const char *xp_writer_moved_to(const struct xp_writer *writer);

void xp_writer_session(struct xp_writer *writer, const struct xp_session_info *session);
void xp_writer_domain(struct xp_writer *writer, const struct xp_domain_info *domain);
/** Nothing will refer to this domain again, so the next epoch may free what is kept of it. */
void xp_writer_forget_domain(struct xp_writer *writer, uint32_t id);
/** The vCPUs whose time has changed, and the totals, as they stood at totals->time_ns. */
void xp_writer_progress(struct xp_writer *writer, const struct xp_totals *totals,
                        const struct xp_vcpu_time *times, size_t count);

/** The host's clock showed @unix_ns at @time_ns, or soon after. Drift and steps are followed. */
void xp_writer_clock(struct xp_writer *writer, uint64_t time_ns, uint64_t unix_ns);

/**
 * What a domain's next sample may define, so that its guest keeps to its share of the file. A
 * site's domain is charged for all that was defined since the last site. For a caller that takes
 * no notice, a flush fails rather than pass a reader's limit.
 */
enum xp_detail xp_writer_detail(const struct xp_writer *writer, uint32_t domain_id);

/** Each returns the id of its argument, defining it if it is new. An empty string is 0. */
uint32_t xp_writer_string(struct xp_writer *writer, const char *bytes, size_t size);
uint32_t xp_writer_frame(struct xp_writer *writer, const struct xp_frame *frame);
uint32_t xp_writer_stack(struct xp_writer *writer, uint32_t callers, uint32_t frame);
uint32_t xp_writer_thread(struct xp_writer *writer, const struct xp_thread *thread);
uint32_t xp_writer_site(struct xp_writer *writer, const struct xp_site *site);

/** Samples need not come in order of time. */
void xp_writer_sample(struct xp_writer *writer, uint64_t time_ns, uint32_t cpu, uint32_t site);

void xp_writer_off_cpu(struct xp_writer *writer, const struct xp_off_cpu_sample *sample);

/** For a summary, in place of samples. Their sites must be of this epoch. */
void xp_writer_sums(struct xp_writer *writer, const struct xp_sum *sums, size_t count);

/** Its domains must have been described, and not be forgotten. */
void xp_writer_schedule(struct xp_writer *writer, const struct xp_schedule *schedule);

/** Whether enough is waiting that the caller should flush now. */
bool xp_writer_is_full(const struct xp_writer *writer);
/**
 * Write what is waiting as a chunk. To bound its memory or the file the writer may then forget
 * its definitions, which changes xp_writer_epoch(): ids from another epoch are void. Those of
 * domains last.
 */
XP_RESULT xp_writer_flush(struct xp_writer *writer);
uint32_t xp_writer_epoch(const struct xp_writer *writer);
/**
 * Flush, mark the file as whole, close it without waiting for the disk, and start an epoch. If that
 * fails, or there is no file, what was waiting is dropped. Flush again only with a next file.
 */
XP_RESULT xp_writer_end_file(struct xp_writer *writer);
/** Put that epoch in a new file. @unix_ns is the clock time of the last totals. */
XP_RESULT xp_writer_next_file(struct xp_writer *writer, const char *path, uint64_t unix_ns);
/** Flush, and mark the recording as whole. */
XP_RESULT xp_writer_finish(struct xp_writer *writer);
