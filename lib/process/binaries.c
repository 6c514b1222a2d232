// SPDX-License-Identifier: GPL-3.0-or-later
// A cache of the providers' binaries. Each mapping remembers which one it holds.
#include "lib/process/binaries.h"

#include <malloc.h>

#include "lib/process/frame_ref.h"

#define MAX_BINARIES 256
// A binary that is in use is not closed to save memory, as reading it again costs far more.
#define IDLE_SAMPLES 2048
#define MAX_HEAP_BYTES (44 << 20)
#define RELEASE_INTERVAL_NS (500 * XP_NS_PER_MS)
// A user that lives on may have unloaded the file, or have run another program.
#define LINGERS_WITH_USER 10

struct xp_binaries {
	const struct xp_tasks *tasks;
	uint64_t samples;
	uint64_t released_ns, released_samples; // at the last look for files to let go
	size_t count;
	bool has_grown;
	XP_ARRAY(struct xp_binary *) slots; // NULL if free
};

struct xp_binaries *xp_binaries_new(const struct xp_tasks *tasks)
{
	struct xp_binaries *binaries = xp_alloc(1, sizeof(*binaries));

	binaries->tasks = tasks;
	return binaries;
}

static void close_binary(struct xp_binaries *binaries, struct xp_binary *binary)
{
	binaries->slots.items[binary->slot] = NULL;
	binaries->count--;
	xp_cfi_drop(&binary->cfi);
	xp_go_unwinder_clear(&binary->go);
	binary->ops->close(binary);
}

void xp_binaries_drop(struct xp_binaries **pointer)
{
	struct xp_binaries *binaries = XP_TAKE(*pointer);

	if (!binaries)
		return;
	for (size_t i = 0; i < binaries->slots.count; i++)
		if (binaries->slots.items[i])
			close_binary(binaries, binaries->slots.items[i]);
	free(binaries->slots.items);
	free(binaries);
}

