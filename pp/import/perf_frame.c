// SPDX-License-Identifier: GPL-3.0-or-later
// Parsing the frames of `perf script`, whose symbols and images may hold spaces and brackets.
#include "pp/import/perf_frame.h"

#include "lib/arch/registry.h"
#include "lib/recording/recording.h"

#define HYPERCALL_PAGE_BYTES 4096 // and its alignment

/** Where the brackets that end @text open, if a space or nothing comes before them. */
static const char *find_image(struct xp_span text)
{
	int depth = 0;

	if (!text.size || xp_span_end(text)[-1] != ')')
		return NULL;
	for (const char *c = xp_span_end(text); c-- > text.start;) {
		depth += (*c == ')') - (*c == '(');
		if (!depth)
			return c == text.start || g_ascii_isspace(c[-1]) ? c : NULL;
	}
	return NULL;
}

static uint32_t layer_of(const struct xp_perf_frame *frame)
{
	const char *slash = memrchr(frame->image.start, '/', frame->image.size);
	const struct xp_span name =
		slash ? xp_span(slash + 1, xp_span_end(frame->image)) : frame->image;
	const char *suffix = memmem(name.start, name.size, ".ko", 3);

	if (xp_span_equals(frame->image, "xen") || xp_span_equals(name, "[xen]") ||
	    xp_span_starts_with(name, "xen-syms"))
		return XENPROF_LAYER_XEN;
	// Older versions print addresses as offsets in the file.
	if ((frame->address >= xp_host_arch->kernel_space && !xp_span_equals(name, "[vsyscall]")) ||
	    xp_span_starts_with(name, "[kernel.") || xp_span_starts_with(name, "[guest.kernel") ||
	    xp_span_starts_with(name, "vmlinux") ||
	    (suffix && (suffix + 3 == xp_span_end(name) || suffix[3] == '.')))
		return XENPROF_LAYER_KERNEL;
	return XENPROF_LAYER_USER;
}

/** Take +0xOFFSET off the end of @name. */
static uint64_t take_offset(struct xp_span *name)
{
	const char *plus = memrchr(name->start, '+', name->size), *end = xp_span_end(*name);
	uint64_t offset;

	if (!plus || !xp_span_starts_with(xp_span(plus, end), "+0x") ||
	    !xp_span_number(xp_span(plus + 3, end), 16, &offset))
		return 0;
	name->size = plus - name->start;
	return offset;
}

bool xp_parse_perf_frame(struct xp_span text, struct xp_perf_frame *out)
{
	*out = (struct xp_perf_frame){ .image.start = text.start };
	if (!xp_span_number(xp_take_first_word(&text), 16, &out->address))
		return false;
	text = xp_span_trim(text);
	const char *bracket = find_image(text);

	out->symbol = bracket ? xp_span_trim(xp_span(text.start, bracket)) : text;
	if (bracket && !xp_span_equals(xp_span(bracket, xp_span_end(text)), "(inlined)")) {
		out->has_image = true;
		out->image = xp_span(bracket + 1, xp_span_end(text) - 1);
		take_offset(&out->image); // -F dsoff
	}
	out->offset = take_offset(&out->symbol);
	// Reports tell the hypercall by the offset, which -F may have left out.
	if (!out->offset && xp_span_equals(out->symbol, "hypercall_page"))
		out->offset = out->address % HYPERCALL_PAGE_BYTES;
	out->layer = layer_of(out);
	if (xp_span_equals(out->symbol, "[unknown]"))
		out->symbol.size = 0;
	if (xp_span_equals(out->image, "[unknown]"))
		out->image.size = 0;
	out->is_unmapped = out->has_image && !out->image.size && !out->symbol.size;
	return true;
}

/** Take the first word off @text, and say if it is an address. */
static bool take_address(struct xp_span *text, struct xp_span *word)
{
	const char *start = text->start;
	uint64_t address;

	*word = xp_take_first_word(text);
	return text->start - start >= XP_MAX_HEX_DIGITS && xp_span_number(*word, 16, &address);
}

