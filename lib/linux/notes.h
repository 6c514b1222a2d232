// SPDX-License-Identifier: GPL-3.0-or-later
// The ELF notes of a running kernel or module.
#pragma once

#include "lib/util/base.h"

/** The build-id among @notes in hexadecimal, or NULL. *@offset, if given, gets its note's. */
char *xp_notes_build_id(const void *notes, size_t size, size_t *offset);
