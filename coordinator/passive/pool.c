// SPDX-License-Identifier: GPL-3.0-or-later
// The workers for kernel images: one for each, for as long as a domain needs it.
#include "coordinator/passive/pool.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/domains/notes.h"
#include "coordinator/first_error.h"
#include "coordinator/passive/worker.h"
#include "lib/image/image.h"

// A worker holds some 70 MiB. One that no domain uses stays for a while, as a guest may reboot.
#define MAX_UNASKED_WORKERS 16
#define MAX_RESTARTS 5
#define IDLE_WORKER_NS (30 * XP_NS_PER_S)

struct worker {
	struct xp_pool *pool;
	char *path;
	int fd; // of its image, or -1 once it is to take no more domains
	struct stat file;
	pid_t pid;
	struct xp_peer *peer;    // NULL once it has gone
	xp_domain_array domains; // whose samples it names, ended ones too
	uint64_t used_ns;
	unsigned int unanswered_binds, restarts;
};

struct xp_pool {
	struct xp_domains *domains;
	struct xp_router *router;
	XP_ARRAY(struct worker *) workers;
	enum xp_pool_phase phase;
	struct xp_error *failure;
};

static void remove_domain(struct worker *worker, const struct xp_live_domain *domain)
{
	xp_domain_array *domains = &worker->domains;

	for (size_t i = 0; i < domains->count; i++)
		if (domains->items[i] == domain)
			domains->items[i] = domains->items[--domains->count];
}

void xp_pool_remove(struct xp_pool *pool, const struct xp_live_domain *domain)
{
	for (size_t i = 0; i < pool->workers.count; i++)
		remove_domain(pool->workers.items[i], domain);
}

/** A guest that is named from its memory only has its image checked. */
static void set_worker(const struct xp_pool *pool, struct xp_live_domain *domain,
                       struct xp_peer *peer)
{
	if (!domain->fields)
		xp_router_set_worker(pool->router, domain, peer, NULL);
}

static void unbind(struct worker *worker, struct xp_live_domain *domain)
{
	remove_domain(worker, domain);
	set_worker(worker->pool, domain, NULL);
}

static void send_bind(struct worker *worker, struct xp_live_domain *domain)
{
	xp_peer_bind(worker->peer, &domain->info);
	worker->unanswered_binds++;
	set_worker(worker->pool, domain, worker->peer);
}

void xp_pool_reject_image(struct xp_pool *pool, struct xp_live_domain *domain, struct xp_error *why)
{
	if (domain->image && pool->phase == XP_POOL_PREPARING) {
		xp_keep_first_error(&pool->failure,
		                    xp_error_wrap(why, "the image for %s", domain->info.name));
		return;
	}
	if (domain->image)
		xp_say("the image for %s: %s", domain->info.name, why->message);
	// What there is to say of its agent matters more.
	if (!domain->had_agent && !domain->fields)
		xp_domains_note(pool->domains, domain, "unnamed: %s", why->message);
	xp_error_drop(&why);
}

static struct xp_error *on_bound(void *owner, const struct xenprof_bound *bound, const char *text)
{
	struct worker *worker = owner;

	if (!worker->unanswered_binds)
		return xp_error_new(XP_ERR_MALFORMED, "it answered what it was not asked");
	worker->unanswered_binds--;
	for (size_t i = 0; i < worker->domains.count; i++) {
		struct xp_live_domain *domain = worker->domains.items[i];

		if (domain->info.id != bound->domain || (bound->matches && !domain->fields))
			continue;
		unbind(worker, domain);
		if (!bound->matches)
			xp_pool_reject_image(worker->pool, domain,
			                     xp_error_from_output(NULL, text));
		else if (domain->image)
			xp_peer_name_image(domain->worker, domain->image);
	}
	return NULL;
}

static void on_closed(void *owner, const struct xp_error *why);

static struct xp_error *start(struct worker *worker)
{
	static const struct xp_peer_ops ops = { .is_child = true,
		                                .bound = on_bound,
		                                .closed = on_closed };
	struct xp_channel channel = { 0 };

	XP_TRY(xp_worker_spawn(worker->path, &channel.fd, &worker->pid));
	worker->peer = xp_peer_open(xp_router_peers(worker->pool->router), channel, &ops, worker);
	xp_peer_start(worker->peer, "");
	return NULL;
}

static bool restart(struct worker *worker)
{
	if (worker->pool->phase != XP_POOL_SAMPLING || worker->fd < 0 ||
	    worker->restarts++ == MAX_RESTARTS)
		return false;
	XP_AUTO(xp_error) error = start(worker);

	xp_say("the reader of %s died; %s", worker->path,
	       error ? error->message : "it has been started again");
	for (size_t i = 0; !error && i < worker->domains.count; i++)
		send_bind(worker, worker->domains.items[i]);
	return !error;
}

static void on_closed(void *owner, const struct xp_error *why)
{
	struct worker *worker = owner;

	worker->peer = NULL;
	worker->unanswered_binds = 0;
	kill(worker->pid, SIGKILL);
	waitpid(worker->pid, NULL, 0);
	// One that broke the protocol would only do so again.
	if (!why && restart(worker))
		return;
	xp_close(&worker->fd);
	while (worker->domains.count) {
		struct xp_live_domain *domain = worker->domains.items[0];

		unbind(worker, domain);
		if (worker->pool->phase == XP_POOL_STOPPED)
			continue;
		xp_pool_reject_image(
			worker->pool, domain,
			xp_error_remedy(xp_error_new(XP_ERR_MALFORMED, "its reader failed: %s",
		                                     why ? why->message : "it died"),
		                        "check that the file is a whole kernel image"));
	}
}

