// SPDX-License-Identifier: GPL-3.0-or-later
// Which of the ways to find a mapping may be believed, and when a known one is read again.
#include "lib/linux_process/address_spaces.h"

#include <string.h>

#include "lib/arch/registry.h"
#include "lib/linux_process/programs.h"
#include "lib/linux_process/resident_maps.h"
#include "lib/linux_task/vma.h"
#include "lib/util/hash.h"

#define MAX_SPACES 512
#define MAX_MAPPINGS 512          // of one process
#define MAX_BYTES_ADDED (2 << 20) // then all mappings are forgotten
#define BYTES_PER_MAPPING 128
#define MAX_RELATIVES 32 // searched for mappings to inherit
#define MISS_BITS 8
#define MISS_NS XP_NS_PER_S
#define MAX_UNSTABLE_RANGES 4
#define UNSTABLE_NS (2 * XP_NS_PER_S)
#define YOUNG_SAMPLES 256
#define RECHECK_SAMPLES 1024
#define NO_TLB_GEN UINT64_MAX
#define PAGE_CHECKS_PER_BATCH 64

/** Where one file has lately replaced another. Only a sample's own page counts there. */
struct unstable_range {
	uint64_t start, end, until;
	uint64_t inode; // the last one seen
};

/** One mm, and so one program in one process. */
struct space {
	struct xp_process process;
	uint64_t id;
	uint64_t origin; // the same after a fork
	bool is_gone;
	uint32_t batch; // that of its last sample
	uint32_t age;   // in samples, up to YOUNG_SAMPLES
	// The mappings are right for samples with these words.
	uint64_t exec_vm, tlb_gen;
	uint32_t samples,
		patience; // since they were last read, and how many to wait after a change
	struct unstable_range unstable[MAX_UNSTABLE_RANGES];
	uint64_t unstable_until; // the latest of them
	UT_hash_handle hh;
};

struct xp_address_spaces {
	const struct xp_linux_reader *reader;
	struct xp_resident_files *files;
	struct xp_memory_provider memory;
	struct xp_resident_maps maps;
	struct xp_files_provider map_files;
	struct xp_tasks tasks; // for its providers
	struct xp_binaries *binaries;
	struct xp_mapping_finder *finder;
	struct xp_programs programs;
	struct space *by_id; // least recently used first
	size_t bytes_added;
	uint32_t page_checks, batch;
	struct {
		uint64_t key, until;
	} misses[1 << MISS_BITS];

	// The sample being described.
	const struct xp_running_task *task;
	struct space *space;
	uint64_t time, user_ip;
};

/** The unstable range that touches the addresses from @start to @end, or NULL. */
static struct unstable_range *find_unstable(const struct xp_address_spaces *spaces, uint64_t start,
                                            uint64_t end)
{
	struct unstable_range *ranges = spaces->space->unstable;

	for (struct unstable_range *range = ranges; range < ranges + MAX_UNSTABLE_RANGES; range++)
		if (spaces->time < range->until && start < range->end && end > range->start)
			return range;
	return NULL;
}

static bool is_unstable(const struct xp_address_spaces *spaces, uint64_t address)
{
	return find_unstable(spaces, address, address + 1);
}

static struct unstable_range *add_unstable(struct xp_address_spaces *spaces,
                                           const struct xp_mapping *mapping)
{
	struct space *space = spaces->space;
	struct unstable_range *range = find_unstable(spaces, mapping->start, mapping->end);

	// With none free, the last takes in more.
	for (size_t i = 0; !range; i++)
		if (spaces->time >= space->unstable[i].until || i == MAX_UNSTABLE_RANGES - 1)
			range = &space->unstable[i];
	const bool is_more = spaces->time < range->until;

	range->start = is_more ? XP_MIN(range->start, mapping->start) : mapping->start;
	range->end = is_more ? XP_MAX(range->end, mapping->end) : mapping->end;
	range->until = spaces->time + UNSTABLE_NS;
	space->unstable_until = XP_MAX(space->unstable_until, range->until);
	return range;
}

/** Whether @address is on the page whose frame came with the sample. */
static bool is_on_sampled_page(const struct xp_address_spaces *spaces, uint64_t address)
{
	return spaces->task->ip_frame && address / XP_PAGE_BYTES == spaces->user_ip / XP_PAGE_BYTES;
}

