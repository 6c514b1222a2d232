// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file's headers, and the way to its tables by whichever of those can be read.
#include "lib/image/partial_elf.h"

#include <string.h>

#define MAX_SEGMENTS 128
#define MAX_SECTIONS 512
#define MAX_NOTES 32
#define MAX_DYNAMIC_TAGS 1024
#define MAX_HASH_STEPS 1024
#define MAX_SECTION_BYTES (32 << 20)
#define MAX_SECTION_NAME_BYTES 32

static bool read_header(struct xp_partial_elf *elf)
{
	Elf32_Ehdr narrow;

	if (!elf->read(elf->context, 0, &elf->header, sizeof(elf->header)) ||
	    memcmp(elf->header.e_ident, ELFMAG, SELFMAG) ||
	    elf->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	elf->is_64_bit = elf->header.e_ident[EI_CLASS] == ELFCLASS64;
	if (elf->is_64_bit)
		return true;
	memcpy(&narrow, &elf->header, sizeof(narrow));
	elf->header = (Elf64_Ehdr){ .e_entry = narrow.e_entry,
		                    .e_phoff = narrow.e_phoff,
		                    .e_shoff = narrow.e_shoff,
		                    .e_phnum = narrow.e_phnum,
		                    .e_shnum = narrow.e_shnum,
		                    .e_shstrndx = narrow.e_shstrndx };
	return true;
}

static bool read_segment(const struct xp_partial_elf *elf, size_t index, Elf64_Phdr *out)
{
	const uint64_t table = elf->header.e_phoff;
	Elf32_Phdr narrow;

	if (elf->is_64_bit)
		return elf->read(elf->context, table + index * sizeof(*out), out, sizeof(*out));
	if (!elf->read(elf->context, table + index * sizeof(narrow), &narrow, sizeof(narrow)))
		return false;
	*out = (Elf64_Phdr){ .p_type = narrow.p_type,
		             .p_flags = narrow.p_flags,
		             .p_offset = narrow.p_offset,
		             .p_vaddr = narrow.p_vaddr,
		             .p_filesz = narrow.p_filesz,
		             .p_align = narrow.p_align };
	return true;
}

static bool read_section(const struct xp_partial_elf *elf, size_t index, Elf64_Shdr *out)
{
	const uint64_t table = elf->header.e_shoff;
	Elf32_Shdr narrow;

	if (elf->is_64_bit)
		return elf->read(elf->context, table + index * sizeof(*out), out, sizeof(*out));
	if (!elf->read(elf->context, table + index * sizeof(narrow), &narrow, sizeof(narrow)))
		return false;
	*out = (Elf64_Shdr){ .sh_name = narrow.sh_name,
		             .sh_type = narrow.sh_type,
		             .sh_flags = narrow.sh_flags,
		             .sh_addr = narrow.sh_addr,
		             .sh_offset = narrow.sh_offset,
		             .sh_size = narrow.sh_size,
		             .sh_link = narrow.sh_link };
	return true;
}

size_t xp_partial_elf_symbol_size(const struct xp_partial_elf *elf)
{
	return elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

bool xp_partial_elf_read_symbols(const struct xp_partial_elf *elf, uint64_t offset, size_t count,
                                 Elf64_Sym *out)
{
	Elf32_Sym narrow;

	if (!elf->read(elf->context, offset, out, count * xp_partial_elf_symbol_size(elf)))
		return false;
	// In place, so from the end.
	while (!elf->is_64_bit && count--) {
		memcpy(&narrow, (const uint8_t *)out + count * sizeof(narrow), sizeof(narrow));
		out[count] = (Elf64_Sym){ .st_name = narrow.st_name,
			                  .st_info = narrow.st_info,
			                  .st_shndx = narrow.st_shndx,
			                  .st_value = narrow.st_value,
			                  .st_size = narrow.st_size };
	}
	return true;
}

static void find_build_id(struct xp_partial_elf *elf, const Elf64_Phdr *notes)
{
	const uint64_t mask = notes->p_align == 8 ? 7 : 3;
	uint8_t id[XP_MAX_BUILD_ID_BYTES];
	struct {
		Elf64_Nhdr head; // the same in a 32-bit file
		char name[sizeof(ELF_NOTE_GNU)];
	} note;

	for (uint64_t at = 0, i = 0; i < MAX_NOTES && at + sizeof(note) <= notes->p_filesz; i++) {
		if (!elf->read(elf->context, notes->p_offset + at, &note, sizeof(note)))
			return;
		const size_t size = note.head.n_descsz;

		at = (at + sizeof(note.head) + note.head.n_namesz + mask) & ~mask;
		if (note.head.n_type == NT_GNU_BUILD_ID &&
		    note.head.n_namesz == sizeof(note.name) &&
		    !memcmp(note.name, ELF_NOTE_GNU, sizeof(note.name)) && size <= sizeof(id) &&
		    elf->read(elf->context, notes->p_offset + at, id, size)) {
			XP_AUTO_FREE char *text = xp_hex(id, size);

			memcpy(elf->build_id, text, 2 * size + 1);
			return;
		}
		at = (at + size + mask) & ~mask;
	}
}

static bool read_segments(struct xp_partial_elf *elf)
{
	if (!read_header(elf) || !elf->header.e_phnum || elf->header.e_phnum > MAX_SEGMENTS)
		return false;
	XP_AUTO_FREE Elf64_Phdr *segments = xp_alloc(elf->header.e_phnum, sizeof(*segments));

	for (size_t i = 0; i < elf->header.e_phnum; i++)
		if (!read_segment(elf, i, &segments[i]))
			return false;
	elf->segments = XP_TAKE(segments);
	elf->nr_segments = elf->header.e_phnum;
	return true;
}

bool xp_partial_elf_update(struct xp_partial_elf *elf)
{
	if (!elf->segments && !read_segments(elf))
		return false;
	for (size_t i = 0; i < elf->nr_segments && !*elf->build_id; i++)
		if (elf->segments[i].p_type == PT_NOTE)
			find_build_id(elf, &elf->segments[i]);
	return true;
}

bool xp_partial_elf_read_sections(struct xp_partial_elf *elf)
{
	const size_t count = elf->header.e_shnum;

	if (elf->sections || !elf->segments || !count || count > MAX_SECTIONS)
		return elf->sections;
	XP_AUTO_FREE Elf64_Shdr *sections = xp_alloc(count, sizeof(*sections));

	for (size_t i = 0; i < count; i++)
		if (!read_section(elf, i, &sections[i]))
			return false;
	elf->sections = XP_TAKE(sections);
	elf->nr_sections = count;
	return true;
}

void xp_partial_elf_clear(struct xp_partial_elf *elf)
{
	free(XP_TAKE(elf->segments));
	free(XP_TAKE(elf->sections));
	elf->nr_segments = elf->nr_sections = 0;
}

const Elf64_Phdr *xp_partial_elf_code_at_offset(const struct xp_partial_elf *elf, uint64_t offset)
{
	for (size_t i = 0; i < elf->nr_segments; i++)
		if (xp_segment_is_code(&elf->segments[i]) &&
		    offset - elf->segments[i].p_offset < elf->segments[i].p_filesz)
			return &elf->segments[i];
	return NULL;
}

static const Elf64_Phdr *segment_of_type(const struct xp_partial_elf *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->nr_segments; i++)
		if (elf->segments[i].p_type == type)
			return &elf->segments[i];
	return NULL;
}

/** Where in the file the @size bytes that are loaded at @address come from. */
static bool offset_of(const struct xp_partial_elf *elf, uint64_t address, uint64_t size,
                      uint64_t *offset)
{
	for (size_t i = 0; i < elf->nr_segments; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		const uint64_t within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
		    size <= segment->p_filesz - within) {
			*offset = segment->p_offset + within;
			return true;
		}
	}
	return false;
}

