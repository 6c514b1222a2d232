// SPDX-License-Identifier: GPL-3.0-or-later
// The lists are walked when a sample is in unknown code, from their newest ends. Known code is
// checked once in each batch that has a sample in it, by a few words that change when it goes.
#include "lib/linux/loaded.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/linux/module.h"
#include "lib/util/hash.h"

#define MAX_MODULES 4096
#define MAX_LAYOUT_TRIES 256
#define MAX_PROGRAMS 16384
#define MAX_ENTRIES 65536 // with those that have gone lately
#define MAX_TABLES_BYTES (64 * 1024 * 1024)
#define MIN_FRAMES_FOR_TABLES 1024
#define MAX_WITNESSES 3
#define WITNESS_PAGES 16
#define MISS_BITS 6
#define MAX_PAUSE_NS (5 * XP_NS_PER_S)
#define PREVIOUS 8 // in a struct list_head

// struct bpf_ksym: these, and then its list node. The name was shorter before 6.1.
#define SHORT_NAME_BYTES 128
struct bpf_symbol {
	uint64_t start, end;
	char name[512];
};

enum kind {
	MODULE_TEXT,
	MODULE_INIT,
	BPF_FUNCTION
};

/** One load of some code. */
struct load {
	enum kind kind;
	uint64_t node, start, size, id;
	char name[sizeof(((struct bpf_symbol *)0)->name)];
	uint64_t witnesses[MAX_WITNESSES]; // their addresses, or 0
};

struct entry {
	struct xp_loaded_code code;
	enum kind kind;
	uint64_t node, id;
	uint64_t walk;         // the last that met it
	uint64_t batch;        // the last in which it was confirmed
	uint64_t used;         // the last with a sample in it
	uint64_t confirmed_ns; // it was still there after this time
	bool has_tables;
	size_t table_bytes, nr_witnesses;
	struct witness {
		uint64_t frame, offset, value;
	} witnesses[MAX_WITNESSES];
	char name[];
};

struct xp_loaded_lists {
	const struct xp_guest *guest;
	const struct xp_kernel_space *space;
	struct xp_kernel_code *code;
	uint64_t modules, programs; // the lists' heads, or 0
	struct xp_module_layout layout;
	bool has_layout;
	uint32_t layout_tries;
	int32_t symbol_node, program_symbol, program_id; // offsets, or -1
	uint64_t batch, checked_batch, searched_batch, walk;
	uint64_t latest_ns; // of the samples so far
	bool needs_whole_walk;
	size_t count_at_whole_walk;
	// Some code is on neither list, as seccomp's filters are, so searches for it thin out.
	struct miss {
		uint64_t page, first_ns, next_ns;
	} misses[1 << MISS_BITS];
	XP_ARRAY(struct entry *) found; // new in this walk
};

static struct entry *entry_at(const struct xp_loaded_lists *lists, size_t index)
{
	return (struct entry *)lists->code->loaded.items[index].code;
}

static bool can_read(const struct xp_loaded_lists *lists)
{
	return xp_guest_memory_allowance(lists->space->memory);
}

/** Removal from a list leaves a poison in this pointer. */
static bool is_listed(const struct xp_loaded_lists *lists, uint64_t node)
{
	return xp_kernel_word(lists->space, node + PREVIOUS) >= xp_host_arch->kernel_space;
}

static bool read_module(const struct xp_loaded_lists *lists, uint64_t node, enum kind kind,
                        struct load *out)
{
	struct xp_module module;

	if (!lists->has_layout || !xp_module_read(lists->space, &lists->layout, node, &module))
		return false;
	*out = (struct load){ .start = module.text,
		              .size = module.text_size,
		              .id = module.id,
		              .witnesses = { module.directory, module.id_address } };
	if (kind == MODULE_INIT) {
		out->start = module.init;
		out->size = module.init_size;
		out->witnesses[2] = module.address + lists->layout.state;
	}
	memcpy(out->name, module.name, sizeof(module.name));
	return true;
}

