// SPDX-License-Identifier: GPL-3.0-or-later
// Each finding, with a host that raises it and one that just does not.
#include "lib/findings/findings.h"
#include "lib/util/words.h"
#include "tests/unit/support/recordings.h"

#define LENGTH_MS 10000
#define PERIOD_MS 10
#define SVM_IO 0x7b
#define PM_TIMER 0xb008

enum {
	HOST = 1,
	DOM0,
	WEB,
	BATCH,
	DB,
	NR_DOMAINS
};

/** A part of a domain's time. @stack is its functions, the outermost first. */
struct load {
	uint32_t domain, ms, layer;
	const char *stack[2];
	uint32_t serves;
	struct xenprof_cause cause;
};

struct wait {
	uint32_t domain, count, each_ms, kind, thief, cpu;
};

struct host {
	struct load loads[5];
	struct wait waits[5];
	uint32_t nr_cpus;
	const char *webs_name;
	bool has_no_schedule;
	struct xp_selection selection;
};

static void write_domains(struct xp_writer *writer, const struct host *host)
{
	const char *names[] = { "", "Xen", "Domain-0", host->webs_name ?: "web", "batch", "db" };

	xp_writer_session(writer, &(struct xp_session_info){
					  .source = "timer",
					  .nr_cpus = host->nr_cpus ?: 16,
					  .stacks = true,
					  .nr_events = 1,
					  .events = { { "time", 1, PERIOD_MS * XP_NS_PER_MS } },
				  });
	for (uint32_t id = HOST; id < NR_DOMAINS; id++)
		xp_writer_domain(writer,
		                 &(struct xp_domain_info){
					 .id = id,
					 .domid = id == HOST ? 0x7fff : id - DOM0,
					 .uuid = { id },
					 .mode = id == HOST ? XP_DOMAIN_HOST : XP_DOMAIN_PASSIVE,
					 .name = names[id],
					 .type = "pv",
				 });
}

static void write_load(struct xp_writer *writer, const struct load *load)
{
	const struct xp_thread thread = { .process_name = xp_writer_string(writer, "redis", 5) };
	struct xp_site site = { .domain = load->domain,
		                .serves = load->serves,
		                .thread = xp_writer_thread(writer, &thread),
		                .cause = load->cause,
		                .layer = load->layer,
		                .weight = 1 };

	if (load->layer == XENPROF_LAYER_XEN && !site.cause.kind)
		site.cause = (struct xenprof_cause){ XENPROF_CAUSE_HYPERCALL, 1, XENPROF_UNKNOWN };
	for (size_t i = 0; i < XP_COUNT(load->stack) && load->stack[i]; i++)
		site.stack = xp_test_stack(writer, load->layer, load->stack[i], site.stack);
	for (uint64_t ms = 1; ms < load->ms; ms += PERIOD_MS)
		xp_writer_sample(writer, ms * XP_NS_PER_MS, 0, xp_writer_site(writer, &site));
}

static void write_host(const char *path, const struct host *host)
{
	struct xp_vcpu_time times[NR_DOMAINS] = { 0 };
	struct xp_wait waits[XP_COUNT(host->waits)];
	struct xp_schedule schedule = { .span.to_us = LENGTH_MS * 1000ULL, .waits = waits };
	XP_AUTO(xp_writer) writer = NULL;

	assert_null(xp_writer_create(path, 0, &writer));
	write_domains(writer, host);
	for (const struct load *load = host->loads; load->domain; load++) {
		write_load(writer, load);
		times[load->domain].running_ns += load->ms * XP_NS_PER_MS;
	}
	for (const struct wait *wait = host->waits; wait->domain; wait++) {
		const uint64_t us = wait->each_ms * 1000ULL;

		waits[schedule.nr_waits++] = (struct xp_wait){ .to_us = schedule.span.to_us,
			                                       .stolen_us = wait->count * us,
			                                       .length_us = us,
			                                       .count = wait->count,
			                                       .domain = wait->domain,
			                                       .thief = wait->thief,
			                                       .kind = wait->kind,
			                                       .cpu = wait->cpu };
		times[wait->domain].ns[wait->kind == XP_THIEF_CAP ? XP_OFFLINE : XP_RUNNABLE] +=
			wait->count * us * 1000;
	}
	for (uint32_t id = DOM0; id < NR_DOMAINS; id++) {
		times[id].domain = id;
		times[id].measured = XP_ALL_STATES;
		times[id].blocked_ns = LENGTH_MS * XP_NS_PER_MS - times[id].running_ns -
		                       times[id].runnable_ns - times[id].offline_ns;
	}
	if (!host->has_no_schedule)
		xp_writer_schedule(writer, &schedule);
	xp_writer_progress(writer, &(struct xp_totals){ .time_ns = LENGTH_MS * XP_NS_PER_MS },
	                   times + DOM0, NR_DOMAINS - DOM0);
	assert_null(xp_writer_finish(writer));
}

