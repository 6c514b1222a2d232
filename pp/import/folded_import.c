// SPDX-License-Identifier: GPL-3.0-or-later
// Adding up folded stacks in a tree, and writing that as samples.
#include "pp/import/folded_import.h"

#include <inttypes.h>
#include <math.h>

#include "lib/arch/registry.h"
#include "lib/util/intern.h"
#include "pp/import/folded_line.h"
#include "pp/import/perf_heading.h"

// Some tools count cycles, bytes or nanoseconds, which are too many to be a sample each.
#define MAX_SAMPLES 5e7
#define FEW_SAMPLES 1e6
#define SAMPLES_PER_STACK 100
#define MIN_UNIT 1e-9
#define HOW_TO_MAKE_IT "write each line as FRAME;FRAME;... COUNT, with plain digits"

struct node {
	uint32_t callers; // or 0
	uint32_t frame;   // twice the id of its name, plus 1 if it is the kernel's
};

struct folded {
	struct xp_lines *lines;
	struct xp_folded_survey survey;
	struct xp_intern names, nodes;
	XP_ARRAY(double) counts; // by node. Node 0 is the empty stack
	double total, lost;
	bool has_fractions, has_callers;
	size_t nr_titles, nr_stacks;

	// Most tools sort their lines, so each shares its outer frames with the one before.
	GString *previous;
	XP_ARRAY(struct step {
		size_t end; // of the frame in `previous`
		uint32_t node;
	})
	steps;

	struct xp_writer *writer;
	uint32_t *stack_of_node, *frame_of_key; // the writer's ids in this epoch, or 0
};

static void clear_folded(struct folded *folded)
{
	xp_intern_clear(&folded->names);
	xp_intern_clear(&folded->nodes);
	free(folded->counts.items);
	g_string_free(folded->previous, true);
	free(folded->steps.items);
	xp_writer_drop(&folded->writer);
	free(folded->stack_of_node);
	free(folded->frame_of_key);
}

bool xp_is_folded(struct xp_span start)
{
	const struct xp_folded_survey survey = xp_survey_folded(start);

	// With no semicolon at all, prose or perf's text might pass for stacks.
	if (!survey.with_callers)
		return survey.stacks && 2 * survey.stacks >= survey.lines &&
		       2 * survey.with_spaces < survey.stacks;
	return !xp_count_timed_headings(start) &&
	       2 * survey.stacks + XP_MAX_TITLE_LINES >= survey.lines;
}

static uint32_t add_node(struct folded *folded, uint32_t callers, struct xp_span name)
{
	const bool is_kernels = xp_take_folded_mark(&name) == 'k';
	const uint32_t id = xp_intern_string(&folded->names, name.start, name.size);

	folded->has_callers |= callers;
	return xp_intern(&folded->nodes,
	                 &(struct node){ .callers = callers, .frame = 2 * id + is_kernels });
}

/** Keep the steps that @stack has in common with the previous one. */
static void keep_shared_steps(struct folded *folded, struct xp_span stack)
{
	const size_t limit = XP_MIN(stack.size, folded->previous->len);
	size_t shared = 0;

	while (shared < limit && stack.start[shared] == folded->previous->str[shared])
		shared++;
	while (folded->steps.count && folded->steps.items[folded->steps.count - 1].end >= shared)
		folded->steps.count--;
	g_string_append_len(g_string_truncate(folded->previous, shared), stack.start + shared,
	                    (gssize)(stack.size - shared));
}

static uint32_t node_of_stack(struct folded *folded, struct xp_span stack)
{
	keep_shared_steps(folded, stack);
	const struct step *last =
		folded->steps.count ? &folded->steps.items[folded->steps.count - 1] : NULL;
	uint32_t node = last ? last->node : 0;

	for (size_t start = last ? last->end + 1 : 0, end; start < stack.size; start = end + 1) {
		const char *semicolon = memchr(stack.start + start, ';', stack.size - start);

		end = semicolon ? (size_t)(semicolon - stack.start) : stack.size;
		const struct xp_span name =
			xp_span_trim(xp_span(stack.start + start, stack.start + end));

		if (!name.size)
			continue;
		node = add_node(folded, node, name);
		XP_PUSH(&folded->steps, (struct step){ .end = end, .node = node });
	}
	return node;
}

/** A title may end in a number too. It has spaces, and no later stack starts as it does. */
static bool is_title(const struct folded *folded, struct xp_span stack)
{
	const struct xp_span rest = folded->lines->unread;

	if (folded->counts.count || !folded->survey.with_callers ||
	    !memchr(stack.start, ' ', stack.size) || memchr(stack.start, ';', stack.size))
		return false;
	g_autofree char *as_caller = g_strdup_printf("%.*s;", (int)stack.size, stack.start);

	// py-spy writes a function with its file, in brackets.
	return xp_span_end(stack)[-1] != ')' &&
	       !memmem(rest.start, rest.size, as_caller, strlen(as_caller));
}

