// SPDX-License-Identifier: GPL-3.0-or-later
// Why an x86 guest entered Xen, for struct xp_arch.
#pragma once

#include "lib/arch/numbers.h"

bool xp_x86_is_vm_exit(const struct xenprof_cause *cause);
char *xp_x86_exit_name(const struct xenprof_cause *cause);
bool xp_x86_exit_is_idle(const struct xenprof_cause *cause);
