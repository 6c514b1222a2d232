// SPDX-License-Identifier: GPL-3.0-or-later
// What a source states of itself in its recording. Earlier recordings state nothing, and imports
// only the last.
#pragma once

enum xp_source_trait {
	XP_SOURCE_IS_STATED = 1,
	XP_SOURCE_SEES_XEN = 2,
	XP_SOURCE_IS_TIMER = 4,
	XP_SOURCE_PAUSES_VCPUS = 8,
	XP_SOURCE_IS_LOCAL = 16,      // it samples one Linux from within, and knows of no domains
	XP_SOURCE_MISSES_KERNEL = 32, // it may not, or was not to, sample the kernel
	XP_SOURCE_FOLLOWS_PROCESSES = 64, // and not whole CPUs
	XP_SOURCE_HIDES_LOSS = 128,       // an import of text, which need not say what was lost
};
