// SPDX-License-Identifier: GPL-3.0-or-later
// One guest's looks, and the worker that the last of them leaves. Only this folder includes this.
#pragma once

#include "coordinator/passive/pool.h"
#include "coordinator/sealed/reader.h"

/** What all of a session's looks use. */
struct xp_look_context {
	const struct xp_host *host;
	struct xp_source *source;
	struct xp_domains *domains;
	struct xp_router *router;
	struct xp_pool *pool;
	struct xp_readers *readers;
	size_t nr_workers;
	bool has_changed; // a look has ended, or has fallen due
	bool is_last;     // sampling has stopped, so no look is repeated
};

/** Set the first two; the rest starts as zeros. */
struct xp_sealed_guest {
	struct xp_look_context *context;
	struct xp_live_domain *domain;

	bool needs_names; // an active domain needs only a fingerprint, until its agent fails it
	bool is_wanted;   // a look, once it is due
	uint64_t due_ns;
	uint64_t began_ns;                // of the look that is under way, or 0
	uint32_t tries, kernel_sightings; // looks that have ended, and those that saw a kernel
	uint32_t restarts;
	bool breaks_workers; // so it gets no more namers, but may have an image
	bool is_dismissed;   // its worker has been sent STOP
	bool has_image;      // the pool has bound it to one

	struct xp_reader *reader; // with the peer, or NULL
	struct xp_peer *peer;
	struct xenprof_fields fields;
};

/** Ask for a look @delay_ns from now. Without a delay, samples are held for it. */
void xp_look_want(struct xp_sealed_guest *guest, uint64_t delay_ns);
void xp_look_begin(struct xp_sealed_guest *guest);
/** Hold its samples no longer. They queue behind a look that is under way, or else go unnamed. */
void xp_look_release(struct xp_sealed_guest *guest);
/** Kill its worker, if it has one, and do not start another. */
void xp_look_cancel(struct xp_sealed_guest *guest);
