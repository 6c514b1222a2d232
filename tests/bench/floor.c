/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The least that a sample can cost: a live patch whose counter NMI stores one
 * address. For the lab's Xen 4.17 on one AMD CPU; nothing drains the ring.
 */
#include <xen/sched.h>

#include <xen/livepatch.h>
#include <xen/livepatch_payload.h>

#include <asm/apic.h>
#include <asm/nmi.h>

#define RATE_HZ 4000
/* Cycles in every ring, with an interrupt, enabled. */
#define SELECT_CYCLES 0x530076
#define COUNTER_MASK ((1UL << 48) - 1)

/* Not static, or the compiler would drop the stores. */
struct floor_sample {
	unsigned long ip;
	domid_t domid;
	bool in_guest;
} floor_ring[4096];

static unsigned long taken, reload;
static nmi_callback_t *xens_callback;

static int cf_check take_sample(const struct cpu_user_regs *regs, int cpu)
{
	floor_ring[taken++ % ARRAY_SIZE(floor_ring)] =
		(struct floor_sample){ regs->rip, current->domain->domain_id, guest_mode(regs) };
	wrmsrl(MSR_K7_PERFCTR1, reload);
	apic_write(APIC_LVTPC, APIC_DM_NMI);
	return 1;
}

static int cf_check check_host(livepatch_payload_t *payload)
{
	return num_online_cpus() == 1 && boot_cpu_data.x86_vendor == X86_VENDOR_AMD ? 0 : -ENODEV;
}
LIVEPATCH_PREAPPLY_HOOK(check_host);

/* Xen borrows the NMI callback while it applies or reverts, so these run after and before. */
static void cf_check start_counting(livepatch_payload_t *payload)
{
	if (payload->rc)
		return;
	reload = -(cpu_khz * 1000UL / RATE_HZ) & COUNTER_MASK;
	xens_callback = set_nmi_callback(take_sample);
	wrmsrl(MSR_K7_PERFCTR1, reload);
	apic_write(APIC_LVTPC, APIC_DM_NMI);
	wrmsrl(MSR_K7_EVNTSEL1, SELECT_CYCLES);
}
LIVEPATCH_POSTAPPLY_HOOK(start_counting);

static int cf_check stop_counting(livepatch_payload_t *payload)
{
	wrmsrl(MSR_K7_EVNTSEL1, 0);
	set_nmi_callback(xens_callback);
	printk("floor: %lu samples\n", taken);
	return 0;
}
LIVEPATCH_PREREVERT_HOOK(stop_counting);
