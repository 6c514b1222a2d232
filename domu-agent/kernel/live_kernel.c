// SPDX-License-Identifier: GPL-3.0-or-later
// The running kernel: names from kallsyms, and ORC from its memory or else from its image.
#include "domu-agent/kernel/live_kernel.h"

#include <string.h>
#include <sys/utsname.h>

#include "domu-agent/kernel/modules.h"
#include "domu-agent/system/guest_clock.h"
#include "lib/arch/registry.h"

struct xp_live_kernel {
	struct xp_kernel_code code;
	struct xp_live_modules modules;
	struct xp_image *image; // or NULL
	struct xp_phases phases;
	struct xp_regions *generated;         // only while locating or unwinding
	uint64_t uevents, uevents_at_reading; // of the modules
	bool has_missed;                      // a frame of this sample was in no known code
	bool tried_orc;
	struct xp_kcore *kcore;
	struct xp_orc_table orc_copy;
};

static bool lookup(void *context, uint64_t address, struct xp_symbol *out)
{
	const struct xp_live_kernel *kernel = context;

	return xp_kernel_symbols_lookup(kernel->modules.kernel_symbols, address, out);
}

static uint64_t find_symbol(void *context, const char *name)
{
	const struct xp_live_kernel *kernel = context;

	return xp_kernel_symbols_find(kernel->modules.kernel_symbols, name);
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct xp_live_kernel *kernel = context;

	return xp_kcore_read(kernel->kcore, address, bytes, size) ||
	       (kernel->image &&
	        xp_image_read(kernel->image, address - kernel->code.slide, bytes, size));
}

static bool use_module(void *context, struct xp_loaded_code *loaded)
{
	const struct xp_live_kernel *kernel = context;

	if (kernel->code.orc.count)
		xp_live_module_read_orc(loaded, kernel->kcore);
	return true;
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

/** Only kallsyms tells of the trampolines that were made before the session. */
static bool lookup_bpf(void *context, uint64_t address, struct xp_symbol *out)
{
	const struct xp_live_kernel *kernel = context;
	const struct xp_region *region =
		xp_regions_find(kernel->generated, address, kernel->code.when);

	if (!region)
		return xp_symtab_lookup(kernel->modules.bpf_symbols, address, out);
	*out = (struct xp_symbol){ .name = region->name, .address = region->start };
	return is_bpf_name(region->name);
}

static void note_miss(void *context, uint64_t address)
{
	struct xp_live_kernel *kernel = context;

	kernel->has_missed |= address >= xp_host_arch->kernel_text &&
	                      !lookup_bpf(kernel, address, &(struct xp_symbol){ 0 });
}

static const struct xp_kernel_provider provider = {
	.lookup = lookup,
	.find_symbol = find_symbol,
	.read = read_code,
	.use = use_module,
	.missed = note_miss,
	.lookup_bpf = lookup_bpf,
};

static struct xp_code_range find_function(const void *code, const char *name)
{
	const struct xp_symbol symbol = xp_kernel_code_function(code, name);

	return (struct xp_code_range){ .address = symbol.address, .size = symbol.size };
}

static void read_layout(struct xp_live_kernel *kernel)
{
	const uint64_t linked =
		kernel->image ? xp_symtab_find(xp_image_symbols(kernel->image), "_stext") : 0;

	xp_kernel_code_find_text(&kernel->code);
	if (linked)
		kernel->code.slide = kernel->code.text - linked;
	kernel->phases = xp_phases_find(find_function, &kernel->code);
}

static void read_modules(struct xp_live_kernel *kernel)
{
	const bool is_first = !kernel->modules.listing;

	kernel->uevents_at_reading = kernel->uevents;
	XP_AUTO(xp_error)
	error = xp_live_modules_update(&kernel->modules, kernel->kcore, &kernel->code);

	if (is_first)
		xp_error_report(
			xp_error_wrap(XP_TAKE(error), "the kernel's code will have no names"));
	if (!kernel->code.text && kernel->modules.kernel_symbols)
		read_layout(kernel);
}

static bool is_out_of_date(const struct xp_live_kernel *kernel)
{
	return !kernel->modules.listing ||
	       kernel->modules.last_seen < xp_time_middle(kernel->code.when);
}

void xp_live_kernel_prepare(struct xp_live_kernel *kernel, struct xp_time_bounds when,
                            uint64_t uevents)
{
	kernel->code.when = when;
	kernel->uevents = uevents;
	kernel->has_missed = false;
	// A module that comes or goes causes an event, and the list is dear to read.
	if ((!uevents || uevents != kernel->uevents_at_reading || !kernel->modules.is_settled) &&
	    is_out_of_date(kernel))
		read_modules(kernel);
}

bool xp_live_kernel_catch_up(struct xp_live_kernel *kernel)
{
	if (!kernel->has_missed || !is_out_of_date(kernel))
		return false;
	read_modules(kernel);
	return true;
}

static bool is_running_image(struct xp_live_kernel *kernel)
{
	static const char *const probes[] = { "_etext", "schedule", "do_exit", "vfs_read" };

	if (*xp_image_build_id(kernel->image) && kernel->code.build_id)
		return !strcmp(xp_image_build_id(kernel->image), kernel->code.build_id);
	// A symbol map has no build-id.
	for (size_t i = 0; i < XP_COUNT(probes); i++)
		if (xp_symtab_find(xp_image_symbols(kernel->image), probes[i]) +
		            kernel->code.slide !=
		    xp_kernel_symbols_find(kernel->modules.kernel_symbols, probes[i]))
			return false;
	return true;
}

struct xp_live_kernel *xp_live_kernel_new(void)
{
	struct xp_live_kernel *kernel = xp_alloc(1, sizeof(*kernel));

	kernel->kcore = xp_kcore_open();
	kernel->code = (struct xp_kernel_code){ .provider = &provider,
		                                .context = kernel,
		                                .build_id = xp_read_build_id("/sys/kernel/notes") };
	return kernel;
}

struct xp_error *xp_live_kernel_use_image(struct xp_live_kernel *kernel, const char *vmlinux)
{
	read_modules(kernel);
	XP_TRY(xp_image_open(vmlinux, &kernel->image));
	read_layout(kernel);
	if (is_running_image(kernel))
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_MISMATCH,
	                     "the image %s is not the running kernel, whose build-id is %s",
	                     vmlinux, kernel->code.build_id ?: "unknown"),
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
	xp_kernel_code_clear(&kernel->code);
	xp_orc_free_copy(&kernel->orc_copy);
	xp_kcore_drop(&kernel->kcore);
	xp_live_modules_clear(&kernel->modules);
	xp_image_drop(&kernel->image);
	free(kernel);
}

