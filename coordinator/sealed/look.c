// SPDX-License-Identifier: GPL-3.0-or-later
// One guest's looks: starting its worker, acting on what that finds, and trying again.
#include "coordinator/sealed/look.h"

#include <string.h>

#include "coordinator/domains/notes.h"
#include "coordinator/passive/boot_kernel.h"
#include "coordinator/sealed/xen_access.h"

// The pause between tries starts at half a second, and doubles after every few.
#define TRIES_PER_PAUSE 4
#define MAX_PAUSE_SHIFT 5
#define TRIES_WITH_HOLDING 16
// It is also at least so many times the look's length: at first, and once it has had time to boot.
#define EARLY_PAUSE_PER_LOOK 2
#define LATE_PAUSE_PER_LOOK 200
// A kernel that no namer knows may yet be a boot loader, or be too early in its boot.
#define MAX_KERNEL_SIGHTINGS 12
#define MAX_WHOLE_KERNEL_SIGHTINGS 3
#define MAX_RESTARTS 5
#define LATER_UNNAMED "later samples have no names, as "
#define MAX_NOTE_BYTES 512

/** Of an active domain, what there is to say of its agent matters more. */
static void note(const struct xp_sealed_guest *guest, const char *prefix, const char *text)
{
	if (guest->domain->info.mode == XP_DOMAIN_PASSIVE)
		xp_domains_note(guest->context->domains, guest->domain, "%s%s", prefix, text);
}

static bool wants_namer(const struct xp_sealed_guest *guest)
{
	return guest->needs_names && !guest->breaks_workers;
}

static void note_failure(const struct xp_sealed_guest *guest, const char *why)
{
	if (!wants_namer(guest))
		return;
	xp_domains_set_look(guest->context->domains, guest->domain, XP_LOOK_FAILED);
	if (!guest->has_image)
		note(guest, "unnamed: ", why);
}

static void route_to_worker(struct xp_sealed_guest *guest)
{
	xp_pool_remove(guest->context->pool, guest->domain);
	guest->has_image = false;
	xp_router_set_worker(guest->context->router, guest->domain, guest->peer, &guest->fields);
}

static void stop_routing_to_worker(struct xp_sealed_guest *guest)
{
	if (guest->domain->fields)
		xp_router_set_worker(guest->context->router, guest->domain, NULL, NULL);
	guest->fields = (struct xenprof_fields){ 0 };
}

void xp_look_want(struct xp_sealed_guest *guest, uint64_t delay_ns)
{
	guest->is_wanted = guest->context->has_changed = true;
	guest->due_ns = xp_monotonic_ns() + delay_ns;
	if (guest->needs_names && !delay_ns)
		xp_router_hold(guest->context->router, guest->domain);
}

void xp_look_release(struct xp_sealed_guest *guest)
{
	if (guest->began_ns && wants_namer(guest))
		route_to_worker(guest);
	xp_router_release(guest->context->router, guest->domain);
}

/** Have the pool check the user's image, and name from it or the toolstack's if memory does not. */
static void bind_image(struct xp_sealed_guest *guest)
{
	const struct xp_look_context *context = guest->context;
	struct xp_live_domain *domain = guest->domain;
	XP_AUTO_FREE char *booted =
		domain->image || domain->fields
			? NULL
			: xp_boot_kernel(context->host, domain->info.domid, domain->info.uuid);
	const char *image = domain->image ?: booted;

	if (!image)
		return;
	guest->has_image = true;
	if (!domain->fields)
		note(guest, "",
		     guest->breaks_workers ? "its workers failed, so it is named from its image"
		                           : "");
	struct xp_error *error = xp_pool_bind(context->pool, domain, image);

	if (error)
		xp_pool_reject_image(context->pool, domain, error);
}

/** What has no build-id may be a boot loader, and what has no entry point is still booting. */
static bool is_whole(const struct xp_fingerprint *kernel)
{
	return kernel->notes[0].size && kernel->syscall_entry;
}

