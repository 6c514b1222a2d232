// SPDX-License-Identifier: GPL-3.0-or-later
// The large tables that workers have in common, each in a sealed file in memory. Any thread may
// call these, with a struct xp_table_user of its own.
#pragma once

#include "coordinator/sealed/requests.h"

#define XP_MAX_TABLES_PER_GUEST 64
#define XP_MAX_TABLE_BYTES_PER_GUEST (96 << 20)

struct xp_tables;
struct xp_table_user; // what one worker has been given

struct xp_tables *xp_tables_new(void);
/** Drop its users first. */
void xp_tables_drop(struct xp_tables **tables);

struct xp_table_user *xp_table_user_new(struct xp_tables *tables);
/** This frees the tables that no other has. */
void xp_table_user_drop(struct xp_table_user **user);

// Each gives a descriptor, which stays the user's; or -1 past a limit.

/** The table with @key, or else an empty draft of that size. */
int xp_table_find(struct xp_table_user *user, const struct xp_table_key *key, bool *is_draft);
/** Seal the last draft. The table is another's, if that was quicker. */
int xp_table_publish(struct xp_table_user *user);
