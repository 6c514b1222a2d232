// SPDX-License-Identifier: GPL-3.0-or-later
// Finding a build-id among ELF notes.
#include "lib/linux/notes.h"

#include <elf.h>
#include <string.h>

#define MAX_ID_BYTES 64

char *xp_notes_build_id(const void *notes, size_t size, size_t *offset)
{
	const char *bytes = notes;

	for (size_t at = 0, next; at + sizeof(Elf64_Nhdr) <= size; at = next) {
		Elf64_Nhdr note;

		memcpy(&note, bytes + at, sizeof(note));
		const size_t id = at + sizeof(note) + ((note.n_namesz + 3ULL) & ~3ULL);

		next = id + ((note.n_descsz + 3ULL) & ~3ULL);
		if (next > size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
		    !note.n_descsz || note.n_descsz > MAX_ID_BYTES ||
		    memcmp(bytes + at + sizeof(note), ELF_NOTE_GNU, 4))
			continue;
		if (offset)
			*offset = at;
		return xp_hex(bytes + id, note.n_descsz);
	}
	return NULL;
}
