/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reading fields' offsets out of the running Xen's code.
 *
 * Vendors add fields to struct vcpu and struct domain, and ship no DWARF. But
 * two of Xen's functions that have one field in common both hold its offset,
 * as a displacement, whichever compiler built them. That needs no HVM guest to
 * be running. Offsets below 128 are coded in one byte, which is too common to
 * search for, so check-objects.c has those.
 */
#include "livepatch/live.h"

#define MIN_OFFSET 128
#define MAX_OFFSET PAGE_SIZE /* Xen keeps both structures within a page. */

struct field {
    const char *name;
    unsigned int offset;
    unsigned int above; /* the functions share other fields up to here */
    const char *users[2];
};

#define FIELD_ABOVE(type, field, above, ...)                                   \
    {                                                                          \
        "struct " #type ": " #field, offsetof(struct type, field), above,      \
        {                                                                      \
            __VA_ARGS__                                                        \
        }                                                                      \
    }
#define FIELD(type, field, ...) FIELD_ABOVE(type, field, 0, __VA_ARGS__)
#define FIELD_AFTER(type, field, previous, ...)                                \
    FIELD_ABOVE(type, field, offsetof(struct type, previous), __VA_ARGS__)

/* By rising offset, so that a refusal names the first field that has moved. */
static const struct field fields[] = {
#ifdef CONFIG_COMPAT
    FIELD(vcpu, hcall_compat, "copy_to_user_hvm", "copy_from_user_hvm"),
#endif
    /* Only confirmed, as it lies beside one that is found. */
    FIELD_ABOVE(vcpu, hcall_preempted,
                offsetof(struct vcpu, hcall_preempted) - 1, "do_multicall",
                "hypercall_create_continuation"),
    FIELD(vcpu, pause_flags, "vcpu_unblock", "vcpu_block"),
    FIELD_AFTER(vcpu, mc_state.flags, pause_flags, "do_multicall",
                "hypercall_create_continuation"),
    FIELD_AFTER(vcpu, mc_state.call.op, mc_state.flags, "do_multicall"),
#ifdef CONFIG_PV
    FIELD(vcpu, arch.flags, "lstar_enter", "toggle_guest_mode"),
#endif
#ifdef CONFIG_HVM
    FIELD(vcpu, arch.hvm.guest_cr[3], "hap_gva_to_gfn_4_levels", "hvm_set_cr3"),
    FIELD_AFTER(vcpu, arch.hvm.guest_efer, arch.hvm.guest_cr[3], "hvm_set_efer",
                "hvm_msr_read_intercept"),
    FIELD_AFTER(vcpu, arch.hvm.svm.vmcb, arch.hvm.guest_efer,
                "svm_asid_handle_vmrun", "svm_get_insn_len"),
    FIELD_AFTER(vcpu, arch.hvm.vmx.vmcs_pa, arch.hvm.guest_efer,
                "vmx_vmcs_reload", "vmx_vmcs_try_enter"),
#endif
#ifdef CONFIG_PV
    FIELD_AFTER(vcpu, arch.guest_table_user, arch.flags, "do_iret",
                "vcpu_destroy_pagetables"),
    FIELD_AFTER(vcpu, arch.guest_table, arch.guest_table_user, "do_page_walk",
                "new_guest_cr3"),
#endif

    FIELD(domain, next_in_list, "do_settime", "arch_livepatch_safety_check"),
    FIELD_AFTER(domain, evtchn, next_in_list, "send_guest_pirq", "evtchn_init"),
    FIELD_AFTER(domain, evtchn_group, evtchn, "send_guest_pirq",
                "evtchn_destroy_final"),
    FIELD(domain, options, "hypfs_read_leaf", "paging_vcpu_init"),
    FIELD(domain, is_dying, "rcu_lock_live_remote_domain_by_id",
          "free_xen_event_channel"),
    /* Only confirmed, which is enough between two that are found. */
    FIELD_ABOVE(domain, is_privileged,
                offsetof(struct domain, is_privileged) - 1,
                "ctxt_switch_levelling"),
    FIELD_AFTER(domain, pause_count, is_dying, "domain_unpause", "vcpu_wake"),
    FIELD_AFTER(domain, refcnt, is_dying, "get_domain_by_id",
                "share_xen_page_with_guest"),
#ifdef CONFIG_PV32
    FIELD_AFTER(domain, arch.pv.is_32bit, refcnt, "cstar_enter",
                "dom_crash_sync_extable"),
#endif
    FIELD_AFTER(domain, arch.paging.mode, refcnt, "paging_dump_domain_info",
                "check_get_page_from_gfn"),
#ifdef CONFIG_HVM
    FIELD_AFTER(domain, arch.p2m, refcnt, "set_foreign_p2m_entry",
                "p2m_final_teardown"),
#endif
};

/*
 * Clears the offsets that @function cannot be using. Taking every byte for a
 * ModR/M byte finds all the true displacements, and a few false ones.
 */
static void keep_displacements(const char *function, unsigned long *offsets)
{
    static DECLARE_BITMAP(found, MAX_OFFSET);
    const uint8_t *code = FIND_GLOBAL(function);
    char name[KSYM_NAME_LEN + 1];
    unsigned long i, size = 0, unused;

    bitmap_zero(found, MAX_OFFSET);
    if ( code )
        symbols_lookup((unsigned long)code, &size, &unused, name);

    for ( i = 1; i < size; i++ )
    {
        unsigned long start = i + 1 + ((code[i] & 7) == 4 /* a SIB byte */);
        uint32_t displacement;

        /* After 0x0f it is the opcode of a conditional jump. */
        if ( (code[i] >> 6) != 2 || code[i - 1] == 0x0f ||
             start + sizeof(displacement) > size )
            continue;

        memcpy(&displacement, code + start, sizeof(displacement));
        if ( displacement < MAX_OFFSET )
            __set_bit(displacement, found);
    }

    bitmap_and(offsets, offsets, found, MAX_OFFSET);
}

static unsigned int running_offset(const struct field *field)
{
    static DECLARE_BITMAP(offsets, MAX_OFFSET);
    unsigned int i;

    bitmap_fill(offsets, MAX_OFFSET);
    for ( i = 0; i < ARRAY_SIZE(field->users) && field->users[i]; i++ )
        keep_displacements(field->users[i], offsets);

    return find_next_bit(offsets, MAX_OFFSET,
                         max(field->above + 1, MIN_OFFSET + 0U));
}

const char *xenprof_check_offsets(void)
{
    const struct field *field;

    for ( field = fields; field < fields + ARRAY_SIZE(fields); field++ )
        if ( field->offset >= MAX_OFFSET ||
             running_offset(field) != field->offset )
            return field->name;

    return NULL;
}
