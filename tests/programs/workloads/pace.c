// SPDX-License-Identifier: GPL-3.0-or-later
// Times a load for the benchmarks.
//
//   pace job COMMAND...                  the nanoseconds until it ends
//   pace lines WARM SECONDS COMMAND...   the nanoseconds for each line that it prints
//   pace reads WARM SECONDS COMMAND...   the same for each byte that it reads
//   pace PID WARM SECONDS COMMAND...     the same for each byte that this process reads
//
// The last three time SECONDS of a load that never ends, after WARM more, and then kill it.
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct progress {
	double seconds, units;
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static pid_t start(char **command, int output)
{
	const pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (pid)
		return pid;
	setpgid(0, 0);
	// A server and its client then take turns in one fixed way, whatever else runs.
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	dup2(output, STDOUT_FILENO);
	execvp(*command, command);
	err(127, "%s", *command);
}

static double time_job(char **command)
{
	const double begin = now();
	int status;

	if (waitpid(start(command, open("/dev/null", O_WRONLY)), &status, 0) < 0 || status)
		errx(1, "%s failed", *command);
	return now() - begin;
}

/** Up to the line that comes nearest to @seconds from now. */
static struct progress count_lines(FILE *lines, double seconds)
{
	const double begin = now();
	struct progress done = { 0 };
	char line[256];

	do {
		if (!fgets(line, sizeof(line), lines))
			errx(1, "the load ended");
		done = (struct progress){ .seconds = now() - begin, .units = done.units + 1 };
	} while (done.seconds + done.seconds / done.units / 2 < seconds);
	return done;
}

static double bytes_read(int io)
{
	char text[256] = "";

	if (pread(io, text, sizeof(text) - 1, 0) <= 0)
		err(1, "the load ended");
	return strtod(text + strlen("rchar:"), NULL);
}

static struct progress count_reads(int io, double seconds)
{
	const double bytes = bytes_read(io), begin = now();

	usleep((useconds_t)(seconds * 1e6));
	return (struct progress){ .seconds = now() - begin, .units = bytes_read(io) - bytes };
}

static double time_unit(const char *unit, double warm, double seconds, char **command)
{
	struct progress done;
	char path[32];
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		err(1, "pipe");
	const pid_t pid = start(command, ends[1]);

	close(ends[1]);
	if (!strcmp(unit, "lines")) {
		FILE *lines = fdopen(ends[0], "r");

		count_lines(lines, warm);
		done = count_lines(lines, seconds);
	} else {
		snprintf(path, sizeof(path), "/proc/%d/io", atoi(unit) ?: pid);
		const int io = open(path, O_RDONLY);

		count_reads(io, warm);
		done = count_reads(io, seconds);
	}
	kill(-pid, SIGKILL);
	waitpid(pid, NULL, 0);
	if (!done.units)
		errx(1, "%s made no progress", *command);
	return done.seconds / done.units;
}

int main(int argc, char **argv)
{
	const int is_job = argc > 2 && !strcmp(argv[1], "job");

	if (!is_job && argc < 5)
		errx(2,
		     "usage: pace job COMMAND... | pace lines|reads|PID WARM SECONDS COMMAND...");
	printf("%.12g\n", 1e9 * (is_job ? time_job(argv + 2)
	                                : time_unit(argv[1], strtod(argv[2], NULL),
	                                            strtod(argv[3], NULL), argv + 4)));
	return 0;
}
