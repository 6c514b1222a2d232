// SPDX-License-Identifier: GPL-3.0-or-later
// Locating and unwinding a process's own frames: files by CFI, generated code by frame pointers.
#include "lib/process/user_stack.h"

#include <string.h>

#include "lib/process/map_lines.h"

#define V8_BUILTIN_PREFIX "Builtins_"
#define V8_NAMESPACE "v8::"
#define PYTHON_PREFIX "py::"
#define ENDBR_BYTES 4
#define MIN_TRAMPOLINE_BYTES 8
#define MAX_TRAMPOLINE_BYTES 15
#define WORD_BYTES 8

static void name_in_binary(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	out->layer = XENPROF_LAYER_USER;
	xp_binary_name(ref->owner, ref->address, out);
}

static void name_in_jit(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_region *symbol = ref->owner;

	out->layer = XENPROF_LAYER_USER;
	out->image = XP_IMAGE_JIT;
	out->symbol = symbol->name;
	out->offset = ref->address - symbol->start;
}

static void name_mapping_only(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_region *mapping = ref->owner;

	out->layer = XENPROF_LAYER_USER;
	if (mapping)
		out->image = *mapping->name && strcmp(mapping->name, "//anon") ? mapping->name
		                                                               : "[anon]";
}

static struct xp_frame_ref ref_in_binary(struct xp_binary *binary, uint64_t address)
{
	return (struct xp_frame_ref){
		.image_id = binary->id, .address = address, .name = name_in_binary, .owner = binary
	};
}

static struct xp_region *find_jit_symbol(const struct xp_user_context *context, uint64_t address)
{
	struct xp_process *process = context->process;
	const struct xp_files_provider *files = context->tasks->providers.files;

	if (!files)
		return NULL;
	if (!process->jit)
		process->jit = xp_jit_new(&context->tasks->jits, files, process);
	return xp_jit_find(process->jit, address, context->when, context->now);
}

static struct xp_region *find_mapping(const struct xp_user_context *context, uint64_t address)
{
	struct xp_region *mapping =
		xp_regions_find(context->process->mappings, address, context->when);

	if (mapping)
		return mapping;
	const struct xp_memory_provider *memory = context->tasks->providers.memory;

	return memory->find_mapping
	               ? memory->find_mapping(memory->context, context->process, address)
	               : NULL;
}

/** Returns the mapping, or NULL for an address that was not mapped as code. */
static const struct xp_region *locate(const struct xp_user_context *context, uint64_t address,
                                      struct xp_frame_ref *out)
{
	struct xp_process *process = context->process;
	struct xp_region *mapping = process ? find_mapping(context, address) : NULL;
	struct xp_binary *binary =
		mapping ? xp_binaries_find(context->binaries, process, mapping, address) : NULL;

	if (binary) {
		*out = ref_in_binary(binary, address - mapping->bias);
		return mapping;
	}
	struct xp_region *symbol = mapping ? find_jit_symbol(context, address) : NULL;

	*out = (struct xp_frame_ref){
		.image_id = XP_IMAGE_ID_NONE,
		.address = address,
		.name = symbol ? name_in_jit : name_mapping_only,
		.owner = symbol ?: mapping,
	};
	return mapping;
}

static bool is_in_v8(struct xp_binary *binary, const struct xp_frame_ref *frame)
{
	struct xp_symbol symbol;

	return frame && frame->owner == binary &&
	       binary->ops->lookup(binary, frame->address, &symbol) &&
	       !strncmp(symbol.name, V8_NAMESPACE, strlen(V8_NAMESPACE));
}

/**
 * Whether @frame, in a binary, is code that V8 generated when it was built. That has no CFI, but
 * keeps a frame pointer. In a stripped binary it takes its name from the perf map. @callee may be
 * NULL.
 */
