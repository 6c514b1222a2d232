// SPDX-License-Identifier: GPL-3.0-or-later
// Keys: what entries are grouped and filtered by.
#include "lib/profile/keys.h"

#include <glib.h>
#include <inttypes.h>

#include "lib/profile/images.h"
#include "lib/profile/labels.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/profile/spaces.h"
#include "lib/symbolize/causes.h"
#include "lib/util/digits.h"
#include "lib/util/words.h"

const char *const xp_stack_end_names[XENPROF_NR_ENDS] = {
	[XENPROF_END_NO_STACK] = "",
	[XENPROF_END_COMPLETE] = "complete",
	[XENPROF_END_NO_UNWIND_DATA] = "no unwind data",
	[XENPROF_END_SIZE_LIMIT] = "size limit",
	[XENPROF_END_UNREADABLE] = "unreadable",
	[XENPROF_END_DEPTH_LIMIT] = "depth limit",
	[XENPROF_END_NOT_CAPTURED] = "not captured",
	[XENPROF_END_NO_USER] = "no user stack",
	[XENPROF_END_NO_ANSWER] = "no answer",
};

static const char *domain_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return profile->domains[entry->domain].label;
}

static const char *domid_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (entry->domain == profile->host)
		return xp_no_label;
	if (profile->merged.nr_recordings)
		return xp_label_of_number(profile,
		                          profile->merged.instances.items[entry->instance].domid);
	return xp_label_of_number(profile,
	                          profile->recording->domains.items[entry->domain].info.domid);
}

static const char *host_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	// Neither is a label, but each host has one string, which is printable.
	return profile->merged.nr_recordings ? profile->merged.instances.items[entry->instance].host
	                                     : profile->recording->session.host;
}

static const char *time_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_label_of_number(profile, entry->interval);
}

static const char *bill_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return profile->domains[xp_payer_of(profile, entry)].label;
}

static const char *serves_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const uint32_t payer = xp_payer_of(profile, entry);

	return payer == entry->domain ? xp_no_label : profile->domains[payer].label;
}

static const char *basis_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_label(profile, xp_is_estimate(profile, entry) ? "estimate" : "exact");
}

/** Its domid, if several domains of the recording had that, or none. */
static const char *target_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const uint16_t domid = xp_entry_site(profile, entry)->target;
	const char *label = NULL;
	size_t matches = 0;

	if (!domid)
		return xp_no_label;
	for (size_t i = 0; i < profile->merged.instances.count; i++) {
		const struct xp_instance *instance = &profile->merged.instances.items[i];

		if (instance->domid == domid && instance->host == host_of(profile, entry)) {
			label = profile->domains[instance->domain].label;
			matches++;
		}
	}
	for (size_t i = 1; !profile->merged.nr_recordings && i < profile->recording->domains.count;
	     i++)
		if (profile->recording->domains.items[i].info.domid == domid) {
			label = profile->domains[i].label;
			matches++;
		}
	return matches == 1 ? label : xp_label_of_number(profile, domid);
}

static const char *layer_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return profile->source.lacks_layers && entry->site ? xp_no_label
	                                                   : xp_layer_names[entry->layer];
}

static const char *thread_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_thread *thread = xp_entry_thread(profile, entry);

	return thread ? xp_label_of_string(profile, thread->thread_name ?: thread->process_name)
	              : xp_no_label;
}

static const char *pid_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_thread *thread = xp_entry_thread(profile, entry);

	return thread && thread->pid != XP_UNKNOWN_ID ? xp_label_of_number(profile, thread->pid)
	                                              : xp_no_label;
}

static const char *tid_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_thread *thread = xp_entry_thread(profile, entry);

	return thread && thread->tid != XP_UNKNOWN_ID ? xp_label_of_number(profile, thread->tid)
	                                              : xp_no_label;
}

static uint32_t cgroup_string(const struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_thread *thread = xp_entry_thread(profile, entry);

	return thread ? thread->cgroup : 0;
}

