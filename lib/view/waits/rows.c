// SPDX-License-Identifier: GPL-3.0-or-later
// Grouping a profile's waits into rows.
#include "lib/view/waits/rows.h"

#include <glib.h>

#include "lib/profile/labels.h"
#include "lib/profile/match.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/util/words.h"

const char *const xp_wait_field_names[XP_NR_WAIT_FIELDS] = {
	[XP_WAIT_DOMAIN] = "domain",
	[XP_WAIT_VCPU] = "vcpu",
	[XP_WAIT_THIEF] = "thief",
	[XP_WAIT_CPU] = "cpu",
};

const char *const xp_thief_kind_names[XP_NR_THIEF_KINDS] = {
	[XP_THIEF_UNKNOWN] = "unknown", [XP_THIEF_XEN] = "xen", [XP_THIEF_DOMAIN] = "domain",
	[XP_THIEF_OWN] = "own",         [XP_THIEF_CAP] = "cap",
};

const struct xp_wait_grouping xp_by_domain_and_thief = {
	.fields = { XP_WAIT_DOMAIN, XP_WAIT_THIEF }, .count = 2
};
const struct xp_wait_grouping xp_by_domain_and_vcpu = { .fields = { XP_WAIT_DOMAIN, XP_WAIT_VCPU },
	                                                .count = 2 };

bool xp_wait_grouping_has(const struct xp_wait_grouping *grouping, enum xp_wait_field field)
{
	for (size_t i = 0; i < grouping->count; i++)
		if (grouping->fields[i] == field)
			return true;
	return false;
}

bool xp_wait_grouping_parse(const char *list, struct xp_wait_grouping *out)
{
	g_auto(GStrv) names = xp_list_split(list);

	*out = (struct xp_wait_grouping){ 0 };
	for (char **name = names; *name; name++) {
		enum xp_wait_field field = 0;

		while (field < XP_NR_WAIT_FIELDS &&
		       g_ascii_strcasecmp(*name, xp_wait_field_names[field]))
			field++;
		if (field == XP_NR_WAIT_FIELDS)
			return false;
		if (!xp_wait_grouping_has(out, field))
			out->fields[out->count++] = field;
	}
	return out->count;
}

unsigned int xp_wait_grouping_needs(const struct xp_wait_grouping *grouping)
{
	return XP_NEED_WAITS | (xp_wait_grouping_has(grouping, XP_WAIT_CPU) ? XP_NEED_CPU : 0);
}

const char *xp_thief_label(struct xp_profile *profile, enum xp_thief_kind kind, uint32_t thief)
{
	static const char *const labels[XP_NR_THIEF_KINDS] = {
		[XP_THIEF_UNKNOWN] = "[unknown]",
		[XP_THIEF_XEN] = "Xen",
		[XP_THIEF_OWN] = "[own vCPUs]",
		[XP_THIEF_CAP] = "[cap]",
	};

	return kind == XP_THIEF_DOMAIN ? profile->domains[thief].label
	                               : xp_label(profile, labels[kind]);
}

static const char *number_label(struct xp_profile *profile, uint32_t number)
{
	return number == XP_SEVERAL ? xp_no_label : xp_label_of_number(profile, number);
}

static bool passes(struct xp_profile *profile, const char *list, uint32_t number)
{
	return !list ||
	       (number != XP_SEVERAL && xp_numbers_match(list, number_label(profile, number)));
}

bool xp_vcpu_is_selected(struct xp_profile *profile, uint32_t domain, uint32_t vcpu)
{
	return domain != profile->host && !profile->domains[domain].is_left_out &&
	       passes(profile, profile->vcpus, vcpu);
}

bool xp_cpu_is_selected(struct xp_profile *profile, uint32_t cpu)
{
	return passes(profile, profile->cpus, cpu);
}

static bool may_pass(struct xp_profile *profile, const char *list, uint32_t number)
{
	return number == XP_SEVERAL || passes(profile, list, number);
}

bool xp_filters_cannot_tell(struct xp_profile *profile, const struct xp_wait_key *key)
{
	return ((profile->vcpus && key->vcpu == XP_SEVERAL) ||
	        (profile->cpus && key->cpu == XP_SEVERAL)) &&
	       !profile->domains[key->domain].is_left_out &&
	       may_pass(profile, profile->vcpus, key->vcpu) &&
	       may_pass(profile, profile->cpus, key->cpu);
}

struct row_key {
	const char *labels[XP_NR_WAIT_FIELDS];
	uint64_t kind;
};

struct totals {
	double waited_ns, existed_ns;
};

struct grouper {
	struct xp_profile *profile;
	struct xp_wait_rows *rows;
	struct xp_intern row_ids, waiter_ids;
	XP_ARRAY(struct totals) waiters;
};

static const char *label_of(const struct grouper *grouper, enum xp_wait_field field,
                            const struct xp_wait_key *key)
{
	struct xp_profile *profile = grouper->profile;
	xp_domain_namer *name = grouper->rows->grouping.name;

	switch (field) {
	case XP_WAIT_DOMAIN:
		return name ? name(profile, key->domain) : profile->domains[key->domain].label;
	case XP_WAIT_THIEF:
		return name && key->kind == XP_THIEF_DOMAIN
		               ? name(profile, key->thief)
		               : xp_thief_label(profile, key->kind, key->thief);
	default:
		return number_label(profile, field == XP_WAIT_VCPU ? key->vcpu : key->cpu);
	}
}