bool xp_partial_elf_read(const struct xp_partial_elf *elf, uint64_t address, void *bytes,
                         size_t size)
{
	uint64_t offset;

	return offset_of(elf, address, size, &offset) &&
	       elf->read(elf->context, offset, bytes, size);
}

static const Elf64_Shdr *section_of_name(struct xp_partial_elf *elf, const char *name)
{
	const size_t size = strlen(name) + 1;
	char found[MAX_SECTION_NAME_BYTES];

	if (size > sizeof(found) || !xp_partial_elf_read_sections(elf) ||
	    elf->header.e_shstrndx >= elf->nr_sections)
		return NULL;
	const uint64_t names = elf->sections[elf->header.e_shstrndx].sh_offset;

	for (size_t i = 0; i < elf->nr_sections; i++)
		if (elf->read(elf->context, names + elf->sections[i].sh_name, found, size) &&
		    !memcmp(found, name, size))
			return &elf->sections[i];
	return NULL;
}

bool xp_partial_elf_copy_section(struct xp_partial_elf *elf, const char *name, uint8_t *bytes,
                                 struct xp_section *out)
{
	const Elf64_Phdr *index =
		strcmp(name, ".eh_frame_hdr") ? NULL : segment_of_type(elf, PT_GNU_EH_FRAME);
	const Elf64_Shdr *section = index ? NULL : section_of_name(elf, name);

	if (index)
		*out = (struct xp_section){ .address = index->p_vaddr, .size = index->p_filesz };
	else if (section && section->sh_type != SHT_NOBITS && !(section->sh_flags & SHF_COMPRESSED))
		*out = (struct xp_section){ .address = section->sh_addr, .size = section->sh_size };
	else
		return false;
	out->bytes = bytes;
	return out->size <= MAX_SECTION_BYTES &&
	       (!bytes || elf->read(elf->context, index ? index->p_offset : section->sh_offset,
	                            bytes, out->size));
}

