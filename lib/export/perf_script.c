// SPDX-License-Identifier: GPL-3.0-or-later
// The text of `perf script`: each sample in order of time, with DOMAIN/THREAD for its command.
#include "lib/export/perf_script.h"

#include <inttypes.h>

#include "lib/profile/labels.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/profile/spaces.h"
#include "lib/profile/time_attribution.h"
#include "lib/view/tree.h"

struct printer {
	struct xp_profile *profile;
	FILE *out;
	XP_ARRAY(struct xp_sample) samples; // with entries' indexes in place of sites
	char **frame_lines;
	const char *cuts[XENPROF_NR_ENDS];
};

static void collect(void *context, const struct xp_entry *entry, const struct xp_sample *sample)
{
	struct printer *printer = context;

	XP_PUSH(&printer->samples,
	        (struct xp_sample){ .time_us = sample->time_us,
	                            .cpu = sample->cpu,
	                            .site = entry - printer->profile->entries.items });
}

static int compare_samples(const void *left, const void *right)
{
	const struct xp_sample *a = left, *b = right;

	return XP_ORDER(a->time_us, b->time_us) ?: XP_ORDER(a->cpu, b->cpu) ?: XP_ORDER(a->site, b->site);
}

/** Tools that read perf's text know a kernel by perf's name for it. */
static const char *image_for(enum xp_layer layer, const char *image)
{
	if (*image && !xp_is_kernel_image(layer, image))
		return image;
	return layer == XP_LAYER_XEN      ? "xen"
	       : layer == XP_LAYER_KERNEL ? "[kernel.kallsyms]"
	                                  : "[unknown]";
}

static void print_frame(struct printer *printer, uint32_t id)
{
	struct xp_profile *profile = printer->profile;
	const struct xp_frame *frame = xp_frame_at(profile->recording, id);

	if (!printer->frame_lines[id]) {
		XP_AUTO_FREE char *symbol =
			frame->symbol
				? xp_format("%s+0x%x", xp_symbol_label(profile, id), frame->offset)
				: NULL;

		printer->frame_lines[id] = xp_format(
			"\t%16" PRIx64 " %s (%s)\n", frame->address, symbol ?: "[unknown]",
			image_for(frame->layer, xp_image_label(profile, id)));
	}
	fputs(printer->frame_lines[id], printer->out);
}

static void print_mark(struct printer *printer, const char *name, enum xp_layer layer)
{
	if (name && *name)
		fprintf(printer->out, "\t%16d %s (%s)\n", 0, name, image_for(layer, ""));
}

static void print_stack(struct printer *printer, const struct xp_entry *entry)
{
	const struct xp_recording *recording = printer->profile->recording;
	const struct xp_site *site = xp_entry_site(printer->profile, entry);
	uint32_t stack = site->stack;

	if (!stack)
		print_mark(printer, xp_layer_placeholders[site->layer], site->layer);
	for (; stack && xp_stack_is_in_xen(recording, stack);
	     stack = xp_stack_at(recording, stack)->callers)
		print_frame(printer, xp_stack_at(recording, stack)->frame);
	if (stack != site->stack)
		print_mark(printer, printer->cuts[site->xen_end], XP_LAYER_XEN);
	print_mark(printer, xp_labels_of_cause(printer->profile, &site->cause).frame, XP_LAYER_XEN);
	if (entry->domain == printer->profile->host)
		return;
	for (; stack; stack = xp_stack_at(recording, stack)->callers)
		print_frame(printer, xp_stack_at(recording, stack)->frame);
	print_mark(printer, printer->cuts[site->guest_end], XP_LAYER_USER);
}

static void print_cpu(struct printer *printer, uint32_t cpu)
{
	if (xp_has_cpus(printer->profile))
		fprintf(printer->out, "[%03u] ", cpu);
}

static void print_time(struct printer *printer, uint64_t time_us)
{
	if (printer->profile->recording->end_ns)
		fprintf(printer->out, "%" PRIu64 ".%06" PRIu64 ": ", time_us / 1000000,
		        time_us % 1000000);
}

/** Samples off the CPU have their site's mean weight. */
static uint64_t period_of(const struct xp_profile *profile, const struct xp_entry *entry,
                          const struct xp_event *event)
{
	if (!xp_entry_is_off_cpu(profile, entry))
		return event->period * xp_entry_weight(profile, entry);
	return xp_whole_number(entry->amount.value / entry->amount.samples * event->period /
	                       event->period_ns);
}

static void print_sample(struct printer *printer, const struct xp_sample *sample)
{
	struct xp_profile *profile = printer->profile;
	const struct xp_entry *entry = &profile->entries.items[sample->site];
	const struct xp_event *event = &profile->recording->session.events[entry->event];
	const struct xp_thread *thread = xp_entry_thread(profile, entry);
	const char *name =
		thread ? xp_label_of_string(profile, thread->thread_name ?: thread->process_name)
		       : xp_process_label(profile, entry);
	const char *domain = profile->domains[entry->domain].label;
	const int32_t no_id = xp_is_import(profile) ? -1 : 0;

	// A line that starts with # is a comment.
	fprintf(printer->out, "%s%s%s%s %d/%d ", *domain == '#' ? "\\x23" : "",
	        domain + (*domain == '#'), thread || *name ? "/" : "", name,
	        thread ? (int32_t)thread->pid : no_id, thread ? (int32_t)thread->tid : no_id);
	print_cpu(printer, sample->cpu);
	print_time(printer, sample->time_us);
	fprintf(printer->out, "%10" PRIu64 " %s:\n", period_of(profile, entry, event), event->name);
	print_stack(printer, entry);
	putc('\n', printer->out);
}

static void print_all(struct printer *printer, const struct xp_export *export)
{
	const struct xp_recording *recording = printer->profile->recording;
	const uint64_t lost = xp_profile_lost(printer->profile);
	g_auto(GStrv) lines = xp_export_summary(export);

	for (char **line = lines; *line; line++)
		fprintf(printer->out, "# %s\n", *line);
	if (printer->samples.count)
		qsort(printer->samples.items, printer->samples.count, sizeof(struct xp_sample),
		      compare_samples);
	for (size_t i = 0; i < printer->samples.count; i++)
		print_sample(printer, &printer->samples.items[i]);
	if (!lost)
		return;
	fputs("Xen 0/0 ", printer->out);
	print_cpu(printer, 0);
	print_time(printer, recording->end_ns / 1000);
	fprintf(printer->out, "PERF_RECORD_LOST lost %" PRIu64 "\n", lost);
}

static struct xp_error *write_perf_script(const struct xp_export *export)
{
	const uint32_t nr_frames = export->profile->recording->frames.count;
	XP_AUTO_FREE char **frame_lines = xp_alloc(nr_frames + 1, sizeof(*frame_lines));
	struct printer printer = { .profile = export->profile,
		                   .out = export->out,
		                   .frame_lines = frame_lines };
	struct xp_error *error = xp_profile_replay(export->profile, collect, &printer);

	for (size_t end = 0; end < XENPROF_NR_ENDS; end++)
		printer.cuts[end] = xp_cut_label(export->profile, end);
	if (!error)
		print_all(&printer, export);
	for (uint32_t id = 1; id <= nr_frames; id++)
		free(frame_lines[id]);
	free(printer.samples.items);
	return error;
}

const struct xp_export_format xp_perf_script_format = {
	.name = "perf-script",
	.write = write_perf_script,
	.needs = XP_NEED_IDS | XP_NEED_OFFSETS,
	.replays = true,
};
