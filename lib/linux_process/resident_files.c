// SPDX-License-Identifier: GPL-3.0-or-later
// A binary's operations on a guest's page cache, or on the vDSO that its processes map.
#include "lib/linux_process/resident_files.h"

#include <string.h>

#include "lib/image/partial_symbols.h"
#include "lib/derived_unwind/callers.h"
#include "lib/derived_unwind/rows.h"
#include "lib/linux_process/resident_pages.h"
#include "lib/process/frame_ref.h"
#include "lib/unwind/cfi.h"

#define VDSO "[vdso]"
#define VDSO_PAGES 4
#define NO_FILE UINT64_MAX
#define MAX_RETRY_BATCHES 32
// Sharing costs a trip to the coordinator, and what is shared is never given back.
#define MIN_SHARED_BYTES (128 << 10)
#define MAX_ALL_SHARED_BYTES (32 << 20)

struct xp_resident_files {
	const struct xp_guest *guest;
	struct xp_page_cache *cache;
	struct xp_resident_pages *pages;
	struct xp_row_deriver *deriver; // made on first use
	struct xp_callers *callers;     // the same
	XP_ARRAY(struct resident_binary *) open;
	uint64_t batch;
	size_t shared_bytes;
};

struct resident_binary {
	struct xp_binary base;
	struct xp_resident_files *files;
	uint64_t inode, device; // as mappings give them
	struct xp_resident_reader reader;
	uint8_t *vdso; // a copy, if it is that
	size_t vdso_size;
	struct xp_partial_elf elf;
	bool has_headers;
	bool is_by_offset; // with no headers, offsets in the file stand for its addresses
	struct xp_partial_symbols *symbols; // made on first use
	bool lacks_names;                   // a lookup has found none
	uint64_t retry_batch, retry_delay, used_at_retry;
	char path[];
};

struct xp_resident_files *xp_resident_files_new(const struct xp_guest *guest,
                                                const struct xp_linux_kernel *kernel,
                                                const struct xp_btf *btf)
{
	struct xp_page_cache *cache =
		xp_page_cache_new(guest->memory, xp_linux_kernel_root(kernel), btf);

	if (!cache)
		return NULL;
	struct xp_resident_files *files = xp_alloc(1, sizeof(*files));

	*files = (struct xp_resident_files){ .guest = guest,
		                             .cache = cache,
		                             .pages = xp_resident_pages_new(cache) };
	return files;
}

void xp_resident_files_drop(struct xp_resident_files **pointer)
{
	struct xp_resident_files *files = XP_TAKE(*pointer);

	if (!files)
		return;
	xp_row_deriver_drop(&files->deriver);
	free(files->callers);
	xp_resident_pages_drop(&files->pages);
	xp_page_cache_drop(&files->cache);
	free(files->open.items);
	free(files);
}

static struct resident_binary *resident(struct xp_binary *base)
{
	return (struct resident_binary *)base;
}

static bool read_file(void *context, uint64_t offset, void *bytes, size_t size)
{
	struct resident_binary *binary = context;

	if (!binary->vdso)
		return xp_resident_pages_read(binary->files->pages, &binary->reader, offset, bytes,
		                              size);
	if (offset > binary->vdso_size || size > binary->vdso_size - offset)
		return false;
	memcpy(bytes, binary->vdso + offset, size);
	return true;
}

static const void *share(void *context, void *bytes, size_t size)
{
	struct xp_resident_files *files = ((struct resident_binary *)context)->files;

	if (size < MIN_SHARED_BYTES || files->shared_bytes + size > MAX_ALL_SHARED_BYTES)
		return NULL;
	files->shared_bytes += size;
	return files->guest->share(files->guest->context, bytes, size);
}

static void read_headers(struct resident_binary *binary)
{
	binary->has_headers = xp_partial_elf_update(&binary->elf);
	binary->base.entry = binary->vdso ? 0 : binary->elf.header.e_entry; // none starts there
	binary->base.is_64_bit = binary->elf.is_64_bit || binary->is_by_offset;
	if (!binary->has_headers || !binary->is_by_offset)
		return;
	// Its addresses change, and so must all that is kept by them.
	binary->is_by_offset = false;
	binary->lacks_names = true;
	xp_cfi_drop(&binary->base.cfi);
}

