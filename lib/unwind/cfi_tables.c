// SPDX-License-Identifier: GPL-3.0-or-later
// Giving libdw one FDE at a time. It evaluates CFI only from an ELF file, so each gets a header.
#include "lib/unwind/cfi_tables.h"

#include <dwarf.h>
#include <string.h>

#include "lib/arch/registry.h"
#include "lib/util/sort.h"

#define MAX_OPEN 8
#define MAX_KEPT_BYTES (512 << 10)
#define NAMES "\0.eh_frame"

/** An FDE that was read. It is kept, as its source may be slow, or lose it. */
struct function {
	uint64_t start, eh_frame_address;
	uint32_t size;
	uint32_t offset, eh_frame_size; // in the kept bytes
	uint32_t spans;                 // the first of its list, counting from 1
};

/** A row holds from its address for @size bytes. */
struct span {
	struct xp_cfi_row row;
	uint32_t size, next;
};

/** An FDE that libdw has open. */
struct open_function {
	uint64_t start;
	char *file;
	Elf *elf;
	Dwarf_CFI *rules;
};

struct xp_cfi_tables {
	struct xp_cfi_entries *entries;
	XP_ARRAY(struct function) functions; // by address
	XP_ARRAY(uint8_t) kept;
	XP_ARRAY(struct span) spans;
	struct open_function open[MAX_OPEN];
	unsigned int nr_opened;
};

struct file_head {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3]; // the null section, the names and .eh_frame
	char names[16];
};

struct xp_cfi_tables *xp_cfi_tables_new(const struct xp_cfi_source *source)
{
	struct xp_cfi_tables *tables = xp_alloc(1, sizeof(*tables));

	elf_version(EV_CURRENT);
	tables->entries = xp_cfi_entries_new(source);
	return tables;
}

static void close_function(struct open_function *open)
{
	dwarf_cfi_end(open->rules);
	elf_end(open->elf);
	free(open->file);
}

void xp_cfi_tables_drop(struct xp_cfi_tables **pointer)
{
	struct xp_cfi_tables *tables = XP_TAKE(*pointer);

	if (!tables)
		return;
	for (size_t i = 0; i < MAX_OPEN; i++)
		close_function(&tables->open[i]);
	xp_cfi_entries_drop(&tables->entries);
	free(tables->functions.items);
	free(tables->kept.items);
	free(tables->spans.items);
	free(tables);
}

static struct function *find_function(struct xp_cfi_tables *tables, uint64_t address)
{
	if (tables->kept.count + tables->spans.count * sizeof(struct span) > MAX_KEPT_BYTES)
		tables->kept.count = tables->spans.count = tables->functions.count = 0;
	const size_t place = xp_count_up_to(tables->functions.items, tables->functions.count,
	                                    sizeof(struct function), address);
	struct function *function = place ? &tables->functions.items[place - 1] : NULL;
	struct xp_fde fde;

	if (function && address - function->start < function->size)
		return function;
	if (!xp_cfi_entries_find(tables->entries, address, &fde) || fde.size > UINT32_MAX)
		return NULL;
	const size_t nr_later = tables->functions.count - place;

	function = XP_EXTEND(&tables->functions, 1) - nr_later;
	if (nr_later)
		memmove(function + 1, function, nr_later * sizeof(*function));
	*function = (struct function){ .start = fde.start,
		                       .size = fde.size,
		                       .eh_frame_address = fde.eh_frame.address,
		                       .offset = tables->kept.count,
		                       .eh_frame_size = fde.eh_frame.size };
	memcpy(XP_EXTEND(&tables->kept, fde.eh_frame.size), fde.eh_frame.bytes, fde.eh_frame.size);
	return function;
}

static struct open_function open_function(const struct xp_cfi_tables *tables,
                                          const struct function *function)
{
	const size_t size = sizeof(struct file_head) + function->eh_frame_size;
	struct file_head *head = xp_alloc(size, 1);

	*head = (struct file_head){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
		                         ELFDATA2LSB, EV_CURRENT },
		            .e_type = ET_DYN,
		            .e_machine = xp_host_arch->elf_machine,
		            .e_version = EV_CURRENT,
		            .e_shoff = offsetof(struct file_head, sections),
		            .e_ehsize = sizeof(Elf64_Ehdr),
		            .e_shentsize = sizeof(Elf64_Shdr),
		            .e_shnum = XP_COUNT(head->sections),
		            .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
		                 .sh_offset = offsetof(struct file_head, names),
		                 .sh_size = sizeof(NAMES) },
		.sections[2] = { .sh_name = 1,
		                 .sh_type = SHT_PROGBITS,
		                 .sh_addr = function->eh_frame_address,
		                 .sh_offset = sizeof(*head),
		                 .sh_size = function->eh_frame_size },
		.names = NAMES,
	};
	memcpy(head + 1, tables->kept.items + function->offset, function->eh_frame_size);
	Elf *elf = elf_memory((char *)head, size);

	return (struct open_function){ .start = function->start,
		                       .file = (char *)head,
		                       .elf = elf,
		                       .rules = dwarf_getcfi_elf(elf) };
}

