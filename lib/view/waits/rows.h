// SPDX-License-Identifier: GPL-3.0-or-later
// Grouping a profile's waits into rows. The profile must have been loaded with XP_NEED_WAITS.
#pragma once

#include "lib/profile/keys.h"

enum xp_wait_field {
	XP_WAIT_DOMAIN,
	XP_WAIT_VCPU,
	XP_WAIT_THIEF,
	XP_WAIT_CPU,
	XP_NR_WAIT_FIELDS
};

extern const char *const xp_wait_field_names[XP_NR_WAIT_FIELDS];
extern const char *const xp_thief_kind_names[XP_NR_THIEF_KINDS];

typedef const char *xp_domain_namer(struct xp_profile *profile, uint32_t domain);

struct xp_wait_grouping {
	enum xp_wait_field fields[XP_NR_WAIT_FIELDS];
	size_t count;
	xp_domain_namer *name; // or NULL for the domains' labels
};

extern const struct xp_wait_grouping xp_by_domain_and_thief, xp_by_domain_and_vcpu;

/** Parse names with commas between. False if one is not a field of waits. */
bool xp_wait_grouping_parse(const char *list, struct xp_wait_grouping *out);
bool xp_wait_grouping_has(const struct xp_wait_grouping *grouping, enum xp_wait_field field);
/** What a profile must be loaded with: enum xp_need. */
unsigned int xp_wait_grouping_needs(const struct xp_wait_grouping *grouping);

struct xp_wait_row {
	const char *labels[XP_NR_WAIT_FIELDS]; // by field; NULL for those that are not grouped by
	enum xp_thief_kind kind;
	bool is_known; // if not, the sum is empty
	struct xp_wait_sum sum;
	// Of its vCPUs, whatever the thief and the CPU.
	double waited_ns, existed_ns;
};

/** Those who waited longest come first, each with its worst thief first. */
struct xp_wait_rows {
	struct xp_wait_grouping grouping;
	XP_ARRAY(struct xp_wait_row) rows;
};

/** A domain or vCPU whose waits are unknown has one row. */
struct xp_wait_rows *xp_wait_rows_group(struct xp_profile *profile,
                                        const struct xp_wait_grouping *grouping);
void xp_wait_rows_drop(struct xp_wait_rows **rows);

/** A domain's label, or else [own vCPUs], [cap], Xen or [unknown]. */
const char *xp_thief_label(struct xp_profile *profile, enum xp_thief_kind kind, uint32_t thief);
/** Whether the filters keep this vCPU of a guest. XP_SEVERAL passes no filter on vCPUs. */
bool xp_vcpu_is_selected(struct xp_profile *profile, uint32_t domain, uint32_t vcpu);
bool xp_cpu_is_selected(struct xp_profile *profile, uint32_t cpu);
/** Whether these waits are left out only for lack of the vCPU or the CPU that a filter asks for. */
bool xp_filters_cannot_tell(struct xp_profile *profile, const struct xp_wait_key *key);
