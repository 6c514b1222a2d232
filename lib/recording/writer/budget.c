// SPDX-License-Identifier: GPL-3.0-or-later
// Sharing out a file's definitions. A guest may have as much as is still free, so one guest alone
// takes at most half, and the number of guests need not be known. Three quarters of the limit are
// shared so for full detail, and up to seven eighths for functions. The rest is for the domains
// themselves and for samples with no names.
#include "lib/recording/writer/budget.h"

#include <string.h>

uint32_t xp_budget_account(struct xp_budget *budget, const struct xp_domain_info *domain)
{
	static const uint8_t none[sizeof(domain->uuid)];
	struct {
		uint8_t uuid[sizeof(domain->uuid)];
		uint32_t domid;
	} guest = { .domid = memcmp(domain->uuid, none, sizeof(none)) ? 0 : domain->domid };

	// A reboot changes the domid and keeps the UUID.
	memcpy(guest.uuid, domain->uuid, sizeof(guest.uuid));
	budget->guests.key_size = sizeof(guest);
	const uint32_t account = xp_intern(&budget->guests, &guest) - 1;

	if (account == budget->accounts.count)
		XP_PUSH(&budget->accounts, (struct xp_budget_account){ 0 });
	return account;
}

static uint64_t free_below(const struct xp_budget *budget, unsigned int eighths)
{
	const uint64_t pool = budget->limit / 8 * eighths;

	return pool - XP_MIN(pool, budget->spent);
}

enum xp_detail xp_budget_detail(const struct xp_budget *budget, uint32_t account)
{
	const uint64_t *spent = budget->accounts.items[account].spent;

	if (spent[XP_DETAIL_FULL] < free_below(budget, 6))
		return XP_DETAIL_FULL;
	// A smaller share, since this is what the others fall back on.
	return spent[XP_DETAIL_FUNCTIONS] < free_below(budget, 7) / 8 ? XP_DETAIL_FUNCTIONS
	                                                              : XP_DETAIL_NONE;
}

static bool is_alike(const struct xp_budget_charge *a, const struct xp_budget_charge *b)
{
	return a->epoch == b->epoch && a->detail == b->detail;
}

void xp_budget_charge(struct xp_budget *budget, uint32_t account, uint32_t epoch, uint64_t bytes)
{
	struct xp_budget_account *owner = &budget->accounts.items[account];
	const struct xp_budget_charge charge = { .epoch = epoch,
		                                 .account = account,
		                                 .detail = xp_budget_detail(budget, account) };

	if (!owner->last_charge ||
	    !is_alike(&budget->charges.items[owner->last_charge - 1], &charge)) {
		XP_PUSH(&budget->charges, charge);
		owner->last_charge = budget->charges.count;
	}
	budget->charges.items[owner->last_charge - 1].bytes += bytes;
	owner->spent[charge.detail] += bytes;
	budget->spent += bytes;
}

void xp_budget_refund(struct xp_budget *budget, uint32_t epoch)
{
	struct xp_budget_charge *charges = budget->charges.items;
	size_t kept = 0;

	if (!budget->charges.count || charges[0].epoch >= epoch)
		return;
	for (size_t i = 0; i < budget->charges.count; i++) {
		struct xp_budget_account *owner = &budget->accounts.items[charges[i].account];

		owner->last_charge = 0;
		if (charges[i].epoch >= epoch) {
			charges[kept++] = charges[i];
			continue;
		}
		owner->spent[charges[i].detail] -= charges[i].bytes;
		budget->spent -= charges[i].bytes;
	}
	budget->charges.count = kept;
}

void xp_budget_clear(struct xp_budget *budget)
{
	xp_intern_clear(&budget->guests);
	free(budget->accounts.items);
	free(budget->charges.items);
}
