// SPDX-License-Identifier: GPL-3.0-or-later
// From a file's i_pages to a struct page, and from that through the direct map to the bytes. In a
// PV guest only the page tables tell which frame a page is.
#include "lib/linux_process/page_cache.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "lib/arch/registry.h"
#include "lib/linux/space.h"

#define XA_SLOTS 64
#define XA_SHIFT 6
#define XA_MIN_NODE 4096     // lower internal entries are siblings and marks
#define MAX_FOLIO_PAGES 4096 // above any order that the page cache uses
#define RESERVED_PAGES 16    // Linux never uses the first 64 KiB
#define MAX_REGION_STEPS 64
#define VMEMMAP_BYTES (16ULL << 30) // its first part, for 1 TiB of RAM
#define MAX_GUARDS (3 * XP_MAX_COPIED_PAGES + 2)

struct timestamp_layout {
	int32_t seconds, nanoseconds;
};

/** All are offsets, but for the last three. */
struct layout {
	int32_t f_mapping, host, xa_head, nrpages;
	int32_t i_mode, i_ino, i_sb, i_generation, i_size;
	struct timestamp_layout mtime, ctime;
	int32_t shift, slots;
	int32_t flags, lru, mapping, index, compound_head;
	int32_t page_size, uptodate_bit, head_bit;
};

struct xp_page_cache {
	struct xp_kernel_space space;
	struct layout layout;
	uint64_t direct_map, vmemmap; // 0 until they are found
};

/** A word that must be the same after a copy as before, or else these pages may be wrong. */
struct guard {
	uint64_t mask, value;
	size_t place; // in the batch's bytes
	uint32_t pages;
};

/** The pages come first, so the guards' frames are copied after them. */
struct batch {
	struct xp_guest_page frames[XP_MAX_COPIED_PAGES + MAX_GUARDS];
	struct guard guards[MAX_GUARDS];
	size_t nr_pages, nr_frames, nr_guards;
	uint32_t pages;
};

static struct timestamp_layout find_timestamp(const struct xp_btf *btf, const char *name)
{
	// Renamed in Linux 6.6 and 6.7, and split in 6.11.
	static const char *const forms[][2] = { { "i_%s_sec", "i_%s_nsec" },
		                                { "__i_%s.tv_sec", "__i_%s.tv_nsec" },
		                                { "i_%s.tv_sec", "i_%s.tv_nsec" } };
	struct timestamp_layout found = { .seconds = -1 };

	for (size_t i = 0; i < XP_COUNT(forms) && found.seconds < 0; i++) {
		XP_AUTO_FREE char *seconds = xp_format(forms[i][0], name);
		XP_AUTO_FREE char *nanoseconds = xp_format(forms[i][1], name);

		found.seconds = xp_btf_offset(btf, "inode", seconds);
		found.nanoseconds = xp_btf_offset(btf, "inode", nanoseconds);
	}
	return found;
}

static int32_t find_page_member(const struct xp_btf *btf, const char *name, const char *new_name)
{
	const int32_t offset = xp_btf_offset(btf, "page", name);

	return offset >= 0 ? offset : xp_btf_offset(btf, "page", new_name);
}

static int32_t find_page_flag(const struct xp_btf *btf, const char *name)
{
	const int64_t bit = xp_btf_enumerator(btf, "pageflags", name);

	return bit >= 0 && bit < 64 ? bit : -1;
}

struct xp_page_cache *xp_page_cache_new(struct xp_guest_memory *memory, uint64_t root,
                                        const struct xp_btf *btf)
{
	const struct layout layout = {
		.f_mapping = xp_btf_offset(btf, "file", "f_mapping"),
		.host = xp_btf_offset(btf, "address_space", "host"),
		.xa_head = xp_btf_offset(btf, "address_space", "i_pages.xa_head"),
		.nrpages = xp_btf_offset(btf, "address_space", "nrpages"),
		.i_mode = xp_btf_offset(btf, "inode", "i_mode"),
		.i_ino = xp_btf_offset(btf, "inode", "i_ino"),
		.i_sb = xp_btf_offset(btf, "inode", "i_sb"),
		.i_generation = xp_btf_offset(btf, "inode", "i_generation"),
		.i_size = xp_btf_offset(btf, "inode", "i_size"),
		.mtime = find_timestamp(btf, "mtime"),
		.ctime = find_timestamp(btf, "ctime"),
		.shift = xp_btf_offset(btf, "xa_node", "shift"),
		.slots = xp_btf_offset(btf, "xa_node", "slots"),
		.flags = xp_btf_offset(btf, "page", "flags"),
		.lru = xp_btf_offset(btf, "page", "lru"),
		.mapping = xp_btf_offset(btf, "page", "mapping"),
		.index = find_page_member(btf, "index", "__folio_index"),
		.compound_head = find_page_member(btf, "compound_head", "compound_info"),
		.page_size = xp_btf_size(btf, "page", NULL),
		.uptodate_bit = find_page_flag(btf, "PG_uptodate"),
		.head_bit = find_page_flag(btf, "PG_head"),
	};
	int32_t numbers[sizeof(layout) / sizeof(int32_t)];

	memcpy(numbers, &layout, sizeof(layout));
	for (size_t i = 0; i < XP_COUNT(numbers); i++)
		if (numbers[i] < 0)
			return NULL;
	if (!layout.page_size ||
	    xp_btf_size(btf, "xa_node", "slots") != XA_SLOTS * sizeof(uint64_t))
		return NULL;
	struct xp_page_cache *cache = xp_alloc(1, sizeof(*cache));

	*cache = (struct xp_page_cache){ .space = { .memory = memory, .root = root },
		                         .layout = layout };
	return cache;
}

