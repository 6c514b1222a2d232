// SPDX-License-Identifier: GPL-3.0-or-later
// Every form of prologue, epilogue and table entry, for a test to step through. Each function
// spoils the registers that it saves, as its callers' frames are found by them.

.macro exported name
	.section .drectve, "yn"
	.ascii " /export:\name"
	.text
	.globl \name
	.balign 16, 0xcc
\name:
.endm

// An entry in .pdata, and the start of its UNWIND_INFO.
.macro entry begin, end, version, flags, prologue, codes
	.section .pdata, "dr"
	.rva \begin, \end, info_\begin
	.section .xdata, "dr"
	.balign 4
info_\begin:
	.byte \version | \flags << 3, \prologue, \codes, 0
.endm

.macro code offset, operation, info
	.byte \offset, \operation | \info << 4
.endm

exported Forms
	.seh_proc Forms
	push %rbp
	.seh_pushreg %rbp
	sub $0x30, %rsp
	.seh_stackalloc 0x30
	lea 0x20(%rsp), %rbp
	.seh_setframe %rbp, 0x20
	.seh_endprologue
	sub $0x100, %rsp
	call FrameInR13
	lea 0x10(%rbp), %rsp
	pop %rbp
	ret
	.seh_endproc

// As GCC does, it sets the frame register before it has pushed everything.
exported FrameInR13
	.seh_proc FrameInR13
	push %r13
	.seh_pushreg %r13
	mov %rsp, %r13
	.seh_setframe %r13, 0
	push %rsi
	.seh_pushreg %rsi
	mov %rbp, 0x10(%r13)
	.seh_savereg %rbp, 0x10
	.seh_endprologue
	xor %ebp, %ebp
	sub $0x48, %rsp
	call Moves
	call FarMoves
	call Split
	call ColdJump
	xor %ecx, %ecx
	call Version2
	inc %ecx
	call Version2
	call TailCalls
	mov 0x10(%r13), %rbp
	lea -8(%r13), %rsp
	pop %rsi
	pop %r13
	ret
	.seh_endproc

leaf:	nop
	rep ret

// As Microsoft's compiler does, it saves a register in its caller's frame first.
exported Moves
	.seh_proc Moves
	mov %r13, 8(%rsp)
	push %rdi
	.seh_pushreg %rdi
	mov $0x400, %eax
	call leaf // as to __chkstk
	sub %rax, %rsp
	.seh_stackalloc 0x400
	.seh_savereg %r13, 0x410
	movups %xmm6, 0x20(%rsp)
	.seh_savexmm %xmm6, 0x20
	.seh_endprologue
	xor %r13d, %r13d
	lea 1f(%rip), %rax
	jmp *%rax // as in a switch
1:	lea leaf(%rip), %rax
	call *%rax
	mov 0x410(%rsp), %r13
	add $0x400, %rsp
	pop %rdi
	.byte 0xf2, 0xc3 // bnd ret
	.seh_endproc

exported FarMoves
	sub $0x38, %rsp
	mov %r13, 0x30(%rsp)
	movups %xmm6, 0x20(%rsp)
	xor %r13d, %r13d
	call leaf
	mov 0x30(%rsp), %r13
	add $0x38, %rsp
	ret $0
far_end:
	entry FarMoves, far_end, 1, 0, 14, 9
	code 14, 9, 6
	.long 0x20
	code 9, 5, 13
	.long 0x30
	code 4, 1, 1
	.long 0x38
	.short 0

// Its entry; a part that saves one more register; a part far away, whose entry is indirect.
exported Split
	push %rbx
	sub $0x30, %rsp
split_saves:
	mov %r13, 0x28(%rsp)
	xor %r13d, %r13d
	jmp split_far
split_back:
	mov 0x28(%rsp), %r13
	add $0x30, %rsp
	pop %rbx
	ret
split_end:
	entry Split, split_saves, 1, 0, 5, 2
	code 5, 2, 5
	code 1, 0, 3
	entry split_saves, split_end, 1, 4, 5, 2
	code 5, 4, 13
	.short 5
	.rva Split, split_saves, info_Split
entry_of_split_saves: // a copy, as the linker sorts .pdata
	.rva split_saves, split_end, info_split_saves

// GCC gives a cold part an entry that stands alone, and whose prologue is empty.
exported ColdJump
	sub $0x28, %rsp
	jmp cold
cold_back:
	add $0x28, %rsp
	ret
cold:	call leaf
	jmp cold_back
cold_end:
	entry ColdJump, cold, 1, 0, 4, 1
	code 4, 2, 4
	entry cold, cold_end, 1, 0, 0, 1
	code 0, 2, 4

exported Version2
	pushf
	push %r13
	push %rsi
	sub $0x20, %rsp
	xor %r13d, %r13d
	call leaf
	jrcxz 1f
	add $0x20, %rsp
first_epilogue:
	pop %rsi
	pop %r13
	pop %rax
	ret
1:	add $0x20, %rsp
	pop %rsi
	pop %r13
	pop %rax
	ret
version_2_end:
	entry Version2, version_2_end, 2, 0, 8, 6
	code 5, 6, 1
	code 14, 6, 0
	code 8, 2, 3
	code 4, 0, 6
	code 3, 0, 13
	code 1, 2, 0

exported TailCalls
	.seh_proc TailCalls
	push %r13
	.seh_pushreg %r13
	.seh_endprologue
	xor %r13d, %r13d
	pop %r13
	jmp TailCallByRegister
	.seh_endproc

exported TailCallByRegister
	.seh_proc TailCallByRegister
	push %rbx
	.seh_pushreg %rbx
	.seh_endprologue
	lea leaf(%rip), %rax
	pop %rbx
	rex64 jmp *%rax
	.seh_endproc

split_far:
	call leaf
	jmp split_back
split_far_end:
	.section .pdata, "dr"
	.rva split_far, split_far_end, entry_of_split_saves + 1