static bool read_symbol(const struct xp_loaded_lists *lists, uint64_t node, size_t offset,
                        struct load *out)
{
	const uint64_t address = node - offset;
	struct bpf_symbol symbol = { 0 };

	if (!xp_kernel_read(lists->space, address, &symbol, XP_MIN(offset, sizeof(symbol) - 1)) ||
	    symbol.start < xp_host_arch->kernel_text || symbol.end <= symbol.start ||
	    strncmp(symbol.name, "bpf_", 4))
		return false;
	// A program's name holds a hash of its code.
	*out = (struct load){ .start = symbol.start,
		              .size = symbol.end - symbol.start,
		              .witnesses = { node + PREVIOUS, address + 32, address } };
	memcpy(out->name, symbol.name, sizeof(symbol.name));
	if (!strncmp(symbol.name, "bpf_prog_", 9) &&
	    (lists->program_symbol | lists->program_id) >= 0) {
		out->witnesses[2] = address - lists->program_symbol + lists->program_id;
		out->id = (uint32_t)xp_kernel_word(lists->space, out->witnesses[2]);
	}
	return true;
}

static bool read_program(const struct xp_loaded_lists *lists, uint64_t node, struct load *out)
{
	if (lists->symbol_node >= 0)
		return read_symbol(lists, node, lists->symbol_node, out);
	return read_symbol(lists, node, offsetof(struct bpf_symbol, name) + SHORT_NAME_BYTES,
	                   out) ||
	       read_symbol(lists, node, sizeof(struct bpf_symbol), out);
}

static bool read_load(const struct xp_loaded_lists *lists, uint64_t node, enum kind kind,
                      struct load *out)
{
	if (!is_listed(lists, node) ||
	    !(kind == BPF_FUNCTION ? read_program(lists, node, out)
	                           : read_module(lists, node, kind, out)))
		return false;
	out->kind = kind;
	out->node = node;
	return true;
}

static bool is_same(const struct entry *entry, const struct load *load)
{
	return entry->kind == load->kind && entry->node == load->node && entry->id == load->id &&
	       entry->code.start == load->start && entry->code.size == load->size &&
	       !strcmp(entry->name, load->name);
}

static void end_entry(struct xp_loaded_lists *lists, struct entry *entry)
{
	xp_kernel_code_end(lists->code, &entry->code, entry->confirmed_ns);
	lists->needs_whole_walk = true;
}

/** Note @load in this walk. Returns whether it was known. */
static bool meet(struct xp_loaded_lists *lists, const struct load *load)
{
	struct entry *entry = (struct entry *)xp_kernel_code_at(lists->code, load->start);

	if (entry && is_same(entry, load)) {
		entry->walk = lists->walk;
		return true;
	}
	if (entry)
		end_entry(lists, entry);
	if (!load->size || lists->code->loaded.count + lists->found.count >= MAX_ENTRIES)
		return false;
	entry = xp_alloc(1, sizeof(*entry) + strlen(load->name) + 1);
	*entry = (struct entry){
		.code = { .start = load->start,
		          .size = load->size,
		          .base = load->kind == MODULE_TEXT ? load->start : 0,
		          .image = xp_format("[%s]",
		                             load->kind == BPF_FUNCTION ? "bpf" : load->name),
		          .is_bpf = load->kind == BPF_FUNCTION },
		.kind = load->kind,
		.node = load->node,
		.id = load->id,
		.walk = lists->walk,
	};
	memcpy(entry->name, load->name, strlen(load->name));
	XP_PUSH(&lists->found, entry);
	return false;
}

/** Returns whether the module at @node was known. */
static bool meet_module(struct xp_loaded_lists *lists, uint64_t node)
{
	struct load load;

	if (read_load(lists, node, MODULE_INIT, &load) && load.size)
		meet(lists, &load);
	if (read_load(lists, node, MODULE_TEXT, &load))
		return meet(lists, &load);
	// It is still being loaded, and a later one may get ahead of it.
	lists->needs_whole_walk = true;
	return false;
}

