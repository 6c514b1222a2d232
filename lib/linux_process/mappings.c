// SPDX-License-Identifier: GPL-3.0-or-later
// Mappings from a VMA, from the owner of a page frame, and from the inode of a program.
#include "lib/linux_process/mappings.h"

#include <string.h>

#include "lib/linux_task/paths.h"
#include "lib/linux_task/vma.h"
#include "lib/util/hash.h"

#define VDSO "[vdso]"
#define MAX_VDSO_BYTES (8UL * XP_PAGE_BYTES)
#define PATH_BITS 8
#define PAGE_BITS 12
#define FRAME_BITS 12

struct known_path {
	uint64_t inode, device;
	char *path;
};

struct xp_mapping_finder {
	const struct xp_linux_reader *reader;
	struct xp_resident_files *files;
	struct xp_binaries *binaries;
	uint64_t vdso_image, vdso_size; // the last one met
	struct known_path paths[1 << PATH_BITS];
	uint64_t pages[1 << PAGE_BITS];   // by frame: a hash of it, its file and its offset
	uint64_t frames[1 << FRAME_BITS]; // of stacks: a hash of the binary and the address
};

struct xp_mapping_finder *xp_mapping_finder_new(const struct xp_linux_reader *reader,
                                                struct xp_resident_files *files,
                                                struct xp_binaries *binaries)
{
	struct xp_mapping_finder *finder = xp_alloc(1, sizeof(*finder));

	finder->reader = reader;
	finder->files = files;
	finder->binaries = binaries;
	return finder;
}

void xp_mapping_finder_drop(struct xp_mapping_finder **finder)
{
	for (size_t i = 0; *finder && i < XP_COUNT((*finder)->paths); i++)
		free((*finder)->paths[i].path);
	free(XP_TAKE(*finder));
}

/** Its path is NULL if the file is new. */
static struct known_path *path_slot(struct xp_mapping_finder *finder, const struct xp_region *file)
{
	struct known_path *known = &finder->paths[xp_hash_address(file->inode, PATH_BITS)];

	if (known->inode != file->inode || known->device != file->device) {
		free(known->path);
		*known = (struct known_path){ .inode = file->inode, .device = file->device };
	}
	return known;
}

bool xp_mapping_of_vma(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                       uint64_t address, struct xp_mapping *out)
{
	struct xp_region file = { 0 };
	struct xp_vma vma;

	if (!xp_vma_find(finder->reader, task, address, &vma) ||
	    (vma.file && !xp_resident_identify(finder->files, vma.file, &file)))
		return false;
	*out = (struct xp_mapping){ .start = vma.start,
		                    .end = vma.end,
		                    .inode = file.inode,
		                    .device = file.device,
		                    .offset = vma.offset,
		                    .name = "" };
	if (!vma.file)
		return true;
	struct known_path *known = path_slot(finder, &file);

	// A name alone gives way to a whole path.
	if (!known->path || *known->path != '/') {
		free(known->path);
		known->path = xp_path_of_file(finder->reader, task, vma.file);
	}
	out->name = known->path;
	return known->path;
}

static struct xp_binary *open_binary(struct xp_mapping_finder *finder,
                                     const struct xp_mapping *mapping)
{
	XP_AUTO(xp_regions) regions = NULL;

	return xp_binaries_open(finder->binaries, NULL, xp_mapping_put(&regions, 0, mapping));
}

/** All but the addresses of the code that holds @offset in the file at @known. */
static bool find_code(struct xp_mapping_finder *finder, const struct known_path *known,
                      uint64_t offset, struct xp_mapping *out, uint64_t *size)
{
	*out = (struct xp_mapping){
		.end = 1, .inode = known->inode, .device = known->device, .name = known->path
	};
	struct xp_binary *binary = known->path ? open_binary(finder, out) : NULL;

	return binary && xp_resident_code_segment(binary, offset, &out->offset, size);
}

