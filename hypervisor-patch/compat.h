/* SPDX-License-Identifier: GPL-2.0-only */
/* Everything that differs between Xen series. */
#ifndef XENPROF_COMPAT_H
#define XENPROF_COMPAT_H

#include <asm/hvm/svm/vmcb.h>
#include <asm/hvm/vmx/vmx.h>
#include <irq_vectors.h>

/* Called from assembly alone, so Xen's headers do not declare them. */
void svm_vmexit_handler(struct cpu_user_regs *regs);
void vmx_vmexit_handler(struct cpu_user_regs *regs);

#endif /* XENPROF_COMPAT_H */
