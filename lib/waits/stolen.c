// SPDX-License-Identifier: GPL-3.0-or-later
// Adding up waits by thief as they are read, before the length of a timeline's slice is known.
#include "lib/waits/stolen.h"

#define FIRST_STEP_US 2000
#define MAX_STEPS 4096 // many more than a timeline has slices
#define MAX_CELLS (1 << 21)
#define MAX_TIME_US (UINT64_MAX / 4000) // so that steps fit in nanoseconds

struct cell {
	uint64_t step; // since time 0
	struct xp_theft theft;
	uint32_t padding;
};

static void add_to_cell(struct xp_stolen *stolen, struct cell cell, double ns)
{
	stolen->cells.key_size = sizeof(cell);
	const uint32_t index = xp_intern(&stolen->cells, &cell) - 1;

	if (index == stolen->ns.count)
		XP_PUSH(&stolen->ns, 0);
	stolen->ns.items[index] += ns;
}

static void double_steps(struct xp_stolen *stolen)
{
	struct xp_stolen old = *stolen;

	*stolen = (struct xp_stolen){ .step_us = 2 * old.step_us,
		                      .from_us = old.from_us,
		                      .to_us = old.to_us };
	for (uint32_t id = 1; id <= old.cells.count; id++) {
		struct cell cell = *(const struct cell *)xp_intern_key(&old.cells, id);

		cell.step /= 2;
		add_to_cell(stolen, cell, old.ns.items[id - 1]);
	}
	xp_stolen_clear(&old);
}

void xp_stolen_add(struct xp_stolen *stolen, struct xp_theft theft, uint64_t from_us,
                   uint64_t to_us, double ns)
{
	from_us = XP_MIN(from_us, MAX_TIME_US);
	to_us = XP_MAX(XP_MIN(to_us, MAX_TIME_US), from_us + 1);
	if (!stolen->step_us)
		*stolen = (struct xp_stolen){ .step_us = FIRST_STEP_US, .from_us = from_us };
	stolen->from_us = XP_MIN(stolen->from_us, from_us);
	stolen->to_us = XP_MAX(stolen->to_us, to_us);
	while ((stolen->to_us - stolen->from_us) / stolen->step_us >=
	       (stolen->cells.count < MAX_CELLS ? MAX_STEPS : 1))
		double_steps(stolen);
	const uint64_t step_us = stolen->step_us;

	for (uint64_t step = from_us / step_us; step * step_us < to_us; step++)
		add_to_cell(stolen, (struct cell){ .step = step, .theft = theft },
		            ns *
		                    (double)(XP_MIN(to_us, (step + 1) * step_us) -
		                             XP_MAX(from_us, step * step_us)) /
		                    (double)(to_us - from_us));
}

static uint64_t start_us(const struct xp_stolen *stolen, const struct cell *cell)
{
	return XP_MAX(cell->step * stolen->step_us, stolen->from_us);
}

static uint64_t end_us(const struct xp_stolen *stolen, const struct cell *cell)
{
	return XP_MIN((cell->step + 1) * stolen->step_us, stolen->to_us);
}

void xp_stolen_join(struct xp_stolen *stolen, const struct xp_stolen *part,
                    const uint32_t *domain_map, int64_t shift_us)
{
	for (uint32_t id = 1; id <= part->cells.count; id++) {
		const struct cell *cell = xp_intern_key(&part->cells, id);
		struct xp_theft theft = cell->theft;

		theft.domain = domain_map[theft.domain];
		theft.thief = theft.thief ? domain_map[theft.thief] : 0;
		xp_stolen_add(stolen, theft, start_us(part, cell) + shift_us,
		              end_us(part, cell) + shift_us, part->ns.items[id - 1]);
	}
}

void xp_stolen_clear(struct xp_stolen *stolen)
{
	xp_intern_clear(&stolen->cells);
	free(stolen->ns.items);
	*stolen = (struct xp_stolen){ 0 };
}

void xp_stolen_share(const struct xp_stolen *stolen, struct xp_slices slices, xp_theft_sink *sink,
                     void *context)
{
	for (uint32_t id = 1; id <= stolen->cells.count; id++) {
		const struct cell *cell = xp_intern_key(&stolen->cells, id);

		for (struct xp_spread spread = xp_spread_over(slices, 1000 * start_us(stolen, cell),
		                                              1000 * end_us(stolen, cell));
		     spread.slice < spread.end; spread.slice++)
			sink(context, cell->theft, spread.slice,
			     stolen->ns.items[id - 1] * xp_spread_part(&spread));
	}
}
