// SPDX-License-Identifier: GPL-3.0-or-later
// Programs in the page caches of real guests, against the files that those were given.
#include <glib.h>
#include <string.h>

#include "lib/linux_process/resident_files.h"
#include "lib/process/binaries.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/snapshot.h"
#include "tests/unit/support/whole_file.h"

#define ADDRESSES 1000
#define PLANTED "root/usr/local/bin/planted"
#define LIBLZMA "root/disk/usr/lib/x86_64-linux-gnu/liblzma.so.5"

struct guest {
	struct xp_snapshot *snapshot;
	struct xp_linux_kernel *kernel;
	struct xp_btf *btf;
	struct xp_resident_files *files;
	XP_ARRAY(struct xp_binary *) open;
};

/** A mapping, with room for its name. */
union mapping {
	struct xp_region region;
	char room[sizeof(struct xp_region) + 16];
};

static struct guest open_guest(const char *kernel)
{
	struct guest guest = { .snapshot = XP_SNAPSHOT_OR_SKIP(kernel) };

	xp_test_succeeds(xp_linux_kernel_open(&guest.snapshot->guest, &guest.kernel, &guest.btf));
	guest.files = xp_resident_files_new(&guest.snapshot->guest, guest.kernel, guest.btf);
	assert_non_null(guest.files);
	return guest;
}

static void close_binaries(struct guest *guest)
{
	while (guest->open.count) {
		struct xp_binary *binary = guest->open.items[--guest->open.count];

		xp_cfi_drop(&binary->cfi);
		xp_go_unwinder_clear(&binary->go);
		binary->ops->close(binary);
	}
}

static void close_guest(struct guest *guest)
{
	close_binaries(guest);
	free(guest->open.items);
	xp_resident_files_drop(&guest->files);
	xp_btf_drop(&guest->btf);
	xp_linux_kernel_drop(&guest->kernel);
	xp_snapshot_drop(&guest->snapshot);
}

#define AUTO_GUEST __attribute__((cleanup(close_guest))) struct guest

static struct xp_binary *find(struct guest *guest, const union mapping *mapping, uint64_t root)
{
	struct xp_binary *binary = xp_resident_find(
		guest->files, &(struct xp_binary_query){ .mapping = &mapping->region }, root);

	if (binary && !binary->id) {
		binary->id = xp_new_image_id();
		XP_PUSH(&guest->open, binary);
	}
	return binary;
}

/** The file whose code @cpu was in. */
static union mapping running_on(struct guest *guest, int cpu)
{
	const struct xp_guest_cpu *state = &guest->snapshot->cpus[cpu].state;
	union mapping mapping = { .room = "" };
	struct xp_guest_page page;

	assert_true(
		xp_guest_translate(guest->snapshot->guest.memory, state->root, state->ip, &page));
	assert_true(xp_resident_identify_page(guest->files, page.frame, &mapping.region));
	mapping.region.start = page.address;
	return mapping;
}

/** A member of a struct in the guest, to be changed. */
static uint64_t *member(struct guest *guest, uint64_t address, const char *type, const char *name)
{
	const int32_t offset = xp_btf_offset(guest->btf, type, name);

	return offset < 0 ? NULL : xp_snapshot_at(guest->snapshot, 0, address + offset);
}

static void next_batch(struct guest *guest)
{
	xp_guest_memory_refresh(guest->snapshot->guest.memory);
	for (size_t i = 0; i < guest->open.count; i++)
		guest->open.items[i]->last_used++;
	xp_resident_files_begin_batch(guest->files);
}

static struct xp_agreement compare(struct guest *guest, struct xp_binary *binary, const char *name)
{
	XP_AUTO_FREE char *path = xp_snapshot_path(guest->snapshot, name);

	return xp_compare_with_file(binary, path, ADDRESSES);
}

static void assert_whole(struct guest *guest, struct xp_binary *binary, const char *name)
{
	const struct xp_agreement found = compare(guest, binary, name);

	assert_true(found.names > ADDRESSES / 10 && found.rules > ADDRESSES / 10);
	assert_int_equal(found.same_names, found.names);
	assert_int_equal(found.same_rules, found.rules);
}

static void check_bytes(struct guest *guest, const union mapping *mapping, const char *name)
{
	XP_AUTO_FREE char *path = xp_snapshot_path(guest->snapshot, name);
	g_autofree char *whole = NULL;
	char page[XP_PAGE_BYTES];
	size_t size, nr_read = 0;

	assert_true(g_file_get_contents(path, &whole, &size, NULL));
	for (size_t at = 0; at < size; at += sizeof(page)) {
		const ssize_t got = xp_resident_read(guest->files, mapping->region.inode, page,
		                                     sizeof(page), at);

		assert_true(!got || (size_t)got == XP_MIN(sizeof(page), size - at));
		assert_memory_equal(page, whole + at, got);
		nr_read += got;
	}
	assert_true(nr_read);
}