static const char *cgroup_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const uint32_t cgroup = cgroup_string(profile, entry);

	if (entry->domain == profile->host)
		return xp_no_label;
	return cgroup ? xp_label_of_string(profile, cgroup) : profile->unknown_label;
}

static const char *container_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const uint32_t cgroup = cgroup_string(profile, entry);

	return cgroup ? xp_label_of_container(profile, cgroup, false) : cgroup_of(profile, entry);
}

static const char *whole_container_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_label_of_container(profile, cgroup_string(profile, entry), true);
}

static const char *space_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const uint64_t space = xp_entry_site(profile, entry)->address_space;

	return space && entry->domain != profile->host
	               ? xp_label_format(profile, "0x%" PRIx64, space)
	               : xp_no_label;
}

static const char *file_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (!entry->frame)
		return xp_no_label;
	return xp_label_of_string(profile, xp_frame_at(profile->recording, entry->frame)->image);
}

static const char *image_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return entry->frame ? xp_image_label(profile, entry->frame) : xp_no_label;
}

static const char *linux_image_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const char *image = image_of(profile, entry);

	return xp_is_kernel_image(xp_entry_site(profile, entry)->layer, image) ? "vmlinux" : image;
}

static const char *build_id_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (!entry->frame)
		return xp_no_label;
	return xp_label_of_string(profile, xp_frame_at(profile->recording, entry->frame)->build_id);
}

const char *xp_entry_symbol_label(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (xp_entry_has_only_space(profile, entry))
		return xp_label_of_space(profile, xp_entry_site(profile, entry)->address_space);
	return entry->frame ? xp_symbol_label(profile, entry->frame)
	                    : xp_layer_placeholders[entry->layer];
}

static const char *address_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (!entry->frame)
		return xp_no_label;
	return xp_label(profile, xp_hex_text(xp_frame_at(profile->recording, entry->frame)->address,
	                                     (char[XP_DIGITS_BYTES]){ 0 }));
}

static const char *line_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const char *file;
	unsigned int line;

	if (!xp_entry_source_line(profile, entry, &file, &line))
		return xp_no_label;
	return xp_label_format(profile, "%s:%u", file, line);
}

static const char *hypercall_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_site *site = xp_entry_site(profile, entry);

	if (site->layer == XENPROF_LAYER_KERNEL && entry->frame)
		return xp_label(profile,
		                xp_hypercall_of_stub(xp_symbol_label(profile, entry->frame)));
	return xp_labels_of_cause(profile, &site->cause).hypercall;
}

static const char *exit_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_labels_of_cause(profile, &xp_entry_site(profile, entry)->cause).exit;
}

static const char *state_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_state_name(&xp_entry_site(profile, entry)->cause);
}

static const char *device_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_labels_of_cause(profile, &xp_entry_site(profile, entry)->cause).device;
}

static const char *vcpu_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_site *site = xp_entry_site(profile, entry);

	if (!entry->site || !xp_has_cpus(profile) ||
	    (!entry->amount.samples && XENPROF_CAUSE_IS_OFF_CPU(site->cause.kind)) ||
	    entry->domain == profile->host || site->cause.kind == XENPROF_CAUSE_BLOCKED)
		return xp_no_label;
	return xp_label_of_number(profile, site->vcpu);
}

static const char *cpu_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return entry->cpu == XP_NO_CPU || !xp_has_cpus(profile)
	               ? xp_no_label
	               : xp_label_of_number(profile, entry->cpu);
}

static const char *event_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return profile->recording->session.events[entry->event].name;
}

static const char *end_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (entry->domain == profile->host)
		return xp_stack_end_names[XENPROF_END_NO_STACK];
	return xp_stack_end_names[xp_entry_site(profile, entry)->guest_end];
}

static const char *xen_end_of(struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_stack_end_names[xp_entry_site(profile, entry)->xen_end];
}

