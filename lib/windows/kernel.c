// SPDX-License-Identifier: GPL-3.0-or-later
// The first look at a Windows guest. Offsets that change between versions are read from the
// instructions of the exported functions that fetch them.
#include "lib/windows/kernel.h"

#include "lib/guest/fields.h"
#include "lib/windows/exports.h"
#include "lib/windows/x64_code.h"

// Where Windows' loader puts the kernel. Linux's entry points are all above.
#define IMAGES_START 0xfffff80000000000
#define IMAGES_END 0xfffffe0000000000
#define KERNEL_BYTES (32 << 20)
#define LARGE_PAGE_BYTES (2 << 20)
#define PROCESS_CR3 0x28 // KPROCESS.DirectoryTableBase
#define USER_SP_BELOW_TOP 16

struct idt_gate {
	uint16_t low, selector, flags, middle;
	uint32_t high;
};

static bool is_in_images(uint64_t address)
{
	return address >= IMAGES_START && address < IMAGES_END;
}

bool xp_windows_is_possible(const struct xp_guest_cpu *cpu)
{
	return xp_host_arch->id == XP_ARCH_X86_64 && !cpu->is_pv &&
	       is_in_images(cpu->syscall_entry);
}

static uint64_t read_word(const struct xp_guest *guest, uint64_t root, uint64_t address)
{
	uint64_t word;

	return xp_guest_read(guest->memory, root, address, &word, sizeof(word)) ? word : 0;
}

static uint64_t root_of_cr3(uint64_t cr3)
{
	return xp_host_arch->decode_page_entry(cr3).frame;
}

static bool map_alike(const struct xp_guest *guest, uint64_t root, uint64_t other, uint64_t address)
{
	struct xp_guest_page one, two;

	return other && xp_guest_translate(guest->memory, root, address, &one) &&
	       xp_guest_translate(guest->memory, other, address, &two) && one.frame == two.frame;
}

/** With KVA shadow, a vCPU in user mode maps the entry code and the word that it loads CR3 from. */
static uint64_t leave_shadow(const struct xp_guest *guest, const struct xp_x64_syscall_entry *entry)
{
	const struct xp_guest_cpu *cpu = &guest->cpu;
	const uint64_t root = entry->kernel_root
	                              ? root_of_cr3(read_word(guest, cpu->root,
	                                                      cpu->per_cpu + entry->kernel_root))
	                              : 0;

	return map_alike(guest, cpu->root, root, cpu->syscall_entry) ? root : cpu->root;
}

static uint64_t first_idt_handler(const struct xp_guest *guest, uint64_t root)
{
	struct idt_gate gate;

	if (!xp_guest_read(guest->memory, root, guest->cpu.idt, &gate, sizeof(gate)))
		return 0;
	return (uint64_t)gate.high << 32 | (uint64_t)gate.middle << 16 | gate.low;
}

/** Open the module that has @address in it. Recent kernels begin on a large page. */
static bool open_module_at(const struct xp_guest *guest, struct xp_pe_modules *modules,
                           uint64_t root, uint64_t address, struct xp_pe_mapping *out)
{
	struct xp_pe_mapping mapping = { .root = root };
	struct xp_pe_header header;

	if (!is_in_images(address) ||
	    !(xp_pe_find_header(guest->memory, root, address, LARGE_PAGE_BYTES, KERNEL_BYTES,
	                        &mapping.base, &header) ||
	      xp_pe_find_header(guest->memory, root, address, XP_PAGE_BYTES, KERNEL_BYTES,
	                        &mapping.base, &header)))
		return false;
	xp_pe_modules_open(modules, &mapping, &header, NULL, 0);
	*out = mapping;
	return true;
}

static uint64_t find_export(struct xp_pe_modules *modules, const struct xp_pe_mapping *kernel,
                            const char *name)
{
	const uint32_t rva = xp_pe_find_export(xp_pe_modules_view(modules, kernel, 0), name);

	return rva ? kernel->base + rva : 0;
}

