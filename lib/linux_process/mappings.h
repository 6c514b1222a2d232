// SPDX-License-Identifier: GPL-3.0-or-later
// Ways to learn what code a process had at an address, whether or not it is still there.
#pragma once

#include "lib/linux_process/resident_files.h"
#include "lib/linux_task/running_task.h"
#include "lib/process/binaries.h"
#include "lib/process/frame_ref.h"

/** The name lasts until the next one is found. */
struct xp_mapping {
	uint64_t start, end;
	uint64_t inode, device, offset; // as in a region
	const char *name;
};

/** What a page frame says of a mapping. */
enum xp_page_verdict {
	XP_PAGE_AGREES,
	XP_PAGE_DIFFERS,
	XP_PAGE_UNKNOWN // it is no file's, or no longer
};

struct xp_mapping_finder;

/** All three must outlive the result. */
struct xp_mapping_finder *xp_mapping_finder_new(const struct xp_linux_reader *reader,
                                                struct xp_resident_files *files,
                                                struct xp_binaries *binaries);
void xp_mapping_finder_drop(struct xp_mapping_finder **finder);

/** From @task's own tree of mappings. Check afterwards that its mm is still alive. */
bool xp_mapping_of_vma(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                       uint64_t address, struct xp_mapping *out);
/** The code of the file that has the frame at @address, which was @task's user address. */
bool xp_mapping_of_page(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                        uint64_t address, struct xp_mapping *out);
/** The first code of @task's program. */
bool xp_mapping_of_program(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                           struct xp_mapping *out);

/** False unless @address is in the vDSO. */
bool xp_mapping_of_vdso(struct xp_mapping_finder *finder, const struct xp_running_task *task,
                        uint64_t address, struct xp_mapping *out);
/** A 64-bit process's, from the kernel's own copy, which is whole and outlasts the process. */
struct xp_binary *xp_binary_of_vdso(struct xp_mapping_finder *finder,
                                    const struct xp_running_task *task,
                                    const struct xp_binary_query *query);

/** Whether @frame is known to be the page of @mapping at @address. This reads nothing. */
bool xp_mapping_knows_page(const struct xp_mapping_finder *finder, const struct xp_mapping *mapping,
                           uint64_t address, uint64_t frame);
/** With @is_trusted, a frame that says nothing is taken to be that page from now on. */
enum xp_page_verdict xp_mapping_check_page(struct xp_mapping_finder *finder,
                                           const struct xp_mapping *mapping, uint64_t address,
                                           uint64_t frame, bool is_trusted);
/** Remember the frames of @stack, whose mappings are certain. */
void xp_mapping_learn_frames(struct xp_mapping_finder *finder, const struct xp_description *stack);
/** Whether @mapping would make @address one of those frames, to the byte. */
bool xp_mapping_knows_frame(struct xp_mapping_finder *finder, const struct xp_mapping *mapping,
                            uint64_t address);
/** Whether both have the same bytes at the same addresses. */
bool xp_mappings_agree(const struct xp_mapping *a, const struct xp_mapping *b);

// In @regions each address is kept plus @shift.

/** The name lasts as the region does. */
bool xp_mapping_get(struct xp_regions *regions, uint64_t shift, uint64_t address,
                    struct xp_mapping *out);
struct xp_region *xp_mapping_put(struct xp_regions **regions, uint64_t shift,
                                 const struct xp_mapping *mapping);
