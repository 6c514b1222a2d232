// SPDX-License-Identifier: GPL-3.0-or-later
// Finding modules as samples land in them: in the loader's list, or else by their headers.
#include "lib/windows/spaces.h"

#include "lib/util/intern.h"
#include "lib/windows/loader_list.h"

#define MAX_SPACES 4096
#define MAX_REGIONS 512 // of one space
#define MAX_BYTES (4 << 20)
#define USER_ALIGNMENT 0x10000
#define USER_SCAN_BYTES (256 << 20)
#define KERNEL_SCAN_BYTES (2 << 20)
#define SCAN_RESERVE 1024 // frames of the allowance, which scans leave for the rest

/** A module, or a range that was found to be in none. */
struct region {
	struct xp_pe_mapping mapping;
	uint64_t size;
	uint64_t checked_ns, checked_batch; // of the sample that it was last checked for
	uint64_t replaced_batch; // whose samples may be of the module that was here before
};

struct space {
	XP_ARRAY(struct region) regions;
	xp_listed_modules listed;
	uint64_t listed_batch;
};

struct xp_windows_spaces {
	struct xp_guest_memory *memory;
	struct xp_pe_modules *modules;
	const struct xp_windows_kernel *kernel;
	uint64_t batch;
	size_t bytes;
	struct space of_kernel;
	struct xp_intern processes;
	XP_ARRAY(struct space) of_process; // in the same order
	struct xp_windows_process last;    // which is at that index
	size_t last_index;
};

/** One look for the module at an address. */
struct search {
	struct xp_windows_spaces *spaces;
	struct space *space;
	uint64_t root, list, address, now;
};

struct xp_windows_spaces *xp_windows_spaces_new(struct xp_guest_memory *memory,
                                                struct xp_pe_modules *modules,
                                                const struct xp_windows_kernel *kernel)
{
	struct xp_windows_spaces *spaces = xp_alloc(1, sizeof(*spaces));

	*spaces = (struct xp_windows_spaces){
		.memory = memory,
		.modules = modules,
		.kernel = kernel,
		.batch = 1,
		.processes.key_size = sizeof(struct xp_windows_process),
	};
	return spaces;
}

static void clear_space(struct space *space)
{
	free(space->regions.items);
	free(space->listed.items);
}

void xp_windows_spaces_drop(struct xp_windows_spaces **pointer)
{
	XP_AUTO_FREE struct xp_windows_spaces *spaces = XP_TAKE(*pointer);

	if (!spaces)
		return;
	for (size_t i = 0; i < spaces->of_process.count; i++)
		clear_space(&spaces->of_process.items[i]);
	clear_space(&spaces->of_kernel);
	free(spaces->of_process.items);
	xp_intern_clear(&spaces->processes);
}

bool xp_windows_spaces_are_full(const struct xp_windows_spaces *spaces)
{
	return spaces->of_process.count > MAX_SPACES || spaces->bytes > MAX_BYTES;
}

void xp_windows_spaces_begin_batch(struct xp_windows_spaces *spaces)
{
	spaces->batch++;
}

static size_t bytes_of(const struct space *space)
{
	return space->regions.capacity * sizeof(*space->regions.items) +
	       space->listed.capacity * sizeof(*space->listed.items);
}

static struct space *space_of(struct xp_windows_spaces *spaces,
                              const struct xp_windows_process *process)
{
	if (!spaces->of_process.count || memcmp(process, &spaces->last, sizeof(*process))) {
		spaces->last = *process;
		spaces->last_index = xp_intern(&spaces->processes, process) - 1;
		if (spaces->last_index == spaces->of_process.count)
			XP_PUSH(&spaces->of_process, (struct space){ 0 });
	}
	return &spaces->of_process.items[spaces->last_index];
}

static bool find_in_known_list(const struct search *search, struct region *out)
{
	struct xp_windows_spaces *spaces = search->spaces;
	const xp_listed_modules *listed = &search->space->listed;

	for (size_t i = 0; i < listed->count; i++) {
		const struct xp_listed_module *module = &listed->items[i];
		struct xp_pe_header header;
		XP_AUTO_FREE char *name = NULL;

		if (search->address - module->base >= module->size ||
		    module->size > XP_PE_MAX_BYTES || (module->base ^ search->address) >> 63 ||
		    !xp_loader_list_confirm(spaces->memory, search->root, module, &name))
			continue;
		if (!xp_pe_read_header(spaces->memory, search->root, module->base, &header))
			header = (struct xp_pe_header){ .size = module->size };
		if (search->address - module->base >= header.size)
			continue;
		*out = (struct region){ .mapping = { .root = search->root, .base = module->base },
			                .size = header.size };
		xp_pe_modules_open(spaces->modules, &out->mapping, &header, name, search->now);
		return true;
	}
	return false;
}

static bool find_in_list(const struct search *search, struct region *out)
{
	struct space *space = search->space;

	if (find_in_known_list(search, out))
		return true;
	if (space->listed_batch == search->spaces->batch)
		return false;
	space->listed_batch = search->spaces->batch;
	xp_loader_list_read(search->spaces->memory, search->root, search->list, &space->listed);
	return find_in_known_list(search, out);
}

