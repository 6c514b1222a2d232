// SPDX-License-Identifier: GPL-3.0-or-later
// Mapping kernel images onto domains that have no agent. One unprivileged resolver serves each
// image. Before sampling starts, an image that the user named must be right; later on a wrong one
// costs only that domain's names.
#include "coordinator/kernels.h"

#include <json-c/json.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "coordinator/fingerprint.h"
#include "coordinator/resolver.h"

// A guest in its boot loader shows no build-id yet. The pauses double up to this many seconds.
#define MAX_RETRY_SHIFT 4
#define KEXEC_NS (2 * XP_NS_PER_S)
#define TRIES_FOR_BUILD_ID 12
#define RESOLVER_NO_IMAGE "no image: give one with --passive-images=%s=FILE, here or to `report`"

struct resolver {
	struct xp_kernels *kernels;
	struct stat file;
	pid_t pid;
	struct xp_link *link; // NULL once it has gone
	unsigned int unanswered_binds;
};

struct xp_kernels {
	struct xp_parts *parts;
	XP_ARRAY(struct resolver *) resolvers;
	bool is_stopping;
};

static void set_resolver(struct xp_parts *parts, struct xp_live_domain *domain,
                         struct xp_link *link)
{
	domain->resolver = link;
	if (!domain->agent && xp_domain_is_alive(domain))
		xp_parts_fail(parts, xp_parts_set_copying(parts, domain, NULL));
}

static void reject_image(struct xp_parts *parts, struct xp_live_domain *domain,
                         struct xp_error *why)
{
	if (domain->image && !parts->is_sampling) {
		xp_parts_fail(parts, xp_error_wrap(why, "the image for %s", domain->info.name));
		return;
	}
	if (domain->image)
		xp_say("the image for %s: %s", domain->info.name, why->message);
	xp_domain_note(parts->writer, domain, "unnamed: %s", why->message);
	xp_error_drop(&why);
}

static struct xp_error *on_hello(void *owner, const struct xenprof_hello *hello)
{
	(void)owner, (void)hello;
	return NULL;
}

static struct xp_error *on_bound(void *owner, const struct xenprof_bound *bound, const char *text)
{
	struct resolver *resolver = owner;
	struct xp_parts *parts = resolver->kernels->parts;

	if (!resolver->unanswered_binds || !bound->domain ||
	    bound->domain > parts->domains->all.count)
		return xp_error_new(XP_ERR_MALFORMED, "it answered what it was not asked");
	resolver->unanswered_binds--;

	struct xp_live_domain *domain = parts->domains->all.items[bound->domain - 1];

	if (!bound->matches && domain->resolver == resolver->link) {
		set_resolver(parts, domain, NULL);
		reject_image(parts, domain, xp_error_from_output(NULL, text));
	}
	return NULL;
}

static void on_closed(void *owner, const struct xp_error *why)
{
	struct resolver *resolver = owner;
	struct xp_parts *parts = resolver->kernels->parts;

	for (size_t i = 0; i < parts->domains->all.count; i++) {
		struct xp_live_domain *domain = parts->domains->all.items[i];

		if (domain->resolver != resolver->link)
			continue;
		domain->resolver = NULL;
		if (resolver->kernels->is_stopping)
			continue;
		set_resolver(parts, domain, NULL);
		reject_image(parts, domain,
		             xp_error_remedy(xp_error_new(XP_ERR_MALFORMED, "its reader failed: %s",
		                                          why ? why->message : "it died"),
		                             "check that the file is a whole kernel image"));
	}
	resolver->link = NULL;
	resolver->unanswered_binds = 0;
	kill(resolver->pid, SIGKILL);
	waitpid(resolver->pid, NULL, 0);
}

static struct xp_error *find_resolver(struct xp_kernels *kernels, const char *path,
                                      struct resolver **out)
{
	static const struct xp_link_role role = { true, on_hello, on_bound, NULL, on_closed };
	struct resolver fresh = { .kernels = kernels };
	struct xp_channel channel = { 0 };

	// A failure here is reported when the file is opened.
	(void)stat(path, &fresh.file);
	for (size_t i = 0; i < kernels->resolvers.count; i++) {
		*out = kernels->resolvers.items[i];
		if ((*out)->link && (*out)->file.st_dev == fresh.file.st_dev &&
		    (*out)->file.st_ino == fresh.file.st_ino &&
		    (*out)->file.st_mtime == fresh.file.st_mtime)
			return NULL;
	}
	XP_TRY(xp_resolver_spawn(path, &channel.fd, &fresh.pid));
	*out = xp_alloc(1, sizeof(**out));
	**out = fresh;
	(*out)->link = xp_link_open(&kernels->parts->links, channel, &role, *out);
	xp_parts_send_start(kernels->parts, (*out)->link, "");
	XP_PUSH(&kernels->resolvers, *out);
	return NULL;
}

