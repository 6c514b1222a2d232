// SPDX-License-Identifier: GPL-3.0-or-later
// The running kernel: names from kallsyms, and ORC from its memory or else from its image.
#include "domu-agent/kernel/live_kernel.h"

#include <string.h>
#include <sys/utsname.h>

#include "domu-agent/kernel/modules.h"
#include "domu-agent/system/guest_clock.h"
#include "lib/arch/registry.h"

struct xp_live_kernel {
	char *build_id;
	struct xp_image *image; // or NULL
	uint64_t text, text_size, slide;
	// Freed, but the boot CPU's idle thread was called from it.
	uint64_t init_text, init_text_size;
	struct xp_phases phases;
	// A sample can be older than the last change of modules.
	struct xp_module_set *current, *previous;
	struct xp_time_bounds when;
	struct xp_regions *generated; // only while unwinding

	bool tried_orc;
	struct xp_kcore *kcore;
	struct xp_orc_table orc, orc_copy;
	uint64_t orc_slide;
	struct xp_kernel_unwinder *unwinder;
};

static struct xp_code_range find_function(const void *symbols, const char *name)
{
	struct xp_symbol symbol;

	if (!xp_symtab_lookup(symbols, xp_symtab_find(symbols, name), &symbol))
		return (struct xp_code_range){ 0 };
	return (struct xp_code_range){ .address = symbol.address, .size = symbol.size };
}

static void read_layout(struct xp_live_kernel *kernel)
{
	const struct xp_symtab *symbols = kernel->current->symbols;
	const uint64_t linked =
		kernel->image ? xp_symtab_find(xp_image_symbols(kernel->image), "_stext") : 0;

	kernel->text = xp_symtab_find(symbols, "_stext");
	kernel->text_size = xp_symtab_find(symbols, "_etext") - kernel->text;
	kernel->init_text = xp_symtab_find(symbols, "_sinittext");
	kernel->init_text_size = xp_symtab_find(symbols, "_einittext") - kernel->init_text;
	kernel->slide = kernel->text - (linked ?: xp_host_arch->kernel_link_address);
	kernel->phases = xp_phases_find(find_function, symbols);
}

static void update_modules(struct xp_live_kernel *kernel)
{
	struct xp_error *error = NULL;

	if (kernel->previous && kernel->current &&
	    kernel->current->first_seen + XP_HISTORY_NS < xp_guest_now()) {
		xp_module_set_drop(&kernel->previous);
		xp_kernel_unwinder_drop(&kernel->unwinder);
	}
	struct xp_module_set *changed =
		xp_module_set_update(kernel->current, kernel->kcore, &error);

	if (!changed)
		return;
	if (kernel->current)
		xp_error_drop(&error);
	xp_error_report(xp_error_wrap(error, "the kernel's code will have no names"));
	xp_kernel_unwinder_drop(&kernel->unwinder);
	xp_module_set_drop(&kernel->previous);
	kernel->previous = kernel->current;
	kernel->current = changed;
	if (!kernel->text)
		read_layout(kernel);
}

void xp_live_kernel_prepare(struct xp_live_kernel *kernel, struct xp_time_bounds when)
{
	kernel->when = when;
	if (!kernel->current || kernel->current->last_seen < xp_time_middle(when))
		update_modules(kernel);
}

static bool is_running_image(struct xp_live_kernel *kernel)
{
	static const char *const probes[] = { "_etext", "schedule", "do_exit", "vfs_read" };

	if (*xp_image_build_id(kernel->image) && kernel->build_id)
		return !strcmp(xp_image_build_id(kernel->image), kernel->build_id);
	// A symbol map has no build-id.
	for (size_t i = 0; i < XP_COUNT(probes); i++)
		if (xp_symtab_find(xp_image_symbols(kernel->image), probes[i]) + kernel->slide !=
		    xp_symtab_find(kernel->current->symbols, probes[i]))
			return false;
	return true;
}

struct xp_live_kernel *xp_live_kernel_new(void)
{
	struct xp_live_kernel *kernel = xp_alloc(1, sizeof(*kernel));