static bool meet_program(struct xp_loaded_lists *lists, uint64_t node)
{
	struct load load;

	return read_load(lists, node, BPF_FUNCTION, &load) && meet(lists, &load);
}

static bool try_layout(struct xp_loaded_lists *lists, uint64_t node)
{
	lists->layout_tries++;
	return lists->has_layout = xp_module_layout_infer(lists->space, node, &lists->layout);
}

/** Visit nodes by the pointer at @link, until @visit returns true if @may_stop. */
static bool walk_list(struct xp_loaded_lists *lists, uint64_t head, size_t link, size_t limit,
                      bool (*visit)(struct xp_loaded_lists *, uint64_t), bool may_stop)
{
	uint64_t node = head, mark = head;

	for (size_t count = 1; head && count <= limit; count++) {
		node = xp_kernel_word(lists->space, node + link);
		if (node == head)
			return true;
		if (node < xp_host_arch->kernel_space || node == mark)
			return false;
		if (visit(lists, node) && may_stop)
			return true;
		// Brent's way to find a loop.
		if (!(count & (count - 1)))
			mark = node;
	}
	return !head;
}

static void end_unmet(struct xp_loaded_lists *lists)
{
	for (size_t i = 0; i < lists->code->loaded.count; i++) {
		struct entry *entry = entry_at(lists, i);

		if (entry->code.until == XP_STILL_LOADED && entry->walk != lists->walk)
			xp_kernel_code_end(lists->code, &entry->code, entry->confirmed_ns);
	}
}

/** Returns how many were new. */
static size_t walk_lists(struct xp_loaded_lists *lists)
{
	// What goes with no sample in it is noticed only by a whole walk.
	const bool is_whole = lists->needs_whole_walk ||
	                      lists->code->loaded.count > 2 * lists->count_at_whole_walk + 64;

	lists->needs_whole_walk = false;
	lists->found.count = 0;
	lists->walk++;
	if (!lists->has_layout)
		walk_list(lists, lists->modules, 0, MAX_MODULES, try_layout, true);
	// Every sample in a module would otherwise have the list walked again, to no purpose.
	if (!lists->has_layout && lists->layout_tries >= MAX_LAYOUT_TRIES)
		lists->modules = 0;
	// Modules are added at the front, and programs at the back.
	bool is_sound = walk_list(lists, lists->modules, 0, MAX_MODULES, meet_module, !is_whole);

	is_sound &=
		walk_list(lists, lists->programs, PREVIOUS, MAX_PROGRAMS, meet_program, !is_whole);
	lists->needs_whole_walk |= !is_sound;
	if (is_whole && is_sound)
		end_unmet(lists);
	const uint64_t now = lists->walk > 1 && lists->found.count
	                             ? lists->guest->now(lists->guest->context)
	                             : 0;

	for (size_t i = 0; i < lists->found.count; i++) {
		lists->found.items[i]->code.since = now;
		xp_kernel_code_add(lists->code, &lists->found.items[i]->code);
	}
	if (is_whole)
		lists->count_at_whole_walk = lists->code->loaded.count;
	return lists->found.count;
}

struct xp_loaded_lists *xp_loaded_lists_new(const struct xp_guest *guest,
                                            const struct xp_kernel_space *space,
                                            struct xp_kernel_code *code, const struct xp_btf *btf)
{
	struct xp_loaded_lists *lists = xp_alloc(1, sizeof(*lists));