static const struct xp_key all_keys[] = {
	// Its label is the interval's index. lib/view/time/ shows it as a time.
	{ .name = "time", .of = time_of, .needs = XP_NEED_TIME, .is_in_summary = true },
	{ .name = "host", .of = host_of, .is_in_summary = true },
	{ .name = "domain", .of = domain_of, .is_in_summary = true },
	{ .name = "domid", .of = domid_of, .is_number = true, .is_in_summary = true },
	{ .name = "layer", .of = layer_of, .is_in_summary = true },
	{ .name = "process", .of = xp_process_label },
	{ .name = "thread", .of = thread_of },
	{ .name = "pid", .of = pid_of, .needs = XP_NEED_IDS, .is_number = true },
	{ .name = "tid", .of = tid_of, .needs = XP_NEED_IDS, .is_number = true },
	{ .name = "space", .of = space_of, .needs = XP_NEED_IDS },
	{ .name = "cgroup", .of = cgroup_of, .is_tree = true },
	{ .name = "container", .of = container_of, .aliases = { whole_container_of } },
	{ .name = "image",
	  .of = image_of,
	  .aliases = { file_of, linux_image_of },
	  .is_of_frame = true },
	{ .name = "file", .of = file_of, .is_of_frame = true },
	{ .name = "build_id", .of = build_id_of, .is_of_frame = true },
	{ .name = "symbol", .of = xp_entry_symbol_label, .is_of_frame = true },
	{ .name = "address", .of = address_of, .needs = XP_NEED_OFFSETS, .is_of_frame = true },
	{ .name = "line", .of = line_of, .needs = XP_NEED_OFFSETS },
	{ .name = "hypercall", .of = hypercall_of },
	{ .name = "target", .of = target_of },
	{ .name = "exit", .of = exit_of },
	{ .name = "state", .of = state_of },
	{ .name = "device", .of = device_of },
	{ .name = "vcpu", .of = vcpu_of, .needs = XP_NEED_VCPU, .is_number = true },
	{ .name = "cpu", .of = cpu_of, .needs = XP_NEED_CPU, .is_number = true },
	{ .name = "event", .of = event_of },
	{ .name = "bill", .of = bill_of, .is_in_summary = true },
	{ .name = "serves", .of = serves_of, .is_in_summary = true },
	{ .name = "basis", .of = basis_of },
	{ .name = "end", .of = end_of },
	{ .name = "xen_end", .of = xen_end_of },
};

const struct xp_key *xp_key_named(const char *name)
{
	for (size_t i = 0; i < XP_COUNT(all_keys); i++)
		if (!g_ascii_strcasecmp(all_keys[i].name, name))
			return &all_keys[i];
	return NULL;
}

const char *xp_key_names(void)
{
	static struct xp_choices names;

	while (names.count < XP_COUNT(all_keys))
		xp_choices_add(&names, all_keys[names.count].name, XP_COUNT(all_keys));
	return names.text;
}

static struct xp_error *unknown_key(const char *name)
{
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "unknown key '%s'", name), "choose %s",
	                       xp_key_names());
}

struct xp_error *xp_keys_parse(const char *list, struct xp_keys *out)
{
	g_auto(GStrv) names = xp_list_split(list);

	out->count = 0;
	for (char **name = names; *name; name++) {
		const struct xp_key *key = xp_key_named(*name);

		if (!key)
			return unknown_key(*name);
		if (xp_keys_find(out, key->name) >= 0)
			continue;
		if (out->count == XP_MAX_KEYS)
			return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "too many keys"),
			                       "give at most %d", XP_MAX_KEYS);
		out->items[out->count++] = key;
	}
	return out->count ? NULL : unknown_key(list);
}

int xp_keys_find(const struct xp_keys *keys, const char *name)
{
	for (size_t i = 0; i < keys->count; i++)
		if (!strcmp(keys->items[i]->name, name))
			return i;
	return -1;
}