	kernel->kcore = xp_kcore_open();
	kernel->build_id = xp_notes_build_id("/sys/kernel/notes");
	return kernel;
}

struct xp_error *xp_live_kernel_use_image(struct xp_live_kernel *kernel, const char *vmlinux)
{
	xp_live_kernel_prepare(kernel, xp_time_exactly(xp_guest_now()));
	XP_TRY(xp_image_open(vmlinux, &kernel->image));
	read_layout(kernel);
	if (is_running_image(kernel))
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_MISMATCH,
	                     "the image %s is not the running kernel, whose build-id is %s",
	                     vmlinux, kernel->build_id ?: "unknown"),
		"give that kernel's image, or leave out --vmlinux to use /proc/kallsyms");
}

struct xp_kcore *xp_live_kernel_kcore(const struct xp_live_kernel *kernel)
{
	return kernel->kcore;
}

void xp_live_kernel_drop(struct xp_live_kernel **pointer)
{
	struct xp_live_kernel *kernel = XP_TAKE(*pointer);

	if (!kernel)
		return;
	xp_kernel_unwinder_drop(&kernel->unwinder);
	xp_kcore_free_orc(&kernel->orc_copy);
	xp_kcore_drop(&kernel->kcore);
	xp_module_set_drop(&kernel->current);
	xp_module_set_drop(&kernel->previous);
	xp_image_drop(&kernel->image);
	free(kernel->build_id);
	free(kernel);
}

static bool is_built_in(const struct xp_live_kernel *kernel, uint64_t address)
{
	return address - kernel->text < kernel->text_size ||
	       address - kernel->init_text < kernel->init_text_size;
}

static void name_in_kernel(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_live_kernel *kernel = ref->owner;
	struct xp_symbol symbol;

	out->layer = XENPROF_LAYER_KERNEL;
	out->image = "vmlinux";
	out->build_id = kernel->build_id;
	out->address = ref->address - kernel->slide;
	if (xp_symtab_lookup(kernel->current->symbols, ref->address, &symbol)) {
		out->symbol = symbol.name;
		out->offset = ref->address - symbol.address;
	}
}

static void name_in_module(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	struct xp_symbol symbol;
	const struct xp_module *module = xp_module_set_find(ref->owner, ref->address, &symbol);

	out->layer = XENPROF_LAYER_KERNEL;
	if (!module)
		return;
	out->image = module->image;
	out->build_id = module->build_id;
	out->address = ref->address - module->start;
	out->symbol = symbol.name;
	out->offset = ref->address - symbol.address;
}

static bool is_bpf_name(const char *name)
{
	return !strncmp(name, "bpf_", 4);
}

static void name_generated(const struct xp_frame_ref *ref, struct xp_named_frame *out)
{
	const struct xp_region *region = ref->owner;

	out->layer = XENPROF_LAYER_KERNEL;
	out->image = is_bpf_name(region->name) ? "[bpf]" : "[generated]";
	out->symbol = region->name;
	out->offset = ref->address - region->start;
}

/** The set that held at the sample's time, as far as @address goes, or NULL. */
static struct xp_module_set *modules_for(const struct xp_live_kernel *kernel, uint64_t address)
{
	struct xp_module_set *current = kernel->current, *previous = kernel->previous;
	struct xp_symbol now, before;

	if (!previous || kernel->when.earliest >= current->first_seen)
		return current;
	const bool is_there = xp_module_set_find(current, address, &now);
	const bool was_there = xp_module_set_find(previous, address, &before);

	if (is_there && was_there && !strcmp(now.module, before.module) &&
	    !strcmp(now.name, before.name))
		return current;
	if (kernel->when.latest <= previous->last_seen)
		return kernel->when.earliest >= previous->first_seen ? previous : NULL;
	return is_there && was_there ? NULL : is_there ? current : previous;
}

struct xp_frame_ref xp_live_kernel_locate(struct xp_live_kernel *kernel,
                                          struct xp_regions *generated, uint64_t address)
{
	if (is_built_in(kernel, address))
		return (struct xp_frame_ref){ .image_id = XP_IMAGE_ID_KERNEL,
			                      .address = address,
			                      .name = name_in_kernel,
			                      .owner = kernel };
	struct xp_region *region = xp_regions_find(generated, address, kernel->when);

