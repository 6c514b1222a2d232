// SPDX-License-Identifier: GPL-3.0-or-later
// The metrics' counters never fall, lose nothing, and are only so many.
#include "exporter/metrics/counters.h"

#include <string.h>

#include "exporter/metrics/figures.h"
#include "tests/unit/support/recordings.h"

/** Figures of @value for @count guests, from the one numbered @first. */
static void add(struct xp_counters *counters, unsigned int first, unsigned int count, double value,
                bool is_open)
{
	GString *text = g_string_new("not a figure\n99\ta\tb\t1\n");

	for (unsigned int i = first; i < first + count; i++)
		g_string_append_printf(text,
		                       "%d\tdomain=\"g%u\"\tdomain=\"" XP_OTHER_DOMAINS "\"\t%f\n",
		                       XP_CPU_SECONDS, i, value);
	g_autoptr(GBytes) figures = g_string_free_to_bytes(text);

	xp_counters_add(counters, figures, is_open);
}

static double sum_of(const struct xp_counters *counters, size_t *nr_series)
{
	g_autoptr(GString) page = g_string_new("");
	double sum = 0;

	xp_counters_print(counters, page);
	*nr_series = 0;
	for (size_t i = 0; i < page->len; i++) {
		if (page->str[i] != '}')
			continue;
		sum += strtod(page->str + i + 1, NULL);
		++*nr_series;
	}
	return sum;
}

static void a_counter_never_falls_and_ends_at_the_sum(void **state)
{
	XP_AUTO(xp_counters) counters = xp_counters_new();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	double closed = 0, highest = 0;
	size_t nr_series;

	(void)state;
	for (int i = 0; i < 1000; i++) {
		const bool is_open = g_rand_int_range(random, 0, 4);
		const double value = g_rand_int_range(random, 0, 60);

		add(counters, 0, 1, value, is_open);
		highest = XP_MAX(highest, closed + value);
		closed += is_open ? 0 : value;
		assert_true(sum_of(counters, &nr_series) == highest);
	}
	add(counters, 0, 1, 60, false);
	assert_true(sum_of(counters, &nr_series) == closed + 60);
}

static void guests_beyond_the_limit_are_added_up(void **state)
{
	XP_AUTO(xp_counters) counters = xp_counters_new();
	size_t nr_series;

	(void)state;
	add(counters, 0, 10000, 2, false);
	assert_true(sum_of(counters, &nr_series) == 20000);
	assert_in_range(nr_series, XP_MAX_SERIES - 100, XP_MAX_SERIES);
}

static void guests_that_have_gone_are_dropped(void **state)
{
	XP_AUTO(xp_counters) counters = xp_counters_new();
	size_t nr_series;

	(void)state;
	for (unsigned int minute = 0; minute < 100; minute++)
		add(counters, minute * 100, 100, 1, false);
	sum_of(counters, &nr_series);
	assert_int_equal(nr_series, XP_MAX_MISSES * 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_counter_never_falls_and_ends_at_the_sum),
		cmocka_unit_test(guests_beyond_the_limit_are_added_up),
		cmocka_unit_test(guests_that_have_gone_are_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
