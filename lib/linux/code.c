// SPDX-License-Identifier: GPL-3.0-or-later
// What code was at an address at a sample's time, and its names, unwind rules and bytes.
#include "lib/linux/code.h"

#include <string.h>

#include "lib/arch/registry.h"

#define LINE_BYTES 256
#define CACHED_LINES 2048
#define MAX_OVERLAPS 1024 // of code that came and went at one address

enum {
	VERSION_BUILT_IN,
	VERSION_UNKNOWN,
	VERSION_BPF,
	VERSION_FIRST_LOADED
};

/** Each read of code is a request to another process. */
struct xp_code_line {
	uint64_t address;
	uint32_t version;
	char bytes[LINE_BYTES];
};

static uint64_t find_symbol(void *context, const char *name)
{
	const struct xp_kernel_code *code = context;

	return code->provider->find_symbol(code->context, name);
}

void xp_kernel_code_find_text(struct xp_kernel_code *code)
{
	code->text = find_symbol(code, "_stext");
	code->text_size = find_symbol(code, "_etext") - code->text;
	code->init_text = find_symbol(code, "_sinittext");
	code->init_text_size = find_symbol(code, "_einittext") - code->init_text;
	// Before 4.9 some boot code came before _stext.
	code->slide = (code->text - xp_host_arch->kernel_link_address) & -xp_host_arch->kaslr_step;
	xp_kernel_unwinder_drop(&code->unwinder);
}

static void free_loaded(struct xp_loaded_code *loaded)
{
	free(loaded->image);
	free(loaded->build_id);
	xp_symtab_drop(&loaded->symbols);
	xp_orc_free_copy(&loaded->orc);
	free(loaded);
}

void xp_kernel_code_clear(struct xp_kernel_code *code)
{
	for (size_t i = 0; i < code->loaded.count; i++)
		free_loaded(code->loaded.items[i].code);
	free(code->loaded.items);
	xp_kernel_unwinder_drop(&code->unwinder);
	free(code->lines);
	free(code->build_id);
	*code = (struct xp_kernel_code){ 0 };
}

bool xp_kernel_code_is_built_in(const struct xp_kernel_code *code, uint64_t address)
{
	return address - code->text < code->text_size ||
	       address - code->init_text < code->init_text_size;
}

/** Whether the kernel was built with ORC, and so without frame pointers. */
static bool has_orc(const struct xp_kernel_code *code)
{
	return code->orc.count || code->provider->find_symbol(code->context, "unwind_init");
}

struct xp_symbol xp_kernel_code_function(const struct xp_kernel_code *code, const char *name)
{
	const uint64_t address = code->provider->find_symbol(code->context, name);
	struct xp_symbol symbol;

	return code->provider->lookup(code->context, address, &symbol) ? symbol
	                                                               : (struct xp_symbol){ 0 };
}

void xp_kernel_code_add(struct xp_kernel_code *code, struct xp_loaded_code *loaded)
{
	loaded->image_id = xp_new_image_id();
	loaded->until = XP_STILL_LOADED;
	XP_PUSH(&code->loaded, (struct xp_loaded_slot){ .code = loaded });
	code->is_sorted = false;
	code->has_changed = true;
}

void xp_kernel_code_end(struct xp_kernel_code *code, struct xp_loaded_code *loaded, uint64_t until)
{
	loaded->until = until;
	code->has_changed = true;
}

void xp_kernel_code_forget(struct xp_kernel_code *code, uint64_t now)
{
	size_t kept = 0;

	for (size_t i = 0; i < code->loaded.count; i++) {
		struct xp_loaded_code *loaded = code->loaded.items[i].code;

		if (loaded->until < now && now - loaded->until > XP_HISTORY_NS)
			free_loaded(loaded);
		else
			code->loaded.items[kept++] = code->loaded.items[i];
	}
	code->is_sorted &= kept == code->loaded.count;
	code->loaded.count = kept;
}

static int compare_slots(const void *left, const void *right)
{
	const struct xp_loaded_code *a = ((const struct xp_loaded_slot *)left)->code;
	const struct xp_loaded_code *b = ((const struct xp_loaded_slot *)right)->code;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return XP_ORDER(a->image_id, b->image_id);
}

