// SPDX-License-Identifier: GPL-3.0-or-later
// Labels: the one place where a recording's names become safe to show.
#include "lib/profile/labels.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/symbolize/containers.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/symbolize/causes.h"
#include "lib/util/digits.h"
#include "lib/util/text.h"
#include "lib/util/words.h"

#define MAX_CACHED_NUMBER 65536
#define MEMORY_BLOCK_BYTES 65536
#define MAX_FORMATTED_BYTES (10 * XENPROF_MAX_STRING_BYTES) // two names, all escapes, and more

struct cache {
	XP_ARRAY(const char *) labels;
};

struct function_start {
	uint64_t image, address;
};

struct xp_labels {
	struct xp_intern texts;
	XP_ARRAY(char *) copies; // of the texts, which move as the set grows
	GStringChunk *memory;
	struct cache of_string, of_number, of_unnamed_frame, of_kernel_image, of_container,
		of_space;
	struct xp_intern spaces;
	struct xp_intern function_starts; // of unnamed code
	bool knows_starts;
	struct xp_intern causes;
	XP_ARRAY(struct xp_cause_labels) of_cause;
};

const char xp_no_label[] = "";

static bool is_printable_ascii(const char *text)
{
	while (g_ascii_isprint(*text))
		text++;
	return !*text;
}

const char *xp_label(struct xp_profile *profile, const char *text)
{
	struct xp_labels *labels = profile->labels;

	if (!text || !*text)
		return xp_no_label;
	XP_AUTO_FREE char *escaped =
		is_printable_ascii(text) ? NULL : xp_printable(text, strlen(text));
	const char *printable = escaped ?: text;
	const uint32_t index = xp_intern_string(&labels->texts, printable, strlen(printable)) - 1;

	if (index == labels->copies.count)
		XP_PUSH(&labels->copies, g_string_chunk_insert(labels->memory, printable));
	return labels->copies.items[index];
}

const char *xp_label_format(struct xp_profile *profile, const char *format, ...)
{
	char text[MAX_FORMATTED_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return xp_label(profile, text);
}

static inline const char **slot_for(struct cache *cache, uint32_t id)
{
	if (id >= cache->labels.count) {
		const size_t missing = id + 1 - cache->labels.count;

		memset(XP_EXTEND(&cache->labels, missing), 0, missing * sizeof(char *));
	}
	return &cache->labels.items[id];
}

const char *xp_label_of_string(struct xp_profile *profile, uint32_t string)
{
	const char **label = slot_for(&profile->labels->of_string, string);

	if (!*label)
		*label = xp_label(profile, xp_string_at(profile->recording, string));
	return *label;
}

const char *xp_label_of_number(struct xp_profile *profile, uint32_t number)
{
	if (number > MAX_CACHED_NUMBER)
		return xp_label_format(profile, "%u", number);
	const char **label = slot_for(&profile->labels->of_number, number);

	if (!*label)
		*label = xp_label_format(profile, "%u", number);
	return *label;
}

const char *xp_label_of_space(struct xp_profile *profile, uint64_t space)
{
	struct xp_labels *labels = profile->labels;
	const char **label = slot_for(&labels->of_space, xp_intern(&labels->spaces, &space));

	if (!*label)
		*label = xp_label_format(profile, "[address space 0x%" PRIx64 "]", space);
	return *label;
}

const char *xp_label_of_container(struct xp_profile *profile, uint32_t cgroup, bool is_whole)
{
	const char **label = slot_for(&profile->labels->of_container, 2 * cgroup + is_whole);

	if (*label)
		return *label;
	XP_AUTO_FREE char *container = xp_container_of(xp_string_at(profile->recording, cgroup));

	if (container && !is_whole)
		container[xp_container_shown_length(container)] = '\0';
	return *label = xp_label(profile, container);
}

const char *xp_symbol_label(struct xp_profile *profile, uint32_t id)
{
	const struct xp_frame *frame = xp_frame_at(profile->recording, id);

	if (frame->symbol)
		return xp_label_of_string(profile, frame->symbol);
	const char **label = slot_for(&profile->labels->of_unnamed_frame, id);

	if (*label)
		return *label;
	const char *address =
		xp_hex_text(frame->address - frame->offset, (char[XP_DIGITS_BYTES]){ 0 });
	g_autofree char *in_file = frame->image ? g_strconcat(basename(xp_image_label(profile, id)),
	                                                      "+", address, NULL)
	                                        : NULL;

	return *label = xp_label(profile, in_file ?: address);
}

static struct function_start start_of(const struct xp_frame *frame)
{
	return (struct function_start){ .image = frame->image,
		                        .address = frame->address - frame->offset };
}

bool xp_frame_has_function(struct xp_profile *profile, uint32_t id)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_frame *frame = xp_frame_at(recording, id);
	const struct function_start start = start_of(frame);
	struct xp_intern *starts = &profile->labels->function_starts;

	if (frame->symbol || frame->offset)
		return true;
	// An offset of 0 is also a function's first instruction, which its others then show.
	for (uint32_t i = 1; !profile->labels->knows_starts && i <= recording->frames.count; i++) {
		const struct xp_frame *other = xp_frame_at(recording, i);
		const struct function_start its = start_of(other);

		if (!other->symbol && other->offset)
			xp_intern(starts, &its);
	}
	profile->labels->knows_starts = true;
	return xp_intern_find(starts, &start);
}