/** With nothing left to read with, a live process looks gone too. */
static void note_gone(struct xp_address_spaces *spaces)
{
	spaces->space->is_gone |= xp_guest_memory_allowance(spaces->reader->memory) > 1;
}

static bool is_alive(struct xp_address_spaces *spaces)
{
	if (!spaces->space->is_gone && xp_mm_was_alive(spaces->reader, spaces->task))
		return true;
	note_gone(spaces);
	return false;
}

static uint64_t origin_of(const struct xp_running_task *task)
{
	const uint64_t *words = task->words;

	return xp_hash_mix(xp_hash_mix(words[XP_TASK_EXE_INODE], words[XP_TASK_START_CODE]),
	                   xp_hash_mix(words[XP_TASK_START_STACK], words[XP_TASK_MMAP_BASE]));
}

/** A child that ended with no exec had its parent's code, unless one of them loaded more. */
static bool find_twin(struct xp_address_spaces *spaces, struct xp_running_task *parent)
{
	const struct xp_linux_reader *reader = spaces->reader;
	const uint64_t *words = spaces->task->words;
	const uint64_t mm = xp_linux_word(reader, words[XP_TASK_PARENT], reader->at.task.mm);

	return mm &&
	       xp_linux_word(reader, mm, reader->at.mm.start_stack) == words[XP_TASK_START_STACK] &&
	       xp_running_task_read(reader, words[XP_TASK_PARENT], parent) &&
	       origin_of(parent) == origin_of(spaces->task) &&
	       parent->words[XP_TASK_EXEC_VM] == words[XP_TASK_EXEC_VM];
}

static bool find_by_vma(struct xp_address_spaces *spaces, uint64_t address, struct xp_mapping *out)
{
	struct space *space = spaces->space;
	const struct xp_running_task *task = spaces->task;
	struct xp_running_task parent;
	uint64_t tlb_gen;

	if (!is_alive(spaces)) {
		if (!find_twin(spaces, &parent))
			return false;
		task = &parent;
	}
	if (!xp_mapping_of_vma(spaces->finder, task, address, out))
		return false;
	if (!xp_mm_is_alive(spaces->reader, task, &tlb_gen)) {
		note_gone(spaces);
		return false;
	}
	if (space->is_gone || tlb_gen != space->tlb_gen)
		space->tlb_gen = NO_TLB_GEN;
	if (!out->inode || !is_on_sampled_page(spaces, address) ||
	    xp_mapping_check_page(spaces->finder, out, address, spaces->task->ip_frame, true) !=
	            XP_PAGE_DIFFERS)
		return true;
	add_unstable(spaces, out);
	return false;
}

static bool find_in_unstable(struct xp_address_spaces *spaces, uint64_t address,
                             struct xp_mapping *out)
{
	struct unstable_range *range = find_unstable(spaces, address, address + 1);

	if (!is_on_sampled_page(spaces, address) ||
	    !xp_mapping_of_page(spaces->finder, spaces->task, address, out))
		return false;
	if (out->inode != range->inode || out->start < range->start || out->end > range->end)
		add_unstable(spaces, out)->inode = out->inode;
	return true;
}

/** An address that was not found is not looked for again at once. */
static bool find_by_reading(struct xp_address_spaces *spaces, uint64_t address,
                            struct xp_mapping *out)
{
	const struct xp_running_task *task = spaces->task;
	const bool has_page = is_on_sampled_page(spaces, address);
	const uint64_t key =
		xp_hash_mix(xp_hash_mix(spaces->space->id, task->words[XP_TASK_EXEC_VM]),
	                    address / XP_PAGE_BYTES * 2 + has_page);
	const uint32_t slot = xp_hash_address(key, MISS_BITS);

	if (spaces->misses[slot].key == key && spaces->time < spaces->misses[slot].until)
		return false;
	if (find_by_vma(spaces, address, out) ||
	    (xp_is_in_program(task, address) && xp_mapping_of_program(spaces->finder, task, out) &&
	     address < out->end) ||
	    (has_page && !is_unstable(spaces, address) &&
	     xp_mapping_of_page(spaces->finder, task, address, out))) {
		xp_programs_learn(&spaces->programs, task, address, out);
		return true;
	}
	spaces->misses[slot].key = key;
	spaces->misses[slot].until = spaces->time + MISS_NS;
	return false;
}

