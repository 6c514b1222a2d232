// SPDX-License-Identifier: GPL-3.0-or-later
// How large each CPU's rings are: to suit the rate, within a share of Xen's free memory.
#include "coordinator/sources/ring_size.h"

#include <inttypes.h>

#include "coordinator/sources/source.h"

#include "abi/control.h"

#define PAGES_PER_MIB 256
// Xen signals at a quarter full, so at the nominal rate that is once a second.
#define RING_SECONDS 4
#define TYPICAL_XEN_STACK_BYTES 400
#define TYPICAL_GUEST_STACK_BYTES 8192
#define MAX_SESSION_PAGES (512 * PAGES_PER_MIB)
// The live patch and the session's tables.
#define FIXED_PAGES 128
// Xen's own stack, of up to two pages, must fit, and so must a guest's.
#define MIN_SAMPLE_PAGES 4
#define MIN_CAPTURE_PAGES 8
#define MIN_STINT_PAGES 4
// Four seconds of a usual CPU's switches, and 80 ms of the fastest that a CPU can make.
#define STINT_PAGES 128
#define USUAL_MIN_PAGES 16
#define USUAL_MIN_STACK_PAGES 128

struct xp_error *xp_xen_memory_read(const struct xp_host *host, struct xp_xen_memory *out)
{
	xc_physinfo_t machine = { 0 };
	xc_domaininfo_t dom0;

	if (xc_physinfo(host->control, &machine) ||
	    xc_domain_getinfolist(host->control, 0, 1, &dom0) != 1)
		return xp_error_os("cannot ask Xen for its free memory");
	*out = (struct xp_xen_memory){
		.free_pages =
			machine.free_pages - XP_MIN(machine.free_pages, machine.outstanding_pages),
		.dom0_pages = dom0.tot_pages,
		.nr_cpus = machine.nr_cpus,
	};
	return NULL;
}

static uint32_t pages_for(uint64_t bytes, uint32_t least)
{
	uint32_t pages = least;

	while (pages * XC_PAGE_SIZE < bytes && pages < XENPROF_MAX_RING_PAGES)
		pages *= 2;
	return pages;
}

struct xp_ring_size xp_ring_size_for(uint64_t rate, bool stacks)
{
	const uint64_t samples = RING_SECONDS * rate;

	return (struct xp_ring_size){
		.samples = pages_for(samples * (sizeof(struct xenprof_sample) +
		                                stacks * TYPICAL_XEN_STACK_BYTES),
		                     USUAL_MIN_PAGES),
		.captures = pages_for(samples * (sizeof(struct xenprof_capture) +
		                                 stacks * TYPICAL_GUEST_STACK_BYTES),
		                      stacks ? USUAL_MIN_STACK_PAGES : USUAL_MIN_PAGES),
		.stints = STINT_PAGES,
	};
}

uint64_t xp_session_pages(const struct xp_xen_memory *memory, struct xp_ring_size size)
{
	const uint64_t pages = 1 + size.samples + size.captures + size.stints;

	// Xen keeps a pointer to each page.
	return FIXED_PAGES + memory->nr_cpus * (pages + pages * sizeof(void *) / XC_PAGE_SIZE + 1);
}

static struct xp_error *lacks_memory(const struct xp_xen_memory *memory, uint64_t wanted_pages)
{
	const uint64_t short_mib = (wanted_pages - memory->free_pages) / PAGES_PER_MIB + 2;
	const uint64_t dom0_mib = memory->dom0_pages / PAGES_PER_MIB;

	return xp_error_remedy(
		xp_error_new(XP_ERR_LIMIT,
	                     "Xen has %.1f MiB free; to sample %u CPUs it must have %.1f MiB",
	                     (double)memory->free_pages / PAGES_PER_MIB, memory->nr_cpus,
	                     (double)wanted_pages / PAGES_PER_MIB),
		"give it some of dom0's with `xl mem-set 0 %" PRIu64 "m`, or use --source=poll",
		dom0_mib - XP_MIN(dom0_mib, short_mib));
}

struct xp_error *xp_ring_size_fit(const struct xp_xen_memory *memory, struct xp_ring_size *size)
{
	const uint64_t allowed = XP_MIN(memory->free_pages / 4, MAX_SESSION_PAGES);

	while (xp_session_pages(memory, *size) > allowed) {
		// Captures are the larger records, so their ring stays the larger.
		if (size->samples > MIN_SAMPLE_PAGES && 4 * size->samples > size->captures)
			size->samples /= 2;
		else if (size->stints > MIN_STINT_PAGES && 2 * size->stints > size->captures)
			size->stints /= 2;
		else if (size->captures > MIN_CAPTURE_PAGES)
			size->captures /= 2;
		else if (4 * xp_session_pages(memory, *size) > memory->free_pages)
			return lacks_memory(memory, 4 * xp_session_pages(memory, *size));
		else
			break;
	}
	return NULL;
}

struct xp_error *xp_ring_size_default(const struct xp_host *host, struct xp_xen_memory *memory,
                                      struct xp_ring_size *size)
{
	*size = xp_ring_size_for(XP_DEFAULT_HZ, true);
	XP_TRY(xp_xen_memory_read(host, memory));
	return xp_ring_size_fit(memory, size);
}

struct xp_ring_size xp_ring_size_of(uint32_t pages)
{
	return (struct xp_ring_size){ .samples = pages, .captures = pages, .stints = pages };
}

struct xp_error *xp_ring_size_check(const struct xp_xen_memory *memory, uint32_t pages)
{
	const uint64_t needed = xp_session_pages(memory, xp_ring_size_of(pages));
	uint32_t most = pages;

	while (most && 2 * xp_session_pages(memory, xp_ring_size_of(most)) > memory->free_pages)
		most /= 2;
	if (most == pages)
		return NULL;
	if (!most)
		return lacks_memory(memory, 2 * needed);
	return xp_error_remedy(
		xp_error_new(
			XP_ERR_LIMIT,
			"--ring-pages=%u on %u CPUs would take %.1f MiB, and Xen has %.1f MiB free",
			pages, memory->nr_cpus, (double)needed / PAGES_PER_MIB,
			(double)memory->free_pages / PAGES_PER_MIB),
		"give --ring-pages=%u or less, or leave it out", most);
}
