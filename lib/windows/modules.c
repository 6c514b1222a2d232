// SPDX-License-Identifier: GPL-3.0-or-later
// Copies of modules' pages, kept by module and not by process: a page that one process has not
// touched is absent from its tables, but another's will do.
#include "lib/windows/modules.h"

#include "lib/util/hash.h"
#include "lib/util/intern.h"
#include "lib/windows/exports.h"

#define MAX_PAGES 512
#define MAX_MODULES 4096
#define MAX_EXPORTS (1 << 19)
#define MAX_NAME_BYTES (4 << 20)
#define LOCATION_BITS 12
#define ABSENT_BITS 10
#define SCAN_BATCH 32

struct module_key {
	struct xp_pe_header header;
	uint32_t name; // or 0
	uint32_t is_kernel;
};

struct xp_pe_module {
	struct module_key key;
	uint64_t id;
	char *name, *build_id;
	struct xp_pe_exports exports;
	uint64_t exports_due_ns; // when they may be read again, if they are not whole
};

struct page_key {
	uint64_t module, number;
};

struct xp_pe_modules {
	struct xp_guest_memory *memory;
	struct xp_intern keys, names;
	XP_ARRAY(struct xp_pe_module *) all; // in the order of their keys
	size_t nr_exports;

	// The module that is being read.
	struct xp_pe view;
	struct xp_pe_mapping viewed;
	uint64_t now;

	struct xp_intern page_keys;
	uint8_t *pages; // in the order of their keys
	struct absent_page {
		uint64_t root, address, until_ns;
	} absent[1 << ABSENT_BITS];
	struct xp_pe_location locations[1 << LOCATION_BITS];
};

struct xp_pe_modules *xp_pe_modules_new(struct xp_guest_memory *memory)
{
	struct xp_pe_modules *modules = xp_alloc(1, sizeof(*modules));

	modules->memory = memory;
	modules->keys.key_size = sizeof(struct module_key);
	modules->page_keys.key_size = sizeof(struct page_key);
	modules->pages = xp_alloc(MAX_PAGES, XP_PAGE_BYTES);
	return modules;
}

void xp_pe_modules_drop(struct xp_pe_modules **pointer)
{
	XP_AUTO_FREE struct xp_pe_modules *modules = XP_TAKE(*pointer);

	if (!modules)
		return;
	for (size_t i = 0; i < modules->all.count; i++) {
		XP_AUTO_FREE struct xp_pe_module *module = modules->all.items[i];

		xp_pe_exports_clear(&module->exports);
		free(module->name);
		free(module->build_id);
	}
	free(modules->all.items);
	free(modules->pages);
	xp_intern_clear(&modules->keys);
	xp_intern_clear(&modules->names);
	xp_intern_clear(&modules->page_keys);
}

bool xp_pe_modules_are_full(const struct xp_pe_modules *modules)
{
	return modules->all.count > MAX_MODULES || modules->nr_exports > MAX_EXPORTS ||
	       modules->names.bytes.count > MAX_NAME_BYTES;
}

bool xp_pe_read_header(struct xp_guest_memory *memory, uint64_t root, uint64_t base,
                       struct xp_pe_header *out)
{
	uint8_t page[XP_PAGE_BYTES];

	return xp_guest_read(memory, root, base, page, 2) && !memcmp(page, "MZ", 2) &&
	       xp_guest_read(memory, root, base, page, sizeof(page)) &&
	       xp_pe_parse_header(page, out);
}

