// SPDX-License-Identifier: GPL-3.0-or-later
// The first look at a guest's kernel, and the provider that names it from its memory.
#include "lib/linux/kernel.h"

#include "lib/arch/registry.h"
#include "lib/linux/loaded.h"
#include "lib/linux/notes.h"
#include "lib/linux/rodata.h"
#include "lib/linux/unnamed_data.h"
#include "lib/symbols/kallsyms_index.h"

#define MAX_BTF_BYTES (32 * 1024 * 1024)
#define MAX_NOTES_BYTES 65536

struct xp_linux_kernel {
	struct xp_kernel_space space;
	struct xp_kallsyms kallsyms;
	struct xp_kallsyms_index *index;
	struct xp_symtab *data; // what was found of it, where kallsyms has only code; else NULL
	struct xp_kernel_code code;
	struct xp_loaded_lists *loaded;
};

uint64_t xp_linux_kernel_symbol(const struct xp_linux_kernel *kernel, const char *name)
{
	return xp_kallsyms_find_name(kernel->index, name)
	               ?: (kernel->data ? xp_symtab_find(kernel->data, name) : 0);
}

struct xp_symbol xp_linux_kernel_function(const struct xp_linux_kernel *kernel, const char *name)
{
	return xp_kernel_code_function(&kernel->code, name);
}

static bool lookup(void *context, uint64_t address, struct xp_symbol *out)
{
	const struct xp_linux_kernel *kernel = context;

	return xp_kallsyms_lookup(kernel->index, address, out);
}

static uint64_t find_symbol(void *kernel, const char *name)
{
	return xp_linux_kernel_symbol(kernel, name);
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct xp_linux_kernel *kernel = context;

	return xp_kernel_read(&kernel->space, address, bytes, size);
}

static bool use_loaded(void *context, struct xp_loaded_code *loaded)
{
	const struct xp_linux_kernel *kernel = context;

	return xp_loaded_lists_confirm(kernel->loaded, loaded);
}

static void search_lists(void *context, uint64_t address)
{
	const struct xp_linux_kernel *kernel = context;

	xp_loaded_lists_search(kernel->loaded, address);
}

static const struct xp_kernel_provider provider = {
	.lookup = lookup,
	.find_symbol = find_symbol,
	.read = read_code,
	.use = use_loaded,
	.missed = search_lists,
};

static struct xp_error *not_linux(void)
{
	return xp_error_new(XP_ERR_NOT_FOUND, "no Linux kernel was found in its memory");
}

static struct xp_error *unusable(const char *why)
{
	return xp_error_remedy(xp_error_new(XP_ERR_UNSUPPORTED, "%s", why),
	                       "give the guest's vmlinux or System.map with --passive-images");
}

static struct xp_section loaded_part(const struct xp_rodata *rodata)
{
	struct xp_section section = rodata->section;

	section.size = rodata->loaded;
	return section;
}

static struct xp_error *find_symbols(struct xp_linux_kernel *kernel, struct xp_rodata *rodata)
{
	const struct xp_section_loader loader = { .load = xp_rodata_load, .context = rodata };
	const struct xp_kernel_code *code = &kernel->code;

	if (!xp_kallsyms_find(&rodata->section, &loader, &kernel->kallsyms)) {
		const struct xp_section section = loaded_part(rodata);

		return xp_find_banner(&section) ? unusable("its kernel has no kallsyms table")
		                                : not_linux();
	}
	kernel->index = xp_kallsyms_index_new(&kernel->kallsyms);
	xp_kernel_code_find_text(&kernel->code);
	if (code->text < xp_host_arch->kernel_text || !code->text_size ||
	    code->text_size > xp_host_arch->kaslr_range ||
	    code->init_text_size > xp_host_arch->kaslr_range)
		return unusable("its kernel's symbols do not say where its code is");
	return NULL;
}

static void find_unnamed_data(struct xp_linux_kernel *kernel, struct xp_rodata *rodata)
{
	kernel->data = xp_symtab_new();
	xp_find_by_code(&kernel->space, &kernel->code, kernel->data);
	xp_rodata_load(rodata, rodata->section.size);
	const struct xp_section section = loaded_part(rodata);

	xp_find_in_rodata(&section, &kernel->code, kernel->data);
}

/** Copy what lies between two symbols, or return NULL. */
static void *copy_section(const struct xp_linux_kernel *kernel, const char *start, const char *stop,
                          size_t limit, struct xp_section *out)
{
	out->address = xp_linux_kernel_symbol(kernel, start);
	out->size = xp_linux_kernel_symbol(kernel, stop) - out->address;
	return xp_kernel_copy(&kernel->space, out->address, out->size, limit);
}

/** Returns the address of its note, or 0. */
static uint64_t read_build_id(struct xp_linux_kernel *kernel)
{
	struct xp_section notes;
	XP_AUTO_FREE void *bytes =
		copy_section(kernel, "__start_notes", "__stop_notes", MAX_NOTES_BYTES, &notes);
	size_t offset = 0;

	kernel->code.build_id = bytes ? xp_notes_build_id(bytes, notes.size, &offset) : NULL;
	return kernel->code.build_id ? notes.address + offset : 0;
}

