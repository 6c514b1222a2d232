// SPDX-License-Identifier: GPL-3.0-or-later
// Starting the child, serving its requests and waiting for its end.
#include "lib/sandbox/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/sandbox/fs_broker.h"
#include "lib/sandbox/message.h"

struct xp_sandbox {
	const struct xp_sandbox_policy *policy;
	struct xp_fs_broker *files;
	int socket;
	pid_t child;
	struct xp_error *error;
	struct {
		struct xp_request_head head;
		char texts[2 * XP_MAX_REQUEST_TEXT + 2];
	} request;
	char reply[XP_MAX_REPLY_BYTES];
};

static volatile sig_atomic_t signalled_child, passed_signal;

static void close_others(const struct xp_sandbox_policy *policy, int broker_socket)
{
	int last = broker_socket;

	for (size_t i = 0; i < policy->nr_kept_fds; i++)
		last = XP_MAX(last, policy->kept_fds[i]);
	for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
		bool is_kept = fd == broker_socket;

		for (size_t i = 0; i < policy->nr_kept_fds; i++)
			is_kept |= fd == policy->kept_fds[i];
		if (!is_kept)
			close(fd);
	}
	closefrom(XP_MAX(last, STDERR_FILENO) + 1);
}

static _Noreturn void be_child(const struct xp_sandbox_policy *policy, xp_sandbox_work *work,
                               pid_t parent, int broker_socket)
{
	xp_sandbox_set_broker(broker_socket);
	close_others(policy, broker_socket);
	struct xp_error *error =
		policy->keeps_network ? xp_drop_all_but_network() : xp_drop_privileges();

	// After the change of uid, which clears it.
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILURE);
	error = error ?: work(policy->context);
	fflush(NULL);
	if (error)
		xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_FAIL,
		                                      .numbers = { error->code, error->os_error },
		                                      .text = error->message,
		                                      .more_text = error->remedy },
		                NULL);
	_exit(EXIT_SUCCESS);
}

struct xp_error *xp_sandbox_start(const struct xp_sandbox_policy *policy, xp_sandbox_work *work,
                                  struct xp_sandbox **out)
{
	XP_AUTO(xp_fs_broker) files = xp_fs_broker_new(policy);
	const pid_t parent = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return xp_error_os("cannot make a socket for the parser");
	XP_AUTO_CLOSE int theirs = ends[1];

	// If it were ignored, the child's status would be lost.
	signal(SIGCHLD, SIG_DFL);
	fflush(NULL);
	const pid_t child = fork();

	if (child < 0) {
		struct xp_error *error = xp_error_os("cannot start the parser");

		close(ends[0]);
		return error;
	}
	if (!child) {
		close(ends[0]);
		be_child(policy, work, parent, theirs);
	}
	*out = xp_alloc(1, sizeof(**out));
	(*out)->policy = policy;
	(*out)->files = XP_TAKE(files);
	(*out)->socket = ends[0];
	(*out)->child = child;
	return NULL;
}

int xp_sandbox_fd(const struct xp_sandbox *sandbox)
{
	return sandbox->socket;
}

static bool take_failure(struct xp_sandbox *sandbox, const struct xp_request *request)
{
	xp_error_drop(&sandbox->error);
	sandbox->error = xp_error_new((enum xp_errc)request->numbers[0], "%s", request->text);
	sandbox->error->os_error = (int)request->numbers[1];
	if (*request->more_text)
		sandbox->error = xp_error_remedy(sandbox->error, "%s", request->more_text);
	return true;
}

static bool grant(struct xp_sandbox *sandbox, const struct xp_request *request,
                  struct xp_reply *reply)
{
	const struct xp_sandbox_policy *policy = sandbox->policy;

	errno = XP_REFUSED;
	if (request->type == XP_REQUEST_FAIL)
		return take_failure(sandbox, request);
	if (request->type < XP_FIRST_OWN_REQUEST)
		return xp_fs_broker_serve(sandbox->files, request, reply);
	return policy->serve && policy->serve(policy->context, request, reply);
}