bool xp_pe_find_header(struct xp_guest_memory *memory, uint64_t root, uint64_t address,
                       uint64_t step, uint64_t range, uint64_t *base, struct xp_pe_header *out)
{
	const bool is_kernel = address >= xp_host_arch->kernel_space;
	uint64_t next = address - address % step, left = XP_MIN(range, address) / step;

	// Most headers are near, so the batches start small.
	for (size_t most = 2; left && xp_guest_memory_allowance(memory);
	     most = XP_MIN(2 * most, SCAN_BATCH)) {
		uint64_t bases[SCAN_BATCH];
		struct xp_guest_page page;
		size_t count = 0;

		// A program's header is read-only, so its heap is never read. A kernel's may share
		// a large page with its data.
		for (; left && count < most; left--, next -= step)
			if (xp_guest_translate(memory, root, next, &page) &&
			    (is_kernel || !page.writable))
				bases[count++] = next;
		xp_guest_prefetch(memory, root, bases, count);
		for (size_t i = 0; i < count; i++) {
			*base = bases[i];
			if (xp_pe_read_header(memory, root, *base, out))
				return address - *base < out->size;
		}
	}
	return false;
}

bool xp_pe_mapping_holds(const struct xp_pe_modules *modules, const struct xp_pe_mapping *mapping)
{
	struct xp_pe_header header;

	return xp_pe_read_header(modules->memory, mapping->root, mapping->base, &header) &&
	       !memcmp(&header, &mapping->module->key.header, sizeof(header));
}

static const uint8_t *get_page(void *context, uint32_t number)
{
	struct xp_pe_modules *modules = context;
	const struct xp_pe_mapping *mapping = &modules->viewed;
	const struct page_key key = { .module = mapping->module->id, .number = number };
	const size_t known = xp_intern_find(&modules->page_keys, &key);

	if (known)
		return modules->pages + (known - 1) * XP_PAGE_BYTES;
	const uint64_t root = mapping->root;
	const uint64_t address = mapping->base + (uint64_t)number * XP_PAGE_BYTES;
	struct absent_page *absent = &modules->absent[xp_hash_address(address ^ root, ABSENT_BITS)];

	if (absent->root == root && absent->address == address && modules->now < absent->until_ns)
		return NULL;
	if (modules->page_keys.count == MAX_PAGES) {
		xp_intern_clear(&modules->page_keys);
		modules->page_keys.key_size = sizeof(key);
	}
	uint8_t *page = modules->pages + (size_t)modules->page_keys.count * XP_PAGE_BYTES;

	// The copy serves every process from now on, so it must not be of a later module.
	if (xp_guest_read(modules->memory, root, address, page, XP_PAGE_BYTES) &&
	    xp_pe_mapping_holds(modules, mapping)) {
		xp_intern(&modules->page_keys, &key);
		return page;
	}
	if (xp_guest_memory_allowance(modules->memory))
		*absent = (struct absent_page){ .root = root,
			                        .address = address,
			                        .until_ns = modules->now + XP_WINDOWS_RECHECK_NS };
	return NULL;
}

struct xp_pe *xp_pe_modules_view(struct xp_pe_modules *modules, const struct xp_pe_mapping *mapping,
                                 uint64_t now)
{
	modules->viewed = *mapping;
	modules->now = now;
	modules->view = (struct xp_pe){ .header = mapping->module->key.header,
		                        .get_page = get_page,
		                        .context = modules };
	return &modules->view;
}

static uint32_t add_name(struct xp_pe_modules *modules, const char *name)
{
	return name ? xp_intern_string(&modules->names, name, strlen(name)) : 0;
}

/** Once only, so that all of a module's frames agree. */
static void identify(struct xp_pe_module *module, struct xp_pe *pe, const char *listed_name)
{
	module->name = listed_name ? xp_format("%s", listed_name) : xp_pe_export_name(pe);
	module->build_id = xp_pe_pdb_key(pe);
	if (!module->name)
		module->name = xp_format("[pe]");
	if (!module->build_id && pe->header.machine)
		module->build_id = xp_pe_file_key(&pe->header, module->name);
}

