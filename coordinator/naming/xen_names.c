// SPDX-License-Identifier: GPL-3.0-or-later
// Naming and unwinding the running Xen. Its image is parsed with our privileges: it is one that
// root named or installed in dom0, and never a guest's.
#include "coordinator/naming/xen_names.h"

#include <glob.h>
#include <string.h>

#include "coordinator/xen/sampler.h"
#include "lib/image/match.h"

static struct xp_error *open_matching(struct xp_xen_names *names, const char *path)
{
	XP_AUTO(xp_image) image = NULL;

	XP_TRY(xp_image_open(path, &image));
	XP_TRY(xp_image_match_xen(image, names->build_id, names->running));
	XP_TRY(xp_image_require_symbols(image));
	names->image = XP_TAKE(image);
	return NULL;
}

/** Xen's own table names everything, but an installed xen-syms adds each function's size. */
static void find_installed(struct xp_xen_names *names)
{
	glob_t found = { 0 };

	glob("{/usr/lib/debug,/usr/lib/debug/boot,/boot,/usr/src/xen-*}/xen-syms*", GLOB_BRACE,
	     NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && !names->image; i++) {
		XP_AUTO(xp_error) is_another = open_matching(names, found.gl_pathv[i]);

		if (!is_another && !*xp_image_build_id(names->image))
			xp_image_drop(&names->image);
	}
	globfree(&found);
}

/** The code as it runs, with Xen's alternatives applied. Only the sampler copies stacks. */
static bool read_code(const void *host, uint64_t address, void *bytes, size_t size)
{
	return xp_sampler_read_text(host, address, bytes, size);
}

struct xp_error *xp_xen_names_load(const struct xp_host *host, const char *path,
                                   struct xp_xen_names **out)
{
	XP_AUTO(xp_xen_names) names = xp_alloc(1, sizeof(*names));

	names->build_id = host->build_id;
	XP_TRY(xp_host_symbols(host, &names->running));
	if (path)
		XP_TRY(xp_error_wrap(open_matching(names, path), "--xen"));
	else
		find_installed(names);
	names->symbols = names->image ? xp_image_symbols(names->image) : names->running;
	names->unwinder = xp_code_rules_new(names->running, read_code, host);
	*out = XP_TAKE(names);
	return NULL;
}

void xp_xen_names_add_sampler(struct xp_xen_names *names, const struct xp_host *host)
{
	XP_AUTO_FREE struct xenprof_functions *functions = xp_alloc(1, sizeof(*functions));

	if (!xp_sampler_list_functions(host, functions))
		return;
	const uint64_t base = functions->first - strtoull(functions->list, NULL, 16);

	names->sampler = xp_symtab_new();
	for (char *line = functions->list; strchr(line, '\n'); line++) {
		const uint64_t offset = strtoull(line, &line, 16), size = strtoull(line, &line, 16);

		xp_symtab_add(names->sampler, base + offset, size, 't', "[xenprof's sampler]",
		              NULL);
	}
	xp_symtab_finish(names->sampler);
	xp_code_rules_add(names->unwinder, names->sampler);
}

void xp_xen_names_drop(struct xp_xen_names **names)
{
	if (!*names)
		return;
	xp_code_rules_drop(&(*names)->unwinder);
	xp_image_drop(&(*names)->image);
	xp_symtab_drop(&(*names)->running);
	xp_symtab_drop(&(*names)->sampler);
	free(XP_TAKE(*names));
}
