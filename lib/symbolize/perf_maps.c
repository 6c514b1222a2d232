// SPDX-License-Identifier: GPL-3.0-or-later
// Processes share unnamed frames but not perf maps, so each gets copies of its stacks.
#include "lib/symbolize/perf_maps.h"

#include <errno.h>
#include <unistd.h>

#include "lib/process/map_lines.h"
#include "lib/sandbox/fs.h"
#include "lib/symbolize/stack_copies.h"

#define MAX_MAP_BYTES (256 << 20)
// A guest could have many processes share one deep stack.
#define SPARE_COPIES (1 << 20)
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static void add_name(xp_jit_names *names, struct xp_jit_name name, uint64_t size)
{
	if (name.symbol && !__builtin_add_overflow(name.start, size, &name.end))
		XP_PUSH(names, name);
}

void xp_jit_names_recorded(struct xp_recording *recording, xp_jit_names *names)
{
	const uint32_t image = xp_recording_add_string(recording, XP_IMAGE_LATE_NAME);
	bool has_any = false;

	// Frames are far fewer than sites.
	for (uint32_t id = 1; id <= recording->frames.count; id++)
		has_any |= xp_frame_at(recording, id)->image == image;
	for (uint32_t id = 1; has_any && id <= recording->sites.count; id++) {
		const struct xp_site *site = xp_site_at(recording, id);

		if (!site->stack || !site->thread)
			continue;
		const struct xp_frame *frame =
			xp_frame_at(recording, xp_stack_at(recording, site->stack)->frame);

		if (frame->image == image)
			add_name(names,
			         (struct xp_jit_name){
					 .start = frame->address,
					 .domain = site->domain,
					 .pid = xp_thread_at(recording, site->thread)->pid,
					 .symbol = frame->symbol },
			         frame->offset);
	}
}

struct xp_error *xp_pid_of_perf_map(const char *path, uint32_t *pid)
{
	const char *name = basename(path);
	char *end = NULL;
	const unsigned long number = strncmp(name, "perf-", 5) ? 0 : strtoul(name + 5, &end, 10);

	*pid = number;
	if (number && number == *pid && !strcmp(end, ".map"))
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
	                                    "the name of %s does not say which process it is for",
	                                    path),
	                       "call it perf-PID.map, with the pid that --by=process,pid shows");
}

struct xp_error *xp_jit_names_read(struct xp_recording *recording, const char *path,
                                   uint32_t domain, xp_jit_names *names, bool *is_javas)
{
	struct xp_jit_name name = { .domain = domain };
	struct xp_map_line line;
	struct stat status;
	size_t size = 0;

	XP_TRY(xp_pid_of_perf_map(path, &name.pid));
	int fd = xp_fs_open_regular(path, 0, &status);
	const bool is_too_large = fd >= 0 && status.st_size > MAX_MAP_BYTES;
	XP_AUTO_FREE char *text = is_too_large ? NULL : xp_read_whole(fd, &size);

	if (is_too_large)
		errno = EFBIG;
	struct xp_error *error = text ? NULL : xp_error_os("cannot read %s", path);

	xp_close(&fd);
	if (!text)
		return xp_error_remedy(error,
		                       "give a copy of the process's perf map, of at most %d MiB",
		                       MAX_MAP_BYTES >> 20);
	// A last line with no end may have only a part of its name.
	for (char *at = text, *end; (end = memchr(at, '\n', text + size - at)); at = end + 1) {
		at[XP_MIN(end - at, XP_MAX_MAP_LINE_BYTES - 1)] = '\0';
		if (!xp_map_line_parse(at, &line))
			continue;
		*is_javas |= !strcmp(line.name, "Interpreter");
		name.start = line.start;
		name.symbol = xp_recording_add_string(recording, line.name);
		add_name(names, name, line.size);
	}
	return NULL;
}

static int compare_processes(const struct xp_jit_name *a, const struct xp_jit_name *b)
{
	return ORDER(a->domain, b->domain) ?: ORDER(a->pid, b->pid);
}

