// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module for Linux 6.1 that spoils the structures by which a sealed guest is named.
 *
 * Writing "HOW SEED MS" to /sys/module/hostile/parameters/spoil damages a seeded choice of their
 * words, spins for that long, and puts them back. HOW is none, loops, wild, huge or rewrite.
 * Interrupts are off meanwhile and there must be one vCPU, so only dom0 sees the damage.
 */
#include <asm/tsc.h>
#include <linux/cgroup.h>
#include <linux/maple_tree.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/prandom.h>
#include <linux/sched.h>

enum how {
	NONE,
	LOOPS,
	WILD,
	HUGE,
	REWRITE
};

static const char *const hows[] = { "none", "loops", "wild", "huge", "rewrite" };

/* Addresses from /proc/kallsyms. */
static unsigned long rodata, btf, orc, orc_ip, bpf_kallsyms;
module_param(rodata, ulong, 0);
module_param(btf, ulong, 0);
module_param(orc, ulong, 0);
module_param(orc_ip, ulong, 0);
module_param(bpf_kallsyms, ulong, 0);

static struct word {
	void *address;
	size_t size;
	u64 loop; /* for a pointer, a value that leads back to it; for a count, 0 */
	u64 saved;
} words[512];
static size_t nr_words;
static struct rnd_state dice;

static void add(void *address, size_t size, const void *loop)
{
	if (nr_words == ARRAY_SIZE(words))
		return;
	words[nr_words] = (struct word){ .address = address, .size = size, .loop = (u64)loop };
	memcpy(&words[nr_words++].saved, address, size);
}

#define POINTER(member, loop) add((void *)&(member), sizeof(void *), loop)
#define COUNT(member) add((void *)&(member), sizeof(member), NULL)

static void add_module(struct module *module)
{
	POINTER(module->list.next, &module->list);
	POINTER(module->list.prev, &module->list);
	POINTER(module->core_layout.base, module);
	COUNT(module->core_layout.size);
	COUNT(module->core_layout.text_size);
	POINTER(module->kallsyms, &module->kallsyms);
	POINTER(module->kallsyms->symtab, module->kallsyms);
	POINTER(module->kallsyms->strtab, module->kallsyms);
	COUNT(module->kallsyms->num_symtab);
	POINTER(module->arch.orc_unwind, module);
	POINTER(module->arch.orc_unwind_ip, module);
	COUNT(module->arch.num_orcs);
}

static void add_kernel(void)
{
	struct list_head *programs = (void *)bpf_kallsyms;

	add_module(THIS_MODULE);
	POINTER(programs->next->next, programs->next);
	/* The lengths and offsets in BTF's header, and the kinds and counts of its first types. */
	for (int i = 1; i < 16; i++)
		COUNT(((u32 *)btf)[i]);
	for (int i = 0; i < 8; i++) {
		COUNT(((u32 *)orc)[i * 4096]);
		COUNT(((u32 *)orc_ip)[i * 4096]);
	}
}

static void add_page_cache(struct xarray *pages)
{
	struct xa_node *node = xa_is_node(pages->xa_head) ? xa_to_node(pages->xa_head) : NULL;

	POINTER(pages->xa_head, xa_mk_node((void *)pages));
	if (!node)
		return;
	COUNT(node->shift);
	for (int i = 0; i < 4; i++)
		POINTER(node->slots[i], xa_mk_node(node));
}

static void add_file(struct file *file)
{
	struct dentry *dentry = file->f_path.dentry;
	/* struct mount is private. Its parent and mount point come just before this member. */
	void **mount = (void **)file->f_path.mnt;

	POINTER(file->f_path.dentry, file);
	POINTER(file->f_path.mnt, file);
	POINTER(file->f_inode, file);
	POINTER(file->f_mapping, file);
	POINTER(dentry->d_parent->d_parent, dentry);
	POINTER(dentry->d_name.name, dentry);
	COUNT(dentry->d_name.len);
	POINTER(mount[-1], dentry);
	POINTER(mount[-2], mount);
	COUNT(file->f_inode->i_size);
	add_page_cache(&file->f_mapping->i_pages);
}

static void add_mappings(struct mm_struct *mm)
{
	void *root = mm->mm_mt.ma_root;
	struct maple_node *node = (void *)((unsigned long)root & ~MAPLE_NODE_MASK);
	struct vm_area_struct *vma;
	VMA_ITERATOR(vmas, mm, 0);

	POINTER(mm->pgd, mm);
	POINTER(mm->mm_mt.ma_root, mm);
	COUNT(mm->map_count);
	for (int i = 0; i < 3; i++) {
		POINTER(node->ma64.slot[i], root);
		COUNT(node->ma64.pivot[i]);
	}
	for_each_vma(vmas, vma)
	{
		if (!vma->vm_file || !(vma->vm_flags & VM_EXEC))
			continue;
		COUNT(vma->vm_end);
		COUNT(vma->vm_pgoff);
		POINTER(vma->vm_file, vma);
		add_file(vma->vm_file);
	}
}