static void send_reply(int socket, int os_error, const struct xp_reply *reply)
{
	struct iovec out[] = { xp_piece(&os_error, sizeof(os_error)),
		               xp_piece(reply->data, os_error ? 0 : reply->size) };
	struct msghdr message = { .msg_iov = out, .msg_iovlen = XP_COUNT(out) };
	union xp_descriptor_room room = { .bytes = { 0 } };

	if (!os_error && reply->fd >= 0) {
		room.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
			                        .cmsg_level = SOL_SOCKET,
			                        .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(&room.header), &reply->fd, sizeof(int));
		message.msg_control = &room;
		message.msg_controllen = sizeof(room);
	}
	// A child that does not read its replies is not waited for, and must not wait for ever.
	if (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		shutdown(socket, SHUT_RDWR);
}

bool xp_sandbox_serve(struct xp_sandbox *sandbox)
{
	const struct xp_request_head *head = &sandbox->request.head;
	char *texts = sandbox->request.texts;
	const ssize_t size = TEMP_FAILURE_RETRY(recv(sandbox->socket, &sandbox->request,
	                                             sizeof(*head) + 2 * XP_MAX_REQUEST_TEXT, 0));

	if (size < (ssize_t)sizeof(*head))
		return false;
	memset(texts + size - sizeof(*head), 0, 2);
	struct xp_request request = { .type = head->type,
		                      .text = texts,
		                      .more_text = texts + strlen(texts) + 1 };
	struct xp_reply reply = { .fd = -1, .data = sandbox->reply };

	memcpy(request.numbers, head->numbers, sizeof(request.numbers));
	const bool is_granted = grant(sandbox, &request, &reply);

	send_reply(sandbox->socket, is_granted ? 0 : errno ?: EIO, &reply);
	xp_close(&reply.fd);
	return true;
}

/** Sets *@ending to the signal that ended the child, or 0. */
static struct xp_error *finish(struct xp_sandbox *sandbox, int *ending)
{
	int status = 0;

	while (xp_sandbox_serve(sandbox))
		;
	close(sandbox->socket);
	TEMP_FAILURE_RETRY(waitpid(sandbox->child, &status, 0));
	if (status)
		xp_fs_broker_remove_drafts(sandbox->files);
	xp_fs_broker_drop(&sandbox->files);
	struct xp_error *error = sandbox->error;

	free(sandbox);
	*ending = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	if (error || !status)
		return error;
	return xp_error_remedy(
		xp_error_new(XP_ERR_MALFORMED, "the unprivileged parser ended early: %s",
	                     *ending ? strsignal(*ending) : "it failed"),
		"check that there is memory enough, and that the images in use are whole");
}

struct xp_error *xp_sandbox_finish(struct xp_sandbox *sandbox)
{
	return finish(sandbox, &(int){ 0 });
}

static void pass_on(int number)
{
	passed_signal = number;
	kill(signalled_child, number);
}

struct xp_error *xp_sandbox_run(const struct xp_sandbox_policy *policy, xp_sandbox_work *work)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM };
	struct sigaction before[XP_COUNT(endings)];
	struct xp_sandbox *sandbox = NULL;
	struct xp_error *error = xp_sandbox_start(policy, work, &sandbox);
	int ending;

	if (!sandbox)
		return error;
	// The child ends first, so that it can restore a terminal, and we can remove its drafts.
	signalled_child = sandbox->child;
	for (size_t i = 0; i < XP_COUNT(endings); i++)
		if (!sigaction(endings[i], NULL, &before[i]) && before[i].sa_handler == SIG_DFL)
			sigaction(endings[i], &(struct sigaction){ .sa_handler = pass_on }, NULL);
	error = finish(sandbox, &ending);
	for (size_t i = 0; i < XP_COUNT(endings); i++)
		sigaction(endings[i], &before[i], NULL);
	if (passed_signal || ending == SIGPIPE || ending == SIGINT)
		raise(passed_signal ?: ending);
	return error;
}
