// SPDX-License-Identifier: GPL-3.0-or-later
// Writes a recording of a made-up host whose right reports are known, for tests/cli.
// build: build/libxenprof.a -lzstd -lunistring
#include <stdio.h>
#include <string.h>

#include "lib/recording/writer.h"
#include "lib/waits/merge.h"

#define SECONDS 4
#define CPUS 4
#define START_NS (100 * XP_NS_PER_S)
#define HOSTILE "=1+1;\"'</script><img src=x onerror=alert(1)>\033[31m\377,\n"

enum {
	HOST = 1,
	DOM0,
	WEB,
	DB,
	STUB,
	SLEEPER
};

#define FORK "u:main u:serve u:fork k:kernel_clone "
#define CAUSE(kind, number, detail) .cause = { XENPROF_CAUSE_##kind, number, detail }

/** Each takes `rate` samples a second, of a millisecond each, on the CPU of its domain. */
static const struct activity {
	uint32_t domain, rate;
	const char *process;
	const char *stack; // outermost first: LAYER:SYMBOL, or LAYER:ADDRESS
	struct xenprof_cause cause;
	uint32_t serves;
	uint16_t weight;              // if not 1
	uint8_t end;                  // if not the usual one
	bool starts_late;             // it runs in the second half alone
	uint32_t space;               // if not the usual one
	const char *image, *build_id; // of its addresses, whose function starts at 0x5000
} activities[] = {
	{ WEB, 400, "httpd", .stack = "u:main u:serve u:parse" },
	{ WEB, 100, "httpd", .stack = "u:main u:serve u:walk u:walk u:walk" },
	{ WEB, 100, "httpd", .stack = FORK "k:copy_page_range" },
	{ WEB, 50, "httpd", .stack = FORK "k:hypercall_page" },
	{ WEB, 200, "httpd", FORK "x:do_mmu_update x:mod_l1_entry",
	  CAUSE(HYPERCALL, 1, XENPROF_UNKNOWN) },
	{ WEB, 50, "httpd", FORK "x:do_multicall x:mod_l1_entry",
	  CAUSE(MULTICALL, 14, XENPROF_UNKNOWN) },
	{ WEB, 20, "swapper", "k:do_idle x:do_sched_op", CAUSE(HYPERCALL, 29, 1) },
	{ WEB, 30, "httpd", "u:main x:do_IRQ", CAUSE(INTERRUPT, 0, 0) },
	{ DB, 600, NULL, "k:chacha_block k:chacha_permute", .starts_late = true },
	{ DB, 100, .stack = "u:0x401000" },
	{ DB, 100, NULL, "x:svm_vmexit_handler x:guest_cpuid", CAUSE(SVM_EXIT, 114, 0) },
	{ DOM0, 150, "vif1.0-q0-guest", "k:kthread k:xenvif_rx_action", .serves = WEB },
	{ DOM0, 50, "vif1.0-q0-guest", "k:kthread k:xenvif_rx_action x:gnttab_copy",
	  CAUSE(HYPERCALL, 20, 5), .serves = WEB },
	{ DOM0, 100, "xenstored", .stack = "u:main u:handle_input" },
	{ STUB, 40, .stack = "k:main_loop" },
	{ HOST, 10, NULL, "x:idle_loop x:scrub_free_pages", CAUSE(IDLE_VCPU, 0, 0) },
};

static const struct activity stall = {
	.domain = DOM0, .rate = 1, .process = "xenstored", .stack = "u:stalled_here", .weight = 600
};
static const struct activity unanswered = {
	.domain = WEB, .rate = 25, .stack = "k:schedule", .end = XENPROF_END_NO_ANSWER
};