/**
 * A daemon's first page is mapped only by the process that loaded it, which has gone. Its code can
 * still be unwound. A memfd is a JIT's, whose names are in its perf map.
 */
static void do_without_headers(struct resident_binary *binary, const struct xp_region *mapping)
{
	if (!binary->has_headers && binary->inode && mapping->start > UINT32_MAX &&
	    strncmp(binary->path, "/memfd:", 7))
		binary->is_by_offset = binary->base.is_64_bit = true;
}

static bool address_of_offset(struct xp_binary *binary, uint64_t offset, uint64_t *address)
{
	const Elf64_Phdr *segment = xp_partial_elf_code_at_offset(&resident(binary)->elf, offset);

	*address = segment ? segment->p_vaddr + (offset - segment->p_offset) : offset;
	return segment || resident(binary)->is_by_offset;
}

static uint64_t mapped_size(const Elf64_Phdr *segment)
{
	return (segment->p_offset % XP_PAGE_BYTES + segment->p_filesz + XP_PAGE_BYTES - 1) &
	       -XP_PAGE_BYTES;
}

/** The segment of code whose pages hold @offset, or with UINT64_MAX the first. */
static const Elf64_Phdr *code_around(const struct xp_partial_elf *elf, uint64_t offset)
{
	for (size_t i = 0; i < elf->nr_segments; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];

		if (xp_segment_is_code(segment) &&
		    (offset == UINT64_MAX ||
		     offset - (segment->p_offset & -XP_PAGE_BYTES) < mapped_size(segment)))
			return segment;
	}
	return NULL;
}

static bool lookup(struct xp_binary *base, uint64_t address, struct xp_symbol *out)
{
	struct resident_binary *binary = resident(base);

	if (!binary->symbols)
		binary->symbols = xp_partial_symbols_new(&binary->elf, share);
	if (xp_partial_symbols_lookup(binary->symbols, address, out))
		return true;
	binary->lacks_names = true;
	return false;
}

static bool copy_section(struct xp_binary *binary, const char *name, uint8_t *bytes,
                         struct xp_section *out)
{
	return xp_partial_elf_copy_section(&resident(binary)->elf, name, bytes, out);
}

static bool read_loaded(struct xp_binary *binary, uint64_t address, void *bytes, size_t size)
{
	if (resident(binary)->is_by_offset)
		return read_file(binary, address, bytes, size);
	return xp_partial_elf_read(&resident(binary)->elf, address, bytes, size);
}

static void derive_row(struct xp_binary *binary, bool is_caller, struct xp_cfi_row *row)
{
	struct xp_resident_files *files = resident(binary)->files;

	files->deriver = files->deriver ?: xp_row_deriver_new();
	xp_derive_row(files->deriver, binary, is_caller, row);
}

static void close_binary(struct xp_binary *base)
{
	struct resident_binary *binary = resident(base);
	struct xp_resident_files *files = binary->files;

	for (size_t i = 0; i < files->open.count; i++)
		if (files->open.items[i] == binary)
			files->open.items[i] = files->open.items[--files->open.count];
	xp_partial_symbols_drop(&binary->symbols);
	xp_partial_elf_clear(&binary->elf);
	free(binary->vdso);
	free(binary);
}

static struct resident_binary *new_binary(struct xp_resident_files *files, const char *path)
{
	static const struct xp_binary_ops ops = {
		.address_of_offset = address_of_offset,
		.lookup = lookup,
		.copy_section = copy_section,
		.read = read_loaded,
		.derive_row = derive_row,
		.close = close_binary,
	};
	const size_t path_size = strlen(path) + 1;
	struct resident_binary *binary = xp_alloc(1, sizeof(*binary) + path_size);

	binary->base = (struct xp_binary){ .ops = &ops,
		                           .path = memcpy(binary->path, path, path_size),
		                           .build_id = binary->elf.build_id };
	binary->files = files;
	binary->device = NO_FILE;
	binary->elf = (struct xp_partial_elf){ .read = read_file, .context = binary };
	XP_PUSH(&files->open, binary);
	return binary;
}

