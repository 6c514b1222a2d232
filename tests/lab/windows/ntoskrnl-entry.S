// SPDX-License-Identifier: GPL-3.0-or-later
// The PE guest's ways into and out of its kernel, with KVA shadow, and its accessors.
#include "layout.h"

.macro function name
	.globl \name
	.balign 16, 0xcc
\name:
.endm

.macro exported name, section=.text
	.section .drectve, "yn"
	.ascii " /export:\name"
	.section \section, "xr"
	function \name
.endm

// What follows a machine frame.
.macro trap_frame
	sub $8, %rsp
	.seh_stackalloc 8
	push %rbp
	.seh_pushreg %rbp
	sub $0x158, %rsp
	.seh_stackalloc 0x158
	lea 0x80(%rsp), %rbp
	.seh_setframe %rbp, 0x80
	.seh_endprologue
.endm

	.text
exported PsGetCurrentProcess
	mov %gs:PCR_THREAD, %rax
	mov THREAD_ATTACHED(%rax), %rax
	ret
exported PsGetCurrentThreadId
	mov %gs:PCR_THREAD, %rax
	mov THREAD_ID(%rax), %rax
	ret
exported IoThreadToProcess
	mov THREAD_PROCESS(%rcx), %rax
	ret
exported PsGetProcessId
	mov PROCESS_ID(%rcx), %rax
	ret
exported PsGetProcessPeb
	mov PROCESS_PEB(%rcx), %rax
	ret
exported PsGetProcessImageFileName
	lea PROCESS_NAME(%rcx), %rax
	ret

// It returns when the thread calls KiEndThread. One with no user code is the System process's.
function KiRunThread
	.irp reg, rbx, rbp, rsi, rdi, r12, r13, r14, r15
	push %\reg
	.endr
	mov %rsp, scheduler_sp(%rip)
	mov %rcx, %rsp
	test %rdx, %rdx
	jnz 1f
	push $0
	jmp KiStartSystemThread
1:	mov %rdx, %rcx
	mov %r8, %rdx
	movabs $USER_STACK_TOP - 0x28, %r8
	mov $2, %r11d
	jmp KiKernelSysretExit

function KiEndThread
	mov scheduler_sp(%rip), %rsp
	.irp reg, r15, r14, r13, r12, rdi, rsi, rbp, rbx
	pop %\reg
	.endr
	ret

exported KiStartSystemThread
	.seh_proc KiStartSystemThread
	sub $0x28, %rsp
	.seh_stackalloc 0x28
	.seh_endprologue
	call ExpWorkerThread
	int3
	.seh_endproc

exported KiSoftwareInterrupt
	.seh_proc KiSoftwareInterrupt
	.seh_pushframe
	trap_frame
	call KiDispatchInterrupt
	mov 0xd8(%rbp), %rbp
	add $0x168, %rsp
	iretq
	.seh_endproc

// Call 0 is NtDeviceIoControlFile, and any other ends the thread.
exported KiSystemCall64Shadow, KVASCODE
	.seh_proc KiSystemCall64Shadow
	swapgs
	mov %rsp, %gs:PCR_USER_SP
	mov %gs:PCR_KERNEL_CR3, %rsp
	btl $1, %gs:PCR_SHADOW_FLAGS
	jc 1f
	mov %rsp, %cr3
1:	mov %gs:PCR_KERNEL_SP, %rsp
	push $0x2b
	push %gs:PCR_USER_SP
	push %r11
	push $0x33
	push %rcx
	.seh_pushframe
	trap_frame
	test %eax, %eax
	jnz KiEndThread
	call NtDeviceIoControlFile
	mov 0xe8(%rbp), %rcx
	mov 0xf8(%rbp), %r11
	mov 0x100(%rbp), %r8
	mov 0xd8(%rbp), %rbp
KiKernelSysretExit:
	mov %gs:PCR_THREAD, %r9
	mov THREAD_PROCESS(%r9), %r9
	mov PROCESS_USER_CR3(%r9), %r9
	mov %r9, %cr3
	mov %r8, %rsp
	swapgs
	sysretq
	.seh_endproc

	.data
scheduler_sp:
	.quad 0