static const struct activity sealed[] = {
	{ .domain = WEB,
	  .rate = 10,
	  .process = "xz",
	  .stack = "u:0x5000",
	  .image = "/bin/xz",
	  .build_id = "ab" },
	{ .domain = WEB,
	  .rate = 20,
	  .process = "xz",
	  .stack = "u:0x5010",
	  .image = "/bin/xz",
	  .build_id = "ab" },
	{ .domain = DB, .rate = 50, .stack = "u:0x401000", .space = 0x9000 },
	{ .domain = SLEEPER,
	  .rate = 5,
	  .stack = "k:0x5010",
	  .image = "ntoskrnl.exe",
	  .build_id = "ntkrnlmp.pdb/0123A" },
};

static struct xp_writer *writer;
static const char *flavours = "";
static char **real_code; // the image, build-id and address that stand in for `parse`

static bool is(const char *flavour)
{
	return strstr(flavours, flavour);
}

static uint32_t string(const char *text)
{
	if (is("hostile") && (!strcmp(text, "httpd") || !strcmp(text, "parse")))
		text = HOSTILE;
	return xp_writer_string(writer, text, strlen(text));
}

static uint32_t cgroup_of(const char *process)
{
	const char *id = "0123456789abcdef";
	XP_AUTO_FREE char *path =
		strcmp(process, "httpd")
			? xp_format("/system.slice/%s.service", process)
			: xp_format("/system.slice/docker-%s%s%s%s.scope", id, id, id, id);

	return is("sealed") ? string(path) : 0;
}

static uint32_t define_site(const struct activity *activity, uint8_t event)
{
	static const char layers[] = "xku";
	static const char *const images[] = { "xen", "vmlinux", "/usr/sbin/httpd" };
	XP_AUTO_FREE char *words = xp_format("%s", activity->stack);
	struct xp_site site = {
		.domain = activity->domain,
		.serves = activity->serves,
		.cause = activity->cause,
		.weight = activity->weight ?: 1,
		.event = event,
		.xen_end = XENPROF_END_COMPLETE,
		.guest_end = activity->end
		                     ?: activity->process ? XENPROF_END_COMPLETE
		                                          : XENPROF_END_NO_USER,
	};

	for (char *word, *rest = words; (word = strsep(&rest, " "));) {
		struct xp_frame frame = { .layer = strchr(layers, word[0]) - layers, .offset = 42 };

		frame.address = strtoull(word + 2, NULL, 0);
		if (!frame.address) {
			frame.symbol = string(word + 2);
			frame.image = string(images[frame.layer]);
			// A passive guest's kernel is recorded under the path of the image that
			// named it.
			if (is("paths") && frame.layer == XENPROF_LAYER_KERNEL &&
			    activity->domain == DB)
				frame.image = string("/boot/vmlinuz-6.1");
			if (is("paths") && !strcmp(word, "k:xenvif_rx_action"))
				frame.image = string("[xen_netback]");
			frame.address = frame.layer == XENPROF_LAYER_USER ? 0 : 0xffffffff81000000;
			frame.address += 0x1000 * strlen(word) + frame.offset;
		}
		if (activity->image) {
			frame.image = string(activity->image);
			frame.build_id = string(activity->build_id);
		}
		if (!frame.symbol)
			frame.offset = activity->image ? frame.address - 0x5000 : 0;
		if (real_code && !strcmp(word, "u:parse"))
			frame = (struct xp_frame){ .image = string(real_code[0]),
				                   .build_id = string(real_code[1]),
				                   .address = strtoull(real_code[2], NULL, 16),
				                   .layer = frame.layer };
		site.stack = xp_writer_stack(writer, site.stack, xp_writer_frame(writer, &frame));
		site.layer = frame.layer;
	}
	if (is("sealed") && activity->domain == DB)
		site.address_space = activity->space
		                             ?: site.layer == XENPROF_LAYER_USER ? 0x7000
		                                                                 : 0x6000;
	if (is("sealed") && activity->domain == STUB)
		site.stack = 0;
	if (activity->process) {
		const uint32_t name = string(activity->process), pid = strlen(activity->process);

		site.thread =
			xp_writer_thread(writer, &(struct xp_thread){
							 .pid = pid,
							 .tid = pid,
							 .process_name = name,
							 .thread_name = name,
							 .cgroup = cgroup_of(activity->process),
						 });
	}
	return xp_writer_site(writer, &site);
}

