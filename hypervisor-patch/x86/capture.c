/* SPDX-License-Identifier: GPL-2.0-only */
/* Copying a sampled vCPU's state, in a softirq before that vCPU runs again. */
#include <xen/softirq.h>

#include <asm/hvm/nestedhvm.h>

#include "common/fields.h"
#include "common/policy.h"
#include "common/ring-pages.h"
#include "off-cpu/waits.h"
#include "x86/capture.h"
#include "x86/cause.h"
#include "x86/guest-memory.h"
#include "x86/operation.h"

/* A capture that is being written, and the bytes that it may take in all. */
struct draft {
    struct xenprof_capture capture;
    struct guest_walk walk;
    const struct ring *ring;
    unsigned int room;
};

static bool read_context(struct guest_walk *walk, const struct vcpu *v,
                         const struct policy *policy,
                         struct xenprof_context *out)
{
    unsigned int page = v->vcpu_id / XENPROF_CONTEXTS_PER_PAGE;
    const struct xenprof_context *entries =
        page < policy->nr_context_pages
            ? xenprof_map_frame(walk, policy->context_gfns[page])
            : NULL;

    if ( entries )
        *out = entries[v->vcpu_id % XENPROF_CONTEXTS_PER_PAGE];

    return entries;
}

/* Returns false for a vCPU whose page tables are not 64-bit ones of its own. */
static bool begin_walk(struct guest_walk *walk, struct sampler_cpu *c,
                       struct vcpu *v, const struct xenprof_fields *fields,
                       bool *user)
{
    unsigned long root;

#ifdef CONFIG_HVM
    if ( is_hvm_vcpu(v) )
    {
        /* Not through hvm_funcs, whose layout a live patch cannot check. */
        *user = (cpu_has_svm ? vmcb_get_cpl(v->arch.hvm.svm.vmcb)
                             : vmx_get_cpl()) == 3;
        root = PFN_DOWN(v->arch.hvm.guest_cr[3] & PADDR_MASK);
        xenprof_walk_begin(walk, v->domain, c, root,
                           (fields ? fields->kernel_root : 0) ?: root,
                           fields ? fields->direct_map : 0);

        return hvm_long_mode_active(v) && !(nestedhvm_enabled(v->domain) &&
                                            nestedhvm_vcpu_in_guestmode(v));
    }
#endif

    *user = !(v->arch.flags & TF_kernel_mode);
    root = pagetable_get_pfn(v->arch.guest_table);
    xenprof_walk_begin(
        walk, v->domain, c,
        *user ? pagetable_get_pfn(v->arch.guest_table_user) : root, root, 0);

    return !is_pv_32bit_vcpu(v);
}

static unsigned long fs_base(struct vcpu *v)
{
    unsigned long base;

#ifdef CONFIG_HVM
    if ( is_hvm_vcpu(v) )
    {
        if ( !cpu_has_svm )
        {
            __vmread(GUEST_FS_BASE, &base);
            return base;
        }

        /* This brings FS in the VMCB up to date. */
        hvm_get_reg(v, MSR_SHADOW_GS_BASE);

        return v->arch.hvm.svm.vmcb->fs.base;
    }
#endif

    rdmsrl(MSR_FS_BASE, base);

    return base;
}

static unsigned long kernel_gs_base(struct vcpu *v, bool user)
{
    unsigned long base;

#ifdef CONFIG_HVM
    if ( is_hvm_vcpu(v) )
    {
        /* On SVM this also brings GS in the VMCB up to date. */
        unsigned long shadow = hvm_get_reg(v, MSR_SHADOW_GS_BASE);

        if ( cpu_has_svm )
            base = v->arch.hvm.svm.vmcb->gs.base;
        else
            __vmread(GUEST_GS_BASE, &base);

        return xenprof_kernel_gs_base(
            base, shadow, user, guest_cpu_user_regs()->eflags & X86_EFLAGS_IF);
    }
#endif

    /*
     * toggle_guest_mode() swaps a PV guest's bases, which stay loaded while Xen
     * runs. FRED swaps them once more on the way into Xen.
     */
    rdmsrl(user != fred_is_on() ? MSR_SHADOW_GS_BASE : MSR_GS_BASE, base);

    return base;
}

/* Returns the segment's last word, or 0 if that is not the stack's. */
static unsigned long copy_segment(struct draft *draft, unsigned int index,
                                  unsigned long sp, unsigned int limit)
{
    struct xenprof_capture *capture = &draft->capture;
    struct xenprof_segment *segment = &capture->segments[index];
    unsigned long last_word = 0;

    limit = min(limit, draft->room - capture->size) & ~7;
    segment->address = sp & ~7UL;
    segment->size =
        xenprof_copy_guest(&draft->walk, segment->address, draft->ring,
                           capture->size, limit, &last_word);
    segment->flags = segment->size == limit ? XENPROF_SEGMENT_LIMITED : 0;
    capture->size += segment->size;

    return segment->flags ? 0 : last_word;
}

/*
 * Above a main thread's frames lie kilobytes of padding and its environment.
 * Above another's, glibc and musl put the control block that FS points to.
 */
static void copy_user_stack(struct draft *draft, unsigned long sp)
{
    struct xenprof_segment *segment =
        &draft->capture.segments[XENPROF_SEGMENT_USER];
    unsigned long used = draft->capture.context.user_stack_end - sp;

    if ( used > XENPROF_MAX_USER_STACK_BYTES )
        used = fs_base(current) - sp;

    copy_segment(
        draft, XENPROF_SEGMENT_USER, sp,
        xenprof_user_stack_bytes(used, xenprof.config.user_stack_bytes));
    if ( segment->size == (used & ~7UL) )
        segment->flags = 0;
}

