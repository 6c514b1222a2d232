/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Each wrapper calls one of Xen's handlers, and then counts the call. Xen's
 * trace points would do for some of this. But they give no end to a hypercall,
 * cost several times as much, and belong to xentrace.
 */
#include <xen/event.h>
#include <xen/multicall.h>

#include "stat/cause-details.h"
#include "stat/cpu.h"
#include "stat/redirect.h"
#include "stat/wrappers.h"

/* From the start of a piece of entry code to beyond its last call. */
#define ENTRY_CODE_BYTES 1024
/* In struct evtchn_port_ops, up to set_pending at least. */
#define NR_PORT_OPS 4
#define MAX_REDIRECTS 16

/* Under names of our own, as the series' headers declare different ones. */
#define XENS_HANDLER(name, symbol)                                             \
    void xens_##name(struct cpu_user_regs *regs) asm(symbol)
#define XENS_CODE(name) extern const char xens_##name[] asm(#name)

/* Not static, so that a live patch keeps its size for xenprof_unwrap(). */
#define WRAPPER(name, ...)                                                     \
    void cf_check xenprof_count_##name(__VA_ARGS__);                           \
    void cf_check xenprof_count_##name(__VA_ARGS__)

static always_inline void count_call(uint32_t key, uint64_t start, bool is_done)
{
    uint64_t end = rdtsc();
    struct stat_cpu *c;
    unsigned long flags;

    local_irq_save(flags);

    c = this_stat_cpu();
    if ( likely(c) )
    {
        /* Counting began in the middle of a context switch. */
        if ( unlikely(c->running != current) )
            xenprof_stat_switch_to(c, current);

        /* A handler may sleep on a wait queue. */
        if ( unlikely(start < c->arrived) )
            start = min(end, c->arrived);

        if ( likely(c->tally) )
        {
            struct slot *slot = &c->tally->slots[first_slot(key)];

            if ( unlikely(slot->key != key) )
                slot = xenprof_tally_slot(c->tally, key);
            slot_add(slot, is_done, end - start);
        }
        else
            c->lost++;
    }

    local_irq_restore(flags);
}

/* One that is preempted is made again, and counts once it has ended. */
static always_inline void count_hypercall(uint32_t key, uint64_t start)
{
    count_call(key, start, !current->hcall_preempted);
}

static always_inline uint32_t hypercall_key(unsigned int kind,
                                            unsigned long number,
                                            unsigned long argument)
{
    return key_of(kind, number < NR_HYPERCALL_SLOTS ? number : KEY_NO_NUMBER,
                  hypercall_detail(number, argument));
}

#ifdef CONFIG_PV
XENS_CODE(lstar_enter);
XENS_CODE(handle_exception);
XENS_HANDLER(hypercall, "pv_hypercall");

WRAPPER(hypercall, struct cpu_user_regs *regs)
{
    uint32_t key = hypercall_key(XENPROF_CAUSE_HYPERCALL, regs->rax, regs->rdi);
    uint64_t start = rdtsc();

    xens_hypercall(regs);
    count_hypercall(key, start);
}

static always_inline void count_trap(struct cpu_user_regs *regs,
                                     void (*handler)(struct cpu_user_regs *))
{
    uint32_t key = key_of(XENPROF_CAUSE_PV_TRAP, (uint8_t)regs->entry_vector,
                          XENPROF_UNKNOWN);
    uint64_t start;

    /* Xen's own faults come this way too. */
    if ( regs != guest_cpu_user_regs() )
        return handler(regs);

    start = rdtsc();
    handler(regs);
    count_call(key, start, true);
}