/** As the report prints them. */
static char *findings_of(const char *path, struct host host)
{
	XP_AUTO(xp_profile) profile = NULL;
	char *text;
	size_t size;

	write_host(path, &host);
	host.selection.needs = XP_NEED_WAITS;
	assert_null(xp_selection_load(&host.selection, path, NULL, &profile));

	const struct xp_findings findings = xp_findings_of(profile, &host.selection, "");
	FILE *out = open_memstream(&text, &size);

	xp_findings_print(&findings, out);
	fclose(out);
	return text;
}

static void assert_says(const char *path, struct host host, const char *pattern)
{
	XP_AUTO_FREE char *text = findings_of(path, host);

	if (!g_pattern_match_simple(pattern, text))
		fail_msg("%s\ndoes not match\n%s", text, pattern);
}

#define SAYS(pattern, ...) assert_says(*path, (struct host){ __VA_ARGS__ }, pattern)
#define HEALTHY(...) SAYS("\nFindings: none\n", __VA_ARGS__)
#define USER(domain, ms)                                                                           \
	{                                                                                          \
		domain, ms, XENPROF_LAYER_USER, .stack = { "main" }                                \
	}
#define KERNEL(domain, ms, ...)                                                                    \
	{                                                                                          \
		domain, ms, XENPROF_LAYER_KERNEL, .stack = { __VA_ARGS__ }                         \
	}
#define IN_XEN(domain, ms, ...)                                                                    \
	{                                                                                          \
		domain, ms, XENPROF_LAYER_XEN, .stack = { __VA_ARGS__ }                            \
	}
#define BEHIND(domain, count, ms, thief, cpu)                                                      \
	{                                                                                          \
		domain, count, ms, XP_THIEF_DOMAIN, thief, cpu                                     \
	}

static void a_guest_behind_a_neighbour(void **path)
{
	SAYS("*1. web waited for a CPU for 40% of the time that it had work, 90% of that behind "
	     "batch on CPU 3.\n*in 400 waits*$ xenprof report --domain=web --waiting *",
	     .loads = { USER(WEB, 6000), USER(BATCH, 4000) },
	     .waits = { BEHIND(WEB, 360, 10, BATCH, 3), BEHIND(WEB, 40, 10, DB, 2) });
	SAYS("*behind batch.\n*", .loads = { USER(WEB, 6000) },
	     .waits = { BEHIND(WEB, 200, 10, BATCH, 3), BEHIND(WEB, 200, 10, BATCH, 2) });
	SAYS("*40% of the time that it had work.\n*--waiting\n", .loads = { USER(WEB, 6000) },
	     .waits = { BEHIND(WEB, 400, 10, BATCH, 3) }, .has_no_schedule = true);
	HEALTHY(.loads = { USER(WEB, 8200) }, .waits = { BEHIND(WEB, 180, 10, BATCH, 3) });
}

static void a_light_sleeper_that_wakes_late(void **path)
{
	SAYS("*web waited *median 6.0 ms*", .loads = { USER(WEB, 50) },
	     .waits = { BEHIND(WEB, 100, 6, BATCH, 3) });
	HEALTHY(.loads = { USER(WEB, 50) }, .waits = { BEHIND(WEB, 600, 1, BATCH, 3) });
	HEALTHY(.loads = { USER(WEB, 50) }, .waits = { BEHIND(WEB, 10, 30, BATCH, 3) });
}