/** Ask for the member that the export @name fetches from word @base. Returns its word, or 0. */
static uint32_t add_member(struct xp_pe *pe, struct xenprof_fields *fields, const char *name,
                           uint32_t base, bool is_array)
{
	const uint32_t rva = xp_pe_find_export(pe, name);
	uint8_t code[XP_X64_ACCESSOR_BYTES];
	struct xp_x64_accessor accessor;

	if (!rva || !xp_pe_read(pe, rva, code, sizeof(code)) ||
	    !xp_x64_decode_accessor(code, &accessor) || accessor.returns_address != is_array)
		return 0;
	// The first that reads the running thread asks for that too, and the others must agree.
	if (accessor.is_per_cpu && !fields->count)
		xp_fields_add(fields, XENPROF_WORD_PER_CPU, accessor.per_cpu_offset);
	if (!base || !fields->count ||
	    (accessor.is_per_cpu && (base != XENPROF_FIRST_FIELD_WORD ||
	                             accessor.per_cpu_offset != fields->fields[0].offset)))
		return 0;
	const uint32_t word = xp_fields_add(fields, base, accessor.offset);

	if (is_array)
		xp_fields_add(fields, base, accessor.offset + sizeof(uint64_t));
	return word;
}

static struct xp_windows_words add_thread_fields(struct xp_pe *pe, struct xenprof_fields *fields)
{
	const uint32_t thread = XENPROF_FIRST_FIELD_WORD;
	struct xp_windows_words words = { 0 };

	words.attached = add_member(pe, fields, "PsGetCurrentProcess", thread, false);
	words.tid = add_member(pe, fields, "PsGetCurrentThreadId", thread, false);
	words.owner = add_member(pe, fields, "IoThreadToProcess", thread, false);
	words.pid = add_member(pe, fields, "PsGetProcessId", words.owner, false);
	words.name = add_member(pe, fields, "PsGetProcessImageFileName", words.owner, true);
	words.peb = add_member(pe, fields, "PsGetProcessPeb", words.owner, false);
	return words;
}

struct xp_error *xp_windows_find_kernel(const struct xp_guest *guest, struct xp_pe_modules *modules,
                                        struct xenprof_fields *fields,
                                        struct xp_windows_kernel *out)
{
	static const char system_process[] = "PsInitialSystemProcess";
	const struct xp_guest_cpu *cpu = &guest->cpu;
	struct xp_x64_syscall_entry entry;
	struct xp_pe_mapping kernel;
	uint8_t code[XP_X64_ENTRY_BYTES];

	if (!xp_guest_read(guest->memory, cpu->root, cpu->syscall_entry, code, sizeof(code)) ||
	    !xp_x64_decode_syscall_entry(code, &entry))
		entry = (struct xp_x64_syscall_entry){ 0 };
	const uint64_t root = leave_shadow(guest, &entry);
	bool is_found = open_module_at(guest, modules, root, cpu->syscall_entry, &kernel);

	// A driver may have hooked system calls.
	if (!is_found || !find_export(modules, &kernel, system_process))
		is_found |= open_module_at(guest, modules, root, first_idt_handler(guest, root),
		                           &kernel);
	if (!is_found)
		return xp_error_new(XP_ERR_NOT_FOUND, "its kernel is not a PE image");
	const uint64_t pointer = find_export(modules, &kernel, system_process);
	const uint64_t system = pointer ? read_word(guest, root, pointer) : 0;

	if (pointer && !system)
		return xp_error_new(XP_ERR_NOT_FOUND, "its Windows is still starting");
	out->root = system ? root_of_cr3(read_word(guest, root, system + PROCESS_CR3)) : 0;
	if (!map_alike(guest, root, out->root, kernel.base))
		out->root = 0;
	out->module_list = find_export(modules, &kernel, "PsLoadedModuleList");
	struct xp_pe *pe = xp_pe_modules_view(modules, &kernel, 0);

	out->base = kernel.base;
	out->size = pe->header.size;
	out->words = add_thread_fields(pe, fields);
	fields->kernel_root = out->root;
	if (entry.kernel_stack && guest->stacks)
		fields->user_sp = (struct xenprof_field){
			.base = xp_fields_add(fields, XENPROF_WORD_PER_CPU, entry.kernel_stack),
			.offset = -USER_SP_BELOW_TOP,
		};
	xp_fields_finish(fields);
	return NULL;
}
