// SPDX-License-Identifier: GPL-3.0-or-later
// The other twin: see twin-a.c.
// build: -no-pie -Wl,--build-id
#define TWIN_WORK twin_b_work
#include "tests/programs/twin-a.c" // NOLINT(bugprone-suspicious-include)
