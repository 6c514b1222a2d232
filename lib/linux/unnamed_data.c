// SPDX-License-Identifier: GPL-3.0-or-later
// Each search proposes places, and takes one only if what is there has the right shape.
#include "lib/linux/unnamed_data.h"

#include <ctype.h>
#include <elf.h>
#include <linux/btf.h>
#include <string.h>

#include "lib/arch/registry.h"

#define BUILD_ID_NOTE_BYTES 36
#define MAX_EXPORTS 65536
#define MAX_EXPORT_NAME_BYTES 512
#define MAX_EXPORT_DISTANCE (2 * 1024 * 1024) // from the first entry to the last name
#define MAX_ANCHORS 8
#define MAX_FUNCTION_BYTES 16384
#define MAX_MENTIONS 256
#define MAX_ORC_IP_BYTES (16 * 1024 * 1024)

struct mentions {
	size_t count;
	uint64_t addresses[MAX_MENTIONS];
};

static void add(struct xp_symtab *found, const char *name, uint64_t address)
{
	if (address)
		xp_symtab_add(found, address, 0, 'd', name, NULL);
}

/** The next @text in @section from *@offset on, which moves to it. */
static bool find_bytes(const struct xp_section *section, size_t *offset, const void *text,
                       size_t size)
{
	const uint8_t *at = *offset < section->size ? memmem(section->bytes + *offset,
	                                                     section->size - *offset, text, size)
	                                            : NULL;

	if (at)
		*offset = at - section->bytes;
	return at;
}

uint64_t xp_find_banner(const struct xp_section *rodata)
{
	static const char start[] = "Linux version ";
	uint64_t last = 0;

	for (size_t at = 0; find_bytes(rodata, &at, start, strlen(start)); at++)
		if (at + strlen(start) < rodata->size && isdigit(rodata->bytes[at + strlen(start)]))
			last = rodata->address + at;
	return last;
}

/** The kernel's own note follows those of its vDSOs. */
static void find_note(const struct xp_section *section, struct xp_symtab *found)
{
	const struct {
		Elf64_Nhdr header;
		char name[4];
	} start = { .header = { .n_namesz = 4, .n_descsz = 20, .n_type = NT_GNU_BUILD_ID },
		    .name = ELF_NOTE_GNU };
	uint64_t last = 0;

	for (size_t at = 0; find_bytes(section, &at, &start, sizeof(start)); at++)
		last = section->address + at;
	add(found, "__start_notes", last);
	add(found, "__stop_notes", last ? last + BUILD_ID_NOTE_BYTES : 0);
}

/** A BPF program that is built in has small BTF of its own, so this takes the largest. */
static void find_btf(const struct xp_section *rodata, struct xp_symtab *found)
{
	const struct btf_header start = { .magic = BTF_MAGIC, .version = BTF_VERSION };
	uint64_t address = 0, largest = 256 * 1024;

	for (size_t at = 0; find_bytes(rodata, &at, &start, offsetof(struct btf_header, hdr_len));
	     at++) {
		struct btf_header header = { 0 };

		memcpy(&header, rodata->bytes + at, XP_MIN(sizeof(header), rodata->size - at));
		const uint64_t size = (uint64_t)header.hdr_len + header.str_off + header.str_len;

		if (header.hdr_len < 256 && !header.type_off && size > largest &&
		    size <= rodata->size - at) {
			address = rodata->address + at;
			largest = size;
		}
	}
	add(found, "__start_BTF", address);
	add(found, "__stop_BTF", address ? address + largest : 0);
}

/** Where the 32-bit relative pointer at @offset leads, as an offset too. */
static uint64_t follow(const struct xp_section *rodata, size_t offset)
{
	int32_t distance;

	memcpy(&distance, rodata->bytes + offset, sizeof(distance));
	return offset + distance;
}

