// SPDX-License-Identifier: GPL-3.0-or-later
// One round of polling. The calls are batched, and their buffers made once: libxenctrl would map
// and unmap one for each vCPU's registers.
#include "coordinator/poll/poller.h"

#include <glib.h>

#include "coordinator/poll/capture.h"
#include "coordinator/poll/pause.h"

#define VCPUS_AT_ONCE 8
// A domain is passed over while it has been paused for more than one part in this many.
#define PAUSED_SHARE 10
#define PAUSE_MEMORY_NS (100 * XP_NS_PER_MS) // over how long that is reckoned
#define CAPTURE_ID 1

struct domain {
	struct xp_polled_domain about;
	uint64_t *running_ns; // of each vCPU, at the last look
	uint64_t next_poll_ns;
	struct xp_frame_set frames;
};

struct policy {
	struct xp_capture_request request;
	struct xenprof_fields fields;
};

struct busy_vcpu {
	struct domain *domain;
	uint32_t id, cpu;
};

/** In a hypercall buffer. */
struct buffers {
	struct xp_multicall multicall;
	vcpu_guest_context_t contexts[VCPUS_AT_ONCE];
};

/** Busy vCPUs of one domain, whose registers one multicall reads. */
struct batch {
	const struct busy_vcpu *vcpus;
	size_t count;
	const struct policy *policy; // NULL if it gets no captures
	const multicall_entry_t *reads[VCPUS_AT_ONCE];
	struct xp_capture_buffer captures[VCPUS_AT_ONCE];
};

struct xp_poller {
	const struct xp_host *host;
	struct buffers *buffers;
	struct xp_pauser *pauser; // NULL without stacks
	XP_ARRAY(struct domain) domains;
	XP_ARRAY(struct busy_vcpu) vcpus; // of this round
	struct batch batch;
	struct xp_poll_reader reader; // used only with the pauser
	GHashTable *policies;         // by domid, for those that get captures
};

struct xp_error *xp_poller_new(const struct xp_host *host, struct xp_poller **out)
{
	struct buffers *buffers = xencall_alloc_buffer(host->call, sizeof(*buffers));

	if (!buffers)
		return xp_error_os("cannot allocate a hypercall buffer");
	*out = xp_alloc(1, sizeof(**out));
	(*out)->host = host;
	(*out)->buffers = buffers;
	(*out)->policies = g_hash_table_new_full(NULL, NULL, NULL, free);
	return NULL;
}

static void clear_domain(struct domain *domain)
{
	free(domain->running_ns);
	xp_frame_set_clear(&domain->frames);
}

void xp_poller_drop(struct xp_poller **pointer)
{
	struct xp_poller *poller = XP_TAKE(*pointer);

	if (!poller)
		return;
	xp_pauser_drop(&poller->pauser);
	xp_poller_set_domains(poller, NULL, 0);
	xp_poll_reader_clear(&poller->reader);
	g_hash_table_destroy(poller->policies);
	xencall_free_buffer(poller->host->call, poller->buffers);
	free(poller->domains.items);
	free(poller->vcpus.items);
	free(poller);
}

void xp_poller_set_domains(struct xp_poller *poller, const struct xp_polled_domain *domains,
                           size_t count)
{
	XP_AUTO_FREE struct domain *old = poller->domains.items;
	const size_t nr_old = poller->domains.count;
	size_t next = 0;

	poller->domains = (__typeof__(poller->domains)){ 0 };
	for (const struct xp_polled_domain *about = domains; count--; about++) {
		struct domain domain = { .frames = { .memory = poller->host->memory,
			                             .domid = about->domid } };

		while (next < nr_old && old[next].about.domid < about->domid)
			clear_domain(&old[next++]);
		if (next < nr_old && old[next].about.domid == about->domid &&
		    old[next].about.nr_vcpus == about->nr_vcpus)
			domain = old[next++];
		else
			domain.running_ns = xp_alloc(about->nr_vcpus, sizeof(*domain.running_ns));
		domain.about = *about;
		XP_PUSH(&poller->domains, domain);
	}
	while (next < nr_old)
		clear_domain(&old[next++]);
}

