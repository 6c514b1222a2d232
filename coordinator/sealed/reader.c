// SPDX-License-Identifier: GPL-3.0-or-later
// The privileged half of a sealed guest's worker. It is a thread, so that no read holds up the
// session's loop or another guest.
#include "coordinator/sealed/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/sealed/budget.h"
#include "coordinator/sealed/launcher.h"
#include "coordinator/sealed/tables.h"

// Well above what a worker allows itself, so these only slow one that has been taken over.
#define MAX_SAVED_FRAMES (512 * 1024)
#define FRAMES_PER_SECOND (64 * 1024)
#define OVERSPENT_PAUSE_US 10000
#define STACK_BYTES (256 * 1024)
#define SPARE_FDS 64 // for the recording, agents, `status` and the looks that are under way

struct xp_readers {
	struct xp_launcher launcher;
	struct xp_tables *tables;
	uint64_t hash_seed;
	XP_ARRAY(struct xp_reader *) all;
};

struct xp_reader {
	pthread_t thread;
	int socket;
	atomic_bool is_revoked, is_ended, is_done;
	_Atomic pid_t pid; // of the worker, or 0

	// The thread's own.
	struct xp_guest_access *access;
	struct xp_table_user *tables;
	uint8_t *window;
};

static bool send_reply(const struct xp_reader *reader, const struct xp_reader_reply *reply, int fd)
{
	return xp_datagram_send(reader->socket, reply, sizeof(*reply), &fd, fd >= 0);
}

/** Sealed, so that the worker cannot cut it short under us. */
static struct xp_error *open_window(struct xp_reader *reader, int *fd)
{
	*fd = memfd_create("xenprof-window", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0 || ftruncate(*fd, XP_WINDOW_BYTES) ||
	    fcntl(*fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK))
		return xp_error_os("cannot make a window for its frames");
	void *window = mmap(NULL, XP_WINDOW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

	if (window == MAP_FAILED)
		return xp_error_os("cannot map a window for its frames");
	reader->window = window;
	return NULL;
}

static bool read_frames(const struct xp_reader *reader, const uint64_t *frames, size_t count)
{
	return count && count <= XP_WINDOW_FRAMES && !reader->is_revoked &&
	       reader->access->read_frames(reader->access, frames, count, reader->window);
}

/** Give the vCPU's state, and in the window its top page table, before its process can exit. */
static struct xp_error *look(struct xp_reader *reader, int *window, struct xp_guest_cpu *cpu)
{
	XP_TRY(open_window(reader, window));
	if (!reader->is_revoked)
		XP_TRY(reader->access->read_cpu(reader->access, cpu));
	// With KPTI a process has a pair of them.
	if (!read_frames(reader, (uint64_t[]){ cpu->root & ~1ULL, cpu->root }, 2))
		return xp_error_new(XP_ERR_NOT_FOUND, XP_ENDED_EARLY);
	return NULL;
}

/** The worker has yet to see any of the guest's bytes, so its pid can be believed. */
static bool begin(struct xp_reader *reader)
{
	struct xp_reader_request request;
	struct xp_reader_reply reply = { 0 };
	XP_AUTO_CLOSE int window = -1;

	if (!xp_datagram_receive(reader->socket, &request, sizeof(request), NULL, 0) ||
	    request.op != XP_READER_BEGIN)
		return false;
	reader->pid = request.pid;
	XP_AUTO(xp_error) error = look(reader, &window, &reply.cpu);

	if (error) {
		reply.failed = true;
		reply.code = error->code;
		snprintf(reply.message, sizeof(reply.message), "%s%s%s", error->message,
		         error->remedy ? "; " : "", error->remedy ?: "");
	}
	return send_reply(reader, &reply, window) && reader->window && !reader->is_ended;
}

static bool serve(struct xp_reader *reader, const struct xp_reader_request *request)
{
	struct xp_reader_reply reply = { .failed = reader->is_revoked };
	int fd = -1;

	switch (request->op) {
	case XP_READER_READ:
		reply.failed = !read_frames(reader, request->frames, request->count);
		break;
	case XP_READER_NOW:
		reply.time_ns = reader->access->now(reader->access);
		break;
	case XP_READER_FIND:
		fd = xp_table_find(reader->tables, &request->key, &reply.is_draft);
		break;
	case XP_READER_PUBLISH:
		fd = xp_table_publish(reader->tables);
		break;
	case XP_READER_TRIM:
		madvise(reader->window, XP_WINDOW_BYTES, MADV_REMOVE);
		return true;
	default:
		return false;
	}
	return send_reply(reader, &reply, fd);
}

static void *run(void *pointer)
{
	struct xp_reader *reader = pointer;
	struct xp_budget frames = xp_budget_new(MAX_SAVED_FRAMES, FRAMES_PER_SECOND);
	struct xp_reader_request request;

	for (bool going = begin(reader);
	     going && xp_datagram_receive(reader->socket, &request, sizeof(request), NULL, 0);) {
		if (xp_budget_add(&frames, -1 - (int)XP_MIN(request.count, XP_WINDOW_FRAMES)) < 0)
			usleep(OVERSPENT_PAUSE_US);
		going = serve(reader, &request);
	}
	// Now, so that its channel closes.
	if (reader->pid > 0)
		kill(reader->pid, SIGKILL);
	if (reader->window)
		munmap(reader->window, XP_WINDOW_BYTES);
	xp_table_user_drop(&reader->tables);
	if (reader->pid > 0)
		waitid(P_PID, reader->pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	reader->is_done = true;
	return NULL;
}

static struct xp_error *start_thread(struct xp_reader *reader)
{
	pthread_attr_t attributes;
	sigset_t all;

	// Signals are for the session's loop.
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	const int failure = pthread_create(&reader->thread, &attributes, run, reader);

	pthread_attr_destroy(&attributes);
	errno = failure;
	return failure ? xp_error_os("cannot start a thread to read its memory") : NULL;
}

static void free_reader(struct xp_reader *reader)
{
	xp_table_user_drop(&reader->tables);
	xp_close(&reader->socket);
	free(reader->access);
	free(reader);
}

/** Sets *@ours, even if it fails. */
static struct xp_error *launch(struct xp_readers *readers, struct xp_reader *reader,
                               const struct xp_worker_orders *orders, int *ours)
{
	int channel[2] = { -1, -1 }, requests[2] = { -1, -1 };
	const bool failed = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) ||
	                    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, requests) ||
	                    fcntl(channel[0], F_SETFL, O_NONBLOCK);
	XP_AUTO_CLOSE int their_channel = channel[1];
	XP_AUTO_CLOSE int their_requests = requests[1];

