// SPDX-License-Identifier: GPL-3.0-or-later
// A PE image's headers and its debug directory.
#include "lib/windows/pe.h"

#include <string.h>

#define NT_HEADER_POINTER 0x3c
#define MACHINE_X86 0x14c
#define MACHINE_X64 0x8664
#define MAGIC_32 0x10b
#define MAGIC_64 0x20b
// Where the count of directories is in the optional header. They follow it.
#define DIRECTORIES_32 92
#define DIRECTORIES_64 108
#define SECTION_BYTES 40

#define MAX_STRING_BYTES 4096
#define MAX_DEBUG_ENTRIES 32
#define DEBUG_CODEVIEW 2

enum {
	EXPORT_DIRECTORY = 0,
	EXCEPTION_DIRECTORY = 3,
	DEBUG_DIRECTORY = 6,
	NR_DIRECTORIES = 16
};

struct file_header {
	char signature[4];
	uint16_t machine, nr_sections;
	uint32_t timestamp, symbols, nr_symbols;
	uint16_t optional_bytes, flags;
};

/** As far as the two widths agree. */
struct optional_header {
	uint16_t magic, linker;
	uint32_t section_sizes[3], entry, bases[3], alignments[2], versions[4];
	uint32_t image_bytes, header_bytes, checksum;
};

struct directories {
	uint32_t count;
	struct xp_pe_directory entries[NR_DIRECTORIES];
};

struct debug_entry {
	uint32_t flags, timestamp, version, type, size, rva, file_offset;
};

/** The PDB's path follows it. */
struct codeview_record {
	char signature[4];
	uint32_t guid_1;
	uint16_t guid_2, guid_3;
	uint8_t guid_4[8];
	uint32_t age;
};

static bool copy_from_page(const uint8_t *page, uint64_t offset, void *bytes, size_t size)
{
	if (offset + size > XP_PAGE_BYTES)
		return false;
	memcpy(bytes, page + offset, size);
	return true;
}

/** FNV-1a of those of the @size bytes at @offset that are in the page. */
static uint32_t hash_in_page(const uint8_t *page, uint64_t offset, uint64_t size)
{
	uint32_t hash = 0x811c9dc5;

	for (uint64_t i = offset; i < XP_MIN(offset + size, XP_PAGE_BYTES); i++)
		hash = (hash ^ page[i]) * 0x01000193;
	return hash;
}

static struct xp_pe_directory directory_at(const struct directories *directories, uint32_t index,
                                           uint32_t image_bytes)
{
	const struct xp_pe_directory entry = directories->entries[index];

	if (index < directories->count && entry.start &&
	    (uint64_t)entry.start + entry.size <= image_bytes)
		return entry;
	return (struct xp_pe_directory){ 0 };
}

bool xp_pe_parse_header(const uint8_t *page, struct xp_pe_header *out)
{
	struct file_header file;
	struct optional_header optional;
	struct directories directories;
	uint32_t start;

	memcpy(&start, page + NT_HEADER_POINTER, sizeof(start));
	const uint64_t after = (uint64_t)start + sizeof(file);

	if (memcmp(page, "MZ", 2) || !copy_from_page(page, start, &file, sizeof(file)) ||
	    memcmp(file.signature, "PE\0", 4) ||
	    !copy_from_page(page, after, &optional, sizeof(optional)))
		return false;
	const bool is_64 = file.machine == MACHINE_X64 && optional.magic == MAGIC_64;
	const uint32_t size = optional.image_bytes;

	if (!(is_64 || (file.machine == MACHINE_X86 && optional.magic == MAGIC_32)) || !size ||
	    size > XP_PE_MAX_BYTES ||
	    !copy_from_page(page, after + (is_64 ? DIRECTORIES_64 : DIRECTORIES_32), &directories,
	                    sizeof(directories)))
		return false;
	*out = (struct xp_pe_header){
		.machine = file.machine,
		.timestamp = file.timestamp,
		.size = size,
		.checksum = optional.checksum,
		.entry = optional.entry,
		.sections_hash = hash_in_page(page, after + file.optional_bytes,
		                              file.nr_sections * SECTION_BYTES),
		.exports = directory_at(&directories, EXPORT_DIRECTORY, size),
		.functions = directory_at(&directories, EXCEPTION_DIRECTORY, size),
		.debug = directory_at(&directories, DEBUG_DIRECTORY, size),
	};
	return true;
}

bool xp_pe_has_functions(const struct xp_pe_header *header)
{
	return header->machine == MACHINE_X64 && header->functions.size;
}

bool xp_pe_read(struct xp_pe *pe, uint64_t rva, void *bytes, size_t size)
{
	if (rva > pe->header.size || size > pe->header.size - rva)
		return false;
	for (size_t done = 0, part; done < size; done += part) {
		const size_t start = (rva + done) % XP_PAGE_BYTES;
		const uint8_t *page = pe->get_page(pe->context, (rva + done) / XP_PAGE_BYTES);

		if (!page) {
			pe->lacked_page = true;
			return false;
		}
		part = XP_MIN(size - done, XP_PAGE_BYTES - start);
		memcpy((uint8_t *)bytes + done, page + start, part);
	}
	return true;
}

char *xp_pe_read_string(struct xp_pe *pe, uint64_t rva)
{
	// Aligned parts, so that none reaches into a page that the string does not.
	const size_t most = 32;
	char text[MAX_STRING_BYTES];

	*text = 0;
	for (size_t done = 0, part; done + most <= sizeof(text); done += part) {
		part = most - (rva + done) % most;
		if (!xp_pe_read(pe, rva + done, text + done, part))
			break;
		if (memchr(text + done, 0, part))
			return *text ? xp_format("%s", text) : NULL;
	}
	return NULL;
}

/** The last part of a Windows @path. */
static const char *base_name(const char *path)
{
	const char *name = path + strlen(path);

	while (name > path && name[-1] != '\\' && name[-1] != '/')
		name--;
	return name;
}

static char *format_pdb_key(const struct codeview_record *record, const char *name)
{
	uint64_t guid_4 = 0;

	for (size_t i = 0; i < sizeof(record->guid_4); i++)
		guid_4 = guid_4 << 8 | record->guid_4[i];
	return xp_format("%s/%08X%04X%04X%016llX%X", name, record->guid_1, record->guid_2,
	                 record->guid_3, (unsigned long long)guid_4, record->age);
}

char *xp_pe_pdb_key(struct xp_pe *pe)
{
	const struct xp_pe_directory debug = pe->header.debug;
	struct codeview_record record;
	struct debug_entry entry;

	for (size_t i = 0; i < XP_MIN(debug.size / sizeof(entry), MAX_DEBUG_ENTRIES); i++) {
		if (!xp_pe_read(pe, debug.start + i * sizeof(entry), &entry, sizeof(entry)) ||
		    entry.type != DEBUG_CODEVIEW || entry.size <= sizeof(record) ||
		    !xp_pe_read(pe, entry.rva, &record, sizeof(record)) ||
		    memcmp(record.signature, "RSDS", 4))
			continue;
		XP_AUTO_FREE char *path = xp_pe_read_string(pe, entry.rva + sizeof(record));

		if (path && *base_name(path))
			return format_pdb_key(&record, base_name(path));
	}
	return NULL;
}

char *xp_pe_file_key(const struct xp_pe_header *header, const char *name)
{
	return xp_format("%s/%08X%x", name, header->timestamp, header->size);
}