/** The name, if a struct kernel_symbol is at @offset: pointers to a value and to its name. */
static const char *export_at(const struct xp_section *rodata, size_t offset)
{
	if (offset > rodata->size - 8)
		return NULL;
	const uint64_t at = follow(rodata, offset + 4);

	// The linker makes one name the end of another where it can, so no NUL need precede it.
	if (at <= offset + 12 || at - offset > MAX_EXPORT_DISTANCE || at >= rodata->size)
		return NULL;
	const char *name = (const char *)rodata->bytes + at;

	return (isalpha((uint8_t)*name) || *name == '_') &&
	                       memchr(name, 0, XP_MIN(rodata->size - at, MAX_EXPORT_NAME_BYTES))
	               ? name
	               : NULL;
}

/** Add the variables among the exports around the one at @offset. */
static bool add_exports(const struct xp_section *rodata, const struct xp_kernel_code *code,
                        size_t offset, struct xp_symtab *found)
{
	// They have had a third pointer, to a namespace, since 5.4.
	const size_t size =
		export_at(rodata, offset + 12) && export_at(rodata, offset + 24) ? 12 : 8;
	const char *name;

	if (!export_at(rodata, offset + size))
		return false;
	for (size_t i = 0; i < MAX_EXPORTS && export_at(rodata, offset - size); i++)
		offset -= size;
	for (size_t i = 0; i < MAX_EXPORTS && (name = export_at(rodata, offset)); i++) {
		const uint64_t address = rodata->address + follow(rodata, offset);

		if (!xp_kernel_code_is_built_in(code, address))
			add(found, name, address);
		offset += size;
	}
	return true;
}

/** Every kernel exports init_task, and the table lies just before its names. */
static void find_exports(const struct xp_section *rodata, const struct xp_kernel_code *code,
                         struct xp_symtab *found)
{
	static const char anchor[] = "\0init_task";
	size_t name = 0;

	for (int i = 0; i < MAX_ANCHORS && find_bytes(rodata, &name, anchor, sizeof(anchor)); i++) {
		name++;
		for (size_t at = name & -4; at >= 4 && name - at < MAX_EXPORT_DISTANCE; at -= 4)
			if (follow(rodata, at) == name && add_exports(rodata, code, at - 4, found))
				return;
	}
}

void xp_find_in_rodata(const struct xp_section *rodata, const struct xp_kernel_code *code,
                       struct xp_symtab *found)
{
	add(found, "linux_banner", xp_find_banner(rodata));
	find_note(rodata, found);
	find_btf(rodata, found);
	find_exports(rodata, code, found);
}

/** Add what may be addresses of the kernel's data in the code of @function. */
static void add_mentions(const struct xp_kernel_space *space, const struct xp_kernel_code *code,
                         const char *function, struct mentions *mentions)
{
	const struct xp_symbol symbol = xp_kernel_code_function(code, function);
	const uint64_t start = code->text + code->text_size;
	XP_AUTO_FREE uint8_t *bytes =
		xp_kernel_copy(space, symbol.address, symbol.size, MAX_FUNCTION_BYTES);

	for (size_t i = 0; bytes && i + XP_OPERAND_BYTES <= symbol.size; i++) {
		uint64_t addresses[XP_OPERAND_MEANINGS];

		xp_host_arch->decode_operand(bytes + i, symbol.address + i, addresses);
		// The data lies between the text and the init text.
		for (size_t k = 0; k < XP_OPERAND_MEANINGS && mentions->count < MAX_MENTIONS; k++)
			if (addresses[k] >= start && addresses[k] < code->init_text)
				mentions->addresses[mentions->count++] = addresses[k];
	}
}

static bool is_list_head(const struct xp_kernel_space *space, uint64_t address)
{
	return address % 8 == 0 &&
	       xp_kernel_word(space, xp_kernel_word(space, address) + 8) == address &&
	       xp_kernel_word(space, xp_kernel_word(space, address + 8)) == address;
}

