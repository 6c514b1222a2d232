// SPDX-License-Identifier: GPL-3.0-or-later
// A binary search of .eh_frame_hdr, or else of an index that is made here. libdw would want each
// section whole, and without .eh_frame_hdr it builds a tree of every FDE.
#include "lib/unwind/cfi_entries.h"

#include <dwarf.h>
#include <string.h>

#include "lib/util/sort.h"

#define PAGE_BYTES 4096
#define MAX_ENTRY_BYTES (1 << 20)
#define MAX_FDES (4 << 20)
#define MAX_SECTION_BYTES (256 << 20)
#define FORMAT_MASK 0x0f

/** Every entry starts so. The id of an FDE says where its CIE is. */
struct entry_head {
	uint32_t length, id;
};

/** A row of .eh_frame_hdr's table. Both count from the start of that section. */
struct header_row {
	int32_t start, fde;
};

/** .eh_frame_hdr's table, in pages that are read on first use. */
struct header_table {
	uint64_t base, rows; // the addresses of the section and of its first row
	uint32_t count;
	uint8_t **pages;
};

struct index_row {
	uint64_t start, fde;
};

/** A section that no header indexes. */
struct index {
	const char *name;
	bool is_debug, was_tried;
	struct xp_section section;
	uint8_t *copy; // of .debug_frame, which is not loaded and may be compressed
	XP_ARRAY(struct index_row) rows;
};

struct xp_cfi_entries {
	struct xp_cfi_source source;
	bool tried_header;
	struct header_table header;
	struct index eh_frame, debug_frame;
	// The last CIE that was read, and after it the last FDE.
	XP_ARRAY(uint8_t) pair;
	const struct index *cie_index;
	uint64_t cie_address;
	uint32_t cie_size;
	uint8_t encoding; // of its FDEs' addresses
};

/** Reading past the end gives zeros, and sets @has_failed. */
struct cursor {
	const uint8_t *next, *end;
	uint64_t address; // of the next byte
	bool has_failed;
};

static uint64_t take(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (size > (size_t)(cursor->end - cursor->next)) {
		cursor->has_failed = true;
		return 0;
	}
	memcpy(&value, cursor->next, size);
	cursor->next += size;
	cursor->address += size;
	return value;
}

static void skip_leb128(struct cursor *cursor)
{
	while (take(cursor, 1) & 0x80)
		;
}

static uint64_t take_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_udata4:
		return take(cursor, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)take(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return take(cursor, 8);
	default:
		cursor->has_failed = true;
		return 0;
	}
}

/** How the FDEs of the CIE at @cursor, which is past its head, give their code's address. */
static uint8_t take_encoding(struct cursor *cursor)
{
	const uint8_t version = take(cursor, 1);
	const uint8_t *augmentation = cursor->next;

	while (take(cursor, 1))
		;
	if (cursor->has_failed || *augmentation != 'z')
		return DW_EH_PE_absptr;
	take(cursor, version >= 4 ? 2 : 0); // the sizes of an address and of a segment
	skip_leb128(cursor);                // the alignment of code
	skip_leb128(cursor);                // and of data
	skip_leb128(cursor);                // the return address's register
	skip_leb128(cursor);                // the size of what follows
	while (*++augmentation) {
		if (*augmentation == 'R')
			return take(cursor, 1);
		if (*augmentation == 'P')
			take_number(cursor, take(cursor, 1));
		else if (*augmentation == 'L')
			take(cursor, 1);
		else if (*augmentation != 'S')
			cursor->has_failed = true;
	}
	return DW_EH_PE_absptr;
}

static bool read_bytes(const struct xp_cfi_entries *entries, const struct index *index,
                       uint64_t address, void *bytes, size_t size)
{
	const uint64_t offset = address - index->section.address;

	if (!index->copy)
		return entries->source.sections.read(entries->source.sections.context, address,
		                                     bytes, size);
	if (offset > index->section.size || size > index->section.size - offset)
		return false;
	memcpy(bytes, index->copy + offset, size);
	return true;
}

static bool read_head(const struct xp_cfi_entries *entries, const struct index *index,
                      uint64_t address, struct entry_head *out)
{
	return read_bytes(entries, index, address, out, sizeof(*out)) &&
	       out->length >= sizeof(out->id) && out->length <= MAX_ENTRY_BYTES;
}

static size_t entry_size(const struct entry_head *head)
{
	return sizeof(head->length) + head->length;
}

/** Put the entry at @address at @offset in the pair, under @head. @out gets its body. */
static bool read_body(struct xp_cfi_entries *entries, const struct index *index, uint64_t address,
                      const struct entry_head *head, size_t offset, struct cursor *out)
{
	entries->pair.count = offset;
	uint8_t *entry = XP_EXTEND(&entries->pair, entry_size(head));

	memcpy(entry, head, sizeof(*head));
	*out = (struct cursor){ .next = entry + sizeof(*head),
		                .end = entry + entry_size(head),
		                .address = address + sizeof(*head) };
	return read_bytes(entries, index, out->address, entry + sizeof(*head),
	                  out->end - out->next);
}

