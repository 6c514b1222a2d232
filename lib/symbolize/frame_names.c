// SPDX-License-Identifier: GPL-3.0-or-later
// Naming a recording's unnamed frames from images that are known to be right.
#include "lib/symbolize/frame_names.h"

#include <string.h>

#include "lib/image/match.h"
#include "lib/symbolize/stack_copies.h"

bool xp_name_frame(struct xp_recording *recording, struct xp_frame *frame, struct xp_image *image)
{
	struct xp_symbol symbol;

	if (!xp_image_lookup(image, frame->address, &symbol))
		return false;
	frame->symbol = xp_recording_add_string(recording, symbol.name);
	frame->offset = frame->address - symbol.address;
	return true;
}

void xp_name_by_build_id(struct xp_recording *recording, uint32_t build_id, struct xp_image *image)
{
	for (uint32_t id = 1; id <= recording->frames.count; id++) {
		struct xp_frame *frame = xp_frame_at(recording, id);

		if (!frame->symbol && frame->build_id == build_id)
			xp_name_frame(recording, frame, image);
	}
}

struct xp_error *xp_name_xen(struct xp_recording *recording, struct xp_image *image)
{
	const uint32_t xen = xp_recording_add_string(recording, "xen");
	size_t agreeing = 0, differing = 0;
	const char *build_id = NULL;

	for (uint32_t id = 1; id <= recording->frames.count; id++) {
		const struct xp_frame *frame = xp_frame_at(recording, id);
		struct xp_symbol symbol;

		if (frame->layer != XENPROF_LAYER_XEN || frame->image != xen)
			continue;
		build_id = xp_string_at(recording, frame->build_id);
		if (frame->symbol && xp_image_lookup(image, frame->address, &symbol) &&
		    symbol.address == frame->address - frame->offset)
			agreeing++;
		else if (frame->symbol)
			differing++;
	}
	XP_TRY(xp_image_match_xen(image, build_id ?: "", NULL));
	// With no build-id to compare, the names that were recorded are the only evidence.
	if (build_id && !(*build_id && *xp_image_build_id(image)) && (differing || !agreeing))
		return xp_error_remedy(xp_error_new(XP_ERR_MISMATCH,
		                                    "%s cannot be shown to be the Xen that ran",
		                                    xp_image_path(image)),
		                       "give the xen-syms whose build-id is '%s'", build_id);
	for (uint32_t id = 1; id <= recording->frames.count; id++) {
		struct xp_frame *frame = xp_frame_at(recording, id);

		if (frame->layer == XENPROF_LAYER_XEN && frame->image == xen && !frame->symbol)
			xp_name_frame(recording, frame, image);
	}
	return NULL;
}

struct kernel {
	struct xp_recording *recording;
	struct xp_image *image;
	uint64_t slide;
};

static bool name_in_kernel(void *context, struct xp_frame *frame)
{
	const struct kernel *kernel = context;
	struct xp_recording *recording = kernel->recording;

	frame->address -= kernel->slide;
	if (frame->layer != XENPROF_LAYER_KERNEL || frame->image || frame->symbol ||
	    !xp_name_frame(recording, frame, kernel->image))
		return false;
	frame->image = xp_recording_add_string(recording, xp_image_path(kernel->image));
	frame->build_id = xp_recording_add_string(recording, xp_image_build_id(kernel->image));
	return true;
}

/** Domains share unnamed frames but not kernels, so a domain gets copies of its stacks. */
void xp_name_kernel(struct xp_recording *recording, uint32_t domain, struct xp_image *image,
                    uint64_t slide)
{
	struct kernel kernel = { .recording = recording, .image = image, .slide = slide };
	XP_AUTO(xp_stack_copies) copies = xp_stack_copies_new(recording, name_in_kernel, &kernel);

	for (uint32_t id = 1; id <= recording->sites.count; id++) {
		struct xp_site *site = xp_site_at(recording, id);

		if (site->domain == domain)
			site->stack = xp_stack_copy(copies, site->stack);
	}
}
