// SPDX-License-Identifier: GPL-3.0-or-later
// The RAM of a real Linux, as a guest to be named.
#include "tests/unit/support/snapshot.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

char *xp_snapshot_path(const struct xp_snapshot *snapshot, const char *name)
{
	return xp_format("%s/%s", snapshot->directory, name);
}

static FILE *open_file(const struct xp_snapshot *snapshot, const char *name)
{
	XP_AUTO_FREE char *path = xp_snapshot_path(snapshot, name);
	FILE *file = fopen(path, "re");

	if (!file)
		err(1, "%s", path);
	return file;
}

uint64_t xp_snapshot_symbol(const struct xp_snapshot *snapshot, const char *name)
{
	FILE *file = open_file(snapshot, "kallsyms");
	const size_t length = strlen(name), column = strlen("ffffffff81000000 T ");
	uint64_t address = 0;

	for (char line[1024]; !address && fgets(line, sizeof(line), file);)
		if (!strncmp(line + column, name, length) && strchr("\t\n", line[column + length]))
			address = strtoull(line, NULL, 16);
	fclose(file);
	return address;
}

const struct xp_snapshot_task *xp_snapshot_task(const struct xp_snapshot *snapshot,
                                                const char *name)
{
	for (size_t i = 0; i < snapshot->tasks.count; i++)
		if (!strcmp(snapshot->tasks.items[i].name, name))
			return &snapshot->tasks.items[i];
	return NULL;
}

static void read_tasks(struct xp_snapshot *snapshot)
{
	FILE *file = open_file(snapshot, "tasks");

	for (char line[256], *rest; fgets(line, sizeof(line), file);) {
		struct xp_snapshot_task task = { .pid = strtoul(line, &rest, 10) };

		task.tid = strtoul(rest, &rest, 10);
		if (sscanf(rest, "%127s %63[^\n]", task.cgroup, task.name) == 2)
			XP_PUSH(&snapshot->tasks, task);
	}
	fclose(file);
}

static void read_cpus(struct xp_snapshot *snapshot)
{
	// QEMU's monitor does not show the MSR that holds it.
	const uint64_t syscall_entry = xp_snapshot_symbol(snapshot, "entry_SYSCALL_64");
	FILE *file = open_file(snapshot, "cpus");
	char line[256];

	for (int i = 0; i < XP_SNAPSHOT_CPUS && fgets(line, sizeof(line), file); i++) {
		struct xp_snapshot_cpu *cpu = &snapshot->cpus[i];
		char *rest = line;

		cpu->state.in_kernel = !strtoull(rest, &rest, 16);
		cpu->state.root = strtoull(rest, &rest, 16) / XP_PAGE_BYTES;
		cpu->state.ip = strtoull(rest, &rest, 16);
		cpu->state.sp = strtoull(rest, &rest, 16);
		cpu->frame_pointer = strtoull(rest, &rest, 16);
		cpu->state.idt = strtoull(rest, &rest, 16);
		cpu->per_cpu = strtoull(rest, &rest, 16);
		cpu->state.syscall_entry = syscall_entry;
	}
	fclose(file);
}

void xp_snapshot_read(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	struct xp_snapshot *snapshot = context;

	snapshot->reads++;
	snapshot->frames_read += count;
	for (size_t i = 0; i < count; i++, bytes += XP_PAGE_BYTES) {
		if (frames[i] < snapshot->ram_bytes / XP_PAGE_BYTES)
			memcpy(bytes, snapshot->ram + frames[i] * XP_PAGE_BYTES, XP_PAGE_BYTES);
		else
			memset(bytes, 0, XP_PAGE_BYTES);
	}
}

struct xp_stopped_vcpu xp_snapshot_vcpu(const struct xp_snapshot *snapshot, int cpu)
{
	const struct xp_snapshot_cpu *stopped = &snapshot->cpus[cpu];

