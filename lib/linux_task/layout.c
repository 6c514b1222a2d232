// SPDX-License-Identifier: GPL-3.0-or-later
// The members that are read, under each name that they have had since Linux 5.10.
#include "lib/linux_task/layout.h"

#include <string.h>

#define X86_FEATURE_PTI (7 * 32 + 11)

#define AT(name) offsetof(struct xp_linux_layout, name)
#define MEMBER(name, of, ...)                                                                      \
	{                                                                                          \
		.at = AT(name), .type = (of), .names = { __VA_ARGS__ }                             \
	}

static const struct {
	size_t at;
	const char *type, *names[3];
} members[] = {
	MEMBER(task.flags, "task_struct", "flags"),
	MEMBER(task.stack, "task_struct", "stack"),
	MEMBER(task.pid, "task_struct", "pid"),
	MEMBER(task.tgid, "task_struct", "tgid"),
	MEMBER(task.comm, "task_struct", "comm"),
	MEMBER(task.group_leader, "task_struct", "group_leader"),
	MEMBER(task.real_parent, "task_struct", "real_parent"),
	MEMBER(task.tasks, "task_struct", "tasks"),
	MEMBER(task.signal, "task_struct", "signal"),
	MEMBER(task.thread_node, "task_struct", "thread_node"),
	MEMBER(task.start_time, "task_struct", "start_time"),
	MEMBER(task.mm, "task_struct", "mm"),
	MEMBER(task.fs, "task_struct", "fs"),
	MEMBER(task.files, "task_struct", "files"),
	MEMBER(task.cgroups, "task_struct", "cgroups"),
	MEMBER(task.thread_pid, "task_struct", "thread_pid"),
	MEMBER(pid.level, "pid", "level"),
	MEMBER(pid.numbers, "pid", "numbers"),
	MEMBER(signal.thread_head, "signal_struct", "thread_head"),
	MEMBER(mm.ctx_id, "mm_struct", "context.ctx_id"),
	MEMBER(mm.tlb_gen, "mm_struct", "context.tlb_gen"),
	MEMBER(mm.vdso, "mm_struct", "context.vdso"),
	MEMBER(mm.vdso_image, "mm_struct", "context.vdso_image"),
	MEMBER(mm.mm_users, "mm_struct", "mm_users"),
	MEMBER(mm.pgd, "mm_struct", "pgd"),
	MEMBER(mm.exec_vm, "mm_struct", "exec_vm"),
	MEMBER(mm.exe_file, "mm_struct", "exe_file"),
	MEMBER(mm.start_code, "mm_struct", "start_code"),
	MEMBER(mm.end_code, "mm_struct", "end_code"),
	MEMBER(mm.start_stack, "mm_struct", "start_stack"),
	MEMBER(mm.mmap_base, "mm_struct", "mmap_base"),
	MEMBER(mm.ma_root, "mm_struct", "mm_mt.ma_root"),
	MEMBER(mm.rb_node, "mm_struct", "mm_rb.rb_node"),
	MEMBER(vdso.data, "vdso_image", "data"),
	MEMBER(vdso.size, "vdso_image", "size"),
	MEMBER(vma.start, "vm_area_struct", "vm_start"),
	MEMBER(vma.end, "vm_area_struct", "vm_end"),
	MEMBER(vma.mm, "vm_area_struct", "vm_mm"),
	MEMBER(vma.flags, "vm_area_struct", "vm_flags", "flags"),
	MEMBER(vma.pgoff, "vm_area_struct", "vm_pgoff"),
	MEMBER(vma.file, "vm_area_struct", "vm_file"),
	MEMBER(vma.rb, "vm_area_struct", "vm_rb"),
	MEMBER(vma.rb_left, "vm_area_struct", "vm_rb.rb_left"),
	MEMBER(vma.rb_right, "vm_area_struct", "vm_rb.rb_right"),
	MEMBER(file.inode, "file", "f_inode"),
	MEMBER(file.mapping, "file", "f_mapping"),
	MEMBER(file.mode, "file", "f_mode"),
	MEMBER(file.dentry, "file", "f_path.dentry"),
	MEMBER(file.mnt, "file", "f_path.mnt"),
	MEMBER(file.user_dentry, "backing_file", "user_path.dentry"),
	MEMBER(file.user_mnt, "backing_file", "user_path.mnt"),
	MEMBER(files.fdt, "files_struct", "fdt"),
	MEMBER(files.max_fds, "fdtable", "max_fds"),
	MEMBER(files.fd, "fdtable", "fd"),
	MEMBER(inode.mapping, "inode", "i_mapping"),
	MEMBER(inode.sb, "inode", "i_sb"),
	MEMBER(inode.dentry, "inode", "i_dentry"),
	MEMBER(inode.size, "inode", "i_size"),
	MEMBER(inode.ctime_nsec, "inode", "i_ctime.tv_nsec", "__i_ctime.tv_nsec", "i_ctime_nsec"),
	MEMBER(inode.host, "address_space", "host"),
	MEMBER(dentry.parent, "dentry", "d_parent"),
	MEMBER(dentry.name, "dentry", "d_name.name"),
	MEMBER(dentry.length, "dentry", "d_name.len"),
	MEMBER(dentry.inode, "dentry", "d_inode"),
	MEMBER(dentry.sb, "dentry", "d_sb"),
	MEMBER(dentry.pprev, "dentry", "d_hash.pprev"),
	MEMBER(dentry.alias, "dentry", "d_u.d_alias", "d_alias"),
	MEMBER(mount.mnt, "mount", "mnt"),
	MEMBER(mount.parent, "mount", "mnt_parent"),
	MEMBER(mount.mountpoint, "mount", "mnt_mountpoint"),
	MEMBER(mount.root, "vfsmount", "mnt_root"),
	MEMBER(mount.sb, "vfsmount", "mnt_sb"),
	MEMBER(mount.magic, "super_block", "s_magic"),
	MEMBER(fs.root_dentry, "fs_struct", "root.dentry"),
	MEMBER(fs.root_mnt, "fs_struct", "root.mnt"),
	MEMBER(cgroup.dfl_cgrp, "css_set", "dfl_cgrp"),
	MEMBER(cgroup.v1_css, "css_set", "subsys"),
	MEMBER(cgroup.serial_nr, "cgroup_subsys_state", "serial_nr"),
	MEMBER(cgroup.cgroup, "cgroup_subsys_state", "cgroup"),
	MEMBER(cgroup.kn, "cgroup", "kn"),
	MEMBER(cgroup.root, "cgroup", "root"),
	MEMBER(cgroup.hierarchy_id, "cgroup_root", "hierarchy_id"),
	MEMBER(kernfs.name, "kernfs_node", "name"),
	MEMBER(kernfs.parent, "kernfs_node", "parent", "__parent"),
	MEMBER(kernfs.priv, "kernfs_node", "priv"),
};

