// SPDX-License-Identifier: GPL-3.0-or-later
// Walking up dentries, mounts and kernfs nodes, as d_path() and cgroup_path() do.
#include "lib/linux_task/paths.h"

#include <limits.h>
#include <linux/magic.h>
#include <string.h>

#define MAX_STEPS 128
#define MAX_PATH_BYTES 1024

/** A path that grows towards its start. */
struct path {
	size_t start;
	char text[MAX_PATH_BYTES];
};

struct place {
	uint64_t mnt, dentry;
};

#define EMPTY_PATH                                                                                 \
	{                                                                                          \
		.start = MAX_PATH_BYTES - 1                                                        \
	}

static bool prepend(struct path *path, const char *name, size_t length)
{
	if (!length || length >= path->start || memchr(name, '\0', length))
		return false;
	path->start -= length + 1;
	path->text[path->start] = '/';
	memcpy(path->text + path->start + 1, name, length);
	return true;
}

static bool prepend_dentry(const struct xp_linux_reader *reader, uint64_t dentry, struct path *path)
{
	const uint32_t length = xp_linux_u32(reader, dentry, reader->at.dentry.length);
	char name[NAME_MAX + 1];

	// A rename between two reads shows as a name that does not end at its length.
	return length <= NAME_MAX &&
	       xp_guest_read(reader->memory, reader->root,
	                     xp_linux_word(reader, dentry, reader->at.dentry.name), name,
	                     length + 1) &&
	       !name[length] && prepend(path, name, length);
}

static char *name_of_dentry(const struct xp_linux_reader *reader, uint64_t dentry)
{
	struct path path = EMPTY_PATH;

	return prepend_dentry(reader, dentry, &path) ? xp_format("%s", path.text + path.start + 1)
	                                             : NULL;
}

/** Nothing if the task is gone. Paths then start at the root of its namespace. */
static struct place root_of_task(const struct xp_linux_reader *reader,
                                 const struct xp_running_task *task)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t fs = xp_task_is_there(reader, task)
	                            ? xp_linux_word(reader, task->words[XP_TASK], at->task.fs)
	                            : 0;

	return (struct place){ .mnt = xp_linux_word(reader, fs, at->fs.root_mnt),
		               .dentry = xp_linux_word(reader, fs, at->fs.root_dentry) };
}

static bool walk_up(const struct xp_linux_reader *reader, struct place place, struct place root,
                    struct path *path)
{
	const struct xp_linux_layout *at = &reader->at;

	for (int steps = 0; place.dentry && place.mnt && steps < MAX_STEPS; steps++) {
		if (place.dentry == root.dentry && place.mnt == root.mnt)
			return true;
		if (place.dentry == xp_linux_word(reader, place.mnt, at->mount.root)) {
			const uint64_t mount = place.mnt - at->mount.mnt;
			const uint64_t parent = xp_linux_word(reader, mount, at->mount.parent);

			if (parent == mount || !parent)
				return parent;
			place = (struct place){ .mnt = parent + at->mount.mnt,
				                .dentry = xp_linux_word(reader, mount,
				                                        at->mount.mountpoint) };
			continue;
		}
		const uint64_t parent = xp_linux_word(reader, place.dentry, at->dentry.parent);

		// A memfd has a name and no directory. Any other file is then outside its mount.
		if (parent == place.dentry)
			return !steps && prepend_dentry(reader, place.dentry, path);
		if (!prepend_dentry(reader, place.dentry, path))
			break;
		place.dentry = parent;
	}
	return false;
}

static char *path_of_place(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                           struct place place)
{
	struct path path = EMPTY_PATH;

	if (!walk_up(reader, place, root_of_task(reader, task), &path) || !path.text[path.start])
		return name_of_dentry(reader, place.dentry);
	const bool is_linked = reader->at.dentry.pprev == -1 ||
	                       xp_linux_word(reader, place.dentry, reader->at.dentry.pprev);

	return xp_format("%s%s", path.text + path.start, is_linked ? "" : " (deleted)");
}

static bool is_on_mount(const struct xp_linux_reader *reader, struct place place)
{
	const uint64_t sb = xp_linux_word(reader, place.dentry, reader->at.dentry.sb);

	return sb && sb == xp_linux_word(reader, place.mnt, reader->at.mount.sb);
}

char *xp_path_of_file(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                      uint64_t file)
{
	const struct xp_linux_layout *at = &reader->at;
	const struct place place = { .mnt = xp_linux_word(reader, file, at->file.mnt),
		                     .dentry = xp_linux_word(reader, file, at->file.dentry) };
	// Since Linux 6.7 a file that overlayfs maps has its layer's path, and the user's after it.
	const struct place user = { .mnt = xp_linux_word(reader, file, at->file.user_mnt),
		                    .dentry = xp_linux_word(reader, file, at->file.user_dentry) };
	const uint64_t sb = xp_linux_word(reader, user.mnt, at->mount.sb);
	const bool is_overlaid =
		xp_linux_word(reader, sb, at->mount.magic) == OVERLAYFS_SUPER_MAGIC &&
		is_on_mount(reader, user);

	return path_of_place(reader, task, is_overlaid ? user : place);
}