static bool find_by_header(const struct search *search, struct region *out)
{
	struct xp_windows_spaces *spaces = search->spaces;
	const bool is_kernel = search->space == &spaces->of_kernel;
	// The kernel itself is too large for a scan, and has been found already.
	const uint64_t from = search->address - spaces->kernel->base < spaces->kernel->size
	                              ? spaces->kernel->base
	                              : search->address;
	struct xp_pe_mapping mapping = { .root = search->root };
	struct xp_pe_header header;
	struct xp_guest_page page;

	if (xp_guest_memory_allowance(spaces->memory) < SCAN_RESERVE ||
	    !xp_guest_translate(spaces->memory, search->root, from, &page) ||
	    !xp_pe_find_header(
		    spaces->memory, search->root, from, is_kernel ? XP_PAGE_BYTES : USER_ALIGNMENT,
		    is_kernel ? KERNEL_SCAN_BYTES : USER_SCAN_BYTES, &mapping.base, &header) ||
	    search->address - mapping.base >= header.size)
		return false;
	xp_pe_modules_open(spaces->modules, &mapping, &header, NULL, search->now);
	*out = (struct region){ .mapping = mapping, .size = header.size };
	return true;
}

/** Add @region, in place of those that it overlaps. */
static struct region *add_region(struct space *space, const struct region *region)
{
	const uint64_t base = region->mapping.base;
	size_t kept = 0;

	for (size_t i = 0; i < space->regions.count; i++) {
		const struct region *old = &space->regions.items[i];

		if (old->mapping.base - base >= region->size &&
		    base - old->mapping.base >= old->size)
			space->regions.items[kept++] = *old;
	}
	space->regions.count = kept < MAX_REGIONS ? kept : 0;
	XP_PUSH(&space->regions, *region);
	return &space->regions.items[space->regions.count - 1];
}

/** False for a process that has gone, as its tables may be another's by now. */
static bool prepare_search(struct search *search, const struct xp_windows_process *process)
{
	const struct xp_windows_spaces *spaces = search->spaces;
	struct xp_guest_page page;

	search->root = process->root;
	if (search->space != &spaces->of_kernel) {
		search->list =
			xp_loader_list_of_process(spaces->memory, process->root, process->peb);
		return !process->peb ||
		       xp_guest_translate(spaces->memory, process->root, process->peb, &page);
	}
	// A session's drivers are mapped only in its own processes.
	if (spaces->kernel->root &&
	    xp_guest_translate(spaces->memory, spaces->kernel->root, search->address, &page))
		search->root = spaces->kernel->root;
	search->list = spaces->kernel->module_list;
	return true;
}

/** Look in the guest. @known is the region that was there, or NULL. */
static struct region *look(struct search *search, const struct xp_windows_process *process,
                           struct region *known)
{
	struct xp_windows_spaces *spaces = search->spaces;
	const uint64_t step = search->space == &spaces->of_kernel ? XP_PAGE_BYTES : USER_ALIGNMENT;
	struct region found;

	if (!prepare_search(search, process))
		return known;
	if (known && known->mapping.module && xp_pe_mapping_holds(spaces->modules, &known->mapping))
		return known;
	if (!find_in_list(search, &found) && !find_by_header(search, &found))
		found = (struct region){ .mapping.base = search->address - search->address % step,
			                 .size = step };
	if (known && known->mapping.module && found.mapping.module != known->mapping.module)
		found.replaced_batch = spaces->batch;
	return add_region(search->space, &found);
}

/** A search is slow, so a range with no module is left for longer. */
static bool is_due(const struct xp_windows_spaces *spaces, const struct region *region,
                   uint64_t now)
{
	return region->mapping.module
	               ? now > region->checked_ns && region->checked_batch != spaces->batch
	               : now >= region->checked_ns + XP_WINDOWS_RECHECK_NS;
}

const struct xp_pe_mapping *xp_windows_spaces_find(struct xp_windows_spaces *spaces,
                                                   const struct xp_windows_process *process,
                                                   uint64_t address, uint64_t now)
{
	struct space *space = address >= xp_host_arch->kernel_space ? &spaces->of_kernel
	                                                            : space_of(spaces, process);
	struct region *region = NULL;

	for (size_t i = 0; i < space->regions.count && !region; i++)
		if (address - space->regions.items[i].mapping.base < space->regions.items[i].size)
			region = &space->regions.items[i];
	if (!region || is_due(spaces, region, now)) {
		struct search search = {
			.spaces = spaces, .space = space, .address = address, .now = now
		};

		// Without any, no read says anything of the guest.
		if (!xp_guest_memory_allowance(spaces->memory))
			return NULL;
		spaces->bytes -= bytes_of(space);
		region = look(&search, process, region);
		spaces->bytes += bytes_of(space);
		if (!region || !xp_guest_memory_allowance(spaces->memory))
			return NULL;
		region->checked_ns = now;
		region->checked_batch = spaces->batch;
	}
	return region->mapping.module && region->replaced_batch != spaces->batch ? &region->mapping
	                                                                         : NULL;
}