static struct row_key row_key_of(const struct grouper *grouper, const struct xp_wait_key *key)
{
	const struct xp_wait_grouping *grouping = &grouper->rows->grouping;
	struct row_key row = { 0 };

	for (size_t i = 0; i < grouping->count; i++)
		row.labels[grouping->fields[i]] = label_of(grouper, grouping->fields[i], key);
	row.kind = row.labels[XP_WAIT_THIEF] ? key->kind : 0;
	return row;
}

/** A waiter is a row's domain and vCPU, which are its first two labels. */
static struct totals *waiter_of(struct grouper *grouper, const char *const *labels)
{
	const uint32_t index = xp_intern(&grouper->waiter_ids, labels) - 1;

	if (index == grouper->waiters.count)
		XP_PUSH(&grouper->waiters, (struct totals){ 0 });
	return &grouper->waiters.items[index];
}

static struct xp_wait_row *row_of(struct grouper *grouper, const struct row_key *key)
{
	const uint32_t index = xp_intern(&grouper->row_ids, key) - 1;

	if (index == grouper->rows->rows.count) {
		XP_PUSH(&grouper->rows->rows, (struct xp_wait_row){ .kind = key->kind });
		memcpy(grouper->rows->rows.items[index].labels, key->labels, sizeof(key->labels));
	}
	return &grouper->rows->rows.items[index];
}

static void add_vcpus(struct grouper *grouper)
{
	struct xp_profile *profile = grouper->profile;

	for (size_t i = 0; i < profile->vcpu_times.count; i++) {
		const struct xp_vcpu_times *vcpu = &profile->vcpu_times.items[i];
		const struct xp_wait_key key = { .domain = vcpu->domain,
			                         .kind = XP_THIEF_UNKNOWN,
			                         .vcpu = vcpu->vcpu,
			                         .cpu = XP_SEVERAL };

		if (!xp_vcpu_is_selected(profile, vcpu->domain, vcpu->vcpu) ||
		    !(xp_time_sum(&vcpu->times) > 0))
			continue;
		const struct row_key row = row_key_of(grouper, &key);

		waiter_of(grouper, row.labels)->existed_ns +=
			xp_time_existed(&vcpu->times) * xp_scheduled_share(profile, vcpu->domain);
		if (!xp_waits_are_known(profile, vcpu->domain))
			row_of(grouper, &row);
	}
}

static void add_cells(struct grouper *grouper)
{
	struct xp_profile *profile = grouper->profile;

	for (size_t i = 0; i < profile->waits.cells.count; i++) {
		const struct xp_wait_cell *cell = &profile->waits.cells.items[i];

		if (!xp_vcpu_is_selected(profile, cell->key.domain, cell->key.vcpu) ||
		    !xp_cpu_is_selected(profile, cell->key.cpu))
			continue;
		const struct row_key row = row_key_of(grouper, &cell->key);
		struct xp_wait_row *sum = row_of(grouper, &row);

		sum->is_known = true;
		xp_wait_sum_add(&sum->sum, &cell->sum);
		waiter_of(grouper, row.labels)->waited_ns += cell->sum.ns;
	}
}

static int compare_labels(const struct xp_wait_row *a, const struct xp_wait_row *b,
                          enum xp_wait_field field)
{
	return a->labels[field] ? strverscmp(a->labels[field], b->labels[field]) : 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct xp_wait_row *a = left, *b = right;
	int order = XP_ORDER(b->waited_ns, a->waited_ns);

	for (enum xp_wait_field field = 0; !order && field < XP_NR_WAIT_FIELDS; field++)
		order = (field == XP_WAIT_THIEF ? XP_ORDER(b->sum.ns, a->sum.ns) : 0)
		                ?: compare_labels(a, b, field);
	return order;
}

struct xp_wait_rows *xp_wait_rows_group(struct xp_profile *profile,
                                        const struct xp_wait_grouping *grouping)
{
	struct xp_wait_rows *rows = xp_alloc(1, sizeof(*rows));
	struct grouper grouper = { .profile = profile,
		                   .rows = rows,
		                   .row_ids.key_size = sizeof(struct row_key),
		                   .waiter_ids.key_size = XP_WAIT_THIEF * sizeof(char *) };

	rows->grouping = *grouping;
	add_vcpus(&grouper);
	add_cells(&grouper);
	for (size_t i = 0; i < rows->rows.count; i++) {
		struct xp_wait_row *row = &rows->rows.items[i];
		const struct totals *waiter = waiter_of(&grouper, row->labels);

		row->waited_ns = waiter->waited_ns;
		row->existed_ns = waiter->existed_ns;
	}
	if (rows->rows.count)
		qsort(rows->rows.items, rows->rows.count, sizeof(*rows->rows.items), compare_rows);
	xp_intern_clear(&grouper.row_ids);
	xp_intern_clear(&grouper.waiter_ids);
	free(grouper.waiters.items);
	return rows;
}

void xp_wait_rows_drop(struct xp_wait_rows **rows)
{
	if (!*rows)
		return;
	for (size_t i = 0; i < (*rows)->rows.count; i++)
		xp_wait_sum_clear(&(*rows)->rows.items[i].sum);
	free((*rows)->rows.items);
	free(XP_TAKE(*rows));
}
