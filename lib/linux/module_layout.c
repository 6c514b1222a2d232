// SPDX-License-Identifier: GPL-3.0-or-later
// Where things are in struct module: from BTF, or else from the pointers that it has to itself.
#include <string.h>

#include "lib/arch/registry.h"
#include "lib/linux/module.h"

// These have not moved since Linux 2.6, unless a kernel is built to shuffle its structures.
#define LIST 8
#define NAME 24
#define KOBJECT_NAME_TO_OWNER 64 // struct module_kobject: the kobject, and then its module

#define READ_WORDS 192
#define CACHE_LINE_BYTES 64
#define TREE_NODE_BYTES 56 // struct mod_tree_node, whose first word is the module
// Places in the array of parts, since 6.4.
#define PART_RODATA 2
#define PART_INIT_TEXT 4

struct copy {
	uint64_t address;
	uint64_t words[READ_WORDS];
};

static struct xp_module_part part_from_array(const struct xp_btf *btf, const char *name)
{
	const int32_t array = xp_btf_offset(btf, "module", "mem");
	const int32_t step = xp_btf_size(btf, "module_memory", NULL);
	const int32_t base = xp_btf_offset(btf, "module_memory", "base");
	const int32_t size = xp_btf_offset(btf, "module_memory", "size");
	const int64_t index = xp_btf_enumerator(btf, "mod_mem_type", name);

	if ((array | step | base | size | index) < 0 || index > 64)
		return (struct xp_module_part){ .base = -1, .size = -1 };
	return (struct xp_module_part){ .base = array + index * step + base,
		                        .size = array + index * step + size };
}

static struct xp_module_part part_from_members(const struct xp_btf *btf, const char *base,
                                               const char *size)
{
	return (struct xp_module_part){ .base = xp_btf_offset(btf, "module", base),
		                        .size = xp_btf_offset(btf, "module", size) };
}

bool xp_module_layout_from_btf(const struct xp_btf *btf, struct xp_module_layout *out)
{
	*out = (struct xp_module_layout){
		.state = xp_btf_offset(btf, "module", "state"),
		.list = xp_btf_offset(btf, "module", "list"),
		.name = xp_btf_offset(btf, "module", "name"),
		.kobject = xp_btf_offset(btf, "module", "mkobj.kobj"),
		.kallsyms = xp_btf_offset(btf, "module", "kallsyms"),
		.notes = xp_btf_offset(btf, "module", "notes_attrs"),
		.nr_orcs = xp_btf_offset(btf, "module", "arch.num_orcs"),
		.orc_ips = xp_btf_offset(btf, "module", "arch.orc_unwind_ip"),
		.orc_entries = xp_btf_offset(btf, "module", "arch.orc_unwind"),
	};
	if (xp_btf_offset(btf, "module", "mem") >= 0) {
		out->text = part_from_array(btf, "MOD_TEXT");
		out->init = part_from_array(btf, "MOD_INIT_TEXT");
		out->rodata = part_from_array(btf, "MOD_RODATA");
	} else {
		out->text = part_from_members(btf, "core_layout.base", "core_layout.text_size");
		out->init = part_from_members(btf, "init_layout.base", "init_layout.text_size");
		out->rodata = part_from_members(btf, "core_layout.base", "core_layout.size");
	}
	return (out->state | out->list | out->name | out->kobject | out->kallsyms | out->text.base |
	        out->text.size | out->init.base | out->init.size) >= 0;
}

static uint32_t half_at(const struct copy *copy, int32_t offset)
{
	uint32_t half;

	memcpy(&half, (const char *)copy->words + offset, sizeof(half));
	return half;
}

/** The offset of the next word from @offset on that points at the module, or -1. */
static int32_t find_own_address(const struct copy *copy, int32_t offset)
{
	for (int32_t i = offset / 8; i < READ_WORDS; i++)
		if (copy->words[i] == copy->address)
			return 8 * i;
	return -1;
}

