// SPDX-License-Identifier: GPL-3.0-or-later
// Deciding whether an image is the one that ran, and where it sat.
#include "lib/image/match.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/image/internal.h"

#define MIN_FUNCTIONS 4
#define MAX_NOTE_BYTES 65536

// Linux's entry points, native and PV, by their present and their older names.
static const char *const syscall_names[] = { "entry_SYSCALL_64", "xen_entry_SYSCALL_64",
	                                     "xen_syscall_target" };
static const char *const page_fault_names[] = { "asm_exc_page_fault", "xen_asm_exc_page_fault",
	                                        "page_fault", "xen_page_fault" };

struct xp_anchors {
	uint64_t syscall[XP_COUNT(syscall_names)], page_fault[XP_COUNT(page_fault_names)];
	uint64_t banner;
};

/** Where the image loads its build-id, or 0. */
static uint64_t build_id_address(struct xp_image *image)
{
	const struct bfd_build_id *id = image->elf.bfd ? image->elf.bfd->build_id : NULL;
	struct xp_section notes;

	for (asection *section = id ? image->elf.bfd->sections : NULL; section;
	     section = section->next) {
		if (!(section->flags & SEC_ALLOC) || strncmp(section->name, ".note", 5) ||
		    section->size > MAX_NOTE_BYTES ||
		    !xp_image_section(image, section->name, &notes))
			continue;
		const uint8_t *found = memmem(notes.bytes, notes.size, id->data, id->size);

		if (found)
			return notes.address + (found - notes.bytes);
	}
	return 0;
}

static struct xp_error *mismatch(const struct xp_image *image, const char *why)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_MISMATCH, "%s is not the kernel that the domain runs: %s",
	                     image->path, why),
		"give the vmlinuz or vmlinux of the version that `uname -r` shows in that domain");
}

struct xp_error *xp_image_other_kernel(const struct xp_image *image, const char *running)
{
	XP_AUTO_FREE char *why =
		xp_format("its build-id is %s, and the domain's is %s", image->build_id, running);

	return mismatch(image, why);
}

static struct xp_error *match_build_id(struct xp_image *image, const struct xp_fingerprint *kernel,
                                       uint64_t address, uint64_t *slide)
{
	const struct bfd_build_id *id = image->elf.bfd->build_id;
	const struct xp_build_id_note *last = NULL;

	for (const struct xp_build_id_note *note = kernel->notes;
	     note < kernel->notes + XP_MAX_BUILD_IDS && note->address; note++) {
		last = note;
		// Pages that Linux has freed and used again can hold a stray copy of its note.
		if ((note->address - address) % image->elf.arch->kaslr_step == 0 &&
		    note->size == XP_MIN(id->size, XP_BUILD_ID_BYTES) &&
		    !memcmp(note->id, id->data, note->size)) {
			*slide = note->address - address;
			return NULL;
		}
	}
	// Linux's own note follows those of its vDSOs.
	XP_AUTO_FREE char *running =
		last ? xp_hex(last->id, XP_MIN(last->size, XP_BUILD_ID_BYTES)) : xp_format("none");

	return xp_image_other_kernel(image, running);
}

static const struct xp_anchors *anchors_of(struct xp_image *image)
{
	if (!image->anchors) {
		struct xp_anchors *anchors = image->anchors = xp_alloc(1, sizeof(*anchors));

		for (size_t i = 0; i < XP_COUNT(syscall_names); i++)
			anchors->syscall[i] = xp_symtab_find(image->symbols, syscall_names[i]);
		for (size_t i = 0; i < XP_COUNT(page_fault_names); i++)
			anchors->page_fault[i] =
				xp_symtab_find(image->symbols, page_fault_names[i]);
		anchors->banner = xp_symtab_find(image->symbols, "linux_banner");
	}
	return image->anchors;
}

/** How many of the kernel's functions start where the image has one, or -1 if any does not. */
static int count_functions(const struct xp_image *image, const struct xp_fingerprint *kernel,
                           uint64_t slide)
{
	const uint64_t high =
		(kernel->syscall_entry ? kernel->syscall_entry : kernel->code_address) &
		~(uint64_t)UINT32_MAX;
	int count = 0;

	for (; count < XP_FINGERPRINT_FUNCTIONS && kernel->functions[count]; count++) {
		const uint64_t address = (high | kernel->functions[count]) - slide;
		struct xp_symbol symbol;

		if (!xp_symtab_lookup(image->symbols, address, &symbol))
			return -1;
		// Calls may skip an endbr64, or go to a stub or to the padding before a function.
		if (address != symbol.address && address != symbol.address + 4 &&
		    strcmp(symbol.name, "hypercall_page") && strncmp(symbol.name, "__pfx_", 6))
			return -1;
	}
	return count;
}

