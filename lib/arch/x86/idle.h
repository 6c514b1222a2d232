// SPDX-License-Identifier: GPL-3.0-or-later
// The functions in which Xen and Linux idle on x86, for struct xp_arch.
#pragma once

extern const char *const xp_x86_xen_idle[], *const xp_x86_kernel_idle[];
extern const char *const xp_x86_any_hypercall[];
