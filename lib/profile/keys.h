// SPDX-License-Identifier: GPL-3.0-or-later
// Keys: what entries are grouped and filtered by.
#pragma once

#include "lib/profile/profile.h"

#define XP_MAX_KEYS 8

/** An entry's label, which is empty where the key does not apply. */
typedef const char *xp_key_label(struct xp_profile *profile, const struct xp_entry *entry);

/** What a profile is loaded without, for speed, unless one of its keys or filters needs it. */
enum xp_need {
	XP_NEED_IDS = 1 << 0, // pids, tids and address spaces
	XP_NEED_VCPU = 1 << 1,
	XP_NEED_CPU = 1 << 2,
	XP_NEED_TIME = 1 << 3,
	XP_NEED_WAITS = 1 << 4,
	XP_NEED_SCHEDULE = 1 << 5, // each stint and wait, and not only their sums
	XP_NEED_STOLEN = 1 << 6,   // each thief's time in steps
	XP_NEED_OFFSETS = 1 << 7,  // in functions, even if the selection would do without
};

/** A row of all_keys in keys.c, which --by and the filters look up by name. */
struct xp_key {
	const char *name;
	xp_key_label *of;
	xp_key_label *aliases[2]; // other labels that a filter matches too, or NULL
	unsigned int needs;       // enum xp_need
	bool is_number;
	bool is_in_summary; // a recording's summary tells it
	bool is_of_frame; // entries with the same innermost frame have the same label, unless it is
	                  // bare
	bool is_tree;     // a filter that matches a path matches all below it
};

struct xp_keys {
	const struct xp_key *items[XP_MAX_KEYS];
	size_t count;
};

/** The label of the key `symbol`. */
xp_key_label xp_entry_symbol_label;

/** The key with this name, or NULL. */
const struct xp_key *xp_key_named(const char *name);
/** Every key's name, as "a, b or c". */
const char *xp_key_names(void);
/** Parse names with commas between. */
XP_RESULT xp_keys_parse(const char *list, struct xp_keys *out);
/** Where the key called @name is in @keys, or -1. */
int xp_keys_find(const struct xp_keys *keys, const char *name);

extern const char *const xp_stack_end_names[XENPROF_NR_ENDS];
