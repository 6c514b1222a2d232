// SPDX-License-Identifier: GPL-3.0-or-later
// Which calls on paths the broker makes. The child may have been taken over, and can plant links
// wherever nobody may write. It never gets a directory, from which it could reach other files.
#include "lib/sandbox/fs_broker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/sandbox/fs.h"

#define MAX_DRAFTS 16

/** A name in a directory that is held open. */
struct entry {
	int directory;
	char name[NAME_MAX + 1];
};

/** Both are absolute, or NULL. */
struct destination {
	char *given;
	char *real; // where that led before the child began
};

struct xp_fs_broker {
	const struct xp_sandbox_policy *policy;
	struct destination output, directory;
	bool output_is_stream; // a device or a pipe, which is written in place
	struct draft {
		char *path; // as the child knows it, or NULL
		struct entry entry;
	} drafts[MAX_DRAFTS];
};

/** With single slashes, none at the end, and no ".". */
static char *absolute(const char *path)
{
	XP_AUTO_FREE char *here = *path == '/' ? NULL : get_current_dir_name();
	XP_AUTO_FREE char *parts = xp_format("%s/%s", here ?: "", path);
	char *whole = xp_alloc(strlen(parts) + 2, 1), *end = whole;

	for (char *rest = parts, *name; (name = strsep(&rest, "/"));)
		if (*name && strcmp(name, "."))
			end += sprintf(end, "/%s", name);
	return whole;
}

static struct destination resolve(const char *path)
{
	if (!path || !*path)
		return (struct destination){ 0 };
	char *given = absolute(path);

	// Its last parts may not exist yet.
	for (size_t length = strlen(given); length;
	     length = (char *)memrchr(given, '/', length) - given) {
		XP_AUTO_FREE char *start = xp_format("%.*s", (int)length, given);
		XP_AUTO_FREE char *real = realpath(start, NULL);

		if (real)
			return (struct destination){
				.given = given, .real = xp_format("%s%s", real, given + length)
			};
	}
	return (struct destination){ .given = given, .real = xp_format("%s", given) };
}

struct xp_fs_broker *xp_fs_broker_new(const struct xp_sandbox_policy *policy)
{
	struct xp_fs_broker *broker = xp_alloc(1, sizeof(*broker));
	struct stat status;

	broker->policy = policy;
	broker->output = resolve(policy->output);
	broker->directory = resolve(policy->output_directory);
	broker->output_is_stream =
		policy->output && !stat(policy->output, &status) && !S_ISREG(status.st_mode);
	return broker;
}

static void close_entry(struct entry *entry)
{
	xp_close(&entry->directory);
}

#define AUTO_ENTRY __attribute__((cleanup(close_entry))) struct entry

static void forget_draft(struct draft *draft)
{
	close_entry(&draft->entry);
	free(XP_TAKE(draft->path));
}

static bool remove_draft(struct draft *draft)
{
	const bool is_removed = !unlinkat(draft->entry.directory, draft->entry.name, 0);

	forget_draft(draft);
	return is_removed;
}

void xp_fs_broker_remove_drafts(struct xp_fs_broker *broker)
{
	for (size_t i = 0; i < MAX_DRAFTS; i++)
		if (broker->drafts[i].path)
			remove_draft(&broker->drafts[i]);
}

void xp_fs_broker_drop(struct xp_fs_broker **pointer)
{
	struct xp_fs_broker *broker = XP_TAKE(*pointer);

	if (!broker)
		return;
	for (size_t i = 0; i < MAX_DRAFTS; i++)
		if (broker->drafts[i].path)
			forget_draft(&broker->drafts[i]);
	free(broker->output.given);
	free(broker->output.real);
	free(broker->directory.given);
	free(broker->directory.real);
	free(broker);
}

static bool fail(int os_error)
{
	errno = os_error;
	return false;
}

