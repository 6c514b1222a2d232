// SPDX-License-Identifier: GPL-3.0-or-later
// Naming and unwinding the running Xen.
#pragma once

#include "lib/image/image.h"
#include "lib/unwind/xen.h"

struct xp_host;

struct xp_xen_names {
	const struct xp_symtab *symbols;
	struct xp_code_rules *unwinder;
	const char *build_id;
	struct xp_symtab *sampler; // its functions, if it is a live patch

	struct xp_symtab *running;
	struct xp_image *image;
};

/** From the file at @path, which must be this Xen's, or if that is NULL from Xen itself. */
XP_RESULT xp_xen_names_load(const struct xp_host *host, const char *path,
                            struct xp_xen_names **out);
/** Call this once the sampler is loaded. */
void xp_xen_names_add_sampler(struct xp_xen_names *names, const struct xp_host *host);
void xp_xen_names_drop(struct xp_xen_names **names);