static void seal(struct xp_domain_info *domain)
{
	domain->mode = domain->id == STUB ? XP_DOMAIN_PRIVATE : XP_DOMAIN_PASSIVE;
	if (domain->id == STUB)
		return;
	domain->look = domain->id == SLEEPER ? XP_LOOK_WINDOWS : XP_LOOK_LINUX;
	domain->has_unused_agent = domain->id == WEB;
	domain->note = domain->id == WEB ? "" : "a shortfall";
}

static void describe(void)
{
	const char *names[] = { "", "Xen", "Domain-0", "web", "db", "db-dm", "sleeper" };
	const struct xp_session_info session = {
		.host = is("elsewhere") ? "other" : "example",
		.xen_version = "4.17.5",
		.cpu_model = "Example CPU",
		.source = is("poll") ? "poll" : "counters",
		.start_ns = START_NS,
		.start_unix_ns = (is("elsewhere") ? 1700000002 : 1700000000) * XP_NS_PER_S,
		.nr_cpus = CPUS,
		.cpu_khz = 2000000,
		.stacks = true,
		.nr_events = is("events") ? 2 : 1,
		.events = { { "cycles", 2000000, XP_NS_PER_MS }, { "cache-misses", 5000, 0 } },
	};

	xp_writer_session(writer, &session);
	names[WEB] = is("hostile") ? HOSTILE : names[WEB];
	names[SLEEPER] = is("twins") ? names[WEB] : names[SLEEPER];
	names[DB] = is("total") ? "total" : names[DB];
	names[WEB] = is("total") ? "Xen" : names[WEB];
	names[DB] = is("strangers") ? "db2" : names[DB];
	names[WEB] = is("strangers") ? "web2" : names[WEB];
	names[SLEEPER] = is("strangers") ? "sleeper2" : names[SLEEPER];
	for (uint32_t id = HOST; id <= SLEEPER; id++) {
		struct xp_domain_info domain = {
			.id = id,
			.owner = id == STUB ? DB : 0,
			.uuid = { id, is("strangers") },
			.domid = id == HOST ? 0x7fff : (id - DOM0) * (is("moved") ? 7 : 1),
			.mode = id == HOST  ? XP_DOMAIN_HOST
			        : id <= WEB ? XP_DOMAIN_ACTIVE
			                    : XP_DOMAIN_PASSIVE,
			.name = names[id],
			.type = "pv",
			.start_ns = START_NS,
		};

		if (is("sealed") && id >= WEB)
			seal(&domain);
		xp_writer_domain(writer, &domain);
	}
}

static void write_samples(const struct activity *activity, uint64_t rate, struct xp_totals *totals)
{
	const uint32_t nr_events = is("events") && activity->domain == DB ? 2 : 1;

	for (uint32_t event = 0; event < nr_events; event++) {
		const uint32_t site = define_site(activity, event);

		for (uint64_t i = 0; i < rate; i++, totals->taken++)
			if (is("lossy") && activity->domain == WEB && i % 2)
				totals->lost_weight = ++totals->lost;
			else
				xp_writer_sample(writer,
				                 totals->time_ns +
				                         (2 * i + 1) * XP_NS_PER_S / (2 * rate),
				                 activity->domain % CPUS, site);
	}
}

static void add_time(struct xp_vcpu_time *time, enum xp_vcpu_state state, uint64_t ns)
{
	time->measured = is("poll") ? XP_STATE_BIT(XP_UNKNOWN) : XP_ALL_STATES;
	time->ns[is("poll") ? XP_UNKNOWN : state] += ns;
}

