// SPDX-License-Identifier: GPL-3.0-or-later
// The running kernel's memory, through /proc/kcore.
#include "domu-agent/kernel/kcore.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/system/procfs.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct xp_kcore {
	int fd;
	size_t count;
	Elf64_Phdr *segments;
	struct span {
		uint64_t start, end;
	} readable[4]; // by the parser
};

struct xp_kcore *xp_kcore_open(void)
{
	XP_AUTO(xp_kcore) kcore = xp_alloc(1, sizeof(*kcore));
	Elf64_Ehdr header;

	kcore->fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	if (kcore->fd < 0 || pread(kcore->fd, &header, sizeof(header), 0) != sizeof(header))
		return NULL;
	const ssize_t size = header.e_phnum * sizeof(Elf64_Phdr);

	kcore->count = header.e_phnum;
	kcore->segments = xp_alloc(size, 1);
	return pread(kcore->fd, kcore->segments, size, header.e_phoff) == size ? XP_TAKE(kcore)
	                                                                       : NULL;
}

void xp_kcore_drop(struct xp_kcore **kcore)
{
	if (!*kcore)
		return;
	xp_close(&(*kcore)->fd);
	free((*kcore)->segments);
	free(XP_TAKE(*kcore));
}

static const Elf64_Phdr *segment_at(const struct xp_kcore *kcore, uint64_t address)
{
	for (size_t i = 0; kcore && i < kcore->count; i++)
		if (kcore->segments[i].p_type == PT_LOAD &&
		    address - kcore->segments[i].p_vaddr < kcore->segments[i].p_memsz)
			return &kcore->segments[i];
	return NULL;
}

static uint64_t segment_end(const struct xp_kcore *kcore, uint64_t address)
{
	const Elf64_Phdr *segment = segment_at(kcore, address);

	return segment ? segment->p_vaddr + segment->p_memsz : 0;
}

static struct span find_span(const struct xp_kernel_symbols *symbols, const char *start,
                             const char *end)
{
	return (struct span){ .start = xp_kernel_symbols_find(symbols, start),
		              .end = xp_kernel_symbols_find(symbols, end) };
}

/** Not the kernel's data, nor the memory that holds files and processes, which lies below. */
static void find_readable(struct xp_kcore *kcore, const struct xp_kernel_symbols *symbols)
{
	kcore->readable[0] = find_span(symbols, "_stext", "_etext");
	kcore->readable[1] = find_span(symbols, "__start_orc_unwind_ip", "__stop_orc_unwind_ip");
	kcore->readable[2] = find_span(symbols, "__start_orc_unwind", "__stop_orc_unwind");
	// Modules and BPF programs.
	kcore->readable[3] = (struct span){ .start = segment_end(kcore, kcore->readable[0].start),
		                            .end = UINT64_MAX };
}

struct xp_kernel_symbols *xp_kcore_read_kallsyms(struct xp_kcore *kcore)
{
	const bool is_first = kcore && !kcore->readable[0].start;
	const struct xp_request request = { .type = XP_REQUEST_KALLSYMS };
	// The broker needs it once too, and the kernel is slow to print it.
	XP_AUTO_CLOSE int fd = is_first && xp_is_sandboxed() ? xp_sandbox_call_for_fd(&request)
	                                                     : xp_fs_open(KALLSYMS_PATH, O_RDONLY);
	struct xp_kernel_symbols *symbols = xp_kernel_symbols_read(fd);

	if (is_first && symbols)
		find_readable(kcore, symbols);
	return symbols;
}

static bool ask_broker(uint64_t address, char *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += XP_MAX_REPLY_BYTES) {
		struct xp_reply reply = { .data = bytes + done,
			                  .size = XP_MIN(size - done, XP_MAX_REPLY_BYTES) };

		if (!xp_sandbox_call(
			    &(struct xp_request){ .type = XP_REQUEST_KERNEL_MEMORY,
		                                  .numbers = { address + done, reply.size } },
			    &reply))
			return false;
	}
	return true;
}

bool xp_kcore_read(const struct xp_kcore *kcore, uint64_t address, void *bytes, size_t size)
{
	const Elf64_Phdr *segment = segment_at(kcore, address);
	const uint64_t offset = segment ? address - segment->p_vaddr : 0;

	if (!segment || size > segment->p_memsz - offset)
		return false;
	if (xp_is_sandboxed())
		return ask_broker(address, bytes, size);
	return pread(kcore->fd, bytes, size, segment->p_offset + offset) == (ssize_t)size;
}

bool xp_kcore_read_for_parser(const struct xp_kcore *kcore, uint64_t address, void *bytes,
                              size_t size)
{
	errno = EPERM;
	for (size_t i = 0; kcore && i < XP_COUNT(kcore->readable); i++) {
		const struct span *span = &kcore->readable[i];

		if (span->start && address >= span->start && address < span->end &&
		    size <= span->end - address)
			return xp_kcore_read(kcore, address, bytes, size);
	}
	return false;
}

static bool read_table(const void *kcore, uint64_t address, void *bytes, size_t size)
{
	return xp_kcore_read(kcore, address, bytes, size);
}

bool xp_kcore_kernel_orc(const struct xp_kcore *kcore, const struct xp_kernel_symbols *symbols,
                         struct xp_orc_table *out)
{
	const uint64_t ips = xp_kernel_symbols_find(symbols, "__start_orc_unwind_ip");

	if (!kcore || !xp_orc_copy(read_table, kcore, ips,
	                           xp_kernel_symbols_find(symbols, "__start_orc_unwind"),
	                           (xp_kernel_symbols_find(symbols, "__stop_orc_unwind_ip") - ips) /
	                                   sizeof(int32_t),
	                           out))
		return false;
	out->format = xp_orc_detect_format(out->entries, out->count);
	return true;
}

static uint64_t section_address(const char *module, const char *section)
{
	XP_AUTO_FREE char *text = xp_proc_read(NULL, "/sys/module/%s/sections/%s", module, section);

	return text ? strtoull(text, NULL, 16) : 0;
}

bool xp_kcore_module_orc(const struct xp_kcore *kcore, const char *module, struct xp_orc_table *out)
{
	const uint64_t ips = section_address(module, ".orc_unwind_ip");
	const uint64_t entries = section_address(module, ".orc_unwind");
	XP_AUTO_FREE char *sections = xp_proc_list(NULL, "/sys/module/%s/sections", module);
	size_t count = SIZE_MAX;

	// Sysfs gives no sizes. The two tables are neighbours, so one ends where the other starts.
	for (const char *name = sections; name && *name; name += strlen(name) + 1) {
		const uint64_t start = section_address(module, name);

		if (start > ips)
			count = XP_MIN(count, (start - ips) / sizeof(int32_t));
		if (start > entries)
			count = XP_MIN(count, (start - entries) / XP_ORC_ENTRY_BYTES);
	}
	return kcore && xp_orc_copy(read_table, kcore, ips, entries, count, out);
}