static void waking_an_idle_cpu_is_no_trouble(void **path)
{
	HEALTHY(.loads = { USER(WEB, 3000) }, .waits = { { WEB, 3000, 1, XP_THIEF_XEN, 0, 0 } });
	SAYS("*100% of that behind Xen on CPU 0*", .loads = { USER(WEB, 3000) },
	     .waits = { { WEB, 300, 10, XP_THIEF_XEN, 0, 0 } });
}

static void a_cap(void **path)
{
	SAYS("\nFindings\n  1. db is held by its cap, for 80% *--by=vcpu,thief\n",
	     .loads = { USER(DB, 2000) }, .waits = { { DB, 400, 20, XP_THIEF_CAP, 0, 0 } });
	HEALTHY(.loads = { USER(DB, 2000) }, .waits = { { DB, 40, 20, XP_THIEF_CAP, 0, 0 } });
}

static void a_full_host_and_a_busy_dom0(void **path)
{
	SAYS("*1. The host has no CPU to spare.*2. *3. *4. *", .nr_cpus = 1,
	     .loads = { USER(WEB, 3300), USER(BATCH, 3300), USER(DB, 3300) },
	     .waits = { BEHIND(WEB, 600, 10, BATCH, 0), BEHIND(BATCH, 600, 10, DB, 0),
	                BEHIND(DB, 600, 10, WEB, 0) });
	HEALTHY(.nr_cpus = 2, .loads = { USER(WEB, 10000), USER(BATCH, 10000) });
	SAYS("*Domain-0's vCPUs are 90% busy*", .loads = { USER(DOM0, 9000) });
	HEALTHY(.loads = { USER(DOM0, 8000) });
}

static void reading_the_clock(void **path)
{
	SAYS("*1. redis in db spends 39% of its time reading the clock through Xen.*"
	     "--callers=clock_gettime\n",
	     .loads = { USER(DB, 6100), KERNEL(DB, 900, "clock_gettime", "__x64_sys_clock_gettime"),
	                IN_XEN(DB, 3000, "clock_gettime", "lstar_enter") });
	SAYS("*through its kernel*",
	     .loads = { USER(DB, 6000), KERNEL(DB, 4000, "__x64_sys_gettimeofday", "ktime_get") });
	SAYS("*50% of its time reading the clock through Xen*--by=process,exit,symbol\n",
	     .loads = { USER(DB, 2000),
	                { DB, 2000, XENPROF_LAYER_XEN,
	                  .cause = { XENPROF_CAUSE_SVM_EXIT, SVM_IO, PM_TIMER } } });
	HEALTHY(.loads = { { DB, 9000, XENPROF_LAYER_USER, .stack = { "clock_gettime" } } });
	HEALTHY(.loads = { USER(DB, 9100), IN_XEN(DB, 900, "clock_gettime") });
}

static void spinning_and_xens_work(void **path)
{
	SAYS("*db spends 20% of its time spinning*--callers=osq_lock\n",
	     .loads = { USER(DB, 8000), KERNEL(DB, 2000, "mutex_lock", "osq_lock") });
	SAYS("*--callers=osq_lock\n", .loads = { KERNEL(DB, 1000, "mutex_lock", "osq_lock"),
	                                         KERNEL(DB, 1500, "mutex_spin_on_owner"),
	                                         KERNEL(DB, 1000, "down_write", "osq_lock") });
	HEALTHY(.loads = { USER(DB, 8000), KERNEL(DB, 2000, "osq_lock", "an_interrupt") });
	SAYS("*web spends 40% of its time in Xen, 100% of that on mmu_update.*PVH*",
	     .loads = { USER(WEB, 6000), IN_XEN(WEB, 4000, "do_mmu_update") });
	HEALTHY(.loads = { USER(WEB, 7500), IN_XEN(WEB, 2500, "do_mmu_update") });
	HEALTHY(.loads = { USER(WEB, 300), IN_XEN(WEB, 600, "do_mmu_update") });
}