bool xp_mapping_of_page(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                        uint64_t address, struct xp_mapping *out)
{
	struct xp_region page = { 0 };
	uint64_t size;

	if (!task->ip_frame || !xp_resident_identify_page(finder->files, task->ip_frame, &page))
		return false;
	struct known_path *known = path_slot(finder, &page);

	// The pages of a program that has been deleted soon hold the next one.
	if (xp_is_in_program(task, address)) {
		XP_AUTO_FREE char *path = xp_path_of_program(finder->reader, task);

		if (!path)
			return false;
		known->path = known->path ?: XP_TAKE(path);
	}
	known->path = known->path ?: xp_path_of_pages(finder->reader, task, page.inode);
	if (!find_code(finder, known, page.offset, out, &size))
		return false;
	out->start = address - address % XP_PAGE_BYTES - (page.offset - out->offset);
	out->end = out->start + size;
	return out->start <= address && address < out->end;
}

bool xp_mapping_of_program(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                           struct xp_mapping *out)
{
	const struct xp_linux_reader *reader = finder->reader;
	const uint64_t start_code = task->words[XP_TASK_START_CODE];
	XP_AUTO_FREE char *path = xp_path_of_program(reader, task);
	const uint64_t pages =
		xp_linux_word(reader, task->words[XP_TASK_EXE_INODE], reader->at.inode.mapping);
	struct xp_region file = { 0 };
	uint64_t size;

	if (!path || !xp_resident_identify_inode(finder->files, pages, &file))
		return false;
	struct known_path *known = path_slot(finder, &file);

	known->path = known->path ?: XP_TAKE(path);
	if (!find_code(finder, known, UINT64_MAX, out, &size))
		return false;
	out->start = start_code - start_code % XP_PAGE_BYTES;
	out->end = out->start + size;
	// In older kernels start_code is the start of the first segment, code or not, and a
	// process may name another file as its program.
	return out->end - task->words[XP_TASK_END_CODE] < XP_PAGE_BYTES;
}

bool xp_mapping_of_vdso(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                        uint64_t address, struct xp_mapping *out)
{
	const uint64_t start = task->words[XP_TASK_VDSO], image = task->words[XP_TASK_VDSO_IMAGE];

	if (!start || address - start >= MAX_VDSO_BYTES)
		return false;
	if (image != finder->vdso_image || !finder->vdso_size) {
		finder->vdso_image = image;
		finder->vdso_size =
			xp_linux_word(finder->reader, image, finder->reader->at.vdso.size);
	}
	*out = (struct xp_mapping){ .start = start,
		                    .end = start + XP_MIN(finder->vdso_size, MAX_VDSO_BYTES),
		                    .name = VDSO };
	return address < out->end;
}

struct xp_binary *xp_binary_of_vdso(struct xp_mapping_finder *finder,
                                    const struct xp_running_task *task,
                                    const struct xp_binary_query *query)
{
	const struct xp_linux_reader *reader = finder->reader;
	const uint64_t data =
		xp_linux_word(reader, task->words[XP_TASK_VDSO_IMAGE], reader->at.vdso.data);
	XP_AUTO(xp_regions) regions = NULL;
	struct xp_binary_query in_kernel = *query;

	if (!data)
		return xp_resident_find(finder->files, query, 0);
	in_kernel.mapping = xp_regions_add(&regions, data, 1, 0, VDSO);
	return xp_resident_find(finder->files, &in_kernel, reader->root);
}

static uint64_t offset_of_page(const struct xp_mapping *mapping, uint64_t address)
{
	return mapping->offset + (address - address % XP_PAGE_BYTES - mapping->start);
}

static uint64_t page_key(const struct xp_mapping *mapping, uint64_t address, uint64_t frame)
{
	return xp_hash_mix(xp_hash_mix(xp_hash_mix(mapping->inode, mapping->device), frame),
	                   offset_of_page(mapping, address));
}