static bool find(struct xp_address_spaces *spaces, uint64_t address, struct xp_mapping *out)
{
	const struct xp_running_task *task = spaces->task;

	if (xp_mapping_of_vdso(spaces->finder, task, address, out))
		return true;
	if (is_unstable(spaces, address))
		return find_in_unstable(spaces, address, out);
	const bool is_recalled = xp_programs_recall(&spaces->programs, task, address, out);

	if (is_recalled && (xp_is_in_program(task, address) ||
	                    (is_on_sampled_page(spaces, address) &&
	                     xp_mapping_check_page(spaces->finder, out, address, task->ip_frame,
	                                           false) == XP_PAGE_AGREES)))
		return true;
	if (find_by_reading(spaces, address, out))
		return true;
	if (is_unstable(spaces, address))
		return find_in_unstable(spaces, address, out);
	// A library elsewhere, or another one, would hardly have a known frame at this very byte.
	return spaces->space->is_gone &&
	       xp_programs_recall(&spaces->programs, task, address, out) &&
	       xp_mapping_knows_frame(spaces->finder, out, address);
}

static struct xp_region *find_mapping(void *context, struct xp_process *process, uint64_t address)
{
	struct xp_address_spaces *spaces = context;
	struct xp_mapping mapping;

	if (address >= xp_host_arch->kernel_space || !find(spaces, address, &mapping))
		return NULL;
	const uint64_t start = mapping.start;

	xp_regions_gap(process->mappings, address, &mapping.start, &mapping.end);
	if (mapping.start > address || mapping.end <= address)
		return NULL;
	mapping.offset += mapping.start - start;
	xp_mapping_put(&process->mappings, 0, &mapping);
	spaces->bytes_added += BYTES_PER_MAPPING + strlen(mapping.name);
	return xp_regions_find(process->mappings, address, xp_time_exactly(spaces->time));
}

static struct xp_binary *find_binary(void *context, const struct xp_binary_query *query)
{
	struct xp_address_spaces *spaces = context;
	const struct xp_region *mapping = query->mapping;

	if (!mapping->inode && *mapping->name && mapping->start > UINT32_MAX)
		return xp_binary_of_vdso(spaces->finder, spaces->task, query);
	struct xp_binary *binary = xp_resident_find(spaces->files, query, 0);

	// Whether the process lives takes a request, and each new one would ask.
	if (!query->process || (binary && !xp_resident_needs_process(binary)) || !is_alive(spaces))
		return binary;
	return xp_resident_find(spaces->files, query, xp_mm_root(spaces->reader, spaces->task));
}

/** Files are found with or without their process, so to ask again would be no use. */
static bool process_exists(void *context, uint32_t pid)
{
	(void)context;
	(void)pid;
	return true;
}

struct xp_address_spaces *xp_address_spaces_new(const struct xp_linux_reader *reader,
                                                struct xp_resident_files *files)
{
	struct xp_address_spaces *spaces = xp_alloc(1, sizeof(*spaces));

	spaces->reader = reader;
	spaces->files = files;
	spaces->memory = (struct xp_memory_provider){ .context = spaces,
		                                      .process_exists = process_exists,
		                                      .find_binary = find_binary,
		                                      .find_mapping = find_mapping };
	spaces->maps = (struct xp_resident_maps){ .reader = reader,
		                                  .files = files,
		                                  .task = &spaces->task };
	spaces->map_files = xp_resident_maps_provider(&spaces->maps);
	spaces->tasks.providers =
		(struct xp_providers){ .memory = &spaces->memory, .files = &spaces->map_files };
	spaces->binaries = xp_binaries_new(&spaces->tasks);
	spaces->finder = xp_mapping_finder_new(reader, files, spaces->binaries);
	return spaces;
}

static void drop_oldest(struct xp_address_spaces *spaces)
{
	struct space *space = spaces->by_id;

	HASH_DEL(spaces->by_id, space);
	xp_regions_drop(&space->process.mappings);
	xp_jit_drop(&space->process.jit);
	free(space);
}

