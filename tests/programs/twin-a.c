// SPDX-License-Identifier: GPL-3.0-or-later
// One of two programs with different functions at the same addresses.
// Usage: twin-a ROUNDS [PROGRAM ARG...], which it then becomes.
// build: -no-pie -Wl,--build-id
#include <stdlib.h>
#include <unistd.h>

#include "tests/programs/burn.h"

#ifndef TWIN_WORK
#define TWIN_WORK twin_a_work
#endif

static PLANTED void TWIN_WORK(uint64_t rounds)
{
	burn(rounds);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	TWIN_WORK(strtod(argv[1], NULL));
	return argc > 2 && execvp(argv[2], argv + 2);
}
