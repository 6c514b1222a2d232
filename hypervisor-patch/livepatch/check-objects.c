/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Checking layouts against objects of the running Xen whose contents are known.
 * No pointer is followed until it has been found equal to a known one.
 */
#include "livepatch/live.h"

#include <xen/event.h>
#include <xen/hypercall.h>
#include <xen/hypfs.h>
#include <xen/irq.h>
#include <xen/notifier.h>
#include <xen/softirq.h>
#include <xen/tasklet.h>

#include <asm/apic.h>
#include <asm/hypercall.h>
#include <asm/uaccess.h>

#include "common/ring-pages.h"
#include "x86/cause.h"

#define REQUIRE(condition, name)                                               \
    do                                                                         \
    {                                                                          \
        if ( !(condition) )                                                    \
            return name;                                                       \
    } while ( false )

#define POISON 0x5a

static const char *check_cpu_info(void)
{
    const void *call;
    unsigned int cpu;

    for_each_online_cpu (cpu)
    {
        const struct cpu_info *info =
            get_cpu_info_from_stack((unsigned long)stack_base[cpu]);

        REQUIRE(info->processor_id == cpu, "struct cpu_info: processor_id");
        REQUIRE(info->per_cpu_offset == __per_cpu_offset[cpu],
                "struct cpu_info: per_cpu_offset");
    }

    REQUIRE(current == this_cpu(curr_vcpu), "struct cpu_info: current_vcpu");

    call = xenprof_outermost_call((unsigned long)&call);
    REQUIRE(call && (call == FIND_GLOBAL("pv_hypercall") ||
                     call == FIND_GLOBAL("entry_from_pv") ||
                     call == FIND_GLOBAL("svm_vmexit_handler") ||
                     call == FIND_GLOBAL("vmx_vmexit_handler")),
            "struct cpu_info: guest_cpu_user_regs");
    REQUIRE(guest_cpu_user_regs()->eax == __HYPERVISOR_sysctl,
            "struct cpu_user_regs: rax");

    return NULL;
}

static const char *check_domains(void)
{
    struct domain *self = rcu_lock_domain_by_any_id(DOMID_SELF);
    const struct domain *idle = idle_vcpu[0]->domain;
    unsigned int cpu;

    /* Xen takes no lock for the caller's own domain. */
    REQUIRE(current->domain == self, "struct vcpu: domain");

    REQUIRE(dom_xen->domain_id == DOMID_XEN && idle->domain_id == DOMID_IDLE,
            "struct domain: domain_id");
    REQUIRE(idle->vcpu == idle_vcpu, "struct domain: vcpu");
    REQUIRE(idle->max_vcpus == nr_cpu_ids && !dom_xen->max_vcpus,
            "struct domain: max_vcpus");

    for_each_online_cpu (cpu)
        REQUIRE(idle_vcpu[cpu]->vcpu_id == cpu, "struct vcpu: vcpu_id");

    REQUIRE(current->vcpu_id < self->max_vcpus &&
                self->vcpu[current->vcpu_id] == current,
            "struct vcpu: vcpu_id");
    REQUIRE(nr_cpu_ids == 1 || !idle_vcpu[1] ||
                idle_vcpu[0]->next_in_list == idle_vcpu[1],
            "struct vcpu: next_in_list");

    return NULL;
}

/* The caller stays in its state, and only its running time grows. */
static const char *check_runstate(void)
{
    const struct vcpu_runstate_info *ours = &current->runstate;
    struct vcpu_runstate_info xens;
    unsigned int cpu;

    vcpu_runstate_get(current, &xens);
    REQUIRE(xens.state_entry_time == ours->state_entry_time,
            "struct vcpu: runstate.state_entry_time");
    REQUIRE(xens.state == ours->state, "struct vcpu: runstate.state");
    REQUIRE(xens.time[RUNSTATE_runnable] == ours->time[RUNSTATE_runnable],
            "struct vcpu: runstate.time");

    for_each_online_cpu (cpu)
        REQUIRE(idle_vcpu[cpu]->processor == cpu, "struct vcpu: processor");

    return NULL;
}

static const char *check_event_channels(void)
{
    const struct evtchn *channels = current->domain->evtchn;

    REQUIRE(channels[1].port == 1 && channels[2].port == 2,
            "struct evtchn: port");
    REQUIRE(channels[0].state == ECS_RESERVED &&
                channels[1].state != ECS_RESERVED,
            "struct evtchn: state");

    return NULL;
}

