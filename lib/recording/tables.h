// SPDX-License-Identifier: GPL-3.0-or-later
// A recording as it is held in memory: its definitions, by id.
#pragma once

#include <string.h>

#include "lib/recording/index/clock.h"
#include "lib/recording/recording.h"
#include "lib/util/intern.h"

// The image of a frame that stands for a line of a perf map, read after its samples. The address
// and the offset are its range.
#define XP_IMAGE_LATE_NAME "[late name]"
// The symbol over all of a kernel's hypercall stubs. The offset tells which one.
#define XP_SYMBOL_HYPERCALL_PAGE "hypercall_page"

struct xp_domain {
	struct xp_domain_info info;  // id and owner are indexes of domains; strings are printable
	uint64_t accounted_until_ns; // when its vCPUs' times last changed, or 0
};

struct xp_recording {
	struct xp_session_info session;     // its strings are printable
	XP_ARRAY(struct xp_domain) domains; // the first is blank, and stands for none
	XP_ARRAY(struct xp_vcpu_time) vcpus;
	struct xp_totals totals;
	uint64_t kept;
	uint64_t start_ns, end_ns; // of what the file holds; vcpus and totals count from start_ns
	struct xp_clock clock; // without session.start_unix_ns, it shows the time since the start
	bool is_complete;
	bool is_trimmed; // its oldest part was given up
	bool is_running; // its writer still has it open
	// Look up rows with the functions below. Strings are as they came: not printable.
	struct xp_intern strings, frames, stacks, threads, sites;
	struct xp_reader *reader;
};

/** The domain that stands for Xen, or 0 in an import or an agent's own recording. */
uint32_t xp_recording_host(const struct xp_recording *recording);

/** The time since 1970, by the host's clock, at @time_ns on the samples' clock. */
static inline uint64_t xp_unix_ns(const struct xp_recording *recording, uint64_t time_ns)
{
	return time_ns + xp_clock_step_at(&recording->clock, time_ns)->offset_ns;
}

/** The id of @text, which is added if it is new. */
uint32_t xp_recording_add_string(struct xp_recording *recording, const char *text);

static inline const char *xp_string_at(const struct xp_recording *recording, uint32_t id)
{
	return id ? xp_intern_key(&recording->strings, id) : "";
}

// These take an id that is not 0.
static inline struct xp_frame *xp_frame_at(const struct xp_recording *recording, uint32_t id)
{
	return (struct xp_frame *)recording->frames.bytes.items + (id - 1);
}

static inline struct xp_stack *xp_stack_at(const struct xp_recording *recording, uint32_t id)
{
	return (struct xp_stack *)recording->stacks.bytes.items + (id - 1);
}

static inline struct xp_thread *xp_thread_at(const struct xp_recording *recording, uint32_t id)
{
	return (struct xp_thread *)recording->threads.bytes.items + (id - 1);
}

static inline struct xp_site *xp_site_at(const struct xp_recording *recording, uint32_t id)
{
	return (struct xp_site *)recording->sites.bytes.items + (id - 1);
}

/** Add rows without hashing them, and return the last id. The set can no longer be searched. */
static inline uint32_t xp_append_rows(struct xp_intern *set, const void *rows, size_t count)
{
	memcpy(XP_EXTEND(&set->bytes, count * set->key_size), rows, count * set->key_size);
	return set->count += count;
}