static bool is_cie(const struct index *index, const struct entry_head *head)
{
	return head->id == (index->is_debug ? DW_CIE_ID_32 : 0);
}

static bool read_cie(struct xp_cfi_entries *entries, const struct index *index, uint64_t address)
{
	struct entry_head head;
	struct cursor body;

	if (entries->cie_index == index && entries->cie_address == address)
		return true;
	entries->cie_index = NULL;
	if (!read_head(entries, index, address, &head) || !is_cie(index, &head))
		return false;
	head.id = 0;
	if (!read_body(entries, index, address, &head, 0, &body))
		return false;
	entries->encoding = take_encoding(&body);
	entries->cie_size = entry_size(&head);
	entries->cie_address = address;
	entries->cie_index = body.has_failed ? NULL : index;
	return !body.has_failed;
}

static bool read_fde(struct xp_cfi_entries *entries, const struct index *index, uint64_t address,
                     struct xp_fde *out)
{
	struct entry_head head;
	struct cursor body;

	if (!read_head(entries, index, address, &head) || is_cie(index, &head) ||
	    !read_cie(entries, index,
	              index->is_debug ? index->section.address + head.id
	                              : address + sizeof(head.length) - head.id))
		return false;
	const uint8_t base = entries->encoding & ~FORMAT_MASK;

	head.id = entries->cie_size + sizeof(head.length);
	if (!read_body(entries, index, address, &head, entries->cie_size, &body))
		return false;
	out->start = base == DW_EH_PE_pcrel ? body.address : 0;
	out->start += take_number(&body, entries->encoding);
	out->size = take_number(&body, entries->encoding);
	// The FDE keeps its address, since its code's may count from there.
	out->eh_frame = (struct xp_section){ .address = address - entries->cie_size,
		                             .size = entries->pair.count,
		                             .bytes = entries->pair.items };
	return !body.has_failed && (base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr);
}

static size_t count_pages(const struct header_table *table)
{
	return (table->rows % PAGE_BYTES + table->count * sizeof(struct header_row)) / PAGE_BYTES +
	       1;
}

static void open_header(struct xp_cfi_entries *entries)
{
	const struct xp_section_source *source = &entries->source.sections;
	struct xp_section section;
	struct {
		uint8_t version, pointer_encoding, count_encoding, row_encoding;
		uint32_t eh_frame, count;
	} head;

	entries->tried_header = true;
	// A linker leaves the table out if it cannot sort the FDEs.
	if (!source->copy_section(source->context, ".eh_frame_hdr", NULL, &section) ||
	    section.size < sizeof(head) || section.address % sizeof(uint32_t) ||
	    !source->read(source->context, section.address, &head, sizeof(head)) ||
	    head.version != 1 ||
	    (head.pointer_encoding & FORMAT_MASK & ~DW_EH_PE_signed) != DW_EH_PE_udata4 ||
	    head.count_encoding != DW_EH_PE_udata4 ||
	    head.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || head.count > MAX_FDES ||
	    head.count > (section.size - sizeof(head)) / sizeof(struct header_row))
		return;
	entries->header = (struct header_table){ .base = section.address,
		                                 .rows = section.address + sizeof(head),
		                                 .count = head.count };
	entries->header.pages = xp_alloc(count_pages(&entries->header), sizeof(uint8_t *));
}

/** The word at @offset in the header's table. Unlike a row, none lies across two pages. */
static bool read_header_word(struct xp_cfi_entries *entries, size_t offset, uint64_t *address)
{
	const struct header_table *table = &entries->header;
	const size_t skipped = table->rows % PAGE_BYTES, place = skipped + offset;
	uint8_t **page = &table->pages[place / PAGE_BYTES];
	int32_t word;

	if (!*page) {
		const size_t first = place - place % PAGE_BYTES, start = XP_MAX(first, skipped);
		const size_t end = XP_MIN(first + PAGE_BYTES,
		                          skipped + table->count * sizeof(struct header_row));
		uint8_t bytes[PAGE_BYTES];

		if (!entries->source.sections.read(entries->source.sections.context,
		                                   table->rows - skipped + start,
		                                   bytes + (start - first), end - start))
			return false;
		*page = memcpy(xp_alloc(end - first, 1), bytes, end - first);
	}
	memcpy(&word, *page + place % PAGE_BYTES, sizeof(word));
	*address = table->base + word;
	return true;
}

