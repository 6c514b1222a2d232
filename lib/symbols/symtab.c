// SPDX-License-Identifier: GPL-3.0-or-later
// Turning a list of symbols into ranges of code that each have one name.
#include "lib/symbols/symtab.h"

#include <string.h>

#define PAGE_BYTES 4096
#define MAX_NAME_BYTES (512 * 1024 * 1024)
// No function is this long, so a symbol with no other so near is the last before a gap.
#define MAX_UNSIZED_BYTES (1024 * 1024)

struct entry {
	uint64_t address;
	uint32_t size;
	uint32_t name, module; // offsets into the names; 0 is none
	char type;
};

/** Where an entry's name applies. A symbol with another inside it has two. */
struct range {
	uint64_t start;
	uint32_t size;
	uint32_t entry;
};

struct xp_symtab {
	XP_ARRAY(struct entry) entries;
	XP_ARRAY(struct range) ranges;
	XP_ARRAY(char) names;
	uint32_t last_module;
	bool overflowed;
};

struct xp_symtab *xp_symtab_new(void)
{
	struct xp_symtab *table = xp_alloc(1, sizeof(*table));

	XP_PUSH(&table->names, '\0');
	return table;
}

void xp_symtab_drop(struct xp_symtab **table)
{
	if (!*table)
		return;
	free((*table)->entries.items);
	free((*table)->ranges.items);
	free((*table)->names.items);
	free(XP_TAKE(*table));
}

static uint32_t store_name(struct xp_symtab *table, const char *name)
{
	const size_t offset = table->names.count, size = strlen(name) + 1;

	memcpy(XP_EXTEND(&table->names, size), name, size);
	return offset;
}

void xp_symtab_add(struct xp_symtab *table, uint64_t address, uint64_t size, char type,
                   const char *name, const char *module)
{
	if (table->entries.count == XP_MAX_SYMBOLS || table->names.count > MAX_NAME_BYTES) {
		table->overflowed = true;
		return;
	}
	if (module && strcmp(module, table->names.items + table->last_module))
		table->last_module = store_name(table, module);
	XP_PUSH(&table->entries,
	        (struct entry){ address, XP_MIN(size, UINT32_MAX), store_name(table, name),
	                        module ? table->last_module : 0, type });
}

// By radix, since qsort() would take most of the time that a kernel needs to load.
static void sort_entries(struct xp_symtab *table)
{
	const size_t count = table->entries.count;
	struct entry *from = table->entries.items;
	uint64_t varying = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= from[i].address ^ from[0].address;
		sorted &= from[i].address >= from[i - 1].address;
	}
	if (sorted)
		return;
	struct entry *to = xp_alloc(count, sizeof(*to));

	for (int shift = 0; shift < 64; shift += 11) {
		uint32_t next[2048 + 1] = { 0 };
		struct entry *const filled = to;

		if (!(varying >> shift & 2047))
			continue;
		for (size_t i = 0; i < count; i++)
			next[(from[i].address >> shift & 2047) + 1]++;
		for (size_t i = 1; i < XP_COUNT(next); i++)
			next[i] += next[i - 1];
		for (size_t i = 0; i < count; i++)
			to[next[from[i].address >> shift & 2047]++] = from[i];
		to = from;
		from = filled;
	}
	free(to);
	table->entries.items = from;
	table->entries.capacity = count;
}

// Linker scripts put marks at the edges of code, with the type of code. Xen's
// dom_crash_sync_extable and Linux's .E_copy count too: the nameless fixups of other functions
// follow them.
static bool is_mark(const char *name)
{
	static const char *const whole[] = { "_text",       "_stext",       "_etext",
		                             "_stextentry", "_etextentry",  "_sinittext",
		                             "_einittext",  "__init_begin", "__etext" };
	static const char *const endings[] = { "_text_start", "_text_end", "_thunk_start",
		                               "_thunk_end" };

	if (name[0] == 'd')
		return !strcmp(name, "dom_crash_sync_extable");
	if (name[0] != '_')
		return !name[0] ||
		       (name[0] == '.' && (strstr(name, "text") || !strcmp(name, ".E_copy")));
	if (!strncmp(name, "__2M_", 5))
		return true;
	const char *last = strrchr(name, '_');

	if (last - name <= 6)
		for (size_t i = 0; i < XP_COUNT(whole); i++)
			if (name[1] == whole[i][1] && !strcmp(name, whole[i]))
				return true;
	if (name[1] == '_' && (!strcmp(last, "_start") || !strcmp(last, "_end")))
		for (size_t i = 0; i < XP_COUNT(endings); i++) {
			const char *found = strstr(name, endings[i]);

			if (found && !found[strlen(endings[i])])
				return true;
		}
	return false;
}

static const char *name_of(const struct xp_symtab *table, const struct entry *entry)
{
	return table->names.items + entry->name;
}

static bool is_hypercall_page(const char *name)
{
	return name[0] == 'h' && !strcmp(name, "hypercall_page");
}

// From global to local, or 0 for what is not code.
static int binding_rank(char type)
{
	return type == 'T' || type == 'i' ? 3 : type == 'W' || type == 'w' ? 2 : type == 't';
}