static void dom0s_time_for_one_guest(void **path)
{
	SAYS("*50% of Domain-0's time is for web.*--domain=Domain-0 --by=serves,thread\n",
	     .loads = { USER(DOM0, 2000), { DOM0, 2000, XENPROF_LAYER_KERNEL, .serves = WEB } });
	HEALTHY(.loads = { USER(DOM0, 200), { DOM0, 800, XENPROF_LAYER_KERNEL, .serves = WEB } });
	HEALTHY(.loads = { USER(DOM0, 5000), { DOM0, 2000, XENPROF_LAYER_KERNEL, .serves = WEB } });
}

static void filters_and_the_limit(void **path)
{
	struct host host = {
		.loads = { IN_XEN(WEB, 3000, "f"), IN_XEN(BATCH, 2000, "f"),
		           KERNEL(DB, 1000, "osq_lock"), USER(DOM0, 9000) },
		.waits = { BEHIND(WEB, 600, 10, BATCH, 0), BEHIND(BATCH, 500, 10, DB, 0) },
	};

	assert_says(*path, host,
	            "*1. Domain-0*2. web w*3. batch w*4. web s*The same goes for 1 more domain.*5. "
	            "db s*lock\n");
	host.selection.domain = "db";
	assert_says(*path, host, "\nFindings\n  1. db spends*osq_lock\n");
	host.selection.layer = "kernel";
	assert_says(*path, host, "");
}

/** What a shell makes of the command must pick that guest, and no other. */
static void any_name_gives_a_command_that_works(void **path)
{
	static const char *const parts[] = { "a",    " ",    "'",    "\"",  "$(id)", "`", "\\",
		                             ",",    "*",    "(",    ")",   "<",     ">", ";",
		                             "\n",   "\033", "#",    "2",   "db",    "!", "é",
		                             "\xff", "all",  "dom0", "Xen", "--" };
	g_autoptr(GRand) random = g_rand_new_with_seed(6);

	for (int round = 0; round < 150; round++) {
		g_autoptr(GString) name = g_string_new("");
		g_auto(GStrv) words = NULL;
		XP_AUTO(xp_profile) profile = NULL;

		for (int length = g_rand_int_range(random, 1, 4); length--;)
			g_string_append(name, parts[g_rand_int_range(random, 0, XP_COUNT(parts))]);
		XP_AUTO_FREE char *text = findings_of(
			*path, (struct host){ .webs_name = name->str,
		                              .loads = { USER(WEB, 20) },
		                              .waits = { BEHIND(WEB, 400, 10, BATCH, 3) } });
		const char *command = strstr(text, "\n     $ ") + strlen("\n     $ ");

		assert_null(strchr(text, '\033'));
		assert_true(g_regex_match_simple("^([-\\w=+.,:/@% ]|'[^']*'|\\\\')*$", command,
		                                 G_REGEX_RAW, 0));
		assert_true(g_shell_parse_argv(command, NULL, &words, NULL));
		assert_null(xp_selection_load(
			&(struct xp_selection){ .domain = words[2] + strlen("--domain=") }, *path,
			NULL, &profile));
		for (uint32_t id = HOST; id < NR_DOMAINS; id++)
			assert_int_equal(profile->domains[id].is_left_out, id != WEB);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		XP_TEST_WITH_PATH(a_guest_behind_a_neighbour),
		XP_TEST_WITH_PATH(a_light_sleeper_that_wakes_late),
		XP_TEST_WITH_PATH(waking_an_idle_cpu_is_no_trouble),
		XP_TEST_WITH_PATH(a_cap),
		XP_TEST_WITH_PATH(a_full_host_and_a_busy_dom0),
		XP_TEST_WITH_PATH(reading_the_clock),
		XP_TEST_WITH_PATH(spinning_and_xens_work),
		XP_TEST_WITH_PATH(dom0s_time_for_one_guest),
		XP_TEST_WITH_PATH(filters_and_the_limit),
		XP_TEST_WITH_PATH(any_name_gives_a_command_that_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