void xp_page_cache_drop(struct xp_page_cache **cache)
{
	free(XP_TAKE(*cache));
}

static bool read_number(struct xp_page_cache *cache, uint64_t address, size_t size, uint64_t *out)
{
	*out = 0;
	return xp_kernel_read(&cache->space, address, out, size);
}

/** The first multiple of the regions' step, from @address on, with anything mapped in its step. */
static uint64_t next_region(struct xp_page_cache *cache, uint64_t address)
{
	xp_guest_pages pages = { 0 };

	xp_guest_list_pages(cache->space.memory, cache->space.root, address,
	                    -address / XP_PAGE_BYTES, 1, &pages);
	address = pages.count ? pages.items[0].address & -xp_host_arch->region_step : 0;
	free(pages.items);
	return address;
}

/** A page that was never used is in a list by itself. */
static bool is_vmemmap(struct xp_page_cache *cache, uint64_t address)
{
	for (size_t pfn = 0; pfn < RESERVED_PAGES; pfn++) {
		const uint64_t lru = address + pfn * cache->layout.page_size + cache->layout.lru;

		if (xp_kernel_word(&cache->space, lru) == lru)
			return true;
	}
	return false;
}

/** By the page tables, as a kernel has variables for these only if it can move them. */
static bool find_regions(struct xp_page_cache *cache)
{
	if (cache->vmemmap)
		return true;
	cache->direct_map = next_region(cache, xp_host_arch->direct_map_start);
	uint64_t address = cache->direct_map ? cache->direct_map + xp_host_arch->vmalloc_bytes : 0;

	for (int step = 0; address && step < MAX_REGION_STEPS && !cache->vmemmap; step++) {
		address = next_region(cache, address + xp_host_arch->region_step);
		if (address && is_vmemmap(cache, address))
			cache->vmemmap = address;
	}
	// A part of it moves only when its memory is unplugged. The guards then fail.
	if (cache->vmemmap)
		xp_guest_memory_keep_large_pages(cache->space.memory, cache->space.root,
		                                 cache->vmemmap, VMEMMAP_BYTES);
	return cache->vmemmap;
}

uint64_t xp_page_cache_of_file(struct xp_page_cache *cache, uint64_t file)
{
	return xp_kernel_word(&cache->space, file + cache->layout.f_mapping);
}

static bool read_timestamp(struct xp_page_cache *cache, uint64_t inode,
                           const struct timestamp_layout *layout, uint64_t *out)
{
	if (!read_number(cache, inode + layout->seconds, sizeof(uint64_t), &out[0]) ||
	    !read_number(cache, inode + layout->nanoseconds, sizeof(uint32_t), &out[1]))
		return false;
	// From Linux 6.13, a stat() sets the top bit of the ctime's.
	out[1] &= INT32_MAX;
	return true;
}

bool xp_page_cache_stat(struct xp_page_cache *cache, uint64_t address_space,
                        struct xp_cached_file *out)
{
	const struct layout *layout = &cache->layout;
	const uint64_t inode = xp_kernel_word(&cache->space, address_space + layout->host);
	struct {
		uint64_t number, file_system, generation, size, mtime[2];
	} contents;
	uint64_t mode, nr_pages, ctime[2];

