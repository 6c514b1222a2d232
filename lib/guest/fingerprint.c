// SPDX-License-Identifier: GPL-3.0-or-later
// Fingerprinting a guest's kernel, starting from the registers of its first vCPU.
#include "lib/guest/fingerprint.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/arch/registry.h"
#include "lib/guest/kernel_scan.h"

#define HIGH_KERNEL_PAGES (1024 * 1024 * 1024 / XP_PAGE_BYTES)
#define UNIKERNEL_REACH (16 * 1024 * 1024ULL) // to each side of where it runs
#define PAGE_FAULT_VECTOR 14

struct space {
	struct xp_guest_memory *memory;
	uint64_t root;
};

static uint64_t read_gate(const struct space *space, uint64_t idt, int vector)
{
	uint16_t gate[8];

	if (!xp_guest_read(space->memory, space->root, idt + vector * sizeof(gate), gate,
	                   sizeof(gate)))
		return 0;
	return gate[0] | (uint64_t)gate[3] << 16 | (uint64_t)gate[4] << 32 |
	       (uint64_t)gate[5] << 48;
}

// An idle guest is often in its hypercall page, which Xen wrote and no image holds.
static uint64_t own_code_address(const struct space *space, const struct xp_guest_cpu *vcpu)
{
	static const uint8_t pv_stub[] = { 0x51, 0x41, 0x53, 0xb8, 0, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t hvm_stub[] = { 0xb8, 0, 0, 0, 0, 0x0f, 0x01 };
	uint8_t first[sizeof(pv_stub)];
	uint64_t address = vcpu->ip;

	if (!xp_guest_read(space->memory, space->root, address - address % XP_PAGE_BYTES, first,
	                   sizeof(first)))
		return 0;
	const bool pv = !memcmp(first, pv_stub, sizeof(pv_stub));

	if (!pv && memcmp(first, hvm_stub, sizeof(hvm_stub)))
		return address;
	// The PV stub has two registers pushed only around its syscall.
	if ((pv && address % 32 != 8 && address % 32 != 10) ||
	    !xp_guest_read(space->memory, space->root, vcpu->sp + (pv ? 16 : 0), &address,
	                   sizeof(address)))
		return 0;
	return address;
}

static void hash_code(const struct space *space, const struct xp_guest_cpu *vcpu,
                      struct xp_fingerprint *out)
{
	uint8_t code[XP_FINGERPRINT_CODE_BYTES];
	const uint64_t address = own_code_address(space, vcpu);

	if (address && xp_guest_read(space->memory, space->root, address - address % sizeof(code),
	                             code, sizeof(code))) {
		out->code_address = address - address % sizeof(code);
		out->code_hash = XXH3_64bits(code, sizeof(code));
	}
}

/** Returns the root that maps the kernel. */
static uint64_t scan_high_kernel(const struct xp_guest *guest, struct xp_fingerprint *out)
{
	const uint64_t root = guest->cpu.root, text = xp_host_arch->kernel_text;
	struct xp_fingerprint found = { 0 };

	if (guest->landmarks && xp_scan_landmarks(guest->memory, guest->landmarks, out))
		return guest->landmarks->root;
	xp_scan_kernel(guest->memory, root, text, HIGH_KERNEL_PAGES, out);
	if (guest->cpu.is_pv || out->banner || root % 2 == 0)
		return root;
	// With KPTI, Linux's full tables are in the page before those that user code runs on.
	xp_scan_kernel(guest->memory, root - 1, text, HIGH_KERNEL_PAGES, &found);
	if (!found.banner)
		return root;
	*out = found;
	return root - 1;
}

bool xp_fingerprint_guest(const struct xp_guest *guest, struct xp_fingerprint *out)
{
	const struct xp_guest_cpu *vcpu = &guest->cpu;

	*out = (struct xp_fingerprint){ 0 };
	const struct space space = { .memory = guest->memory,
		                     .root = scan_high_kernel(guest, out) };

	out->syscall_entry = vcpu->syscall_entry;
	out->page_fault_entry = vcpu->is_pv ? vcpu->page_fault_entry
	                                    : read_gate(&space, vcpu->idt, PAGE_FAULT_VECTOR);
	if (out->banner)
		return out->syscall_entry && out->page_fault_entry;
	// A kexec leaves the last kernel's entry point set while loaders run.
	if (vcpu->ip < xp_host_arch->kernel_text &&
	    vcpu->syscall_entry >= xp_host_arch->kernel_text && !out->notes[0].address)
		return false;
	if (vcpu->in_kernel && vcpu->ip < xp_host_arch->kernel_text)
		xp_scan_kernel(space.memory, space.root,
		               vcpu->ip - XP_MIN(vcpu->ip, UNIKERNEL_REACH),
		               2 * UNIKERNEL_REACH / XP_PAGE_BYTES, out);
	if (vcpu->in_kernel)
		hash_code(&space, vcpu, out);
	return out->notes[0].address || out->code_hash;
}