static bool is_worth_repeating(const struct xp_sealed_guest *guest,
                               const struct xp_look_result *result)
{
	if (!result->may_retry || guest->context->is_last || !xp_domain_is_alive(guest->domain))
		return false;
	if (!result->has_kernel || !is_whole(&result->kernel))
		return guest->kernel_sightings < MAX_KERNEL_SIGHTINGS;
	return wants_namer(guest) && guest->kernel_sightings < MAX_WHOLE_KERNEL_SIGHTINGS;
}

static uint64_t pause_after(const struct xp_sealed_guest *guest, uint64_t took_ns)
{
	const uint32_t shift = guest->tries / TRIES_PER_PAUSE;
	const uint64_t usual_ns = (XP_NS_PER_S << XP_MIN(shift, MAX_PAUSE_SHIFT)) / 2;
	const uint64_t least_ns =
		took_ns * (shift > MAX_PAUSE_SHIFT ? LATE_PAUSE_PER_LOOK : EARLY_PAUSE_PER_LOOK);

	return XP_MAX(usual_ns, least_ns);
}

static void do_without_namer(struct xp_sealed_guest *guest, const struct xp_look_result *result,
                             const char *why, uint64_t took_ns)
{
	struct xp_live_domain *domain = guest->domain;

	stop_routing_to_worker(guest);
	note_failure(guest, why);
	if (is_worth_repeating(guest, result))
		xp_look_want(guest, pause_after(guest, took_ns));
	if (!guest->needs_names)
		return;
	// This Linux may only be early in its boot. Its samples can wait, and its image stay
	// unread.
	if (result->has_kernel && result->kernel.banner && guest->is_wanted && domain->held &&
	    !domain->image && guest->kernel_sightings < MAX_WHOLE_KERNEL_SIGHTINGS)
		return;
	if (result->has_kernel)
		bind_image(guest);
	// Whatever ran until now, the next look will not know it.
	xp_router_release(guest->context->router, domain);
	if (guest->is_wanted && !domain->worker && guest->tries < TRIES_WITH_HOLDING)
		xp_router_hold(guest->context->router, domain);
}

static void use_namer(struct xp_sealed_guest *guest, const struct xp_look_result *result,
                      const char *shortfall)
{
	if (xenprof_fields_are_valid(&result->fields))
		guest->fields = result->fields;
	xp_peer_set_kernel_text(guest->peer, result->text_start, result->text_end);
	route_to_worker(guest);
	xp_domains_set_look(guest->context->domains, guest->domain, result->look);
	note(guest, "", shortfall);
	if (result->has_kernel)
		bind_image(guest);
	xp_router_release(guest->context->router, guest->domain);
}

/** Its samples have been named until now, but its kernel has been replaced. */
static void look_afresh(struct xp_sealed_guest *guest, const char *why)
{
	stop_routing_to_worker(guest);
	guest->domain->changed_kernel = true;
	note(guest, LATER_UNNAMED, why);
	guest->tries = guest->kernel_sightings = 0;
	if (guest->restarts++ < MAX_RESTARTS && xp_domain_is_alive(guest->domain) &&
	    !guest->context->is_last)
		xp_look_want(guest, 0);
}

static struct xp_error *on_report(void *owner, const struct xp_message *message)
{
	struct xp_sealed_guest *guest = owner;
	const struct xp_look_result *result = message->body;
	const bool is_result = message->type == XENPROF_MSG_LOOKED;
	const size_t head = is_result ? sizeof(*result) : 0;

	if ((guest->began_ns ? !is_result : !guest->domain->fields) || message->size < head ||
	    (is_result && (result->look == XP_LOOK_NONE || result->look >= XP_NR_LOOKS)))
		return xp_error_new(XP_ERR_MALFORMED, "it sent a malformed report");
	XP_AUTO_FREE char *text =
		xp_format("%.*s", (int)XP_MIN(message->size - head, MAX_NOTE_BYTES),
	                  (const char *)message->body + head);