bool xp_mapping_knows_page(const struct xp_mapping_finder *finder, const struct xp_mapping *mapping,
                           uint64_t address, uint64_t frame)
{
	return finder->pages[xp_hash_address(frame, PAGE_BITS)] ==
	       page_key(mapping, address, frame);
}

enum xp_page_verdict xp_mapping_check_page(struct xp_mapping_finder *finder,
                                           const struct xp_mapping *mapping, uint64_t address,
                                           uint64_t frame, bool is_trusted)
{
	struct xp_region page = { 0 };

	if (!frame)
		return XP_PAGE_UNKNOWN;
	if (xp_mapping_knows_page(finder, mapping, address, frame))
		return XP_PAGE_AGREES;
	const bool has_file = xp_resident_identify_page(finder->files, frame, &page);

	if (has_file && (page.inode != mapping->inode || page.device != mapping->device ||
	                 page.offset != offset_of_page(mapping, address)))
		return XP_PAGE_DIFFERS;
	if (has_file || (is_trusted && xp_guest_memory_allowance(finder->reader->memory)))
		finder->pages[xp_hash_address(frame, PAGE_BITS)] =
			page_key(mapping, address, frame);
	return has_file ? XP_PAGE_AGREES : XP_PAGE_UNKNOWN;
}

/** Each has two, so that one frame cannot keep another of the same stack out for good. */
static uint64_t *slot_of_frame(struct xp_mapping_finder *finder, uint64_t key, int which)
{
	return &finder->frames[(key >> (which * FRAME_BITS)) % XP_COUNT(finder->frames)];
}

void xp_mapping_learn_frames(struct xp_mapping_finder *finder, const struct xp_description *stack)
{
	for (const struct xp_frame_ref *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++) {
		const uint64_t key = xp_hash_mix(frame->image_id, frame->address);

		if (frame->image_id >= XP_IMAGE_ID_FIRST_FREE)
			*slot_of_frame(finder, key, 0) = *slot_of_frame(finder, key, 1) = key;
	}
}

bool xp_mapping_knows_frame(struct xp_mapping_finder *finder, const struct xp_mapping *mapping,
                            uint64_t address)
{
	struct xp_binary *binary = open_binary(finder, mapping);
	uint64_t linked;

	if (!binary || !binary->ops->address_of_offset(
			       binary, address - mapping->start + mapping->offset, &linked))
		return false;
	const uint64_t key = xp_hash_mix(binary->id, linked);

	return *slot_of_frame(finder, key, 0) == key || *slot_of_frame(finder, key, 1) == key;
}

bool xp_mappings_agree(const struct xp_mapping *a, const struct xp_mapping *b)
{
	return a->inode == b->inode && a->device == b->device &&
	       (!a->inode || a->start - a->offset == b->start - b->offset);
}

bool xp_mapping_get(struct xp_regions *regions, uint64_t shift, uint64_t address,
                    struct xp_mapping *out)
{
	const struct xp_time_bounds always = { 0 };
	const struct xp_region *region = xp_regions_find(regions, address + shift, always);
	uint64_t start, end;

	if (!region)
		return false;
	xp_regions_extent(regions, address + shift, always, &start, &end);
	*out = (struct xp_mapping){ .start = start - shift,
		                    .end = end - shift,
		                    .inode = region->inode,
		                    .device = region->device,
		                    .offset = region->offset + (start - region->start),
		                    .name = region->name };
	return true;
}

struct xp_region *xp_mapping_put(struct xp_regions **regions, uint64_t shift,
                                 const struct xp_mapping *mapping)
{
	struct xp_region *region = xp_regions_add(regions, mapping->start + shift,
	                                          mapping->end - mapping->start, 0, mapping->name);

	region->inode = mapping->inode;
	region->device = mapping->device;
	region->offset = mapping->offset;
	return region;
}
