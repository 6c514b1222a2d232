// SPDX-License-Identifier: GPL-3.0-or-later
// A snapshot has few of each CPU's registers, but enough for the stacks that it was stopped in.
#include "tests/unit/support/sealed_samples.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/guest/fields.h"
#include "lib/linux_process/namer.h"
#include "lib/linux_task/vma.h"

#define BATCH_FRAMES 4096
#define DAMAGE_BYTES 4
#define SAMPLE_NS (1000 * XP_NS_PER_S)

static void allow(struct xp_sealed_rig *rig, uint64_t frames)
{
	xp_guest_memory_refresh(rig->snapshot->guest.memory);
	xp_guest_memory_allow(rig->snapshot->guest.memory, frames);
}

/** Words of the same frame make loops, since a structure's neighbours are of its own kind. */
static void spoil(uint64_t *words, const uint8_t how[DAMAGE_BYTES])
{
	const size_t count = XP_PAGE_BYTES / 8, stride = 2 + how[1] / 4;

	for (size_t i = how[2] % stride; how[0] < 5 * 8 && i < count; i += stride) {
		const uint64_t values[5] = { 0, UINT64_MAX - how[3], words[(i + how[3]) % count],
			                     words[i] + 8UL * (int8_t)how[3],
			                     words[i] ^ 1ULL << how[3] % 64 };

		words[i] = values[how[0] % 5];
	}
}

static void read_damaged(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct xp_sealed_rig *rig = context;

	xp_snapshot_read(rig->snapshot, frames, count, bytes);
	for (size_t i = 0; i < count && rig->damage_size >= DAMAGE_BYTES; i++) {
		uint64_t words[XP_PAGE_BYTES / 8];

		memcpy(words, bytes + i * XP_PAGE_BYTES, XP_PAGE_BYTES);
		spoil(words, rig->damage);
		memcpy(bytes + i * XP_PAGE_BYTES, words, XP_PAGE_BYTES);
		rig->damage += DAMAGE_BYTES;
		rig->damage_size -= DAMAGE_BYTES;
	}
}

void xp_sealed_rig_reopen(struct xp_sealed_rig *rig)
{
	if (rig->namer)
		rig->namer->ops->close(rig->namer);
	rig->namer = NULL;
	allow(rig, UINT64_MAX);
	XP_AUTO(xp_error) error = xp_linux_namer_open(&rig->snapshot->guest, &rig->namer);
}

struct xp_sealed_rig *xp_sealed_rig_new(struct xp_snapshot *snapshot)
{
	XP_AUTO(xp_sealed_rig) rig = xp_alloc(1, sizeof(*rig));
	XP_AUTO(xp_btf) btf = NULL;
	struct xenprof_fields fields;

	rig->snapshot = snapshot;
	snapshot->now_ns = SAMPLE_NS;
	xp_guest_memory_drop(&snapshot->guest.memory);
	snapshot->guest.memory = xp_guest_memory_new(read_damaged, rig);
	allow(rig, UINT64_MAX);
	XP_AUTO(xp_error) error = xp_linux_kernel_open(&snapshot->guest, &rig->kernel, &btf);

	if (error)
		return NULL;
	if (xp_linux_reader_init(&rig->reader, &snapshot->guest, rig->kernel, btf))
		xp_task_fields_choose(&rig->reader, true, &rig->places, &fields);
	xp_sealed_rig_reopen(rig);
	return rig->namer ? XP_TAKE(rig) : NULL;
}

void xp_sealed_rig_drop(struct xp_sealed_rig **pointer)
{
	struct xp_sealed_rig *rig = XP_TAKE(*pointer);

	if (!rig)
		return;
	if (rig->namer)
		rig->namer->ops->close(rig->namer);
	xp_linux_kernel_drop(&rig->kernel);
	xp_snapshot_drop(&rig->snapshot);
	free(rig);
}

static void take(struct xp_sealed_rig *rig, const struct xp_stopped_vcpu *vcpu, bool has_words,
                 struct xp_sealed_sample *out)
{
	const struct xp_capture_request request = {
		.kernel_stack = true,
		.user_stack_bytes = XENPROF_MAX_USER_STACK_BYTES,
		.fields = has_words && rig->namer->fields.count ? &rig->namer->fields : NULL,
	};

	allow(rig, UINT64_MAX);
	xp_guest_capture(rig->reader.memory, vcpu, &request, &out->buffer);
	out->question = (struct xenprof_question){
		.time_ns = SAMPLE_NS,
		.ip = vcpu->regs[XENPROF_REG_IP],
		.address_space = vcpu->root * XP_PAGE_BYTES,
		.layer = vcpu->in_user ? XENPROF_LAYER_USER : XENPROF_LAYER_KERNEL,
	};
}

void xp_sealed_sample_cpu(struct xp_sealed_rig *rig, int cpu, bool has_words,
                          struct xp_sealed_sample *out)
{
	const struct xp_stopped_vcpu vcpu = xp_snapshot_vcpu(rig->snapshot, cpu);

	take(rig, &vcpu, has_words, out);
}

/** Below the padding that some kernels leave, they end in the user's stack segment. */
static uint64_t end_of_user_regs(const struct xp_linux_reader *reader, uint64_t task)
{
	const uint64_t top =
		xp_linux_word(reader, task, reader->at.task.stack) + XENPROF_KERNEL_STACK_BYTES;

	return xp_linux_word(reader, top, -8) == 0x2b ? top : top - 16;
}