static struct xp_error *take_line(struct folded *folded, struct xp_span raw)
{
	const struct xp_span line = xp_span_trim(raw);
	struct xp_folded_line parsed;

	if (!line.size)
		return NULL;
	const bool is_stack = xp_parse_folded_line(line, &parsed);
	const bool has_callers = memchr(line.start, ';', line.size);

	if (*line.start == '#' && !(is_stack && has_callers))
		return NULL;
	if (!is_stack && !has_callers && !folded->counts.count &&
	    ++folded->nr_titles <= XP_MAX_TITLE_LINES)
		return NULL;
	if (!is_stack)
		return xp_error_remedy(
			xp_lines_error(folded->lines, line, "it does not end in a count"),
			HOW_TO_MAKE_IT);
	if (folded->nr_titles < XP_MAX_TITLE_LINES && is_title(folded, parsed.stack)) {
		folded->nr_titles++;
		xp_say("line %" PRIu64 " of %s is taken for a title, and left out",
		       folded->lines->number, folded->lines->name);
		return NULL;
	}
	folded->has_fractions |= parsed.count != floor(parsed.count);
	// As `xenprof export` writes it.
	if (xp_span_equals(parsed.stack, "[lost]")) {
		folded->lost += parsed.count;
		return NULL;
	}
	const uint32_t node = node_of_stack(folded, parsed.stack);

	while (folded->counts.count <= node)
		XP_PUSH(&folded->counts, 0);
	folded->counts.items[node] += parsed.count;
	folded->total += parsed.count;
	folded->nr_stacks++;
	return NULL;
}

static struct xp_error *take_lines(struct folded *folded)
{
	struct xp_lines *lines = folded->lines;

	for (struct xp_span line;;) {
		while (xp_lines_take(lines, &line))
			XP_TRY(take_line(folded, line));
		if (lines->is_last_block)
			break;
		XP_TRY(xp_lines_refill(lines));
	}
	lines->number++;
	return take_line(folded, lines->unread);
}

static const struct node *node_at(const struct folded *folded, uint32_t id)
{
	return xp_intern_key(&folded->nodes, id);
}

static uint8_t layer_of(const struct node *node)
{
	return node->frame % 2 ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER;
}

static uint32_t write_frame(struct folded *folded, const struct node *node)
{
	uint32_t *id = &folded->frame_of_key[node->frame];

	if (*id)
		return *id;
	g_autoptr(GString) name = g_string_new(xp_intern_key(&folded->names, node->frame / 2));

	g_string_replace(name, "\\x3b", ";", 0);
	const struct xp_frame frame = {
		.symbol = xp_writer_string(folded->writer, name->str, name->len),
		.layer = layer_of(node),
	};

	return *id = xp_writer_frame(folded->writer, &frame);
}

/** A stack that is too deep keeps its innermost frames. */
static uint32_t write_site(struct folded *folded, uint32_t leaf, uint32_t depth)
{
	const bool is_cut = depth > XP_MAX_STACK_DEPTH;
	struct xp_site site = {
		.domain = XP_IMPORTED_DOMAIN,
		.weight = 1,
		.layer = leaf ? layer_of(node_at(folded, leaf)) : XENPROF_LAYER_USER,
		.guest_end = is_cut ? XENPROF_END_DEPTH_LIMIT : XENPROF_END_NO_STACK,
	};
	uint32_t pending[XP_MAX_STACK_DEPTH], node = leaf;
	size_t count = 0;

	for (; node && count < XP_MAX_STACK_DEPTH && (is_cut || !folded->stack_of_node[node]);
	     node = node_at(folded, node)->callers)
		pending[count++] = node;
	site.stack = is_cut ? 0 : folded->stack_of_node[node];
	while (count--) {
		site.stack = xp_writer_stack(folded->writer, site.stack,
		                             write_frame(folded, node_at(folded, pending[count])));
		if (!is_cut)
			folded->stack_of_node[pending[count]] = site.stack;
	}
	return xp_writer_site(folded->writer, &site);
}

static void forget_ids(struct folded *folded)
{
	free(folded->stack_of_node);
	free(folded->frame_of_key);
	folded->stack_of_node = xp_alloc(folded->nodes.count + 1, sizeof(uint32_t));
	folded->frame_of_key = xp_alloc(folded->names.count + 1, 2 * sizeof(uint32_t));
}

