// SPDX-License-Identifier: GPL-3.0-or-later
// Naming and listing the files of a history.
#include "lib/history/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

#include "lib/sandbox/fs.h"

#define TIME_PATTERN "00000000T000000.000Z"
#define LAST_YEAR 2500 // nanoseconds since 1970 must fit 64 bits

static const char *const suffixes[XP_NR_HISTORY_KINDS] = {
	[XP_HISTORY_GAP] = ".gap",
	[XP_HISTORY_RECORDING] = ".xenprof",
	[XP_HISTORY_SUMMARY] = ".summary",
};

char *xp_history_path(const char *directory, struct xp_history_file file)
{
	const time_t seconds = (time_t)(file.unix_ns / XP_NS_PER_S);
	char text[sizeof(TIME_PATTERN)];
	struct tm utc;

	strftime(text, sizeof(text), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
	return xp_format("%s/%s.%03uZ%s", directory, text,
	                 (unsigned int)(file.unix_ns % XP_NS_PER_S / XP_NS_PER_MS),
	                 suffixes[file.kind]);
}

static int number_at(const char *digits, size_t count)
{
	int number = 0;

	while (count--)
		number = number * 10 + (*digits++ - '0');
	return number;
}

static bool parse_time(const char *name, uint64_t *unix_ns)
{
	for (size_t i = 0; TIME_PATTERN[i]; i++)
		if (TIME_PATTERN[i] == '0' ? name[i] < '0' || name[i] > '9'
		                           : name[i] != TIME_PATTERN[i])
			return false;
	const struct tm given = { .tm_year = number_at(name, 4) - 1900,
		                  .tm_mon = number_at(name + 4, 2) - 1,
		                  .tm_mday = number_at(name + 6, 2),
		                  .tm_hour = number_at(name + 9, 2),
		                  .tm_min = number_at(name + 11, 2),
		                  .tm_sec = number_at(name + 13, 2) };
	struct tm normal = given;
	const time_t seconds = timegm(&normal);

	*unix_ns = seconds * XP_NS_PER_S + number_at(name + 16, 3) * XP_NS_PER_MS;
	// timegm() takes the 32nd of a month too, but that time has another name.
	return seconds >= 0 && given.tm_year + 1900 <= LAST_YEAR && normal.tm_mon == given.tm_mon &&
	       normal.tm_mday == given.tm_mday && normal.tm_hour == given.tm_hour &&
	       normal.tm_min == given.tm_min;
}

const char *xp_history_parse(const char *name, struct xp_history_file *out)
{
	if (!parse_time(name, &out->unix_ns))
		return NULL;
	name += strlen(TIME_PATTERN);
	for (out->kind = 0; out->kind < XP_NR_HISTORY_KINDS; out->kind++)
		if (!strncmp(name, suffixes[out->kind], strlen(suffixes[out->kind])))
			return name + strlen(suffixes[out->kind]);
	return NULL;
}

int xp_history_order(const void *first, const void *second)
{
	const struct xp_history_file *a = first, *b = second;

	if (a->unix_ns != b->unix_ns)
		return a->unix_ns < b->unix_ns ? -1 : 1;
	return (int)a->kind - (int)b->kind;
}

bool xp_history_is_open(const char *path)
{
	XP_AUTO_CLOSE int fd = xp_fs_open(path, O_RDONLY | O_NONBLOCK);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

struct xp_error *xp_history_list(int fd, xp_history_files *out)
{
	DIR *directory = fdopendir(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	struct xp_history_file file;

	out->count = 0;
	if (!directory)
		return xp_error_os("cannot list the history");
	rewinddir(directory);
	for (const struct dirent *entry; errno = 0, entry = readdir(directory);) {
		const char *rest = xp_history_parse(entry->d_name, &file);

		if (rest && !*rest)
			XP_PUSH(out, file);
	}
	struct xp_error *error = errno ? xp_error_os("cannot list the history") : NULL;

	closedir(directory);
	if (out->count)
		qsort(out->items, out->count, sizeof(*out->items), xp_history_order);
	return error;
}

int xp_history_watch(const char *directory)
{
	int watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

	if (watch >= 0 && inotify_add_watch(watch, directory, IN_MOVED_TO | IN_CLOSE_WRITE) < 0)
		xp_close(&watch);
	return watch;
}

bool xp_history_has_changed(int watch)
{
	char events[sizeof(struct inotify_event) + NAME_MAX + 1];
	bool has_changed = false;

	while (read(watch, events, sizeof(events)) > 0)
		has_changed = true;
	return has_changed;
}
