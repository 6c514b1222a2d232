// SPDX-License-Identifier: GPL-3.0-or-later
// Mapping the PE guest's modules, and making its lists, processes and threads. It uses no library.
#include "loader.h"

#include "layout.h"

#define PAGE 4096
#define FRAME_MASK 0xffffffffff000
#define READ_ONLY 5 // present, and open to user mode if it is in that half
#define WRITABLE 7
#define ENTRY_BYTES 0x100 // of a loader's list, with room for the name

#define U16(at) ((at)[0] | (at)[1] << 8)
#define U32(at) (U16(at) | (uint32_t)U16((at) + 2) << 16)
#define WORD(cr3, address) (*(uint64_t *)loaded_at(cr3, address))

__asm__(".pushsection .rodata\n"
        ".irp file, ntoskrnl.exe, driver.sys, ntdll.dll, plugin.dll, program.exe\n"
        ".balign 8\n"
        "file_\\file: .incbin \"build/windows/\\file\"\n"
        ".endr\n"
        ".popsection\n");
#define FILE(symbol, name) extern const uint8_t symbol[] __asm__("file_" name)
FILE(ntoskrnl, "ntoskrnl.exe");
FILE(driver, "driver.sys");
FILE(ntdll, "ntdll.dll");
FILE(plugin, "plugin.dll");
FILE(program, "program.exe");

enum {
	KERNEL,
	DRIVER,
	NTDLL,
	PLUGIN,
	PROGRAM,
	NR_MODULES
};

static struct module {
	uint64_t base;
	uint8_t *image;
	const uint8_t *optional_header, *sections;
	uint32_t size, nr_sections;
} modules[NR_MODULES];

static uintptr_t ram, next_free;

static uint64_t allocate(uint64_t bytes)
{
	next_free += bytes;
	return next_free - bytes;
}

static void copy(void *to, const void *from, uint64_t size)
{
	while (size--)
		((volatile uint8_t *)to)[size] = ((const uint8_t *)from)[size];
}

static int is_same(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}

uint64_t *loaded_entry(uint64_t cr3, uint64_t address)
{
	uint64_t *entry = &cr3;

	for (int shift = 39; shift >= 12; shift -= 9) {
		if (!*entry)
			*entry = allocate(PAGE) | WRITABLE;
		entry = (uint64_t *)(ram + (*entry & FRAME_MASK)) + (address >> shift & 511);
	}
	return entry;
}

void *loaded_at(uint64_t cr3, uint64_t address)
{
	return (void *)(ram + (*loaded_entry(cr3, address) & FRAME_MASK) + address % PAGE);
}

static void map_new(uint64_t cr3, uint64_t address, uint64_t bytes)
{
	for (uint64_t done = 0; done < bytes; done += PAGE)
		*loaded_entry(cr3, address + done) = allocate(PAGE) | WRITABLE;
}

static uint32_t directory(const struct module *module, int index)
{
	return U32(module->optional_header + 112 + 8 * index);
}

static uint64_t find_export(const struct module *module, const char *name)
{
	const uint8_t *image = module->image, *exports = image + directory(module, 0);

	for (uint32_t i = 0; i < U32(exports + 24); i++)
		if (is_same((const char *)image + U32(image + U32(exports + 32) + 4 * i), name))
			return module->base + U32(image + U32(exports + 28) +
			                          4 * U16(image + U32(exports + 36) + 2 * i));
	return 0;
}

uint64_t loaded_export(uint64_t base, const char *name)
{
	for (int i = 0; i < NR_MODULES; i++)
		if (modules[i].base == base)
			return find_export(&modules[i], name);
	return 0;
}

/** Each import comes from the nearest earlier module that has it. */
static void bind_imports(struct module *module)
{
	uint8_t *image = module->image;

	for (const uint8_t *dll = image + directory(module, 1); dll != image && U32(dll);
	     dll += 20) {
		for (uint64_t *slot = (uint64_t *)(image + U32(dll + 16)); *slot; slot++) {
			const char *name = (const char *)image + *slot + 2;
			const struct module *from = module;

			while (!(*slot = find_export(--from, name)))
				;
		}
	}
}

/** The code has no absolute addresses, and so needs no relocation. */
static void load(int index, const uint8_t *file, uint64_t base)
{
	const uint8_t *header = file + U32(file + 0x3c);
	struct module *module = &modules[index];

	module->base = base;
	module->optional_header = header + 24;
	module->sections = header + 24 + U16(header + 20);
	module->nr_sections = U16(header + 6);
	module->size = U32(module->optional_header + 56);
	module->image = (uint8_t *)(ram + allocate(module->size));
	copy(module->image, file, U32(module->optional_header + 60));
	for (uint32_t i = 0; i < module->nr_sections; i++) {
		const uint8_t *section = module->sections + 40 * i;

		copy(module->image + U32(section + 12), file + U32(section + 20),
		     U32(section + 16));
	}
	bind_imports(module);
}

static uint64_t entry_point(int index)
{
	return modules[index].base + U32(modules[index].optional_header + 16);
}

static void map_module(uint64_t cr3, int index)
{
	const struct module *module = &modules[index];

	for (uint32_t at = 0; at < module->size; at += PAGE)
		*loaded_entry(cr3, module->base + at) =
			((uintptr_t)module->image - ram + at) | (at ? WRITABLE : READ_ONLY);
}

