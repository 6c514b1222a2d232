// SPDX-License-Identifier: GPL-3.0-or-later
// Finding and searching a Go program's table. Go's runtime/symtab.go has the layout.
#include "lib/symbols/go_table.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1 // which adds a word to each function
#define FLAG_TOPFRAME 1
#define FLAG_SPWRITE 2
#define MODULE_TEXT 176 // in struct moduledata

#define MAX_TABLE_BYTES (1U << 30)
#define MAX_SCANNED_BYTES (64 << 20)
#define MAX_NAME_BYTES 4096
#define ARM64_INSTRUCTION_BYTES 4
#define MAX_STEPS 16384 // changes of one function's frame size
#define BLOCK_BYTES 1024
#define NR_BLOCKS 64

struct header {
	uint32_t magic;
	uint8_t zeros[2], instruction_bytes, pointer_bytes;
	uint64_t nr_functions, nr_files, text;
	uint64_t names, units, files, values, functions; // from the header
};

/** These begin the part for functions, in order. One more gives the end of the last. */
struct index_entry {
	uint32_t start;  // from the text
	uint32_t record; // from the first of these
};

struct record {
	uint32_t start, name, arguments, defer_return, frame_sizes, others[4];
	uint8_t tail[8]; // the flags are the second byte, or since 1.20 the sixth
};

struct xp_go_table {
	struct xp_section_source source;
	bool has_looked;
	uint64_t address, text_size; // 0 unless it was found
	struct header header;
	// An agent's every read is a system call.
	struct block {
		uint64_t end; // from the header, or 0
		uint8_t bytes[BLOCK_BYTES];
	} * blocks;
	XP_ARRAY(char) name;
};

struct xp_go_table *xp_go_table_new(const struct xp_section_source *source)
{
	struct xp_go_table *table = xp_alloc(1, sizeof(*table));

	table->source = *source;
	return table;
}

void xp_go_table_drop(struct xp_go_table **pointer)
{
	XP_AUTO_FREE struct xp_go_table *table = XP_TAKE(*pointer);

	if (!table)
		return;
	free(table->blocks);
	free(table->name.items);
}

void xp_go_table_retry(struct xp_go_table *table)
{
	table->has_looked = table->text_size;
}

static bool read_at(const struct xp_go_table *table, uint64_t address, void *bytes, size_t size)
{
	return table->source.read(table->source.context, address, bytes, size);
}

static bool find_section(const struct xp_go_table *table, const char *name, struct xp_section *out)
{
	return table->source.copy_section(table->source.context, name, NULL, out);
}

/** Copy a few bytes at @offset from the header. */
static bool read_table(struct xp_go_table *table, uint64_t offset, void *bytes, size_t size)
{
	struct block *block = &table->blocks[offset / BLOCK_BYTES % NR_BLOCKS];
	const uint64_t within = offset % BLOCK_BYTES, end = offset - within + BLOCK_BYTES;

	if (block->end != end)
		block->end =
			read_at(table, table->address + offset - within, block->bytes, BLOCK_BYTES)
				? end
				: 0;
	// The last block may be short, and part of any may be absent.
	if (!block->end || within + size > BLOCK_BYTES)
		return read_at(table, table->address + offset, bytes, size);
	memcpy(bytes, block->bytes + within, size);
	return true;
}

static bool is_header(const struct header *header)
{
	return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && !header->zeros[0] &&
	       !header->zeros[1] &&
	       (header->instruction_bytes == 1 ||
	        header->instruction_bytes == ARM64_INSTRUCTION_BYTES) &&
	       header->pointer_bytes == sizeof(uint64_t) && header->nr_functions &&
	       header->nr_functions < MAX_TABLE_BYTES / sizeof(struct index_entry) &&
	       header->names >= sizeof(*header) && header->names < header->units &&
	       header->units <= header->files && header->files <= header->values &&
	       header->values < header->functions && header->functions < MAX_TABLE_BYTES;
}

/** Take the table at @address, if there is one for code in the section @text. */
static bool try_table(struct xp_go_table *table, uint64_t address, const struct xp_section *text)
{
	struct header *header = &table->header;
	struct xp_section module;
	struct index_entry end;

	if (!read_at(table, address, header, sizeof(*header)) || !is_header(header) ||
	    !read_at(table, address + header->functions + header->nr_functions * sizeof(end), &end,
	             sizeof(end.start)))
		return false;
	// Since 1.26 the header does not say where the text begins.
	if (!header->text &&
	    !(find_section(table, ".go.module", &module) &&
	      read_at(table, module.address + MODULE_TEXT, &header->text, sizeof(header->text))))
		return false;
	if (header->text - text->address >= text->size ||
	    end.start > text->address + text->size - header->text)
		return false;
	table->address = address;
	table->text_size = end.start;
	return true;
}