// Sizes and order play no part, so that an ELF file and its kallsyms make the same choice.
static bool is_better_alias(const struct xp_symtab *table, const struct entry *a,
                            const struct entry *b)
{
	const char *first = name_of(table, a), *second = name_of(table, b);

	if (is_hypercall_page(first) || is_hypercall_page(second))
		return is_hypercall_page(first);
	if (strspn(first, "_") != strspn(second, "_"))
		return strspn(first, "_") < strspn(second, "_");
	if (binding_rank(a->type) != binding_rank(b->type))
		return binding_rank(a->type) > binding_rank(b->type);
	if (strlen(first) != strlen(second))
		return strlen(first) < strlen(second);
	return strcmp(first, second) < 0;
}

/** The best code symbol among those at *@next's address, with their greatest size, or NULL. */
static struct entry *take_aliases(struct xp_symtab *table, struct entry **next)
{
	const struct entry *const end = table->entries.items + table->entries.count;
	const uint64_t address = (*next)->address;
	struct entry *best = NULL, *entry;
	uint32_t size = 0;

	for (entry = *next; entry < end && entry->address == address; entry++) {
		const char *name = name_of(table, entry);

		if (is_hypercall_page(name))
			entry->size = PAGE_BYTES;
		else if (!binding_rank(entry->type) || is_mark(name))
			continue;
		size = XP_MAX(size, entry->size);
		if (!best || is_better_alias(table, entry, best))
			best = entry;
	}
	*next = entry;
	if (best)
		best->size = XP_MIN(size, ~address);
	return best;
}

static uint64_t end_of(const struct entry *entry)
{
	return entry->address + entry->size;
}

static uint32_t size_up_to(const struct xp_symtab *table, const struct entry *entry,
                           const struct entry *next)
{
	const uint64_t distance = next->address - entry->address;
	const char *names = table->names.items;

	// Xen's fixups start somewhere before this label, so where the last function ends is
	// unknown.
	if (strstr(name_of(table, next), "domain_crash_page_fault_6x8"))
		return 0;
	// A module's code is whole pages, and what follows it may be anybody's.
	if (distance > MAX_UNSIZED_BYTES ||
	    (entry->module &&
	     (!binding_rank(next->type) || strcmp(names + entry->module, names + next->module))))
		return XP_MIN(distance, PAGE_BYTES - entry->address % PAGE_BYTES);
	return distance;
}

static void add_range(struct xp_symtab *table, const struct entry *entry, uint64_t start,
                      uint64_t end)
{
	if (start < end)
		XP_PUSH(&table->ranges,
		        (struct range){ start, end - start, entry - table->entries.items });
}

void xp_symtab_finish(struct xp_symtab *table)
{
	// The code of a symbol that was left out would take the name of the one before it.
	if (table->overflowed || !table->entries.count)
		return;
	sort_entries(table);
	struct entry *next = table->entries.items, *const end = next + table->entries.count;
	const struct entry *outer = NULL; // the sized symbol that we are within
	bool in_hypercall_page = false;

	while (next < end) {
		const uint64_t start = next->address;
		struct entry *entry = take_aliases(table, &next);
		const uint64_t limit = next < end ? next->address : UINT64_MAX;
		uint64_t named = start;

		if (outer && start >= end_of(outer))
			outer = NULL;
		if (entry && !outer && entry->size) {
			outer = entry;
			in_hypercall_page = is_hypercall_page(name_of(table, entry));
		} else if (entry && !(outer && in_hypercall_page)) {
			if (!entry->size && outer)
				entry->size = XP_MIN(limit, end_of(outer)) - start;
			else if (!entry->size && next < end)
				entry->size = size_up_to(table, entry, next);
			named = XP_MIN(limit, end_of(entry));
			add_range(table, entry, start, named);
		}
		if (outer)
			add_range(table, outer, named, XP_MIN(limit, end_of(outer)));
	}
}

size_t xp_symtab_count(const struct xp_symtab *table)
{
	return table->ranges.count;
}

/** The last range that starts at or below @address, or else the first; NULL if there is none. */
static inline const struct range *find_range(const struct xp_symtab *table, uint64_t address)
{
	const struct range *found = table->ranges.items;

	for (size_t count = table->ranges.count; count > 1; count -= count / 2)
		if (found[count / 2].start <= address)
			found += count / 2;
	return found;
}

uint64_t xp_symtab_end_below(const struct xp_symtab *table, uint64_t limit)
{
	const struct range *found = find_range(table, limit - 1);

	return found && found->start < limit ? XP_MIN(found->start + found->size, limit) : 0;
}

bool xp_symtab_lookup(const struct xp_symtab *table, uint64_t address, struct xp_symbol *out)
{
	const struct range *found = find_range(table, address);

	if (!found || address - found->start >= found->size)
		return false;
	const struct entry *entry = &table->entries.items[found->entry];

	*out = (struct xp_symbol){ name_of(table, entry),
		                   entry->module ? table->names.items + entry->module : NULL,
		                   entry->address, entry->size };
	return true;
}

uint64_t xp_symtab_find(const struct xp_symtab *table, const char *name)
{
	for (size_t i = 0; i < table->entries.count; i++) {
		const char *candidate = name_of(table, &table->entries.items[i]);

		if (candidate[0] == name[0] && !strcmp(candidate, name))
			return table->entries.items[i].address;
	}
	return 0;
}