static int64_t sum(int64_t a, int64_t b)
{
	return a == -1 || b == -1 ? -1 : (int64_t)((uint64_t)a + b);
}

int64_t xp_linux_per_cpu(const struct xp_linux_kernel *kernel, const struct xp_btf *btf,
                         const char *name)
{
	return (int64_t)xp_linux_kernel_symbol(kernel, name) ?: xp_btf_per_cpu(btf, name);
}

static void read_per_cpu(const struct xp_linux_kernel *kernel, const struct xp_btf *btf,
                         struct xp_linux_layout *out)
{
	// From 6.2 to 6.14.
	const int32_t hot_task = xp_btf_offset(btf, "pcpu_hot", "current_task");

	if (hot_task >= 0) {
		const int64_t hot = xp_linux_per_cpu(kernel, btf, "pcpu_hot");

		out->per_cpu.current_task = sum(hot, hot_task);
		out->per_cpu.top_of_stack =
			sum(hot, xp_btf_offset(btf, "pcpu_hot", "top_of_stack"));
	} else {
		out->per_cpu.current_task = xp_linux_per_cpu(kernel, btf, "current_task");
		out->per_cpu.top_of_stack =
			xp_linux_per_cpu(kernel, btf, "cpu_current_top_of_stack");
	}
	// Before 5.13.
	if (out->per_cpu.top_of_stack == -1)
		out->per_cpu.top_of_stack = sum(xp_linux_per_cpu(kernel, btf, "cpu_tss_rw"),
		                                xp_btf_offset(btf, "tss_struct", "x86_tss.sp1"));
	out->per_cpu.loaded_mm = sum(xp_linux_per_cpu(kernel, btf, "cpu_tlbstate"),
	                             xp_btf_offset(btf, "tlb_state", "loaded_mm"));
}

static struct xp_maple_layout maple_layout(const struct xp_btf *btf, const char *type,
                                           const char *node)
{
	return (struct xp_maple_layout){ .type = xp_btf_enumerator(btf, "maple_type", type),
		                         .pivot = xp_btf_offset(btf, node, "pivot"),
		                         .slot = xp_btf_offset(btf, node, "slot"),
		                         .nr_pivots = xp_btf_size(btf, node, "pivot") / 8 };
}

