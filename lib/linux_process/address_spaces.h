// SPDX-License-Identifier: GPL-3.0-or-later
// A sealed guest's processes and their code. Mappings are read when a frame first falls in them.
#pragma once

#include "lib/linux_process/resident_files.h"
#include "lib/linux_task/running_task.h"
#include "lib/process/join.h"

struct xp_address_spaces;

/** Both must outlive the result. With no @files, user addresses stay as they are. */
struct xp_address_spaces *xp_address_spaces_new(const struct xp_linux_reader *reader,
                                                struct xp_resident_files *files);
void xp_address_spaces_drop(struct xp_address_spaces **spaces);
void xp_address_spaces_begin_batch(struct xp_address_spaces *spaces);

/** As xp_join_frames(), with the user's context of @join made for @task, which may be NULL. */
void xp_address_spaces_join(struct xp_address_spaces *spaces, const struct xp_running_task *task,
                            struct xp_join *join, const struct xenprof_question *question,
                            const struct xenprof_capture *capture, struct xp_description *out);
/** Whether the last sample's process had code at @address, as far as is known. */
bool xp_address_spaces_had_code(const struct xp_address_spaces *spaces, uint64_t address);
