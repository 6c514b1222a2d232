// SPDX-License-Identifier: GPL-3.0-or-later
// A compiled method touches the stack far below, and pushes the frame pointer. Only with
// -XX:+PreserveFramePointer does it then set it. The wrapper of a native method always does.
#include "lib/linux_process/hotspot.h"

#include <string.h>

#include "lib/process/providers.h"

#define MIN_METHODS 2 // a wrapper may be cut off before what marks it

static bool starts_with(const uint8_t *code, const char *bytes)
{
	return !memcmp(code, bytes, strlen(bytes));
}

unsigned int xp_hotspot_traits(const uint8_t *code, size_t size)
{
	int with_pointer = 0;

	for (const uint8_t *at = code; at + 11 <= code + size; at++) {
		// mov %eax, -N(%rsp); push %rbp
		if (*at == 0x89 && starts_with(at, "\x89\x84\x24") && !at[3] &&
		    starts_with(at + 6, "\xff\x55")) {
			if (!starts_with(at + 8, "\x48\x8b\xec") &&
			    !starts_with(at + 8, "\x48\x89\xe5"))
				return 0;
			with_pointer++;
		}
		// movl $_thread_in_native, STATE(%r15)
		with_pointer -= *at == 0x41 && starts_with(at, "\x41\xc7\x87") &&
		                !memcmp(at + 5, "\0\0\4\0\0", 6);
	}
	return with_pointer >= MIN_METHODS ? XP_RUNTIME_KEEPS_FRAME_POINTERS : XP_RUNTIME_UNDECIDED;
}
