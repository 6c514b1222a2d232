// SPDX-License-Identifier: GPL-3.0-or-later
// Searching a large table of functions when some of its pages are paged out.
#include <setjmp.h>
#include <stdarg.h>

#include "lib/windows/pdata.h"

#include <cmocka.h>

#define NR_PAGES 16
#define TABLE 0x20
#define NR_FUNCTIONS ((NR_PAGES * XP_PAGE_BYTES - TABLE) / sizeof(struct xp_pe_function))
#define BEGIN(n) (0x100000 + 32 * (n))
#define LENGTH 24

static struct {
	uint8_t before[TABLE];
	struct xp_pe_function functions[NR_FUNCTIONS + 1];
} image;

static const uint8_t *get_page(void *resident, uint32_t number)
{
	return *(uint32_t *)resident >> number & 1 ? (uint8_t *)&image + number * XP_PAGE_BYTES
	                                           : NULL;
}

static bool is_resident(uint32_t resident, size_t n)
{
	const size_t first = TABLE + n * sizeof(struct xp_pe_function);

	return get_page(&resident, first / XP_PAGE_BYTES) &&
	       get_page(&resident, (first + sizeof(struct xp_pe_function) - 1) / XP_PAGE_BYTES);
}

static void an_entry_is_found_if_and_only_if_it_is_resident(void **state)
{
	uint32_t resident;
	struct xp_pe pe = { .header = { .machine = 0x8664,
		                        .size = BEGIN(NR_FUNCTIONS),
		                        .functions = { TABLE, NR_FUNCTIONS * 12 } },
		            .get_page = get_page,
		            .context = &resident };
	struct xp_pe_function found;

	(void)state;
	for (size_t n = 0; n < NR_FUNCTIONS; n++)
		image.functions[n] = (struct xp_pe_function){ BEGIN(n), BEGIN(n) + LENGTH, n };
	srandom(1);
	for (int round = 0; round < 16; round++) {
		resident = round ? random() : UINT32_MAX;
		for (size_t n = 0; n + 1 < NR_FUNCTIONS; n++) {
			const bool is_there = is_resident(resident, n);

			pe.lacked_page = false;
			assert_int_equal(xp_pe_find_function(&pe, BEGIN(n) + n % LENGTH, &found),
			                 is_there ? XP_PE_FOUND : XP_PE_UNKNOWN);
			assert_int_equal(pe.lacked_page, !is_there);
			assert_true(!is_there || found.unwind_info == n);
			// A gap is known only between two entries that are.
			assert_int_equal(xp_pe_find_function(&pe, BEGIN(n) + LENGTH, &found),
			                 is_there && is_resident(resident, n + 1) ? XP_PE_NO_ENTRY
			                                                          : XP_PE_UNKNOWN);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_is_found_if_and_only_if_it_is_resident),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