/** Exchange a CPU's task, top of stack and mm with @values. */
static void exchange_current(struct xp_sealed_rig *rig, uint64_t per_cpu, uint64_t values[3])
{
	const struct xp_linux_layout *at = &rig->reader.at;
	const int64_t offsets[] = { at->per_cpu.current_task, at->per_cpu.top_of_stack,
		                    at->per_cpu.loaded_mm };

	for (size_t i = 0; i < XP_COUNT(offsets); i++) {
		void *place = xp_snapshot_at(rig->snapshot, 0, per_cpu + offsets[i]);
		const uint64_t value = values[i];

		memcpy(&values[i], place, sizeof(value));
		memcpy(place, &value, sizeof(value));
	}
}

void xp_sealed_sample_sleeper(struct xp_sealed_rig *rig, uint32_t pid, struct xp_sealed_sample *out)
{
	const struct xp_linux_reader *reader = &rig->reader;
	const struct xp_linux_layout *at = &reader->at;
	struct xp_stopped_vcpu vcpu = { .in_user = true,
		                        .per_cpu = rig->snapshot->cpus[XP_SNAPSHOT_IDLE].per_cpu };
	uint64_t address = xp_linux_kernel_symbol(rig->kernel, "init_task");
	struct xp_running_task task;

	allow(rig, UINT64_MAX);
	while (xp_running_task_read(reader, address, &task) && task.pid != pid)
		address = xp_linux_word(reader, address, at->task.tasks) - at->task.tasks;
	const uint64_t end = end_of_user_regs(reader, address);
	const uint64_t saved = end + at->user_regs.ip - 8UL * (xp_host_arch->nr_saved_regs + 1);

	for (int i = 0; i < xp_host_arch->nr_saved_regs; i++)
		vcpu.regs[xp_host_arch->saved_regs[i]] = xp_linux_word(reader, saved, 8L * i);
	vcpu.regs[XENPROF_REG_IP] = xp_linux_word(reader, end, at->user_regs.ip);
	vcpu.regs[XENPROF_REG_SP] = xp_linux_word(reader, end, at->user_regs.sp);
	vcpu.root = xp_mm_root(reader, &task);
	uint64_t values[] = { address, end, task.words[XP_TASK_MM] };

	exchange_current(rig, vcpu.per_cpu, values);
	take(rig, &vcpu, true, out);
	exchange_current(rig, vcpu.per_cpu, values);
}

struct xenprof_words *xp_sealed_words(const struct xp_sealed_rig *rig,
                                      struct xp_sealed_sample *sample)
{
	return (struct xenprof_words *)xp_capture_words(&sample->buffer.capture,
	                                                &rig->namer->fields);
}

uint64_t *xp_sealed_word(const struct xp_sealed_rig *rig, struct xp_sealed_sample *sample,
                         enum xp_task_word word)
{
	return &xp_sealed_words(rig, sample)->words[rig->places.index[word]];
}

void xp_sealed_begin_batch(struct xp_sealed_rig *rig)
{
	allow(rig, BATCH_FRAMES);
	rig->namer->ops->begin_batch(rig->namer);
}

const struct xp_description *xp_sealed_describe(struct xp_sealed_rig *rig,
                                                const struct xp_sealed_sample *sample)
{
	xp_sealed_begin_batch(rig);
	rig->namer->ops->describe(rig->namer, &sample->question, &sample->buffer.capture,
	                          &rig->description);
	return &rig->description;
}

void xp_sealed_describe_damaged(struct xp_sealed_rig *rig, const struct xp_sealed_sample *sample,
                                const uint8_t *damage, size_t size)
{
	XP_AUTO_FREE struct xp_sealed_sample *copy =
		memcpy(xp_alloc(1, sizeof(*copy)), sample, sizeof(*copy));
	const uint64_t round = ++rig->rounds;

	// Nothing that was learnt in earlier rounds is to spare the namer its reading.
	copy->question.time_ns += round * 10 * XP_NS_PER_S;
	if (xp_sealed_words(rig, copy)) {
		const uint64_t id = *xp_sealed_word(rig, copy, XP_TASK_MM_ID) += round << 20;
		const uint64_t mm = *xp_sealed_word(rig, copy, XP_TASK_MM);

		if (mm && round % 3)
			*(uint64_t *)xp_snapshot_at(rig->snapshot, 0,
			                            mm + rig->reader.at.mm.ctx_id) = id;
		*xp_sealed_word(rig, copy, XP_TASK_EXE_CTIME) += round << 32;
		*xp_sealed_word(rig, copy, XP_TASK_EXEC_VM) += round;
		*xp_sealed_word(rig, copy, XP_TASK_V1_SERIAL) += round;
	}
	rig->damage = damage;
	rig->damage_size = size;
	const struct xp_description *out = xp_sealed_describe(rig, copy);

	for (uint32_t i = 0; i < out->depth; i++)
		xp_frame_ref_name(&out->frames[i]);
	rig->damage_size = 0;
}

void xp_sealed_survey_damaged(struct xp_sealed_rig *rig, uint64_t task, const uint8_t *damage,
                              size_t size)
{
	struct xp_threads *threads = rig->namer->threads;
	uint8_t state;

	rig->damage = damage;
	rig->damage_size = size;
	xp_sealed_begin_batch(rig);
	threads->ops->count(threads, &(struct xp_run_queues){ 0 });
	for (int i = 0; i < 4; i++, task = threads->ops->next(threads)) {
		threads->ops->check(threads, &task, 1, &state);
		threads->ops->describe(threads, task, SAMPLE_NS, &rig->description);
		for (uint32_t k = 0; k < rig->description.depth; k++)
			xp_frame_ref_name(&rig->description.frames[k]);
	}
	rig->damage_size = 0;
}
