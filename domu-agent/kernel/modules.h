// SPDX-License-Identifier: GPL-3.0-or-later
// The running kernel's symbols and modules, by /proc and /sys.
#pragma once

#include "domu-agent/kernel/kcore.h"
#include "lib/linux/code.h"

/** All zeros has read nothing. */
struct xp_live_modules {
	uint64_t last_seen; // by xp_guest_now()
	char *listing;
	bool is_settled; // none was being loaded or unloaded
	// As first read. If /proc/kallsyms could not be, the first is NULL and the second empty.
	struct xp_kernel_symbols *kernel_symbols;
	struct xp_symtab *bpf_symbols;
};

/** Tell @code of the modules that have come and gone. An error leaves the new ones unnamed. */
XP_RESULT xp_live_modules_update(struct xp_live_modules *modules, struct xp_kcore *kcore,
                                 struct xp_kernel_code *code);
void xp_live_modules_clear(struct xp_live_modules *modules);

/** Read the table of one of those modules, which is loaded, unless that was tried. */
void xp_live_module_read_orc(struct xp_loaded_code *loaded, const struct xp_kcore *kcore);

/** The build-id in a file of ELF notes, in hexadecimal, or NULL. */
char *xp_read_build_id(const char *path);
