// SPDX-License-Identifier: GPL-3.0-or-later
// A real worker and its reader, on a snapshot.
#include "tests/unit/support/replay.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/guest/capture.h"

#define READ_BYTES 4096

struct snapshot_access {
	struct xp_guest_access base;
	struct xp_replay *replay;
};

static struct xp_replay *replay_of(struct xp_guest_access *access)
{
	return ((struct snapshot_access *)access)->replay;
}

static struct xp_error *read_cpu(struct xp_guest_access *access, struct xp_guest_cpu *out)
{
	struct xp_replay *replay = replay_of(access);

	replay->pauses++;
	*out = replay->snapshot->cpus[replay->cpu].state;
	return NULL;
}

static bool read_frames(struct xp_guest_access *access, const uint64_t *frames, size_t count,
                        uint8_t *bytes)
{
	struct xp_replay *replay = replay_of(access);
	// A copy, as several readers may be counting.
	struct xp_snapshot snapshot = { .ram = replay->snapshot->ram,
		                        .ram_bytes = replay->snapshot->ram_bytes };

	replay->reads++;
	replay->frames_read += count;
	xp_snapshot_read(&snapshot, frames, count, bytes);
	return true;
}

static uint64_t now(struct xp_guest_access *access)
{
	return xp_monotonic_ns() + replay_of(access)->later_ns;
}

struct xp_error *xp_replay_start(struct xp_replay *replay, struct xp_readers *readers, bool names)
{
	struct snapshot_access *access = xp_alloc(1, sizeof(*access));

	*access = (struct snapshot_access){
		.base = { .read_cpu = read_cpu, .read_frames = read_frames, .now = now },
		.replay = replay,
	};
	const struct xp_worker_orders orders = {
		.saved_frames = replay->saved_frames ?: XP_SAVED_FRAMES,
		.saved_cpu_ns = replay->saved_cpu_ns ?: XP_SAVED_CPU_NS,
		.names = names,
		.stacks = true,
	};

	XP_TRY(xp_reader_start(readers, &access->base, orders, &replay->channel, &replay->reader));
	fcntl(replay->channel, F_SETFL, 0);
	return NULL;
}

static void keep(struct xp_replay *replay, const struct xp_message *message)
{
	const size_t head = message->type == XENPROF_MSG_LOOKED ? sizeof(replay->result) : 0;

	if (message->type == XENPROF_MSG_STRING) {
		char *line = xp_wire_reserve(&replay->strings, message->size + 1);

		*(char *)mempcpy(line, message->body, message->size) = '\n';
		xp_wire_commit(&replay->strings, message->size + 1);
	}
	if (head)
		replay->result = *(const struct xp_look_result *)message->body;
	if (head || message->type == XENPROF_MSG_NOTE)
		snprintf(replay->note, sizeof(replay->note), "%.*s", (int)(message->size - head),
		         (const char *)message->body + head);
}

struct xp_message xp_replay_await(struct xp_replay *replay, uint32_t type)
{
	for (struct xp_message message;;) {
		XP_AUTO(xp_error)
		error = xp_wire_take(&replay->in, XENPROF_MAX_ANSWER_BYTES, &message);

		if (!error && message.body) {
			keep(replay, &message);
			if (message.type == type)
				return message;
			continue;
		}
		const ssize_t size =
			read(replay->channel, xp_wire_reserve(&replay->in, READ_BYTES), READ_BYTES);

		if (error || size <= 0)
			return (struct xp_message){ 0 };
		xp_wire_commit(&replay->in, size);
	}
}

struct xp_message xp_replay_ask(struct xp_replay *replay, int cpu)
{
	static struct xp_capture_buffer buffer;
	const struct xp_stopped_vcpu vcpu = xp_snapshot_vcpu(replay->snapshot, cpu);
	const struct xenprof_question question = {
		.time_ns = xp_monotonic_ns() + replay->later_ns,
		.ip = vcpu.regs[XENPROF_REG_IP],
		.address_space = vcpu.root * XP_PAGE_BYTES,
		.layer = vcpu.in_user ? XENPROF_LAYER_USER : XENPROF_LAYER_KERNEL,
	};
	struct xp_wire out = { 0 };

	xp_guest_capture(
		replay->snapshot->guest.memory, &vcpu,
		&(struct xp_capture_request){ .kernel_stack = true,
	                                      .user_stack_bytes = XENPROF_MAX_USER_STACK_BYTES,
	                                      .fields = &replay->result.fields },
		&buffer);
	xp_wire_put(&out, XENPROF_MSG_SAMPLE, &question, sizeof(question), &buffer,
	            buffer.capture.size);
	send(replay->channel, xp_wire_data(&out), xp_wire_size(&out), MSG_NOSIGNAL);
	xp_wire_clear(&out);
	return xp_replay_await(replay, XENPROF_MSG_ANSWER);
}

void xp_replay_end(struct xp_replay *replay)
{
	xp_reader_end(XP_TAKE(replay->reader));
	xp_close(&replay->channel);
	xp_wire_clear(&replay->in);
	xp_wire_clear(&replay->strings);
}
