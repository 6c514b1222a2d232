// SPDX-License-Identifier: GPL-3.0-or-later
// Searching a kernel's mapped memory for build-id notes, Linux's banner and its functions.
#include "lib/guest/kernel_scan.h"

#include <ctype.h>
#include <elf.h>
#include <string.h>

#include "lib/arch/registry.h"

#define CODE_PAGES 32  // that are searched for calls
#define NOTES_PAGES 16 // at the end of the code, with the exception table
#define CALL_OPCODE 0xe8
#define CALL_BYTES 5
#define BATCH_PAGES 64
#define OVERLAP 40 // the longest thing that is sought, so that it may straddle two pages

struct data_scan {
	struct xp_fingerprint *out;
	size_t nr_notes;
	uint64_t next_address;
	uint8_t window[OVERLAP + XP_PAGE_BYTES] __attribute__((aligned(8)));
};

struct code_scan {
	uint64_t start, end;
	XP_ARRAY(uint64_t) targets;
};

typedef void page_visitor(void *context, uint64_t address, const uint8_t *bytes);

static void visit_pages(struct xp_guest_memory *memory, const struct xp_guest_page *pages,
                        size_t count, page_visitor *visit, void *context)
{
	XP_AUTO_FREE uint8_t *bytes = xp_alloc(XP_MIN(count, BATCH_PAGES), XP_PAGE_BYTES);

	for (size_t done = 0; done < count; done += BATCH_PAGES) {
		const size_t batch = XP_MIN(count - done, BATCH_PAGES);

		if (!xp_guest_copy_pages(memory, pages + done, batch, bytes))
			return;
		for (size_t i = 0; i < batch; i++)
			visit(context, pages[done + i].address, bytes + i * XP_PAGE_BYTES);
	}
}

static void try_note(struct data_scan *scan, const uint8_t *bytes, uint64_t address)
{
	const Elf64_Nhdr *header = (const void *)bytes;
	const size_t id_offset = sizeof(*header) + sizeof(ELF_NOTE_GNU);

	if (header->n_namesz != sizeof(ELF_NOTE_GNU) || header->n_type != NT_GNU_BUILD_ID ||
	    header->n_descsz < 8 || header->n_descsz > 64 || scan->nr_notes == XP_MAX_BUILD_IDS)
		return;
	struct xp_build_id_note *note = &scan->out->notes[scan->nr_notes++];

	note->address = address + id_offset;
	note->size = XP_MIN(header->n_descsz, XP_BUILD_ID_BYTES);
	memcpy(note->id, bytes + id_offset, note->size);
}

/** Look at what starts in the window's first @size bytes. */
static void scan_window(struct data_scan *scan, uint64_t address, size_t size)
{
	const uint32_t *words = (const void *)scan->window;
	uint32_t gnu, linux_start;

	memcpy(&gnu, ELF_NOTE_GNU, 4);
	memcpy(&linux_start, "Linux", 4);
	for (size_t i = 0; i < size / 4; i++) {
		const uint8_t *bytes = scan->window + 4 * i;

		if (words[i + 3] == gnu)
			try_note(scan, bytes, address + 4 * i);
		// Linux runs high. Around a unikernel, a banner is left over from something else.
		if (words[i] == linux_start && !memcmp(bytes, "Linux version ", 14) &&
		    isdigit(bytes[14]) && address >= xp_host_arch->kernel_space)
			scan->out->banner = address + 4 * i;
	}
}

/** Finish with the end of the last page, which no other follows. */
static void flush_window(struct data_scan *scan)
{
	memset(scan->window + OVERLAP, 0, OVERLAP);
	scan_window(scan, scan->next_address - OVERLAP, OVERLAP);
	memset(scan->window, 0, OVERLAP);
}

static void scan_data_page(void *context, uint64_t address, const uint8_t *bytes)
{
	struct data_scan *scan = context;

	if (address != scan->next_address)
		flush_window(scan);
	memcpy(scan->window + OVERLAP, bytes, XP_PAGE_BYTES);
	scan_window(scan, address - OVERLAP, XP_PAGE_BYTES);
	memcpy(scan->window, scan->window + XP_PAGE_BYTES, OVERLAP);
	scan->next_address = address + XP_PAGE_BYTES;
}

static void scan_data(struct xp_guest_memory *memory, const struct xp_guest_page *pages,
                      size_t count, struct xp_fingerprint *out)
{
	struct data_scan scan = { .out = out };

	memset(out->notes, 0, sizeof(out->notes));
	visit_pages(memory, pages, count, scan_data_page, &scan);
	flush_window(&scan);
}

/** Before 5.5, Linux's own note is at the end of its code. Readers take the last for that. */
static void add_note_in_code(struct xp_guest_memory *memory, const struct xp_guest_page *pages,
                             size_t count, struct xp_fingerprint *out)
{
	const size_t skipped = count - XP_MIN(count, NOTES_PAGES);
	struct xp_fingerprint found = { 0 };
	size_t slot = 0;

	scan_data(memory, pages + skipped, count - skipped, &found);
	while (slot < XP_MAX_BUILD_IDS - 1 && out->notes[slot].address)
		slot++;
	if (found.notes[0].address)
		out->notes[slot] = found.notes[0];
}

