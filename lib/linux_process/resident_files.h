// SPDX-License-Identifier: GPL-3.0-or-later
// A sealed Linux guest's programs and libraries, from those of their pages that are in its memory.
#pragma once

#include "lib/linux/kernel.h"
#include "lib/process/frame_ref.h"
#include "lib/process/providers.h"
#include "lib/process/regions.h"

struct xp_resident_files;

/** NULL if @btf lacks what is needed. @guest must outlive the result, and that its binaries. */
struct xp_resident_files *xp_resident_files_new(const struct xp_guest *guest,
                                                const struct xp_linux_kernel *kernel,
                                                const struct xp_btf *btf);
void xp_resident_files_drop(struct xp_resident_files **files);
/** A batch of samples follows: pages that were missing may have come. */
void xp_resident_files_begin_batch(struct xp_resident_files *files);
/** Cut @stack where a rule that was derived from the code gave a false caller. */
void xp_resident_check_callers(struct xp_resident_files *files, struct xp_description *stack);

/**
 * Set @mapping's inode and device from the struct file at @file, while it is mapped. They are not
 * stat()'s numbers: together they stand for one version of one file's contents.
 */
bool xp_resident_identify(struct xp_resident_files *files, uint64_t file,
                          struct xp_region *mapping);
/** The same from the struct address_space at @address_space. */
bool xp_resident_identify_inode(struct xp_resident_files *files, uint64_t address_space,
                                struct xp_region *mapping);
/** The same, and its offset, from the page @pfn. False unless that is a file's. */
bool xp_resident_identify_page(struct xp_resident_files *files, uint64_t pfn,
                               struct xp_region *mapping);
/**
 * As an xp_binary_finder, for a mapping that was identified or is named "[vdso]". @root is the
 * frame of the process's top page table, or 0 if it has ended.
 */
struct xp_binary *xp_resident_find(struct xp_resident_files *files,
                                   const struct xp_binary_query *query, uint64_t root);
/** Whether that could learn more of @binary if it were given a process's root. */
bool xp_resident_needs_process(struct xp_binary *binary);
/** The pages of the code that holds @offset in the file, or with UINT64_MAX of its first code. */
bool xp_resident_code_segment(struct xp_binary *binary, uint64_t offset, uint64_t *segment_offset,
                              uint64_t *segment_size);

/**
 * As pread(), up to the first page that is not there. The guest may append to the file meanwhile,
 * as to a perf map. An inode from above is an address space.
 */
ssize_t xp_resident_read(struct xp_resident_files *files, uint64_t address_space, void *bytes,
                         size_t size, uint64_t offset);
