// SPDX-License-Identifier: GPL-3.0-or-later
// A PV guest with no operating system, so that every wait of its vCPU is one that it planned.
// Its command line is one of these, and it prints one line when it is done:
//   spin
//   sleep COUNT FIRST_US   then up to 10 ms each; prints the median and the most that it woke late
//   yield COUNT MOST_LOOPS works and yields, and prints the ns that it ran, and that passed;
//                          and does the same again after each pause
// build: -O2 -fno-pie -no-pie -static -nostdlib -ffreestanding -fno-stack-protector
// build: -mno-red-zone -mgeneral-regs-only
#include <stdint.h>

#include <xen/xen.h>

#include <xen/event_channel.h>
#include <xen/io/console.h>
#include <xen/sched.h>
#include <xen/vcpu.h>

#include "xen-notes.h"

#define PAGE_BYTES 4096
#define WRITABLE_PAGE 7
#define MOST_SLEEPS 1000
#define NAP_NS 100000000
#define PAUSE_NS 1000000000

__asm__(".pushsection .text\n"
        "	.globl _start\n"
        "_start:	lea stack + 8192(%rip), %rsp\n"
        "	mov %rsi, %rdi\n"
        "	call waiter_main\n"
        ".popsection\n"
        ".lcomm stack, 8192\n");

void waiter_main(const struct start_info *start);

static volatile union {
	struct shared_info info;
	struct xencons_interface console;
	char page[PAGE_BYTES];
} __attribute__((aligned(PAGE_BYTES))) shared, ring;

static void hypercall(long number, long first, long second, long third)
{
	__asm__ volatile("syscall"
	                 : "+a"(number), "+D"(first), "+S"(second), "+d"(third)
	                 :
	                 : "rcx", "r11", "r10", "r8", "memory");
}

static void map(volatile void *page, uint64_t machine_address)
{
	hypercall(__HYPERVISOR_update_va_mapping, (long)page, (long)machine_address | WRITABLE_PAGE,
	          UVMF_INVLPG);
}

static uint64_t now_ns(void)
{
	const volatile struct vcpu_time_info *clock = &shared.info.vcpu_info[0].time;

	for (;;) {
		const uint32_t version = clock->version;
		uint64_t ticks = __builtin_ia32_rdtsc() - clock->tsc_timestamp;

		ticks = clock->tsc_shift < 0 ? ticks >> -clock->tsc_shift
		                             : ticks << clock->tsc_shift;
		const uint64_t ns =
			clock->system_time + ((__uint128_t)ticks * clock->tsc_to_system_mul >> 32);

		if (version == clock->version && version % 2 == 0)
			return ns;
	}
}

static void sleep_until(uint64_t deadline_ns)
{
	struct sched_poll poll = { .timeout = deadline_ns };

	do
		hypercall(__HYPERVISOR_sched_op, SCHEDOP_poll, (long)&poll, 0);
	while (now_ns() < deadline_ns);
}

static uint64_t next_number(const int8_t **text)
{
	uint64_t number = 0;

	while (**text && (**text < '0' || **text > '9'))
		++*text;
	while (**text >= '0' && **text <= '9')
		number = 10 * number + *(*text)++ - '0';
	return number;
}

static void print(uint64_t number, char after)
{
	uint64_t unit = 1;

	while (number / unit >= 10)
		unit *= 10;
	for (; unit; unit /= 10)
		ring.console.out[ring.console.out_prod++] = (char)('0' + number / unit % 10);
	ring.console.out[ring.console.out_prod++] = after;
}

static uint64_t random_state = 1;

static uint64_t random_below(uint64_t limit)
{
	random_state = random_state * 6364136223846793005 + 1442695040888963407;
	return (random_state >> 32) * limit >> 32;
}

static void sleep_often(uint64_t count, uint64_t first_us)
{
	static uint64_t sorted_us[MOST_SLEEPS];

	for (uint64_t i = 0; i < count; i++) {
		const uint64_t due_ns =
			now_ns() + 1000 * (i ? 1000 + random_below(9000) : first_us);
		uint64_t at = i;

		sleep_until(due_ns);
		const uint64_t late_us = (now_ns() - due_ns) / 1000;

		for (; at && sorted_us[at - 1] > late_us; at--)
			sorted_us[at] = sorted_us[at - 1];
		sorted_us[at] = late_us;
	}
	print(sorted_us[(count - 1) / 2], ' ');
	print(sorted_us[count - 1], '\n');
}

static uint64_t running_ns(void)
{
	struct vcpu_runstate_info state = { 0 };

	hypercall(__HYPERVISOR_vcpu_op, VCPUOP_get_runstate_info, 0, (long)&state);
	return state.time[RUNSTATE_running];
}

/** Mostly short, as real stints are. */
static void yield_often(uint64_t count, uint64_t most_loops)
{
	while (count--) {
		for (uint64_t i = random_below(most_loops >> random_below(6)); i; i--)
			__asm__ volatile("");
		hypercall(__HYPERVISOR_sched_op, SCHEDOP_yield, 0, 0);
	}
}

/** The rounds before and after keep the host as busy as it is in those that are timed. */
static void time_yields(uint64_t count, uint64_t most_loops)
{
	random_state = 1;
	yield_often(count / 2, most_loops);
	const uint64_t start_ns = now_ns(), ran_ns = running_ns();

	yield_often(count, most_loops);
	print(running_ns() - ran_ns, ' ');
	print(now_ns() - start_ns, '\n');
	yield_often(count / 4, most_loops);
}

static void await_pause(void)
{
	uint64_t due_ns;

	do {
		due_ns = now_ns() + NAP_NS;
		sleep_until(due_ns);
	} while (now_ns() < due_ns + PAUSE_NS);
}

void waiter_main(const struct start_info *start)
{
	struct evtchn_send send = { .port = start->console.domU.evtchn };
	const int8_t *text = start->cmd_line;
	const uint64_t count = next_number(&text), first = next_number(&text);

	map(&shared, start->shared_info);
	map(&ring, start->console.domU.mfn * PAGE_BYTES);
	if (!count)
		for (;;)
			__asm__ volatile("");
	while (start->cmd_line[0] == 'y') {
		time_yields(count, first);
		hypercall(__HYPERVISOR_event_channel_op, EVTCHNOP_send, (long)&send, 0);
		await_pause();
	}
	sleep_often(count < MOST_SLEEPS ? count : MOST_SLEEPS, first);
	hypercall(__HYPERVISOR_event_channel_op, EVTCHNOP_send, (long)&send, 0);
	// Asleep, it would be woken by the console's reply, and that wait would not be planned.
	hypercall(__HYPERVISOR_vcpu_op, VCPUOP_down, 0, 0);
}