static const char *check_pages(void)
{
    void *pair = alloc_xenheap_pages(1, 0);
    unsigned long first = 0, second = 0;
    struct page_info *page;
    bool is_owned;

    REQUIRE(pair, "nothing known: Xen is out of memory");
    /* With another size, these could be in a hole of the frame table. */
    get_unsafe(first, &virt_to_page(pair)[0].count_info);
    get_unsafe(second, &virt_to_page(pair)[1].count_info);
    free_xenheap_pages(pair, 1);
    REQUIRE(first == PGC_xen_heap && second == PGC_xen_heap,
            "struct page_info: count_info");

    page = alloc_domheap_page(dom_xen, MEMF_no_refcount);
    REQUIRE(page, "nothing known: Xen is out of memory");
    is_owned = page_get_owner(page) == dom_xen;
    REQUIRE(page->count_info == (PGC_extra | PGC_allocated | 1),
            "struct page_info: count_info's flags");
    xenprof_free_page(page);
    REQUIRE(is_owned, "struct page_info: _domain");

    return NULL;
}

static void cf_check look_at_irq_count(void *is_right)
{
    if ( local_irq_count(smp_processor_id()) - 1 >= 8 )
        *(bool *)is_right = false;
}

static const char *check_interrupts(void)
{
    void *const *softirqs =
        FIND_STATIC("common/", "softirq.c#softirq_handlers");
    void *const *vectors = FIND_STATIC("arch/x86/", "irq.c#direct_apic_vector");
    bool is_right = !local_irq_count(smp_processor_id());
    uint32_t timer_entry = 0;

    on_each_cpu(look_at_irq_count, &is_right, 1);
    REQUIRE(is_right, "irq_cpustat_t: __local_irq_count");

    REQUIRE(softirqs &&
                softirqs[TIMER_SOFTIRQ] ==
                    FIND_STATIC("common/", "timer.c#timer_softirq_action"),
            "TIMER_SOFTIRQ");
    REQUIRE(softirqs[SCHEDULE_SOFTIRQ] ==
                FIND_STATIC("common/sched/", "core.c#schedule"),
            "SCHEDULE_SOFTIRQ");
    REQUIRE(softirqs[SCHED_SLAVE_SOFTIRQ] ==
                FIND_STATIC("common/sched/", "core.c#sched_slave"),
            "SCHED_SLAVE_SOFTIRQ");
    REQUIRE(FIND_MICROCODE_UPDATE(), "microcode_update");
    REQUIRE(vectors && vectors[EVENT_CHECK_VECTOR] ==
                           FIND_GLOBAL("event_check_interrupt"),
            "EVENT_CHECK_VECTOR");

    if ( x2apic_enabled )
        timer_entry = apic_read(APIC_LVTT);
    else
        get_unsafe(timer_entry,
                   (uint32_t *)(fix_to_virt(FIX_APIC_BASE) + APIC_LVTT));
    REQUIRE((timer_entry & APIC_VECTOR_MASK) == LOCAL_TIMER_VECTOR,
            "FIX_APIC_BASE or LOCAL_TIMER_VECTOR");

    return NULL;
}

static const char *check_cpu_data(void)
{
    unsigned int levels, ebx, ecx, edx;

    cpuid(0, &levels, &ebx, &ecx, &edx);
    REQUIRE(boot_cpu_data.x86_vendor == x86_cpuid_lookup_vendor(ebx, ecx, edx),
            "struct cpuinfo_x86: x86_vendor");
    REQUIRE(boot_cpu_data.cpuid_level > 0 &&
                boot_cpu_data.cpuid_level <= levels,
            "struct cpuinfo_x86: cpuid_level");
    REQUIRE((boot_cpu_data.extended_cpuid_level >> 8) == 0x800000,
            "struct cpuinfo_x86: extended_cpuid_level");
    REQUIRE(boot_cpu_has(X86_FEATURE_FPU) && boot_cpu_has(X86_FEATURE_PAE) &&
                boot_cpu_has(X86_FEATURE_SSE2) &&
                boot_cpu_has(X86_FEATURE_SYSCALL) &&
                boot_cpu_has(X86_FEATURE_LM),
            "struct cpuinfo_x86: x86_capability");

    return NULL;
}

static bool is_linked(const struct list_head *entry)
{
    const struct list_head *back = NULL;

    get_unsafe(back, &entry->next->prev);

    return back == entry;
}

