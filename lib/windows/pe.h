// SPDX-License-Identifier: GPL-3.0-or-later
// A PE image as it is loaded. Addresses in it are RVAs, and any of its pages may be paged out.
#pragma once

#include "lib/guest/memory.h"

#define XP_PE_MAX_BYTES (1U << 30)

struct xp_pe_directory {
	uint32_t start, size;
};

/** What loading leaves unchanged, which tells one file from another. It has no padding. */
struct xp_pe_header {
	uint32_t machine, timestamp, size, checksum, entry;
	uint32_t sections_hash;
	struct xp_pe_directory exports, functions, debug;
};

struct xp_pe {
	struct xp_pe_header header;
	/** The bytes of page @number, which last until the next call, or NULL if it is paged out.
	 */
	const uint8_t *(*get_page)(void *context, uint32_t number);
	void *context;
	bool lacked_page; // a read has failed that may succeed later; the caller clears it
};

/** Parse an image's first @page. It may be a 32-bit one. */
bool xp_pe_parse_header(const uint8_t *page, struct xp_pe_header *out);
/** Whether its functions are in an x64 table. */
bool xp_pe_has_functions(const struct xp_pe_header *header);

bool xp_pe_read(struct xp_pe *pe, uint64_t rva, void *bytes, size_t size);
/** A copy of the string at @rva, or NULL if it is empty or too long. */
char *xp_pe_read_string(struct xp_pe *pe, uint64_t rva);

/** NAME.pdb/GUIDAGE, under which a symbol server has its PDB, or NULL. The caller frees it. */
char *xp_pe_pdb_key(struct xp_pe *pe);
/** The same for the file itself, which names its PDB in turn. This needs only the header. */
char *xp_pe_file_key(const struct xp_pe_header *header, const char *name);