static Dwarf_Frame *evaluate(struct xp_cfi_tables *tables, const struct function *function,
                             uint64_t address)
{
	struct open_function *open = tables->open;
	Dwarf_Frame *rules;

	while (open < tables->open + MAX_OPEN && !(open->file && open->start == function->start))
		open++;
	if (open == tables->open + MAX_OPEN) {
		open = &tables->open[tables->nr_opened++ % MAX_OPEN];
		close_function(open);
		*open = open_function(tables, function);
	}
	return dwarf_cfi_addrframe(open->rules, address, &rules) ? NULL : rules;
}

Dwarf_Frame *xp_cfi_tables_find(struct xp_cfi_tables *tables, uint64_t address)
{
	const struct function *function = find_function(tables, address);

	return function ? evaluate(tables, function, address) : NULL;
}

static enum xp_cfi_row_kind shorten(Dwarf_Frame *rules, struct xp_cfi_row *row)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	bool is_signal;

	if (dwarf_frame_info(rules, NULL, NULL, &is_signal) != XENPROF_REG_IP ||
	    dwarf_frame_register(rules, XENPROF_REG_IP, room, &ops, &count))
		return XP_ROW_MISSING;
	if (!count)
		return ops ? XP_ROW_OUTERMOST : XP_ROW_MISSING;
	if (is_signal || dwarf_frame_cfa(rules, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_bregx || ops->number >= XENPROF_NR_REGS || ops->number2 > INT32_MAX)
		return XP_ROW_COMPLEX;
	row->cfa_reg = ops->number;
	row->cfa_offset = ops->number2;
	for (size_t i = 0; i < XP_COUNT(xp_cfi_saved_regs); i++) {
		if (dwarf_frame_register(rules, xp_cfi_saved_regs[i], room, &ops, &count))
			return XP_ROW_MISSING;
		if (!count) // libdw calls an untouched RBX undefined
			continue;
		if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa ||
		    ops[1].atom != DW_OP_plus_uconst ||
		    (int16_t)ops[1].number != (int64_t)ops[1].number)
			return XP_ROW_COMPLEX;
		row->saved_at[i] = ops[1].number;
		row->saves |= 1U << i & ~1U;
	}
	return row->saved_at[0] ? XP_ROW_SIMPLE : XP_ROW_COMPLEX;
}

static struct span *span_at(const struct xp_cfi_tables *tables, uint32_t number)
{
	return number ? &tables->spans.items[number - 1] : NULL;
}

/** libdw's start of a row is wrong after DW_CFA_restore_state, so spans grow downwards instead. */
static void keep_span(struct xp_cfi_tables *tables, struct function *function,
                      const struct xp_cfi_row *row, uint64_t end)
{
	struct span *span = span_at(tables, function->spans);

	while (span && span->row.address + span->size != end)
		span = span_at(tables, span->next);
	if (!span) {
		span = XP_EXTEND(&tables->spans, 1);
		span->next = function->spans;
		function->spans = tables->spans.count;
	}
	span->row = *row;
	span->size = end - row->address;
}

void xp_cfi_tables_row(struct xp_cfi_tables *tables, uint64_t address, struct xp_cfi_row *out)
{
	struct function *function = find_function(tables, address);
	const struct span *span = span_at(tables, function ? function->spans : 0);
	Dwarf_Addr end;

	while (span && address - span->row.address >= span->size)
		span = span_at(tables, span->next);
	*out = span ? span->row : (struct xp_cfi_row){ .kind = XP_ROW_MISSING };
	out->address = address;
	XP_AUTO_FREE Dwarf_Frame *rules =
		function && !span ? evaluate(tables, function, address) : NULL;

	if (!rules)
		return;
	out->kind = shorten(rules, out);
	out->is_quick = out->kind == XP_ROW_SIMPLE &&
	                (out->cfa_reg == XENPROF_REG_SP || out->cfa_reg == XENPROF_REG_BP);
	if (dwarf_frame_info(rules, NULL, &end, NULL) >= 0)
		keep_span(tables, function, out, end);
}

bool xp_cfi_tables_function(struct xp_cfi_tables *tables, uint64_t address, uint64_t *start)
{
	const struct function *function = find_function(tables, address);

	if (function)
		*start = function->start;
	return function;
}

void xp_cfi_tables_retry(struct xp_cfi_tables *tables)
{
	xp_cfi_entries_retry(tables->entries);
}