bool xp_frame_is_windows(const struct xp_recording *recording, const struct xp_frame *frame)
{
	return strchr(xp_string_at(recording, frame->build_id), '/');
}

/** Agents call it vmlinux, perf has its own name, and a passive guest's has its file's path. */
static bool is_kernel_itself(const char *image)
{
	const char *suffix = strstr(basename(image), ".ko");

	if (*image == '[')
		return g_str_has_prefix(image, "[kernel.kallsyms]");
	return *image && !g_str_has_prefix(image, "bpf_") &&
	       !(suffix && (!suffix[3] || suffix[3] == '.'));
}

const char *xp_image_label(struct xp_profile *profile, uint32_t id)
{
	const struct xp_frame *frame = xp_frame_at(profile->recording, id);
	const char *recorded = xp_label_of_string(profile, frame->image);

	if (frame->layer != XENPROF_LAYER_KERNEL)
		return recorded;
	const char **label = slot_for(&profile->labels->of_kernel_image, frame->image);

	if (!*label)
		*label = is_kernel_itself(recorded) &&
		                         !xp_frame_is_windows(profile->recording, frame)
		                 ? xp_label(profile, XP_KERNEL_IMAGE)
		                 : recorded;
	return *label;
}

bool xp_is_kernel_image(unsigned int layer, const char *label)
{
	return layer == XP_LAYER_KERNEL && !strcmp(label, XP_KERNEL_IMAGE);
}

struct xp_cause_labels xp_labels_of_cause(struct xp_profile *profile,
                                          const struct xenprof_cause *cause)
{
	struct xp_labels *labels = profile->labels;

	if (cause->kind == XENPROF_CAUSE_NONE)
		return (struct xp_cause_labels){ .hypercall = xp_no_label,
			                         .exit = xp_no_label,
			                         .device = xp_no_label,
			                         .frame = xp_no_label };
	const uint32_t index = xp_intern(&labels->causes, cause) - 1;

	if (index == labels->of_cause.count) {
		const bool is_off_cpu = XENPROF_CAUSE_IS_OFF_CPU(cause->kind);
		XP_AUTO_FREE char *hypercall = xp_hypercall_name(cause);
		XP_AUTO_FREE char *exit = is_off_cpu ? NULL : xp_exit_name(profile->arch, cause);
		XP_AUTO_FREE char *device = xp_device_name(cause);
		XP_AUTO_FREE char *frame =
			is_off_cpu ? xp_state_frame_name(cause, profile->scope.states)
				   : xp_cause_frame_name(profile->arch, cause);

		XP_PUSH(&labels->of_cause, (struct xp_cause_labels){
						   .hypercall = xp_label(profile, hypercall),
						   .exit = xp_label(profile, exit),
						   .device = xp_label(profile, device),
						   .frame = xp_label(profile, frame),
					   });
	}
	return labels->of_cause.items[index];
}

