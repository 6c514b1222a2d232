/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Attaches the sampler to a running Xen, as a live patch.
 *
 * attach() and detach() run while every CPU waits in the idle loop with
 * interrupts off. So no lock is held, nobody is inside the sampler, and no
 * session can open between the test for one and the revert.
 */
#include "livepatch/live.h"

#include <xen/livepatch.h>
#include <xen/livepatch_payload.h>
#include <xen/softirq.h>
#include <xen/tasklet.h>

#include <asm/endbr.h>

#include "common/control.h"
#include "common/schedule.h"
#include "common/session.h"
#include "livepatch/watchdog.h"
#include "x86/capture.h"
#include "x86/cause.h"
#include "x86/timer.h"

#define JMP_OPCODE 0xe9

/*
 * Symbols would make the upload slow, so the payload is stripped. The build
 * script puts its functions' places here instead, with attach() first.
 */
static const char function_list[] __used_section(".xenprof.functions") = "";

static softirq_handler *softirqs, xens_timer_softirq;
static direct_handler_t **interrupt_slot, *xens_timer_interrupt;

/* No softirq number is free. The timers' runs before the scheduler's. */
static void cf_check timer_softirq(void)
{
    xenprof_capture();
    xens_timer_softirq();
}

static void cf_check timer_interrupt(struct cpu_user_regs *regs)
{
    xens_timer_interrupt(regs);
    xenprof_timer_interrupt();
}

/* See xenprof_refuses_microcode(). The original cannot be called from here. */
static int cf_check refuse_microcode(void)
{
    printk(XENLOG_WARNING "xenprof: unload the sampler to load microcode\n");

    return -EBUSY;
}

static struct __packed jump {
    uint8_t opcode;
    int32_t distance;
} * microcode_entry, microcode_saved;

/* By hand, as arch_livepatch_apply() takes structures that we cannot check. */
static void write_microcode_entry(struct jump bytes)
{
    arch_livepatch_quiesce();
    *microcode_entry = bytes;
    arch_livepatch_revive();
    /* No tail call: early 4.17 would be left with a wrong shadow stack. */
    barrier();
}

static void divert_microcode(void)
{
    void *entry = FIND_MICROCODE_UPDATE();
    void *target = refuse_microcode;

    /* Folded into the distance, it would look like a callback with no ENDBR. */
    OPTIMIZER_HIDE_VAR(target);

    if ( is_endbr64(entry) || is_endbr64_poison(entry) )
        entry += ENDBR64_LEN;

    microcode_entry = entry;
    microcode_saved = *microcode_entry;
    write_microcode_entry(
        (struct jump){ JMP_OPCODE, target - (void *)(microcode_entry + 1) });
}

/*
 * Xen refuses to `replace` its patches while one has a hook that runs before or
 * after an action. So these are set only while they are needed.
 */
static livepatch_precall_t cf_check before_apply;
static livepatch_postcall_t cf_check after_action;

static livepatch_precall_t *
    pre_apply __used_section(".livepatch.hooks.preapply") = before_apply;
static livepatch_postcall_t *
    post_apply __used_section(".livepatch.hooks.postapply");
static livepatch_postcall_t *
    post_revert __used_section(".livepatch.hooks.postrevert");

/* Nothing of the sampler has run yet, and nothing will if this fails. */
static int cf_check before_apply(livepatch_payload_t *payload)
{
    const char *difference = xenprof_check_offsets() ?: xenprof_check_objects();

    if ( difference )
    {
        printk(XENLOG_ERR XENPROF_LAYOUT_MESSAGE "%s\n", difference);
        return -ENOEXEC;
    }

    xenprof_cause_init();
    /* An earlier try may have timed out, and no hook runs after that. */
    xenprof_revive_watchdog();

    return 0;
}

static void cf_check after_action(livepatch_payload_t *payload)
{
    ACCESS_ONCE(post_apply) = ACCESS_ONCE(post_revert) = NULL;
    xenprof_revive_watchdog();
}

/* After a refused `replace` no hook runs, so none may be set for it. */
static struct tasklet after_refusal;

static void cf_check revive_watchdog(void *unused)
{
    xenprof_revive_watchdog();
}

/* register_cpu_notifier() is gone after boot. The chain is by priority. */
static void add_notifier(struct notifier_head *cpu_chain)
{
    struct notifier_block *next;

    list_for_each_entry (next, &cpu_chain->head, chain)
        if ( next->priority < xenprof_cpu_notifier.priority )
            break;

    list_add_tail(&xenprof_cpu_notifier.chain, &next->chain);
}

static int cf_check attach(livepatch_payload_t *payload)
{
    direct_handler_t **interrupts =
        FIND_STATIC("arch/x86/", "irq.c#direct_apic_vector");
    struct notifier_head *cpu_chain = FIND_STATIC("common/", "cpu.c#cpu_chain");
    int rc;

    ACCESS_ONCE(post_apply) = after_action;

    spin_debug_disable();
    rc = hypfs_add_leaf(&hypfs_root, &xenprof_node, false);
    spin_debug_enable();
    if ( rc )
        return rc;

    ACCESS_ONCE(pre_apply) = NULL;
    xenprof_first_function = (unsigned long)attach;
    xenprof_function_list = function_list;
    tasklet_init(&after_refusal, revive_watchdog, NULL);
    xenprof_init(TIMER_SOFTIRQ);
    add_notifier(cpu_chain);

    softirqs = FIND_STATIC("common/", "softirq.c#softirq_handlers");
    xens_timer_softirq = xchg(&softirqs[TIMER_SOFTIRQ], timer_softirq);
    xenprof_schedule_attach(softirqs);
    interrupt_slot = &interrupts[LOCAL_TIMER_VECTOR];
    xens_timer_interrupt = xchg(interrupt_slot, timer_interrupt);

    divert_microcode();

    return 0;
}
LIVEPATCH_APPLY_HOOK(attach);

/* hypfs has no removal. A directory's size is that of its listing. */
static void remove_node(void)
{
    list_del(&xenprof_node.e.list);
    hypfs_root.e.size -=
        offsetof(struct xen_hypfs_dirlistentry, name) +
        ROUNDUP(sizeof(XENPROF_NODE), __alignof(struct xen_hypfs_direntry));
}

static int cf_check detach(livepatch_payload_t *payload)
{
    /* A vCPU that sleeps on a wait queue may have our wrapper on its stack. */
    int rc = arch_livepatch_safety_check() ?: xenprof_exit();

    if ( rc )
    {
        tasklet_schedule(&after_refusal);
        return rc;
    }

    tasklet_kill(&after_refusal);
    ACCESS_ONCE(post_revert) = after_action;
    write_microcode_entry(microcode_saved);
    *interrupt_slot = xens_timer_interrupt;
    xenprof_schedule_detach(softirqs);
    softirqs[TIMER_SOFTIRQ] = xens_timer_softirq;
    list_del(&xenprof_cpu_notifier.chain);
    remove_node();

    return 0;
}
LIVEPATCH_REVERT_HOOK(detach);