	if (!is_result) {
		note(guest, "", text);
		return NULL;
	}
	if (!guest->began_ns) {
		look_afresh(guest, text);
		return NULL;
	}
	const uint64_t took_ns = xp_monotonic_ns() - guest->began_ns;

	guest->began_ns = 0;
	guest->tries++;
	guest->kernel_sightings += !!result->has_kernel;
	guest->context->has_changed = true;
	if (result->has_kernel)
		xp_domains_set_kernel(guest->context->domains, guest->domain, &result->kernel);
	if (result->look == XP_LOOK_FAILED || !wants_namer(guest))
		do_without_namer(guest, result, text, took_ns);
	else
		use_namer(guest, result, text);
	return NULL;
}

/** Its worker has left while it was needed, for @why or by dying. */
static void replace_worker(struct xp_sealed_guest *guest, const struct xp_error *why)
{
	struct xp_live_domain *domain = guest->domain;

	// One that broke the protocol would only do so again.
	if (!why && guest->restarts++ < MAX_RESTARTS && xp_domain_is_alive(domain)) {
		if (guest->restarts == 1)
			xp_say("the worker of %s died; it has been started again",
			       domain->info.name);
		xp_look_begin(guest);
		xp_look_release(guest);
		return;
	}
	XP_AUTO_FREE char *text =
		xp_format("its worker failed: %s",
	                  why ? why->message : "it ran out of time or memory, or was killed");

	if (domain->info.look > XP_LOOK_FAILED)
		note(guest, LATER_UNNAMED, text);
	else
		note_failure(guest, text);
	if (!guest->breaks_workers && xp_domain_is_alive(domain)) {
		// An image needs only a fingerprint.
		guest->breaks_workers = true;
		xp_look_want(guest, 0);
		return;
	}
	guest->tries++;
	xp_router_release(guest->context->router, domain);
}

static void on_closed(void *owner, const struct xp_error *why)
{
	struct xp_sealed_guest *guest = owner;
	const bool was_needed = guest->began_ns || guest->domain->fields;

	xp_reader_end(XP_TAKE(guest->reader));
	guest->peer = NULL;
	guest->context->nr_workers--;
	guest->began_ns = 0;
	guest->context->has_changed = true;
	stop_routing_to_worker(guest);
	if (was_needed && !guest->is_dismissed)
		replace_worker(guest, why);
}

void xp_look_cancel(struct xp_sealed_guest *guest)
{
	guest->is_wanted = false;
	guest->began_ns = 0;
	stop_routing_to_worker(guest);
	if (guest->peer)
		xp_peer_close(guest->peer, NULL);
}

void xp_look_begin(struct xp_sealed_guest *guest)
{
	static const struct xp_peer_ops ops = { .is_child = true,
		                                .report = on_report,
		                                .closed = on_closed };
	const struct xp_look_context *context = guest->context;
	const struct xp_worker_orders orders = {
		.saved_frames = XP_SAVED_FRAMES,
		.saved_cpu_ns = XP_SAVED_CPU_NS,
		.names = wants_namer(guest),
		.stacks = context->source->sees.stacks,
	};
	struct xp_channel channel = { 0 };

	xp_look_cancel(guest);
	struct xp_guest_access *access =
		xp_xen_access_new(context->host, context->source, guest->domain);

	if (!access)
		return;
	XP_AUTO(xp_error)
	error = xp_reader_start(context->readers, access, orders, &channel.fd, &guest->reader);

	if (error) {
		guest->tries++;
		do_without_namer(guest, &(struct xp_look_result){ .may_retry = true },
		                 error->message, 0);
		return;
	}
	guest->began_ns = xp_monotonic_ns();
	guest->context->nr_workers++;
	guest->peer = xp_peer_open(xp_router_peers(context->router), channel, &ops, guest);
}