static const char *check_hypfs(void)
{
    const struct hypfs_entry_leaf *leaf =
        FIND_STATIC("common/", "kernel.c#major");
    const struct hypfs_funcs *funcs = &hypfs_leaf_ro_funcs;
    char initial = 0;

    REQUIRE(leaf && leaf->e.funcs == funcs, "struct hypfs_entry: funcs");
    get_unsafe(initial, leaf->e.name);
    REQUIRE(initial == 'm', "struct hypfs_entry: name");
    REQUIRE(leaf->e.type == XEN_HYPFS_TYPE_UINT &&
                leaf->e.size == sizeof(unsigned int),
            "struct hypfs_entry: size");
    REQUIRE(is_linked(&leaf->e.list), "struct hypfs_entry: list");
    REQUIRE(leaf->u.content == FIND_STATIC("common/", "kernel.c#major_version"),
            "struct hypfs_entry_leaf: content");
    REQUIRE(funcs->enter == hypfs_node_enter &&
                funcs->exit == hypfs_node_exit &&
                funcs->read == hypfs_read_leaf &&
                funcs->write == hypfs_write_deny &&
                funcs->getsize == hypfs_getsize &&
                funcs->findentry == hypfs_leaf_findentry,
            "struct hypfs_funcs");

    return NULL;
}

static const char *check_notifiers(void)
{
    const struct notifier_block *block =
        FIND_STATIC("common/", "timer.c#cpu_nfb");
    const struct notifier_head *chain =
        FIND_STATIC("common/", "cpu.c#cpu_chain");

    REQUIRE(block && block->notifier_call ==
                         FIND_STATIC("common/", "timer.c#cpu_callback"),
            "struct notifier_block: notifier_call");
    REQUIRE(is_linked(&block->chain), "struct notifier_block: chain");
    REQUIRE(block->priority == 99, "struct notifier_block: priority");
    REQUIRE(chain && is_linked(&chain->head), "struct notifier_head: head");

    return NULL;
}

/* Room for Xen to use more than we know of. */
static union {
    struct timer timer;
    struct tasklet tasklet;
    spinlock_t lock;
    uint8_t bytes[1024];
} probe;

static bool is_untouched_from(unsigned int offset, uint8_t filling)
{
    while ( offset < sizeof(probe) && probe.bytes[offset] == filling )
        offset++;

    return offset == sizeof(probe);
}

/* Only Xen looks inside these, so it is enough that it stays inside them. */
static const char *check_sizes(void)
{
    memset(&probe, 0, sizeof(probe));
    spin_lock_init(&probe.lock);
    REQUIRE(spin_trylock(&probe.lock), "spinlock_t");
    spin_unlock(&probe.lock);
    REQUIRE(is_untouched_from(sizeof(probe.lock), 0), "spinlock_t");

    memset(&probe, POISON, sizeof(probe));
    init_timer(&probe.timer, NULL, NULL, 0);
    kill_timer(&probe.timer);
    REQUIRE(is_untouched_from(sizeof(probe.timer), POISON), "struct timer");

    memset(&probe, POISON, sizeof(probe));
    tasklet_init(&probe.tasklet, NULL, NULL);
    REQUIRE(is_untouched_from(sizeof(probe.tasklet), POISON), "struct tasklet");

    return NULL;
}

#ifdef CONFIG_HVM
/* The CPU lays this one out. */
static const char *check_vmcb(void)
{
#define REQUIRE_VMCB(field, offset)                                            \
    REQUIRE(offsetof(struct vmcb_struct, field) == (offset),                   \
            "struct vmcb_struct: " #field)

    REQUIRE_VMCB(exitcode, 0x70);
    REQUIRE_VMCB(exitinfo1, 0x78);
    REQUIRE_VMCB(exitinfo2, 0x80);
    REQUIRE_VMCB(fs.base, 0x448);
    REQUIRE_VMCB(gs.base, 0x458);
    REQUIRE_VMCB(_cpl, 0x4cb);
    REQUIRE_VMCB(_cr3, 0x550);
    REQUIRE_VMCB(rip, 0x578);
    REQUIRE_VMCB(rax, 0x5f8);

    return NULL;
}
#else
#define check_vmcb() NULL
#endif

const char *xenprof_check_objects(void)
{
    return check_cpu_info()       ?: check_domains()
           ?: check_event_channels() ?: check_pages()
           ?: check_interrupts()  ?: check_cpu_data()
           ?: check_hypfs()       ?: check_notifiers()
           ?: check_sizes()       ?: check_vmcb()
           ?: check_runstate();
}
