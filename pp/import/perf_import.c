// SPDX-License-Identifier: GPL-3.0-or-later
// Turning the text of `perf script` into a recording of one domain.
#include "pp/import/perf_import.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "lib/arch/registry.h"
#include "lib/util/intern.h"
#include "pp/import/perf_frame.h"
#include "pp/import/perf_header.h"
#include "pp/import/perf_heading.h"

#define MAX_CACHED_BYTES (32 * 1024 * 1024)
#define HOW_TO_MAKE_IT "give the output of `perf script` as it was printed, or without -F"

/** How varying periods are rounded. */
struct precision {
	uint64_t steps;   // the weight of the largest in the first block, of at most 65535
	double max_error; // summed over an event's samples, as a share of its count
};

// With one reading, there has to be more room for larger periods later.
static const struct precision in_one_reading = { .steps = 256, .max_error = 0.05 };
static const struct precision in_two_readings = { .steps = 4096, .max_error = 0.001 };

struct known_frame {
	uint64_t address;
	uint32_t id; // 0 if it is unmapped, as most such frames are never written
	uint32_t image, symbol, offset;
	uint8_t layer;
	bool is_frame, has_image;
};

struct importer {
	struct xp_import_job *job;
	struct xp_lines *lines;
	struct xp_perf_header header;
	struct xp_perf_layout layout;
	struct xp_writer *writer;
	struct xp_session_info session;
	struct xp_totals totals;
	struct event {
		char *name;
		uint64_t least_period, most_period;
		uint64_t samples;
		double count, rounding_error;
	} events[XENPROF_MAX_EVENTS];
	uint64_t *finest_units; // by event, or 0
	const struct precision *precision;
	uint64_t title_lines, seen, kept;
	bool has_seen_images, ends_in_mid_line;

	// Most lines are frames that have been seen before.
	struct xp_intern frame_lines;
	XP_ARRAY(struct known_frame) known_frames;

	bool is_in_sample, has_own_frame; // the latter: its heading held its frame
	bool is_left_out;                 // for its event
	struct xp_site site;
	uint64_t time_ns;
	uint32_t cpu;
	XP_ARRAY(struct known_frame) frames; // innermost first
};

static uint32_t string(struct importer *importer, struct xp_span text)
{
	return xp_writer_string(importer->writer, text.start, text.size);
}

/** cycles also stands for cycles:ppp. */
static bool is_event_named(struct xp_span event, const char *name)
{
	return xp_span_starts_with(event, name) &&
	       (event.size == strlen(name) || event.start[strlen(name)] == ':');
}

static bool is_wanted(const struct importer *importer, const struct xp_perf_heading *heading)
{
	for (char **name = importer->job->events; name && *name; name++)
		if (is_event_named(heading->event, *name))
			return true;
	return !importer->job->events;
}

/** The heading's event, which is added if it is new, or -1 if there is no room for it. */
static int find_event(struct importer *importer, const struct xp_perf_heading *heading)
{
	const struct xp_span name = heading->event.size
	                                    ? heading->event
	                                    : (struct xp_span){ .start = "samples", .size = 7 };

	for (int i = 0; i < XENPROF_MAX_EVENTS; i++) {
		struct event *event = &importer->events[i];

		if (!event->name)
			*event = (struct event){ .name = g_strndup(name.start, name.size),
				                 .least_period = UINT64_MAX };
		if (strlen(event->name) != name.size || memcmp(event->name, name.start, name.size))
			continue;
		event->least_period = XP_MIN(event->least_period, heading->period);
		event->most_period = XP_MAX(event->most_period, heading->period);
		return i;
	}
	return -1;
}

static uint64_t finest_unit(const struct event *event)
{
	return event->most_period / UINT16_MAX + 1;
}

static uint64_t guess_unit(const struct importer *importer, const struct event *event)
{
	if (event->least_period == event->most_period)
		return event->most_period;
	return importer->lines->is_last_block ? finest_unit(event)
	                                      : event->most_period / importer->precision->steps;
}