void xp_address_spaces_drop(struct xp_address_spaces **pointer)
{
	struct xp_address_spaces *spaces = XP_TAKE(*pointer);

	if (!spaces)
		return;
	while (spaces->by_id)
		drop_oldest(spaces);
	xp_programs_clear(&spaces->programs);
	xp_mapping_finder_drop(&spaces->finder);
	xp_binaries_drop(&spaces->binaries);
	free(spaces);
}

void xp_address_spaces_begin_batch(struct xp_address_spaces *spaces)
{
	spaces->page_checks = 0;
	spaces->batch++;
}

/** Take the mappings of a parent or sibling. @space is the newest. */
static void inherit(struct space *space)
{
	const struct space *other = space->hh.prev;

	for (int i = 0; other && i < MAX_RELATIVES; i++, other = other->hh.prev) {
		if (other->origin != space->origin || other->exec_vm != space->exec_vm ||
		    other->unstable_until || !other->process.mappings)
			continue;
		space->process.mappings = xp_regions_share(other->process.mappings);
		space->tlb_gen = NO_TLB_GEN;
		return;
	}
}

static struct space *find_space(struct xp_address_spaces *spaces,
                                const struct xp_running_task *task)
{
	const uint64_t id = task->words[XP_TASK_MM_ID];
	struct space *space;

	HASH_FIND(hh, spaces->by_id, &id, sizeof(id), space);
	if (space && space->hh.next) {
		HASH_DEL(spaces->by_id, space);
		HASH_ADD(hh, spaces->by_id, id, sizeof(id), space);
	}
	if (space)
		return space;
	if (HASH_COUNT(spaces->by_id) == MAX_SPACES)
		drop_oldest(spaces);
	space = xp_alloc(1, sizeof(*space));
	*space = (struct space){ .process.pid = task->pid,
		                 .id = id,
		                 .origin = origin_of(task),
		                 .exec_vm = task->words[XP_TASK_EXEC_VM],
		                 .tlb_gen = task->words[XP_TASK_TLB_GEN] };
	HASH_ADD(hh, spaces->by_id, id, sizeof(id), space);
	inherit(space);
	return space;
}

static void forget(struct space *space, uint64_t start, uint64_t end)
{
	xp_regions_remove(&space->process.mappings, start, end - start, 0);
}

static void forget_unstable(struct xp_address_spaces *spaces)
{
	const struct unstable_range *ranges = spaces->space->unstable;

	for (const struct unstable_range *range = ranges; range < ranges + MAX_UNSTABLE_RANGES;
	     range++)
		if (spaces->time < range->until)
			forget(spaces->space, range->start, range->end);
}

/** Read the known mappings again, and forget those that have gone. */
static void recheck(struct xp_address_spaces *spaces)
{
	struct space *space = spaces->space;
	const uint64_t tlb_gen = xp_linux_word(spaces->reader, spaces->task->words[XP_TASK_MM],
	                                       spaces->reader->at.mm.tlb_gen);
	XP_AUTO(xp_regions) before = xp_regions_share(space->process.mappings);
	struct xp_mapping known, now;
	uint64_t tlb_gen_after;

	for (size_t i = 0; i < xp_regions_count(before); i++) {
		if (!xp_mapping_get(before, 0, xp_regions_start(before, i), &known) ||
		    xp_is_in_program(spaces->task, known.end - XP_PAGE_BYTES) ||
		    (xp_mapping_of_vma(spaces->finder, spaces->task, known.start, &now) &&
		     xp_mappings_agree(&known, &now)))
			continue;
		if (!xp_mm_is_alive(spaces->reader, spaces->task, &tlb_gen_after)) {
			note_gone(spaces);
			return;
		}
		forget(space, known.start, known.end);
		if (known.inode)
			add_unstable(spaces, &known);
	}
	space->tlb_gen = tlb_gen;
}

