// SPDX-License-Identifier: GPL-3.0-or-later
// The tables that the profiles of one OTLP request share.
#pragma once

#include <glib.h>

#include "lib/export/stacks/groups.h"

struct xp_dictionary;

/** @groups must outlive the result, and so must each string that it is given. */
struct xp_dictionary *xp_dictionary_new(const struct xp_groups *groups);
void xp_dictionary_drop(struct xp_dictionary **dictionary);

/** Each returns the index of its argument, which is added if it is new. */
int32_t xp_dictionary_string(struct xp_dictionary *dictionary, const char *text);
int32_t xp_dictionary_attribute(struct xp_dictionary *dictionary, const char *key,
                                const char *value);
int32_t xp_dictionary_stack(struct xp_dictionary *dictionary, const struct xp_group *group);

/** The message so far. */
const GByteArray *xp_dictionary_bytes(const struct xp_dictionary *dictionary);
