// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinding Xen's own stack, however Xen was built.
#pragma once

#include "lib/unwind/code_rules.h"
#include "lib/unwind/trace.h"

/** @size is the sample's xen_stack_bytes. The trace always starts with @ip. */
void xp_unwind_xen(struct xp_code_rules *rules, uint64_t ip, const struct xenprof_xen_stack *stack,
                   size_t size, struct xp_trace *trace);
