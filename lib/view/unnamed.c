// SPDX-License-Identifier: GPL-3.0-or-later
// Counting the selected samples that lack a name, by domain and reason.
#include "lib/view/unnamed.h"

#include <inttypes.h>

#include "lib/profile/labels.h"

#define DOMAINS_IN_LINE 3
#define JIT_RECIPES "for a JIT, see docs/runtimes.md"
#define USE_AN_AGENT "run xenprof-agent there, and record with --active-domains=all"

// Reasons that have one remedy are neighbours, and share a line.
enum reason {
	NO_ANSWER,
	AGENT_BEHIND,
	WORKER_BEHIND,
	NO_ROOM,
	PRIVATE,
	UNLISTED,
	NOT_READ,
	NO_KERNEL_IMAGE,
	UNKNOWN_SYSTEM,
	NO_AGENT,
	NO_PROCESS,
	OUTSIDE_CONTAINER,
	NO_MAPPING,
	NO_SYMBOLS,
	NO_BUILD_ID,
	NOT_EXPORTED,
	NO_FILE,
	OUTSIDE_KERNEL_IMAGE,
	NO_MODULE,
	IN_XEN,
	NR_REASONS,
	NAMED = NR_REASONS
};

static const struct {
	const char *name, *text, *remedy;
} reasons[NR_REASONS] = {
	[NO_ANSWER] = { .name = "no answer",
	                .text = "with no process or user names, as the agent did not answer",
	                .remedy = "see that the agent and xenstored get to run, or lower -F" },
	[AGENT_BEHIND] = { .name = "agent behind",
	                   .text = "that xenprof-agent did not get to name in time",
	                   .remedy = "leave it some CPU, or lower -F" },
	[WORKER_BEHIND] = { .name = "not in time",
	                    .text = "that dom0 did not get to name in time",
	                    .remedy = "give dom0 more CPU, or lower -F" },
	[NO_ROOM] = { .name = "no room",
	              .text = "of guests that had used up their share of the recording",
	              .remedy = "record for less time, or with --no-stacks" },
	[PRIVATE] = { .name = "private",
	              .text = "of private domains",
	              .remedy = "--private-domains asked for that" },
	[UNLISTED] = { .name = "unlisted",
	               .text = "of unlisted domains",
	               .remedy = "record with --passive-domains=all" },
	[NOT_READ] = { .name = "not read",
	               .text = "of guests whose memory was not read",
	               .remedy = "record again while they run" },
	[NO_KERNEL_IMAGE] = { .name = "no image",
	                      .text = "in kernels that were not named from memory",
	                      .remedy = "give --passive-images=DOMAIN=FILE" },
	[UNKNOWN_SYSTEM] = { .name = "unknown system",
	                     .text = "of guests that could not be named from memory",
	                     .remedy = "--by=process splits them by address space; for Linux, an "
	                               "agent names them" },
	[NO_AGENT] = { .name = "no agent",
	               .text = "of active domains with no agent",
	               .remedy = "have xenprof-agent there, or record a guest as passive" },
	[NO_PROCESS] = { .name = "no process",
	                 .text = "in processes that could not be read",
	                 .remedy = USE_AN_AGENT },
	[OUTSIDE_CONTAINER] = { .name = "outside container",
	                        .text = "in processes outside the container that recorded",
	                        .remedy = "record on its host" },
	[NO_MAPPING] = { .name = "no mapping",
	                 .text = "in a JIT's code, or in code that was unmapped too soon",
	                 .remedy = JIT_RECIPES "; or " USE_AN_AGENT },
	[NO_SYMBOLS] = { .name = "no symbols",
	                 .text = "in files without symbols",
	                 .remedy = "give those files or their debug files, with --root, --binaries "
	                           "or --debuginfod" },
	[NO_BUILD_ID] = { .name = "no build-id",
	                  .text = "in files with neither symbols nor a known build-id",
	                  .remedy = "run builds that are not stripped; in a Xen guest, under an "
	                            "agent" },
	[NOT_EXPORTED] = { .name = "not exported",
	                   .text = "in Windows functions that are not exported",
	                   .remedy = "--by=image,build_id lists the PDBs that name them" },
	[NO_FILE] = { .name = "no file",
	              .text = "in code of no known file",
	              .remedy = JIT_RECIPES },
	[OUTSIDE_KERNEL_IMAGE] = { .name = "outside image",
	                           .text = "in kernel code that has no symbol",
	                           .remedy = "--by=address shows where" },
	[NO_MODULE] = { .name = "no module",
	                .text = "outside any known Windows module",
	                .remedy = "--by=address shows where" },
	[IN_XEN] = { .name = "xen",
	             .text = "in Xen's code that has no symbol",
	             .remedy = "--by=exit,hypercall shows what they were for" },
};

