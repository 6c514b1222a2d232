// SPDX-License-Identifier: GPL-3.0-or-later
// x86-64's table, with its page tables, instruction patterns and entry frames.
#include "lib/arch/x86_64.h"

#include <elf.h>
#include <string.h>

#include "lib/arch/x86/exits.h"
#include "lib/arch/x86/idle.h"
#include "lib/arch/x86/instruction.h"
#include "lib/arch/x86/linux.h"
#include "lib/arch/x86/orc.h"
#include "lib/arch/x86/regs.h"

#define KERNEL_SPACE 0xffff800000000000
#define XEN_STUBS_END 0xffff82d080000000

#define PTE_PRESENT 0x1
#define PTE_WRITABLE 0x2
#define PTE_LARGE 0x80
#define PTE_FRAME 0x000ffffffffff000
#define PTE_NO_EXECUTE (1ULL << 63)

#define CALL_OPCODE 0xe8
#define RET_OPCODE 0xc3

#define HYPERVISOR_CS 0xe008

struct iret_frame {
	uint64_t ip, cs, flags, sp, ss;
};

/** Xen's struct cpu_user_regs, as far as every series has it alike. */
struct xen_regs {
	uint64_t r15_to_r12[4], bp, others[10], error_code;
	struct iret_frame frame;
};

static const uint8_t saved_regs[] = {
	XP_X86_R15, XP_X86_R14, XP_X86_R13, XP_X86_R12, XP_X86_BP,
	XP_X86_BX,  XP_X86_R11, XP_X86_R10, XP_X86_R9,  XP_X86_R8,
	XP_X86_AX,  XP_X86_CX,  XP_X86_DX,  XP_X86_SI,  XP_X86_DI,
};

static const uint8_t perf_regs[XENPROF_NR_REGS] = {
	XP_X86_AX,  XP_X86_BX,  XP_X86_CX,      XP_X86_DX,  XP_X86_SI,  XP_X86_DI,
	XP_X86_BP,  XP_X86_SP,  XENPROF_REG_IP, XP_X86_R8,  XP_X86_R9,  XP_X86_R10,
	XP_X86_R11, XP_X86_R12, XP_X86_R13,     XP_X86_R14, XP_X86_R15,
};

static const uint8_t dwarf_regs[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 };

static uint64_t code_address_mask(void)
{
	return UINT64_MAX;
}

static struct xp_page_entry decode_page_entry(uint64_t entry)
{
	return (struct xp_page_entry){
		.frame = (entry & PTE_FRAME) >> 12,
		.present = entry & PTE_PRESENT,
		.writable = entry & PTE_WRITABLE,
		.executable = !(entry & PTE_NO_EXECUTE),
		.is_leaf = entry & PTE_LARGE,
	};
}

static bool decode_call(const uint8_t *code, int64_t *distance)
{
	int32_t operand;

	memcpy(&operand, code + 1, sizeof(operand));
	*distance = operand;
	return code[0] == CALL_OPCODE;
}

static bool is_return(uint8_t first_byte)
{
	return first_byte == RET_OPCODE;
}

/** The system call exit with the function's result, as glibc and musl write it; or _start's hlt,
 * before padding. */
