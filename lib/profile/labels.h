// SPDX-License-Identifier: GPL-3.0-or-later
// Labels: printable text that lasts as its profile does. Equal labels are the same pointer.
#pragma once

#include "lib/profile/profile.h"

/** Start the profile's labels, and give each domain its own. */
void xp_labels_create(struct xp_profile *profile);
void xp_labels_drop(struct xp_labels **labels);

extern const char xp_no_label[]; // the empty one
#define XP_KERNEL_IMAGE "kernel"

const char *xp_label(struct xp_profile *profile, const char *text);
const char *xp_label_format(struct xp_profile *profile, const char *format, ...) XP_PRINTF(2);
const char *xp_label_of_string(struct xp_profile *profile, uint32_t string);
const char *xp_label_of_number(struct xp_profile *profile, uint32_t number);
/** Such as [address space 0x1a2b000]. */
const char *xp_label_of_space(struct xp_profile *profile, uint64_t space);
/** The container that the string @cgroup lies in, if any. An id is cut short unless @is_whole. */
const char *xp_label_of_container(struct xp_profile *profile, uint32_t cgroup, bool is_whole);

/** A frame's symbol; else its function's place in its file, as cc1+0x1385776; else its address. */
const char *xp_symbol_label(struct xp_profile *profile, uint32_t frame);

/** Whether a frame's label is of a function, named or not, and not of one address. */
bool xp_frame_has_function(struct xp_profile *profile, uint32_t frame);
/** A Windows module's build-id is a symbol server's key, NAME/DIGITS. */
bool xp_frame_is_windows(const struct xp_recording *recording, const struct xp_frame *frame);

/** A frame's image as it was recorded, but XP_KERNEL_IMAGE for a kernel's own, whatever its file.
 */
const char *xp_image_label(struct xp_profile *profile, uint32_t frame);
/** Whether an image's label, in code of @layer, is the kernel's own. */
bool xp_is_kernel_image(unsigned int layer, const char *label);

struct xp_cause_labels {
	const char *hypercall, *exit, *device, *frame;
};

struct xp_cause_labels xp_labels_of_cause(struct xp_profile *profile,
                                          const struct xenprof_cause *cause);