struct counts {
	uint64_t samples[NR_REASONS];
	bool has_kernel_names;
};

/** For the code of a guest whose system no namer knew. */
static enum reason reason_for_unread(const struct xp_domain_info *domain)
{
	if (domain->mode == XP_DOMAIN_ACTIVE && domain->look == XP_LOOK_NONE)
		return NO_AGENT;
	return domain->look == XP_LOOK_FAILED ? UNKNOWN_SYSTEM : NOT_READ;
}

static enum reason reason_in_file(const struct xp_recording *recording,
                                  const struct xp_frame *frame)
{
	if (xp_frame_is_windows(recording, frame))
		return NOT_EXPORTED;
	return frame->build_id ? NO_SYMBOLS : NO_BUILD_ID;
}

static enum reason reason_for(const struct xp_profile *profile, const struct xp_entry *entry,
                              const struct xp_frame *frame)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_site *site = xp_site_at(recording, entry->site);
	const struct xp_domain_info *domain = &recording->domains.items[entry->domain].info;
	const bool is_unanswered = site->guest_end == XENPROF_END_NO_ANSWER;

	if (!frame && xp_mode_is_counted_only(domain->mode))
		return domain->mode == XP_DOMAIN_PRIVATE ? PRIVATE : UNLISTED;
	if (!frame)
		return is_unanswered ? NO_ROOM : NO_FILE;
	if (profile->source.is_local && is_unanswered)
		return AGENT_BEHIND;
	if (domain->mode == XP_DOMAIN_ACTIVE && profile->has_host && is_unanswered && !site->thread)
		return NO_ANSWER;
	if (frame->symbol)
		return NAMED;
	if (frame->layer == XENPROF_LAYER_XEN)
		return IN_XEN;
	if (frame->build_id || (site->thread && *xp_string_at(recording, frame->image) == '/'))
		return reason_in_file(recording, frame);

	const bool is_read = domain->look == XP_LOOK_LINUX || domain->look == XP_LOOK_WINDOWS;

	if (is_read && is_unanswered)
		return WORKER_BEHIND;
	if (domain->look == XP_LOOK_WINDOWS)
		return NO_MODULE;
	// One whose image worker was behind can still be named from the image.
	if (frame->layer == XENPROF_LAYER_KERNEL)
		return is_unanswered ? NO_KERNEL_IMAGE : OUTSIDE_KERNEL_IMAGE;
	if (site->thread)
		return is_read && domain->mode == XP_DOMAIN_PASSIVE ? NO_MAPPING : NO_FILE;
	if (profile->source.is_local)
		return OUTSIDE_CONTAINER;
	return is_read ? NO_PROCESS : reason_for_unread(domain);
}

/** By domain. The caller frees it. */
static struct counts *count_unnamed(const struct xp_profile *profile)
{
	static const struct xp_fingerprint unidentified;
	const struct xp_recording *recording = profile->recording;
	struct counts *counts = xp_alloc(recording->domains.count, sizeof(*counts));