	if (region)
		return (struct xp_frame_ref){ .image_id = XP_IMAGE_ID_NONE,
			                      .address = address,
			                      .name = name_generated,
			                      .owner = region };
	struct xp_module_set *set = modules_for(kernel, address);

	return (struct xp_frame_ref){ .image_id = set ? set->image_id : XP_IMAGE_ID_NONE,
		                      .address = address,
		                      .name = name_in_module,
		                      .owner = set };
}

static void open_boot_image(struct xp_live_kernel *kernel)
{
	struct utsname system;

	uname(&system);
	XP_AUTO_FREE char *path = xp_format("/boot/vmlinuz-%s", system.release);
	XP_AUTO(xp_error) error = xp_image_open(path, &kernel->image);

	if (!error &&
	    (!kernel->build_id || strcmp(xp_image_build_id(kernel->image), kernel->build_id)))
		xp_image_drop(&kernel->image);
}

static void load_orc(struct xp_live_kernel *kernel)
{
	kernel->tried_orc = true;
	if (xp_kcore_kernel_orc(kernel->kcore, kernel->current->symbols, &kernel->orc_copy)) {
		kernel->orc = kernel->orc_copy;
		return;
	}
	if (!kernel->image)
		open_boot_image(kernel);
	if (kernel->image && kernel->text && xp_orc_from_image(kernel->image, &kernel->orc))
		kernel->orc_slide = kernel->slide;
}

static bool find_orc(void *context, uint64_t address, struct xp_orc_entry *out)
{
	struct xp_live_kernel *kernel = context;
	struct xp_symbol symbol;

	if (!kernel->orc.count)
		return false;
	if (is_built_in(kernel, address))
		return xp_orc_find(&kernel->orc, address - kernel->orc_slide, out);
	struct xp_module *module = xp_module_set_find(kernel->current, address, &symbol);

	if (module)
		xp_module_read_orc(module, kernel->kcore);
	else
		module = xp_module_set_find(kernel->previous, address, &symbol);
	if (!module || !module->orc.count)
		return false;
	module->orc.format = kernel->orc.format;
	return xp_orc_find(&module->orc, address, out);
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	struct xp_live_kernel *kernel = context;

	return (is_built_in(kernel, address) &&
	        xp_kcore_read_cached(kernel->kcore, address, bytes, size)) ||
	       xp_kcore_read(kernel->kcore, address, bytes, size) ||
	       (kernel->image &&
	        xp_image_read(kernel->image, address - kernel->slide, bytes, size));
}

static bool is_bpf(void *context, uint64_t address)
{
	const struct xp_live_kernel *kernel = context;
	const struct xp_region *region = xp_regions_find(kernel->generated, address, kernel->when);

	return region && is_bpf_name(region->name);
}

void xp_live_kernel_unwind(struct xp_live_kernel *kernel, struct xp_regions *generated,
                           const struct xenprof_capture *capture, struct xp_trace *trace,
                           struct xp_user_regs *user)
{
	kernel->generated = generated;
	if (!kernel->tried_orc)
		load_orc(kernel);
	if (!kernel->unwinder) {
		const struct xp_symtab *symbols = kernel->current->symbols;
		// A kernel with ORC keeps no frame pointers, even if its tables cannot be had.
		const bool has_orc =
			kernel->orc.count || xp_symtab_find(symbols, "unwind_module_init");

		kernel->unwinder = xp_kernel_unwinder_new(&(struct xp_kernel_source){
			.symbols = symbols,
			.context = kernel,
			.find_orc = has_orc ? find_orc : NULL,
			.read_code = read_code,
			.is_bpf = is_bpf,
		});
	}
	xp_unwind_kernel(kernel->unwinder, capture, trace, user);
}

unsigned int xp_live_kernel_phases(const struct xp_live_kernel *kernel,
                                   const struct xp_trace *trace)
{
	return xp_phases_of_trace(&kernel->phases, trace);
}