static bool anchors_agree(struct xp_image *image, const struct xp_fingerprint *kernel,
                          uint64_t slide)
{
	const struct xp_anchors *anchors = anchors_of(image);
	bool has_page_fault = false;

	for (size_t i = 0; i < XP_COUNT(anchors->page_fault); i++)
		has_page_fault |= anchors->page_fault[i] &&
		                  anchors->page_fault[i] + slide == kernel->page_fault_entry;
	return has_page_fault && (!anchors->banner || anchors->banner + slide == kernel->banner) &&
	       count_functions(image, kernel, slide) >= MIN_FUNCTIONS;
}

static struct xp_error *match_linux(struct xp_image *image, const struct xp_fingerprint *kernel,
                                    uint64_t *slide)
{
	const struct xp_anchors *anchors = anchors_of(image);

	for (size_t i = 0; i < XP_COUNT(anchors->syscall); i++) {
		*slide = kernel->syscall_entry - anchors->syscall[i];
		if (anchors->syscall[i] && *slide % 4096 == 0 &&
		    anchors_agree(image, kernel, *slide))
			return NULL;
	}
	return mismatch(image, "its symbols are not where the domain's functions are");
}

// A unikernel runs where it was linked, and does not patch its code.
static struct xp_error *match_code(struct xp_image *image, const struct xp_fingerprint *kernel)
{
	uint8_t code[XP_FINGERPRINT_CODE_BYTES];

	if (kernel->code_hash && xp_image_read(image, kernel->code_address, code, sizeof(code)) &&
	    XXH3_64bits(code, sizeof(code)) == kernel->code_hash &&
	    count_functions(image, kernel, 0) >= 0)
		return NULL;
	return xp_error_remedy(mismatch(image, "its code differs from the domain's"),
	                       "give the unstripped ELF file that the domain was booted from");
}

struct xp_error *xp_image_match(struct xp_image *image, const struct xp_fingerprint *kernel,
                                uint64_t *slide)
{
	const uint64_t address = build_id_address(image);

	*slide = 0;
	if (address && (kernel->notes[0].address || kernel->banner)) {
		XP_TRY(match_build_id(image, kernel, address, slide));
		return xp_image_require_symbols(image);
	}
	XP_TRY(xp_image_require_symbols(image));
	if (kernel->banner || !image->elf.bfd)
		return match_linux(image, kernel, slide);
	return match_code(image, kernel);
}

/** Whether the two tables have functions at the same places, all through Xen's text. */
static bool same_functions(const struct xp_symtab *map, const struct xp_symtab *running)
{
	const uint64_t start = xp_symtab_find(running, "_stext");
	const uint64_t end = xp_symtab_find(running, "_etext");
	struct xp_symbol ours, theirs;
	size_t agreed = 0;

	for (uint64_t address = start; address < end; address += 1024) {
		if (!xp_symtab_lookup(running, address, &theirs))
			continue;
		if (!xp_symtab_lookup(map, theirs.address, &ours) || ours.address != theirs.address)
			return false;
		agreed++;
	}
	return agreed;
}

struct xp_error *xp_image_match_xen(struct xp_image *image, const char *build_id,
                                    const struct xp_symtab *running)
{
	struct xp_error *error = NULL;

	XP_TRY(xp_image_require_symbols(image));
	if (*image->build_id && *build_id) {
		if (strcmp(image->build_id, build_id))
			error = xp_error_new(XP_ERR_MISMATCH, "its build-id is %s, and Xen's is %s",
			                     image->build_id, build_id);
	} else if (running && !same_functions(image->symbols, running)) {
		error = xp_error_new(XP_ERR_MISMATCH, "its symbols are not at Xen's addresses");
	}
	return xp_error_remedy(xp_error_wrap(error, "%s is not the Xen that ran", image->path),
	                       "give the xen-syms of the build that `xl info` shows, or leave out "
	                       "--xen to use Xen's own symbols");
}
