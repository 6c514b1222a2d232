// SPDX-License-Identifier: GPL-3.0-or-later
// A binary search of .eh_frame_hdr, or else of an index that is made here. libdw would want each
// section whole, and without .eh_frame_hdr it builds a tree of every FDE.
#include "lib/unwind/dwarf/entries.h"

#include <dwarf.h>
#include <string.h>

#include "lib/util/hash.h"
#include "lib/util/intern.h"
#include "lib/util/sort.h"

#define PAGE_BYTES 4096
#define MAX_ENTRY_BYTES (1 << 20)
#define MAX_FDES (4 << 20)
#define MAX_SECTION_BYTES (256 << 20)
#define MAX_KEPT_BYTES (2 << 20)
#define NEAR_BYTES 512
#define RECENT_BITS 10
#define USUAL_ENTRY_BYTES 256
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

struct kept_fde {
	uint64_t start, size, address;
	struct xp_cfi_entry entry;
	uint32_t cie, checkpoints;
};

/** The entries that were read. They are kept, as their source may be slow, or lose them. */
struct kept_entries {
	XP_ARRAY(uint8_t) bytes;
	struct xp_intern cie_addresses, fde_addresses;
	XP_ARRAY(struct xp_cie) cies; // in the order of those
	XP_ARRAY(struct kept_fde) fdes;
	XP_ARRAY(struct xp_cfi_checkpoint) checkpoints;
};

/** A section of entries. */
struct index {
	const char *name;
	bool is_debug, was_tried;
	struct kept_entries kept;
	// Unless a header indexes it:
	struct xp_section section;
	uint8_t *copy; // of .debug_frame, which is not loaded and may be compressed
	XP_ARRAY(struct index_row) rows;
};

struct xp_cfi_entries {
	struct xp_cfi_source source;
	bool tried_header;
	struct header_table header;
	struct index eh_frame, debug_frame;
	// By an address's hash: the kept FDE of .eh_frame that was last found near it.
	uint16_t recent[1 << RECENT_BITS];
};

static uint64_t take_number(struct xp_cfi_bytes *bytes, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_udata4:
		return xp_cfi_take(bytes, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)xp_cfi_take(bytes, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return xp_cfi_take(bytes, 8);
	default:
		bytes->has_failed = true;
		return 0;
	}
}

static void take_augmentation(struct xp_cfi_bytes *bytes, const uint8_t *letters,
                              struct xp_cie *cie)
{
	struct xp_cfi_bytes data = *bytes;
	bool has_encoding = false;

	cie->has_augmentation_data = true;
	xp_cfi_skip_block(bytes);
	xp_cfi_take_leb128(&data, false);
	for (; *letters; letters++) {
		if (*letters == 'R') {
			cie->encoding = xp_cfi_take(&data, 1);
			has_encoding = true;
		} else if (*letters == 'S') {
			cie->is_signal = true;
		} else if (has_encoding) {
			continue;
		} else if (*letters == 'P') {
			take_number(&data, xp_cfi_take(&data, 1));
		} else {
			xp_cfi_take(&data, 1);
			data.has_failed |= *letters != 'L';
		}
	}
	bytes->has_failed |= data.has_failed;
}

