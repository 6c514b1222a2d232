/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Why Xen was running, read from its stack and the guest's saved state, so that
 * no hypercall or exit pays for a hook.
 */
#include <xen/hypercall.h>
#include <xen/kernel.h>
#include <xen/softirq.h>
#include <xen/symbols.h>

#include <asm/hypercall.h>

#include "stat/cause-details.h"
#include "stat/wrappers.h"
#include "x86/cause.h"

#define CALL_OPCODE 0xe8
#define CALL_LENGTH 5
#define SYSCALL32_VECTOR 0x80
#define HYPERCALL32_VECTOR 0x82

extern const char __x86_return_thunk[];
extern const char __x86_indirect_thunk_rax[], __x86_indirect_thunk_r15[];

struct function {
    const void *start;
    unsigned long size;
};

/* Where a PV guest's saved %rax turns from the number into the result. */
static struct function dispatchers[] = {
#ifdef CONFIG_PV
    { .start = pv_hypercall },
#endif
#ifdef CONFIG_PV32
    { .start = xens_hypercall32 },
#endif
};

/* With FRED, these do in C what is otherwise the entry code's work. */
static struct function fred_entry_code[] = {
#ifdef HAVE_FRED
    { .start = entry_from_pv },
    { .start = pv_inject_callback },
#endif
};

static void find_sizes(struct function *functions, unsigned int count)
{
    char name[KSYM_NAME_LEN + 1];
    unsigned long offset;
    struct function *f;

    for ( f = functions; f < functions + count; f++ )
        symbols_lookup((unsigned long)f->start, &f->size, &offset, name);
}

void xenprof_cause_init(void)
{
    find_sizes(dispatchers, ARRAY_SIZE(dispatchers));
    find_sizes(fred_entry_code, ARRAY_SIZE(fred_entry_code));
}

static bool is_within(const struct function *function, unsigned long ip)
{
    return ip - (unsigned long)function->start < function->size;
}

/* What the direct call before @return_address calls, or NULL. */
static const void *callee(unsigned long return_address)
{
    const uint8_t *call = _p(return_address - CALL_LENGTH);

    if ( !is_kernel_text(call) || !is_kernel_text(return_address) ||
         *call != CALL_OPCODE )
        return NULL;

    return _p(return_address + *(const int32_t *)(call + 1));
}

const void *xenprof_outermost_call(unsigned long sp)
{
    const unsigned long *regs = (const unsigned long *)guest_cpu_user_regs();

    return is_live_stack(sp) ? callee(regs[-1]) : NULL;
}

/*
 * In the return thunk, the registers are as they were on entry to the function
 * that is returning, so its address makes a true sample.
 */
unsigned long xenprof_resolve_thunk(const struct cpu_user_regs *regs)
{
#ifdef CONFIG_RETURN_THUNK
    if ( regs->rip == (unsigned long)__x86_return_thunk &&
         is_live_stack(regs->rsp) )
    {
        const char *function = callee(*(const unsigned long *)regs->rsp);

        if ( function && (function < __x86_indirect_thunk_rax ||
                          function > __x86_indirect_thunk_r15) )
            return (unsigned long)function;
    }
#endif

    return regs->rip;
}

static struct xenprof_cause cause(unsigned int kind, unsigned long number)
{
    return (struct xenprof_cause){ kind, min(number, XENPROF_UNKNOWN + 0UL),
                                   XENPROF_UNKNOWN };
}

static struct xenprof_cause hypercall(const struct vcpu *v,
                                      unsigned long number)
{
    const struct cpu_user_regs *regs = guest_cpu_user_regs();
    const struct mc_state *multicall = &v->mc_state;
    unsigned long argument = regs->rdi;
    unsigned int kind = XENPROF_CAUSE_HYPERCALL;
    struct xenprof_cause result;
    bool compat = false;

#ifdef CONFIG_COMPAT
    compat = v->hcall_compat;
#endif

    /* A 32-bit caller's hypercall is named, but not what is inside it. */
    if ( (multicall->flags & MCSF_in_multicall) && !compat )
    {
        kind = XENPROF_CAUSE_MULTICALL;
        number = multicall->call.op;
        argument = multicall->call.args[0];
    }

    result = cause(kind, number < NR_HYPERCALL_SLOTS ? number : ~0UL);

    if ( !compat )
        result.detail = hypercall_detail(number, argument);

    return result;
}

static struct xenprof_cause dispatched(const struct vcpu *v,
                                       const struct function *dispatcher,
                                       unsigned long ip)
{
    if ( is_within(dispatcher, ip) )
        return cause(XENPROF_CAUSE_HYPERCALL, XENPROF_UNKNOWN);

    return hypercall(v, guest_cpu_user_regs()->eax);
}

#ifdef HAVE_FRED
#define FRED_SYSCALL 1
#define FRED_SYSENTER 2

/*
 * FRED gives these the vectors of #DB and NMI. The event's type tells them
 * apart, until entry_from_pv() clears it, which it does for no other event.
 */
static bool is_fred_system_call(const struct cpu_user_regs *regs)
{
    uint8_t vector = regs->entry_vector;

    return opt_fred && (vector == FRED_SYSCALL || vector == FRED_SYSENTER) &&
           (regs->fred_ss.type == X86_ET_OTHER || !regs->fred_ss.type);
}