/** The mount may have been freed since the sample. */
static char *path_on_program_mount(const struct xp_linux_reader *reader,
                                   const struct xp_running_task *task, uint64_t dentry,
                                   uint64_t inode)
{
	const struct place place = { .mnt = task->words[XP_TASK_EXE_MNT], .dentry = dentry };

	if (!inode || xp_linux_word(reader, dentry, reader->at.dentry.inode) != inode)
		return NULL;
	return is_on_mount(reader, place) ? path_of_place(reader, task, place)
	                                  : name_of_dentry(reader, dentry);
}

char *xp_path_of_program(const struct xp_linux_reader *reader, const struct xp_running_task *task)
{
	const uint64_t inode = task->words[XP_TASK_EXE_INODE];

	if (xp_linux_u32(reader, inode, reader->at.inode.ctime_nsec) !=
	    (uint32_t)task->words[XP_TASK_EXE_CTIME])
		return NULL;
	return path_on_program_mount(reader, task, task->words[XP_TASK_EXE_DENTRY], inode);
}

char *xp_path_of_pages(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                       uint64_t address_space)
{
	const uint64_t inode = xp_linux_word(reader, address_space, reader->at.inode.host);
	const uint64_t alias = xp_linux_word(reader, inode, reader->at.inode.dentry);

	return alias ? path_on_program_mount(reader, task, alias - reader->at.dentry.alias, inode)
	             : NULL;
}

char *xp_name_of_file(const struct xp_linux_reader *reader, uint64_t file)
{
	return name_of_dentry(reader, xp_linux_word(reader, file, reader->at.file.dentry));
}

static bool prepend_kernfs_node(const struct xp_linux_reader *reader, uint64_t node,
                                struct path *path)
{
	const uint64_t address = xp_linux_word(reader, node, reader->at.kernfs.name);
	char name[NAME_MAX + 1];

	// In parts, as the next page need not be mapped.
	for (size_t length = 0, part; length < sizeof(name); length += part) {
		part = XP_MIN(sizeof(name) - length,
		              XP_PAGE_BYTES - (address + length) % XP_PAGE_BYTES);
		if (!xp_guest_read(reader->memory, reader->root, address + length, name + length,
		                   part))
			break;
		if (memchr(name + length, '\0', part))
			return prepend(path, name, strlen(name));
	}
	return false;
}

static char *path_of_css(const struct xp_linux_reader *reader, uint64_t css, uint64_t serial)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t cgroup = xp_linux_word(reader, css, at->cgroup.cgroup);
	uint64_t node = xp_linux_word(reader, cgroup, at->cgroup.kn), parent, serial_now;
	struct path path = EMPTY_PATH;

	// A cgroup is taken out of its node before either is freed.
	if (!cgroup || at->kernfs.parent == -1 ||
	    xp_linux_word(reader, node, at->kernfs.priv) != cgroup)
		return NULL;
	for (int steps = 0; (parent = xp_linux_word(reader, node, at->kernfs.parent));
	     steps++, node = parent)
		if (steps == MAX_STEPS || !prepend_kernfs_node(reader, node, &path))
			return NULL;
	const uint64_t root = xp_linux_word(reader, cgroup, at->cgroup.root);
	const uint64_t top = xp_linux_word(reader, node, at->kernfs.priv);

	if (!root || xp_linux_word(reader, top, at->cgroup.root) != root ||
	    !xp_linux_copy_now(reader, css + at->cgroup.serial_nr, &serial_now,
	                       sizeof(serial_now)) ||
	    serial_now != serial)
		return NULL;
	return xp_format("%s", path.text[path.start] ? path.text + path.start : "/");
}

char *xp_path_of_cgroup(const struct xp_linux_reader *reader, const struct xp_running_task *task)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t *words = task->words;
	const uint64_t cgroup = xp_linux_word(reader, words[XP_TASK_V1_CSS], at->cgroup.cgroup);
	const uint64_t root = xp_linux_word(reader, cgroup, at->cgroup.root);

	if (xp_linux_u32(reader, root, at->cgroup.hierarchy_id)) {
		char *path = path_of_css(reader, words[XP_TASK_V1_CSS], words[XP_TASK_V1_SERIAL]);

		if (!path || path[1])
			return path;
		free(path);
	}
	return path_of_css(reader, words[XP_TASK_CGROUP], words[XP_TASK_CGROUP_SERIAL]);
}