static bool read_dynamic(struct xp_partial_elf *elf, xp_bytes_reader *read, void *context,
                         uint64_t from, uint64_t bias)
{
	const size_t word = elf->is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t);
	struct xp_dynamic_tables tables = { 0 };

	for (size_t i = 0; i < MAX_DYNAMIC_TAGS && !elf->has_dynamic; i++, from += 2 * word) {
		uint64_t tag = 0, value = 0;

		if (!read(context, from, &tag, word) || !read(context, from + word, &value, word))
			return false;
		// glibc relocates these, and musl does not.
		const uint64_t address = value >= bias ? value - bias : value;

		if (tag == DT_SYMTAB)
			tables.symbols = address;
		else if (tag == DT_STRTAB)
			tables.strings = address;
		else if (tag == DT_HASH)
			tables.hash = address;
		else if (tag == DT_GNU_HASH)
			tables.gnu_hash = address;
		else if (tag == DT_STRSZ)
			tables.strings_size = value;
		if (tag == DT_NULL) {
			elf->dynamic = tables;
			elf->has_dynamic = true;
		}
	}
	return elf->has_dynamic;
}

static bool read_own_dynamic(struct xp_partial_elf *elf)
{
	const Elf64_Phdr *dynamic = segment_of_type(elf, PT_DYNAMIC);

	return dynamic && read_dynamic(elf, elf->read, elf->context, dynamic->p_offset, 0);
}

bool xp_partial_elf_lacks_dynamic(struct xp_partial_elf *elf)
{
	return !elf->has_dynamic && segment_of_type(elf, PT_DYNAMIC) && !read_own_dynamic(elf);
}

bool xp_partial_elf_take_dynamic(struct xp_partial_elf *elf, xp_bytes_reader *read_process,
                                 void *context, uint64_t bias)
{
	const Elf64_Phdr *dynamic = segment_of_type(elf, PT_DYNAMIC);

	return dynamic && xp_partial_elf_lacks_dynamic(elf) &&
	       read_dynamic(elf, read_process, context, dynamic->p_vaddr + bias, bias);
}

/** Symbols are in order of their buckets, so the last is at the end of the last chain. */
static bool count_by_gnu_hash(const struct xp_partial_elf *elf, uint64_t address, uint64_t *count)
{
	struct {
		uint32_t nr_buckets, first_symbol, nr_filters, shift;
	} head;
	uint32_t symbol = 0, hash = 0;

	if (!address || !xp_partial_elf_read(elf, address, &head, sizeof(head)))
		return false;
	const uint64_t chains = address + sizeof(head) +
	                        (uint64_t)head.nr_filters * (elf->is_64_bit ? 8 : 4) +
	                        (uint64_t)head.nr_buckets * sizeof(symbol);

	for (size_t i = 1; !symbol && i <= XP_MIN(head.nr_buckets, MAX_HASH_STEPS); i++)
		if (!xp_partial_elf_read(elf, chains - i * sizeof(symbol), &symbol, sizeof(symbol)))
			return false;
	*count = symbol;
	for (size_t i = 0; symbol && !(hash & 1) && i < MAX_HASH_STEPS; i++)
		if (!xp_partial_elf_read(elf,
		                         chains + ((*count)++ - head.first_symbol) * sizeof(hash),
		                         &hash, sizeof(hash)))
			return false;
	return true;
}

static bool count_by_hash(const struct xp_partial_elf *elf, uint64_t address, uint64_t *count)
{
	uint32_t head[2]; // the numbers of buckets and of symbols

	if (!address || !xp_partial_elf_read(elf, address, head, sizeof(head)))
		return false;
	*count = head[1];
	return true;
}

static bool find_by_dynamic(struct xp_partial_elf *elf, struct xp_symbol_table_place *out)
{
	const struct xp_dynamic_tables *tables = &elf->dynamic;

	if (!read_own_dynamic(elf) || !tables->symbols || !tables->strings ||
	    (!count_by_hash(elf, tables->hash, &out->count) &&
	     !count_by_gnu_hash(elf, tables->gnu_hash, &out->count)))
		return false;
	out->strings_size = tables->strings_size;
	return offset_of(elf, tables->symbols, out->count * xp_partial_elf_symbol_size(elf),
	                 &out->offset) &&
	       offset_of(elf, tables->strings, tables->strings_size, &out->strings);
}

bool xp_partial_elf_find_symbols(struct xp_partial_elf *elf, uint32_t type,
                                 struct xp_symbol_table_place *out)
{
	xp_partial_elf_read_sections(elf);
	for (size_t i = 0; i < elf->nr_sections; i++) {
		const Elf64_Shdr *section = &elf->sections[i];

		if (section->sh_type != type || section->sh_link >= elf->nr_sections)
			continue;
		*out = (struct xp_symbol_table_place){
			.offset = section->sh_offset,
			.count = section->sh_size / xp_partial_elf_symbol_size(elf),
			.strings = elf->sections[section->sh_link].sh_offset,
			.strings_size = elf->sections[section->sh_link].sh_size,
		};
		return true;
	}
	return type == SHT_DYNSYM && find_by_dynamic(elf, out);
}