/** If @path is the output directory or below it, its real path. The caller frees that. */
static char *below_directory(const struct xp_fs_broker *broker, const char *path)
{
	const char *const names[] = { broker->directory.given, broker->directory.real };
	XP_AUTO_FREE char *whole = absolute(path);

	for (size_t i = 0; i < XP_COUNT(names) && names[i]; i++) {
		const size_t length = strlen(names[i]);

		if (!strncmp(whole, names[i], length) && (!whole[length] || whole[length] == '/'))
			return xp_format("%s%s", broker->directory.real, whole + length);
	}
	return NULL;
}

/** If @path is the output, or with @is_draft beside it, its real path. The caller frees that. */
static char *at_output(const struct xp_fs_broker *broker, const char *path, bool is_draft)
{
	const char *real = broker->output.real, *const names[] = { broker->output.given, real };
	XP_AUTO_FREE char *whole = absolute(path);
	const size_t length = basename(whole) - whole;

	for (size_t i = 0; i < XP_COUNT(names) && real && !broker->output_is_stream; i++) {
		if (!strcmp(whole, names[i]))
			return xp_format("%s", real);
		if (is_draft && basename(names[i]) == names[i] + length &&
		    !strncmp(whole, names[i], length))
			return xp_format("%.*s%s", (int)(basename(real) - real), real,
			                 whole + length);
	}
	return NULL;
}