/** Fix the unit of weight of each event that has none yet, from the periods seen so far. */
static void settle_events(struct importer *importer)
{
	struct xp_session_info *session = &importer->session;

	for (; session->nr_events < XENPROF_MAX_EVENTS && importer->events[session->nr_events].name;
	     session->nr_events++) {
		const struct event *event = &importer->events[session->nr_events];
		const bool is_clock = !g_ascii_strncasecmp(event->name, "cpu-clock", 9) ||
		                      !g_ascii_strncasecmp(event->name, "task-clock", 10);
		const uint64_t unit =
			importer->finest_units[session->nr_events] ?: guess_unit(importer, event);

		session->events[session->nr_events] =
			(struct xp_event){ .name = event->name,
			                   .period = unit ?: 1,
			                   .period_ns =
			                           is_clock && event->most_period ? unit ?: 1 : 0 };
	}
	xp_writer_session(importer->writer, session);
}

static uint32_t write_frame(struct importer *importer, const struct known_frame *known)
{
	const struct xp_frame frame = { .address = known->address,
		                        .image = known->image,
		                        .symbol = known->symbol,
		                        .offset = known->offset,
		                        .layer = known->layer };

	return xp_writer_frame(importer->writer, &frame);
}

/** An inlined function is in the image of the one that holds it, which has the same address. */
static void place_inlined_frames(struct importer *importer)
{
	struct known_frame *frames = importer->frames.items;

	for (size_t i = importer->frames.count; i-- > 1;) {
		struct known_frame *inner = &frames[i - 1];

		if (inner->has_image || !frames[i].image || inner->address != frames[i].address)
			continue;
		inner->image = frames[i].image;
		inner->layer = frames[i].layer;
		inner->id = write_frame(importer, inner);
	}
}

/**
 * Following frame pointers through code that has none, perf takes data for return addresses. So
 * a stack that ends in unmapped addresses is cut before them, and says so. A kernel whose symbols
 * perf could not read looks unmapped too, and is left whole.
 */
static void define_stack(struct importer *importer)
{
	const struct known_frame *frames = importer->frames.items;
	size_t count = importer->frames.count;

	for (; count > 1 && !frames[count - 1].id &&
	       (frames[0].id || frames[0].layer == XENPROF_LAYER_USER);
	     count--)
		importer->site.guest_end = XENPROF_END_NO_UNWIND_DATA;
	if (count)
		importer->site.layer = frames[0].layer;
	while (count--)
		importer->site.stack =
			xp_writer_stack(importer->writer, importer->site.stack,
		                        frames[count].id ?: write_frame(importer, &frames[count]));
	importer->session.stacks |= importer->frames.count > 1;
	importer->frames.count = 0;
}

static struct known_frame define_frame(struct importer *importer, struct xp_span line)
{
	struct xp_perf_frame parsed;

	if (!xp_parse_perf_frame(line, &parsed))
		return (struct known_frame){ 0 };
	struct known_frame known = {
		.address = parsed.address,
		.image = string(importer, parsed.image),
		.symbol = string(importer, parsed.symbol),
		.offset = parsed.offset,
		.layer = parsed.layer,
		.is_frame = true,
		.has_image = parsed.has_image,
	};

	importer->has_seen_images |= parsed.has_image;
	known.id = parsed.is_unmapped ? 0 : write_frame(importer, &known);
	return known;
}

/** @text is a stack's line, or the rest of a heading. */
static bool take_frame(struct importer *importer, struct xp_span text)
{
	struct xp_perf_frame unused;

	if (importer->is_left_out)
		return xp_parse_perf_frame(text, &unused);
	const uint32_t index = xp_intern_string(&importer->frame_lines, text.start, text.size) - 1;

	if (index == importer->known_frames.count)
		XP_PUSH(&importer->known_frames, define_frame(importer, xp_perf_own_frame(text)));
	const struct known_frame *known = &importer->known_frames.items[index];

	if (!known->is_frame)
		return false;
	if (importer->has_own_frame)
		importer->frames.count = 0;
	importer->has_own_frame = false;
	if (importer->frames.count < XP_MAX_STACK_DEPTH)
		XP_PUSH(&importer->frames, *known);
	else
		importer->site.guest_end = XENPROF_END_DEPTH_LIMIT;
	return true;
}