/** The pointer to its symbols is followed by the table that it points at once the module is up. */
static int32_t find_kallsyms(const struct copy *copy)
{
	for (int32_t i = 0; i < READ_WORDS - 8; i++)
		if (copy->words[i] == copy->address + 8UL * (i + 1) &&
		    copy->words[i + 1] >= xp_host_arch->kernel_text &&
		    copy->words[i + 2] <= UINT32_MAX &&
		    copy->words[i + 3] >= xp_host_arch->kernel_text)
			return 8 * i;
	return -1;
}

/** Each part starts with its base, and ends with a tree node. The first is aligned to a line. */
static bool infer_parts(const struct copy *copy, int32_t node, struct xp_module_layout *out)
{
	const int32_t base = (node - 16) & -CACHE_LINE_BYTES;
	const int32_t step = node - base + TREE_NODE_BYTES;
	const uint64_t text = copy->words[base / 8];

	if (text < xp_host_arch->kernel_text || text % XP_PAGE_BYTES)
		return false;
	// Before 6.4 one block, with the struct in it, had a size and then that of its text.
	if (node - base == 24 && copy->address - text < half_at(copy, base + 8)) {
		out->text = (struct xp_module_part){ .base = base, .size = base + 12 };
		out->init =
			(struct xp_module_part){ .base = base + step, .size = base + step + 12 };
		out->rodata = (struct xp_module_part){ .base = base, .size = base + 8 };
		return base + 2 * step <= out->kallsyms;
	}
	// Since 6.13 a flag comes before the size, where there was padding after it.
	const int32_t size = half_at(copy, node - 4) ? node - 4 : node - 8;

	out->text = (struct xp_module_part){ .base = base, .size = size };
	out->init = (struct xp_module_part){ .base = base + PART_INIT_TEXT * step,
		                             .size = size + PART_INIT_TEXT * step };
	out->rodata = (struct xp_module_part){ .base = base + PART_RODATA * step,
		                               .size = size + PART_RODATA * step };
	// The struct is in the second part.
	return out->init.size < out->kallsyms &&
	       copy->address - copy->words[(base + step) / 8] < half_at(copy, size + step);
}

/** A count and two pointers, to tables that are neighbours. */
static void infer_orc(const struct copy *copy, struct xp_module_layout *out)
{
	for (int32_t i = out->init.size / 8; i + 2 < out->kallsyms / 8; i++) {
		const uint64_t count = copy->words[i], ips = copy->words[i + 1];
		const uint64_t entries = copy->words[i + 2];

		if (count && count <= UINT32_MAX && ips >= xp_host_arch->kernel_text &&
		    (entries - (ips + 4 * count) < 8 ||
		     ips - (entries + XP_ORC_ENTRY_BYTES * count) < 8)) {
			out->nr_orcs = 8 * i;
			out->orc_ips = 8 * (i + 1);
			out->orc_entries = 8 * (i + 2);
		}
	}
}

bool xp_module_layout_infer(const struct xp_kernel_space *space, uint64_t node,
                            struct xp_module_layout *out)
{
	struct copy copy = { .address = node - LIST };

	// The struct may end its mapping. What is left unread stays zero.
	xp_kernel_read(space, copy.address, copy.words, sizeof(copy.words));
	const int32_t owner = find_own_address(&copy, NAME + XP_MODULE_NAME_BYTES);
	const int32_t tree_node = owner < 0 ? -1 : find_own_address(&copy, owner + 8);

	*out = (struct xp_module_layout){ .list = LIST,
		                          .name = NAME,
		                          .kobject = owner - KOBJECT_NAME_TO_OWNER,
		                          .kallsyms = find_kallsyms(&copy),
		                          .nr_orcs = -1,
		                          .orc_ips = -1,
		                          .orc_entries = -1 };
	if (tree_node < 0 || out->kallsyms < tree_node || !infer_parts(&copy, tree_node, out))
		return false;
	// The table has had a fourth word since 5.2. The sections' attributes come next.
	const bool has_types = copy.words[out->kallsyms / 8 + 4] >= xp_host_arch->kernel_text;

	out->notes = out->kallsyms + 8 * (5 + has_types);
	infer_orc(&copy, out);
	return true;
}
