// SPDX-License-Identifier: GPL-3.0-or-later
// Starting and ending the agent's unprivileged child.
#include "domu-agent/privsep/parser.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/session/serve.h"

#define LOCKED_BYTES (64 << 20) // for perf's rings

static struct xp_error *load_image(void *context)
{
	struct xp_agent *agent = context;

	return agent->vmlinux ? xp_live_kernel_use_image(agent->kernel, agent->vmlinux) : NULL;
}

static struct xp_error *serve_now(void *context)
{
	struct xp_agent *agent = context;

	XP_TRY(load_image(agent));
	return xp_serve(agent->kernel, agent->output, agent->sampler, agent->socket, NULL);
}

static struct xp_error *serve_when_woken(void *context)
{
	struct xp_agent *agent = context;

	XP_TRY(load_image(agent));
	xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_READY }, NULL);
	if (read(agent->socket, &(char){ 0 }, 1) != 1)
		return NULL;
	xp_question_ring_prefault(agent->questions, false);
	return xp_serve(agent->kernel, agent->output, agent->sampler, agent->socket,
	                agent->questions);
}

static struct xp_sandbox_policy prepare(struct xp_agent *agent, int socket)
{
	setrlimit(RLIMIT_MEMLOCK,
	          &(struct rlimit){ .rlim_cur = LOCKED_BYTES, .rlim_max = LOCKED_BYTES });
	agent->socket = socket;
	agent->is_ready = false;
	return xp_broker_policy(agent);
}

struct xp_error *xp_agent_check_image(struct xp_agent *agent)
{
	if (!agent->vmlinux)
		return NULL;
	const struct xp_sandbox_policy policy = prepare(agent, -1);

	return xp_sandbox_run(&policy, load_image);
}

struct xp_error *xp_agent_serve(struct xp_agent *agent, int socket)
{
	const struct xp_sandbox_policy policy = prepare(agent, socket);

	return xp_sandbox_run(&policy, serve_now);
}

struct xp_error *xp_parser_start(struct xp_agent *agent, struct xp_parser *out)
{
	XP_AUTO(xp_question_ring) questions = NULL;
	int ends[2];

	// Reading kallsyms and ORC is most of what a short session would cost, so parsers inherit
	// it.
	xp_live_kernel_look(agent->kernel, true);
	XP_TRY(xp_question_ring_new(&questions));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return xp_error_os("cannot make a socket for the parser");
	*out = (struct xp_parser){ .policy = prepare(agent, ends[1]), .socket = ends[0] };
	agent->questions = questions;
	struct xp_error *error = xp_sandbox_start(&out->policy, serve_when_woken, &out->sandbox);

	agent->questions = NULL;
	xp_close(&agent->socket);
	if (error) {
		xp_close(&out->socket);
		return error;
	}
	out->questions = XP_TAKE(questions);
	while (!agent->is_ready)
		if (!xp_sandbox_serve(out->sandbox))
			return xp_parser_finish(out)
			               ?: xp_error_new(XP_ERR_SYSTEM, "the parser did not start");
	return NULL;
}

void xp_parser_wake(const struct xp_parser *parser)
{
	// If the socket is full, the parser has reason enough to wake.
	send(parser->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct xp_error *xp_parser_finish(struct xp_parser *parser)
{
	// It still takes the questions that are in the ring, for its own recording.
	shutdown(parser->socket, SHUT_RDWR);
	struct xp_error *error = xp_sandbox_finish(XP_TAKE(parser->sandbox));

	xp_close(&parser->socket);
	xp_question_ring_drop(&parser->questions);
	return error;
}