void xp_pe_modules_open(struct xp_pe_modules *modules, struct xp_pe_mapping *mapping,
                        const struct xp_pe_header *header, const char *name, uint64_t now)
{
	const struct module_key key = { .header = *header,
		                        .name = add_name(modules, name),
		                        .is_kernel = mapping->base >= xp_host_arch->kernel_space };
	const size_t index = xp_intern(&modules->keys, &key) - 1;

	if (index < modules->all.count) {
		mapping->module = modules->all.items[index];
		return;
	}
	struct xp_pe_module *module = xp_alloc(1, sizeof(*module));

	*module = (struct xp_pe_module){ .key = key, .id = xp_new_image_id() };
	XP_PUSH(&modules->all, module);
	mapping->module = module;
	identify(module, xp_pe_modules_view(modules, mapping, now), name);
}

static uint32_t find_symbol(struct xp_pe_modules *modules, struct xp_pe *pe, uint32_t rva)
{
	struct xp_pe_module *module = modules->viewed.module;
	struct xp_pe_exports *exports = &module->exports;

	if (!exports->is_whole && modules->now >= module->exports_due_ns) {
		modules->nr_exports -= exports->by_address.capacity;
		xp_pe_exports_read(exports, pe);
		modules->nr_exports += exports->by_address.capacity;
		module->exports_due_ns = modules->now + XP_WINDOWS_RECHECK_NS;
	}
	const uint32_t at = xp_pe_exports_name_at(exports, rva);
	XP_AUTO_FREE char *name = at ? xp_pe_read_string(pe, at) : NULL;

	pe->lacked_page |= !at && !exports->is_whole;
	return add_name(modules, name);
}

static void find_function(struct xp_pe_modules *modules, struct xp_pe *pe,
                          struct xp_pe_location *location)
{
	struct xp_pe_function part, primary;

	if (xp_pe_find_function(pe, location->rva, &part) != XP_PE_FOUND)
		return;
	location->offset = location->rva - part.begin;
	primary = part;
	if (!xp_pe_find_primary(pe, &primary))
		return;
	location->symbol = find_symbol(modules, pe, primary.begin);
	// An offset cannot be negative.
	if (primary.begin < part.begin)
		location->offset = location->rva - primary.begin;
}

void xp_pe_modules_locate(struct xp_pe_modules *modules, const struct xp_pe_mapping *mapping,
                          uint64_t address, bool interrupted, uint64_t now,
                          struct xp_pe_location *out)
{
	const struct xp_pe_module *module = mapping->module;
	const uint32_t rva = address - mapping->base;
	struct xp_pe_location *cached =
		&modules->locations[xp_hash_address(rva ^ module->id << 32, LOCATION_BITS)];

	if (cached->module == module && cached->rva == rva && cached->interrupted == interrupted) {
		*out = *cached;
		return;
	}
	struct xp_pe *pe = xp_pe_modules_view(modules, mapping, now);

	*out = (struct xp_pe_location){
		.modules = modules, .module = module, .rva = rva, .interrupted = interrupted
	};
	find_function(modules, pe, out);
	out->has_rule = xp_pe_find_rule(pe, rva, interrupted, &out->rule);
	out->is_call = !interrupted && xp_pe_is_call(pe, rva);
	out->is_paged_out = pe->lacked_page;
	if (!out->is_paged_out)
		*cached = *out;
}

static void name_location(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_pe_location *location = ref->owner;
	const struct xp_pe_module *module = location->module;

	out->layer = module->key.is_kernel ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER;
	out->image = module->name;
	out->build_id = module->build_id;
	out->offset = location->offset;
	if (location->symbol)
		out->symbol = xp_intern_key(&location->modules->names, location->symbol);
}

struct xp_frame_ref xp_pe_location_frame(struct xp_pe_location *location)
{
	const bool may_change = location->is_paged_out && !location->symbol;

	return (struct xp_frame_ref){ .image_id =
		                              may_change ? XP_IMAGE_ID_NONE : location->module->id,
		                      .address = location->rva,
		                      .name = name_location,
		                      .owner = location };
}