	*lists = (struct xp_loaded_lists){
		.guest = guest,
		.space = space,
		.code = code,
		.modules = code->provider->find_symbol(code->context, "modules"),
		// Before 5.7 the list held programs, whose names were put together on demand.
		.programs = code->provider->find_symbol(code->context, "bpf_ksym_add")
		                    ? code->provider->find_symbol(code->context, "bpf_kallsyms")
		                    : 0,
		.symbol_node = xp_btf_offset(btf, "bpf_ksym", "lnode"),
		.program_symbol = xp_btf_offset(btf, "bpf_prog_aux", "ksym"),
		.program_id = xp_btf_offset(btf, "bpf_prog_aux", "id"),
		.batch = 2, // no entry has been used in the one before
		.needs_whole_walk = true,
	};
	lists->has_layout = xp_module_layout_from_btf(btf, &lists->layout);
	walk_lists(lists);
	return lists;
}

void xp_loaded_lists_drop(struct xp_loaded_lists **lists)
{
	if (*lists)
		free((*lists)->found.items);
	free(XP_TAKE(*lists));
}

void xp_loaded_lists_begin_batch(struct xp_loaded_lists *lists)
{
	// Once a second is enough, and a guest may have thousands of programs.
	const bool is_due = lists->code->when.latest / XP_NS_PER_S > lists->latest_ns / XP_NS_PER_S;

	lists->batch++;
	lists->latest_ns = XP_MAX(lists->latest_ns, lists->code->when.latest);
	if (is_due)
		xp_kernel_code_forget(lists->code, lists->latest_ns);
}

void xp_loaded_lists_search(struct xp_loaded_lists *lists, uint64_t address)
{
	const uint64_t page = address / XP_PAGE_BYTES, time = lists->code->when.latest;
	struct miss *miss = &lists->misses[xp_hash_address(page, MISS_BITS)];

	if (address < xp_host_arch->kernel_text || lists->searched_batch == lists->batch ||
	    (miss->page == page && time < miss->next_ns))
		return;
	lists->searched_batch = lists->batch;
	if (walk_lists(lists)) {
		memset(lists->misses, 0, sizeof(lists->misses));
		return;
	}
	if (miss->page != page)
		*miss = (struct miss){ .page = page, .first_ns = time };
	miss->next_ns = time + XP_MIN((time - miss->first_ns) / 2, MAX_PAUSE_NS);
}

static void mark_confirmed(const struct xp_loaded_lists *lists, struct entry *entry)
{
	entry->batch = lists->batch;
	entry->confirmed_ns = XP_MAX(lists->latest_ns, lists->code->when.latest);
}

struct witness_check {
	size_t nr_entries, nr_pages;
	struct entry *entries[WITNESS_PAGES];
	struct xp_guest_page pages[WITNESS_PAGES];
};

static size_t page_index(const struct witness_check *check, uint64_t frame)
{
	size_t i = 0;

	while (i < check->nr_pages && check->pages[i].frame != frame)
		i++;
	return i;
}

static void add_to_check(struct witness_check *check, struct entry *entry)
{
	if (!entry->nr_witnesses || check->nr_entries == WITNESS_PAGES ||
	    check->nr_pages + entry->nr_witnesses > WITNESS_PAGES)
		return;
	check->entries[check->nr_entries++] = entry;
	for (size_t i = 0; i < entry->nr_witnesses; i++)
		if (page_index(check, entry->witnesses[i].frame) == check->nr_pages)
			check->pages[check->nr_pages++].frame = entry->witnesses[i].frame;
}

