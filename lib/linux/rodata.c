// SPDX-License-Identifier: GPL-3.0-or-later
// Linux maps its text, read-only data and data in that order, each with its own permissions.
#include "lib/linux/rodata.h"

#include <string.h>

#include "lib/arch/registry.h"

#define MAX_PAGES (128 * 1024 * 1024 / XP_PAGE_BYTES)
#define MIN_RODATA_PAGES 64
#define ROOT_SEARCH_PAGES 512 // at the start of the data
#define ROOT_SEARCH_BATCH 32

static void list_pages(struct xp_rodata *rodata, uint64_t root)
{
	rodata->space.root = root;
	rodata->pages.count = 0;
	xp_guest_list_pages(rodata->space.memory, root, xp_host_arch->kernel_text,
	                    xp_host_arch->kaslr_range / XP_PAGE_BYTES, MAX_PAGES, &rodata->pages);
}

static bool maps_data(const xp_guest_pages *pages)
{
	for (size_t i = 0; i < pages->count; i++)
		if (pages->items[i].writable && !pages->items[i].executable)
			return true;
	return false;
}

/** How many pages from @first on follow each other, and if it is asked, are read-only data. */
static size_t run_length(const xp_guest_pages *pages, size_t first, bool is_protected)
{
	const struct xp_guest_page *run = pages->items + first;
	size_t count = 0;

	while (first + count < pages->count &&
	       run[count].address == run->address + count * XP_PAGE_BYTES &&
	       !(is_protected && (run[count].writable || run[count].executable)))
		count++;
	return count;
}

static bool choose_run(struct xp_rodata *rodata, bool is_protected)
{
	for (size_t i = 0, count; i < rodata->pages.count; i += XP_MAX(count, 1)) {
		count = run_length(&rodata->pages, i, is_protected);
		if (count < MIN_RODATA_PAGES)
			continue;
		rodata->first = i;
		rodata->bytes = xp_alloc(count, XP_PAGE_BYTES);
		rodata->section = (struct xp_section){ .address = rodata->pages.items[i].address,
			                               .size = count * XP_PAGE_BYTES,
			                               .bytes = rodata->bytes };
		return true;
	}
	return false;
}

bool xp_rodata_find(const struct xp_guest *guest, struct xp_rodata *out)
{
	const struct xp_guest_cpu *cpu = &guest->cpu;

	*out = (struct xp_rodata){ .space.memory = guest->memory };
	list_pages(out, cpu->root);
	// With KPTI, the full tables are in the page before those that user code runs on.
	if (!cpu->is_pv && cpu->root % 2 && !maps_data(&out->pages)) {
		list_pages(out, cpu->root - 1);
		if (!out->pages.count)
			list_pages(out, cpu->root);
	}
	// A kernel that is still booting, or was told rodata=off, protects nothing.
	return choose_run(out, true) || (cpu->syscall_entry && choose_run(out, false));
}

void xp_rodata_clear(struct xp_rodata *rodata)
{
	free(rodata->pages.items);
	free(rodata->bytes);
}

size_t xp_rodata_load(void *context, size_t size)
{
	struct xp_rodata *rodata = context;
	const size_t first = rodata->loaded / XP_PAGE_BYTES;
	const size_t end = (XP_MIN(size, rodata->section.size) + XP_PAGE_BYTES - 1) / XP_PAGE_BYTES;

	if (end > first &&
	    xp_guest_copy_pages(rodata->space.memory, rodata->pages.items + rodata->first + first,
	                        end - first, rodata->bytes + rodata->loaded))
		rodata->loaded = end * XP_PAGE_BYTES;
	return rodata->loaded;
}

/** Whether @frame is a top table that maps the kernel as the vCPU's does. */
static bool is_root(const struct xp_rodata *rodata, uint64_t frame)
{
	const struct xp_guest_page *known = &rodata->pages.items[rodata->first];
	struct xp_guest_page page;

	return xp_guest_translate(rodata->space.memory, frame, known->address, &page) &&
	       page.frame == known->frame;
}

/** What lies between the sections has been freed, and may hold a process's table. */
static uint64_t search_data_for_root(const struct xp_rodata *rodata)
{
	const struct xp_kernel_space *space = &rodata->space;
	const uint64_t step = xp_host_arch->kaslr_step;
	const uint64_t data = (rodata->section.address + rodata->section.size + step - 1) & -step;
	uint64_t addresses[ROOT_SEARCH_BATCH];
	struct xp_guest_page page;

	for (size_t i = 0; i < ROOT_SEARCH_PAGES; i++) {
		if (i % ROOT_SEARCH_BATCH == 0) {
			for (size_t k = 0; k < ROOT_SEARCH_BATCH; k++)
				addresses[k] = data + (i + k) * XP_PAGE_BYTES;
			xp_guest_prefetch(space->memory, space->root, addresses, ROOT_SEARCH_BATCH);
		}
		if (xp_guest_translate(space->memory, space->root, data + i * XP_PAGE_BYTES,
		                       &page) &&
		    is_root(rodata, page.frame))
			return page.frame;
	}
	return 0;
}

uint64_t xp_rodata_lasting_root(const struct xp_rodata *rodata, uint64_t address)
{
	struct xp_guest_page page;

	if (!address)
		return search_data_for_root(rodata);
	return xp_guest_translate(rodata->space.memory, rodata->space.root, address, &page) &&
	                       is_root(rodata, page.frame)
	               ? page.frame
	               : 0;
}