static bool ends_thread(const uint8_t *code)
{
	return !memcmp(code, "\x48\x89\xc7\xb8\x3c\x00\x00\x00\x0f\x05", 10) ||
	       !memcmp(code, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", 8) ||
	       !memcmp(code, "\xf4\x66", 2) || !memcmp(code, "\xf4\x0f\x1f", 3);
}

/** "add %table, %target; jmp *%target". A call through a pointer has nothing to add. */
static bool ends_in_switch(const uint8_t *code)
{
	const uint8_t *jump = code + XP_SWITCH_BYTES - 2, *start = jump;

	start -= start[-1] == 0x41; // REX.B
	start -= start[-1] == 0x3e; // notrack
	return jump[0] == 0xff && (jump[1] & 0xf8) == 0xe0 && (start[-3] & 0xfa) == 0x48 &&
	       start[-2] == 0x01 && (start[-1] & 0xc7) == (jump[1] & 0xc7);
}

static bool sets_frame_pointer(const uint8_t *code, size_t size)
{
	static const uint8_t move[] = { 0x48, 0x89, 0xe5 }; // mov %rsp, %rbp

	return memmem(code, size, move, sizeof(move));
}

static void decode_operand(const uint8_t *code, uint64_t address, uint64_t out[XP_OPERAND_MEANINGS])
{
	int32_t operand;

	memcpy(&operand, code, sizeof(operand));
	out[0] = (int64_t)operand;
	out[1] = address + sizeof(operand) + operand;
}

static struct xp_plt_layout measure_plt(const uint8_t *head, uint64_t entry_size)
{
	(void)head;
	return (struct xp_plt_layout){ .stub_bytes = entry_size == 8 ? 8 : 16 };
}

static uint64_t plt_word(const uint8_t *code, size_t size, uint64_t address)
{
	uint64_t operands[XP_OPERAND_MEANINGS];
	struct xp_instruction instruction = { .flow = XP_FLOW_PADDING };
	size_t end = 0;

	// Only a landing pad may come first. The stub that calls the dynamic linker has a push.
	for (size_t length = 1;
	     length && instruction.flow <= XP_FLOW_PADDING && instruction.effect != XP_EFFECT_PUSH;
	     end += length)
		length = xp_x86_decode_instruction(code + end, size - end, address + end,
		                                   &instruction);
	if (!instruction.is_indirect || !instruction.is_return || end < XP_OPERAND_BYTES)
		return 0;
	end -= XP_OPERAND_BYTES;
	decode_operand(code + end, address + end, operands);
	return operands[1];
}

// Xen writes a PV stub as: push %rcx; push %r11; mov; syscall; pop %r11; pop %rcx; ret.
// An HVM one is: mov; vmcall; ret.
static unsigned int hypercall_stub_depth(unsigned int offset, bool *may_be_hvm)
{
	static const uint8_t pushed_at[XP_X86_HYPERCALL_STUB_BYTES] = {
		[1] = 8, [3] = 16, [8] = 16, [10] = 16, [12] = 8,
	};

	*may_be_hvm = offset == 8;
	return pushed_at[offset];
}

static bool decode_entry_frame(const uint8_t *bytes, struct xp_entry_frame *out)
{
	struct iret_frame frame;

	memcpy(&frame, bytes, sizeof(frame));
	// Without their privilege bits. Xen's flat selectors are Linux's user ones plus 0xe000.
	const uint16_t cs = frame.cs & 0x1ffc, ss = frame.ss & 0x1ffc;

	*out = (struct xp_entry_frame){ .ip = frame.ip, .sp = frame.sp };
	return (cs == 0x10 || cs == 0x20 || cs == 0x30) && (!ss || ss == 0x18 || ss == 0x28) &&
	       frame.flags < 1 << 22 && (frame.flags & 0x2a) == 2 &&
	       (frame.ip >= KERNEL_SPACE) == (frame.sp >= KERNEL_SPACE);
}

static bool decode_xen_regs(const uint8_t *bytes, struct xp_entry_frame *out)
{
	struct iret_frame frame;

	memcpy(&frame, bytes + offsetof(struct xen_regs, frame), offsetof(struct iret_frame, ss));
	*out = (struct xp_entry_frame){ .ip = frame.ip, .sp = frame.sp };
	return (uint16_t)frame.cs == HYPERVISOR_CS;
}

const struct xp_arch xp_arch_x86_64 = {
	.id = XP_ARCH_X86_64,
	.name = "x86-64",

	.elf_machine = EM_X86_64,
	.elf_machine_32 = EM_386,
	.bfd_target = "elf64-x86-64",
	.bfd_target_32 = "elf32-i386",
	.bfd_machine = "i386:x86-64",
	.gnu_triplet = "x86_64-linux-gnu",

	.kernel_space = KERNEL_SPACE,
	.kernel_text = 0xffffffff80000000,
	.kernel_link_address = 0xffffffff81000000,
	.kaslr_step = 2 << 20,
	.kaslr_range = 1 << 30,
	.modules_start = 0xffffffffc0000000,
	.direct_map_start = 0xffff888000000000,
	.vmalloc_bytes = 32ULL << 40,
	.region_step = 1 << 30,
	.xen_stubs_start = XEN_STUBS_END - 16384 * 4096ULL,
	.xen_stubs_end = XEN_STUBS_END,

	.perf_regs_mask = 0xff01ff, // all but the flags and the segments
	.perf_regs = perf_regs,
	.dwarf_regs = dwarf_regs,
	.nr_dwarf_regs = XP_COUNT(dwarf_regs),
	.code_address_mask = code_address_mask,

	.measure_plt = measure_plt,
	.plt_word = plt_word,

	.page_table_levels = 4,
	.decode_page_entry = decode_page_entry,

	.call_bytes = 5,
	.landing_pad_bytes = 4, // endbr64
	.decode_call = decode_call,
	.is_return = is_return,
	.decode_instruction = xp_x86_decode_instruction,
	.ends_thread = ends_thread,
	.ends_in_switch = ends_in_switch,
	.sets_frame_pointer = sets_frame_pointer,
	.decode_operand = decode_operand,

	.hypercall_stub_bytes = XP_X86_HYPERCALL_STUB_BYTES,
	.hypercall_stub_depth = hypercall_stub_depth,

	.saved_regs = saved_regs,
	.nr_saved_regs = XP_COUNT(saved_regs),
	.entry_frame_bytes = sizeof(struct iret_frame),
	.syscall_return_reg = XP_X86_CX,
	.decode_entry_frame = decode_entry_frame,
	.classify_linux_code = xp_x86_classify_linux_code,
	.linux_redirects_calls = xp_x86_linux_redirects_calls,
	.detect_orc_format = xp_x86_detect_orc_format,
	.decode_orc_entry = xp_x86_decode_orc_entry,

	.xen_regs_bytes = offsetof(struct xen_regs, frame.ss),
	.xen_regs_bp_offset = offsetof(struct xen_regs, bp),
	.decode_xen_regs = decode_xen_regs,

	.is_vm_exit = xp_x86_is_vm_exit,
	.exit_name = xp_x86_exit_name,
	.exit_is_idle = xp_x86_exit_is_idle,

	.xen_idle = xp_x86_xen_idle,
	.kernel_idle = xp_x86_kernel_idle,
	.any_hypercall = xp_x86_any_hypercall,
};
