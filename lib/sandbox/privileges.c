// SPDX-License-Identifier: GPL-3.0-or-later
// Giving up root, and the ways back to it. Nothing here is newer than Linux 4.17.
#include "lib/sandbox/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

#ifdef __aarch64__
#define OWN_ABI AUDIT_ARCH_AARCH64
#define POLL_CALL SYS_ppoll
#else
#define OWN_ABI AUDIT_ARCH_X86_64
#define POLL_CALL SYS_poll
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))
#define FAIL_IF(test, value, code) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), FAIL(code)
#define DENY(value) FAIL_IF(BPF_JEQ, value, EPERM)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

// The filter is these three in a row.
static const struct sock_filter abi_rules[] = {
	// The other ABIs number their calls differently.
	LOAD(arch),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ABI, 1, 0),
	FAIL(ENOSYS),
	LOAD(nr),
#ifdef __X32_SYSCALL_BIT
	FAIL_IF(BPF_JSET, __X32_SYSCALL_BIT, ENOSYS),
#endif
};

// The network, and the daemons of this machine.
static const struct sock_filter network_rules[] = {
	DENY(SYS_socket),
	DENY(SYS_socketpair),
	DENY(SYS_connect),
};

static const struct sock_filter other_rules[] = {
	// A ring makes calls that no filter sees.
	DENY(SYS_io_uring_setup),

	// Others run as nobody too.
	DENY(SYS_ptrace),
	DENY(SYS_process_vm_readv),
	DENY(SYS_process_vm_writev),

	// A new user namespace comes with capabilities. clone3() hides its flags from a filter.
	DENY(SYS_unshare),
	DENY(SYS_setns),
	FAIL_IF(BPF_JEQ, SYS_clone3, ENOSYS),
	SKIP_UNLESS(SYS_clone, 4),
	LOAD(args[0]),
	FAIL_IF(BPF_JSET, CLONE_NEWUSER, EPERM),
	ALLOW,

	// Typing into the terminal, which root's shell reads next, or staying behind to read it.
	DENY(SYS_setsid),
	SKIP_UNLESS(SYS_ioctl, 9),
	LOAD(args[1]),
	DENY(TIOCSTI),
	DENY(TIOCLINUX),
	DENY(TIOCNOTTY),
	DENY(TIOCSPGRP),
	ALLOW,
};

#define PERMIT(value) SKIP_UNLESS(value, 1), ALLOW

// The filter above stays in force, and refuses the other ABIs.
static struct sock_filter confinement[] = {
	LOAD(nr),

	PERMIT(SYS_read),
	PERMIT(POLL_CALL),
	PERMIT(SYS_write),
	PERMIT(SYS_sendto),
	PERMIT(SYS_sendmsg),
	PERMIT(SYS_recvmsg),
	PERMIT(SYS_close),

	PERMIT(SYS_brk),
	PERMIT(SYS_mmap),
	PERMIT(SYS_mremap),
	PERMIT(SYS_munmap),
	PERMIT(SYS_madvise),

	PERMIT(SYS_clock_gettime),
	PERMIT(SYS_setitimer),
	PERMIT(SYS_futex),
	PERMIT(SYS_getrandom),
	PERMIT(SYS_sysinfo), // without it, qsort() may choose a sort that can take quadratic time
	PERMIT(SYS_restart_syscall),
	PERMIT(SYS_sigaltstack), // for the sanitizers
	PERMIT(SYS_exit_group),
	FAIL(EPERM),
};

/** Without the flag, older kernels slow a filtered process down against Spectre. */
static long add_filter(struct sock_filter *program, size_t length)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
	               &(struct sock_fprog){ .len = length, .filter = program });
}

static bool has_root_id(void)
{
	uid_t real, effective, saved;

	return getresuid(&real, &effective, &saved) || !real || !effective || !saved;
}

static long call_with_capabilities(long call, struct __user_cap_data_struct *sets)
{
	return syscall(call,
	               &(struct __user_cap_header_struct){ .version = _LINUX_CAPABILITY_VERSION_3 },
	               sets);
}

bool xp_is_privileged(void)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return has_root_id() || call_with_capabilities(SYS_capget, sets) || sets[0].permitted ||
	       sets[1].permitted;
}

static struct xp_error *drop_privileges(bool keeps_network)
{
	struct sock_filter
		filter[XP_COUNT(abi_rules) + XP_COUNT(network_rules) + XP_COUNT(other_rules)];
	struct sock_filter *end = mempcpy(filter, abi_rules, sizeof(abi_rules));
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	end = mempcpy(end, network_rules, keeps_network ? 0 : sizeof(network_rules));
	end = mempcpy(end, other_rules, sizeof(other_rules));
	if (has_root_id() && (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
	                      setresuid(NOBODY, NOBODY, NOBODY)))
		return xp_error_remedy(xp_error_os("cannot give up root before parsing"),
		                       "run with CAP_SETUID and CAP_SETGID where uid %d exists, or "
		                       "as an ordinary user",
		                       NOBODY);
	if (call_with_capabilities(SYS_capset, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_DUMPABLE, 0) || add_filter(filter, end - filter))
		return xp_error_remedy(xp_error_os("cannot give up privileges before parsing"),
		                       "run Linux 4.17 or later, built with CONFIG_SECCOMP_FILTER");
	return NULL;
}

struct xp_error *xp_drop_privileges(void)
{
	return drop_privileges(false);
}

struct xp_error *xp_drop_all_but_network(void)
{
	return drop_privileges(true);
}

struct xp_error *xp_confine(void)
{
	return add_filter(confinement, XP_COUNT(confinement))
	               ? xp_error_os("cannot give up system calls before parsing")
	               : NULL;
}