static void scan_code_page(void *context, uint64_t address, const uint8_t *bytes)
{
	struct code_scan *scan = context;

	for (size_t i = 0; i <= XP_PAGE_BYTES - CALL_BYTES; i++) {
		int32_t distance;

		if (bytes[i] != CALL_OPCODE)
			continue;
		memcpy(&distance, bytes + i + 1, sizeof(distance));
		const uint64_t target = address + i + CALL_BYTES + distance;

		// An operand that looks like a call tends to be followed by small numbers.
		if (target >= scan->start && target < scan->end && distance % 256)
			XP_PUSH(&scan->targets, target);
	}
}

static int compare_addresses(const void *a, const void *b)
{
	const uint64_t *first = a, *second = b;

	return XP_ORDER(*first, *second);
}

// A byte may only look like a call, but three such bytes do not agree on a target.
static void find_functions(struct xp_guest_memory *memory, const struct xp_guest_page *pages,
                           size_t count, struct xp_fingerprint *out)
{
	struct code_scan scan = { pages[0].address, pages[count - 1].address + XP_PAGE_BYTES, {} };
	const size_t nr_chosen = XP_MIN(count, CODE_PAGES);
	struct xp_guest_page chosen[CODE_PAGES];
	size_t found = 0;

	for (size_t i = 0; i < nr_chosen; i++)
		chosen[i] = pages[i * count / nr_chosen];
	visit_pages(memory, chosen, nr_chosen, scan_code_page, &scan);
	uint64_t *targets = scan.targets.items;

	if (!targets)
		return;
	qsort(targets, scan.targets.count, sizeof(*targets), compare_addresses);
	for (size_t i = 2; i < scan.targets.count; i++)
		if (targets[i] == targets[i - 2] && (!found || targets[found - 1] != targets[i]))
			targets[found++] = targets[i];
	const size_t kept = XP_MIN(found, XP_FINGERPRINT_FUNCTIONS);

	// Spread out, and with the last: that one moves when anything before it changes size.
	for (size_t i = 0; i < kept; i++)
		out->functions[i] = targets[(i + 1) * found / kept - 1];
	free(targets);
}

/** How many pages from @first on follow each other with the same permissions. */
static size_t run_length(const xp_guest_pages *pages, size_t first)
{
	const struct xp_guest_page *run = pages->items + first;
	size_t count = 1;

	while (first + count < pages->count && run[count].writable == run->writable &&
	       run[count].executable == run->executable &&
	       run[count].address == run->address + count * XP_PAGE_BYTES)
		count++;
	return count;
}

/** The first page of the longest read-only run with this permission, and its length. */
static const struct xp_guest_page *longest_run(const xp_guest_pages *pages, bool executable,
                                               size_t *count)
{
	const struct xp_guest_page *best = NULL;

	*count = 0;
	for (size_t i = 0, length; i < pages->count; i += length) {
		const struct xp_guest_page *page = &pages->items[i];

		length = run_length(pages, i);
		if (!page->writable && page->executable == executable && length > *count) {
			best = page;
			*count = length;
		}
	}
	return best;
}

void xp_scan_kernel(struct xp_guest_memory *memory, uint64_t root, uint64_t start, uint64_t count,
                    struct xp_fingerprint *out)
{
	xp_guest_pages pages = { 0 };
	size_t length;

	xp_guest_list_pages(memory, root, start, count, XP_MAX_SCANNED_PAGES, &pages);
	// Once Linux has protected itself, all that is sought is in its read-only data.
	const struct xp_guest_page *run = longest_run(&pages, false, &length);

	scan_data(memory, run, length, out);
	if (out->banner && out->notes[0].address) {
		run = longest_run(&pages, true, &length);
		if (length)
			add_note_in_code(memory, run, length, out);
	} else {
		run = pages.items;
		scan_data(memory, run, pages.count, out);
		// Linux's code comes before its banner. Another kernel's is known if it is
		// read-only.
		for (length = 0; length < pages.count && run[length].address < out->banner;)
			length++;
		if (!out->banner)
			run = longest_run(&pages, true, &length);
	}
	if (length)
		find_functions(memory, run, length, out);
	free(pages.items);
}

bool xp_scan_landmarks(struct xp_guest_memory *memory, const struct xp_kernel_landmarks *kernel,
                       struct xp_fingerprint *out)
{
	const uint64_t nr_pages = (kernel->text_end - kernel->text_start) / XP_PAGE_BYTES;
	uint32_t note[OVERLAP / 4];
	xp_guest_pages code = { 0 };

	if (!kernel->banner || nr_pages > XP_MAX_SCANNED_PAGES ||
	    !xp_guest_read(memory, kernel->root, kernel->build_id_note, note, sizeof(note)))
		return false;
	try_note(&(struct data_scan){ .out = out }, (const uint8_t *)note, kernel->build_id_note);
	out->banner = kernel->banner;
	xp_guest_list_pages(memory, kernel->root, kernel->text_start, nr_pages, nr_pages, &code);
	if (code.count)
		find_functions(memory, code.items, code.count, out);
	free(code.items);
	return true;
}
