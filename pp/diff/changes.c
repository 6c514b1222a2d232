// SPDX-License-Identifier: GPL-3.0-or-later
// Joining the rows of two profiles by their labels, and judging each difference.
#include "pp/diff/changes.h"

#include <math.h>

#include "lib/profile/labels.h"
#include "lib/view/row_labels.h"

#define BATCH_ENTRIES 1024
#define FALSE_ALARM_RATE 0.01 // of a whole comparison, however many rows it has

typedef XP_ARRAY(uint32_t) id_list;

struct row {
	struct xp_amount sides[XP_NR_SIDES];
};

struct joint {
	struct xp_row_labels *labels; // all are the first profile's, so that equal ones are one
	struct xp_intern keys;        // of struct xp_row_key
	XP_ARRAY(struct row) rows;
};

/** Extend @ids, which gives each of @own's sets of labels its id in @all. */
static void join_labels(struct xp_profile *owner, const struct xp_intern *own,
                        struct xp_intern *all, id_list *ids)
{
	while (ids->count <= own->count) {
		const char *const *labels = xp_intern_key(own, ids->count);
		const char *copies[XP_MAX_KEYS];

		for (size_t i = 0; i < own->key_size / sizeof(*labels); i++)
			copies[i] = labels[i] ? xp_label(owner, labels[i]) : NULL;
		XP_PUSH(ids, xp_intern(all, copies));
	}
}

static void add_side(struct joint *joint, struct xp_profile *profile, int side)
{
	struct xp_row_labels *all = joint->labels;
	XP_AUTO(xp_row_labels) own = xp_row_labels_new(profile, all->keys);
	id_list contexts = { 0 }, codes = { 0 };

	// Ids count from 1.
	XP_PUSH(&contexts, 0);
	XP_PUSH(&codes, 0);
	for (size_t first = 0; first < profile->entries.count; first += BATCH_ENTRIES) {
		const struct xp_entry *entries = profile->entries.items + first;
		const size_t count = XP_MIN(profile->entries.count - first, BATCH_ENTRIES);
		struct xp_row_key keys[BATCH_ENTRIES];
		uint32_t ids[BATCH_ENTRIES];

		xp_row_labels_find(own, entries, count, keys);
		join_labels(all->profile, &own->contexts, &all->contexts, &contexts);
		join_labels(all->profile, &own->codes, &all->codes, &codes);
		for (size_t i = 0; i < count; i++)
			keys[i] = (struct xp_row_key){ .context = contexts.items[keys[i].context],
				                       .code = codes.items[keys[i].code] };
		xp_intern_all(&joint->keys, keys, count, ids);
		while (joint->rows.count < joint->keys.count)
			XP_PUSH(&joint->rows, (struct row){ 0 });
		for (size_t i = 0; i < count; i++)
			xp_amount_add(&joint->rows.items[ids[i] - 1].sides[side],
			              entries[i].amount);
	}
	free(contexts.items);
	free(codes.items);
}

/** The deviation that chance gives any of @nr_rows at the rate of false alarms. */
static double find_min_sigmas(size_t nr_rows)
{
	double low = 0, high = 40;

	while (high - low > 1e-9) {
		const double middle = (low + high) / 2;

		*(erfc(middle / M_SQRT2) * (double)nr_rows < FALSE_ALARM_RATE ? &high : &low) =
			middle;
	}
	return high;
}

/** What one sample of this side adds to the row. */
static double step_of(const struct xp_changes *changes, const struct row *row, int side)
{
	const struct xp_amount choices[] = { row->sides[side], changes->totals[side],
		                             changes->totals[!side] };

	for (size_t i = 0; i < XP_COUNT(choices); i++)
		if (choices[i].samples && choices[i].value)
			return choices[i].value / choices[i].samples;
	return 1;
}