static struct xp_error *write_node(struct folded *folded, uint32_t node, uint32_t depth,
                                   uint64_t samples)
{
	struct xp_writer *writer = folded->writer;

	for (uint32_t site = 0; samples--;) {
		site = site ?: write_site(folded, node, depth);
		xp_writer_sample(writer, 0, 0, site);
		if (!xp_writer_is_full(writer))
			continue;
		const uint32_t epoch = xp_writer_epoch(writer);

		XP_TRY(xp_writer_flush(writer));
		if (epoch != xp_writer_epoch(writer)) {
			forget_ids(folded);
			site = 0;
		}
	}
	return NULL;
}

static bool is_whole_in(const struct folded *folded, double unit)
{
	for (size_t i = 0; i < folded->counts.count; i++) {
		const double samples = folded->counts.items[i] / unit;

		if (fabs(samples - round(samples)) > 1e-6)
			return false;
	}
	return true;
}

/** The period, if the counts are sums of one, as stackcollapse-perf.pl writes them. */
static double common_divisor(const struct folded *folded)
{
	double divisor = folded->lost;

	for (size_t i = 0; i < folded->counts.count; i++)
		for (double rest = folded->counts.items[i]; rest > 0;) {
			const double next = fmod(divisor, rest);

			divisor = rest;
			rest = next;
		}
	return divisor;
}

/** How much of a count one sample stands for. */
static double choose_unit(const struct folded *folded)
{
	const double total = folded->total + folded->lost;
	const double most = CLAMP(SAMPLES_PER_STACK * folded->nr_stacks, FEW_SAMPLES, MAX_SAMPLES);
	const double most_exact = fmin(10 * most, MAX_SAMPLES);
	double unit = total <= most_exact || folded->has_fractions ? 1 : common_divisor(folded);

	if (!folded->has_fractions && total / unit <= most_exact)
		return unit;
	for (unit = 1; total / unit > most;)
		unit *= 10;
	while (unit > MIN_UNIT && total / unit <= most / 10 && !is_whole_in(folded, unit))
		unit /= 10;
	return unit;
}

static struct xp_error *write_samples(struct folded *folded, double unit, uint64_t *written)
{
	XP_AUTO_FREE uint32_t *depths = xp_alloc(folded->nodes.count + 1, sizeof(*depths));
	double sum = 0;

	forget_ids(folded);
	for (uint32_t node = 0; node < folded->counts.count; node++) {
		depths[node] = node ? depths[node_at(folded, node)->callers] + 1 : 0;
		// Rounding the running sum keeps many small counts from all going the same way.
		sum += folded->counts.items[node];
		const uint64_t samples = llround(sum / unit) - *written;

		XP_TRY(write_node(folded, node, depths[node], samples));
		*written += samples;
	}
	return NULL;
}

static struct xp_error *write_recording(struct folded *folded, struct xp_import_job *job)
{
	const double unit = choose_unit(folded);
	const uint64_t lost = llround(folded->lost / unit);
	const struct xp_session_info session = {
		.source = "folded",
		.source_reason = "imported",
		.architecture = xp_host_arch->id,
		.traits = XP_SOURCE_HIDES_LOSS,
		.stacks = folded->has_callers,
		.nr_events = 1,
		.events = { { .name = unit == 1 ? "samples" : "count",
		              .period = (uint64_t)CLAMP(unit, 1, 0x1p63) } },
	};
	uint64_t kept = 0;

	XP_TRY(xp_import_start(job, session.source, &folded->writer));
	xp_writer_session(folded->writer, &session);
	XP_TRY(write_samples(folded, unit, &kept));
	if (!kept)
		return xp_error_remedy(
			xp_error_new(XP_ERR_MALFORMED, "%s holds no samples", job->name),
			HOW_TO_MAKE_IT);
	xp_writer_progress(
		folded->writer,
		&(struct xp_totals){ .taken = kept + lost, .lost = lost, .lost_weight = lost },
		NULL, 0);
	XP_TRY(xp_writer_finish(folded->writer));
	if (unit != 1)
		xp_say("each sample stands for a count of %.15g", unit);
	job->samples = kept;
	return NULL;
}

struct xp_error *xp_import_folded(struct xp_lines *lines, struct xp_import_job *job)
{
	__attribute__((cleanup(clear_folded))) struct folded folded = {
		.lines = lines,
		.survey = xp_survey_folded(lines->unread),
		.nodes.key_size = sizeof(struct node),
		.previous = g_string_new(NULL),
	};

	if (job->events)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "%s has folded stacks, which name no event",
		                                    job->name),
		                       "leave out --event");
	if (folded.survey.stacks > 1 && folded.survey.with_two_counts == folded.survey.stacks)
		return xp_error_remedy(
			xp_error_new(XP_ERR_MALFORMED,
		                     "%s has two counts to a line, as difffolded.pl writes",
		                     job->name),
			"import its two sources, and compare them with `xenprof diff --shares`");
	XP_TRY(take_lines(&folded));
	return write_recording(&folded, job);
}
