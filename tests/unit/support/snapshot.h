// SPDX-License-Identifier: GPL-3.0-or-later
// The RAM of a real Linux, booted with KASLR and KPTI, and what it said of itself just before it
// was stopped. "tests/lab/run --snapshots 'KERNEL...'" leaves each in build/snapshots/KERNEL/:
//
//   kallsyms, modules   as in /proc        maps/PID, stacks/TID   as in /proc, of programs
//   notes, release      the kernel's       root/                  the guest's files
//
// root/disk/ was an ext4 file system, and its pages that no process maps were dropped. The rest was
// a tmpfs. Besides the tasks below, a sleeping redis-server has several threads. It is in a
// container: namespaces of its own, the root /disk, and the cgroup docker-ID.scope.
#pragma once

#include "lib/guest/capture.h"
#include "lib/guest/namer.h"

/** Debian's kernels, and then the lab's own, which have frame pointers. */
#define XP_SNAPSHOT_KERNELS "5.10", "6.1", "6.12", "newest", "fp", "text-symbols", "no-btf"

/** What each CPU was doing. */
enum {
	XP_SNAPSHOT_IDLE,   // in the kernel; nearly always its idle task
	XP_SNAPSHOT_CHAIN,  // "chain", in user mode: /usr/local/bin/planted, 30 calls deep
	XP_SNAPSHOT_BPF,    // "bpf", in the BPF program bpf_prog_TAG_planted
	XP_SNAPSHOT_MODULE, // "module", in a module, hashing under write()
	XP_SNAPSHOT_XZ,     // one of three threads "xz", in user mode: Debian's /disk/usr/bin/xz
	XP_SNAPSHOT_CPUS
};

struct xp_snapshot_cpu {
	struct xp_guest_cpu state;
	uint64_t frame_pointer;
	uint64_t per_cpu; // the kernel's base of GS
};

struct xp_snapshot_task {
	uint32_t pid, tid;
	char cgroup[128], name[64];
};

struct xp_snapshot {
	struct xp_guest guest; // with stacks, no limit on reading, and the idle CPU's state
	struct xp_snapshot_cpu cpus[XP_SNAPSHOT_CPUS];
	XP_ARRAY(struct xp_snapshot_task) tasks;
	uint8_t *ram; // by physical address; a private mapping, which a test may corrupt
	size_t ram_bytes;
	uint64_t reads, frames_read; // calls of the frame reader, and their frames
	uint64_t now_ns;             // what guest.now() says; for the test to set
	char *directory;
	XP_ARRAY(void *) shared;
};

/** NULL if that snapshot has not been made. */
struct xp_snapshot *xp_snapshot_open(const char *kernel);
void xp_snapshot_drop(struct xp_snapshot **snapshot);

/** The same in a cmocka test, which is skipped instead. */
#define XP_SNAPSHOT_OR_SKIP(kernel)                                                                \
	({                                                                                         \
		struct xp_snapshot *snapshot_ = xp_snapshot_open(kernel);                          \
		if (!snapshot_) {                                                                  \
			print_message("skipping, as tests/lab/run --snapshots %s has not run\n",   \
			              kernel);                                                     \
			skip();                                                                    \
		}                                                                                  \
		snapshot_;                                                                         \
	})

/** One of its CPUs, as a capture takes it. */
struct xp_stopped_vcpu xp_snapshot_vcpu(const struct xp_snapshot *snapshot, int cpu);
/** An xp_frame_reader, whose context is the snapshot. */
void xp_snapshot_read(void *snapshot, const uint64_t *frames, size_t count, uint8_t *bytes);
/** Undo all changes to the RAM. */
void xp_snapshot_restore(struct xp_snapshot *snapshot);
/** Where @address is in the RAM, good to its page's end; or NULL. A @root of 0 is the kernel's. */
void *xp_snapshot_at(struct xp_snapshot *snapshot, uint64_t root, uint64_t address);

/** The path of one of its files, for the caller to free. */
char *xp_snapshot_path(const struct xp_snapshot *snapshot, const char *name);
/** The first address with this name in its /proc/kallsyms, or 0. */
uint64_t xp_snapshot_symbol(const struct xp_snapshot *snapshot, const char *name);
/** The first task with this name, or NULL. */
const struct xp_snapshot_task *xp_snapshot_task(const struct xp_snapshot *snapshot,
                                                const char *name);
