// SPDX-License-Identifier: GPL-3.0-or-later
// For namers: asking for words of a guest's kernel with each capture, and reading them from one.
#pragma once

#include "lib/util/base.h"

#include "abi/sample.h"

/** Ask for the 8 bytes at @offset from word @base. Returns the new word's index. */
uint32_t xp_fields_add(struct xenprof_fields *fields, uint32_t base, uint64_t offset);
/** Give @fields an id that depends on all else in them. Call this after the last change. */
void xp_fields_finish(struct xenprof_fields *fields);

/**
 * The words of @capture, which may be NULL. NULL if it has none, or was made under other fields
 * than @fields. Only the words that @fields ask for are there.
 */
const struct xenprof_words *xp_capture_words(const struct xenprof_capture *capture,
                                             const struct xenprof_fields *fields);

/** Whether the word at @index could be read. One that could not is 0. */
static inline bool xp_word_is_known(const struct xenprof_words *words, uint32_t index)
{
	return words->known >> index & 1;
}
