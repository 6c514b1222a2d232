// SPDX-License-Identifier: GPL-3.0-or-later
// Sharing out, among the guests, the definitions that a reader accepts in one file.
#pragma once

#include "lib/recording/recording.h"
#include "lib/util/intern.h"

/** How much may be defined for a guest's next sample. Each needs far less than the one before. */
enum xp_detail {
	XP_DETAIL_FULL,
	XP_DETAIL_FUNCTIONS, // no callers, addresses or process ids
	XP_DETAIL_NONE,      // nothing that the guest chooses
};

struct xp_budget_account {
	uint64_t spent[XP_DETAIL_NONE + 1]; // at each detail
	size_t last_charge;                 // its index plus one
};

struct xp_budget_charge {
	uint32_t epoch, account, detail;
	uint64_t bytes;
};

/** All zeros, with a limit, is empty. Sizes are in bytes of the reader's memory. */
struct xp_budget {
	uint64_t limit, spent;
	struct xp_intern guests;
	XP_ARRAY(struct xp_budget_account) accounts; // by guest
	XP_ARRAY(struct xp_budget_charge) charges;   // oldest first
};

/** The account that all instances of @domain's guest share. */
uint32_t xp_budget_account(struct xp_budget *budget, const struct xp_domain_info *domain);
void xp_budget_charge(struct xp_budget *budget, uint32_t account, uint32_t epoch, uint64_t bytes);
/** The file no longer holds the epochs before @epoch. */
void xp_budget_refund(struct xp_budget *budget, uint32_t epoch);
enum xp_detail xp_budget_detail(const struct xp_budget *budget, uint32_t account);
void xp_budget_clear(struct xp_budget *budget);

/** Whether every account is sure to have full detail. */
static inline bool xp_budget_is_ample(const struct xp_budget *budget)
{
	return budget->spent < budget->limit / 4;
}