static void sort_loaded(struct xp_kernel_code *code)
{
	uint64_t reach = 0;

	qsort(code->loaded.items, code->loaded.count, sizeof(*code->loaded.items), compare_slots);
	for (size_t i = 0; i < code->loaded.count; i++) {
		struct xp_loaded_slot *slot = &code->loaded.items[i];

		slot->reach = reach = XP_MAX(reach, slot->code->start + slot->code->size);
	}
	code->is_sorted = true;
}

/** How many start at or below @address. */
static size_t count_up_to(struct xp_kernel_code *code, uint64_t address)
{
	size_t low = 0, high = code->loaded.count;

	if (high && !code->is_sorted)
		sort_loaded(code);
	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (code->loaded.items[middle].code->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct xp_loaded_code *xp_kernel_code_at(struct xp_kernel_code *code, uint64_t start)
{
	for (size_t i = count_up_to(code, start);
	     i-- && code->loaded.items[i].code->start == start;)
		if (code->loaded.items[i].code->until == XP_STILL_LOADED)
			return code->loaded.items[i].code;
	return NULL;
}

static bool may_hold(const struct xp_kernel_code *code, const struct xp_loaded_code *loaded,
                     uint64_t address)
{
	return address - loaded->start < loaded->size && loaded->since <= code->when.latest &&
	       code->when.earliest <= loaded->until;
}

static bool has_same_names(const struct xp_loaded_code *a, const struct xp_loaded_code *b)
{
	return a->start == b->start && !a->is_bpf && !strcmp(a->image, b->image) &&
	       !strcmp(a->build_id ?: "", b->build_id ?: "");
}

/** The one piece of code that was at @address at the sample's time, or NULL. */
static struct xp_loaded_code *find_loaded(struct xp_kernel_code *code, uint64_t address)
{
	struct xp_loaded_code *found = NULL;
	size_t overlaps = 0;

	for (size_t i = count_up_to(code, address); i-- && code->loaded.items[i].reach > address;) {
		struct xp_loaded_code *loaded = code->loaded.items[i].code;

		if (++overlaps > MAX_OVERLAPS)
			return NULL;
		if (!may_hold(code, loaded, address))
			continue;
		const bool is_usable = loaded->until != XP_STILL_LOADED ||
		                       code->provider->use(code->context, loaded);

		if (!is_usable || !may_hold(code, loaded, address))
			continue;
		if (found && !has_same_names(found, loaded))
			return NULL;
		found = found ?: loaded;
	}
	if (!found && code->provider->missed)
		code->provider->missed(code->context, address);
	return found;
}

static void name_built_in(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_kernel_code *code = ref->owner;
	struct xp_symbol symbol;

	out->layer = XENPROF_LAYER_KERNEL;
	out->image = "vmlinux";
	out->build_id = code->build_id;
	out->address = ref->address - code->slide;
	if (code->provider->lookup(code->context, ref->address, &symbol)) {
		out->symbol = symbol.name;
		out->offset = ref->address - symbol.address;
	}
}

static void name_loaded(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_loaded_code *loaded = ref->owner;
	struct xp_symbol symbol;

	out->layer = XENPROF_LAYER_KERNEL;
	if (!loaded)
		return;
	out->image = loaded->image;
	out->build_id = loaded->build_id;
	out->address = ref->address - loaded->base;
	if (loaded->symbols && xp_symtab_lookup(loaded->symbols, ref->address, &symbol)) {
		out->symbol = symbol.name;
		out->offset = ref->address - symbol.address;
	}
}

static struct xp_frame_ref built_in_frame(struct xp_kernel_code *code, uint64_t address)
{
	return (struct xp_frame_ref){ .image_id = XP_IMAGE_ID_KERNEL,
		                      .address = address,
		                      .name = name_built_in,
		                      .owner = code };
}

uint32_t xp_kernel_code_locate_own(struct xp_kernel_code *code, const struct xp_trace *trace,
                                   uint32_t first, struct xp_frame_ref *restrict out)
{
	size_t i = first;

	for (; i < trace->depth && trace->addresses[i] - code->text < code->text_size; i++)
		out[i] = built_in_frame(code, trace->addresses[i]);
	return i;
}

struct xp_frame_ref xp_kernel_code_locate(struct xp_kernel_code *code, uint64_t address)
{
	if (xp_kernel_code_is_built_in(code, address))
		return built_in_frame(code, address);
	struct xp_loaded_code *loaded = find_loaded(code, address);

	return (struct xp_frame_ref){ .image_id = loaded ? loaded->image_id : XP_IMAGE_ID_NONE,
		                      .address = address,
		                      .name = name_loaded,
		                      .owner = loaded };
}

// The unwinder also asks about words that only may be addresses, which is no reason for a search.
static struct xp_loaded_code *loaded_for_unwinder(struct xp_kernel_code *code, uint64_t address)
{
	return address >= xp_host_arch->kernel_text ? find_loaded(code, address) : NULL;
}

static bool lookup_bpf(const struct xp_kernel_code *code, uint64_t address, struct xp_symbol *out)
{
	return code->provider->lookup_bpf &&
	       code->provider->lookup_bpf(code->context, address, out);
}

static bool lookup(void *context, uint64_t address, struct xp_symbol *out)
{
	struct xp_kernel_code *code = context;

	if (xp_kernel_code_is_built_in(code, address))
		return code->provider->lookup(code->context, address, out);
	const struct xp_loaded_code *loaded = loaded_for_unwinder(code, address);

	if (!loaded)
		return lookup_bpf(code, address, out);
	return loaded->symbols && xp_symtab_lookup(loaded->symbols, address, out);
}

static bool find_orc(void *context, uint64_t address, struct xp_orc_entry *out)
{
	struct xp_kernel_code *code = context;

	if (!code->orc.count)
		return false;
	if (xp_kernel_code_is_built_in(code, address))
		return xp_orc_find(&code->orc, address - code->orc_slide, out);
	struct xp_loaded_code *loaded = loaded_for_unwinder(code, address);

	if (!loaded)
		return false;
	loaded->orc.format = code->orc.format;
	return xp_orc_find(&loaded->orc, address, out);
}

static bool is_bpf(void *context, uint64_t address)
{
	struct xp_kernel_code *code = context;

	if (xp_kernel_code_is_built_in(code, address))
		return false;
	const struct xp_loaded_code *loaded = loaded_for_unwinder(code, address);

	return loaded ? loaded->is_bpf : lookup_bpf(code, address, &(struct xp_symbol){ 0 });
}

static uint32_t version_at(void *context, uint64_t address)
{
	struct xp_kernel_code *code = context;

	if (xp_kernel_code_is_built_in(code, address))
		return VERSION_BUILT_IN;
	const struct xp_loaded_code *loaded = loaded_for_unwinder(code, address);

	if (loaded)
		return VERSION_FIRST_LOADED + loaded->image_id;
	return lookup_bpf(code, address, &(struct xp_symbol){ 0 }) ? VERSION_BPF : VERSION_UNKNOWN;
}

static bool read_lines(struct xp_kernel_code *code, uint32_t version, uint64_t address, char *bytes,
                       size_t size)
{
	code->lines = code->lines ?: xp_alloc(CACHED_LINES, sizeof(*code->lines));
	for (size_t count; size; size -= count, address += count) {
		struct xp_code_line *line = &code->lines[address / LINE_BYTES % CACHED_LINES];
		const size_t offset = address % LINE_BYTES;

		if (line->address != address - offset || line->version != version) {
			line->address = 0;
			if (!code->provider->read(code->context, address - offset, line->bytes,
			                          LINE_BYTES))
				return false;
			line->address = address - offset;
			line->version = version;
		}
		count = XP_MIN(size, LINE_BYTES - offset);
		bytes = mempcpy(bytes, line->bytes + offset, count);
	}
	return true;
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	struct xp_kernel_code *code = context;
	const uint32_t version = version_at(code, address);

	if (version == VERSION_UNKNOWN)
		return false;
	return (version != VERSION_BPF && read_lines(code, version, address, bytes, size)) ||
	       code->provider->read(code->context, address, bytes, size);
}

void xp_kernel_code_prepare_unwinder(struct xp_kernel_code *code)
{
	code->unwinder = xp_kernel_unwinder_new(&(struct xp_kernel_source){
		.context = code,
		.lookup = lookup,
		.find_symbol = find_symbol,
		.find_orc = has_orc(code) ? find_orc : NULL,
		.read_code = read_code,
		.is_bpf = is_bpf,
		.version = version_at,
	});
}

void xp_kernel_code_unwind(struct xp_kernel_code *code, const struct xenprof_capture *capture,
                           struct xp_trace *trace, struct xp_user_regs *user)
{
	if (code->has_changed)
		xp_kernel_unwinder_forget_calls(code->unwinder);
	code->has_changed = false;
	xp_unwind_kernel(code->unwinder, capture, trace, user);
}