static size_t heap_bytes(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static struct xp_binary *least_recently_used(const struct xp_binaries *binaries)
{
	struct xp_binary *oldest = NULL;

	for (size_t i = 0; i < binaries->slots.count; i++) {
		struct xp_binary *binary = binaries->slots.items[i];

		if (binary && (!oldest || binary->last_used < oldest->last_used))
			oldest = binary;
	}
	return oldest;
}

bool xp_binaries_trim(struct xp_binaries *binaries)
{
	const size_t before = binaries->count;

	if (++binaries->samples % IDLE_SAMPLES && !binaries->has_grown)
		return false;
	binaries->has_grown = false;
	while (binaries->count > MAX_BINARIES || heap_bytes() > MAX_HEAP_BYTES) {
		struct xp_binary *oldest = least_recently_used(binaries);

		if (!oldest || (binaries->count <= MAX_BINARIES &&
		                oldest->last_used + IDLE_SAMPLES > binaries->samples))
			break;
		close_binary(binaries, oldest);
	}
	return binaries->count < before;
}

static bool has_lingered(const struct xp_binaries *binaries, const struct xp_binary *binary,
                         uint64_t idle_ns)
{
	return binary->linger_ns && idle_ns >= binary->linger_ns &&
	       (idle_ns >= LINGERS_WITH_USER * binary->linger_ns ||
	        !xp_tasks_process_exists(binaries->tasks, binary->last_pid));
}

void xp_binaries_release(struct xp_binaries *binaries, uint64_t now_ns)
{
	if (now_ns - binaries->released_ns < RELEASE_INTERVAL_NS)
		return;
	for (size_t i = 0; i < binaries->slots.count; i++) {
		struct xp_binary *binary = binaries->slots.items[i];

		if (binary && binary->last_used >= binaries->released_samples)
			binary->used_ns = now_ns;
		else if (binary && has_lingered(binaries, binary, now_ns - binary->used_ns))
			close_binary(binaries, binary);
	}
	binaries->released_ns = now_ns;
	binaries->released_samples = binaries->samples + 1;
}

static struct xp_binary *use(const struct xp_binaries *binaries, const struct xp_process *process,
                             struct xp_binary *binary)
{
	binary->last_used = binaries->samples;
	binary->last_pid = process ? process->pid : 0;
	return binary;
}

static void add_binary(struct xp_binaries *binaries, struct xp_binary *binary)
{
	uint32_t slot = 0;

	while (slot < binaries->slots.count && binaries->slots.items[slot])
		slot++;
	if (slot == binaries->slots.count)
		XP_PUSH(&binaries->slots, NULL);
	binaries->slots.items[slot] = binary;
	binaries->count++;
	binaries->has_grown = true;
	binary->slot = slot;
	binary->id = xp_new_image_id();
}

/** A file comes first, as it has more names than the part of it that is loaded. */
static struct xp_binary *ask_providers(struct xp_binaries *binaries,
                                       const struct xp_process *process,
                                       const struct xp_region *mapping)
{
	const struct xp_files_provider *files = binaries->tasks->providers.files;
	const struct xp_memory_provider *memory = binaries->tasks->providers.memory;
	const struct xp_binary_query query = {
		.tasks = binaries->tasks,
		.process = process,
		.mapping = mapping,
		.open = binaries->slots.items,
		.nr_open = binaries->slots.count,
	};
	struct xp_binary *binary = files ? files->find_binary(files->context, &query) : NULL;

	return binary ?: memory->find_binary(memory->context, &query);
}

struct xp_binary *xp_binaries_open(struct xp_binaries *binaries, const struct xp_process *process,
                                   const struct xp_region *mapping)
{
	struct xp_binary *binary = ask_providers(binaries, process, mapping);

	if (!binary)
		return NULL;
	if (!binary->id)
		add_binary(binaries, binary);
	return use(binaries, process, binary);
}

static __attribute__((noinline)) struct xp_binary *attach_binary(struct xp_binaries *binaries,
                                                                 const struct xp_process *process,
                                                                 struct xp_region *mapping,
                                                                 uint64_t address)
{
	if (mapping->has_no_binary)
		return NULL;
	struct xp_binary *binary = xp_binaries_open(binaries, process, mapping);
	uint64_t linked;

	if (!binary) {
		// Forked processes share their mappings. If this one has gone, another may do
		// better.
		mapping->has_no_binary = xp_tasks_process_exists(binaries->tasks, process->pid);
		return NULL;
	}
	if (!binary->ops->address_of_offset(binary, address - mapping->start + mapping->offset,
	                                    &linked))
		return NULL;
	mapping->binary_slot = binary->slot;
	mapping->binary_id = binary->id;
	mapping->bias = address - linked;
	return binary;
}

struct xp_binary *xp_binaries_find(struct xp_binaries *binaries, const struct xp_process *process,
                                   struct xp_region *mapping, uint64_t address)
{
	struct xp_binary *binary = mapping->binary_slot < binaries->slots.count
	                                   ? binaries->slots.items[mapping->binary_slot]
	                                   : NULL;

	if (!binary || binary->id != mapping->binary_id)
		return attach_binary(binaries, process, mapping, address);
	return use(binaries, process, binary);
}

static bool copy_section(void *context, const char *name, uint8_t *bytes, struct xp_section *out)
{
	struct xp_binary *binary = context;

	return binary->ops->copy_section(binary, name, bytes, out);
}

static bool read_loaded(void *context, uint64_t address, void *bytes, size_t size)
{
	struct xp_binary *binary = context;

	return binary->ops->read(binary, address, bytes, size);
}

static void derive_row(void *context, bool is_caller, struct xp_cfi_row *row)
{
	struct xp_binary *binary = context;

	if (binary->ops->derive_row)
		binary->ops->derive_row(binary, is_caller, row);
}

static struct xp_section_source source_of(struct xp_binary *binary)
{
	return (struct xp_section_source){ .context = binary,
		                           .copy_section = copy_section,
		                           .read = read_loaded };
}

struct xp_cfi *xp_binary_cfi(struct xp_binary *binary)
{
	if (!binary->cfi)
		binary->cfi = xp_cfi_from_source(&(struct xp_cfi_source){
			.sections = source_of(binary), .derive = derive_row });
	return binary->cfi;
}

struct xp_go_table *xp_binary_go_table(struct xp_binary *binary)
{
	if (!binary->go.table) {
		const struct xp_section_source source = source_of(binary);

		binary->go.table = xp_go_table_new(&source);
	}
	return binary->go.table;
}

void xp_binary_name(struct xp_binary *binary, uint64_t address, struct xp_named_frame *out)
{
	struct xp_symbol symbol = { 0 };

	out->image = binary->path;
	out->build_id = binary->build_id;
	if (xp_go_table_lookup(xp_binary_go_table(binary), address, &symbol) ||
	    binary->ops->lookup(binary, address, &symbol))
		out->symbol = symbol.name;
	else if (!binary->is_64_bit ||
	         !xp_cfi_function(xp_binary_cfi(binary), address, &symbol.address))
		return;
	out->offset = address - symbol.address;
}