struct xp_span xp_perf_from_address(struct xp_span text)
{
	struct xp_span rest = text, word;

	while (text.size && !take_address(&rest, &word))
		text = rest;
	return text;
}

static bool is_page_size(struct xp_span word)
{
	uint64_t size;

	return xp_span_equals(word, "N/A") ||
	       (word.size && strchr("KMG", xp_span_end(word)[-1]) &&
	        xp_span_number(xp_span(word.start, xp_span_end(word) - 1), 10, &size));
}

/** Whether @word begins registers, an instruction, a rate, a branch's target or a branch stack. */
static bool starts_late_field(struct xp_span word)
{
	static const char *const labels[] = { "ilen:", "insn:", "IPC:", "=>" };
	static const char *const branch_flags[] = { "/P/-/", "/M/-/", "/-/-/", "/X/-/" };

	for (size_t i = 0; i < XP_COUNT(labels); i++)
		if (xp_span_equals(word, labels[i]))
			return true;
	for (size_t i = 0; memchr(word.start, '-', word.size) && i < XP_COUNT(branch_flags); i++)
		if (memmem(word.start, word.size, branch_flags[i], strlen(branch_flags[i])))
			return true;
	return word.size == strlen("ABI:2") && xp_span_starts_with(word, "ABI:");
}

static struct xp_span without_late_fields(struct xp_span text)
{
	struct xp_span rest = text;

	for (const char *end = rest.start; rest.size; end = rest.start) {
		if (starts_late_field(xp_take_first_word(&rest))) {
			text = xp_span(text.start, end);
			break;
		}
	}
	for (rest = text; is_page_size(xp_take_last_word(&rest));)
		text = rest;
	return text;
}

/** Cut off fields that we do not know, if an image's path shows where the frame ends. */
static struct xp_span up_to_image(struct xp_span frame)
{
	const char *path = memmem(frame.start, frame.size, " (/", 3)
	                           ?: memmem(frame.start, frame.size, " ([", 3);
	const char *last = memrchr(frame.start, ')', frame.size);

	return path && last && last > path ? xp_span(frame.start, last + 1) : frame;
}

struct xp_span xp_perf_own_frame(struct xp_span rest)
{
	struct xp_span text = without_late_fields(rest), frame = text, word;
	bool is_named = false;

	// A data address, a weight or a data source may come first, and a physical address last.
	for (text = xp_perf_from_address(text); text.size;) {
		take_address(&text, &word);
		const struct xp_span next = xp_perf_from_address(text);
		const struct xp_span names = xp_span_trim(xp_span(text.start, next.start));

		if (names.size ? *names.start != '|' : !is_named) {
			frame = xp_span(word.start, next.start);
			is_named = names.size;
		}
		text = next;
	}
	return up_to_image(xp_span_trim(frame));
}

bool xp_is_perf_detail(struct xp_span line)
{
	struct xp_span word;

	// -F srccode
	if (line.size > 1 && line.start[0] == '|' && g_ascii_isdigit(line.start[1]))
		return true;
	if (!line.size || *line.start != ' ')
		return xp_span_starts_with(line, "PERF_RECORD_");
	line = without_late_fields(line);
	// A physical address has its 16 columns alone, where a frame is indented as well.
	if (xp_span_end(xp_span_trim(line)) - line.start == XP_MAX_HEX_DIGITS)
		return take_address(&line, &word);
	return !xp_span_trim(line).size;
}

bool xp_is_perf_source_line(struct xp_span line)
{
	const struct xp_span word = xp_take_first_word(&line);
	const char *colon = memrchr(word.start, ':', word.size);
	uint64_t number;

	line = xp_span_trim(line);
	if (!word.size || (line.size && !xp_span_equals(line, "(inlined)")))
		return false;
	return xp_span_end(word)[-1] == ']' ||
	       (colon && xp_span_number(xp_span(colon + 1, xp_span_end(word)), 10, &number));
}
