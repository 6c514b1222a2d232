// SPDX-License-Identifier: GPL-3.0-or-later
// Where a guest's kernel keeps what is known of its tasks, and reading members by that.
#pragma once

#include "lib/linux/kernel.h"

/** Offsets of members, by the kernel's own names. Each is -1 if this kernel has no such member. */
struct xp_linux_layout {
	struct {
		int64_t current_task, top_of_stack, loaded_mm;
		int64_t entry_sp; // only under KPTI
	} per_cpu;
	struct {
		int64_t ip, sp; // from the top of the stack, so they are negative
	} user_regs;
	struct {
		int64_t flags, stack, pid, tgid, comm, comm_rest, group_leader, real_parent;
		int64_t tasks, signal, thread_node, start_time, mm, fs, files, cgroups, thread_pid;
	} task;
	struct {
		int64_t level, numbers, upid_size;
	} pid;
	struct {
		int64_t thread_head;
	} signal;
	struct {
		int64_t ctx_id, tlb_gen, vdso, vdso_image, mm_users, pgd, exec_vm, exe_file;
		int64_t start_code, end_code, start_stack, mmap_base, ma_root, rb_node;
	} mm;
	struct {
		int64_t data, size;
	} vdso;
	struct {
		int64_t start, end, mm, flags, pgoff, file, rb_left, rb_right, rb;
	} vma;
	struct xp_maple_layout {
		int64_t type, pivot, slot, nr_pivots;
	} maple_leaf, maple_range, maple_arange;
	struct {
		int64_t inode, mapping, mode, dentry, mnt, user_dentry, user_mnt;
	} file;
	struct {
		int64_t fdt, max_fds, fd;
	} files;
	struct {
		int64_t mapping, sb, dentry, size, ctime_nsec, host;
	} inode;
	struct {
		int64_t parent, name, length, inode, sb, pprev, alias;
	} dentry;
	struct {
		int64_t mnt, parent, mountpoint, root, sb, magic;
	} mount;
	struct {
		int64_t root_dentry, root_mnt;
	} fs;
	struct {
		int64_t dfl_cgrp, v1_css, serial_nr, cgroup, kn, root, hierarchy_id;
	} cgroup;
	struct {
		int64_t name, parent, priv;
	} kernfs;
};

struct xp_linux_reader {
	struct xp_guest_memory *memory;
	uint64_t root;
	struct xp_linux_layout at;
};

/** Returns false if too little is known to tell the running task. */
bool xp_linux_reader_init(struct xp_linux_reader *reader, const struct xp_guest *guest,
                          const struct xp_linux_kernel *kernel, const struct xp_btf *btf);

/** The offset of a per-CPU variable from a CPU's base, or -1. */
int64_t xp_linux_per_cpu(const struct xp_linux_kernel *kernel, const struct xp_btf *btf,
                         const char *name);

// Each reads the member at @offset in @object. It gives 0 for a null pointer, a member that this
// kernel lacks, and memory that cannot be read.

uint64_t xp_linux_word(const struct xp_linux_reader *reader, uint64_t object, int64_t offset);
uint32_t xp_linux_u32(const struct xp_linux_reader *reader, uint64_t object, int64_t offset);

/**
 * Copy a small @object as it is at this moment, past the cache. One that still has its identity
 * has had it during all the reads before.
 */
bool xp_linux_copy_now(const struct xp_linux_reader *reader, uint64_t object, void *bytes,
                       size_t size);