/** The one list that @function uses, or 0. */
static uint64_t find_list(const struct xp_kernel_space *space, const struct xp_kernel_code *code,
                          const char *function)
{
	struct mentions mentions = { 0 };
	uint64_t list = 0;

	add_mentions(space, code, function, &mentions);
	for (size_t i = 0; i < mentions.count; i++) {
		if (mentions.addresses[i] == list || !is_list_head(space, mentions.addresses[i]))
			continue;
		if (list)
			return 0;
		list = mentions.addresses[i];
	}
	return list;
}

/** The code that the word at @address is for, if it is in .orc_unwind_ip. */
static uint64_t orc_ip(const struct xp_kernel_space *space, uint64_t address)
{
	int32_t distance;

	return address % 4 == 0 && xp_kernel_read(space, address, &distance, sizeof(distance))
	               ? address + distance
	               : 0;
}

/** Whether .orc_unwind_ip ends at @address. Its last words are for the init and exit text. */
static bool ends_orc_ips(const struct xp_kernel_space *space, const struct xp_kernel_code *code,
                         uint64_t address)
{
	const uint64_t last = orc_ip(space, address - 4), before = orc_ip(space, address - 8);

	return before >= code->init_text && last >= before && last - before < XP_PAGE_BYTES &&
	       last - code->init_text < MAX_ORC_IP_BYTES && orc_ip(space, address) < last;
}

static void find_orc(const struct xp_kernel_space *space, const struct xp_kernel_code *code,
                     struct xp_symtab *found)
{
	static const char *const users[] = { "orc_find", "orc_find.part.0", "unwind_next_frame" };
	struct mentions mentions = { 0 };
	uint64_t start = 0;

	for (size_t i = 0; i < XP_COUNT(users); i++)
		add_mentions(space, code, users[i], &mentions);
	for (size_t i = 0; i < mentions.count && !start; i++)
		if (orc_ip(space, mentions.addresses[i]) - code->text < XP_PAGE_BYTES &&
		    orc_ip(space, mentions.addresses[i] + 4) - code->text < 4 * XP_PAGE_BYTES)
			start = mentions.addresses[i];
	uint64_t stop = 0, entries = 0;

	for (size_t i = 0; i < mentions.count && start && !stop; i++)
		if (mentions.addresses[i] - start < MAX_ORC_IP_BYTES &&
		    ends_orc_ips(space, code, mentions.addresses[i]))
			stop = mentions.addresses[i];
	// The entries follow, before 5.1 at a multiple of their size.
	for (size_t i = 0; i < mentions.count && stop; i++)
		if (mentions.addresses[i] - stop < XP_ORC_ENTRY_BYTES)
			entries = XP_MAX(entries, mentions.addresses[i]);
	add(found, "__start_orc_unwind_ip", start);
	add(found, "__stop_orc_unwind_ip", stop);
	add(found, "__start_orc_unwind", entries);
}

/** Before 5.5 the kernel's notes follow its text. */
static void find_note_after_text(const struct xp_kernel_space *space,
                                 const struct xp_kernel_code *code, struct xp_symtab *found)
{
	const uint64_t end = code->text + code->text_size;
	XP_AUTO_FREE uint8_t *bytes = xp_kernel_copy(space, end, XP_PAGE_BYTES, XP_PAGE_BYTES);
	struct xp_guest_page page;

	// Later kernels free what follows the text.
	if (bytes && xp_guest_translate(space->memory, space->root, end + XP_PAGE_BYTES, &page) &&
	    !page.writable)
		find_note(&(struct xp_section){ .address = end,
		                                .size = XP_PAGE_BYTES,
		                                .bytes = bytes },
		          found);
}

void xp_find_by_code(const struct xp_kernel_space *space, const struct xp_kernel_code *code,
                     struct xp_symtab *found)
{
	find_note_after_text(space, code, found);
	find_orc(space, code, found);
	add(found, "modules", find_list(space, code, "module_get_kallsym"));
	add(found, "bpf_kallsyms", find_list(space, code, "bpf_get_kallsym"));
}