/** Returns NULL for what is no program, such as a JIT's file of code. */
static struct xp_binary *finish_opening(struct resident_binary *binary)
{
	read_headers(binary);
	if (binary->has_headers || binary->reader.has_missed)
		return &binary->base;
	close_binary(&binary->base);
	return NULL;
}

static uint64_t version_of(const struct xp_cached_file *file)
{
	return (uint64_t)file->status << 32 | file->contents;
}

static struct xp_binary *find_open(const struct xp_resident_files *files, uint64_t inode,
                                   uint64_t device)
{
	for (size_t i = 0; i < files->open.count; i++)
		if (files->open.items[i]->inode == inode && files->open.items[i]->device == device)
			return &files->open.items[i]->base;
	return NULL;
}

/** All 64-bit processes have the same one. Its tables are in its first page or two. */
static struct xp_binary *find_vdso(struct xp_resident_files *files, const struct xp_region *mapping,
                                   uint64_t root)
{
	const bool is_64_bit = mapping->start > UINT32_MAX;
	struct xp_binary *known = find_open(files, 0, is_64_bit);

	if (known || !root)
		return known;
	struct resident_binary *binary = new_binary(files, VDSO);

	binary->device = is_64_bit;
	binary->vdso = xp_alloc(VDSO_PAGES, XP_PAGE_BYTES);
	while (binary->vdso_size < (size_t)VDSO_PAGES * XP_PAGE_BYTES &&
	       xp_guest_read(files->guest->memory, root, mapping->start + binary->vdso_size,
	                     binary->vdso + binary->vdso_size, XP_PAGE_BYTES))
		binary->vdso_size += XP_PAGE_BYTES;
	return finish_opening(binary);
}

static struct xp_binary *find_file(struct xp_resident_files *files, const struct xp_region *mapping)
{
	struct xp_binary *known = find_open(files, mapping->inode, mapping->device);
	struct xp_cached_file file;

	if (known)
		return known;
	if (!xp_page_cache_stat(files->cache, mapping->inode, &file) ||
	    file.contents != (uint32_t)mapping->device)
		return NULL;
	known = find_open(files, mapping->inode, version_of(&file));
	if (known)
		return known;
	struct resident_binary *binary = new_binary(files, mapping->name);

	binary->inode = mapping->inode;
	binary->device = version_of(&file);
	binary->reader.file = file;
	return finish_opening(binary);
}

/** Names are cached under a binary's id, so it gets another if it may now have more. */
static void renew_names(struct resident_binary *binary)
{
	if (binary->symbols)
		xp_partial_symbols_retry(binary->symbols);
	if (binary->base.id && binary->lacks_names)
		binary->base.id = xp_new_image_id();
	binary->lacks_names = false;
}

struct process_memory {
	struct xp_guest_memory *memory;
	uint64_t root;
};

static bool read_process(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct process_memory *process = context;

	return xp_guest_read(process->memory, process->root, address, bytes, size);
}

static void take_dynamic(struct resident_binary *binary, const struct xp_region *mapping,
                         uint64_t root)
{
	struct process_memory process = { .memory = binary->files->guest->memory, .root = root };
	const Elf64_Phdr *code = code_around(&binary->elf, mapping->offset);

	if (code && xp_partial_elf_take_dynamic(&binary->elf, read_process, &process,
	                                        mapping->start - mapping->offset + code->p_offset -
	                                                code->p_vaddr))
		renew_names(binary);
}

struct xp_binary *xp_resident_find(struct xp_resident_files *files,
                                   const struct xp_binary_query *query, uint64_t root)
{
	const struct xp_region *mapping = query->mapping;

	if (!mapping->inode && strcmp(mapping->name, VDSO))
		return NULL;
	struct xp_binary *binary =
		mapping->inode ? find_file(files, mapping) : find_vdso(files, mapping, root);

	if (binary)
		do_without_headers(resident(binary), mapping);
	if (binary && root && mapping->inode)
		take_dynamic(resident(binary), mapping, root);
	if (binary || xp_guest_memory_allowance(files->guest->memory))
		return binary;
	// NULL would be final. One with no code has the mapping asked about again.
	return find_open(files, 0, NO_FILE) ?: &new_binary(files, "")->base;
}

