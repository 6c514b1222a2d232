// SPDX-License-Identifier: GPL-3.0-or-later
// Naming frames for some of the sites that share them, by giving those sites copies of their
// stacks.
#pragma once

#include "lib/recording/tables.h"

struct xp_stack_copies;

/** Returns whether it has named @frame, which is a copy. */
typedef bool xp_frame_namer(void *context, struct xp_frame *frame);

struct xp_stack_copies *xp_stack_copies_new(struct xp_recording *recording, xp_frame_namer *name,
                                            void *context);
void xp_stack_copies_drop(struct xp_stack_copies **copies);

/** @stack with its frames named. It must be older than @copies. */
uint32_t xp_stack_copy(struct xp_stack_copies *copies, uint32_t stack);
/** Ask the namer again from now on, as it may answer otherwise. */
void xp_stack_copies_forget(struct xp_stack_copies *copies);