/** Notice from the sample's words alone that the mappings may have changed. */
static void notice_changes(struct xp_address_spaces *spaces)
{
	const struct xp_running_task *task = spaces->task;
	struct space *space = spaces->space;
	struct xp_mapping mapping;

	// No code has been unmapped, and what is new will be looked for.
	if (task->words[XP_TASK_TLB_GEN] == space->tlb_gen) {
		space->exec_vm = task->words[XP_TASK_EXEC_VM];
		return;
	}
	// A JIT may change exec_vm all the time, so each change is heeded later than the last.
	const bool has_other_code = task->words[XP_TASK_EXEC_VM] != space->exec_vm;

	if (++space->samples > (has_other_code ? space->patience : RECHECK_SAMPLES)) {
		space->samples = 0;
		space->patience =
			has_other_code ? XP_MIN(2 * space->patience + 1, RECHECK_SAMPLES) : 0;
		space->exec_vm = task->words[XP_TASK_EXEC_VM];
		if (space->process.mappings && is_alive(spaces))
			recheck(spaces);
	}
	if (!task->ip_frame || xp_is_in_program(task, spaces->user_ip) ||
	    !xp_mapping_get(space->process.mappings, 0, spaces->user_ip, &mapping) ||
	    !mapping.inode ||
	    xp_mapping_knows_page(spaces->finder, &mapping, spaces->user_ip, task->ip_frame) ||
	    spaces->page_checks++ >= PAGE_CHECKS_PER_BATCH)
		return;
	if (xp_mapping_check_page(spaces->finder, &mapping, spaces->user_ip, task->ip_frame,
	                          true) == XP_PAGE_DIFFERS) {
		add_unstable(spaces, &mapping);
		forget_unstable(spaces);
	}
}

/** The last sample's frames point into its mappings, so nothing is forgotten before the next. */
static void tidy(struct xp_address_spaces *spaces)
{
	struct space *last = spaces->space;

	if (last && spaces->time < last->unstable_until)
		forget_unstable(spaces);
	if (last && xp_regions_count(last->process.mappings) > MAX_MAPPINGS)
		xp_regions_drop(&last->process.mappings);
	spaces->space = NULL;
	if (spaces->bytes_added > MAX_BYTES_ADDED) {
		for (struct space *space = spaces->by_id; space; space = space->hh.next)
			xp_regions_drop(&space->process.mappings);
		xp_programs_clear(&spaces->programs);
		spaces->bytes_added = 0;
	}
	xp_binaries_trim(spaces->binaries);
}

static uint64_t user_ip_of(const struct xp_running_task *task,
                           const struct xenprof_question *question,
                           const struct xenprof_capture *capture)
{
	if (!capture)
		return question->ip;
	return capture->flags & XENPROF_CAPTURE_USER_MODE ? capture->regs[XENPROF_REG_IP]
	                                                  : task->words[XP_TASK_USER_IP];
}

void xp_address_spaces_join(struct xp_address_spaces *spaces, const struct xp_running_task *task,
                            struct xp_join *join, const struct xenprof_question *question,
                            const struct xenprof_capture *capture, struct xp_description *out)
{
	tidy(spaces);
	spaces->task = task;
	spaces->time = question->time_ns;
	if (spaces->files && task && !task->is_kernel && task->words[XP_TASK_MM_ID]) {
		spaces->space = find_space(spaces, task);
		// An exec fills in its words one by one.
		spaces->space->origin = origin_of(task);
		spaces->user_ip = user_ip_of(task, question, capture);
		notice_changes(spaces);
		// One reading of a perf map serves a batch, whose samples all came before it.
		if (spaces->space->batch != spaces->batch && spaces->space->process.jit)
			xp_jit_expire(spaces->space->process.jit);
		spaces->space->batch = spaces->batch;
	}
	struct space *space = spaces->space;

	join->user = (struct xp_user_context){ .tasks = &spaces->tasks,
		                               .binaries = spaces->binaries,
		                               .process = space ? &space->process : NULL,
		                               .when = xp_time_exactly(spaces->time),
		                               .now = UINT64_MAX };
	xp_join_frames(join, question, capture, out);
	if (space)
		xp_resident_check_callers(spaces->files, out);
	// Processes that end too soon to be read are young too.
	if (space && space->age < YOUNG_SAMPLES) {
		space->age++;
		xp_mapping_learn_frames(spaces->finder, out);
	}
}

bool xp_address_spaces_had_code(const struct xp_address_spaces *spaces, uint64_t address)
{
	return !spaces->files ||
	       (spaces->space && xp_regions_find(spaces->space->process.mappings, address,
	                                         xp_time_exactly(spaces->time)));
}