	return (struct xp_stopped_vcpu){
		.regs = { [XENPROF_REG_IP] = stopped->state.ip,
		          [XENPROF_REG_SP] = stopped->state.sp,
		          [XENPROF_REG_BP] = stopped->frame_pointer },
		.in_user = !stopped->state.in_kernel,
		.root = stopped->state.root,
		.per_cpu = stopped->per_cpu,
	};
}

void xp_snapshot_restore(struct xp_snapshot *snapshot)
{
	madvise(snapshot->ram, snapshot->ram_bytes, MADV_DONTNEED);
	xp_guest_memory_refresh(snapshot->guest.memory);
}

void *xp_snapshot_at(struct xp_snapshot *snapshot, uint64_t root, uint64_t address)
{
	// Through a reader of its own, so that the guest's cache and counts stay as they are.
	struct xp_snapshot copy = *snapshot;
	XP_AUTO(xp_guest_memory) memory = xp_guest_memory_new(xp_snapshot_read, &copy);
	struct xp_guest_page page;

	xp_guest_memory_allow(memory, UINT32_MAX);
	if (!xp_guest_translate(memory, root ?: snapshot->cpus[XP_SNAPSHOT_BPF].state.root, address,
	                        &page) ||
	    page.frame >= snapshot->ram_bytes / XP_PAGE_BYTES)
		return NULL;
	return snapshot->ram + page.frame * XP_PAGE_BYTES + address % XP_PAGE_BYTES;
}

/** The copy is of the exact size, so that ASan sees a read past its end. */
static const void *share(void *context, void *bytes, size_t size)
{
	struct xp_snapshot *snapshot = context;
	void *copy;

	if (posix_memalign(&copy, XP_PAGE_BYTES, size))
		abort();
	memcpy(copy, bytes, size);
	free(bytes);
	XP_PUSH(&snapshot->shared, copy);
	return copy;
}

static uint64_t now(void *context)
{
	return ((struct xp_snapshot *)context)->now_ns;
}

/** Test programs are somewhere under build/, and may have left the checkout's directory. */
static char *directory_of(const char *kernel)
{
	XP_AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	const char *build = NULL;

	for (const char *next = program; next && (next = strstr(next, "/build/")); next++)
		build = next;
	if (!build)
		return xp_format("build/snapshots/%s", kernel);
	return xp_format("%.*s/build/snapshots/%s", (int)(build - program), program, kernel);
}

struct xp_snapshot *xp_snapshot_open(const char *kernel)
{
	XP_AUTO_FREE char *directory = directory_of(kernel);
	XP_AUTO_FREE char *path = xp_format("%s/ram", directory);
	XP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	struct xp_snapshot *snapshot = xp_alloc(1, sizeof(*snapshot));

	snapshot->directory = XP_TAKE(directory);
	snapshot->ram_bytes = lseek(fd, 0, SEEK_END);
	snapshot->ram = mmap(NULL, snapshot->ram_bytes, PROT_READ | PROT_WRITE,
	                     MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	if (snapshot->ram == MAP_FAILED)
		err(1, "%s", path);
	read_cpus(snapshot);
	read_tasks(snapshot);
	snapshot->guest = (struct xp_guest){
		.memory = xp_guest_memory_new(xp_snapshot_read, snapshot),
		.cpu = snapshot->cpus[XP_SNAPSHOT_IDLE].state,
		.stacks = true,
		.share = share,
		.now = now,
		.context = snapshot,
	};
	xp_guest_memory_allow(snapshot->guest.memory, UINT32_MAX);
	return snapshot;
}

void xp_snapshot_drop(struct xp_snapshot **pointer)
{
	XP_AUTO_FREE struct xp_snapshot *snapshot = XP_TAKE(*pointer);

	if (!snapshot)
		return;
	xp_guest_memory_drop(&snapshot->guest.memory);
	munmap(snapshot->ram, snapshot->ram_bytes);
	for (size_t i = 0; i < snapshot->shared.count; i++)
		free(snapshot->shared.items[i]);
	free(snapshot->shared.items);
	free(snapshot->tasks.items);
	free(snapshot->directory);
}