/** systemd puts each service in this hierarchy, and every container runtime each container. */
static int64_t telling_controller(const struct xp_btf *btf)
{
	const int64_t id = xp_btf_enumerator(btf, "cgroup_subsys_id", "pids_cgrp_id");

	return id >= 0 && id < 64 ? 8 * id : -1;
}

static bool has_kpti(const struct xp_linux_reader *reader, const struct xp_linux_kernel *kernel,
                     const struct xp_btf *btf)
{
	const int64_t word =
		sum(xp_btf_offset(btf, "cpuinfo_x86", "x86_capability"), X86_FEATURE_PTI / 32 * 4L);

	return xp_linux_u32(reader, xp_linux_kernel_symbol(kernel, "boot_cpu_data"), word) >>
	               X86_FEATURE_PTI % 32 &
	       1;
}

bool xp_linux_reader_init(struct xp_linux_reader *reader, const struct xp_guest *guest,
                          const struct xp_linux_kernel *kernel, const struct xp_btf *btf)
{
	struct xp_linux_layout *out = &reader->at;
	const int32_t regs_size = xp_btf_size(btf, "pt_regs", NULL);

	for (size_t i = 0; i < XP_COUNT(members); i++) {
		int64_t *offset = (int64_t *)((char *)out + members[i].at);

		*offset = -1;
		for (size_t k = 0;
		     k < XP_COUNT(members[i].names) && members[i].names[k] && *offset < 0; k++)
			*offset = xp_btf_offset(btf, members[i].type, members[i].names[k]);
	}
	reader->memory = guest->memory;
	reader->root = xp_linux_kernel_root(kernel);
	read_per_cpu(kernel, btf, out);
	out->per_cpu.entry_sp = has_kpti(reader, kernel, btf)
	                                ? sum(xp_linux_per_cpu(kernel, btf, "cpu_tss_rw"),
	                                      xp_btf_offset(btf, "tss_struct", "x86_tss.sp2"))
	                                : -1;
	out->user_regs.ip =
		sum(xp_btf_offset(btf, "pt_regs", "ip"), regs_size > 1 ? -regs_size : -1);
	out->user_regs.sp =
		sum(xp_btf_offset(btf, "pt_regs", "sp"), regs_size > 1 ? -regs_size : -1);
	out->task.comm_rest = sum(out->task.comm, 8);
	out->pid.upid_size = xp_btf_size(btf, "upid", NULL);
	out->maple_leaf = maple_layout(btf, "maple_leaf_64", "maple_range_64");
	out->maple_range = maple_layout(btf, "maple_range_64", "maple_range_64");
	out->maple_arange = maple_layout(btf, "maple_arange_64", "maple_arange_64");
	out->cgroup.v1_css = sum(out->cgroup.v1_css, telling_controller(btf));
	// Both ids are copied as one word.
	return out->per_cpu.current_task != -1 && out->task.comm >= 0 && out->task.pid >= 0 &&
	       out->task.tgid == out->task.pid + 4;
}

static void read_member(const struct xp_linux_reader *reader, uint64_t object, int64_t offset,
                        void *value, size_t size)
{
	if (!object || offset == -1 ||
	    !xp_guest_read(reader->memory, reader->root, object + offset, value, size))
		memset(value, 0, size);
}

uint64_t xp_linux_word(const struct xp_linux_reader *reader, uint64_t object, int64_t offset)
{
	uint64_t value;

	read_member(reader, object, offset, &value, sizeof(value));
	return value;
}

uint32_t xp_linux_u32(const struct xp_linux_reader *reader, uint64_t object, int64_t offset)
{
	uint32_t value;

	read_member(reader, object, offset, &value, sizeof(value));
	return value;
}

bool xp_linux_copy_now(const struct xp_linux_reader *reader, uint64_t object, void *bytes,
                       size_t size)
{
	const size_t start = object % XP_PAGE_BYTES;
	const size_t count = start + size > XP_PAGE_BYTES ? 2 : 1;
	struct xp_guest_page pages[2];
	uint8_t copy[2 * XP_PAGE_BYTES];

	for (size_t i = 0; i < count; i++)
		if (!xp_guest_translate(reader->memory, reader->root, object + i * XP_PAGE_BYTES,
		                        &pages[i]))
			return false;
	if (size > XP_PAGE_BYTES || !xp_guest_copy_pages(reader->memory, pages, count, copy))
		return false;
	memcpy(bytes, copy + start, size);
	return true;
}