/** The last FDE that starts at or below @address, of those whose rows can be read. */
static bool search_header(struct xp_cfi_entries *entries, uint64_t address, uint64_t *fde)
{
	const size_t row_bytes = sizeof(struct header_row), skipped = entries->header.rows;
	size_t low = 0, high = entries->header.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		size_t row = middle;
		uint64_t start = 0;

		// Over a hole, to the first row of each later page.
		while (row < high && !read_header_word(entries, row * row_bytes, &start))
			row += (PAGE_BYTES - (skipped + row * row_bytes) % PAGE_BYTES + row_bytes -
			        1) /
			       row_bytes;
		if (row < high && start <= address)
			low = row + 1;
		else
			high = middle;
	}
	return low &&
	       read_header_word(entries, (low - 1) * row_bytes + offsetof(struct header_row, fde),
	                        fde);
}

/** Copy as much of a loaded section as can be read from its start. */
static void copy_loaded(struct xp_cfi_entries *entries, struct index *index, uint8_t *copy)
{
	size_t done = 0;

	while (done < index->section.size) {
		const uint64_t address = index->section.address + done;
		const size_t part =
			XP_MIN(index->section.size - done, PAGE_BYTES - address % PAGE_BYTES);

		if (!entries->source.sections.read(entries->source.sections.context, address,
		                                   copy + done, part))
			break;
		done += part;
	}
	index->section.size = done;
}

static void list_fdes(struct xp_cfi_entries *entries, struct index *index)
{
	struct entry_head head;
	struct xp_fde fde;

	index->rows.count = 0;
	for (uint64_t address = index->section.address;
	     index->rows.count < MAX_FDES && read_head(entries, index, address, &head);
	     address += entry_size(&head))
		// A linker leaves the FDEs of discarded code at address 0.
		if (!is_cie(index, &head) && read_fde(entries, index, address, &fde) && fde.size &&
		    fde.start)
			XP_PUSH(&index->rows,
			        (struct index_row){ .start = fde.start, .fde = address });
	xp_sort_by_address(index->rows.items, index->rows.count, sizeof(struct index_row));
}

static void make_index(struct xp_cfi_entries *entries, struct index *index)
{
	const struct xp_section_source *source = &entries->source.sections;
	struct xp_section section;

	index->was_tried = true;
	// After a retry, the section may be whole already.
	if (!source->copy_section(source->context, index->name, NULL, &section) ||
	    section.size > MAX_SECTION_BYTES || section.size <= index->section.size)
		return;
	XP_AUTO_FREE uint8_t *copy = xp_alloc(section.size, 1);
	const size_t known = index->section.size;

	if (index->is_debug && !source->copy_section(source->context, index->name, copy, &section))
		return;
	index->section = section;
	if (!index->is_debug)
		copy_loaded(entries, index, copy);
	if (index->section.size <= known) {
		index->section.size = known;
		return;
	}
	free(index->copy);
	index->copy = XP_TAKE(copy);
	list_fdes(entries, index);
	if (!index->is_debug)
		free(XP_TAKE(index->copy));
}

static bool read_if_covers(struct xp_cfi_entries *entries, const struct index *index, uint64_t fde,
                           uint64_t address, struct xp_fde *out)
{
	return read_fde(entries, index, fde, out) && address - out->start < out->size;
}

static bool search_index(struct xp_cfi_entries *entries, struct index *index, uint64_t address,
                         struct xp_fde *out)
{
	if (!index->was_tried)
		make_index(entries, index);
	const size_t count = xp_count_up_to(index->rows.items, index->rows.count,
	                                    sizeof(struct index_row), address);

	return count &&
	       read_if_covers(entries, index, index->rows.items[count - 1].fde, address, out);
}

bool xp_cfi_entries_find(struct xp_cfi_entries *entries, uint64_t address, struct xp_fde *out)
{
	uint64_t fde;

	if (!entries->tried_header)
		open_header(entries);
	const bool is_found =
		entries->header.pages
			? search_header(entries, address, &fde) &&
				  read_if_covers(entries, &entries->eh_frame, fde, address, out)
			: search_index(entries, &entries->eh_frame, address, out);

	return is_found || search_index(entries, &entries->debug_frame, address, out);
}

void xp_cfi_entries_retry(struct xp_cfi_entries *entries)
{
	entries->tried_header = entries->header.pages;
	entries->eh_frame.was_tried = entries->debug_frame.was_tried = false;
}

struct xp_cfi_entries *xp_cfi_entries_new(const struct xp_cfi_source *source)
{
	struct xp_cfi_entries *entries = xp_alloc(1, sizeof(*entries));

	*entries = (struct xp_cfi_entries){
		.source = *source,
		.eh_frame = { .name = ".eh_frame" },
		.debug_frame = { .name = ".debug_frame", .is_debug = true },
	};
	return entries;
}

void xp_cfi_entries_drop(struct xp_cfi_entries **pointer)
{
	struct xp_cfi_entries *entries = XP_TAKE(*pointer);

	if (!entries)
		return;
	for (size_t i = 0; entries->header.pages && i < count_pages(&entries->header); i++)
		free(entries->header.pages[i]);
	free(entries->header.pages);
	free(entries->eh_frame.rows.items);
	free(entries->debug_frame.rows.items);
	free(entries->debug_frame.copy);
	free(entries->pair.items);
	free(entries);
}
