// SPDX-License-Identifier: GPL-3.0-or-later
// The architectures that xenprof knows.
#pragma once

#include "lib/arch/arch.h"

/** This machine's, for recording: captures are unwound where they are taken. */
extern const struct xp_arch *const xp_host_arch;

/** A recording's, for reading. */
const struct xp_arch *xp_arch_by_id(enum xp_architecture id);
/** An ELF file's, or NULL. */
const struct xp_arch *xp_arch_by_elf_machine(uint16_t machine);