struct xp_frame_ref xp_live_kernel_locate(struct xp_live_kernel *kernel,
                                          struct xp_regions *generated, uint64_t address)
{
	kernel->generated = generated;
	struct xp_region *region = xp_kernel_code_is_built_in(&kernel->code, address)
	                                   ? NULL
	                                   : xp_regions_find(generated, address, kernel->code.when);

	if (!region)
		return xp_kernel_code_locate(&kernel->code, address);
	return (struct xp_frame_ref){ .image_id = XP_IMAGE_ID_NONE,
		                      .address = address,
		                      .name = name_generated,
		                      .owner = region };
}

/** The start of the function at @address, or 0. */
static uint64_t function_at(struct xp_live_kernel *kernel, struct xp_regions *generated,
                            uint64_t address)
{
	const struct xp_frame_ref ref = xp_live_kernel_locate(kernel, generated, address);
	const struct xp_named_frame frame = xp_frame_ref_name(&ref);

	return frame.symbol ? address - frame.offset : 0;
}

bool xp_live_kernel_are_apart(struct xp_live_kernel *kernel, struct xp_regions *generated,
                              uint64_t first, uint64_t second)
{
	const bool had_missed = kernel->has_missed;
	const uint64_t one = function_at(kernel, generated, first),
		       other = function_at(kernel, generated, second);

	// A register that holds no address is no reason to look for new modules.
	kernel->has_missed = had_missed;
	return one && other && one != other;
}

void xp_live_kernel_locate_all(struct xp_live_kernel *kernel, struct xp_regions *generated,
                               const struct xp_trace *trace, struct xp_frame_ref *out)
{
	for (uint32_t i = 0;
	     (i = xp_kernel_code_locate_own(&kernel->code, trace, i, out)) < trace->depth; i++)
		out[i] = xp_live_kernel_locate(kernel, generated, trace->addresses[i]);
}

static void open_boot_image(struct xp_live_kernel *kernel)
{
	struct utsname system;

	uname(&system);
	XP_AUTO_FREE char *path = xp_format("/boot/vmlinuz-%s", system.release);
	XP_AUTO(xp_error) error = xp_image_open(path, &kernel->image);

	if (!error && (!kernel->code.build_id ||
	               strcmp(xp_image_build_id(kernel->image), kernel->code.build_id)))
		xp_image_drop(&kernel->image);
}

void xp_live_kernel_look(struct xp_live_kernel *kernel, bool for_stacks)
{
	read_modules(kernel);
	if (for_stacks && !kernel->code.orc.count &&
	    xp_kcore_kernel_orc(kernel->kcore, kernel->modules.kernel_symbols, &kernel->orc_copy))
		kernel->code.orc = kernel->orc_copy;
}

static void load_orc(struct xp_live_kernel *kernel)
{
	struct xp_kernel_code *code = &kernel->code;

	kernel->tried_orc = true;
	if (code->orc.count)
		return;
	if (!kernel->image)
		open_boot_image(kernel);
	if (kernel->image && code->text && xp_orc_from_image(kernel->image, &code->orc))
		code->orc_slide = code->slide;
}

void xp_live_kernel_unwind(struct xp_live_kernel *kernel, struct xp_regions *generated,
                           const struct xenprof_capture *capture, struct xp_trace *trace,
                           struct xp_user_regs *user)
{
	kernel->generated = generated;
	if (!kernel->tried_orc)
		load_orc(kernel);
	if (!kernel->code.unwinder)
		xp_kernel_code_prepare_unwinder(&kernel->code);
	xp_kernel_code_unwind(&kernel->code, capture, trace, user);
}

unsigned int xp_live_kernel_phases(const struct xp_live_kernel *kernel,
                                   const struct xp_trace *trace)
{
	return xp_phases_of_trace(&kernel->phases, trace);
}
