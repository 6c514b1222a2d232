// SPDX-License-Identifier: GPL-3.0-or-later
// Knowing x86 Linux's assembly by name, for struct xp_arch.
#pragma once

#include "lib/arch/linux.h"

#define XP_X86_HYPERCALL_STUB_BYTES 32

enum xp_linux_code xp_x86_classify_linux_code(const char *symbol, uint64_t offset);
bool xp_x86_linux_redirects_calls(const char *name);