static bool is_large(const struct xp_changes *changes, const struct row *row)
{
	const double before = row->sides[XP_BEFORE].value, after = row->sides[XP_AFTER].value;
	const double all =
		XP_MAX(changes->totals[XP_BEFORE].value, changes->totals[XP_AFTER].value);

	return 100 * fabs(after - before) >=
	       XP_MAX(XP_MIN_PERCENT_OF_ROW * before, XP_MIN_PERCENT_OF_ALL * all);
}

/** Counts are taken as Poisson, whose square roots vary evenly even when they are small. */
static struct xp_change judge(const struct xp_changes *changes, const struct row *row)
{
	const double before = row->sides[XP_BEFORE].value, after = row->sides[XP_AFTER].value;
	const double before_step = step_of(changes, row, XP_BEFORE);
	const double after_step = step_of(changes, row, XP_AFTER);
	const double sigmas =
		2 * fabs(sqrt(after + after_step * 3 / 8) - sqrt(before + before_step * 3 / 8)) /
		sqrt(before_step + after_step);

	return (struct xp_change){
		.before = before,
		.after = after,
		.sigmas = sigmas,
		.is_real = sigmas > changes->min_sigmas && is_large(changes, row),
	};
}

static int compare_changes(const void *left, const void *right)
{
	const struct xp_change *a = left, *b = right;
	int order = XP_ORDER(b->is_real, a->is_real);

	if (!order && a->is_real)
		order = XP_ORDER(b->after > b->before, a->after > a->before);
	if (!order)
		order = XP_ORDER(fabs(b->after - b->before), fabs(a->after - a->before));
	for (size_t i = 0; !order && a->labels[i]; i++)
		order = strcmp(a->labels[i], b->labels[i]);
	return order;
}

static void list_changes(struct xp_changes *changes, const struct joint *joint, bool keeps_noise)
{
	const size_t stride = joint->labels->keys->count + 1;
	XP_ARRAY(const char *) labels = { 0 };

	for (size_t i = 0; i < joint->rows.count; i++) {
		if (!keeps_noise && !is_large(changes, &joint->rows.items[i]))
			continue;
		const struct xp_change change = judge(changes, &joint->rows.items[i]);
		const struct xp_row_key *key = xp_intern_key(&joint->keys, i + 1);

		if (!keeps_noise && !change.is_real)
			continue;
		changes->nr_real += change.is_real;
		XP_PUSH(&changes->rows, change);
		xp_row_labels_get(joint->labels, *key, XP_EXTEND(&labels, stride - 1));
		XP_PUSH(&labels, NULL);
	}
	changes->labels = labels.items;
	for (size_t i = 0; i < changes->rows.count; i++)
		changes->rows.items[i].labels = labels.items + i * stride;
	if (changes->rows.count)
		qsort(changes->rows.items, changes->rows.count, sizeof(struct xp_change),
		      compare_changes);
}

struct xp_changes *xp_changes_find(struct xp_profile *const *profiles, const double *scales,
                                   const struct xp_keys *keys, bool keeps_noise)
{
	struct xp_changes *changes = xp_alloc(1, sizeof(*changes));
	XP_AUTO(xp_row_labels) labels = xp_row_labels_new(profiles[XP_BEFORE], keys);
	struct joint joint = { .labels = labels, .keys.key_size = sizeof(struct xp_row_key) };

	for (int side = 0; side < XP_NR_SIDES; side++)
		add_side(&joint, profiles[side], side);
	for (size_t i = 0; i < joint.rows.count; i++)
		for (int side = 0; side < XP_NR_SIDES; side++) {
			joint.rows.items[i].sides[side].value *= scales[side];
			xp_amount_add(&changes->totals[side], joint.rows.items[i].sides[side]);
		}
	changes->min_sigmas = find_min_sigmas(joint.rows.count);
	list_changes(changes, &joint, keeps_noise);
	xp_intern_clear(&joint.keys);
	free(joint.rows.items);
	return changes;
}

void xp_changes_drop(struct xp_changes **changes)
{
	if (!*changes)
		return;
	free((*changes)->rows.items);
	free((*changes)->labels);
	free(XP_TAKE(*changes));
}
