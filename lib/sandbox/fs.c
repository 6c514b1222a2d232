// SPDX-License-Identifier: GPL-3.0-or-later
// Calls on paths: made directly, or asked of the broker.
#include "lib/sandbox/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/sandbox/request.h"

#define READ_BYTES 4096
#define MAX_LINKS 40 // as in Linux

static int ask(uint64_t type, const char *text, const char *more_text)
{
	const struct xp_request request = { .type = type, .text = text, .more_text = more_text };

	return xp_sandbox_call(&request, NULL) ? 0 : -1;
}

int xp_fs_open(const char *path, int flags)
{
	if (xp_is_sandboxed()) {
		const int fd = xp_sandbox_call_for_fd(&(struct xp_request){
			.type = XP_REQUEST_OPEN, .numbers = { flags }, .text = path });

		// What anyone may read needs no broker.
		if (fd >= 0 || errno != XP_REFUSED || (flags & O_ACCMODE) != O_RDONLY)
			return fd;
	}
	return open(path, flags | O_CLOEXEC);
}

int xp_fs_open_regular(const char *path, int flags, struct stat *status)
{
	if (xp_is_sandboxed()) {
		int fd = xp_fs_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | flags);

		if (fd >= 0 && (fstat(fd, status) || !S_ISREG(status->st_mode)))
			xp_close(&fd);
		return fd;
	}
	// Opening a device can start it, and the path can change between a look and an open.
	XP_AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC | flags);

	if (handle < 0 || fstat(handle, status))
		return -1;
	XP_AUTO_FREE char *same_file = xp_format("/proc/self/fd/%d", handle);

	errno = XP_REFUSED;
	return S_ISREG(status->st_mode) ? open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static int look(const char *path, struct stat *status, int flags)
{
	const struct xp_request request = { .type = XP_REQUEST_STAT,
		                            .numbers = { flags },
		                            .text = path };
	struct xp_reply reply = { .data = status, .size = sizeof(*status) };

	if (!xp_is_sandboxed())
		return fstatat(AT_FDCWD, path, status, flags);
	return xp_sandbox_call(&request, &reply) ? 0 : -1;
}

int xp_fs_stat(const char *path, struct stat *status)
{
	return look(path, status, 0);
}

int xp_fs_lstat(const char *path, struct stat *status)
{
	return look(path, status, AT_SYMLINK_NOFOLLOW);
}

char *xp_fs_realpath(const char *path)
{
	char real[PATH_MAX];

	if (!xp_is_sandboxed())
		return realpath(path, NULL);
	if (!xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_REALPATH, .text = path },
	                     &(struct xp_reply){ .data = real, .size = sizeof(real) }))
		return NULL;
	return xp_format("%s", real);
}

/** @target has PATH_MAX zeros. EINVAL means that something other than a link is there. */
static bool read_link(const char *path, char *target)
{
	if (!xp_is_sandboxed())
		return readlink(path, target, PATH_MAX - 1) >= 0;
	return xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_READLINK, .text = path },
	                       &(struct xp_reply){ .data = target, .size = PATH_MAX - 1 });
}

// Not by openat2(), which XCP-ng's dom0 lacks.
char *xp_fs_resolve_below(const char *root, const char *path)
{
	const size_t top = strlen(root) - (*root && root[strlen(root) - 1] == '/');
	XP_AUTO_FREE char *done = xp_format("%.*s", (int)top, root);
	XP_AUTO_FREE char *left = xp_format("%s", path);
	int nr_links = 0;

	for (char *rest = left, *name; (name = strsep(&rest, "/"));) {
		if (!strcmp(name, ".."))
			*(strrchr(done + top, '/') ?: done + top) = '\0';
		if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
			continue;
		XP_AUTO_FREE char *next = xp_format("%s/%s", done, name);
		char target[PATH_MAX] = "";

		if (!read_link(next, target)) {
			if (errno != EINVAL)
				return NULL;
			free(done);
			done = XP_TAKE(next);
			continue;
		}
		if (++nr_links > MAX_LINKS)
			return NULL;
		if (*target == '/')
			done[top] = '\0';
		rest = xp_format("%s/%s", target, rest ?: "");
		free(left);
		left = rest;
	}
	return XP_TAKE(done);
}

char *xp_fs_list(const char *path, size_t *size)
{
	if (xp_is_sandboxed()) {
		XP_AUTO_CLOSE int fd = xp_sandbox_call_for_fd(
			&(struct xp_request){ .type = XP_REQUEST_LIST, .text = path });

		return xp_read_whole(fd, size);
	}
	DIR *directory = opendir(path);
	XP_ARRAY(char) names = { 0 };

	if (!directory)
		return NULL;
	XP_RESERVE(&names, 1);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		const size_t length = strlen(entry->d_name) + 1;

		memcpy(XP_EXTEND(&names, length), entry->d_name, length);
	}
	closedir(directory);
	*size = names.count;
	return names.items;
}

int xp_fs_mkstemp(char *name)
{
	const struct xp_request request = { .type = XP_REQUEST_MKSTEMP, .text = name };
	struct xp_reply reply = { .data = name, .size = strlen(name) };

	if (!xp_is_sandboxed())
		return mkostemp(name, O_CLOEXEC);
	return xp_sandbox_call(&request, &reply) ? reply.fd : -1;
}

int xp_fs_rename(const char *draft, const char *path)
{
	return xp_is_sandboxed() ? ask(XP_REQUEST_RENAME, draft, path) : rename(draft, path);
}

int xp_fs_unlink(const char *draft)
{
	return xp_is_sandboxed() ? ask(XP_REQUEST_UNLINK, draft, NULL) : unlink(draft);
}

int xp_fs_mkdirs(const char *path)
{
	if (xp_is_sandboxed())
		return ask(XP_REQUEST_MKDIRS, path, NULL);
	XP_AUTO_FREE char *part = xp_format("%s/", path);
	struct stat status;

	for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (stat(part, &status) && mkdir(part, 0700) && errno != EEXIST)
			return -1;
	}
	// With its last slash, this fails for a file.
	return stat(part, &status);
}

char *xp_read_whole(int fd, size_t *size)
{
	XP_ARRAY(char) text = { 0 };

	if (fd < 0)
		return NULL;
	for (ssize_t count = 1; count > 0;) {
		count = read(fd, XP_EXTEND(&text, READ_BYTES), READ_BYTES);
		text.count -= READ_BYTES - XP_MAX(count, 0);
	}
	if (size)
		*size = text.count;
	XP_PUSH(&text, '\0');
	return text.items;
}
