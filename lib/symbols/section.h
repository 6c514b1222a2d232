// SPDX-License-Identifier: GPL-3.0-or-later
// A piece of a program, and where it is loaded.
#pragma once

#include "lib/util/base.h"

struct xp_section {
	uint64_t address;
	size_t size;
	const uint8_t *bytes; // lasts as the image does
};

/** Where a binary's tables come from. Parts of them may be absent for a time. */
struct xp_section_source {
	void *context;
	/** Copy the section @name to @bytes. With NULL, give its address and size alone. */
	bool (*copy_section)(void *context, const char *name, uint8_t *bytes,
	                     struct xp_section *out);
	/** Copy what the binary loads at @address. */
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
};