static bool have_same_bytes(int a, int b)
{
	static char first[65536], second[sizeof(first)];

	for (off_t at = 0;; at += sizeof(first)) {
		const ssize_t size = pread(a, first, sizeof(first), at);

		if (size < 0 || pread(b, second, sizeof(second), at) != size ||
		    memcmp(first, second, size))
			return false;
		if (size < (ssize_t)sizeof(first))
			return true;
	}
}

/** Hosts often keep a copy of one kernel for each guest. */
static bool reads_same_image(const struct worker *worker, int fd, const struct stat *file)
{
	struct stat now;

	if (worker->fd < 0 || fstat(worker->fd, &now) || now.st_size != file->st_size ||
	    memcmp(&now.st_mtim, &worker->file.st_mtim, sizeof(now.st_mtim)))
		return false;
	return (now.st_dev == file->st_dev && now.st_ino == file->st_ino) ||
	       have_same_bytes(worker->fd, fd);
}

/** @is_asked_for if the user named the image. */
static struct xp_error *find_worker(struct xp_pool *pool, const char *path, bool is_asked_for,
                                    struct worker **out)
{
	struct worker fresh = { .pool = pool, .fd = -1, .used_ns = xp_monotonic_ns() };
	XP_AUTO_CLOSE int fd = -1;

	XP_TRY(xp_image_open_file(path, &fd));
	if (fstat(fd, &fresh.file))
		return xp_error_os("cannot read %s", path);
	for (size_t i = 0; i < pool->workers.count; i++) {
		*out = pool->workers.items[i];
		if (reads_same_image(*out, fd, &fresh.file))
			return NULL;
	}
	if (!is_asked_for && pool->workers.count >= MAX_UNASKED_WORKERS)
		return xp_error_new(XP_ERR_LIMIT,
		                    "%d other kernels are being read; give %s to --passive-images, "
		                    "here or in `report`",
		                    MAX_UNASKED_WORKERS, path);
	*out = xp_alloc(1, sizeof(**out));
	**out = fresh;
	(*out)->path = xp_format("%s", path);
	XP_PUSH(&pool->workers, *out);
	XP_TRY(start(*out));
	(*out)->fd = fd;
	fd = -1;
	return NULL;
}

struct xp_error *xp_pool_prepare(struct xp_pool *pool, const char *path)
{
	struct worker *worker;

	return find_worker(pool, path, true, &worker);
}

struct xp_error *xp_pool_bind(struct xp_pool *pool, struct xp_live_domain *domain, const char *path)
{
	struct worker *worker = NULL;
	struct xp_error *error = find_worker(pool, path, domain->image, &worker);

	if (error || !worker)
		return error;
	// A domain is bound again when more is known of its kernel.
	xp_pool_remove(pool, domain);
	XP_PUSH(&worker->domains, domain);
	send_bind(worker, domain);
	return NULL;
}

static void end_if_idle(struct worker *worker)
{
	const uint64_t now = xp_monotonic_ns();

	for (size_t i = 0; i < worker->domains.count; i++)
		if (xp_domain_is_alive(worker->domains.items[i]))
			worker->used_ns = now;
	if (now - worker->used_ns < IDLE_WORKER_NS)
		return;
	while (worker->domains.count)
		unbind(worker, worker->domains.items[0]);
	xp_close(&worker->fd);
	xp_peer_stop(worker->peer, 0, 0);
}

static void free_worker(struct worker *worker)
{
	free(worker->domains.items);
	free(worker->path);
	free(worker);
}

void xp_pool_tick(struct xp_pool *pool)
{
	for (size_t i = pool->workers.count; i--;) {
		struct worker *worker = pool->workers.items[i];

		if (worker->fd >= 0)
			end_if_idle(worker);
		if (worker->peer)
			continue;
		free_worker(worker);
		pool->workers.items[i] = pool->workers.items[--pool->workers.count];
	}
}

const char *xp_pool_awaited(const struct xp_pool *pool)
{
	for (size_t i = 0; i < pool->workers.count; i++) {
		const struct worker *worker = pool->workers.items[i];

		if (worker->unanswered_binds || (worker->peer && pool->phase == XP_POOL_STOPPED))
			return worker->path;
	}
	return NULL;
}

void xp_pool_continue(const struct xp_pool *pool)
{
	for (size_t i = 0; i < pool->workers.count; i++)
		if (pool->workers.items[i]->peer)
			kill(pool->workers.items[i]->pid, SIGCONT);
}

enum xp_pool_phase xp_pool_phase(const struct xp_pool *pool)
{
	return pool->phase;
}

void xp_pool_enter(struct xp_pool *pool, enum xp_pool_phase phase)
{
	if (phase <= pool->phase)
		return;
	pool->phase = phase;
	for (size_t i = 0; phase == XP_POOL_STOPPED && i < pool->workers.count; i++)
		if (pool->workers.items[i]->peer)
			xp_peer_stop(pool->workers.items[i]->peer, 0, 0);
}

struct xp_error *xp_pool_take_failure(struct xp_pool *pool)
{
	return XP_TAKE(pool->failure);
}

struct xp_pool *xp_pool_new(struct xp_domains *domains, struct xp_router *router)
{
	struct xp_pool *pool = xp_alloc(1, sizeof(*pool));

	*pool = (struct xp_pool){ .domains = domains, .router = router };
	return pool;
}

void xp_pool_drop(struct xp_pool **pointer)
{
	struct xp_pool *pool = XP_TAKE(*pointer);

	if (!pool)
		return;
	for (size_t i = 0; i < pool->workers.count; i++)
		free_worker(pool->workers.items[i]);
	free(pool->workers.items);
	xp_error_drop(&pool->failure);
	free(pool);
}