/** A C linker merges a position-independent program's table into the end of this @section. */
static void scan(struct xp_go_table *table, const struct xp_section *section,
                 const struct xp_section *text)
{
	uint64_t words[BLOCK_BYTES / sizeof(uint64_t)];

	for (uint64_t left = XP_MIN(section->size, MAX_SCANNED_BYTES) / sizeof(words); left--;) {
		const uint64_t address = section->address + left * sizeof(words);

		if (!read_at(table, address, words, sizeof(words)))
			continue;
		for (size_t i = 0; i < XP_COUNT(words); i++)
			if (((uint32_t)words[i] == MAGIC_1_18 ||
			     (uint32_t)words[i] == MAGIC_1_20) &&
			    try_table(table, address + i * sizeof(*words), text))
				return;
	}
}

static __attribute__((noinline)) void look(struct xp_go_table *table)
{
	struct xp_section section, text;

	table->has_looked = true;
	if (!find_section(table, ".go.buildinfo", &section) || !find_section(table, ".text", &text))
		return;
	if (find_section(table, ".gopclntab", &section) ||
	    find_section(table, ".data.rel.ro.gopclntab", &section))
		try_table(table, section.address, &text);
	else if (find_section(table, ".data.rel.ro", &section))
		scan(table, &section, &text);
	if (table->text_size)
		table->blocks = xp_alloc(NR_BLOCKS, sizeof(*table->blocks));
}

bool xp_go_table_is_found(struct xp_go_table *table)
{
	if (!table->has_looked)
		look(table);
	return table->text_size;
}

bool xp_go_table_covers(struct xp_go_table *table, uint64_t address)
{
	return xp_go_table_is_found(table) && address - table->header.text < table->text_size;
}

bool xp_go_table_function(struct xp_go_table *table, uint64_t address, struct xp_go_function *out)
{
	const struct header *header = &table->header;
	struct index_entry entries[2];
	struct record record;

	if (!xp_go_table_covers(table, address))
		return false;
	const uint64_t offset = address - header->text;

	for (uint64_t low = 0, high = header->nr_functions;;) {
		const uint64_t middle = (low + high) / 2;

		if (low == high || !read_table(table, header->functions + middle * sizeof(*entries),
		                               entries, sizeof(*entries) + sizeof(entries->start)))
			return false;
		if (offset < entries[0].start)
			high = middle;
		else if (offset >= entries[1].start)
			low = middle + 1;
		else
			break;
	}
	const size_t flags = header->magic == MAGIC_1_18 ? 1 : 5;

	if (!read_table(table, header->functions + entries->record, &record,
	                offsetof(struct record, tail) + flags + 1) ||
	    record.start != entries->start)
		return false;
	*out = (struct xp_go_function){ .address = header->text + record.start,
		                        .size = entries[1].start - record.start,
		                        .is_outermost = record.tail[flags] & FLAG_TOPFRAME,
		                        .sets_sp = record.tail[flags] & FLAG_SPWRITE,
		                        .name = record.name,
		                        .frame_sizes = record.frame_sizes };
	return true;
}

const char *xp_go_table_name(struct xp_go_table *table, const struct xp_go_function *function)
{
	const uint64_t start = table->header.names + function->name;
	const size_t most = 32;

	for (table->name.count = 0; table->name.count < MAX_NAME_BYTES;) {
		const uint64_t at = start + table->name.count;
		const size_t size = most - at % most;
		char *part = XP_EXTEND(&table->name, size);

		if (at >= table->header.units || !read_table(table, at, part, size))
			break;
		if (memchr(part, 0, size))
			return *table->name.items ? table->name.items : NULL;
	}
	return NULL;
}

static bool read_varint(struct xp_go_table *table, uint64_t *offset, uint32_t *out)
{
	uint8_t byte;

	*out = 0;
	for (int shift = 0; shift < 32 && read_table(table, (*offset)++, &byte, 1); shift += 7) {
		*out |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

// Each step is a change of the value, in zigzag form, and then the bytes of code that it holds for.
bool xp_go_table_frame_size(struct xp_go_table *table, const struct xp_go_function *function,
                            uint64_t address, uint32_t *out)
{
	uint64_t offset = table->header.values + function->frame_sizes, end = function->address;
	uint32_t change, length;

	*out = -1;
	for (int i = 0; function->frame_sizes && i < MAX_STEPS; i++) {
		if (!read_varint(table, &offset, &change) || (i && !change) ||
		    !read_varint(table, &offset, &length))
			break;
		*out += -(change & 1) ^ change >> 1;
		end += (uint64_t)length * table->header.instruction_bytes;
		if (address < end)
			return *out <= INT32_MAX;
	}
	return false;
}

bool xp_go_table_has_link_register(const struct xp_go_table *table)
{
	return table->header.instruction_bytes == ARM64_INSTRUCTION_BYTES;
}

bool xp_go_table_lookup(struct xp_go_table *table, uint64_t address, struct xp_symbol *out)
{
	struct xp_go_function function;

	if (!xp_go_table_function(table, address, &function))
		return false;
	*out = (struct xp_symbol){ .name = xp_go_table_name(table, &function),
		                   .address = function.address,
		                   .size = function.size };
	return out->name;
}
