// SPDX-License-Identifier: GPL-3.0-or-later
// Walking PsLoadedModuleList and a PEB's list, by the members that every 64-bit Windows has.
#include "lib/windows/loader_list.h"

#include <unistr.h>

#define MAX_MODULES 2048
#define MAX_NAME_UNITS 255
#define PEB_LOADER_DATA 0x18
#define LOADER_DATA_LIST 0x10 // in order of loading

struct links {
	uint64_t next, previous;
};

struct entry {
	struct links links;
	uint64_t other_links[4];
	uint64_t base, entry_point;
	uint32_t size, padding;
	struct {
		uint16_t bytes, capacity;
		uint32_t padding;
		uint64_t units; // UTF-16
	} path, name;
};

void xp_loader_list_read(struct xp_guest_memory *memory, uint64_t root, uint64_t head,
                         xp_listed_modules *modules)
{
	struct entry entry;

	modules->count = 0;
	if (!head || !xp_guest_read(memory, root, head, &entry.links, sizeof(entry.links)))
		return;
	// As each entry must point back, the only loop is the one through the head.
	for (uint64_t previous = head, at = entry.links.next;
	     at != head && modules->count < MAX_MODULES &&
	     xp_guest_read(memory, root, at, &entry, sizeof(entry)) &&
	     entry.links.previous == previous;
	     previous = at, at = entry.links.next)
		XP_PUSH(modules, (struct xp_listed_module){
					 .entry = at, .base = entry.base, .size = entry.size });
}

uint64_t xp_loader_list_of_process(struct xp_guest_memory *memory, uint64_t root, uint64_t peb)
{
	uint64_t data;

	return peb && xp_guest_read(memory, root, peb + PEB_LOADER_DATA, &data, sizeof(data)) &&
	                       data
	               ? data + LOADER_DATA_LIST
	               : 0;
}

static char *read_name(struct xp_guest_memory *memory, uint64_t root, const struct entry *entry)
{
	uint16_t units[MAX_NAME_UNITS + 1];
	const size_t count = entry->name.bytes / sizeof(*units);
	size_t length;

	if (!count || count > MAX_NAME_UNITS ||
	    !xp_guest_read(memory, root, entry->name.units, units, count * sizeof(*units)) ||
	    !*units)
		return NULL;
	units[count] = 0;
	return (char *)u16_to_u8(units, count + 1, NULL, &length);
}

bool xp_loader_list_confirm(struct xp_guest_memory *memory, uint64_t root,
                            const struct xp_listed_module *module, char **name)
{
	struct entry entry;
	struct links before;

	if (!xp_guest_read(memory, root, module->entry, &entry, sizeof(entry)) ||
	    entry.base != module->base || entry.size != module->size ||
	    !xp_guest_read(memory, root, entry.links.previous, &before, sizeof(before)) ||
	    before.next != module->entry)
		return false;
	*name = read_name(memory, root, &entry);
	return true;
}