static bool name_if_builtin(const struct xp_user_context *context, const struct xp_region *mapping,
                            const struct xp_frame_ref *callee, struct xp_frame_ref *frame)
{
	struct xp_binary *binary = frame->owner;
	const uint64_t address = frame->address + mapping->bias;
	struct xp_symbol symbol;

	if (frame->address >= binary->builtins_start && frame->address < binary->builtins_end)
		return true;
	if (binary->ops->lookup(binary, frame->address, &symbol)) {
		if (strncmp(symbol.name, V8_BUILTIN_PREFIX, strlen(V8_BUILTIN_PREFIX)))
			return false;
		// They are all together.
		binary->builtins_start =
			XP_MIN(binary->builtins_start ?: UINT64_MAX, symbol.address);
		binary->builtins_end = XP_MAX(binary->builtins_end, frame->address + 1);
		return true;
	}
	// Most processes have no map, and looking for one costs. But Node's start runs builtins
	// long before any generated code.
	struct xp_region *mapped = context->process->jit || is_in_v8(binary, callee)
	                                   ? find_jit_symbol(context, address)
	                                   : NULL;

	if (mapped)
		*frame = (struct xp_frame_ref){ .image_id = XP_IMAGE_ID_NONE,
			                        .address = address,
			                        .name = name_in_jit,
			                        .owner = mapped };
	return mapped;
}

void xp_user_leaf(const struct xp_user_context *context, uint64_t address,
                  struct xp_description *out)
{
	locate(context, address, &out->frames[out->depth++]);
}

/** Add the callers of the last frame, as long as they are in its @mapping, and step once more. */
static bool walk_by_cfi(const struct xp_user_context *context, const struct xp_region *mapping,
                        bool is_quick, struct xp_cfi_cursor *cursor, struct xp_description *out)
{
	struct xp_frame_ref *last = &out->frames[out->depth - 1];
	struct xp_binary *binary = last->owner;
	uint64_t addresses[XENPROF_MAX_FRAMES];
	// A rule that is derived from a builtin's code is often wrong, so the map comes first.
	const bool may_be_builtin = last->name == name_in_binary && binary->ops->derive_row &&
	                            xp_jit_names_builtins(context->process->jit);

	if (last->name != name_in_binary || !binary->is_64_bit ||
	    (may_be_builtin && find_jit_symbol(context, last->address + mapping->bias))) {
		cursor->end = XENPROF_END_NO_UNWIND_DATA;
		return false;
	}
	struct xp_go_table *go = xp_binary_go_table(binary);

	if (xp_go_table_covers(go, last->address))
		return xp_go_step(&binary->go, last->address,
		                  last->address + mapping->bias == cursor->regs[XENPROF_REG_IP],
		                  cursor);
	struct xp_cfi_walk walk = { .bias = mapping->bias,
		                    .address = last->address,
		                    .may_drop_registers = is_quick,
		                    .callers = addresses,
		                    .capacity = XENPROF_MAX_FRAMES - out->depth };

	xp_regions_extent(context->process->mappings, last->address + walk.bias, context->when,
	                  &walk.start, &walk.end);
	// C code in a Go program may have been called by Go's, which its CFI does not describe.
	if (xp_go_table_is_found(go) || may_be_builtin)
		walk.capacity = 0;
	const bool has_caller = xp_cfi_walk(xp_binary_cfi(binary), cursor, &walk);

	for (size_t i = 0; i < walk.count; i++)
		*++last = ref_in_binary(binary, addresses[i]);
	out->depth += walk.count;
	if (!has_caller && cursor->end == XENPROF_END_NO_UNWIND_DATA &&
	    xp_binary_is_at_entry(binary, last->address))
		cursor->end = XENPROF_END_COMPLETE;
	return has_caller;
}

static bool keeps_frame_pointer(const struct xp_user_context *context,
                                const struct xp_region *mapping, const struct xp_frame_ref *callee,
                                struct xp_frame_ref *frame)
{
	if (frame->name == name_in_binary)
		return ((struct xp_binary *)frame->owner)->is_64_bit &&
		       name_if_builtin(context, mapping, callee, frame);
	return frame->name == name_in_jit ||
	       (mapping && context->process->jit &&
	        xp_jit_has_trait(context->process->jit, XP_RUNTIME_KEEPS_FRAME_POINTERS));
}

