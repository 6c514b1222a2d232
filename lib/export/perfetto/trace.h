// SPDX-License-Identifier: GPL-3.0-or-later
// Writing a trace of tracks, slices and instants as Perfetto's protocol buffer.
#pragma once

#include <stdio.h>

#include "lib/view/tree.h"

struct xp_trace;

/** Stacks are nodes of @tree, which must outlive the result. The caller checks @out for errors. */
struct xp_trace *xp_trace_new(const struct xp_tree *tree, FILE *out);
void xp_trace_drop(struct xp_trace **trace);

/** Returns the id of a new track. Those with one @parent, which may be 0, are shown by @rank. */
uint32_t xp_trace_track(struct xp_trace *trace, uint32_t parent, int32_t rank, const char *name);
/** Returns the id of an event's name. @label must outlive the trace. */
uint32_t xp_trace_name(struct xp_trace *trace, const char *label);

/** A track's slices must not overlap, and must come in order of time. */
void xp_trace_slice(struct xp_trace *trace, uint32_t track, uint32_t name, uint64_t from_ns,
                    uint64_t to_ns);
/** An instant that is named after the innermost function of its stack. */
void xp_trace_sample(struct xp_trace *trace, uint32_t track, uint32_t node, uint64_t time_ns);
/** An instant with a text of any length. */
void xp_trace_note(struct xp_trace *trace, uint32_t track, const char *label, const char *text,
                   uint64_t time_ns);