/** Confirm @wanted in one read, and with it the others that the last batch had samples in. */
static void check_witnesses(struct xp_loaded_lists *lists, struct entry *wanted)
{
	struct witness_check check = { 0 };

	add_to_check(&check, wanted);
	for (size_t i = 0; lists->checked_batch != lists->batch && i < lists->code->loaded.count;
	     i++)
		if (entry_at(lists, i)->used == lists->batch - 1 && entry_at(lists, i) != wanted &&
		    entry_at(lists, i)->code.until == XP_STILL_LOADED)
			add_to_check(&check, entry_at(lists, i));
	lists->checked_batch = lists->batch;
	XP_AUTO_FREE uint8_t *bytes = malloc((check.nr_pages + 1) * XP_PAGE_BYTES);

	if (!bytes ||
	    !xp_guest_copy_pages(lists->space->memory, check.pages, check.nr_pages, bytes))
		return;
	for (size_t i = 0; i < check.nr_entries; i++) {
		struct entry *entry = check.entries[i];
		bool is_unchanged = true;

		for (const struct witness *witness = entry->witnesses;
		     witness < entry->witnesses + entry->nr_witnesses; witness++)
			is_unchanged &=
				!memcmp(bytes + page_index(&check, witness->frame) * XP_PAGE_BYTES +
			                        witness->offset,
			                &witness->value, sizeof(witness->value));
		if (is_unchanged)
			mark_confirmed(lists, entry);
	}
}

static void take_witnesses(const struct xp_loaded_lists *lists, const struct load *load,
                           struct entry *entry)
{
	const struct xp_kernel_space *space = lists->space;
	size_t count = 0;

	entry->nr_witnesses = 0;
	for (; count < MAX_WITNESSES && load->witnesses[count]; count++) {
		const uint64_t address = load->witnesses[count] & -8;
		struct witness *witness = &entry->witnesses[count];
		struct xp_guest_page page;

		if (!xp_guest_translate(space->memory, space->root, address, &page) ||
		    !xp_kernel_read(space, address, &witness->value, sizeof(witness->value)))
			return;
		witness->frame = page.frame;
		witness->offset = address % XP_PAGE_BYTES;
	}
	entry->nr_witnesses = count;
}

static void read_tables(const struct xp_loaded_lists *lists, struct entry *entry)
{
	size_t room = MAX_TABLES_BYTES;

	if (entry->kind == BPF_FUNCTION) {
		entry->code.symbols = xp_symtab_new();
		xp_symtab_add(entry->code.symbols, entry->code.start, entry->code.size, 't',
		              entry->name, NULL);
		xp_symtab_finish(entry->code.symbols);
		return;
	}
	for (size_t i = 0; i < lists->code->loaded.count; i++)
		room -= entry_at(lists, i)->table_bytes;
	entry->table_bytes = xp_module_read_tables(lists->space, &lists->layout, entry->node,
	                                           lists->code->orc.count, room, &entry->code);
}

static void drop_tables(struct entry *entry)
{
	xp_symtab_drop(&entry->code.symbols);
	free(XP_TAKE(entry->code.build_id));
	xp_orc_free_copy(&entry->code.orc);
	entry->table_bytes = 0;
}

/** Tables count only if the load is still there after they were read. */
static void check_whole(struct xp_loaded_lists *lists, struct entry *entry)
{
	struct load load;

	// A table that is too large for what is left would be missed for good.
	if (!entry->has_tables && entry->kind != BPF_FUNCTION &&
	    xp_guest_memory_allowance(lists->space->memory) < MIN_FRAMES_FOR_TABLES)
		return;
	if (!entry->has_tables)
		read_tables(lists, entry);
	xp_guest_memory_refresh(lists->space->memory);
	if (read_load(lists, entry->node, entry->kind, &load) && is_same(entry, &load)) {
		take_witnesses(lists, &load, entry);
		mark_confirmed(lists, entry);
		entry->has_tables = true;
		return;
	}
	if (!entry->has_tables)
		drop_tables(entry);
	if (can_read(lists))
		end_entry(lists, entry);
}

bool xp_loaded_lists_confirm(struct xp_loaded_lists *lists, struct xp_loaded_code *loaded)
{
	struct entry *entry = (struct entry *)loaded;

	entry->used = lists->batch;
	if (entry->batch != lists->batch && entry->nr_witnesses && can_read(lists))
		check_witnesses(lists, entry);
	if (entry->batch != lists->batch && can_read(lists))
		check_whole(lists, entry);
	return entry->batch == lists->batch || entry->code.until != XP_STILL_LOADED;
}
