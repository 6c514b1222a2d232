// SPDX-License-Identifier: GPL-3.0-or-later
// All that depends on the CPU, as one table for each architecture. lib/arch/registry.h finds them.
#pragma once

#include "lib/arch/frame_rule.h"
#include "lib/arch/instruction.h"
#include "lib/arch/linux.h"

#include "abi/sample.h"

/** As a recording states it. */
enum xp_architecture {
	XP_ARCH_X86_64, // as format 1 implies
	XP_ARCH_ARM64,
	XP_NR_ARCHITECTURES
};

#define XP_MAX_CALL_BYTES 8
#define XP_THREAD_END_BYTES 10
#define XP_SWITCH_BYTES 7
#define XP_OPERAND_BYTES 4
#define XP_OPERAND_MEANINGS 2
#define XP_PLT_HEAD_BYTES 56
#define XP_MAX_PLT_STUB_BYTES 24

struct xp_plt_layout {
	uint8_t header_bytes, stub_bytes;
};

struct xp_page_entry {
	uint64_t frame;
	bool present, writable, executable;
	bool is_leaf; // maps memory, even above the last level
};

/** The state that the CPU or Xen saves on entry to a kernel. */
struct xp_entry_frame {
	uint64_t ip, sp;
};

struct xp_arch {
	enum xp_architecture id;
	const char *name;
	uint16_t elf_machine, elf_machine_32;

	// libbfd's names.
	const char *bfd_target, *bfd_target_32, *bfd_machine;
	const char *gnu_triplet; // which begins the names of its cross tools

	// Where things are in an address space.
	uint64_t kernel_space;                   // all from here up is a kernel's
	uint64_t kernel_text;                    // Linux and the BSDs keep their code from here up
	uint64_t kernel_link_address;            // of Linux's _text, by default
	uint64_t kaslr_step, kaslr_range;        // Linux moves itself by a multiple of the step
	uint64_t modules_start;                  // Linux's
	uint64_t xen_stubs_start, xen_stubs_end; // code that Xen writes for each CPU
	// Linux's map of all RAM, its vmalloc area and its vmemmap lie in that order from here up.
	uint64_t direct_map_start, vmalloc_bytes;
	uint64_t region_step; // each is moved by a multiple of this

	// Unwinding programs. Each list says where a capture keeps the registers.
	uint64_t perf_regs_mask;  // of XENPROF_NR_REGS registers
	const uint8_t *perf_regs; // for each bit of that mask
	uint64_t perf_link_mask;  // of the link register alone, or 0
	const uint8_t *dwarf_regs;
	uint8_t nr_dwarf_regs;
	bool has_link_register;
	/** The bits of a return address that are no signature, on this machine. */
	uint64_t (*code_address_mask)(void);
	/** The rule at @ip, which with @is_caller is a return address. NULL where CFI is enough. */
	bool (*derive_frame)(const struct xp_code_source *source, uint64_t ip, bool is_caller,
	                     struct xp_frame_rule *out);
	uint16_t signal_regs_offset; // in a signal's frame, where they are in DWARF's order

	/** From a PLT's first XP_PLT_HEAD_BYTES, and its section's size for an entry. */
	struct xp_plt_layout (*measure_plt)(const uint8_t *head, uint64_t entry_size);
	/** The address of the word that the stub at @address jumps through, or 0. */
	uint64_t (*plt_word)(const uint8_t *code, size_t size, uint64_t address);

	// Page tables.
	uint8_t page_table_levels;
	struct xp_page_entry (*decode_page_entry)(uint64_t entry);

	// Instruction patterns.
	uint8_t call_bytes;        // of a direct call
	uint8_t landing_pad_bytes; // of the instruction that may precede a prologue
	/** Whether @code is a direct call, which goes *@distance from its return address. */
	bool (*decode_call)(const uint8_t *code, int64_t *distance);
	/** Whether the instruction that starts with @first_byte is a return. */
	bool (*is_return)(uint8_t first_byte);
	/** The length of the instruction at @address, whose bytes are at @code; 0 if it is none. */
	size_t (*decode_instruction)(const uint8_t *code, size_t size, uint64_t address,
	                             struct xp_instruction *out);
	/** Whether @code is what a C library runs once the thread's function returns. */
	bool (*ends_thread)(const uint8_t *code);
	/** Whether the XP_SWITCH_BYTES at @code end in a jump by a switch statement's table. */
	bool (*ends_in_switch)(const uint8_t *code);
	bool (*sets_frame_pointer)(const uint8_t *code, size_t size);
	/** The addresses that @code, which is at @address, may stand for if it is an operand. */
	void (*decode_operand)(const uint8_t *code, uint64_t address,
	                       uint64_t out[XP_OPERAND_MEANINGS]);

	// The stubs of a hypercall page, which Xen writes.
	uint8_t hypercall_stub_bytes;
	/**
	 * The bytes that a PV stub has pushed at @offset in it. An HVM stub pushes none, and
	 * *@may_be_hvm says whether it too has an instruction there.
	 */
	unsigned int (*hypercall_stub_depth)(unsigned int offset, bool *may_be_hvm);

	// Entry to Linux. Its struct pt_regs is @saved_regs, an error code and the entry frame.
	const uint8_t *saved_regs;
	uint8_t nr_saved_regs, entry_frame_bytes;
	uint8_t syscall_return_reg; // holds the user's address after a system call instruction
	/** Whether @bytes look like an entry frame. */
	bool (*decode_entry_frame)(const uint8_t *bytes, struct xp_entry_frame *out);
	/** What the code at @offset in Linux's @symbol is. */
	enum xp_linux_code (*classify_linux_code)(const char *symbol, uint64_t offset);
	/** Whether a call to @symbol in an image may go elsewhere once Linux has patched itself. */
	bool (*linux_redirects_calls)(const char *symbol);
	/** Tell the layout from a whole kernel's ORC entries. Its modules have the same. */
	enum xp_orc_format (*detect_orc_format)(const uint8_t *entries, size_t count);
	void (*decode_orc_entry)(const uint8_t *entry, enum xp_orc_format format,
	                         struct xp_orc_entry *out);

	// Entry to Xen: the size of its struct cpu_user_regs, and where that has the frame pointer.
	uint8_t xen_regs_bytes, xen_regs_bp_offset;
	/** Whether the struct cpu_user_regs in @bytes is of Xen's own code. */
	bool (*decode_xen_regs)(const uint8_t *bytes, struct xp_entry_frame *out);

	// Why a guest entered Xen, for the causes whose numbers are the CPU's.
	/** Whether @cause is an exit from a hardware-assisted guest. */
	bool (*is_vm_exit)(const struct xenprof_cause *cause);
	/** Such as cpuid or trap:page_fault, or NULL for another kind. The caller frees it. */
	char *(*exit_name)(const struct xenprof_cause *cause);
	/** Whether the guest exited to halt. */
	bool (*exit_is_idle)(const struct xenprof_cause *cause);

	// The functions in which Xen and Linux idle. Each list ends in NULL.
	const char *const *xen_idle, *const *kernel_idle;
	// Linux's stubs for any hypercall: only their caller tells what they were for.
	const char *const *any_hypercall;
};

/** Where a capture keeps the register that DWARF numbers so, or XP_NO_REGISTER. */
static inline uint8_t xp_reg_of_dwarf(const struct xp_arch *arch, uint64_t number)
{
	return number < arch->nr_dwarf_regs ? arch->dwarf_regs[number] : XP_NO_REGISTER;
}