static void write_second(uint64_t second, struct xp_totals *totals, struct xp_vcpu_time *times)
{
	uint64_t busy_ns[SLEEPER + 1] = { [SLEEPER] = is("capped") ? 0 : XP_NS_PER_MS };
	uint64_t guests_ns = is("skewed") ? 100 * XP_NS_PER_MS : 0; // that Xen gives to nobody

	for (const struct activity *a = activities; a < activities + XP_COUNT(activities); a++) {
		uint32_t rate = a->starts_late && second % SECONDS < SECONDS / 2 ? 0 : a->rate;

		rate += is("slower") && strstr(a->stack, "handle_input") ? 80 : 0;
		rate = is("sparse") ? rate / 50 : rate;
		busy_ns[a->domain] += rate * XP_NS_PER_MS;
		if (!is("poll") || !a->cause.kind)
			write_samples(a, rate, totals);
	}
	if (is("stalled") && second == 1) {
		write_samples(&stall, stall.rate, totals);
		busy_ns[stall.domain] += stall.weight * XP_NS_PER_MS;
	}
	for (size_t i = 0; is("sealed") && i < XP_COUNT(sealed); i++) {
		write_samples(&sealed[i], sealed[i].rate, totals);
		busy_ns[sealed[i].domain] += sealed[i].rate * XP_NS_PER_MS;
	}
	if (is("unanswered")) {
		write_samples(&unanswered, unanswered.rate, totals);
		busy_ns[unanswered.domain] += unanswered.rate * XP_NS_PER_MS;
	}
	for (uint32_t id = DOM0; id <= SLEEPER; id++) {
		const uint64_t waiting_ns = id == DB ? 200 * XP_NS_PER_MS : 0;
		struct xp_vcpu_time *time = &times[CPUS + id - DOM0];

		time->domain = id;
		time->running_ns += busy_ns[id];
		add_time(time, is("capped") ? XP_OFFLINE : XP_RUNNABLE, waiting_ns);
		add_time(time, is("capped") && id == SLEEPER ? XP_OFFLINE : XP_BLOCKED,
		         XP_NS_PER_S - busy_ns[id] - waiting_ns);
		guests_ns += busy_ns[id];
	}
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		times[cpu].domain = HOST;
		times[cpu].vcpu = cpu;
		times[cpu].running_ns += XP_NS_PER_S - guests_ns / CPUS;
		add_time(&times[cpu], XP_RUNNABLE, guests_ns / CPUS);
	}
	totals->time_ns += XP_NS_PER_S;
	totals->paused_ns += is("poll") ? 5 * XP_NS_PER_MS : 0;
}

/**
 * Every 10 ms, db waits 2 ms for CPU 0: three quarters behind web, and then while it is idle. Once
 * it waits 3 ms, and then 1 ms. sleeper has a wait of its own kind in each second.
 */
static void write_schedule(uint64_t second)
{
	static const enum xp_thief_kind kinds[] = { XP_THIEF_CAP, XP_THIEF_OWN, XP_THIEF_UNKNOWN,
		                                    XP_THIEF_CAP };
	const uint64_t from_us = START_NS / 1000 + second * 1000000;
	const enum xp_thief_kind kind = kinds[second % XP_COUNT(kinds)];
	const struct xp_wait wait = { .from_us = from_us,
		                      .to_us = from_us + 400,
		                      .stolen_us = 400,
		                      .length_us = 400,
		                      .count = 1,
		                      .domain = SLEEPER,
		                      .thief = kind == XP_THIEF_OWN ? SLEEPER : 0,
		                      .kind = kind,
		                      .cpu = 2 };
	struct xp_stint stints[200];
	struct xp_schedule schedule = {
		.span = { from_us, from_us + 1000000, 300, kind == XP_THIEF_UNKNOWN ? 7 : 0, true },
		.stints = stints,
		.nr_stints = XP_COUNT(stints),
		.waits = &wait,
		.nr_waits = 1,
	};
	struct xp_merging merging = { 0 };

	for (uint64_t i = 0; i < XP_COUNT(stints) / 2; i++) {
		const uint32_t wait_us = second == 2 && i == 50   ? 3000
		                         : second == 2 && i == 51 ? 1000
		                                                  : 2000;

		stints[2 * i] = (struct xp_stint){ .start_us = from_us + i * 10000,
			                           .length_us = wait_us * 3 / 4,
			                           .domain = is("crowded") ? DOM0 : WEB };
		stints[2 * i + 1] = (struct xp_stint){ .start_us = from_us + i * 10000 + wait_us,
			                               .length_us = 5000,
			                               .wait_us = wait_us,
			                               .domain = DB };
	}
	if (is("merged"))
		schedule = xp_merge_schedule(&schedule, 100, &merging);
	for (size_t i = 0; is("coarse") && i < merging.rows.count; i++)
		merging.rows.items[i].vcpu = merging.rows.items[i].cpu = XP_SEVERAL;
	xp_writer_schedule(writer, &schedule);
	free(merging.rows.items);
}