bool xp_resident_needs_process(struct xp_binary *binary)
{
	return xp_partial_elf_lacks_dynamic(&resident(binary)->elf);
}

static void retry(struct resident_binary *binary)
{
	struct xp_resident_files *files = binary->files;
	const bool had_build_id = *binary->elf.build_id;

	binary->retry_delay = XP_MIN(2 * binary->retry_delay + 1, MAX_RETRY_BATCHES);
	binary->retry_batch = files->batch + binary->retry_delay;
	binary->used_at_retry = binary->base.last_used;
	if (!xp_resident_pages_retry(files->pages, &binary->reader))
		return;
	read_headers(binary);
	if (binary->base.cfi)
		xp_cfi_retry(binary->base.cfi);
	if (binary->base.go.table)
		xp_go_table_retry(binary->base.go.table);
	binary->lacks_names |= !had_build_id && *binary->elf.build_id;
	renew_names(binary);
}

void xp_resident_files_begin_batch(struct xp_resident_files *files)
{
	files->batch++;
	xp_resident_pages_begin_batch(files->pages);
	for (size_t i = 0; i < files->open.count; i++) {
		struct resident_binary *binary = files->open.items[i];

		if (binary->reader.has_missed && files->batch >= binary->retry_batch &&
		    (!binary->retry_delay || binary->base.last_used != binary->used_at_retry))
			retry(binary);
	}
}

void xp_resident_check_callers(struct xp_resident_files *files, struct xp_description *stack)
{
	if (!files->deriver)
		return;
	files->callers = files->callers ?: xp_alloc(1, sizeof(*files->callers));
	xp_cut_at_false_caller(files->callers, files->deriver, stack);
}

bool xp_resident_identify_inode(struct xp_resident_files *files, uint64_t address_space,
                                struct xp_region *mapping)
{
	struct xp_cached_file file;

	if (!address_space || !xp_page_cache_stat(files->cache, address_space, &file))
		return false;
	mapping->inode = address_space;
	mapping->device = version_of(&file);
	return true;
}

bool xp_resident_identify(struct xp_resident_files *files, uint64_t file, struct xp_region *mapping)
{
	return xp_resident_identify_inode(files, xp_page_cache_of_file(files->cache, file),
	                                  mapping);
}

bool xp_resident_identify_page(struct xp_resident_files *files, uint64_t pfn,
                               struct xp_region *mapping)
{
	uint64_t index = 0;

	if (!xp_resident_identify_inode(files, xp_page_cache_of_page(files->cache, pfn, &index),
	                                mapping))
		return false;
	mapping->offset = index * XP_PAGE_BYTES;
	return true;
}

bool xp_resident_code_segment(struct xp_binary *binary, uint64_t offset, uint64_t *segment_offset,
                              uint64_t *segment_size)
{
	const Elf64_Phdr *code = code_around(&resident(binary)->elf, offset);

	if (!code)
		return false;
	*segment_offset = code->p_offset & -XP_PAGE_BYTES;
	*segment_size = mapped_size(code);
	return true;
}

ssize_t xp_resident_read(struct xp_resident_files *files, uint64_t address_space, void *bytes,
                         size_t size, uint64_t offset)
{
	struct xp_resident_reader reader = { 0 };
	size_t done = 0;

	if (!xp_page_cache_stat(files->cache, address_space, &reader.file))
		return -1;
	reader.file.may_grow = true;
	size = offset < reader.file.size ? XP_MIN(size, reader.file.size - offset) : 0;
	for (size_t part; done < size; done += part) {
		part = XP_MIN(size - done, XP_PAGE_BYTES - (offset + done) % XP_PAGE_BYTES);
		if (!xp_resident_pages_read(files->pages, &reader, offset + done,
		                            (uint8_t *)bytes + done, part))
			break;
	}
	return done;
}
