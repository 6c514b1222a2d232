// SPDX-License-Identifier: GPL-3.0-or-later
// Reading a guest's struct module.
#pragma once

#include "lib/linux/btf.h"
#include "lib/linux/code.h"
#include "lib/linux/space.h"

#define XP_MODULE_NAME_BYTES 56

/** Offsets in struct module. Each is -1 if it is not known. */
struct xp_module_layout {
	int32_t state, list, name, kobject, kallsyms, notes;
	struct xp_module_part {
		int32_t base, size;
	} text, init, rodata;
	int32_t nr_orcs, orc_ips, orc_entries;
};

struct xp_module {
	uint64_t address; // of the struct
	char name[XP_MODULE_NAME_BYTES];
	uint64_t text, text_size;
	uint64_t init, init_size; // 0 once it is up
	// Its directory in sysfs, whose id tells it from a later load of the same file.
	uint64_t directory, id_address, id;
};

/** False if @btf, which may be NULL, lacks something that is needed. */
bool xp_module_layout_from_btf(const struct xp_btf *btf, struct xp_module_layout *out);
/** Work it out from the pointers to itself in a module that is up, whose list node is @node. */
bool xp_module_layout_infer(const struct xp_kernel_space *space, uint64_t node,
                            struct xp_module_layout *out);

/** False unless @node is that of a module which is on the list, and whose code may run. */
bool xp_module_read(const struct xp_kernel_space *space, const struct xp_module_layout *layout,
                    uint64_t node, struct xp_module *out);
/**
 * Give @code, which is that module's text or init text, what can be read of its symbols, build-id
 * and, if wanted, ORC. Returns about how much memory those take, which is under @limit.
 */
size_t xp_module_read_tables(const struct xp_kernel_space *space,
                             const struct xp_module_layout *layout, uint64_t node, bool wants_orc,
                             size_t limit, struct xp_loaded_code *code);
