/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Everything that differs between Xen series. Vendors backport freely, so each
 * test is for the feature itself. check-series has the series that we know.
 */
#ifndef XENPROF_COMPAT_H
#define XENPROF_COMPAT_H

#include <xen/sched.h>
#include <xen/symbols.h>

#include <asm/hvm/vmx/vmx.h>
#include <asm/msr.h>

#if __has_include(<asm/irq-vectors.h>) /* from 4.20 */
#include <asm/irq-vectors.h>
#else
#include <irq_vectors.h>
#endif

#if __has_include(<asm/hvm/svm/vmcb.h>) /* until 4.21 */
#include <asm/hvm/svm/vmcb.h>
#else
#include "../hvm/svm/vmcb.h"
#endif

#if __has_include(<xen/xenoprof.h>) /* until 4.21 */
#include <xen/xenoprof.h>
#define acquire_pmu() acquire_pmu_ownership(PMU_OWNER_XENOPROF)
#define release_pmu() release_pmu_ownership(PMU_OWNER_XENOPROF)
#else
#define acquire_pmu() true
#define release_pmu() ((void)0)
#endif

#ifdef rdmsr_safe /* until 4.20 */
#define read_msr_safe(msr, pointer) rdmsr_safe(msr, *(pointer))
#else
#define read_msr_safe(msr, pointer) rdmsr_safe(msr, pointer)
#endif

#if defined(MSR_FRED_RSP_SL0) && defined(CONFIG_PV) /* from 4.21 */
#include <asm/traps.h>
#define HAVE_FRED
#define fred_is_on() (opt_fred > 0)
#else
#define fred_is_on() false
#endif

#define FIND_GLOBAL(name) _p(symbols_lookup_by_name(name))

#ifdef CONFIG_ENFORCE_UNIQUE_SYMBOLS
#define FIND_STATIC(dir, name) FIND_GLOBAL(dir name)
#else
#define FIND_STATIC(dir, name) FIND_GLOBAL(name)
#endif

#ifdef HAVE_PF_IDT /* from 4.21.1 */
#define PAGE_FAULT_HANDLER "handle_PF_IDT"
#else
#define PAGE_FAULT_HANDLER "do_page_fault"
#endif

/* Where the hypercall that loads microcode starts. It was renamed in 4.21. */
#define FIND_MICROCODE_UPDATE()                                                \
    (FIND_GLOBAL("microcode_update") ?: FIND_GLOBAL("ucode_update_hcall"))

/* From 4.19 these take no argument, and it does no harm to pass one on. */
typedef void direct_handler_t(struct cpu_user_regs *regs);

/* Called from assembly alone, so Xen's headers do not declare them. */
void entry_from_pv(struct cpu_user_regs *regs);
void svm_vmexit_handler(struct cpu_user_regs *regs);
void vmx_vmexit_handler(struct cpu_user_regs *regs);
/* Likewise from 4.19, so it goes by another name. */
void xens_hypercall32(struct cpu_user_regs *regs) asm("do_entry_int82");

#endif /* XENPROF_COMPAT_H */