static void programs_are_as_their_files(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const union mapping planted = running_on(&guest, XP_SNAPSHOT_CHAIN);
	const union mapping on_disk = running_on(&guest, XP_SNAPSHOT_XZ);
	struct xp_binary *binary = find(&guest, &planted, 0);
	uint64_t offset, size;

	check_bytes(&guest, &planted, PLANTED);
	assert_whole(&guest, binary, PLANTED);
	assert_int_equal(strlen(binary->build_id), 40);
	assert_true(xp_resident_code_segment(binary, planted.region.offset, &offset, &size));
	assert_in_range(planted.region.offset, offset, offset + size - 1);
	assert_ptr_equal(find(&guest, &planted, 0), binary);
	check_bytes(&guest, &on_disk, LIBLZMA);
	// Its section headers were dropped, and its PT_DYNAMIC is left only in the process.
	assert_whole(&guest,
	             find(&guest, &on_disk, guest.snapshot->cpus[XP_SNAPSHOT_XZ].state.root),
	             LIBLZMA);

	const uint64_t reads = guest.snapshot->reads;

	next_batch(&guest);
	assert_whole(&guest, binary, PLANTED);
	assert_in_range(guest.snapshot->reads - reads, 0, 8);
}

/** ext4 has them from Linux 6.16. */
static void large_folios_give_the_right_pages(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const uint64_t *vmemmap = xp_snapshot_at(
		guest.snapshot, 0, xp_snapshot_symbol(guest.snapshot, "vmemmap_base"));
	const uint64_t page_size = xp_btf_size(guest.btf, "page", NULL);
	size_t nr_tails = 0;

	for (uint64_t pfn = 1; pfn < guest.snapshot->ram_bytes / XP_PAGE_BYTES; pfn++) {
		const uint64_t *page =
			xp_snapshot_at(guest.snapshot, 0, *vmemmap + pfn * page_size);
		struct xp_region found;
		uint8_t bytes[XP_PAGE_BYTES];

		// The second word of a folio's later pages is odd.
		if (!page || !(page[1] & 1) || !xp_resident_identify_page(guest.files, pfn, &found))
			continue;
		const ssize_t size = xp_resident_read(guest.files, found.inode, bytes,
		                                      sizeof(bytes), found.offset);

		assert_memory_equal(bytes, guest.snapshot->ram + pfn * XP_PAGE_BYTES, size);
		nr_tails += size > 0;
	}
	assert_true(nr_tails > 100);
}

static uint64_t vdso_of(struct guest *guest, const char *task)
{
	XP_AUTO_FREE char *name =
		xp_format("maps/%u", xp_snapshot_task(guest->snapshot, task)->pid);
	XP_AUTO_FREE char *path = xp_snapshot_path(guest->snapshot, name);
	g_autofree char *maps = NULL;

	assert_true(g_file_get_contents(path, &maps, NULL, NULL));
	*strstr(maps, "[vdso]") = '\0';
	return strtoull(strrchr(maps, '\n'), NULL, 16);
}

static void the_vdso_has_names_and_rules(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	union mapping mapping = { .region.start = vdso_of(&guest, "chain") };
	size_t nr_named = 0;
	struct xp_symbol symbol;
	uint64_t start;

	memcpy(mapping.region.name, "[vdso]", sizeof("[vdso]"));
	struct xp_binary *vdso =
		find(&guest, &mapping, guest.snapshot->cpus[XP_SNAPSHOT_CHAIN].state.root);

	assert_int_equal(strlen(vdso->build_id), 40);
	for (uint64_t address = 0; address < 2ULL * XP_PAGE_BYTES; address++)
		nr_named += vdso->ops->lookup(vdso, address, &symbol) &&
		            !strcmp(symbol.name, "clock_gettime") &&
		            xp_cfi_function(xp_binary_cfi(vdso), address, &start) &&
		            start == symbol.address;
	assert_true(nr_named);
	assert_ptr_equal(find(&guest, &mapping, 0), vdso);
}

static void a_file_that_is_read_here_and_there_is_fetched_in_groups(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const union mapping library = running_on(&guest, XP_SNAPSHOT_XZ);
	XP_AUTO_FREE char *path = xp_snapshot_path(guest.snapshot, LIBLZMA);
	const uint64_t reads = guest.snapshot->reads;
	g_autofree char *whole = NULL;
	size_t size, found = 0;
	char word[8];

	assert_true(g_file_get_contents(path, &whole, &size, NULL));
	for (size_t at = (size - 1) / XP_PAGE_BYTES * XP_PAGE_BYTES; at; at -= XP_PAGE_BYTES)
		if (xp_resident_read(guest.files, library.region.inode, word, sizeof(word), at) >
		    0) {
			assert_memory_equal(word, whole + at, sizeof(word));
			found++;
		}
	assert_true(found > 20);
	assert_in_range(guest.snapshot->reads - reads, 1, found * 3 / 4);
}

