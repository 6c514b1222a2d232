// SPDX-License-Identifier: GPL-3.0-or-later
// GET /metrics, by libmicrohttpd.
#include "exporter/metrics/server.h"

#include <microhttpd.h>
#include <string.h>

#define MAX_CONNECTIONS 64
#define MAX_CONNECTIONS_OF_ONE 16
#define IDLE_SECONDS 10

struct xp_server {
	struct MHD_Daemon *daemon;
	xp_page_fn *page;
	void *context;
};

struct xp_error *xp_server_listen(const union xp_address *address, int *fd)
{
	XP_AUTO_FREE char *text = xp_address_text(address);

	*fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(*fd, &address->any, sizeof(*address)) || listen(*fd, MAX_CONNECTIONS))
		return xp_error_remedy(xp_error_os("cannot listen on %s", text),
		                       "set `listen` to another address or port, or to off");
	return NULL;
}

/** It takes @text. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned int status,
                               GString *text)
{
	const size_t size = text->len;
	struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
		size, g_string_free(text, false), g_free);

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
	                        "text/plain; version=0.0.4; charset=utf-8");
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	const enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

// NOLINTBEGIN(readability-non-const-parameter): the library's type
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
	const struct xp_server *server = context;
	GString *text = g_string_new("");
	unsigned int status = MHD_HTTP_OK;

	(void)version, (void)upload, (void)upload_size, (void)state;
	if (strcmp(method, MHD_HTTP_METHOD_GET) && strcmp(method, MHD_HTTP_METHOD_HEAD))
		status = MHD_HTTP_METHOD_NOT_ALLOWED;
	else if (strcmp(path, "/metrics"))
		status = MHD_HTTP_NOT_FOUND;
	if (status == MHD_HTTP_OK)
		server->page(server->context, text);
	else
		g_string_append(text, "xenprof answers only GET /metrics\n");
	return respond(connection, status, text);
}
// NOLINTEND(readability-non-const-parameter)

struct xp_error *xp_server_start(int listener, xp_page_fn *page, void *context,
                                 struct xp_server **out)
{
	XP_AUTO(xp_server) server = xp_alloc(1, sizeof(*server));

	server->page = page;
	server->context = context;
	server->daemon = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, answer, server, MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
		MAX_CONNECTIONS_OF_ONE, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_END);
	if (!server->daemon)
		return xp_error_os("cannot start the server for the metrics");
	*out = XP_TAKE(server);
	return NULL;
}

void xp_server_drop(struct xp_server **server)
{
	if (*server && (*server)->daemon)
		MHD_stop_daemon((*server)->daemon);
	free(XP_TAKE(*server));
}

int xp_server_fd(const struct xp_server *server)
{
	return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

uint64_t xp_server_run(struct xp_server *server)
{
	MHD_UNSIGNED_LONG_LONG ms;

	MHD_run(server->daemon);
	return MHD_get_timeout(server->daemon, &ms) == MHD_YES ? ms * XP_NS_PER_MS : UINT64_MAX;
}
