// SPDX-License-Identifier: GPL-3.0-or-later
// The protocol of abi/agent.h with one peer: an agent, or a worker of ours. Each
// sample that a peer is asked about is written, or handed back, exactly once, whatever the peer
// does.
#pragma once

#include "coordinator/peers/channel.h"
#include "coordinator/peers/pending_samples.h"
#include "coordinator/sources/source.h"

struct xp_peer;
struct xp_peers; // all of a session's

/** What a peer's messages mean to its owner, which each of these is given. */
struct xp_peer_ops {
	bool is_child; // of ours, and so given more time than a guest
	/** These five may be NULL. An error drops the peer. */
	struct xp_error *(*hello)(void *owner, const struct xenprof_hello *hello);
	struct xp_error *(*bound)(void *owner, const struct xenprof_bound *bound, const char *text);
	struct xp_error *(*report)(void *owner, const struct xp_message *message); // LOOKED or NOTE
	void (*looked)(void *owner); // dom0's agent has read its kernel's tables
	/** Put in @naming who pays for @sample, if the peer may bill the one that it @serves. */
	void (*serves)(void *owner, uint16_t serves, const struct xenprof_sample *sample,
	               struct xp_naming *naming);
	/** The peer is about to be freed. @why is NULL if it just left. */
	void (*closed)(void *owner, const struct xp_error *why);
};

/** The peer takes @channel. */
struct xp_peer *xp_peer_open(struct xp_peers *peers, struct xp_channel channel,
                             const struct xp_peer_ops *ops, void *owner);
void xp_peer_close(struct xp_peer *peer, const struct xp_error *why);
/** The next xp_peers_serve() is to read from it. */
void xp_peer_mark_notified(struct xp_peer *peer);

/** Send START, for the domain called @name. */
void xp_peer_start(struct xp_peer *peer, const char *name);
/** Send BIND, with @domain's fingerprint. */
void xp_peer_bind(struct xp_peer *peer, const struct xp_domain_info *domain);
/** Of a sealed guest, only the names of this code last, and may be cached. */
void xp_peer_set_kernel_text(struct xp_peer *peer, uint64_t start, uint64_t end);
/** Say that the source marks the first capture of each of this sealed guest's processes. */
void xp_peer_set_marks_processes(struct xp_peer *peer, bool is_so);
/** Send IMAGE. */
void xp_peer_name_image(struct xp_peer *peer, const char *path);
/** Have it survey the blocked threads of @domain from now on; with no @effort, no longer. */
void xp_peer_order_surveys(struct xp_peer *peer, const struct xp_domain_info *domain,
                           uint32_t effort);
/** An earlier release's agent would put a sample of a wait in its own recording, as CPU time. */
bool xp_peer_knows_waits(const struct xp_peer *peer);
/** Ask for a sample's names. False means that the peer is too far behind, and was not asked. */
bool xp_peer_ask(struct xp_peer *peer, const struct xp_unwound *unwound,
                 const struct xenprof_capture *capture, enum xp_question_kind kind);
/** Send RECORDS. False means that the peer is too far behind. */
bool xp_peer_send_records(struct xp_peer *peer, const struct xenprof_records *head,
                          const void *records, size_t size);
/** Send STOP. The peer is closed when it leaves, or takes too long. */
void xp_peer_stop(struct xp_peer *peer, uint64_t time_ns, uint64_t running_ns);