	for (size_t i = 0; i < profile->entries.count && profile->entries.items[i].site; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		const struct xp_frame *frame =
			entry->frame ? xp_frame_at(recording, entry->frame) : NULL;
		const enum reason reason = reason_for(profile, entry, frame);

		if (reason != NAMED)
			counts[entry->domain].samples[reason] += entry->amount.samples;
		else if (frame && frame->layer == XENPROF_LAYER_KERNEL)
			counts[entry->domain].has_kernel_names = true;
	}
	for (size_t i = 1; i < recording->domains.count; i++) {
		const struct xp_domain_info *domain = &recording->domains.items[i].info;
		uint64_t *samples = counts[i].samples;
		// An image is only taken if it matches the fingerprint.
		const bool takes_image =
			memcmp(&domain->kernel, &unidentified, sizeof(unidentified));

		if (counts[i].has_kernel_names || domain->look == XP_LOOK_LINUX ||
		    profile->domains[i].has_threads)
			continue;
		samples[takes_image ? NO_KERNEL_IMAGE : reason_for_unread(domain)] +=
			samples[OUTSIDE_KERNEL_IMAGE];
		samples[OUTSIDE_KERNEL_IMAGE] = 0;
	}
	return counts;
}

/** Append the domains with the most, and take those out of @counts. */
static void append_domains(GString *line, const struct xp_profile *profile, struct counts *counts,
                           enum reason reason, uint64_t rest)
{
	for (int shown = 0; rest && shown < DOMAINS_IN_LINE; shown++) {
		size_t most = 0;

		for (size_t i = 1; i < profile->recording->domains.count; i++)
			if (counts[i].samples[reason] > counts[most].samples[reason])
				most = i;
		g_string_append_printf(line, "%s%s", shown ? ", " : "",
		                       profile->domains[most].label);
		if (shown || counts[most].samples[reason] < rest)
			g_string_append_printf(line, " %" PRIu64, counts[most].samples[reason]);
		rest -= counts[most].samples[reason];
		counts[most].samples[reason] = 0;
	}
	if (rest)
		g_string_append_printf(line, ", others %" PRIu64, rest);
}

void xp_unnamed_lines(const struct xp_profile *profile, GPtrArray *lines)
{
	XP_AUTO_FREE struct counts *counts = count_unnamed(profile);
	g_autoptr(GString) line = g_string_new(NULL);

	for (enum reason reason = 0; reason < NR_REASONS; reason++) {
		const char *remedy = reasons[reason].remedy;
		uint64_t sum = 0;

		for (size_t i = 1; i < profile->recording->domains.count; i++)
			sum += counts[i].samples[reason];
		if (sum) {
			g_string_append_printf(line, "%s%" PRIu64 " %s", line->len ? ", " : "", sum,
			                       reasons[reason].text);
		}
		if (sum && !xp_is_one_machine(profile)) {
			g_string_append(line, " (");
			append_domains(line, profile, counts, reason, sum);
			g_string_append_c(line, ')');
		}
		if (!line->len ||
		    (reason + 1 < NR_REASONS && !strcmp(remedy, reasons[reason + 1].remedy)))
			continue;
		g_ptr_array_add(lines, xp_format("Unnamed:  %s; %s", line->str, remedy));
		g_string_truncate(line, 0);
	}
}

struct json_object *xp_unnamed_json(const struct xp_profile *profile)
{
	XP_AUTO_FREE struct counts *counts = count_unnamed(profile);
	struct json_object *array = json_object_new_array();

	for (size_t i = 1; i < profile->recording->domains.count; i++) {
		for (enum reason reason = 0; reason < NR_REASONS; reason++) {
			if (!counts[i].samples[reason])
				continue;
			struct json_object *row = json_object_new_object();

			json_object_object_add(row, "domain",
			                       json_object_new_string(profile->domains[i].label));
			json_object_object_add(row, "reason",
			                       json_object_new_string(reasons[reason].name));
			json_object_object_add(row, "samples",
			                       json_object_new_uint64(counts[i].samples[reason]));
			json_object_object_add(row, "remedy",
			                       json_object_new_string(reasons[reason].remedy));
			json_object_array_add(array, row);
		}
	}
	return array;
}