	if (!inode || !read_number(cache, inode + layout->i_mode, sizeof(uint16_t), &mode) ||
	    !S_ISREG(mode) ||
	    !read_number(cache, inode + layout->i_ino, sizeof(uint64_t), &contents.number) ||
	    !read_number(cache, inode + layout->i_sb, sizeof(uint64_t), &contents.file_system) ||
	    !read_number(cache, inode + layout->i_generation, sizeof(uint32_t),
	                 &contents.generation) ||
	    !read_number(cache, inode + layout->i_size, sizeof(uint64_t), &contents.size) ||
	    !read_timestamp(cache, inode, &layout->mtime, contents.mtime) ||
	    !read_timestamp(cache, inode, &layout->ctime, ctime) ||
	    !read_number(cache, address_space + layout->nrpages, sizeof(uint64_t), &nr_pages))
		return false;
	*out = (struct xp_cached_file){
		.address_space = address_space,
		.inode = inode,
		.size = contents.size,
		.nr_pages = nr_pages,
		.mtime = { contents.mtime[0], contents.mtime[1] },
		.contents = crc32(0, (const void *)&contents, sizeof(contents)),
		.status = crc32(0, (const void *)ctime, sizeof(ctime)),
	};
	return true;
}

static bool is_internal(uint64_t entry)
{
	return (entry & 3) == 2;
}

static bool is_node(uint64_t entry)
{
	return is_internal(entry) && entry > XA_MIN_NODE;
}

/** The folio at @index in the xarray, or 0. What was evicted or swapped leaves an odd value. */
static uint64_t find_folio(struct xp_page_cache *cache, uint64_t address_space, uint64_t index)
{
	const struct layout *layout = &cache->layout;
	uint64_t entry = xp_kernel_word(&cache->space, address_space + layout->xa_head);
	uint64_t above = 64 + XA_SHIFT; // the shift of the node above, which must be greater

	if (!is_node(entry) && index)
		return 0;
	for (bool is_top = true; is_node(entry); is_top = false) {
		const uint64_t node = entry - 2, slots = node + layout->slots;
		uint64_t shift;

		if (!read_number(cache, node + layout->shift, 1, &shift) || shift >= 64 ||
		    shift + XA_SHIFT > above || (is_top && index >> shift >= XA_SLOTS))
			return 0;
		entry = xp_kernel_word(&cache->space,
		                       slots + (index >> shift) % XA_SLOTS * sizeof(entry));
		// A large folio's later slots give the number of its first.
		if (is_internal(entry) && entry >> 2 < XA_SLOTS)
			entry = xp_kernel_word(&cache->space, slots + (entry >> 2) * sizeof(entry));
		above = shift;
	}
	return entry & 3 ? 0 : entry;
}

/** The pfn of page @index, if @folio holds that and has been read in; else 0. */
static uint64_t find_pfn(struct xp_page_cache *cache, uint64_t address_space, uint64_t index,
                         uint64_t folio, uint64_t *folio_index)
{
	const struct layout *layout = &cache->layout;
	const uint64_t flags = xp_kernel_word(&cache->space, folio + layout->flags);

	if (!(flags >> layout->uptodate_bit & 1) ||
	    xp_kernel_word(&cache->space, folio + layout->mapping) != address_space ||
	    !read_number(cache, folio + layout->index, sizeof(uint64_t), folio_index) ||
	    index - *folio_index >= (flags >> layout->head_bit & 1 ? MAX_FOLIO_PAGES : 1) ||
	    folio < cache->vmemmap)
		return 0;
	return (folio - cache->vmemmap) / layout->page_size + (index - *folio_index);
}

uint64_t xp_page_cache_of_page(struct xp_page_cache *cache, uint64_t pfn, uint64_t *index)
{
	const struct layout *layout = &cache->layout;

	if (!pfn || !find_regions(cache))
		return 0;
	const uint64_t page = cache->vmemmap + pfn * layout->page_size;
	const uint64_t tail = xp_kernel_word(&cache->space, page + layout->compound_head);
	// Newer kernels may keep a mask there, in place of the head's address.
	const uint64_t folio = !(tail & 1) ? page : tail < page ? tail - 1 : page & tail;
	const uint64_t address_space = xp_kernel_word(&cache->space, folio + layout->mapping);

	*index = xp_kernel_word(&cache->space, folio + layout->index) +
	         (page - folio) / layout->page_size;
	// Other kinds of page use these words otherwise, so the file must lead back here.
	if (!address_space || address_space % sizeof(uint64_t) ||
	    find_folio(cache, address_space, *index) != folio)
		return 0;
	return find_pfn(cache, address_space, *index, folio, &(uint64_t){ 0 }) == pfn
	               ? address_space
	               : 0;
}

static void add_guard(struct xp_page_cache *cache, struct batch *batch, uint64_t address,
                      struct guard guard)
{
	struct xp_guest_page *frame = &batch->frames[batch->nr_frames];
	size_t i = batch->nr_pages;