/** db waits in two places, unevenly. One of web's threads is blocked in the second half. */
static void write_off_cpu(uint64_t second, uint64_t seconds)
{
	static const struct activity waits[] = {
		{ .domain = DB, .stack = "k:chacha_block", CAUSE(WAITING, 0, 0) },
		{ .domain = DB, .stack = "k:schedule", CAUSE(WAITING, 0, 0) },
	};
	static const struct activity blocked = { .domain = WEB,
		                                 .process = "httpd",
		                                 .stack = "u:main u:log k:fsync",
		                                 CAUSE(BLOCKED, 0, 0) };
	const struct xp_site survey = { .domain = WEB,
		                        CAUSE(SURVEY, 0, 0),
		                        .layer = XENPROF_LAYER_KERNEL };
	const uint64_t end_us = START_NS / 1000 + (second + 1) * 1000000;

	// The first second has no sample of a wait.
	for (uint64_t i = 0; i < second; i++)
		xp_writer_off_cpu(writer, &(struct xp_off_cpu_sample){
						  .time_us = end_us - 500000,
						  .span_us = 2000,
						  .ns = (i + 1) * 10 * XP_NS_PER_MS,
						  .site = define_site(&waits[i % 2], 0) });
	xp_writer_off_cpu(writer,
	                  &(struct xp_off_cpu_sample){ .time_us = end_us,
	                                               .span_us = 1000000,
	                                               .site = xp_writer_site(writer, &survey) });
	if (second >= seconds / 2)
		xp_writer_off_cpu(writer,
		                  &(struct xp_off_cpu_sample){ .time_us = end_us,
		                                               .span_us = 1000000,
		                                               .ns = second * 100 * XP_NS_PER_MS,
		                                               .site = define_site(&blocked, 0) });
}

static struct xp_error *write_recording(const char *path, uint64_t seconds)
{
	struct xp_vcpu_time times[CPUS + SLEEPER - HOST] = { 0 };
	struct xp_totals totals = { .time_ns = START_NS };

	XP_TRY(xp_writer_create(path, is("bounded") ? 64 * 1024 : 0, &writer));
	describe();
	for (uint64_t second = 0; second < seconds; second++) {
		write_second(second, &totals, times);
		if (is("waits"))
			write_schedule(second);
		if (is("off-cpu"))
			write_off_cpu(second, seconds);
		xp_writer_progress(writer, &totals, times, XP_COUNT(times));
		XP_TRY(xp_writer_flush(writer));
	}
	return is("unfinished") ? NULL : xp_writer_finish(writer);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: %s FILE [FLAVOUR,... [SECONDS [IMAGE BUILD-ID ADDRESS]]]\n",
		        argv[0]);
		return 2;
	}
	flavours = argc > 2 ? argv[2] : "";
	real_code = argc > 6 ? argv + 4 : NULL;
	struct xp_error *error =
		write_recording(argv[1], argc > 3 ? strtoul(argv[3], NULL, 10) : SECONDS);

	xp_writer_drop(&writer);
	return xp_error_report(error);
}
