// SPDX-License-Identifier: GPL-3.0-or-later
// Building a set of fields, and finding their words in a capture.
#include "lib/guest/fields.h"

#include <assert.h>
#include <zlib.h>

uint32_t xp_fields_add(struct xenprof_fields *fields, uint32_t base, uint64_t offset)
{
	assert(fields->count < XENPROF_MAX_FIELDS);
	fields->fields[fields->count] = (struct xenprof_field){ .offset = offset, .base = base };
	return XENPROF_FIRST_FIELD_WORD + fields->count++;
}

void xp_fields_finish(struct xenprof_fields *fields)
{
	fields->id = 0;
	fields->id = crc32(0, (const uint8_t *)fields, sizeof(*fields));
}

const struct xenprof_words *xp_capture_words(const struct xenprof_capture *capture,
                                             const struct xenprof_fields *fields)
{
	if (!capture || !(capture->flags & XENPROF_CAPTURE_WORDS))
		return NULL;
	uint64_t offset = sizeof(*capture);

	for (int i = 0; i < XENPROF_NR_SEGMENTS; i++)
		offset += capture->segments[i].size;
	if (offset % 8 || offset + XENPROF_WORDS_BYTES(fields->count) != capture->size)
		return NULL;
	const struct xenprof_words *words = (const void *)((const uint8_t *)capture + offset);

	return words->id == fields->id ? words : NULL;
}