static struct xp_btf *read_btf(const struct xp_linux_kernel *kernel)
{
	struct xp_section section;
	XP_AUTO_FREE void *bytes =
		copy_section(kernel, "__start_BTF", "__stop_BTF", MAX_BTF_BYTES, &section);
	struct xp_btf *btf = bytes ? xp_btf_new(bytes, section.size) : NULL;

	xp_btf_place_per_cpu(btf, "this_cpu_off", xp_linux_kernel_symbol(kernel, "this_cpu_off"));
	return btf;
}

static void read_orc(struct xp_linux_kernel *kernel, const struct xp_guest *guest)
{
	const uint64_t ips = xp_linux_kernel_symbol(kernel, "__start_orc_unwind_ip");
	const uint64_t size = xp_linux_kernel_symbol(kernel, "__stop_orc_unwind_ip") - ips;
	struct xp_orc_table *orc = &kernel->code.orc;

	if (!xp_kernel_copy_orc(&kernel->space, ips,
	                        xp_linux_kernel_symbol(kernel, "__start_orc_unwind"),
	                        size / sizeof(*orc->ips), orc))
		return;
	orc->ips = guest->share(guest->context, (void *)orc->ips,
	                        orc->count * (sizeof(*orc->ips) + XP_ORC_ENTRY_BYTES));
	orc->entries = (const uint8_t *)(orc->ips + orc->count);
	orc->format = xp_orc_detect_format(orc->entries, orc->count);
}

/** Find the symbols and a lasting root. */
static struct xp_error *find_kernel(struct xp_linux_kernel *kernel, const struct xp_guest *guest)
{
	__attribute__((cleanup(xp_rodata_clear))) struct xp_rodata rodata;

	if (!xp_rodata_find(guest, &rodata))
		return not_linux();
	XP_TRY(find_symbols(kernel, &rodata));
	kernel->space.root = xp_rodata_lasting_root(
		&rodata, xp_linux_kernel_symbol(kernel, "init_top_pgt")
				 ?: xp_linux_kernel_symbol(kernel, "init_level4_pgt"));
	if (!kernel->space.root)
		return unusable("its kernel's own page table was not found");
	if (!xp_linux_kernel_symbol(kernel, "init_task"))
		find_unnamed_data(kernel, &rodata);
	xp_kallsyms_extract(&kernel->kallsyms, rodata.bytes);
	kernel->kallsyms.bytes =
		guest->share(guest->context, XP_TAKE(rodata.bytes), kernel->kallsyms.size);
	return NULL;
}

struct xp_error *xp_linux_kernel_open(const struct xp_guest *guest, struct xp_linux_kernel **out,
                                      struct xp_btf **btf)
{
	XP_AUTO(xp_linux_kernel) kernel = xp_alloc(1, sizeof(*kernel));

	*btf = NULL;
	kernel->space.memory = guest->memory;
	kernel->code = (struct xp_kernel_code){ .provider = &provider, .context = kernel };
	XP_TRY(find_kernel(kernel, guest));
	const uint64_t note = read_build_id(kernel);

	if (guest->stacks)
		read_orc(kernel, guest);
	xp_kernel_code_prepare_unwinder(&kernel->code);
	*btf = read_btf(kernel);
	kernel->loaded = xp_loaded_lists_new(guest, &kernel->space, &kernel->code, *btf);
	if (guest->landmarks)
		*guest->landmarks = (struct xp_kernel_landmarks){
			.root = kernel->space.root,
			.banner = xp_linux_kernel_symbol(kernel, "linux_banner"),
			.build_id_note = note,
			.text_start = kernel->code.text,
			.text_end = kernel->code.text + kernel->code.text_size,
		};
	*out = XP_TAKE(kernel);
	return NULL;
}

void xp_linux_kernel_drop(struct xp_linux_kernel **pointer)
{
	struct xp_linux_kernel *kernel = XP_TAKE(*pointer);

	if (!kernel)
		return;
	xp_loaded_lists_drop(&kernel->loaded);
	xp_kernel_code_clear(&kernel->code);
	xp_symtab_drop(&kernel->data);
	xp_kallsyms_index_drop(&kernel->index);
	free(kernel);
}

uint64_t xp_linux_kernel_root(const struct xp_linux_kernel *kernel)
{
	return kernel->space.root;
}

void xp_linux_kernel_begin_batch(struct xp_linux_kernel *kernel)
{
	xp_kallsyms_index_trim(kernel->index);
	xp_loaded_lists_begin_batch(kernel->loaded);
}

void xp_linux_kernel_prepare(struct xp_linux_kernel *kernel, uint64_t time_ns)
{
	kernel->code.when = xp_time_exactly(time_ns);
}

struct xp_frame_ref xp_linux_kernel_locate(struct xp_linux_kernel *kernel, uint64_t address)
{
	return xp_kernel_code_locate(&kernel->code, address);
}

void xp_linux_kernel_locate_all(struct xp_linux_kernel *kernel, const struct xp_trace *trace,
                                struct xp_frame_ref *out)
{
	for (uint32_t i = 0;
	     (i = xp_kernel_code_locate_own(&kernel->code, trace, i, out)) < trace->depth; i++)
		out[i] = xp_kernel_code_locate(&kernel->code, trace->addresses[i]);
}

void xp_linux_kernel_unwind(struct xp_linux_kernel *kernel, const struct xenprof_capture *capture,
                            struct xp_trace *trace, struct xp_user_regs *user)
{
	xp_kernel_code_unwind(&kernel->code, capture, trace, user);
}