static void copy_stacks(struct draft *draft, unsigned int copy)
{
    const struct xenprof_capture *capture = &draft->capture;
    unsigned long sp = capture->regs[XENPROF_REG_SP];

    if ( !(capture->flags & XENPROF_CAPTURE_USER_MODE) )
    {
        unsigned long link;

        if ( !(copy & XENPROF_COPY_KERNEL_STACK) )
            return;

        /*
         * A Linux stack ends at a guard page. The last word of an interrupt
         * stack is the interrupted stack pointer; a task stack's is a selector.
         */
        link = copy_segment(draft, XENPROF_SEGMENT_KERNEL, sp,
                            XENPROF_KERNEL_STACK_BYTES);

        /*
         * Before Linux 5.2 an interrupt stack has no guard page. It seldom
         * grows past its last page, and a wrong guess costs only a copy.
         */
        if ( capture->segments[XENPROF_SEGMENT_KERNEL].flags )
            read_guest_word(&draft->walk, (sp | ~PAGE_MASK) & ~7UL, &link);

        if ( (long)link < 0 )
            copy_segment(draft, XENPROF_SEGMENT_INTERRUPTED, link,
                         XENPROF_KERNEL_STACK_BYTES);

        if ( !(copy & XENPROF_COPY_USER_STACK) ||
             !capture->context.user_sp_address ||
             !read_guest_word(&draft->walk, capture->context.user_sp_address,
                              &sp) )
            return;
    }

    if ( (copy & XENPROF_COPY_USER_STACK) && (long)sp > 0 )
        copy_user_stack(draft, sp);
}

static void write_capture(struct sampler_cpu *c, struct vcpu *v,
                          unsigned int id)
{
    const struct cpu_user_regs *r = guest_cpu_user_regs();
    domid_t domid = v->domain->domain_id;
    unsigned int copy = ACCESS_ONCE(xenprof.policies->copy[domid]);
    unsigned int room = xenprof_ring_room(&c->captures);
    unsigned int sequence, words_bytes = 0;
    struct policy *policy =
        xenprof_find_policy(xenprof.policies, domid, &sequence);
    struct draft draft;
    struct xenprof_capture *capture = &draft.capture;
    struct xenprof_words words;
    bool user;

    if ( !copy || room < sizeof(*capture) + sizeof(words) ||
         !begin_walk(&draft.walk, c, v, policy ? &policy->fields : NULL,
                     &user) )
        return;

    *capture = (struct xenprof_capture){
        .id = id,
        .size = sizeof(*capture),
        .flags = user ? XENPROF_CAPTURE_USER_MODE : 0,
        .regs = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp,
                  r->rsp, r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14,
                  r->r15, r->rip },
    };

    if ( policy && (copy & XENPROF_COPY_CONTEXT) &&
         read_context(&draft.walk, v, policy, &capture->context) )
        capture->flags |= XENPROF_CAPTURE_CONTEXT;

    if ( policy && (copy & XENPROF_COPY_WORDS) )
    {
        words_bytes =
            xenprof_read_fields(&draft.walk, policy, sequence,
                                kernel_gs_base(v, user), capture, &words);
        capture->flags |= XENPROF_CAPTURE_WORDS;
        if ( xenprof_is_new_process(policy, &words) )
        {
            capture->flags |= XENPROF_CAPTURE_NEW;
            xenprof_ring_hurry(&c->samples);
        }
    }

    if ( c->control_call )
        read_operation(c, &draft.walk, capture);

    /* Stacks leave a part of the ring alone: the process matters more. */
    draft.ring = &c->captures;
    draft.room =
        max_t(int, room - c->captures.size / 4 - words_bytes, sizeof(*capture));
    copy_stacks(&draft, copy);
    xenprof_walk_end(&draft.walk);

    if ( policy && !policy_held(policy, sequence) )
        return;

    if ( words_bytes )
        ring_write(&c->captures, capture->size, &words, words_bytes);
    capture->size += words_bytes;
    ring_write(&c->captures, 0, capture, sizeof(*capture));
    ring_commit(&c->captures, &c->header->capture_prod, capture->size);
}

void cf_check xenprof_capture(void)
{
    struct sampler_cpu *c;
    unsigned int id;
    struct vcpu *v;

    /* Stopping clears capture_vcpu by an IPI, and then waits on capturing. */
    local_irq_disable();
    c = this_sampler_cpu();
    if ( c && unlikely(c->waits.looks) )
        xenprof_sample_wait(c);

    if ( likely(!c) || !ACCESS_ONCE(c->capture_vcpu) )
    {
        local_irq_enable();
        return;
    }

    c->capturing = true;
    id = ACCESS_ONCE(c->capture_id);
    v = xchg(&c->capture_vcpu, NULL);
    local_irq_enable();

    /*
     * Only on the way back to the guest are its registers whole and no lock
     * held. process_pending_softirqs() promises neither, even when it is
     * another softirq that calls it.
     */
    if ( v == current && !preempt_count() &&
         xenprof_outermost_call((unsigned long)&id & ~7UL) == do_softirq )
        write_capture(c, v, id);

    smp_wmb();
    ACCESS_ONCE(c->header->captures_done) = id;
    xenprof_rings_signal(c);

    smp_wmb();
    ACCESS_ONCE(c->capturing) = false;
}