/** perf drops a whole stack for one bad address in it, and then prints not even the sampled one. */
static void recover_frame(struct importer *importer)
{
	const struct xp_import_job *job = importer->job;
	const char *line = job->sampled_frame(job->context, importer->seen - 1);

	if (line && take_frame(importer, xp_span(line, strchrnul(line, '\n'))))
		importer->site.guest_end = XENPROF_END_NO_UNWIND_DATA;
}

static struct xp_error *end_sample(struct importer *importer)
{
	struct xp_writer *writer = importer->writer;
	const uint32_t epoch = xp_writer_epoch(writer);

	if (!importer->is_in_sample)
		return NULL;
	importer->is_in_sample = false;
	if (importer->is_left_out)
		return NULL;
	if (!importer->frames.count && importer->job->sampled_frame)
		recover_frame(importer);
	place_inlined_frames(importer);
	define_stack(importer);
	xp_writer_sample(writer, importer->time_ns, importer->cpu,
	                 xp_writer_site(writer, &importer->site));
	importer->kept++;
	if (xp_writer_is_full(writer))
		XP_TRY(xp_writer_flush(writer));
	if (epoch != xp_writer_epoch(writer) ||
	    importer->frame_lines.bytes.count > MAX_CACHED_BYTES) {
		xp_intern_clear(&importer->frame_lines);
		importer->known_frames.count = 0;
	}
	return NULL;
}

static struct xp_error *bad_line(const struct importer *importer, struct xp_span line,
                                 const char *why)
{
	return xp_error_remedy(xp_lines_error(importer->lines, line, why), HOW_TO_MAKE_IT);
}

static uint16_t weight_of_period(struct event *event, uint64_t period, uint64_t unit)
{
	const uint64_t nearest = period / unit + (period % unit > unit / 2);
	const uint16_t weight = CLAMP(nearest, 1, UINT16_MAX);

	event->samples++;
	event->count += period;
	event->rounding_error += period ? fabs((double)weight * unit - period) : 0;
	return weight;
}

static struct xp_error *too_many_events(const struct importer *importer,
                                        const struct xp_perf_heading *heading)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < XENPROF_MAX_EVENTS; i++)
		g_string_append_printf(names, "%s, ", importer->events[i].name);
	g_string_append_len(names, heading->event.start, (gssize)heading->event.size);
	return xp_error_remedy(xp_error_new(XP_ERR_LIMIT, "%s has more than four events: %s",
	                                    importer->job->name, names->str),
	                       "choose up to four with --event");
}

static struct xp_error *take_heading(struct importer *importer, struct xp_span line,
                                     const struct xp_perf_heading *heading)
{
	struct xp_session_info *session = &importer->session;

	XP_TRY(end_sample(importer));
	importer->totals.lost += xp_perf_lost_count(heading);
	if (!xp_is_perf_sample(heading))
		return NULL;
	importer->seen++;
	importer->is_in_sample = true;
	importer->is_left_out = !is_wanted(importer, heading);
	if (importer->is_left_out)
		return NULL;
	const int event = find_event(importer, heading);

	if (event < 0)
		return too_many_events(importer, heading);
	if (heading->has_cpu && heading->cpu >= XP_MAX_CPUS)
		return bad_line(importer, line, "the CPU's number is past the limit");
	if (!importer->kept || heading->time_ns < session->start_ns)
		session->start_ns = heading->time_ns;
	if ((uint32_t)event >= session->nr_events)
		settle_events(importer);
	const uint32_t command = string(importer, heading->command);
	const struct xp_thread thread = { .pid = heading->pid,
		                          .tid = heading->tid,
		                          .process_name = command,
		                          .thread_name = command };

	importer->site = (struct xp_site){
		.domain = XP_IMPORTED_DOMAIN,
		.thread = xp_writer_thread(importer->writer, &thread),
		.weight = weight_of_period(&importer->events[event], heading->period,
		                           session->events[event].period),
		.layer = XENPROF_LAYER_USER,
		.event = event,
	};
	importer->cpu = heading->has_cpu ? heading->cpu : 0;
	importer->site.vcpu = importer->cpu;
	session->nr_cpus = XP_MAX(session->nr_cpus, heading->has_cpu ? heading->cpu + 1 : 0);
	importer->time_ns = heading->time_ns;
	importer->totals.time_ns = XP_MAX(importer->totals.time_ns, heading->time_ns);
	importer->has_own_frame =
		xp_span_trim(heading->rest).size && take_frame(importer, heading->rest);
	return NULL;
}