char *xp_boot_kernel(const struct xp_host *host, uint32_t domid, const xen_domain_handle_t handle)
{
	XP_AUTO_FREE char *id = xp_hex(handle, sizeof(xen_domain_handle_t));
	XP_AUTO_FREE char *uuid =
		xp_format("%.8s-%.4s-%.4s-%.4s-%s", id, id + 8, id + 12, id + 16, id + 20);
	XP_AUTO_FREE char *path =
		xp_format("/var/lib/xen/userdata-d.%u.%s.libxl-json", domid, uuid);
	json_object *config = json_object_from_file(path), *kernel;
	char *found = config && !json_pointer_get(config, "/b_info/kernel", &kernel)
	                      ? xp_format("%s", json_object_get_string(kernel))
	                      : NULL;

	json_object_put(config);
	return found ?: xp_host_read(host, "/vm/%s/image/kernel", uuid);
}

static void bind(struct xp_kernels *kernels, struct xp_live_domain *domain)
{
	struct xp_parts *parts = kernels->parts;
	XP_AUTO_FREE char *booted =
		domain->image ? NULL
			      : xp_boot_kernel(parts->host, domain->info.domid, domain->info.uuid);
	const struct xenprof_bind request = { .domain = domain->info.id };
	struct resolver *resolver;

	if (!domain->image && !booted) {
		if (domain->info.mode == XP_DOMAIN_PASSIVE)
			xp_domain_note(parts->writer, domain, RESOLVER_NO_IMAGE, domain->info.name);
		return;
	}
	struct xp_error *error = find_resolver(kernels, domain->image ?: booted, &resolver);

	if (error) {
		reject_image(parts, domain, error);
		return;
	}
	xp_link_send(resolver->link, XENPROF_MSG_BIND, &request, sizeof(request),
	             &domain->info.kernel, sizeof(domain->info.kernel));
	resolver->unanswered_binds++;
	set_resolver(parts, domain, resolver->link);
	if (domain->info.mode == XP_DOMAIN_PASSIVE)
		xp_domain_note(parts->writer, domain, "%s", "");
}

static void identify(struct xp_kernels *kernels, struct xp_live_domain *domain)
{
	struct xp_parts *parts = kernels->parts;
	struct xp_fingerprint kernel;
	struct xp_error *error = xp_fingerprint_domain(parts->host->control, parts->host->memory,
	                                               domain->info.domid, domain->hvm, &kernel);
	const uint32_t tries = domain->fingerprint.tries++;

	// Every second at first, since most guests boot within that many.
	domain->fingerprint.next_try_ns =
		xp_monotonic_ns() + (XP_NS_PER_S << XP_MIN(tries / 4, MAX_RETRY_SHIFT)) / 2;
	if (error && error->code == XP_ERR_NOT_FOUND) {
		xp_error_drop(&error);
		return;
	}
	if (error) {
		domain->fingerprint.wanted = false;
		reject_image(parts, domain, error);
		return;
	}
	// What has no build-id may be a boot loader, and what has no entry point is still booting.
	domain->fingerprint.wanted =
		(!kernel.notes[0].size || !kernel.syscall_entry) && tries < TRIES_FOR_BUILD_ID;
	domain->info.kernel = kernel;
	xp_writer_domain(parts->writer, &domain->info);
	bind(kernels, domain);
}

struct xp_kernels *xp_kernels_new(struct xp_parts *parts)
{
	struct xp_kernels *kernels = xp_alloc(1, sizeof(*kernels));

	kernels->parts = parts;
	return kernels;
}

void xp_kernels_drop(struct xp_kernels **kernels)
{
	if (!*kernels)
		return;
	for (size_t i = 0; i < (*kernels)->resolvers.count; i++)
		free((*kernels)->resolvers.items[i]);
	free((*kernels)->resolvers.items);
	free(XP_TAKE(*kernels));
}

void xp_kernels_adopt(struct xp_kernels *kernels, struct xp_live_domain *domain)
{
	struct resolver *resolver;

	// So that a missing file is found out now, though the domain may have no kernel yet.
	struct xp_error *error =
		domain->image ? find_resolver(kernels, domain->image, &resolver) : NULL;

	if (error) {
		reject_image(kernels->parts, domain, error);
		return;
	}
	domain->fingerprint.wanted = true;
	// After a kexec the old kernel still runs for a moment.
	if (domain->predecessor)
		domain->fingerprint.next_try_ns = xp_monotonic_ns() + KEXEC_NS;
	else
		identify(kernels, domain);
}

void xp_kernels_tick(struct xp_kernels *kernels)
{
	const struct xp_domains *domains = kernels->parts->domains;

	for (size_t i = 0; i < domains->all.count; i++) {
		struct xp_live_domain *domain = domains->all.items[i];

		if (domain->fingerprint.wanted && xp_domain_is_alive(domain) &&
		    xp_monotonic_ns() >= domain->fingerprint.next_try_ns)
			identify(kernels, domain);
	}
}

bool xp_kernels_is_binding(const struct xp_kernels *kernels)
{
	for (size_t i = 0; i < kernels->resolvers.count; i++)
		if (kernels->resolvers.items[i]->unanswered_binds)
			return true;
	return false;
}

void xp_kernels_stop(struct xp_kernels *kernels)
{
	kernels->is_stopping = true;
	for (size_t i = 0; i < kernels->resolvers.count; i++)
		if (kernels->resolvers.items[i]->link)
			xp_link_stop(kernels->resolvers.items[i]->link,
			             &(struct xenprof_stop){ 0 });
}
