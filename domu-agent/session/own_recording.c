// SPDX-License-Identifier: GPL-3.0-or-later
// Writing an agent's own recording.
#include "domu-agent/session/own_recording.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/system/procfs.h"
#include "lib/recording/writer.h"
#include "lib/util/hash.h"

#define DOMAIN_ID 1
#define CACHE_BITS 13
#define FLUSH_NS (XP_NS_PER_S * 9 / 10) // so that a wake-up each second never just misses it

struct xp_own_recording {
	struct xp_writer *writer;
	uint64_t period_ns; // of the first event
	uint64_t flushed, nr_flushed;
	struct xp_totals totals;
	XP_ARRAY(struct xp_vcpu_time) vcpus;
	struct cached_frame {
		uint64_t image_id, address;
		uint32_t epoch, frame;
	} cache[1 << CACHE_BITS];
};

struct xp_error *xp_own_recording_check(const char *path)
{
	XP_AUTO(xp_writer) writer = NULL;

	return xp_writer_create(path, 0, &writer);
}

static char *read_hypervisor_file(const char *name)
{
	char *text = xp_proc_read(NULL, "/sys/hypervisor/%s", name) ?: xp_alloc(1, 1);

	*strchrnul(text, '\n') = '\0';
	return text;
}

static void write_session(struct xp_writer *writer, const struct xenprof_start *start)
{
	XP_AUTO_FREE char *major = read_hypervisor_file("version/major");
	XP_AUTO_FREE char *minor = read_hypervisor_file("version/minor");
	XP_AUTO_FREE char *version = xp_format("%s%s%s", major, *major ? "." : "", minor);
	struct xp_session_info session = {
		.host = start->domain,
		.xen_version = version,
		.cpu_model = "",
		.source = start->source,
		.source_reason = "",
		.start_ns = start->time_ns,
		.start_unix_ns = time(NULL) * XP_NS_PER_S,
		.nr_cpus = get_nprocs(),
		.stacks = start->stacks,
		.nr_events = start->nr_events,
	};

	for (uint32_t i = 0; i < start->nr_events; i++)
		session.events[i] = (struct xp_event){ .name = start->events[i].name,
			                               .period = start->events[i].period,
			                               .period_ns = start->events[i].period_ns };
	xp_writer_session(writer, &session);
}

static void write_domain(struct xp_writer *writer, const struct xenprof_start *start,
                         bool has_driver)
{
	XP_AUTO_FREE char *type = read_hypervisor_file("guest_type");

	for (char *c = type; *c; c++)
		*c |= 'a' - 'A';
	xp_writer_domain(writer,
	                 &(struct xp_domain_info){
				 .id = DOMAIN_ID,
				 .mode = XP_DOMAIN_ACTIVE,
				 .name = start->domain,
				 .type = type,
				 .note = has_driver ? "its own recording, without Xen's functions"
	                                            : "its own recording, without Xen's functions; "
	                                              "no driver, so "
	                                              "processes come from context-switch records",
				 .start_ns = start->time_ns,
			 });
}

void xp_own_recording_keep_last(const char *path)
{
	static bool has_recorded;
	XP_AUTO_FREE char *old = xp_format("%s.old", path);

	if (xp_is_sandboxed())
		xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_KEEP_RECORDING }, NULL);
	else if (has_recorded)
		rename(path, old);
	has_recorded = true;
}

struct xp_error *xp_own_recording_start(const char *path, const struct xenprof_start *start,
                                        bool has_driver, struct xp_own_recording **out)
{
	XP_AUTO(xp_own_recording) recording = xp_alloc(1, sizeof(*recording));

	xp_own_recording_keep_last(path);
	XP_TRY(xp_writer_create(path, 0, &recording->writer));
	write_session(recording->writer, start);
	write_domain(recording->writer, start, has_driver);
	recording->period_ns = start->events[0].period_ns;
	recording->totals.time_ns = start->time_ns;
	XP_TRY(xp_writer_flush(recording->writer));
	*out = XP_TAKE(recording);
	return NULL;
}

void xp_own_recording_drop(struct xp_own_recording **recording)
{
	if (!*recording)
		return;
	xp_writer_drop(&(*recording)->writer);
	free((*recording)->vcpus.items);
	free(XP_TAKE(*recording));
}

static uint32_t write_string(struct xp_writer *writer, const char *string)
{
	return string ? xp_writer_string(writer, string, strnlen(string, XENPROF_MAX_STRING_BYTES))
	              : 0;
}

static uint32_t write_frame(struct xp_writer *writer, struct xp_named_frame named)
{
	return xp_writer_frame(writer, &(struct xp_frame){
					       .address = named.address,
					       .image = write_string(writer, named.image),
					       .build_id = write_string(writer, named.build_id),
					       .symbol = write_string(writer, named.symbol),
					       .offset = named.offset,
					       .layer = named.layer,
				       });
}