static bool starts_stack(const struct importer *importer, struct xp_span raw)
{
	struct xp_perf_frame frame;

	return importer->layout.anchor == XP_PERF_NO_HEADINGS && !importer->is_in_sample &&
	       *raw.start == '\t' && xp_parse_perf_frame(raw, &frame);
}

static struct xp_error *take_line(struct importer *importer, struct xp_span raw,
                                  struct xp_span following)
{
	const struct xp_span line = xp_span_trim(raw);
	struct xp_perf_heading heading;

	if (!importer->is_in_sample && !importer->kept &&
	    xp_perf_header_take(&importer->header, line))
		return NULL;
	if (!line.size)
		return importer->layout.anchor == XP_PERF_NO_HEADINGS ? end_sample(importer) : NULL;
	if (*raw.start == '\t' && importer->is_in_sample && take_frame(importer, line))
		return NULL;
	// A heading may be indented too, and its command may look like an address, as cc1 does.
	if (xp_parse_perf_heading(importer->layout, raw, following, &heading))
		return take_heading(importer, line, &heading);
	if (*line.start == '#' || xp_is_perf_detail(raw))
		return NULL;
	if (starts_stack(importer, raw)) {
		const struct xp_span none = xp_span(raw.start, raw.start);

		heading = (struct xp_perf_heading){ .command = none,
			                            .event = none,
			                            .rest = none,
			                            .pid = XP_UNKNOWN_ID,
			                            .tid = XP_UNKNOWN_ID };
		XP_TRY(take_heading(importer, line, &heading));
	}
	if (!importer->is_in_sample && !importer->kept &&
	    ++importer->title_lines <= XP_MAX_TITLE_LINES)
		return NULL;
	if (importer->is_in_sample && (take_frame(importer, line) || xp_is_perf_source_line(line)))
		return NULL;
	return bad_line(importer, line, "neither a sample nor a frame");
}

static bool ends_in_bracket(struct xp_span text)
{
	return text.size && xp_span_end(text)[-1] == ')';
}

/** A last line with no newline may have been cut in the middle of a name. */
static struct xp_error *take_last_line(struct importer *importer, struct xp_span raw)
{
	const struct xp_span line = xp_span_trim(raw);

	importer->lines->number++;
	if (!line.size || !importer->has_seen_images || strchr("):", line.start[line.size - 1]) ||
	    xp_is_perf_detail(raw) || ends_in_bracket(xp_perf_own_frame(raw)))
		return take_line(importer, raw, xp_span(raw.start, raw.start));
	importer->ends_in_mid_line = true;
	return NULL;
}

/** See the layout and the periods of the first block. */
static void look_ahead(struct importer *importer)
{
	struct xp_span rest = importer->lines->unread;
	struct xp_perf_heading heading;

	importer->layout = xp_find_perf_layout(rest);
	for (struct xp_span line; xp_take_line(&rest, &line);)
		if (*line.start != '\t' &&
		    xp_parse_perf_heading(importer->layout, line, rest, &heading) &&
		    xp_is_perf_sample(&heading) && is_wanted(importer, &heading))
			find_event(importer, &heading);
}