static void pages_that_come_later_are_used(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const union mapping planted = running_on(&guest, XP_SNAPSHOT_CHAIN);
	struct xp_binary *binary = find(&guest, &planted, 0);
	const uint64_t id = binary->id;

	*member(&guest, planted.region.inode, "address_space", "i_pages.xa_head") = 0;
	*member(&guest, planted.region.inode, "address_space", "nrpages") = 0;
	next_batch(&guest);
	assert_int_equal(compare(&guest, binary, PLANTED).same_names, 0);
	next_batch(&guest);
	assert_int_equal(compare(&guest, binary, PLANTED).same_rules, 0);

	const uint64_t reads = guest.snapshot->reads;

	for (int i = 0; i < 1000; i++)
		next_batch(&guest);
	assert_in_range(guest.snapshot->reads - reads, 1, 250);
	xp_snapshot_restore(guest.snapshot);
	for (int i = 0; i < 40; i++)
		next_batch(&guest);
	assert_int_not_equal(binary->id, id);
	assert_whole(&guest, binary, PLANTED);
}

static uint64_t *time_of(struct guest *guest, uint64_t inode, const char *which)
{
	static const char *const forms[] = { "i_%s_sec", "__i_%s", "i_%s" };
	uint64_t *found = NULL;

	for (size_t i = 0; !found && i < XP_COUNT(forms); i++) {
		XP_AUTO_FREE char *name = xp_format(forms[i], which);

		found = member(guest, inode, "inode", name);
	}
	return found;
}

static void another_file_in_its_place_gives_no_names(void **state)
{
	enum {
		REUSED,
		WRITTEN,
		COPIED_WITH_ITS_TIME,
		UNLINKED,
		NR_CASES
	};

	for (int change = 0; change < NR_CASES; change++) {
		AUTO_GUEST guest = open_guest(*state);
		const union mapping before = running_on(&guest, XP_SNAPSHOT_CHAIN);
		const uint64_t inode =
			*member(&guest, before.region.inode, "address_space", "host");
		struct xp_binary *binary = find(&guest, &before, 0);

		if (change == REUSED)
			++*member(&guest, inode, "inode", "i_ino");
		else
			++*time_of(&guest, inode, change == WRITTEN ? "mtime" : "ctime");
		if (change == COPIED_WITH_ITS_TIME) {
			const struct xp_guest_cpu *cpu =
				&guest.snapshot->cpus[XP_SNAPSHOT_CHAIN].state;

			++*(uint8_t *)xp_snapshot_at(guest.snapshot, cpu->root,
			                             (cpu->ip & -XP_PAGE_BYTES) -
			                                     before.region.offset + 900);
		}
		next_batch(&guest);
		if (change == UNLINKED)
			assert_whole(&guest, binary, PLANTED);
		else
			assert_int_equal(compare(&guest, binary, PLANTED).same_names, 0);

		const union mapping after = running_on(&guest, XP_SNAPSHOT_CHAIN);

		assert_ptr_not_equal(find(&guest, &after, 0), binary);
		close_binaries(&guest);
		assert_int_equal(!find(&guest, &before, 0), change <= WRITTEN);
	}
}

/** The guest changes @word just as the frame @frame is being copied. */
static struct {
	uint64_t frame, *word;
} race;

static void read_in_a_race(void *snapshot, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	for (size_t i = 0; i < count; i++) {
		if (race.word && frames[i] == race.frame)
			*XP_TAKE(race.word) += 64;
		xp_snapshot_read(snapshot, &frames[i], 1, bytes + i * XP_PAGE_BYTES);
	}
}

static void a_page_that_is_evicted_as_it_is_read_is_not_used(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const union mapping planted = running_on(&guest, XP_SNAPSHOT_CHAIN);
	const struct xp_guest_cpu *cpu = &guest.snapshot->cpus[XP_SNAPSHOT_CHAIN].state;
	const uint64_t *vmemmap = xp_snapshot_at(
		guest.snapshot, 0, xp_snapshot_symbol(guest.snapshot, "vmemmap_base"));
	XP_AUTO(xp_guest_memory) memory = xp_guest_memory_new(read_in_a_race, guest.snapshot);
	const struct xp_guest racing = { .memory = memory };
	XP_AUTO(xp_resident_files) files = xp_resident_files_new(&racing, guest.kernel, guest.btf);
	const uint64_t offset = planted.region.offset;
	char byte;

	race.frame = ((uint8_t *)xp_snapshot_at(guest.snapshot, cpu->root, cpu->ip) -
	              guest.snapshot->ram) /
	             XP_PAGE_BYTES;
	race.word = member(&guest, *vmemmap + race.frame * xp_btf_size(guest.btf, "page", NULL),
	                   "page", "mapping");
	xp_guest_memory_allow(memory, UINT64_MAX);
	assert_int_equal(xp_resident_read(files, planted.region.inode, &byte, 1, offset), 0);
	assert_null(race.word);
	xp_snapshot_restore(guest.snapshot);
	xp_guest_memory_refresh(memory);
	assert_int_equal(xp_resident_read(files, planted.region.inode, &byte, 1, offset), 1);
}