void xp_poller_set_policy(struct xp_poller *poller, const struct xp_capture_policy *wanted,
                          uint32_t user_stack_bytes)
{
	g_hash_table_remove(poller->policies, GUINT_TO_POINTER(wanted->domid));
	if (!poller->pauser || (!wanted->kernel_stack && !wanted->fields))
		return;
	struct policy *policy = xp_alloc(1, sizeof(*policy));

	policy->request.kernel_stack = wanted->kernel_stack;
	// Only fields tell which task a user's stack is of, and where its environment begins.
	if (wanted->fields) {
		policy->fields = *wanted->fields;
		policy->request.fields = &policy->fields;
		policy->request.user_stack_bytes = wanted->user_stack ? user_stack_bytes : 0;
	}
	g_hash_table_insert(poller->policies, GUINT_TO_POINTER(wanted->domid), policy);
}

/** Keep those of this round's vCPUs that are at work. */
static void find_busy_vcpus(struct xp_poller *poller)
{
	struct xp_multicall *multicall = &poller->buffers->multicall;
	struct busy_vcpu *vcpus = poller->vcpus.items;
	size_t kept = 0;

	for (size_t first = 0; first < poller->vcpus.count; first += XP_MAX_DOMCTLS) {
		const size_t count = XP_MIN(poller->vcpus.count - first, XP_MAX_DOMCTLS);
		const multicall_entry_t *calls[XP_MAX_DOMCTLS];

		xp_multicall_clear(multicall);
		for (size_t i = 0; i < count; i++)
			xp_multicall_add_domctl(multicall, XEN_DOMCTL_getvcpuinfo,
			                        vcpus[first + i].domain->about.domid, &calls[i])
				->u.getvcpuinfo.vcpu = vcpus[first + i].id;
		xp_multicall_run(poller->host, multicall);
		for (size_t i = 0; i < count; i++) {
			const xc_vcpuinfo_t *info = &multicall->domctls[i].u.getvcpuinfo;
			struct busy_vcpu vcpu = vcpus[first + i];
			uint64_t *running_ns = &vcpu.domain->running_ns[vcpu.id];

			if (calls[i]->result)
				continue;
			// One that is paused, over its cap or waiting for QEMU is neither blocked
			// nor at work.
			const bool has_run = *running_ns && info->cpu_time != *running_ns;

			*running_ns = info->cpu_time;
			vcpu.cpu = info->cpu;
			if (info->online && !info->blocked && has_run)
				vcpus[kept++] = vcpu;
		}
	}
	poller->vcpus.count = kept;
}

/** Whether the batch's @i-th vCPU could be read. */
static bool describe(const struct xp_poller *poller, size_t i, struct xenprof_sample *sample)
{
	const struct busy_vcpu *vcpu = &poller->batch.vcpus[i];

	if (poller->batch.reads[i]->result)
		return false;
	*sample = (struct xenprof_sample){ .domid = vcpu->domain->about.domid,
		                           .vcpu = vcpu->id,
		                           .weight = 1 };
	xp_describe_vcpu(&poller->buffers->contexts[i], vcpu->domain->about.hvm, sample);
	return true;
}

static bool wants_capture(const struct policy *policy, const struct xenprof_sample *sample)
{
	return policy && (policy->request.fields || sample->layer == XENPROF_LAYER_KERNEL);
}

/** This runs on the pauser's thread, while the batch's domain is paused. */
static void copy_stacks(void *context)
{
	struct xp_poller *poller = context;
	struct batch *batch = &poller->batch;
	struct xenprof_sample sample;

	for (size_t i = 0; i < batch->count; i++)
		if (describe(poller, i, &sample) && wants_capture(batch->policy, &sample))
			xp_capture_vcpu(&poller->reader, &poller->buffers->contexts[i],
			                batch->vcpus->domain->about.hvm, batch->policy->request,
			                &batch->captures[i]);
}

struct xp_error *xp_poller_enable_stacks(struct xp_poller *poller)
{
	xp_poll_reader_init(&poller->reader, poller->host);
	return xp_pauser_new(poller->host, copy_stacks, poller, &poller->pauser);
}

void xp_poller_attach(const struct xp_poller *poller)
{
	xp_thread_set_urgent();
	if (poller->pauser)
		xp_pauser_attach(poller->pauser);
}

