// SPDX-License-Identifier: GPL-3.0-or-later
// Following a perf map as it grows. A later line takes its addresses from an earlier one.
#include "lib/process/jit.h"

#include <string.h>

#include "lib/process/map_lines.h"

// Over all processes. Past it the largest map starts afresh, so the newest code keeps its names.
#define MAX_BYTES_HELD (16 << 20)
#define BYTES_PER_SYMBOL 128
#define MAX_BYTES_PER_UPDATE (32 << 20)
#define READ_BYTES 16384
#define TAIL_BYTES 64
#define V8_BUILTIN "Builtin:"
// Adding to a sorted array takes linear time, so lines go to a small one. That is merged into the
// next when it is full, and so on.
#define NR_LEVELS 4
#define FIRST_LEVEL_SYMBOLS 128
#define LEVEL_BITS 3
// A runtime's code may never show its traits, and reading it costs.
#define EAGER_TRIES 64 // each in a page that is new
#define SAMPLES_PER_TRY 32
#define PAGE_SHIFT 12

/** The last bytes of a map that were seen, by which a rewrite shows. */
struct tail {
	uint64_t end;
	char bytes[TAIL_BYTES];
};

struct xp_jit {
	struct xp_jit_pool *pool;
	const struct xp_files_provider *files;
	const struct xp_process *process;
	int map;          // or -1
	uint64_t offset;  // of the first line that has not been read
	bool is_mid_line; // after skipping ahead
	uint64_t updated;
	struct tail tail;
	size_t bytes_held, bytes_added, nr_added;
	struct xp_regions *levels[NR_LEVELS]; // the latest lines first
	bool names_builtins;
	unsigned int traits;
	uint32_t nr_undecided, nr_tried;
	uint64_t tried_pages[EAGER_TRIES];
	uint64_t address; // the last that was looked up
	LIST_ENTRY(xp_jit) others;
};

struct xp_jit *xp_jit_new(struct xp_jit_pool *pool, const struct xp_files_provider *files,
                          const struct xp_process *process)
{
	struct xp_jit *jit = xp_alloc(1, sizeof(*jit));

	*jit = (struct xp_jit){ .pool = pool,
		                .files = files,
		                .process = process,
		                .map = -1,
		                .traits = XP_RUNTIME_UNDECIDED };
	LIST_INSERT_HEAD(&pool->all, jit, others);
	return jit;
}

static void forget_symbols(struct xp_jit *jit)
{
	for (size_t i = 0; i < NR_LEVELS; i++)
		xp_regions_drop(&jit->levels[i]);
	jit->pool->bytes_held -= jit->bytes_held;
	jit->bytes_held = jit->bytes_added = jit->nr_added = 0;
}

static void restart_at(struct xp_jit *jit, uint64_t offset)
{
	forget_symbols(jit);
	jit->offset = offset;
	jit->is_mid_line = offset;
	jit->tail = (struct tail){ 0 };
}

static void replace_map(struct xp_jit *jit, int map)
{
	if (jit->map >= 0)
		jit->files->close(jit->files->context, jit->map);
	jit->map = map;
	restart_at(jit, 0);
}

void xp_jit_drop(struct xp_jit **jit)
{
	if (!*jit)
		return;
	replace_map(*jit, -1);
	LIST_REMOVE(*jit, others);
	free(XP_TAKE(*jit));
}

static void forget_largest(struct xp_jit_pool *pool)
{
	struct xp_jit *largest = LIST_FIRST(&pool->all);

	for (struct xp_jit *jit = largest; jit; jit = LIST_NEXT(jit, others))
		largest = jit->bytes_held > largest->bytes_held ? jit : largest;
	if (largest)
		forget_symbols(largest);
}

static void add_line(struct xp_jit *jit, char *text)
{
	struct xp_map_line line;
	size_t count = 0;

	if (!xp_map_line_parse(text, &line))
		return;
	jit->names_builtins |= !strncmp(line.name, V8_BUILTIN, strlen(V8_BUILTIN));
	if (jit->pool->bytes_held > MAX_BYTES_HELD)
		forget_largest(jit->pool);
	xp_regions_add(&jit->levels[0], line.start, line.size, 0, line.name);
	for (size_t i = 0; i < NR_LEVELS; i++) {
		if (i + 1 < NR_LEVELS && xp_regions_count(jit->levels[i]) >=
		                                 (size_t)FIRST_LEVEL_SYMBOLS << i * LEVEL_BITS)
			xp_regions_overlay(&jit->levels[i + 1], &jit->levels[i]);
		count += xp_regions_count(jit->levels[i]);
	}
	// Symbols that later ones have covered are freed, so this counts the rest at the mean size.
	jit->bytes_added += BYTES_PER_SYMBOL + strlen(line.name);
	jit->pool->bytes_held -= jit->bytes_held;
	jit->bytes_held = count * (jit->bytes_added / ++jit->nr_added);
	jit->pool->bytes_held += jit->bytes_held;
}