/** Make the entry at @entry, and put it at the end of the list at @head. */
static void list_module(uint64_t cr3, uint64_t head, uint64_t entry, int index, const char *name)
{
	const uint64_t last = WORD(cr3, head + 8) ?: head, text = entry + 0xa0;
	uint64_t bytes = 0;

	WORD(cr3, last) = WORD(cr3, head + 8) = entry;
	WORD(cr3, entry) = head;
	WORD(cr3, entry + 8) = last;
	WORD(cr3, entry + 0x30) = modules[index].base;
	WORD(cr3, entry + 0x38) = entry_point(index);
	WORD(cr3, entry + 0x40) = modules[index].size;
	for (; *name; bytes += 2)
		*(uint16_t *)loaded_at(cr3, text + bytes) = *name++;
	WORD(cr3, entry + 0x48) = WORD(cr3, entry + 0x58) = bytes << 16 | bytes;
	WORD(cr3, entry + 0x50) = WORD(cr3, entry + 0x60) = text;
}

static void make_thread(uint64_t system, int n, uint64_t cr3, const char *name)
{
	const uint64_t stack = KERNEL_STACKS + n * (KERNEL_STACK_BYTES + PAGE);

	map_new(system, stack, KERNEL_STACK_BYTES);
	WORD(system, THREAD(n) + THREAD_STACK_TOP) = stack + KERNEL_STACK_BYTES - 0x370;
	WORD(system, THREAD(n) + THREAD_ATTACHED) = PROCESS(n);
	WORD(system, THREAD(n) + THREAD_PROCESS) = PROCESS(n);
	WORD(system, THREAD(n) + THREAD_ID) = TID(n);
	WORD(system, PROCESS(n) + PROCESS_CR3) = cr3;
	WORD(system, PROCESS(n) + PROCESS_ID) = PID(n);
	for (int i = 0; name[i]; i++)
		*(char *)loaded_at(system, PROCESS(n) + PROCESS_NAME + i) = name[i];
}

/** Returns the CR3 for user mode, which maps almost none of the kernel. */
static uint64_t make_process(uint64_t system, int n, const char *name)
{
	const uint64_t cr3 = allocate(PAGE), shadow = allocate(PAGE);
	const uint64_t peb = USER_DATA + n * 0x200000, loader_data = peb + 0x800;
	const uint64_t entry_code = find_export(&modules[KERNEL], "KiSystemCall64Shadow");

	make_thread(system, n, cr3, name);
	WORD(system, PROCESS(n) + PROCESS_USER_CR3) = shadow;
	WORD(system, PROCESS(n) + PROCESS_PEB) = peb;
	for (int i = NTDLL; i < NR_MODULES; i++)
		map_module(cr3, i);
	map_new(cr3, USER_STACK_TOP - 2 * PAGE, 2 * PAGE);
	map_new(cr3, peb, PAGE);
	WORD(cr3, peb + 0x18) = loader_data;
	list_module(cr3, loader_data + 0x10, loader_data + ENTRY_BYTES, PROGRAM, name);
	list_module(cr3, loader_data + 0x10, loader_data + 2 * ENTRY_BYTES, NTDLL, "ntdll.dll");

	copy((void *)(ram + cr3 + PAGE / 2), (void *)(ram + system + PAGE / 2), PAGE / 2);
	copy((void *)(ram + shadow), (void *)(ram + cr3), PAGE / 2);
	*loaded_entry(shadow, entry_code) = *loaded_entry(system, entry_code);
	*loaded_entry(shadow, PCR + PCR_KERNEL_CR3) = *loaded_entry(system, PCR + PCR_KERNEL_CR3);
	return shadow;
}

struct boot load_guest(uintptr_t memory)
{
	const uint64_t entries = THREAD(NR_THREADS);

	ram = memory;
	next_free = LOADER_START;
	load(KERNEL, ntoskrnl, KERNEL_BASE);
	load(DRIVER, driver, DRIVER_BASE);
	load(NTDLL, ntdll, NTDLL_BASE);
	load(PLUGIN, plugin, PLUGIN_BASE);
	load(PROGRAM, program, PROGRAM_BASE);

	const uint64_t system = allocate(PAGE);
	const uint64_t list = find_export(&modules[KERNEL], "PsLoadedModuleList");

	map_module(system, KERNEL);
	map_module(system, DRIVER);
	map_new(system, PCR, PCR_KERNEL_CR3 + PAGE);
	map_new(system, POOL, entries + PAGE - POOL);
	list_module(system, list, entries, KERNEL, "ntoskrnl.exe");
	// Only the list knows this name.
	list_module(system, list, entries + ENTRY_BYTES, DRIVER, "planted.sys");
	WORD(system, find_export(&modules[KERNEL], "PsInitialSystemProcess")) = PROCESS(0);
	make_thread(system, 0, system, "System");
	make_process(system, 1, "first.exe");
	// Nothing makes a process touch a DLL's table of functions.
	*loaded_entry(make_process(system, 2, "second.exe"),
	              NTDLL_BASE + directory(&modules[NTDLL], 3)) = 0;
	return (struct boot){ .cr3 = system,
		              .kernel_entry = entry_point(KERNEL),
		              .driver_entry = entry_point(DRIVER),
		              .user_start = find_export(&modules[NTDLL], "RtlUserThreadStart"),
		              .program_entry = entry_point(PROGRAM) };
}
