// SPDX-License-Identifier: GPL-3.0-or-later
// Threads' cgroups. None is inherited from a parent, as clone3() can place a child in any.
#include "domu-agent/processes/cgroups.h"

#include <fcntl.h>
#include <string.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/system/procfs.h"

#define MOUNT "/sys/fs/cgroup"
#define FILEID_KERNFS 0xfe
#define MAX_CGROUPS 8192
#define RECHECK_NS XP_NS_PER_S // where moves are not seen

void xp_cgroups_clear(struct xp_cgroups *cgroups)
{
	xp_intern_clear(&cgroups->paths);
	xp_intern_clear(&cgroups->ids);
	free(cgroups->path_of_id.items);
	*cgroups = (struct xp_cgroups){ .sees_moves = cgroups->sees_moves };
}

/** Containers may come and go for as long as a session lasts. */
static void make_room(struct xp_cgroups *cgroups, uint64_t time)
{
	if (cgroups->paths.count < MAX_CGROUPS && cgroups->ids.count < MAX_CGROUPS)
		return;
	xp_cgroups_clear(cgroups);
	cgroups->cleared = time;
}

static uint32_t add_path(struct xp_cgroups *cgroups, const char *path)
{
	return path ? xp_intern_string(&cgroups->paths, path, strlen(path)) : 0;
}

static uint32_t add_id(struct xp_cgroups *cgroups, uint64_t id, const char *path, uint64_t time)
{
	make_room(cgroups, time);
	cgroups->ids.key_size = sizeof(id);
	const uint32_t index = xp_intern(&cgroups->ids, &id) - 1;

	if (index == cgroups->path_of_id.count)
		XP_PUSH(&cgroups->path_of_id, add_path(cgroups, path));
	return cgroups->path_of_id.items[index];
}

void xp_cgroups_created(struct xp_cgroups *cgroups, uint64_t id, const char *path, uint64_t time)
{
	add_id(cgroups, id, path, time);
}

char *xp_cgroup_path_of(uint64_t id)
{
	if (xp_is_sandboxed()) {
		XP_AUTO_CLOSE int reply = xp_sandbox_call_for_fd(
			&(struct xp_request){ .type = XP_REQUEST_CGROUP_PATH, .numbers = { id } });

		return xp_read_whole(reply, NULL);
	}
	XP_AUTO_FREE struct file_handle *handle = xp_alloc(1, sizeof(*handle) + sizeof(id));

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	XP_AUTO_CLOSE int mount = open(MOUNT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	XP_AUTO_CLOSE int fd = open_by_handle_at(mount, handle, O_PATH | O_DIRECTORY | O_CLOEXEC);
	XP_AUTO_FREE char *link = xp_format("/proc/self/fd/%d", fd);
	XP_AUTO_FREE char *path = realpath(link, NULL);

	if (!path || strncmp(path, MOUNT, strlen(MOUNT)))
		return NULL;
	return xp_format("%s", path[strlen(MOUNT)] ? path + strlen(MOUNT) : "/");
}

void xp_cgroups_exiting(struct xp_cgroups *cgroups, struct xp_task *task, uint64_t id,
                        uint64_t time)
{
	if (!task)
		return;
	const uint32_t known = cgroups->ids.count ? xp_intern_find(&cgroups->ids, &id) : 0;
	XP_AUTO_FREE char *path = known ? NULL : xp_cgroup_path_of(id);

	task->cgroup =
		known ? cgroups->path_of_id.items[known - 1] : add_id(cgroups, id, path, time);
	task->cgroup_seen = time;
}

static bool has_controller(const char *list, const char *name)
{
	for (size_t length; *list; list += length + !!list[length]) {
		length = strcspn(list, ",");
		if (length == strlen(name) && !strncmp(list, name, length))
			return true;
	}
	return false;
}

const char *xp_cgroup_parse(char *text)
{
	// With cgroups of version 1, the unified hierarchy may have only its root.
	const char *unified = NULL, *by_systemd = NULL, *by_cpu = NULL;

	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");

		if (!line || *line != '/')
			continue;
		if (!*controllers)
			unified = line;
		else if (has_controller(controllers, "name=systemd"))
			by_systemd = line;
		else if (has_controller(controllers, "cpu"))
			by_cpu = line;
	}
	return unified && unified[1] ? unified : by_systemd ?: by_cpu ?: unified;
}

static void read_cgroup(struct xp_cgroups *cgroups, struct xp_task *task, uint64_t now)
{
	XP_AUTO_FREE char *text =
		xp_proc_read(NULL, "/proc/%u/task/%u/cgroup", task->process->pid, task->tid);

	make_room(cgroups, now);
	task->cgroup = add_path(cgroups, text ? xp_cgroup_parse(text) : NULL);
	task->cgroup_seen = now;
}

/** Whether @task goes on as its next version, after an exec or under another name. */
static bool goes_on(const struct xp_task *task)
{
	return task->newer && task->newer->process->pid == task->process->pid &&
	       task->newer->process->forked == task->process->forked;
}

const char *xp_cgroups_find(struct xp_cgroups *cgroups, const struct xp_task *task,
                            struct xp_time_bounds when, uint64_t now)
{
	// Its cgroup is only a cache.
	struct xp_task *latest = (struct xp_task *)task;
	uint64_t moved = task->process->moved;

	if (!task->tid)
		return "/";
	while (goes_on(latest)) {
		latest = latest->newer;
		moved = XP_MAX(moved, latest->process->moved);
	}
	if (when.earliest < moved)
		return NULL;
	const bool is_known =
		latest->cgroup_seen > moved && latest->cgroup_seen >= cgroups->cleared;

	if (!latest->until && (!is_known || (!cgroups->sees_moves &&
	                                     when.earliest > latest->cgroup_seen + RECHECK_NS)))
		read_cgroup(cgroups, latest, now);
	else if (!is_known)
		return NULL;
	return latest->cgroup ? xp_intern_key(&cgroups->paths, latest->cgroup) : NULL;
}
