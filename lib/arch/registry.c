// SPDX-License-Identifier: GPL-3.0-or-later
// The architectures that xenprof knows. A new one adds its table here.
#include "lib/arch/registry.h"

#include "lib/arch/arm64.h"
#include "lib/arch/x86_64.h"

static const struct xp_arch *const architectures[XP_NR_ARCHITECTURES] = {
	[XP_ARCH_X86_64] = &xp_arch_x86_64,
	[XP_ARCH_ARM64] = &xp_arch_arm64,
};

#if defined(__x86_64__)
const struct xp_arch *const xp_host_arch = &xp_arch_x86_64;
#elif defined(__AARCH64EL__)
const struct xp_arch *const xp_host_arch = &xp_arch_arm64;
#else
#error "xenprof runs on x86-64 and on little-endian Arm64"
#endif

const struct xp_arch *xp_arch_by_id(enum xp_architecture id)
{
	return architectures[id];
}

const struct xp_arch *xp_arch_by_elf_machine(uint16_t machine)
{
	for (size_t i = 0; i < XP_COUNT(architectures); i++)
		if (machine == architectures[i]->elf_machine ||
		    machine == architectures[i]->elf_machine_32)
			return architectures[i];
	return NULL;
}