static struct xp_error *take_text(struct importer *importer)
{
	struct xp_lines *lines = importer->lines;

	look_ahead(importer);
	for (struct xp_span line;;) {
		while (xp_lines_take(lines, &line))
			XP_TRY(take_line(importer, line, lines->unread));
		if (lines->is_last_block)
			break;
		XP_TRY(xp_lines_refill(lines));
	}
	XP_TRY(take_last_line(importer, lines->unread));
	return end_sample(importer);
}

static void clear_importer(struct importer *importer)
{
	for (size_t i = 0; i < XENPROF_MAX_EVENTS; i++)
		g_free(importer->events[i].name);
	xp_perf_header_clear(&importer->header);
	xp_writer_drop(&importer->writer);
	xp_intern_clear(&importer->frame_lines);
	free(importer->known_frames.items);
	free(importer->frames.items);
}

/** Returns whether the first periods were a bad guide to the rest, and another reading can help. */
static bool refine_units(struct importer *importer)
{
	bool is_refined = false;

	for (size_t i = 0; i < importer->session.nr_events; i++) {
		const struct event *event = &importer->events[i];

		if (importer->finest_units[i] ||
		    importer->session.events[i].period == finest_unit(event) ||
		    event->rounding_error <= importer->precision->max_error * event->count)
			continue;
		importer->finest_units[i] = finest_unit(event);
		is_refined = true;
	}
	return is_refined;
}

static struct xp_error *require_samples(const struct importer *importer)
{
	const struct xp_import_job *job = importer->job;

	for (char **name = job->events; name && *name; name++) {
		bool is_found = false;

		for (size_t i = 0; i < importer->session.nr_events; i++) {
			const char *event = importer->events[i].name;

			is_found |= is_event_named(xp_span(event, strchr(event, '\0')), *name);
		}
		if (!is_found)
			return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
			                                    "%s holds no samples of %s", job->name,
			                                    *name),
			                       "give events as `perf evlist` lists them");
	}
	if (importer->kept)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "%s holds no samples", job->name),
		"give a perf.data, the output of `perf script` as it was printed, or "
		"folded stacks");
}

static struct xp_error *finish(struct importer *importer)
{
	const struct event *first = &importer->events[0];
	const double mean_weight =
		first->count / XP_MAX(first->samples, 1) / importer->session.events[0].period;
	struct xp_totals *totals = &importer->totals;

	if (importer->ends_in_mid_line)
		xp_say("%s ends in the middle of a line, which is left out", importer->job->name);
	totals->lost = XP_MAX(totals->lost, importer->job->least_lost);
	importer->session.traits = importer->job->shows_loss ? 0 : XP_SOURCE_HIDES_LOSS;
	totals->taken = importer->kept + totals->lost;
	totals->lost_weight = llround(fmin(totals->lost * fmax(mean_weight, 1), 0x1p62));
	xp_perf_header_apply(&importer->header, &importer->session);
	xp_import_describe(importer->job, importer->session.source, importer->writer);
	xp_writer_session(importer->writer, &importer->session);
	xp_writer_progress(importer->writer, totals, NULL, 0);
	XP_TRY(xp_writer_finish(importer->writer));
	importer->job->samples = importer->kept;
	return NULL;
}

struct xp_error *xp_import_perf_script(struct xp_lines *lines, struct xp_import_job *job,
                                       struct xp_perf_units *units)
{
	__attribute__((cleanup(clear_importer))) struct importer importer = {
		.job = job,
		.lines = lines,
		.finest_units = units->finest,
		.precision = units->can_read_again ? &in_two_readings : &in_one_reading,
		.session = { .source = "perf",
		             .source_reason = "imported",
		             .architecture = xp_host_arch->id }
	};

	XP_TRY(xp_import_start(job, importer.session.source, &importer.writer));
	XP_TRY(take_text(&importer));
	XP_TRY(require_samples(&importer));
	return refine_units(&importer) ? NULL : finish(&importer);
}