static ssize_t read_map(const struct xp_jit *jit, void *bytes, size_t size, uint64_t offset)
{
	return jit->files->read(jit->files->context, jit->map, bytes, size, offset);
}

static bool read_tail(const struct xp_jit *jit, uint64_t end, struct tail *out)
{
	const size_t size = XP_MIN(end, TAIL_BYTES);

	*out = (struct tail){ .end = end };
	return read_map(jit, out->bytes, size, end - size) == (ssize_t)size;
}

/** A read that fails says nothing: a sealed guest's page may be out of reach for a while. */
static bool was_rewritten(const struct xp_jit *jit, uint64_t size)
{
	struct tail now;

	return size < jit->offset || (read_tail(jit, jit->tail.end, &now) &&
	                              memcmp(now.bytes, jit->tail.bytes, TAIL_BYTES) != 0);
}

/** A line with no end is left for next time, as its rest may be in the runtime's buffer. */
static void read_lines(struct xp_jit *jit, uint64_t end)
{
	char bytes[READ_BYTES], line[XP_MAX_MAP_LINE_BYTES];
	size_t length = 0;
	ssize_t got;

	for (uint64_t at = jit->offset; at < end; at += got) {
		got = read_map(jit, bytes, XP_MIN(end - at, sizeof(bytes)), at);
		if (got <= 0)
			return;
		for (ssize_t i = 0; i < got; i++) {
			if (length < sizeof(line) - 1)
				line[length++] = bytes[i];
			if (bytes[i] != '\n')
				continue;
			line[length] = '\0';
			length = 0;
			if (!jit->is_mid_line)
				add_line(jit, line);
			jit->is_mid_line = false;
			jit->offset = at + i + 1;
		}
	}
}

static bool stat_map(const struct xp_jit *jit, struct xp_file_status *out)
{
	return jit->map >= 0 && jit->files->stat(jit->files->context, jit->map, out);
}

static void update(struct xp_jit *jit)
{
	struct xp_file_status status;
	struct tail tail;

	// A map that is deleted stays in use until there is another.
	if (!stat_map(jit, &status) || status.is_deleted) {
		const int map = jit->files->open_perf_map(jit->files->context, jit->process);

		if (map >= 0)
			replace_map(jit, map);
		if (!stat_map(jit, &status))
			return;
	}
	// jcmd, for one, writes the whole map anew.
	if (was_rewritten(jit, status.size))
		restart_at(jit, 0);
	if (status.size > jit->offset + MAX_BYTES_PER_UPDATE)
		restart_at(jit, status.size - MAX_BYTES_PER_UPDATE);
	read_lines(jit, status.size);
	if (read_tail(jit, jit->offset, &tail))
		jit->tail = tail;
}

void xp_jit_expire(struct xp_jit *jit)
{
	jit->updated = 0;
}

bool xp_jit_names_builtins(const struct xp_jit *jit)
{
	return jit && jit->names_builtins;
}

/** A JVM spends its first seconds in a few pages of its interpreter, which show nothing. */
static bool is_worth_a_try(struct xp_jit *jit)
{
	const uint64_t page = jit->address >> PAGE_SHIFT;
	bool is_new = jit->nr_tried < EAGER_TRIES;

	for (uint32_t i = 0; is_new && i < jit->nr_tried; i++)
		is_new = jit->tried_pages[i] != page;
	if (is_new)
		jit->tried_pages[jit->nr_tried++] = page;
	return is_new || ++jit->nr_undecided % SAMPLES_PER_TRY == 0;
}

bool xp_jit_has_trait(struct xp_jit *jit, enum xp_runtime_trait trait)
{
	if (jit->traits & XP_RUNTIME_UNDECIDED && jit->files->runtime_traits && is_worth_a_try(jit))
		jit->traits =
			jit->files->runtime_traits(jit->files->context, jit->process, jit->address);
	return jit->traits & trait;
}

struct xp_region *xp_jit_find(struct xp_jit *jit, uint64_t address, struct xp_time_bounds when,
                              uint64_t now)
{
	const struct xp_jit_pool *pool = jit->pool;
	struct xp_region *symbol = NULL;

	jit->address = address;
	if (jit->updated <= when.latest) {
		jit->updated = now;
		update(jit);
	}
	for (size_t i = 0; i < NR_LEVELS && !symbol; i++)
		symbol = xp_regions_find(jit->levels[i], address, when);
	if (!symbol && pool->on_miss && xp_jit_has_trait(jit, XP_RUNTIME_KEEPS_CODE))
		pool->on_miss(pool->context, jit->process, address, when);
	return symbol;
}