/**
 * Python calls its interpreter through a copy of a trampoline for each function. That moves the
 * stack pointer by one word, calls, moves it back and returns. It may begin with endbr64, and only
 * in some versions is the word the frame pointer.
 */
static bool step_python(const struct xp_frame_ref *frame, struct xp_cfi_cursor *cursor)
{
	const struct xp_region *trampoline = frame->owner;
	const struct xp_cfi_cursor before = *cursor;
	const uint64_t sp = before.regs[XENPROF_REG_SP], bp = before.regs[XENPROF_REG_BP];
	const uint64_t offset = before.regs[XENPROF_REG_IP] - trampoline->start;
	const uint64_t first =
		trampoline->size >= MIN_TRAMPOLINE_BYTES + ENDBR_BYTES ? ENDBR_BYTES : 0;
	const bool has_moved = offset > first && offset + 1 < trampoline->size;

	// Step as if it had a frame pointer.
	cursor->regs[XENPROF_REG_BP] = has_moved ? sp : sp - WORD_BYTES;
	cursor->known |= 1U << XENPROF_REG_BP;
	const bool has_stepped = xp_cfi_step_frame_pointer(xp_host_arch, cursor);

	if (!has_moved || bp != sp)
		cursor->regs[XENPROF_REG_BP] = bp;
	cursor->known = before.known;
	return has_stepped;
}

static bool step_generated(const struct xp_frame_ref *frame, struct xp_cfi_cursor *cursor)
{
	const struct xp_region *symbol = frame->owner;

	if (frame->name == name_in_jit && symbol->size <= MAX_TRAMPOLINE_BYTES &&
	    !strncmp(symbol->name, PYTHON_PREFIX, strlen(PYTHON_PREFIX)))
		return step_python(frame, cursor);
	return xp_cfi_step_frame_pointer(xp_host_arch, cursor);
}

static uint16_t unwind(const struct xp_user_context *context, bool is_quick,
                       struct xp_cfi_cursor *cursor, struct xp_description *out)
{
	struct xp_frame_ref *const leaf = &out->frames[out->depth++];
	const struct xp_region *mapping = locate(context, cursor->regs[XENPROF_REG_IP], leaf);
	// A runtime's own stubs between generated frames have no CFI either, and keep the same
	// chain.
	bool in_runtime = false;

	for (;; out->depth++) {
		const uint32_t depth = out->depth;
		const bool has_stepped = walk_by_cfi(context, mapping, is_quick, cursor, out);

		if (has_stepped || out->depth > depth)
			in_runtime = false;
		if (!has_stepped) {
			struct xp_frame_ref *last = &out->frames[out->depth - 1];

			if (cursor->end != XENPROF_END_NO_UNWIND_DATA)
				return cursor->end;
			in_runtime |= keeps_frame_pointer(context, mapping,
			                                  last > leaf ? last - 1 : NULL, last);
			if (!in_runtime || !step_generated(last, cursor))
				return cursor->end;
		}
		if (out->depth == XENPROF_MAX_FRAMES)
			return XENPROF_END_DEPTH_LIMIT;
		mapping = locate(context, xp_cfi_code_address(cursor), &out->frames[out->depth]);
		if (!mapping)
			return XENPROF_END_UNREADABLE;
	}
}

void xp_user_stack(const struct xp_user_context *context, const struct xp_cfi_cursor *start,
                   struct xp_description *out)
{
	const uint32_t depth = out->depth;
	struct xp_cfi_cursor cursor = *start;

	out->end = unwind(context, true, &cursor, out);
	if (out->end == XENPROF_END_COMPLETE || !cursor.lacks_register)
		return;
	// The dynamic linker's trampolines, for one, keep their frame in another register.
	cursor = *start;
	out->depth = depth;
	out->end = unwind(context, false, &cursor, out);
}