static void a_file_is_read_while_the_guest_appends_to_it(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const union mapping planted = running_on(&guest, XP_SNAPSHOT_CHAIN);
	const uint64_t inode = *member(&guest, planted.region.inode, "address_space", "host");
	char magic[4];

	// After the inode was cached for this batch.
	++*time_of(&guest, inode, "mtime");
	++*member(&guest, inode, "inode", "i_size");
	assert_int_equal(xp_resident_read(guest.files, planted.region.inode, magic, 4, 0), 4);
	assert_memory_equal(magic, "\177ELF", 4);
}

static void running_out_of_reads_is_not_final(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const union mapping planted = running_on(&guest, XP_SNAPSHOT_CHAIN);
	struct xp_guest_memory *memory = guest.snapshot->guest.memory;

	for (uint64_t allowance = 0; allowance < 60; allowance += 6) {
		xp_guest_memory_refresh(memory);
		xp_guest_memory_allow(memory, allowance);
		compare(&guest, find(&guest, &planted, 0), PLANTED);
		xp_guest_memory_allow(memory, UINT64_MAX);
		next_batch(&guest);
		assert_whole(&guest, find(&guest, &planted, 0), PLANTED);
		close_binaries(&guest);
		xp_resident_files_drop(&guest.files);
		guest.files =
			xp_resident_files_new(&guest.snapshot->guest, guest.kernel, guest.btf);
	}
}

static void loops_and_wild_pointers_cost_few_reads(void **state)
{
	AUTO_GUEST guest = open_guest(*state);
	const union mapping planted = running_on(&guest, XP_SNAPSHOT_CHAIN);
	const uint64_t head =
		*member(&guest, planted.region.inode, "address_space", "i_pages.xa_head");
	const uint64_t wild[] = {
		head, 2, 6, 4098, 8, -2, -8, planted.region.inode, planted.region.inode + 2
	};

	for (unsigned int seed = 0; seed < 100; seed++) {
		const uint64_t reads = guest.snapshot->reads;
		struct xp_named_frame frame;

		srandom(seed);
		*(uint8_t *)member(&guest, head - 2, "xa_node", "shift") = seed % 2 ? random() : 0;
		for (int i = 0; i < 4; i++)
			*member(&guest, head - 2 + random() % 16 * 8, "xa_node", "slots") =
				wild[random() % XP_COUNT(wild)];
		xp_resident_files_drop(&guest.files);
		guest.files =
			xp_resident_files_new(&guest.snapshot->guest, guest.kernel, guest.btf);
		next_batch(&guest);
		struct xp_binary *binary = find(&guest, &planted, 0);

		for (uint64_t address = 0x2000; binary && address < 0x6000; address += 0x100)
			xp_binary_name(binary, address, &frame);
		assert_in_range(guest.snapshot->reads - reads, 1, 200);
		close_binaries(&guest);
		xp_snapshot_restore(guest.snapshot);
	}
}

#define ON(kernel, test)                                                                           \
	{                                                                                          \
		.name = #test " on " kernel, .test_func = (test),                                  \
		.initial_state = (void *)(kernel)                                                  \
	}
#define ON_EACH(test)                                                                              \
	ON("5.10", test), ON("6.1", test), ON("6.12", test), ON("newest", test),                   \
		ON("text-symbols", test)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_EACH(programs_are_as_their_files),
		ON_EACH(the_vdso_has_names_and_rules),
		ON("newest", large_folios_give_the_right_pages),
		ON("6.1", pages_that_come_later_are_used),
		ON("6.1", another_file_in_its_place_gives_no_names),
		ON("6.12", another_file_in_its_place_gives_no_names),
		ON("6.1", a_page_that_is_evicted_as_it_is_read_is_not_used),
		ON("6.1", a_file_that_is_read_here_and_there_is_fetched_in_groups),
		ON("6.1", a_file_is_read_while_the_guest_appends_to_it),
		ON("6.1", running_out_of_reads_is_not_final),
		ON("6.1", loops_and_wild_pointers_cost_few_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