	if (address % XP_PAGE_BYTES > XP_PAGE_BYTES - sizeof(uint64_t) ||
	    !xp_guest_translate(cache->space.memory, cache->space.root, address, frame)) {
		batch->pages &= ~guard.pages;
		return;
	}
	while (batch->frames[i].frame != frame->frame)
		i++;
	batch->nr_frames += i == batch->nr_frames;
	guard.place = i * XP_PAGE_BYTES + address % XP_PAGE_BYTES;
	batch->guards[batch->nr_guards++] = guard;
}

static struct guard expect(uint64_t value, uint64_t mask, uint32_t pages)
{
	return (struct guard){ .value = value, .mask = mask, .pages = pages };
}

/** The guest may evict a page, or write the file, at any moment. */
static void add_guards(struct xp_page_cache *cache, struct batch *batch,
                       const struct xp_cached_file *file, const uint64_t *folios,
                       const uint64_t *folio_indexes)
{
	const struct layout *layout = &cache->layout;
	const uint64_t uptodate = 1ULL << layout->uptodate_bit;

	if (!file->may_grow) {
		add_guard(cache, batch, file->inode + layout->mtime.seconds,
		          expect(file->mtime[0], UINT64_MAX, batch->pages));
		add_guard(cache, batch, file->inode + layout->mtime.nanoseconds,
		          expect(file->mtime[1], INT32_MAX, batch->pages));
	}
	for (uint32_t left = batch->pages; left; left &= left - 1) {
		const uint32_t i = __builtin_ctz(left), page = 1U << i;

		add_guard(cache, batch, folios[i] + layout->flags,
		          expect(uptodate, uptodate, page));
		add_guard(cache, batch, folios[i] + layout->mapping,
		          expect(file->address_space, UINT64_MAX, page));
		add_guard(cache, batch, folios[i] + layout->index,
		          expect(folio_indexes[i], UINT64_MAX, page));
	}
}

/** Copy the pages in @found to their places. Returns those whose guards held. */
static uint32_t copy_batch(struct xp_page_cache *cache, struct batch *batch, uint32_t found,
                           uint8_t *bytes)
{
	// Not cleared first, which would cost as much as the copy.
	XP_AUTO_FREE uint8_t *copy = xp_grow(NULL, &(size_t){ 0 }, batch->nr_frames, XP_PAGE_BYTES);

	if (!xp_guest_copy_pages(cache->space.memory, batch->frames, batch->nr_frames, copy))
		return 0;
	for (size_t i = 0; i < batch->nr_guards; i++) {
		const struct guard *guard = &batch->guards[i];
		uint64_t word;

		memcpy(&word, copy + guard->place, sizeof(word));
		if ((word & guard->mask) != guard->value)
			batch->pages &= ~guard->pages;
	}
	for (size_t i = 0; found; found &= found - 1, i++)
		memcpy(bytes + (size_t)__builtin_ctz(found) * XP_PAGE_BYTES,
		       copy + i * XP_PAGE_BYTES, XP_PAGE_BYTES);
	return batch->pages;
}

struct xp_copied_pages xp_page_cache_copy(struct xp_page_cache *cache,
                                          const struct xp_cached_file *file, uint64_t first,
                                          size_t count, uint8_t *bytes)
{
	uint64_t folios[XP_MAX_COPIED_PAGES], folio_indexes[XP_MAX_COPIED_PAGES];
	struct xp_copied_pages result = { 0 };
	struct batch batch = { 0 };

	if (!find_regions(cache))
		return result;
	for (size_t i = 0; i < count; i++)
		folios[i] = find_folio(cache, file->address_space, first + i);
	xp_guest_prefetch(cache->space.memory, cache->space.root, folios, count);
	for (size_t i = 0; i < count; i++) {
		const uint64_t pfn = folios[i] ? find_pfn(cache, file->address_space, first + i,
		                                          folios[i], &folio_indexes[i])
		                               : 0;

		result.absent |= (uint32_t)!folios[i] << i;
		if (pfn && xp_guest_translate(cache->space.memory, cache->space.root,
		                              cache->direct_map + pfn * XP_PAGE_BYTES,
		                              &batch.frames[batch.nr_pages])) {
			batch.nr_frames = ++batch.nr_pages;
			batch.pages |= 1U << i;
		}
	}
	const uint32_t found = batch.pages;

	if (found) {
		add_guards(cache, &batch, file, folios, folio_indexes);
		result.copied = copy_batch(cache, &batch, found, bytes);
	}
	if (!xp_guest_memory_allowance(cache->space.memory))
		result.absent = 0;
	return result;
}