static void add_task(struct task_struct *task)
{
	struct css_set *set = task->cgroups;
	struct kernfs_node *node = set->dfl_cgrp->kn;

	POINTER(task->group_leader, task);
	POINTER(task->mm, task);
	POINTER(task->stack, task);
	POINTER(task->cgroups, task);
	COUNT(task->tgid);
	POINTER(set->dfl_cgrp, set);
	POINTER(node->parent, node);
	POINTER(node->name, node);
	add_mappings(task->mm);
}

static u64 bad_value(const struct word *word, enum how how)
{
	/* Not canonical, a user's, Xen's, unmapped, about to wrap, and misaligned. */
	const u64 wild[] = { 0xdead000000000100, 0x400000, 0xffff82d040200000,
		             0xffffe00000000002, -4ULL,    word->saved + 4093 };
	const u64 most = U64_MAX >> (64 - 8 * word->size);
	const u32 choice = prandom_u32_state(&dice);

	if (how == LOOPS && word->loop)
		return word->loop;
	if (how == WILD && word->loop)
		return wild[choice % ARRAY_SIZE(wild)];
	if (how == HUGE && !word->loop)
		return most >> choice % 8;
	return word->saved;
}

/* Only some words, as each hides those behind it. */
static void damage(enum how how)
{
	for (struct word *word = words; word < words + nr_words; word++) {
		const u32 choice = prandom_u32_state(&dice);
		const enum how kind = how == REWRITE ? LOOPS + choice / 8 % 3 : how;
		const u64 value =
			bad_value(word, choice % 8 < (kind == HUGE ? 3 : 1) ? kind : NONE);

		memcpy(word->address, &value, word->size);
	}
}

/* Linux's own write_cr0() refuses to clear this bit. */
static void allow_writes(bool allow)
{
	asm volatile("mov %0, %%cr0"
	             :
	             : "r"((read_cr0() & ~X86_CR0_WP) | (allow ? 0 : X86_CR0_WP))
	             : "memory");
}

static noinline void hold_damage(enum how how, unsigned int ms)
{
	const u64 end = rdtsc() + (u64)ms * tsc_khz;

	damage(how);
	while (rdtsc() < end) {
		if (how == REWRITE)
			damage(how);
		for (int i = 0; i < 1000; i++)
			barrier();
	}
	damage(NONE);
}

static int spoil(const char *text, const struct kernel_param *param)
{
	unsigned int seed, ms;
	char name[16];
	int how;

	if (num_online_cpus() != 1 || sscanf(text, "%15s %u %u", name, &seed, &ms) != 3)
		return -EINVAL;
	how = match_string(hows, ARRAY_SIZE(hows), name);
	if (how < 0)
		return how;
	prandom_seed_state(&dice, seed);
	local_irq_disable();
	nr_words = 0;
	add_kernel();
	add_task(current);
	allow_writes(true);
	hold_damage(how, ms);
	allow_writes(false);
	local_irq_enable();
	return 0;
}

static const struct kernel_param_ops spoil_ops = { .set = spoil };
module_param_cb(spoil, &spoil_ops, NULL, 0200);

/* Make each "a" in kallsyms' tokens an "A", for good. The kernel keeps its build-id. */
static int forge(const char *text, const struct kernel_param *param)
{
	static const char digits[] = { '0', 0, '1', 0, '2', 0, '3', 0, '4', 0,
		                       '5', 0, '6', 0, '7', 0, '8', 0, '9', 0 };
	int forged = 0;

	local_irq_disable();
	allow_writes(true);
	for (char *at = (char *)rodata; at < (char *)btf; at++) {
		/* In plain lists of characters, a colon follows. */
		if (*at != '0' || memcmp(at, digits, sizeof(digits)) || at[sizeof(digits)] == ':')
			continue;
		char *token = at;

		/* There are 256 strings, of which "0" has the number of its character. */
		for (int before = '0'; before >= 0;)
			before -= !*--token;
		for (int left = 256; left; left -= !*token) {
			if (*++token == 'a') {
				*token = 'A';
				forged++;
			}
		}
	}
	allow_writes(false);
	local_irq_enable();
	return forged ? 0 : -ENOENT;
}

static const struct kernel_param_ops forge_ops = { .set = forge };
module_param_cb(forge, &forge_ops, NULL, 0200);

MODULE_DESCRIPTION("Spoils what xenprof reads of a sealed guest");
MODULE_LICENSE("GPL");