static uint32_t write_frame_ref(struct xp_own_recording *recording, const struct xp_frame_ref *ref)
{
	const uint32_t epoch = xp_writer_epoch(recording->writer);
	struct cached_frame *slot =
		&recording->cache[xp_hash_address(ref->address ^ ref->image_id << 24, CACHE_BITS)];

	if (ref->image_id == XP_IMAGE_ID_NONE || slot->image_id != ref->image_id ||
	    slot->address != ref->address || slot->epoch != epoch)
		*slot = (struct cached_frame){ .image_id = ref->image_id,
			                       .address = ref->address,
			                       .epoch = epoch,
			                       .frame = write_frame(recording->writer,
			                                            xp_frame_ref_name(ref)) };
	return slot->frame;
}

static void write_description(struct xp_own_recording *recording,
                              const struct xp_description *description, struct xp_site *site)
{
	struct xp_writer *writer = recording->writer;

	if (description->has_thread)
		site->thread = xp_writer_thread(
			writer,
			&(struct xp_thread){
				.pid = description->pid,
				.tid = description->tid,
				.process_name = write_string(writer, description->process_name),
				.thread_name = write_string(writer, description->thread_name),
				.cgroup = write_string(writer, description->cgroup),
			});
	for (uint32_t i = description->depth; i--;)
		site->stack = xp_writer_stack(writer, site->stack,
		                              write_frame_ref(recording, &description->frames[i]));
}

void xp_own_recording_add_names(struct xp_own_recording *recording,
                                const struct xp_description *names)
{
	struct xp_site site = { .domain = DOMAIN_ID, .weight = 1, .layer = XENPROF_LAYER_USER };

	write_description(recording, names, &site);
	xp_writer_site(recording->writer, &site);
}

void xp_own_recording_add(struct xp_own_recording *recording,
                          const struct xenprof_question *question,
                          const struct xp_description *description)
{
	struct xp_writer *writer = recording->writer;
	struct xp_site site = {
		.address_space = question->address_space,
		.domain = DOMAIN_ID,
		.cause = question->cause,
		.vcpu = question->vcpu,
		.weight = question->weight,
		.layer = question->layer,
		.event = question->event,
		.guest_end = description->end,
	};

	write_description(recording, description, &site);
	if (question->layer == XENPROF_LAYER_XEN)
		site.stack = xp_writer_stack(
			writer, site.stack,
			write_frame(writer, (struct xp_named_frame){ .image = "xen",
		                                                     .layer = XENPROF_LAYER_XEN }));
	xp_writer_sample(writer, question->time_ns, question->vcpu, xp_writer_site(writer, &site));

	while (recording->vcpus.count <= question->vcpu) {
		const uint32_t vcpu = recording->vcpus.count;

		XP_PUSH(&recording->vcpus,
		        (struct xp_vcpu_time){ .domain = DOMAIN_ID, .vcpu = vcpu });
	}
	if (!question->event)
		recording->vcpus.items[question->vcpu].running_ns +=
			question->weight * recording->period_ns;
	recording->totals.taken++;
	recording->totals.time_ns = XP_MAX(recording->totals.time_ns, question->time_ns);
}

static void write_progress(struct xp_own_recording *recording)
{
	xp_writer_progress(recording->writer, &recording->totals, recording->vcpus.items,
	                   recording->vcpus.count);
}

struct xp_error *xp_own_recording_flush(struct xp_own_recording *recording)
{
	const uint64_t now = xp_monotonic_ns();

	if (recording->nr_flushed == recording->totals.taken ||
	    (now - recording->flushed < FLUSH_NS && !xp_writer_is_full(recording->writer)))
		return NULL;
	recording->flushed = now;
	recording->nr_flushed = recording->totals.taken;
	write_progress(recording);
	return xp_writer_flush(recording->writer);
}

/** Until now the vCPUs' time was estimated from their samples. Xen's own sum is better. */
static void correct_times(struct xp_own_recording *recording, uint64_t running_ns)
{
	uint64_t estimate = 0;

	for (size_t i = 0; i < recording->vcpus.count; i++)
		estimate += recording->vcpus.items[i].running_ns;
	for (size_t i = 0; i < recording->vcpus.count; i++) {
		uint64_t *time = &recording->vcpus.items[i].running_ns;

		*time = estimate ? (double)*time / estimate * running_ns
		                 : (double)running_ns / recording->vcpus.count;
	}
}

struct xp_error *xp_own_recording_finish(struct xp_own_recording *recording,
                                         const struct xenprof_stop *stop)
{
	if (stop) {
		recording->totals.time_ns = stop->time_ns;
		recording->totals.taken += stop->unsent;
		recording->totals.lost = recording->totals.lost_weight = stop->unsent;
		correct_times(recording, stop->running_ns);
	}
	write_progress(recording);
	return xp_writer_finish(recording->writer);
}
