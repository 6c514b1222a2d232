/* SPDX-License-Identifier: GPL-2.0-only */
/* What the rest of Xen calls in the sampler. Installed as <asm/xenprof.h>. */
#ifndef X86_XENPROF_H
#define X86_XENPROF_H

#ifdef CONFIG_XENPROF
/* From the local APIC timer's interrupt handler. */
void xenprof_timer_interrupt(void);
#else
static inline void xenprof_timer_interrupt(void)
{
}
#endif

#endif /* X86_XENPROF_H */
