// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the walks from an address to its mapping, its file's path and its pages, on frames that
// are spoilt as they are read. The namer's caches would spare it most of these after one input.
#include <assert.h>
#include <err.h>
#include <string.h>

#include "lib/linux_process/page_cache.h"
#include "lib/linux_task/paths.h"
#include "lib/linux_task/perf_map.h"
#include "lib/linux_task/vma.h"
#include "tests/unit/support/sealed_samples.h"

#define HEADER_BYTES 4
#define MAX_PATH_BYTES 2048

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Their trees of mappings differ, and so do their folios and their files of overlayfs.
static const char *const kernels[] = { "5.10", "6.12" };

static struct guest {
	struct xp_sealed_rig *rig;
	struct xp_page_cache *cache;
	struct place {
		struct xp_running_task task;
		uint64_t ip;
	} places[3];
} guests[XP_COUNT(kernels)];

static void open_guest(struct guest *guest, const char *name)
{
	static struct xp_sealed_sample samples[XP_COUNT(guest->places)];
	struct xp_snapshot *snapshot = xp_snapshot_open(name);
	struct xp_sealed_rig *rig = guest->rig = snapshot ? xp_sealed_rig_new(snapshot) : NULL;
	XP_AUTO(xp_linux_kernel) kernel = NULL;
	XP_AUTO(xp_btf) btf = NULL;

	if (!rig || xp_linux_kernel_open(&snapshot->guest, &kernel, &btf))
		errx(1, "run tests/lab/run --snapshots %s first", name);
	guest->cache = xp_page_cache_new(snapshot->guest.memory, rig->reader.root, btf);
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_CHAIN, true, &samples[0]);
	xp_sealed_sample_cpu(rig, XP_SNAPSHOT_XZ, true, &samples[1]);
	xp_sealed_sample_sleeper(rig, xp_snapshot_task(snapshot, "redis-server")->pid, &samples[2]);
	for (size_t i = 0; i < XP_COUNT(samples); i++) {
		xp_running_task_of_words(&rig->places, xp_sealed_words(rig, &samples[i]),
		                         &guest->places[i].task);
		guest->places[i].ip = samples[i].buffer.capture.regs[XENPROF_REG_IP];
	}
}

static void check_path(char *path)
{
	assert(!path || strlen(path) < MAX_PATH_BYTES);
	free(path);
}

static void read_pages(struct xp_page_cache *cache, uint64_t address_space, uint64_t first)
{
	static uint8_t bytes[XP_MAX_COPIED_PAGES * XP_PAGE_BYTES];
	struct xp_cached_file file;

	if (!xp_page_cache_stat(cache, address_space, &file))
		return;
	const struct xp_copied_pages pages =
		xp_page_cache_copy(cache, &file, first, XP_MAX_COPIED_PAGES, bytes);

	assert(!(pages.copied & pages.absent));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < HEADER_BYTES)
		return 0;
	struct guest *guest = &guests[data[0] % XP_COUNT(kernels)];

	if (!guest->rig)
		open_guest(guest, kernels[guest - guests]);
	const struct place *place = &guest->places[data[1] % XP_COUNT(guest->places)];
	const struct xp_linux_reader *reader = &guest->rig->reader;
	const struct xp_running_task *task = &place->task;
	const uint64_t address = place->ip + (uint64_t)(int8_t)data[2] * XP_PAGE_BYTES;
	uint64_t index = 0;
	struct xp_vma vma;

	xp_sealed_begin_batch(guest->rig);
	guest->rig->damage = data + HEADER_BYTES;
	guest->rig->damage_size = size - HEADER_BYTES;
	if (xp_vma_find(reader, task, address, &vma)) {
		assert(vma.start <= address && address < vma.end);
		check_path(xp_path_of_file(reader, task, vma.file));
		read_pages(guest->cache, xp_page_cache_of_file(guest->cache, vma.file), data[3]);
	}
	const uint64_t pages = xp_page_cache_of_page(guest->cache, task->ip_frame, &index);

	read_pages(guest->cache, pages, index);
	check_path(xp_path_of_pages(reader, task, pages));
	check_path(xp_path_of_program(reader, task));
	check_path(xp_path_of_cgroup(reader, task));
	xp_task_find_perf_map(reader, task);
	guest->rig->damage_size = 0;
	return 0;
}