/* pv_hypercall() is not the outermost call, and may have been jumped to. */
static struct xenprof_cause fred_system_call(const struct vcpu *v,
                                             const void *call, unsigned long ip)
{
    const struct cpu_user_regs *regs = guest_cpu_user_regs();
    unsigned int i;

    for ( i = 0; i < ARRAY_SIZE(fred_entry_code); i++ )
        if ( is_within(&fred_entry_code[i], ip) )
            return cause(XENPROF_CAUSE_ENTRY, 0);

    /* The iret hypercall leaves kernel mode before it has ended. */
    if ( call == entry_from_pv && (uint8_t)regs->entry_vector == FRED_SYSCALL &&
         (guest_kernel_mode(v, regs) || regs->eax == __HYPERVISOR_iret) )
        return dispatched(v, &dispatchers[0], ip);

    return cause(XENPROF_CAUSE_ENTRY, 0);
}
#endif /* HAVE_FRED */

static struct xenprof_cause pv_cause(const struct vcpu *v, const void *call,
                                     unsigned long ip)
{
    const struct cpu_user_regs *regs = guest_cpu_user_regs();
    /* Without FRED, SYSCALL leaves 0 here, and so does the iret hypercall. */
    uint8_t vector = regs->entry_vector;
    const struct function *d;

#ifdef HAVE_FRED
    if ( is_fred_system_call(regs) )
        return fred_system_call(v, call, ip);
#endif

    for ( d = dispatchers; d < dispatchers + ARRAY_SIZE(dispatchers); d++ )
        if ( call == d->start )
            return dispatched(v, d, ip);

    if ( !vector || vector == SYSCALL32_VECTOR || vector == HYPERCALL32_VECTOR )
        return cause(XENPROF_CAUSE_ENTRY, 0);

    if ( vector == X86_EXC_NMI || vector >= FIRST_LEGACY_VECTOR )
        return cause(XENPROF_CAUSE_INTERRUPT, 0);

    return cause(XENPROF_CAUSE_PV_TRAP, vector);
}

#ifdef CONFIG_HVM
static struct xenprof_cause svm_cause(const struct vcpu *v, const void *call)
{
    const struct vmcb_struct *vmcb = v->arch.hvm.svm.vmcb;
    struct xenprof_cause result;

    if ( vmcb->exitcode == VMEXIT_INTR || vmcb->exitcode == VMEXIT_NMI )
        return cause(XENPROF_CAUSE_INTERRUPT, 0);

    /* The VMCB gets the result only on the way back in. */
    if ( vmcb->exitcode == VMEXIT_VMMCALL && call == svm_vmexit_handler )
        return hypercall(v, (uint32_t)vmcb->rax);

    result = cause(XENPROF_CAUSE_SVM_EXIT, vmcb->exitcode);
    result.detail = svm_detail(vmcb);

    return result;
}

static struct xenprof_cause vmx_cause(const struct vcpu *v, const void *call)
{
    const struct cpu_user_regs *regs = guest_cpu_user_regs();
    unsigned long reason, info, rip;
    struct xenprof_cause result;
    paddr_t loaded;

    /* A failed VMREAD is a BUG, and Xen borrows the CPU for other VMCSs. */
    asm volatile("vmptrst %0" : "=m"(loaded));
    if ( loaded != v->arch.hvm.vmx.vmcs_pa )
        return cause(XENPROF_CAUSE_VMX_EXIT, XENPROF_UNKNOWN);

    __vmread(VM_EXIT_REASON, &reason);
    __vmread(VM_EXIT_INTR_INFO, &info);
    __vmread(GUEST_RIP, &rip);
    reason = (uint16_t)reason;

    if ( reason == EXIT_REASON_EXTERNAL_INTERRUPT ||
         (reason == EXIT_REASON_EXCEPTION_NMI && (uint8_t)info == X86_EXC_NMI) )
        return cause(XENPROF_CAUSE_INTERRUPT, 0);

    /*
     * %rax becomes the result just before %rip moves on. Hypercall 0 is for PV
     * alone, so the usual results, 0 and errors, cannot pass for a number.
     */
    if ( reason == EXIT_REASON_VMCALL && call == vmx_vmexit_handler &&
         regs->rip == rip && regs->eax )
        return hypercall(v, regs->eax);

    result = cause(XENPROF_CAUSE_VMX_EXIT, reason);
    result.detail = vmx_detail(reason, call == vmx_vmexit_handler);

    return result;
}
#endif /* CONFIG_HVM */

struct xenprof_cause xenprof_cause(const struct cpu_user_regs *regs,
                                   unsigned long ip, unsigned int irq_depth)
{
    const struct vcpu *v = current;
    const void *call = xenprof_outermost_call(regs->rsp);

    if ( local_irq_count(smp_processor_id()) > irq_depth )
        return cause(XENPROF_CAUSE_INTERRUPT, 0);

    if ( unlikely(xenprof_wrappers_are_attached) )
        call = xenprof_unwrap(call, ip);

    if ( is_idle_vcpu(v) )
        return cause(XENPROF_CAUSE_IDLE_VCPU, 0);

    /* In a context switch, current changes before the saved state does. */
    if ( call == do_softirq || v != this_cpu(curr_vcpu) )
        return cause(XENPROF_CAUSE_SOFTIRQ, 0);

#ifdef CONFIG_HVM
    if ( is_hvm_vcpu(v) )
        return cpu_has_svm ? svm_cause(v, call) : vmx_cause(v, call);
#endif

    return pv_cause(v, call, ip);
}