static void add_reads(struct xp_poller *poller)
{
	struct batch *batch = &poller->batch;

	for (size_t i = 0; i < batch->count; i++) {
		struct xen_domctl *read = xp_multicall_add_domctl(
			&poller->buffers->multicall, XEN_DOMCTL_getvcpucontext,
			batch->vcpus[i].domain->about.domid, &batch->reads[i]);

		read->u.vcpucontext.vcpu = batch->vcpus[i].id;
		read->u.vcpucontext.ctxt.p = &poller->buffers->contexts[i];
	}
}

/** Xen pauses each vCPU only while it reads it. Returns a bound on the sum of the pauses. */
static uint64_t read_registers(struct xp_poller *poller)
{
	xp_multicall_clear(&poller->buffers->multicall);
	add_reads(poller);

	const uint64_t before = xp_monotonic_ns();

	xp_multicall_run(poller->host, &poller->buffers->multicall);
	return xp_monotonic_ns() - before;
}

static bool read_registers_and_stacks(struct xp_poller *poller, struct domain *domain,
                                      uint64_t *paused_ns)
{
	xp_poll_reader_begin(&poller->reader, &domain->frames);
	xp_pause_begin(poller->pauser, &poller->buffers->multicall, domain->about.domid);
	add_reads(poller);

	const bool has_stacks =
		xp_pause_run(poller->pauser, &poller->buffers->multicall, paused_ns);

	xp_poll_reader_end(&poller->reader);
	return has_stacks;
}

/** Poll the batch, which is of a domain with @nr_busy vCPUs at work. */
static void poll_batch(struct xp_poller *poller, size_t nr_busy, struct xp_sample_queue *out)
{
	struct batch *batch = &poller->batch;
	struct domain *domain = batch->vcpus->domain;
	bool has_stacks = false;
	const uint64_t now = xp_monotonic_ns();
	uint64_t paused_ns;

	batch->policy =
		g_hash_table_lookup(poller->policies, GUINT_TO_POINTER(domain->about.domid));
	if (batch->policy && domain->about.may_map) {
		has_stacks = read_registers_and_stacks(poller, domain, &paused_ns);
		out->totals.paused_ns += nr_busy * paused_ns;
		domain->next_poll_ns = XP_MAX(domain->next_poll_ns, now - PAUSE_MEMORY_NS) +
		                       PAUSED_SHARE * paused_ns;
	} else {
		out->totals.paused_ns += read_registers(poller);
	}
	for (size_t i = 0; i < batch->count; i++) {
		struct xenprof_sample sample;

		if (!describe(poller, i, &sample))
			continue;
		sample.time_ns = now;
		if (wants_capture(batch->policy, &sample))
			sample.capture = batch->captures[i].capture.id = CAPTURE_ID;
		xp_sample_queue_add(out, batch->vcpus[i].cpu, &sample,
		                    sample.capture && has_stacks ? &batch->captures[i].capture
		                                                 : NULL);
	}
}

bool xp_poller_round(struct xp_poller *poller, struct xp_sample_queue *out)
{
	const uint64_t now = xp_monotonic_ns();
	bool is_whole = true;

	poller->vcpus.count = 0;
	for (size_t i = 0; i < poller->domains.count; i++) {
		struct domain *domain = &poller->domains.items[i];

		is_whole &= now >= domain->next_poll_ns;
		for (uint32_t id = 0; now >= domain->next_poll_ns && id < domain->about.nr_vcpus;
		     id++)
			XP_PUSH(&poller->vcpus, (struct busy_vcpu){ .domain = domain, .id = id });
	}
	find_busy_vcpus(poller);
	for (size_t first = 0, count; first < poller->vcpus.count; first += count) {
		const struct busy_vcpu *vcpus = &poller->vcpus.items[first];

		for (count = 1;
		     first + count < poller->vcpus.count && vcpus[count].domain == vcpus->domain;)
			count++;
		for (size_t done = 0; done < count; done += VCPUS_AT_ONCE) {
			poller->batch.vcpus = vcpus + done;
			poller->batch.count = XP_MIN(count - done, VCPUS_AT_ONCE);
			poll_batch(poller, count, out);
		}
	}
	return is_whole;
}
