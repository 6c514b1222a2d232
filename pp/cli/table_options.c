// SPDX-License-Identifier: GPL-3.0-or-later
// Checking --top, for the commands that print tables.
#include "pp/cli/table_options.h"

struct xp_error *xp_check_top(int top)
{
	if (top >= 0)
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "--top cannot be negative"),
	                       "give the number of rows to show");
}