/** Open the directory @path, through no link and no "..". */
static int descend(char *path, bool makes)
{
	int fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (const char *name; fd >= 0 && (name = strsep(&path, "/"));) {
		if (!*name)
			continue;
		XP_AUTO_CLOSE int parent = fd;

		errno = XP_REFUSED;
		if (!strcmp(name, "..") ||
		    (makes && mkdirat(parent, name, 0700) && errno != EEXIST))
			return -1;
		fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}

/** Find @path, if it may be written. */
static bool find_entry(const struct xp_fs_broker *broker, const char *path, bool is_draft,
                       struct entry *out)
{
	XP_AUTO_FREE char *real =
		at_output(broker, path, is_draft) ?: below_directory(broker, path);
	char *slash = real ? strrchr(real, '/') : NULL;

	if (!slash)
		return fail(XP_REFUSED);
	if (snprintf(out->name, sizeof(out->name), "%s", slash + 1) > NAME_MAX)
		return fail(ENAMETOOLONG);
	*slash = '\0';
	out->directory = descend(real, false);
	return out->directory >= 0;
}

static int open_to_write(const struct xp_fs_broker *broker, const char *path)
{
	AUTO_ENTRY entry = { .directory = -1 };

	if (broker->output_is_stream && !strcmp(path, broker->policy->output))
		return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	// A file is replaced and never written, as it could be another name of any file.
	if (!find_entry(broker, path, false, &entry))
		return -1;
	int fd = openat(entry.directory, entry.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status = { 0 };

	if (fd >= 0 && (fstat(fd, &status) || !S_ISREG(status.st_mode))) {
		xp_close(&fd);
		// A link that is still there led nowhere when the child began.
		errno = S_ISLNK(status.st_mode) ? ENOENT : XP_REFUSED;
	}
	return fd;
}

static int open_to_read(const struct xp_sandbox_policy *policy, const char *path, int flags)
{
	char real[PATH_MAX] = "";
	struct stat status;
	int fd;

	if (policy->is_input && policy->is_input(policy->context, path)) {
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (flags & O_NONBLOCK));
		if (fd < 0 || (!fstat(fd, &status) && !S_ISDIR(status.st_mode)))
			return fd;
	} else {
		fd = xp_fs_open_regular(path, flags & O_NOFOLLOW, &status);
		if (fd < 0)
			return fd;
		XP_AUTO_FREE char *link = xp_format("/proc/self/fd/%d", fd);

		if (policy->may_read && readlink(link, real, sizeof(real) - 1) > 0 &&
		    policy->may_read(policy->context, real, fd))
			return fd;
	}
	close(fd);
	errno = XP_REFUSED;
	return -1;
}

/** The names come in a file of their own, since a reply is too small for a history's. */
static bool list_input(const struct xp_sandbox_policy *policy, const char *path,
                       struct xp_reply *reply)
{
	size_t size;

	if (!policy->is_input || !policy->is_input(policy->context, path))
		return fail(XP_REFUSED);
	XP_AUTO_FREE char *names = xp_fs_list(path, &size);

	if (!names)
		return false;
	reply->fd = memfd_create("names", MFD_CLOEXEC);
	if (reply->fd >= 0 && pwrite(reply->fd, names, size, 0) != (ssize_t)size)
		xp_close(&reply->fd);
	return reply->fd >= 0;
}

/** With NULL, a free place for one. */
static struct draft *find_draft(struct xp_fs_broker *broker, const char *path)
{
	for (struct draft *draft = broker->drafts; draft < broker->drafts + MAX_DRAFTS; draft++)
		if (path ? draft->path && !strcmp(draft->path, path) : !draft->path)
			return draft;
	errno = XP_REFUSED;
	return NULL;
}

static bool make_draft(struct xp_fs_broker *broker, const char *name, struct xp_reply *reply)
{
	struct draft *draft = find_draft(broker, NULL);
	AUTO_ENTRY entry = { .directory = -1 };

	if (!draft || !find_entry(broker, name, true, &entry))
		return false;
	XP_AUTO_FREE char *made = xp_format("/proc/self/fd/%d/%s", entry.directory, entry.name);

	reply->fd = mkostemp(made, O_CLOEXEC);
	if (reply->fd < 0)
		return false;
	draft->path = xp_format("%.*s%s", (int)(basename(name) - name), name, basename(made));
	draft->entry.directory = fcntl(entry.directory, F_DUPFD_CLOEXEC, 0);
	snprintf(draft->entry.name, sizeof(draft->entry.name), "%s", basename(made));
	snprintf(reply->data, XP_MAX_REPLY_BYTES, "%s", draft->path);
	reply->size = strlen(reply->data);
	return true;
}

static bool publish(struct xp_fs_broker *broker, const char *from, const char *to)
{
	struct draft *draft = find_draft(broker, from);
	AUTO_ENTRY entry = { .directory = -1 };

	if (!draft || !find_entry(broker, to, false, &entry) ||
	    renameat(draft->entry.directory, draft->entry.name, entry.directory, entry.name))
		return false;
	forget_draft(draft);
	return true;
}

static bool make_directories(const struct xp_fs_broker *broker, const char *path)
{
	XP_AUTO_FREE char *real = below_directory(broker, path);

	if (!real)
		return fail(XP_REFUSED);
	XP_AUTO_CLOSE int made = descend(real, true);

	return made >= 0;
}

bool xp_fs_broker_serve(struct xp_fs_broker *broker, const struct xp_request *request,
                        struct xp_reply *reply)
{
	const int flags = (int)request->numbers[0];
	const char *path = request->text;
	struct draft *draft;
	struct stat status;
	ssize_t length;

	switch (request->type) {
	case XP_REQUEST_OPEN:
		reply->fd = (flags & O_ACCMODE) == O_RDONLY
		                    ? open_to_read(broker->policy, path, flags)
		                    : open_to_write(broker, path);
		return reply->fd >= 0;
	case XP_REQUEST_STAT:
		if (fstatat(AT_FDCWD, path, &status, flags & AT_SYMLINK_NOFOLLOW))
			return false;
		memcpy(reply->data, &status, reply->size = sizeof(status));
		return true;
	case XP_REQUEST_REALPATH:
		if (!realpath(path, reply->data))
			return false;
		reply->size = strlen(reply->data) + 1;
		return true;
	case XP_REQUEST_READLINK:
		length = readlink(path, reply->data, PATH_MAX - 1);
		reply->size = XP_MAX(length, 0);
		return length >= 0;
	case XP_REQUEST_MKSTEMP:
		return make_draft(broker, path, reply);
	case XP_REQUEST_RENAME:
		return publish(broker, path, request->more_text);
	case XP_REQUEST_UNLINK:
		draft = find_draft(broker, path);
		return draft && remove_draft(draft);
	case XP_REQUEST_MKDIRS:
		return make_directories(broker, path);
	case XP_REQUEST_LIST:
		return list_input(broker->policy, path, reply);
	default:
		return fail(XP_REFUSED);
	}
}
