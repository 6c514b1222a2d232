// SPDX-License-Identifier: GPL-3.0-or-later
// Calls the sampler wrongly and prints TAP. In a guest ("guest") every operation must be refused;
// in dom0 ("dom0") bad arguments, wrong orders and a scribbled ring must give errors, and no more.
// "stat" does the same for exact counts.
// build: -ffunction-sections -Wl,--gc-sections coordinator/xen/sampler.c build/libxenprof.a -lunistring
// build: -lxencall -lxenevtchn -lxenforeignmemory
#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xenevtchn.h>

#include "coordinator/xen/sampler.h"

static struct xp_host host;
static uint64_t session;

static void verdict(const char *what, int status, int expected)
{
	const int got = status ? errno : 0;

	printf("%s - %s: %s\n", got == expected ? "ok" : "not ok", what, strerror(got));
}

#define EXPECT(what, expected, ...)                                                                \
	verdict(what,                                                                              \
	        xp_sampler_call(&host, &(struct xenprof_op){ .session = session, __VA_ARGS__ }),   \
	        expected)
#define START(...) .cmd = XENPROF_OP_START, .u.start = { __VA_ARGS__ }
#define ADD_CPU(...) .cmd = XENPROF_OP_ADD_CPU, .u.add_cpu = { __VA_ARGS__ }
#define SET_DOMAIN(...) .cmd = XENPROF_OP_SET_DOMAIN, .u.set_domain = { __VA_ARGS__ }
#define READ_FRAMES(...) .cmd = XENPROF_OP_READ_FRAMES, .u.read_frames = { __VA_ARGS__ }
#define READ_TEXT(...) .cmd = XENPROF_OP_READ_TEXT, .u.read_text = { __VA_ARGS__ }
#define STAT(what, ...)                                                                            \
	.cmd = XENPROF_OP_STAT, .u.stat = { .action = XENPROF_STAT_##what, __VA_ARGS__ }
#define XEN_TEXT 0xffff82d040201000
#define EVERYTHING (XENPROF_COPY_CONTEXT | XENPROF_COPY_KERNEL_STACK | XENPROF_COPY_USER_STACK)
#define CYCLES .config = 0x30076, .period = 9999, .max_rate = 1
#define TIMER .source = XENPROF_SOURCE_TIMER, .nr_events = 1
#define COUNTER .source = XENPROF_SOURCE_COUNTERS, .nr_events = 1

static void from_guest(void)
{
	// Or the refusals below would be Linux's and not Xen's.
	verdict("a guest's hypercalls reach Xen",
	        xencall2(host.call, __HYPERVISOR_xen_version, XENVER_version, 0) < 0, 0);
	for (uint32_t cmd = 0; cmd <= XENPROF_OP_STAT; cmd++) {
		XP_AUTO_FREE char *what = xp_format("operation %u is refused from a guest", cmd);

		EXPECT(what, EPERM, .cmd = cmd);
	}
}

static void open_session(void)
{
	struct xenprof_op op = { .cmd = XENPROF_OP_OPEN, .u.open.pid = getpid() };

	while (xp_sampler_call(&host, &op))
		if (errno != EAGAIN)
			err(1, "cannot open a session");
	session = op.session;
	if (xenevtchn_bind_interdomain(xenevtchn_open(NULL, 0), DOMID_SELF, op.u.open.port) < 0)
		err(1, "cannot bind");
}

static int set_fields(struct xenprof_fields fields)
{
	struct xenprof_op op = { .session = session,
		                 SET_DOMAIN(0, EVERYTHING | XENPROF_COPY_WORDS, { ~0ULL }, 1) };

	return xp_sampler_call_into(&host, &op, &op.u.set_domain.fields, &fields, sizeof(fields));
}

/** Have Xen follow whatever dom0's per-CPU data holds, by fields that keep changing. */
static int set_wild_fields(void)
{
	int status = 0;

	srandom(1);
	for (int round = 0; round < 300; round++) {
		struct xenprof_fields fields = { .count = XENPROF_MAX_FIELDS,
			                         .flags = XENPROF_FIELDS_IP_FRAME,
			                         .user_ip = random() % XENPROF_MAX_WORDS,
			                         .user_stack_end = random() % XENPROF_MAX_WORDS,
			                         .kernel_root = random(),
			                         .user_sp.base = random() % XENPROF_MAX_WORDS };

		for (uint32_t i = 0; i < fields.count; i++)
			fields.fields[i] = (struct xenprof_field){
				.base = random() % 2 ? 0
				                     : random() % (XENPROF_FIRST_FIELD_WORD + i),
				.offset = random() % 0x30000,
			};
		if (fields.user_ip < XENPROF_MAX_WORDS - XENPROF_MAX_LASTING_WORDS)
			fields.lasting =
				XENPROF_MAX_WORDS - 1 - random() % XENPROF_MAX_LASTING_WORDS;
		for (size_t i = 0; fields.lasting && i < XENPROF_NR_KEYS; i++)
			fields.keys[i] = random() % fields.lasting;
		status |= set_fields(fields);
	}
	return status;
}

static void scribble(struct xenprof_ring_header *header)
{
	srandom(1);
	for (int i = 0; i < 200; i++) {
		for (size_t byte = 0; byte < sizeof(*header); byte++)
			((volatile uint8_t *)header)[byte] = random();
		header->sample_cons = header->capture_cons = i % 2 ? random() : random() % 8192;
		usleep(2000);
	}
}

static void from_dom0(void)
{
	xen_pfn_t frames[1 + 1 + 32] = { 0 };

	EXPECT("START with no session", ESRCH, START(TIMER));
	EXPECT("no room for run times", EINVAL, .cmd = XENPROF_OP_RUNSTATES);
	EXPECT("run times to a bad address", EFAULT, .cmd = XENPROF_OP_RUNSTATES,
	       .u.runstates = { .count = 4, .entries = 0xffff82d040200000 });
	EXPECT("too many frames", EINVAL, READ_FRAMES(.count = XENPROF_MAX_READ_FRAMES + 1));
	EXPECT("frames of Xen's own", EINVAL, READ_FRAMES(.domid = DOMID_XEN, .count = 1));
	EXPECT("frames of no domain", ESRCH, READ_FRAMES(.domid = 32000, .count = 1));
	EXPECT("a frame to a bad address", EFAULT,
	       READ_FRAMES(.count = 1, .frames = (uintptr_t)frames, .bytes = XEN_TEXT));
	EXPECT("a list of frames at a bad address", EFAULT,
	       READ_FRAMES(.count = 1, .frames = XEN_TEXT));
	EXPECT("too much code", EINVAL,
	       READ_TEXT(.address = XEN_TEXT, .size = XENPROF_MAX_READ_TEXT + 1));
	EXPECT("Xen's data as code", EINVAL, READ_TEXT(.address = 0xffff830000100000, .size = 8));
	EXPECT("code to a bad address", EFAULT,
	       READ_TEXT(.address = XEN_TEXT, .bytes = XEN_TEXT, .size = 8));
	open_session();
	EXPECT("a second OPEN", EBUSY, .cmd = XENPROF_OP_OPEN);
	EXPECT("an unknown operation", EOPNOTSUPP, .cmd = 99);
	EXPECT("STOP before START", EINVAL, .cmd = XENPROF_OP_STOP);
	EXPECT("an absent CPU", ENODEV, ADD_CPU(4096, 1, 1));
	EXPECT("a ring of 3 pages", EINVAL, ADD_CPU(0, 3, 1));
	EXPECT("a huge ring", EINVAL, ADD_CPU(0, 1, 1U << 31));
	EXPECT("frames to a bad address", EFAULT, ADD_CPU(1, 1, 1, 0, 8));
	EXPECT("another size for rings that are begun", EINVAL, ADD_CPU(1, 2, 1));
	EXPECT("an unknown source", EINVAL, START(.source = 9, .nr_events = 1));
	EXPECT("a timer of 1 ns", EINVAL,
	       START(TIMER, .events = { { .config = 0, .period = 1, .max_rate = 1 } }));
	EXPECT("a period of 1 event", EINVAL,
	       START(COUNTER, .events = { { .config = 0x30076, .period = 1, .max_rate = 1 } }));
	EXPECT("no limit on the rate", EINVAL,
	       START(COUNTER,
	             .events = { { .config = 0x30076, .period = 9999, .max_rate = ~0U } }));
	EXPECT("reserved event bits", EINVAL,
	       START(COUNTER, .events = { { .config = ~0ULL, .period = 9999, .max_rate = 1 } }));
	EXPECT("a counter past the bitmap", EINVAL,
	       START(COUNTER, .events = { { CYCLES, .counter = 64 } }));
	EXPECT("a counter that is not there", EINVAL,
	       START(COUNTER, .events = { { CYCLES, .counter = 40 } }));
	EXPECT("an unknown flag", EINVAL, START(COUNTER, .events = { { CYCLES, .flags = 64 } }));
	EXPECT("a pair at an odd counter", EINVAL,
	       START(COUNTER,
	             .events = { { CYCLES, .counter = 1, .flags = XENPROF_COUNTER_PAIR } }));
	EXPECT("two events on one counter", EINVAL,
	       START(.source = XENPROF_SOURCE_COUNTERS, .nr_events = 2,
	             .events = { { CYCLES }, { CYCLES } }));
	EXPECT("too many events", EINVAL, START(.source = XENPROF_SOURCE_COUNTERS, .nr_events = 5));
	EXPECT("a reserved domid", EINVAL, SET_DOMAIN(DOMID_IDLE));
	EXPECT("too many context pages", EINVAL, SET_DOMAIN(0, .nr_context_pages = 17));
	EXPECT("a context page that is not RAM", 0, SET_DOMAIN(0, EVERYTHING, { ~0ULL }, 1));
	EXPECT("fields at a bad address", EFAULT,
	       SET_DOMAIN(0, XENPROF_COPY_WORDS, .fields = XEN_TEXT));
	verdict("too many fields",
	        set_fields((struct xenprof_fields){ .count = XENPROF_MAX_FIELDS + 1 }), EINVAL);
	verdict("a field that follows itself",
	        set_fields((struct xenprof_fields){ .count = 1,
	                                            .fields[0].base = XENPROF_FIRST_FIELD_WORD }),
	        EINVAL);
	verdict("too many lasting words",
	        set_fields((struct xenprof_fields){ .count = XENPROF_MAX_LASTING_WORDS + 1,
	                                            .lasting = XENPROF_FIRST_FIELD_WORD }),
	        EINVAL);
	verdict("a key that is itself lasting",
	        set_fields((struct xenprof_fields){ .count = 1,
	                                            .lasting = XENPROF_FIRST_FIELD_WORD,
	                                            .keys[2] = XENPROF_FIRST_FIELD_WORD }),
	        EINVAL);
	verdict("a stack's end in no word",
	        set_fields((struct xenprof_fields){ .user_stack_end = XENPROF_FIRST_FIELD_WORD }),
	        EINVAL);

	struct xenprof_op add = { .session = session, ADD_CPU(0, 1, 32) };

	verdict("small rings",
	        xp_sampler_call_into(&host, &add, &add.u.add_cpu.frames, frames, sizeof(frames)),
	        0);
	EXPECT("the same CPU again", EEXIST, ADD_CPU(0, 1, 1));
	EXPECT("START", 0,
	       START(TIMER, .xen_stacks = 1, .user_stack_bytes = 4096,
	             .events = { { .config = 0, .period = 500000, .max_rate = 1 } }));
	EXPECT("START again", EINVAL,
	       START(TIMER, .events = { { .config = 0, .period = 500000, .max_rate = 1 } }));

	void *header = xenforeignmemory_map(xenforeignmemory_open(NULL, 0), DOMID_XEN,
	                                    PROT_READ | PROT_WRITE, 1, frames, NULL);

	if (!header)
		err(1, "cannot map the ring");
	verdict("wild fields, changed while sampling", set_wild_fields(), 0);
	scribble(header);
	EXPECT("STOP", 0, .cmd = XENPROF_OP_STOP);
	EXPECT("ADD_CPU after it", EINVAL, ADD_CPU(1, 1, 1));
	session++;
	EXPECT("another's CLOSE", ESRCH, .cmd = XENPROF_OP_CLOSE);
	session--;
	EXPECT("CLOSE with the ring scribbled on and still mapped", 0, .cmd = XENPROF_OP_CLOSE);
	scribble(header);
	EXPECT("STOP after CLOSE", ESRCH, .cmd = XENPROF_OP_STOP);
}

static void misuse_stat(void)
{
	struct xenprof_op op = { STAT(OPEN, .pid = getpid()) };
	xenevtchn_handle *channel;

	EXPECT("SYNC before OPEN", ESRCH, STAT(SYNC));
	if (xp_error_report(xp_sampler_open(&host, &op, &op.u.stat.port, &channel)))
		exit(1);
	session = op.session;
	EXPECT("a second OPEN of counts", EBUSY, STAT(OPEN));
	EXPECT("READ before START", EINVAL, STAT(READ, .count = 1000));
	EXPECT("room for too many vCPUs", E2BIG, STAT(RESERVE, .count = -1));
	EXPECT("too many events to count", EINVAL, STAT(START, .count = 5));
	EXPECT("counting on no counter", EINVAL, STAT(START, .count = 1, .events[0].counter = 63));
	EXPECT("START with no room", 0, STAT(START));
	EXPECT("a second START", EINVAL, STAT(START));
	op = (struct xenprof_op){ .session = session, STAT(SYNC) };
	printf("%s - what has no room is counted as lost\n",
	       !xp_sampler_call(&host, &op) && op.u.stat.lost ? "ok" : "not ok");
	EXPECT("room that comes late", 0, STAT(RESERVE, .count = 16));
	EXPECT("is taken up", 0, STAT(SYNC));
	EXPECT("counts to a bad address", EFAULT, STAT(READ, .count = 1000, .rows = XEN_TEXT));
	EXPECT("a cursor past the end", 0, STAT(READ, .count = 1000, .cursor = -1));
	EXPECT("forgetting a running domain", 0, STAT(FORGET, .domid = 0));
	EXPECT("forgetting Xen", EINVAL, STAT(FORGET, .domid = DOMID_IDLE));
	EXPECT("CLOSE of counts", 0, STAT(CLOSE));
	EXPECT("SYNC after CLOSE", ESRCH, STAT(SYNC));
}

int main(int argc, char **argv)
{
	host.call = xencall_open(NULL, 0);
	if (!host.call || argc != 2)
		errx(2, "usage, as root under Xen: misuse-sampler guest|dom0|stat");
	if (!strcmp(argv[1], "guest"))
		from_guest();
	else if (!strcmp(argv[1], "stat"))
		misuse_stat();
	else
		from_dom0();
	return 0;
}