static int compare_names(const void *left, const void *right)
{
	const struct xp_jit_name *a = left, *b = right;

	return compare_processes(a, b)   ?: ORDER(a->start, b->start)
	       ?: ORDER(a->end, b->end) ?: ORDER(a->symbol, b->symbol);
}

/** Sort @names, and keep one of each that overlaps no other. */
static void keep_certain(xp_jit_names *names)
{
	struct xp_jit_name *items = names->items;
	size_t kept = 0;

	qsort(items, names->count, sizeof(*items), compare_names);
	for (size_t first = 0, next; first < names->count; first = next) {
		uint64_t end = items[first].end;

		for (next = first + 1; next < names->count && items[next].start < end &&
		                       !compare_processes(&items[first], &items[next]);
		     next++)
			end = XP_MAX(end, items[next].end);
		if (!compare_names(&items[first], &items[next - 1]))
			items[kept++] = items[first];
	}
	names->count = kept;
}

struct namer {
	struct xp_recording *recording;
	const xp_jit_names *names;
	struct xp_jit_name process; // only its domain and pid
	size_t nr_named;
};

static int compare_to_range(const void *key, const void *item)
{
	const struct xp_jit_name *place = key, *name = item;

	return compare_processes(place, name)
	               ?: (place->start >= name->end) - (place->start < name->start);
}

static bool name_frame(void *context, struct xp_frame *frame)
{
	struct namer *namer = context;

	// An address in a file is not as it was sampled.
	if (frame->layer != XENPROF_LAYER_USER || frame->symbol || frame->build_id ||
	    *xp_string_at(namer->recording, frame->image) == '/')
		return false;
	namer->process.start = frame->address;
	const struct xp_jit_name *name =
		bsearch(&namer->process, namer->names->items, namer->names->count, sizeof(*name),
	                compare_to_range);

	if (!name)
		return false;
	frame->image = xp_recording_add_string(namer->recording, XP_IMAGE_JIT);
	frame->symbol = name->symbol;
	frame->offset = frame->address - name->start;
	namer->nr_named++;
	return true;
}

static struct xp_jit_name process_of(const struct xp_recording *recording, uint32_t id)
{
	const struct xp_site *site = xp_site_at(recording, id);

	return (struct xp_jit_name){ .domain = site->domain,
		                     .pid = xp_thread_at(recording, site->thread)->pid };
}

static int compare_sites(const void *left, const void *right, void *recording)
{
	const struct xp_jit_name a = process_of(recording, *(const uint32_t *)left),
				 b = process_of(recording, *(const uint32_t *)right);

	return compare_processes(&a, &b);
}

static int compare_to_process(const void *key, const void *item)
{
	return compare_processes(key, item);
}

size_t xp_jit_names_apply(struct xp_recording *recording, xp_jit_names *names)
{
	if (!names->count)
		return 0;
	const size_t max_stacks = 4 * (size_t)recording->stacks.count + SPARE_COPIES;
	struct namer namer = { .recording = recording, .names = names };
	XP_AUTO(xp_stack_copies) copies = xp_stack_copies_new(recording, name_frame, &namer);
	XP_AUTO_FREE uint32_t *sites = xp_alloc(recording->sites.count + 1, sizeof(*sites));
	size_t count = 0;

	keep_certain(names);
	for (uint32_t id = 1; id <= recording->sites.count; id++) {
		if (!xp_site_at(recording, id)->thread)
			continue;
		const struct xp_jit_name process = process_of(recording, id);

		if (bsearch(&process, names->items, names->count, sizeof(process),
		            compare_to_process))
			sites[count++] = id;
	}
	qsort_r(sites, count, sizeof(*sites), compare_sites, recording);
	for (size_t i = 0; i < count && recording->stacks.count < max_stacks; i++) {
		const struct xp_jit_name process = process_of(recording, sites[i]);
		struct xp_site *site = xp_site_at(recording, sites[i]);

		if (compare_processes(&process, &namer.process))
			xp_stack_copies_forget(copies);
		namer.process = process;
		site->stack = xp_stack_copy(copies, site->stack);
	}
	return namer.nr_named;
}
