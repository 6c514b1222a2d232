// SPDX-License-Identifier: GPL-3.0-or-later
// Each name is an answer to no question, with one frame. A report applies it to its process.
#include "domu-agent/session/late_names.h"

#include "lib/process/map_lines.h"
#include "lib/util/intern.h"

#define MAX_PROCESSES 256
#define MAX_ADDRESSES (1 << 18) // over all of them

struct unnamed {
	struct xp_process process; // a copy, as the tasks start afresh when records are lost
	struct xp_intern addresses;
};

struct xp_late_names {
	struct xp_tasks *tasks;
	XP_ARRAY(struct unnamed) waiting;
	size_t nr_addresses;
};

static void note_miss(void *context, const struct xp_process *process, uint64_t address,
                      struct xp_time_bounds when)
{
	struct xp_late_names *names = context;
	size_t i = 0;

	while (i < names->waiting.count && names->waiting.items[i].process.pid != process->pid)
		i++;
	if (i == MAX_PROCESSES || names->nr_addresses == MAX_ADDRESSES)
		return;
	// Once it has gone, only a time at which it ran shows that a map is not an earlier
	// process's. Until the clock is set, a sample has no earliest time.
	const uint64_t ran = process->forked ?: when.earliest ?: when.latest;

	if (i == names->waiting.count)
		XP_PUSH(&names->waiting,
		        (struct unnamed){ .process = { .pid = process->pid, .forked = ran },
		                          .addresses.key_size = sizeof(address) });
	struct xp_intern *addresses = &names->waiting.items[i].addresses;
	const uint32_t known = addresses->count;

	names->nr_addresses += xp_intern(addresses, &address) > known;
}

struct xp_late_names *xp_late_names_new(struct xp_tasks *tasks)
{
	struct xp_late_names *names = xp_alloc(1, sizeof(*names));

	names->tasks = tasks;
	tasks->jits.on_miss = note_miss;
	tasks->jits.context = names;
	return names;
}

void xp_late_names_drop(struct xp_late_names **pointer)
{
	struct xp_late_names *names = XP_TAKE(*pointer);

	if (!names)
		return;
	names->tasks->jits.on_miss = NULL;
	for (size_t i = 0; i < names->waiting.count; i++)
		xp_intern_clear(&names->waiting.items[i].addresses);
	free(names->waiting.items);
	free(names);
}

static void name_range(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_region *symbol = ref->owner;

	out->layer = XENPROF_LAYER_USER;
	out->image = XP_IMAGE_LATE_NAME;
	out->symbol = symbol->name;
	out->offset = symbol->size;
}

static void send_names(const struct xp_files_provider *files, const struct unnamed *unnamed,
                       struct xp_answerer *answerer, struct xp_own_recording *recording)
{
	struct xp_jit_pool pool = { 0 };
	XP_AUTO(xp_jit) jit = xp_jit_new(&pool, files, &unnamed->process);
	struct xp_intern sent = { .key_size = sizeof(uint64_t) };
	struct xp_description name = { .has_thread = true,
		                       .pid = unnamed->process.pid,
		                       .tid = unnamed->process.pid,
		                       .serves = XENPROF_UNKNOWN,
		                       .depth = 1 };

	for (uint32_t id = 1; id <= unnamed->addresses.count; id++) {
		const uint64_t *address = xp_intern_key(&unnamed->addresses, id);
		// With these times, the map is read once.
		struct xp_region *symbol = xp_jit_find(jit, *address, xp_time_exactly(0), 1);
		const uint32_t known = sent.count;

		if (!symbol || xp_intern(&sent, &symbol->start) <= known)
			continue;
		name.frames[0] = (struct xp_frame_ref){ .address = symbol->start,
			                                .name = name_range,
			                                .owner = symbol };
		xp_description_answer(&name, 0, answerer);
		if (recording)
			xp_own_recording_add_names(recording, &name);
	}
	xp_intern_clear(&sent);
}

void xp_late_names_send(struct xp_late_names *names, bool is_last, struct xp_answerer *answerer,
                        struct xp_own_recording *recording)
{
	for (size_t i = names->waiting.count; i--;) {
		struct unnamed *unnamed = &names->waiting.items[i];

		if (!is_last && xp_tasks_process_exists(names->tasks, unnamed->process.pid))
			continue;
		send_names(names->tasks->providers.files, unnamed, answerer, recording);
		names->nr_addresses -= unnamed->addresses.count;
		xp_intern_clear(&unnamed->addresses);
		*unnamed = names->waiting.items[--names->waiting.count];
	}
}
