// SPDX-License-Identifier: GPL-3.0-or-later
// Address spaces, which stand in for processes where a guest's threads are not known.
#include "lib/profile/spaces.h"

#include "lib/profile/labels.h"

struct space {
	uint64_t domain, root;
};

static bool may_be_isolated(const struct xp_recording *recording, const struct xp_site *site)
{
	return !site->thread && recording->domains.items[site->domain].info.look == XP_LOOK_LINUX;
}

/**
 * Under KPTI, user code runs on the table in the page after the kernel's. Without it those two may
 * be different processes', but then the first runs user code too.
 */
static void join_isolated_spaces(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	const uint64_t user_bit = 4096;
	struct xp_intern in_kernel = { .key_size = sizeof(struct space) }, in_user = in_kernel;

	for (uint32_t id = 1; id <= recording->sites.count; id++) {
		const struct xp_site *site = xp_site_at(recording, id);

		if (may_be_isolated(recording, site))
			xp_intern(site->layer == XENPROF_LAYER_USER ? &in_user : &in_kernel,
			          &(struct space){ .domain = site->domain,
			                           .root = site->address_space });
	}
	for (uint32_t id = 1; in_kernel.count && id <= recording->sites.count; id++) {
		struct xp_site *site = xp_site_at(recording, id);
		const struct space first = { .domain = site->domain,
			                     .root = site->address_space & ~user_bit };

		if (may_be_isolated(recording, site) && xp_intern_find(&in_kernel, &first) &&
		    !xp_intern_find(&in_user, &first))
			site->address_space = first.root;
	}
	xp_intern_clear(&in_kernel);
	xp_intern_clear(&in_user);
}

void xp_spaces_prepare(struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	bool has_threadless_linux = false;

	for (uint32_t id = 1; id <= recording->sites.count; id++)
		if (xp_site_at(recording, id)->thread)
			profile->domains[xp_site_at(recording, id)->domain].has_threads = true;
	for (size_t i = 1; i < recording->domains.count; i++)
		has_threadless_linux |= !profile->domains[i].has_threads &&
		                        recording->domains.items[i].info.look == XP_LOOK_LINUX;
	if (has_threadless_linux)
		join_isolated_spaces(profile);
}

bool xp_entry_has_only_space(const struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_site *site = xp_entry_site(profile, entry);

	return !site->thread && site->address_space && entry->frame &&
	       xp_frame_is_bare(xp_frame_at(profile->recording, entry->frame));
}

const char *xp_process_label(struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_site *site = xp_entry_site(profile, entry);

	if (entry->domain == profile->host)
		return xp_no_label;
	if (site->thread)
		return xp_label_of_string(
			profile, xp_thread_at(profile->recording, site->thread)->process_name);
	// An idle vCPU only borrows the last process's.
	return site->address_space && entry->layer < XP_LAYER_IDLE &&
	                       !profile->domains[entry->domain].has_threads
	               ? xp_label_of_space(profile, site->address_space)
	               : xp_no_label;
}