	*ours = channel[0];
	reader->socket = requests[0];
	if (failed)
		return xp_error_os("cannot make sockets for its worker");
	// Linux gives out the lowest free descriptor.
	if (their_requests >= getdtablesize() - SPARE_FDS)
		return xp_error_new(
			XP_ERR_LIMIT,
			"%d open files are too few for so many guests; raise `ulimit -n`",
			getdtablesize());
	XP_TRY(start_thread(reader));
	XP_PUSH(&readers->all, reader);
	return xp_launcher_launch(&readers->launcher, orders, their_channel, their_requests);
}

struct xp_error *xp_reader_start(struct xp_readers *readers, struct xp_guest_access *access,
                                 struct xp_worker_orders orders, int *channel,
                                 struct xp_reader **out)
{
	struct xp_reader *reader = xp_alloc(1, sizeof(*reader));
	const size_t before = readers->all.count;

	reader->access = access;
	reader->tables = xp_table_user_new(readers->tables);
	orders.hash_seed = readers->hash_seed;
	struct xp_error *error = launch(readers, reader, &orders, channel);

	if (!error) {
		*out = reader;
		return NULL;
	}
	xp_close(channel);
	if (readers->all.count > before)
		xp_reader_end(reader);
	else
		free_reader(reader);
	return error;
}

void xp_reader_revoke(struct xp_reader *reader)
{
	reader->is_revoked = true;
}

void xp_reader_end(struct xp_reader *reader)
{
	xp_reader_revoke(reader);
	reader->is_ended = true;
	// A worker that has yet to give its pid must do so, to be reaped. Its thread then ends it.
	if (reader->pid)
		shutdown(reader->socket, SHUT_RDWR);
}

static void reap(struct xp_readers *readers, bool waits)
{
	for (size_t i = readers->all.count; i--;) {
		struct xp_reader *reader = readers->all.items[i];

		if (!waits && !(reader->is_ended && reader->is_done))
			continue;
		pthread_join(reader->thread, NULL);
		if (reader->pid > 0)
			waitpid(reader->pid, NULL, 0);
		free_reader(reader);
		readers->all.items[i] = readers->all.items[--readers->all.count];
	}
}

void xp_readers_reap(struct xp_readers *readers)
{
	reap(readers, false);
}

void xp_readers_continue(const struct xp_readers *readers)
{
	if (readers->launcher.pid)
		kill(readers->launcher.pid, SIGCONT);
	for (size_t i = 0; i < readers->all.count; i++)
		if (readers->all.items[i]->pid > 0)
			kill(readers->all.items[i]->pid, SIGCONT);
}

struct xp_readers *xp_readers_new(void)
{
	struct xp_readers *readers = xp_alloc(1, sizeof(*readers));

	readers->tables = xp_tables_new();
	readers->hash_seed = (uint64_t)g_random_int() << 32 | g_random_int();
	return readers;
}

void xp_readers_drop(struct xp_readers **pointer)
{
	struct xp_readers *readers = XP_TAKE(*pointer);

	if (!readers)
		return;
	xp_launcher_end(&readers->launcher);
	reap(readers, true);
	xp_tables_drop(&readers->tables);
	free(readers->all.items);
	free(readers);
}