/** Move @bytes from the end of a CIE's head to its instructions. */
static void take_cie(struct xp_cfi_bytes *bytes, struct xp_cie *cie)
{
	const uint8_t version = xp_cfi_take(bytes, 1);
	const uint8_t *letters = bytes->next;

	while (xp_cfi_take(bytes, 1))
		;
	xp_cfi_take(bytes, version >= 4 ? 2 : 0); // the sizes of an address and of a segment
	cie->code_alignment = xp_cfi_take_leb128(bytes, false);
	cie->data_alignment = xp_cfi_take_leb128(bytes, true);
	cie->return_reg = version > 1 ? xp_cfi_take_leb128(bytes, false) : xp_cfi_take(bytes, 1);
	if (bytes->has_failed || !*letters)
		return;
	if (*letters == 'z')
		take_augmentation(bytes, letters + 1, cie);
	else if (!strcmp((const char *)letters, "S"))
		cie->is_signal = true;
	else
		bytes->has_failed = true;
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

static bool is_sound(const struct entry_head *head)
{
	return head->length >= sizeof(head->id) && head->length <= MAX_ENTRY_BYTES;
}

static size_t entry_size(const struct entry_head *head)
{
	return sizeof(head->length) + head->length;
}

/** Add the entry at @address to the kept bytes. Most take one read, which is a system call. */
static bool read_entry(const struct xp_cfi_entries *entries, struct index *index, uint64_t address,
                       struct entry_head *head, struct xp_cfi_entry *out)
{
	uint8_t first[USUAL_ENTRY_BYTES];
	size_t known = XP_MIN(sizeof(first), PAGE_BYTES - address % PAGE_BYTES);

	if ((known < sizeof(*head) || !read_bytes(entries, index, address, first, known)) &&
	    !read_bytes(entries, index, address, first, known = sizeof(*head)))
		return false;
	memcpy(head, first, sizeof(*head));
	if (!is_sound(head))
		return false;
	*out = (struct xp_cfi_entry){ .offset = index->kept.bytes.count, .size = entry_size(head) };
	known = XP_MIN(known, out->size);
	uint8_t *rest = mempcpy(XP_EXTEND(&index->kept.bytes, out->size), first, known);

	return known == out->size ||
	       read_bytes(entries, index, address + known, rest, out->size - known);
}

static struct xp_cfi_bytes body_of(const struct index *index, const struct xp_cfi_entry *entry)
{
	const uint8_t *start = index->kept.bytes.items + entry->offset;

	return (struct xp_cfi_bytes){ .next = start + sizeof(struct entry_head),
		                      .end = start + entry->size };
}

static bool end_header(const struct xp_cfi_bytes *body, struct xp_cfi_entry *entry)
{
	entry->program = entry->size - (body->end - body->next);
	return !body->has_failed;
}

static bool is_cie(const struct index *index, const struct entry_head *head)
{
	return head->id == (index->is_debug ? DW_CIE_ID_32 : 0);
}

/** Its number among the kept ones, counting from 1; or 0. */
static uint32_t find_cie(const struct xp_cfi_entries *entries, struct index *index,
                         uint64_t address)
{
	const uint32_t known = xp_intern_find(&index->kept.cie_addresses, &address);
	struct xp_cie cie = { .encoding = DW_EH_PE_absptr };
	struct entry_head head;

	if (known || !read_entry(entries, index, address, &head, &cie.entry) ||
	    !is_cie(index, &head))
		return known;
	struct xp_cfi_bytes body = body_of(index, &cie.entry);

	take_cie(&body, &cie);
	if (!end_header(&body, &cie.entry))
		return 0;
	XP_PUSH(&index->kept.cies, cie);
	return xp_intern(&index->kept.cie_addresses, &address);
}

static void forget_entries(struct kept_entries *kept)
{
	free(kept->bytes.items);
	free(kept->cies.items);
	free(kept->fdes.items);
	free(kept->checkpoints.items);
	xp_intern_clear(&kept->cie_addresses);
	xp_intern_clear(&kept->fde_addresses);
	*kept = (struct kept_entries){ .cie_addresses.key_size = sizeof(uint64_t),
		                       .fde_addresses.key_size = sizeof(uint64_t) };
}

static bool read_fde(const struct xp_cfi_entries *entries, struct index *index, uint64_t address,
                     struct kept_fde *out)
{
	struct kept_entries *kept = &index->kept;
	struct entry_head head;

	if (kept->bytes.count + kept->fdes.count * sizeof(*out) +
	            kept->checkpoints.count * sizeof(struct xp_cfi_checkpoint) >
	    MAX_KEPT_BYTES)
		forget_entries(kept);
	if (!read_entry(entries, index, address, &head, &out->entry) || is_cie(index, &head))
		return false;
	out->cie = find_cie(entries, index,
	                    index->is_debug ? index->section.address + head.id
	                                    : address + sizeof(head.length) - head.id);
	if (!out->cie)
		return false;
	const struct xp_cie *cie = &kept->cies.items[out->cie - 1];
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has been kept
	const uint8_t base = cie->encoding & ~FORMAT_MASK;
	struct xp_cfi_bytes body = body_of(index, &out->entry);

	out->start = base == DW_EH_PE_pcrel ? address + sizeof(head) : 0;
	out->start += take_number(&body, cie->encoding);
	out->size = take_number(&body, cie->encoding);
	if (cie->has_augmentation_data)
		xp_cfi_skip_block(&body);
	return end_header(&body, &out->entry) &&
	       (base == DW_EH_PE_pcrel || base == DW_EH_PE_absptr);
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

static __attribute__((noinline)) bool read_header_page(struct xp_cfi_entries *entries,
                                                       size_t number)
{
	const struct header_table *table = &entries->header;
	const size_t skipped = table->rows % PAGE_BYTES, first = number * PAGE_BYTES;
	const size_t start = XP_MAX(first, skipped);
	const size_t end =
		XP_MIN(first + PAGE_BYTES, skipped + table->count * sizeof(struct header_row));
	XP_AUTO_FREE uint8_t *page = xp_alloc(end - first, 1);

	if (entries->source.sections.read(entries->source.sections.context,
	                                  table->rows - skipped + start, page + (start - first),
	                                  end - start))
		table->pages[number] = XP_TAKE(page);
	return table->pages[number];
}

/** The word at @offset in the header's table. Unlike a row, none lies across two pages. */
static inline bool read_header_word(struct xp_cfi_entries *entries, size_t offset,
                                    uint64_t *address)
{
	const struct header_table *table = &entries->header;
	const size_t place = table->rows % PAGE_BYTES + offset;
	int32_t word;

	if (!table->pages[place / PAGE_BYTES] && !read_header_page(entries, place / PAGE_BYTES))
		return false;
	memcpy(&word, table->pages[place / PAGE_BYTES] + place % PAGE_BYTES, sizeof(word));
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
	struct kept_fde fde;

	index->rows.count = 0;
	for (uint64_t address = index->section.address;
	     index->rows.count < MAX_FDES &&
	     read_bytes(entries, index, address, &head, sizeof(head)) && is_sound(&head);
	     address += entry_size(&head))
		// A linker leaves the FDEs of discarded code at address 0.
		if (!is_cie(index, &head) && read_fde(entries, index, address, &fde) && fde.size &&
		    fde.start)
			XP_PUSH(&index->rows,
			        (struct index_row){ .start = fde.start, .fde = address });
	forget_entries(&index->kept);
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

static size_t count_checkpoints(const struct xp_cfi_entry *entry)
{
	const size_t count = (entry->size - entry->program) / XP_CHECKPOINT_BYTES;

	return count > 1 ? count : 0;
}

/** The FDE at @address, or NULL. */
static const struct kept_fde *keep_fde(const struct xp_cfi_entries *entries, struct index *index,
                                       uint64_t address)
{
	struct kept_entries *kept = &index->kept;
	const uint32_t number = xp_intern_find(&kept->fde_addresses, &address);
	struct kept_fde fde = { .address = address };

	if (number)
		return &kept->fdes.items[number - 1];
	if (!read_fde(entries, index, address, &fde))
		return NULL;
	const size_t count = count_checkpoints(&fde.entry);

	fde.checkpoints = kept->checkpoints.count;
	if (count)
		memset(XP_EXTEND(&kept->checkpoints, count), 0,
		       count * sizeof(struct xp_cfi_checkpoint));
	XP_PUSH(&kept->fdes, fde);
	return &kept->fdes.items[xp_intern(&kept->fde_addresses, &address) - 1];
}

static bool take_if_covers(const struct kept_entries *kept, const struct kept_fde *fde,
                           uint64_t address, struct xp_fde *out)
{
	if (!fde || address - fde->start >= fde->size)
		return false;
	const size_t count = count_checkpoints(&fde->entry);

	*out = (struct xp_fde){
		.start = fde->start,
		.size = fde->size,
		.address = fde->address,
		.entry = fde->entry,
		.cie = &kept->cies.items[fde->cie - 1],
		.checkpoints = count ? kept->checkpoints.items + fde->checkpoints : NULL,
		.nr_checkpoints = count,
		.bytes = kept->bytes.items,
	};
	return true;
}

static const struct kept_fde *search_index(struct xp_cfi_entries *entries, struct index *index,
                                           uint64_t address)
{
	if (!index->was_tried)
		make_index(entries, index);
	const size_t count = xp_count_up_to(index->rows.items, index->rows.count,
	                                    sizeof(struct index_row), address);

	return count ? keep_fde(entries, index, index->rows.items[count - 1].fde) : NULL;
}

static const struct kept_fde *search_eh_frame(struct xp_cfi_entries *entries, uint64_t address)
{
	uint64_t fde;

	if (!entries->tried_header)
		open_header(entries);
	if (!entries->header.pages)
		return search_index(entries, &entries->eh_frame, address);
	return search_header(entries, address, &fde) ? keep_fde(entries, &entries->eh_frame, fde)
	                                             : NULL;
}

bool xp_cfi_entries_find(struct xp_cfi_entries *entries, uint64_t address, struct xp_fde *out)
{
	const struct kept_entries *kept = &entries->eh_frame.kept;
	uint16_t *recent = &entries->recent[xp_hash_address(address / NEAR_BYTES, RECENT_BITS)];

	if (*recent < kept->fdes.count &&
	    take_if_covers(kept, &kept->fdes.items[*recent], address, out))
		return true;
	const struct kept_fde *fde = search_eh_frame(entries, address);

	if (take_if_covers(kept, fde, address, out)) {
		*recent = fde - kept->fdes.items;
		return true;
	}
	fde = search_index(entries, &entries->debug_frame, address);
	return take_if_covers(&entries->debug_frame.kept, fde, address, out);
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
	forget_entries(&entries->eh_frame.kept);
	forget_entries(&entries->debug_frame.kept);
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
	forget_entries(&entries->eh_frame.kept);
	forget_entries(&entries->debug_frame.kept);
	free(entries);
}
