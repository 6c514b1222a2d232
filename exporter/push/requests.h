// SPDX-License-Identifier: GPL-3.0-or-later
// What the writers of both stores' requests share.
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#include "exporter/push/store.h"
#include "lib/export/stacks/groups.h"

/** Messages laid end to end merge, so large ones are built in pieces. */
void xp_append_message(GByteArray *bytes, const ProtobufCMessage *message);
void xp_put_request(FILE *out, const void *body, size_t size, uint64_t samples);

/** Where the groups end that may share a profile with the one at @first. */
size_t xp_profile_end(const struct xp_groups *groups, size_t first);
uint64_t xp_samples_in(const struct xp_groups *groups, size_t first, size_t end);
/**
 * The time of the profile that begins at the group @first. A store takes two with the same labels
 * and time for copies, so each that follows one of its domain's name is a millisecond later.
 */
uint64_t xp_profile_time(const struct xp_groups *groups, size_t first, GHashTable *counts);

/** The strings last as the profile does. */
struct xp_service {
	const char *name, *host;
	const char *uuid; // or empty
};

/** Each domain is a service. */
struct xp_service xp_service_of(const struct xp_groups *groups, size_t first);