/** Add a number to each label that two domains share: the domid, or else the instance's number. */
static void tell_domains_apart(struct xp_profile *profile, bool by_domid)
{
	const struct xp_recording *recording = profile->recording;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) instances = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 1; i < recording->domains.count; i++)
		if (!g_hash_table_add(seen, (void *)profile->domains[i].label))
			g_hash_table_add(shared, (void *)profile->domains[i].label);
	for (uint32_t i = 1; i < recording->domains.count; i++) {
		const char **label = &profile->domains[i].label;

		if (i == profile->host || !g_hash_table_contains(shared, *label))
			continue;
		const uint32_t instance =
			GPOINTER_TO_UINT(g_hash_table_lookup(instances, *label)) + 1;

		g_hash_table_insert(instances, (void *)*label, GUINT_TO_POINTER(instance));
		*label = xp_label_format(profile, by_domid ? "%s#%u" : "%s.%u", *label,
		                         by_domid ? recording->domains.items[i].info.domid
		                                  : instance);
	}
}

/** A reboot or a migration to the same host makes no twins. Domains are in order of their start. */
static void find_twins(struct xp_profile *profile)
{
	const struct xp_domain *domains = profile->recording->domains.items;
	const uint32_t count = profile->recording->domains.count;
	// By name, the domain that ends last; or once it has a twin, the later of the two.
	g_autoptr(GHashTable) holders = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint32_t i = 1; i < count; i++) {
		const struct xp_domain_info *info = &domains[i].info;
		const uint32_t holder = GPOINTER_TO_UINT(g_hash_table_lookup(holders, info->name));
		const uint64_t held_ns = holder ? domains[holder].info.end_ns ?: UINT64_MAX : 0;

		if (i == profile->host || !*info->name || profile->domains[holder].twins[0])
			continue;
		if (info->start_ns < held_ns &&
		    memcmp(info->uuid, domains[holder].info.uuid, sizeof(info->uuid))) {
			profile->domains[i].twins[0] = holder;
			profile->domains[i].twins[1] = i;
		} else if (info->end_ns && info->end_ns < held_ns) {
			continue;
		}
		g_hash_table_insert(holders, (void *)info->name, GUINT_TO_POINTER(i));
	}
	for (uint32_t i = 1; i < count; i++) {
		const uint32_t holder =
			GPOINTER_TO_UINT(g_hash_table_lookup(holders, domains[i].info.name));

		if (i != profile->host)
			memmove(profile->domains[i].twins, profile->domains[holder].twins,
			        sizeof(profile->domains[i].twins));
	}
}

void xp_labels_create(struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;

	profile->labels = xp_alloc(1, sizeof(*profile->labels));
	profile->labels->memory = g_string_chunk_new(MEMORY_BLOCK_BYTES);
	XP_RESERVE(&profile->labels->of_unnamed_frame.labels, recording->frames.count + 1);
	profile->labels->causes.key_size = sizeof(struct xenprof_cause);
	profile->labels->spaces.key_size = sizeof(uint64_t);
	profile->labels->function_starts.key_size = sizeof(struct function_start);
	profile->unknown_label = xp_label(profile, "[unknown]");
	profile->domains[0].label = xp_no_label;
	for (uint32_t i = 1; i < recording->domains.count; i++) {
		const struct xp_domain_info *info = &recording->domains.items[i].info;
		const char **label = &profile->domains[i].label;
		XP_AUTO_FREE char *word = xp_domain_word(info->name, info->domid);

		if (i == profile->host)
			*label = xp_label(profile, XP_HOST_WORD);
		else if (*info->name)
			*label = xp_label(profile, word);
		else
			*label = xp_label_format(profile, "domain%u", info->domid);
		if (info->owner)
			*label = xp_label_format(profile, "%s (for %s)", *label,
			                         recording->domains.items[info->owner].info.name);
	}
	find_twins(profile);
	tell_domains_apart(profile, true);
	tell_domains_apart(profile, false);
}

void xp_labels_drop(struct xp_labels **pointer)
{
	struct xp_labels *labels = XP_TAKE(*pointer);

	if (!labels)
		return;
	g_string_chunk_free(labels->memory);
	free(labels->copies.items);
	free(labels->of_string.labels.items);
	free(labels->of_number.labels.items);
	free(labels->of_unnamed_frame.labels.items);
	free(labels->of_kernel_image.labels.items);
	free(labels->of_container.labels.items);
	free(labels->of_space.labels.items);
	free(labels->of_cause.items);
	xp_intern_clear(&labels->spaces);
	xp_intern_clear(&labels->function_starts);
	xp_intern_clear(&labels->texts);
	xp_intern_clear(&labels->causes);
	free(labels);
}
