// SPDX-License-Identifier: GPL-3.0-or-later
// What a loaded profile can be asked, and how it is narrowed.
#include "lib/profile/profile.h"

#include <math.h>
#include <string.h>

const char *const xp_layer_names[XP_NR_LAYERS] = { "xen",  "kernel", "user",
	                                           "idle", "lost",   "unobserved" };
const char *const xp_layer_placeholders[XP_NR_LAYERS] = { "[xen]",  "[kernel]", "[user]",
	                                                  "[idle]", "[lost]",   "[unobserved]" };

void xp_times_add(struct xp_times *sum, const struct xp_times *part)
{
	for (size_t state = 0; state < XP_NR_STATES; state++)
		sum->ns[state] += part->ns[state];
	sum->measured |= part->measured;
}

double xp_time_in(const struct xp_times *times, enum xp_vcpu_state state)
{
	return times->measured & XP_STATE_BIT(state) ? times->ns[state] : NAN;
}

double xp_time_sum(const struct xp_times *times)
{
	double sum = 0;

	for (size_t state = 0; state < XP_NR_STATES; state++)
		sum += times->ns[state];
	return sum;
}

double xp_time_existed(const struct xp_times *times)
{
	return times->measured & XP_STATE_BIT(XP_UNKNOWN) ? xp_time_sum(times) : NAN;
}

const struct xp_thread *xp_entry_thread(const struct xp_profile *profile,
                                        const struct xp_entry *entry)
{
	const uint32_t thread = xp_entry_site(profile, entry)->thread;

	return thread && entry->domain != profile->host ? xp_thread_at(profile->recording, thread)
	                                                : NULL;
}

uint64_t xp_profile_duration_ns(const struct xp_profile *profile)
{
	const uint64_t whole_ns = profile->recording->end_ns - profile->recording->start_ns;
	const struct xp_scope *scope = &profile->scope;

	if (!scope->window.is_set)
		return whole_ns;
	return XP_MIN(scope->window.to_ns, whole_ns) - XP_MIN(scope->window.from_ns, whole_ns);
}

uint64_t xp_profile_covered_ns(const struct xp_profile *profile)
{
	return profile->merged.nr_recordings ? profile->merged.covered_ns
	                                     : xp_profile_duration_ns(profile);
}

struct xp_span xp_profile_span(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	const uint64_t from_ns =
		recording->start_ns +
		XP_MIN(profile->scope.window.from_ns, recording->end_ns - recording->start_ns);

	return (struct xp_span){ from_ns, from_ns + xp_profile_duration_ns(profile) };
}

uint64_t xp_profile_lost(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_totals *totals = &recording->totals;

	if (profile->scope.states && !(profile->scope.states & XP_SHOW_RUNNING))
		return 0;
	if (!profile->scope.window.is_set)
		return totals->lost;
	// Only the first event's loss is followed over time. Without any, loss is spread evenly.
	const double share = totals->lost_weight
	                             ? profile->lost_weight / totals->lost_weight
	                             : xp_profile_duration_ns(profile) /
	                                       fmax(recording->end_ns - recording->start_ns, 1);

	return share < 1 ? (uint64_t)(totals->lost * share + 0.5) : totals->lost;
}

double xp_percent(const struct xp_profile *profile, uint32_t event, double value)
{
	const double total = profile->selected[event].value;

	return total > 0 ? 100 * value / total : 0;
}

double xp_ms(const struct xp_profile *profile, uint32_t event, double value)
{
	return xp_is_timed(profile, event) ? value / XP_NS_PER_MS : NAN;
}

unsigned int xp_known_states(const struct xp_profile *profile)
{
	unsigned int bits = 0;

	// An agent's own recording knows only how long its domain ran, and an import not even that.
	for (size_t i = 0; profile->has_host && i < profile->recording->domains.count; i++)
		bits |= profile->domains[i].times.measured;
	return bits == XP_ALL_STATES ? bits & ~XP_STATE_BIT(XP_UNKNOWN) : bits;
}

uint32_t xp_payer_of(const struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_site *site = xp_entry_site(profile, entry);

	// What Xen does by itself is for a guest only on an idle vCPU.
	if (entry->domain == profile->host && (!site->serves || site->domain != profile->host))
		return profile->host;
	const uint32_t served = site->serves ?: entry->domain;

	return profile->recording->domains.items[served].info.owner ?: served;
}

static int compare_vcpus(const void *left, const void *right)
{
	const struct xp_vcpu_times *a = left, *b = right;

	return XP_ORDER(a->domain, b->domain) ?: XP_ORDER(a->vcpu, b->vcpu);
}

void xp_sort_vcpus(struct xp_profile *profile)
{
	if (profile->vcpu_times.count)
		qsort(profile->vcpu_times.items, profile->vcpu_times.count,
		      sizeof(struct xp_vcpu_times), compare_vcpus);
}

void xp_profile_filter(struct xp_profile *profile,
                       bool (*keeps)(struct xp_profile *, const struct xp_entry *, void *),
                       void *context)
{
	size_t kept = 0;

	memset(profile->selected, 0, sizeof(profile->selected));
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		if (!keeps(profile, entry, context))
			continue;
		xp_amount_add(&profile->selected[entry->event], entry->amount);
		profile->entries.items[kept++] = *entry;
	}
	profile->entries.count = kept;
	profile->is_filtered = true;
}