#define TRAP_WRAPPER(name, symbol)                                             \
    XENS_HANDLER(name, symbol);                                                \
    WRAPPER(name, struct cpu_user_regs *regs)                                  \
    {                                                                          \
        count_trap(regs, xens_##name);                                         \
    }

TRAP_WRAPPER(page_fault, PAGE_FAULT_HANDLER)
TRAP_WRAPPER(general_protection, "do_general_protection")
TRAP_WRAPPER(invalid_op, "do_invalid_op")
TRAP_WRAPPER(device_not_available, "do_device_not_available")
TRAP_WRAPPER(int3, "do_int3")
TRAP_WRAPPER(trap, "do_trap")
#endif /* CONFIG_PV */

#ifdef CONFIG_PV32
XENS_CODE(entry_int82);

WRAPPER(hypercall32, struct cpu_user_regs *regs)
{
    uint32_t key =
        hypercall_key(XENPROF_CAUSE_HYPERCALL, regs->eax, (uint32_t)regs->rbx);
    uint64_t start = rdtsc();

    xens_hypercall32(regs);
    count_hypercall(key, start);
}
#endif

#ifdef CONFIG_HVM
XENS_CODE(svm_asm_do_resume);
XENS_CODE(vmx_asm_vmexit_handler);

/* Viridian's hypercalls have other numbers, and stay plain exits. */
static always_inline void count_exit(void (*handler)(struct cpu_user_regs *),
                                     uint32_t key, uint32_t hypercall)
{
    struct cpu_user_regs *regs = guest_cpu_user_regs();
    uint64_t start;

    if ( hypercall < NR_HYPERCALL_SLOTS )
        key = hypercall_key(XENPROF_CAUSE_HYPERCALL, hypercall,
                            current->arch.hvm.guest_efer & EFER_LMA
                                ? regs->rdi
                                : (uint32_t)regs->rbx);

    start = rdtsc();
    handler(regs);
    count_call(key, start,
               hypercall >= NR_HYPERCALL_SLOTS || !current->hcall_preempted);
}

WRAPPER(svm_exit, void)
{
    const struct vmcb_struct *vmcb = current->arch.hvm.svm.vmcb;

    count_exit(svm_vmexit_handler,
               key_of(XENPROF_CAUSE_SVM_EXIT, vmcb->exitcode, svm_detail(vmcb)),
               vmcb->exitcode == VMEXIT_VMMCALL ? vmcb->rax : ~0U);
}

WRAPPER(vmx_exit, void)
{
    unsigned long reason;

    __vmread(VM_EXIT_REASON, &reason);
    reason = (uint16_t)reason;
    count_exit(vmx_vmexit_handler,
               key_of(XENPROF_CAUSE_VMX_EXIT, reason, vmx_detail(reason, true)),
               reason == EXIT_REASON_VMCALL ? guest_cpu_user_regs()->eax : ~0U);
}
#endif /* CONFIG_HVM */

XENS_CODE(do_multicall);

static enum mc_disposition cf_check count_subcall(struct mc_state *state)
{
    uint32_t key = hypercall_key(XENPROF_CAUSE_MULTICALL, state->call.op,
                                 state->call.args[0]);
    uint64_t start = rdtsc();
    enum mc_disposition disposition = arch_do_multicall_call(state);

    count_hypercall(key, start);

    return disposition;
}

static void (*xens_set_pending[2])(struct vcpu *v, struct evtchn *channel);

static always_inline void count_delivery(unsigned int abi, struct vcpu *v,
                                         struct evtchn *channel)
{
    unsigned int kind = channel->state == ECS_IPI    ? XENPROF_DELIVERY_IPI
                        : channel->state == ECS_VIRQ ? XENPROF_DELIVERY_VIRQ
                        : channel->state == ECS_PIRQ
                            ? XENPROF_DELIVERY_PIRQ
                            : XENPROF_DELIVERY_INTERDOMAIN;
    uint64_t ticks = -rdtsc();
    struct tally *tally;
    struct stat_cpu *c;
    unsigned long flags;

    xens_set_pending[abi](v, channel);
    ticks += rdtsc();

    local_irq_save(flags);

    c = this_stat_cpu();
    tally = c ? xenprof_tally_of(v->domain->domain_id, v->vcpu_id) : NULL;
    if ( tally )
    {
        struct slot *slot = &tally->deliveries[kind];

        arch_fetch_and_add(&slot->count, 1);
        arch_fetch_and_add(&slot->ticks, ticks);
        slot_note_longest(slot, ticks);
    }
    else if ( c )
        c->lost++;

    local_irq_restore(flags);
}

WRAPPER(2l_delivery, struct vcpu *v, struct evtchn *channel)
{
    count_delivery(0, v, channel);
}

WRAPPER(fifo_delivery, struct vcpu *v, struct evtchn *channel)
{
    count_delivery(1, v, channel);
}

XENS_CODE(context_switch);

WRAPPER(switch, struct vcpu *prev, struct vcpu *next)
{
    struct stat_cpu *c;
    unsigned long flags;

    local_irq_save(flags);

    c = this_stat_cpu();
    if ( c )
    {
        struct tally *tally = c->running == prev ? c->tally : NULL;

        xenprof_stat_switch_to(c, next);
        if ( tally )
            slot_add(&tally->switches, 1,
                     c->arrived - (c->scheduling ?: c->arrived));
        c->scheduling = 0;
    }

    local_irq_restore(flags);

    sched_context_switched(prev, next);
}

bool xenprof_wrappers_are_attached;
static struct redirect redirects[MAX_REDIRECTS];
static unsigned long wrapper_sizes[MAX_REDIRECTS];
static unsigned int nr_redirects;

static struct redirect *next_redirect(const void *from, const void *to)
{
    redirects[nr_redirects] = (struct redirect){ .from = from, .to = to };
    wrapper_sizes[nr_redirects] = xenprof_function_size(to);

    return &redirects[nr_redirects];
}

/* Returns @unseen if it finds no place for the wrapper. */
static uint32_t wrap_call(const void *code, unsigned long size,
                          const void *handler, const void *wrapper,
                          uint32_t unseen)
{
    if ( !xenprof_find_call(next_redirect(handler, wrapper), code, size) )
        return unseen;

    nr_redirects++;

    return 0;
}

static uint32_t wrap_delivery(const void *port_ops, const void *handler,
                              const void *wrapper)
{
    if ( !xenprof_find_pointer(next_redirect(handler, wrapper), port_ops,
                               NR_PORT_OPS) )
        return XENPROF_STAT_UNSEEN_DELIVERIES;

    nr_redirects++;

    return 0;
}

#define WRAP_ENTRY(code, name, what)                                           \
    wrap_call(xens_##code, ENTRY_CODE_BYTES, xens_##name,                      \
              xenprof_count_##name, XENPROF_STAT_UNSEEN_##what)

static uint32_t wrap_pv(void)
{
    uint32_t unseen = 0;

    /* FRED's entries are in C, where the compiler decides what is a call. */
    if ( fred_is_on() )
        return XENPROF_STAT_UNSEEN_PV_HYPERCALLS | XENPROF_STAT_UNSEEN_PV_TRAPS;

#ifdef CONFIG_PV
    unseen |= WRAP_ENTRY(lstar_enter, hypercall, PV_HYPERCALLS);
    unseen |= WRAP_ENTRY(handle_exception, page_fault, PV_TRAPS);
    unseen |= WRAP_ENTRY(handle_exception, general_protection, PV_TRAPS);
    unseen |= WRAP_ENTRY(handle_exception, invalid_op, PV_TRAPS);
    unseen |= WRAP_ENTRY(handle_exception, device_not_available, PV_TRAPS);
    unseen |= WRAP_ENTRY(handle_exception, int3, PV_TRAPS);
    unseen |= WRAP_ENTRY(handle_exception, trap, PV_TRAPS);
#endif
#ifdef CONFIG_PV32
    unseen |= WRAP_ENTRY(entry_int82, hypercall32, PV_HYPERCALLS);
#endif

    return unseen;
}

static uint32_t wrap_hvm(void)
{
#ifdef CONFIG_HVM
    if ( cpu_has_svm )
        return wrap_call(xens_svm_asm_do_resume, ENTRY_CODE_BYTES,
                         svm_vmexit_handler, xenprof_count_svm_exit,
                         XENPROF_STAT_UNSEEN_VM_EXITS);

    return wrap_call(xens_vmx_asm_vmexit_handler, ENTRY_CODE_BYTES,
                     vmx_vmexit_handler, xenprof_count_vmx_exit,
                     XENPROF_STAT_UNSEEN_VM_EXITS);
#else
    return 0;
#endif
}

/* Xen lists the names of its data only if it takes live patches. */
static uint32_t wrap_deliveries(void)
{
    uint32_t unseen;

    xens_set_pending[0] =
        FIND_STATIC("common/", "event_2l.c#evtchn_2l_set_pending");
    xens_set_pending[1] =
        FIND_STATIC("common/", "event_fifo.c#evtchn_fifo_set_pending");

    unseen =
        wrap_delivery(FIND_STATIC("common/", "event_2l.c#evtchn_port_ops_2l"),
                      xens_set_pending[0], xenprof_count_2l_delivery);
    unseen |= wrap_delivery(
        FIND_STATIC("common/", "event_fifo.c#evtchn_port_ops_fifo"),
        xens_set_pending[1], xenprof_count_fifo_delivery);

    return unseen;
}

int xenprof_wrappers_attach(uint32_t *unseen)
{
    int rc;

    nr_redirects = 0;
    *unseen = wrap_pv();
    *unseen |= wrap_hvm();
    *unseen |= wrap_call(xens_do_multicall, 0, arch_do_multicall_call,
                         count_subcall, XENPROF_STAT_UNSEEN_MULTICALLS);
    *unseen |= wrap_call(xens_context_switch, 0, sched_context_switched,
                         xenprof_count_switch, XENPROF_STAT_UNSEEN_SWITCHES);
    *unseen |= wrap_deliveries();

    smp_wmb();
    ACCESS_ONCE(xenprof_wrappers_are_attached) = true;
    rc = xenprof_redirect(redirects, nr_redirects, true);
    xenprof_wrappers_are_attached = !rc;

    return rc;
}

int xenprof_wrappers_detach(void)
{
    int rc = xenprof_redirect(redirects, nr_redirects, false);

    xenprof_wrappers_are_attached = rc;

    return rc;
}

const void *xenprof_unwrap(const void *callee, unsigned long ip)
{
    unsigned int i;

    for ( i = 0; i < nr_redirects; i++ )
        if ( redirects[i].to == callee )
            return ip - (unsigned long)callee < wrapper_sizes[i]
                       ? NULL
                       : redirects[i].from;

    return callee;
}
