// SPDX-License-Identifier: GPL-3.0-or-later
// Reading /proc/modules and /proc/kallsyms.
#include "domu-agent/kernel/modules.h"

#include <inttypes.h>
#include <string.h>

#include "domu-agent/system/guest_clock.h"
#include "domu-agent/system/procfs.h"
#include "lib/linux/notes.h"
#include "lib/symbols/symtab_text.h"

#define KPTR_REMEDY "run as root, with `sysctl kernel.kptr_restrict=1`"

struct module {
	struct xp_loaded_code code;
	char name[64];
	uint64_t listed_size; // of all its parts, which need not be neighbours
	char state;
	uint64_t first_seen, seen;
	bool tried_orc;
};

typedef XP_ARRAY(struct module *) module_list;

char *xp_read_build_id(const char *path)
{
	size_t size = 0;
	XP_AUTO_FREE char *notes = xp_proc_read(&size, "%s", path);

	return xp_notes_build_id(notes, size, NULL);
}

/** /proc/modules without the use counts, which change all the time. */
static char *read_listing(void)
{
	char *text = xp_proc_read(NULL, "/proc/modules") ?: xp_alloc(1, 1), *out = text;
	int field = 0;

	for (const char *in = text; *in; in++) {
		field = *in == '\n' ? 0 : field + (*in == ' ');
		if (field != 2 && field != 3)
			*out++ = *in;
	}
	*out = '\0';
	return text;
}

void xp_live_module_read_orc(struct xp_loaded_code *loaded, const struct xp_kcore *kcore)
{
	struct module *module = (struct module *)loaded;

	if (!module->tried_orc)
		xp_kcore_module_orc(kcore, module->name, &loaded->orc);
	module->tried_orc = true;
}

/** One that was still loading is read again, as its init text has gone. */
static bool is_same(const struct module *a, const struct module *b)
{
	return a->listed_size == b->listed_size && a->state == b->state &&
	       !strcmp(a->name, b->name) && !strcmp(a->code.build_id ?: "", b->code.build_id ?: "");
}

/** Mark the known modules in @listing as seen at @now, and list the others in @fresh. */
static void meet_modules(const char *listing, uint64_t now, struct xp_kernel_code *code,
                         module_list *fresh)
{
	for (const char *line = listing; *line; line = strchrnul(line, '\n'), line += !!*line) {
		struct module listed = { .first_seen = now, .seen = now };

		// The second letter tells Live, Loading and Unloading apart.
		if (sscanf(line, "%63s %" SCNu64 " %*c%c%*s %" SCNx64, listed.name,
		           &listed.listed_size, &listed.state, &listed.code.start) != 4)
			continue;
		XP_AUTO_FREE char *notes =
			xp_format("/sys/module/%s/notes/.note.gnu.build-id", listed.name);
		struct module *known = (struct module *)xp_kernel_code_at(code, listed.code.start);

		listed.code.build_id = xp_read_build_id(notes);
		if (known && is_same(known, &listed)) {
			known->seen = now;
			free(listed.code.build_id);
			continue;
		}
		listed.code.base = listed.code.start;
		listed.code.image = xp_format("[%s]", listed.name);
		XP_PUSH(fresh, memcpy(xp_alloc(1, sizeof(listed)), &listed, sizeof(listed)));
	}
}

static struct xp_error *parse_symbols(const char *text, size_t size, struct xp_symtab **out)
{
	XP_AUTO(xp_symtab) symbols = xp_symtab_new();

	XP_TRY(xp_error_remedy(
		xp_error_wrap(xp_symtab_parse(symbols, text, size), "/proc/kallsyms"),
		KPTR_REMEDY));
	// The last symbol needs an end.
	xp_symtab_add(symbols, UINT64_MAX, 0, 'd', "", NULL);
	xp_symtab_finish(symbols);
	xp_symtab_drop(out);
	*out = XP_TAKE(symbols);
	return NULL;
}

/** The end of the lines from @line on that end in the @length bytes of @tag. */
static const char *skip_lines(const char *line, const char *tag, size_t length)
{
	for (const char *end; (end = strchr(line, '\n')) && (size_t)(end - line) > length &&
	                      !memcmp(end - length, tag, length);)
		line = end + 1;
	return line;
}

static struct xp_symtab **table_for(struct xp_live_modules *modules, const module_list *fresh,
                                    const char *image)
{
	for (size_t i = 0; i < fresh->count; i++)
		if (!strcmp(fresh->items[i]->code.image, image))
			return &fresh->items[i]->code.symbols;
	return strcmp(image, "[bpf]") ? NULL : &modules->bpf_symbols;
}

/** The kernel's own lines come first, and then each module's, which end in a tab and its name. */
static struct xp_error *read_symbols(struct xp_live_modules *modules, struct xp_kcore *kcore,
                                     const module_list *fresh)
{
	XP_AUTO(xp_kernel_symbols) symbols = xp_kcore_read_kallsyms(kcore);

	if (!symbols)
		return xp_error_remedy(xp_error_os("cannot read /proc/kallsyms"),
		                       "run a kernel that is built with CONFIG_KALLSYMS");
	if (!xp_kernel_symbols_find(symbols, "_stext"))
		return xp_error_remedy(xp_error_new(XP_ERR_MALFORMED,
		                                    "/proc/kallsyms: all its addresses are zero"),
		                       KPTR_REMEDY);
	const char *line = xp_kernel_symbols_rest(symbols), *tab;

	if (!modules->kernel_symbols)
		modules->kernel_symbols = XP_TAKE(symbols);
	for (const char *end; (tab = strchr(line, '\t')); line = end) {
		const size_t length = strcspn(tab, "\n");
		XP_AUTO_FREE char *image = xp_format("%.*s", (int)length - 1, tab + 1);
		struct xp_symtab **table = table_for(modules, fresh, image);

		end = skip_lines(line, tab, length);
		if (end == line)
			break;
		if (table)
			XP_TRY(parse_symbols(line, end - line, table));
	}
	return NULL;
}

static void add_module(const struct xp_live_modules *modules, const struct xp_kcore *kcore,
                       struct module *module, struct xp_kernel_code *code)
{
	struct xp_loaded_code *loaded = &module->code;
	const uint64_t end =
		loaded->symbols
			? xp_symtab_end_below(loaded->symbols, loaded->start + module->listed_size)
			: 0;

	loaded->size = end - XP_MIN(end, loaded->start);
	loaded->since = modules->last_seen;
	// A new module may be gone before its samples are unwound, so read its table now.
	if (modules->last_seen) {
		xp_live_module_read_orc(loaded, kcore);
		module->tried_orc = loaded->orc.count;
	}
	xp_kernel_code_add(code, loaded);
}

static bool shares_its_place(const struct xp_kernel_code *code, const struct module *module)
{
	for (size_t i = 0; i < code->loaded.count; i++) {
		const struct module *other = (const struct module *)code->loaded.items[i].code;

		if (other->code.start < module->code.start + module->code.size &&
		    module->code.start < other->code.start + other->code.size &&
		    strcmp(other->name, module->name))
			return true;
	}
	return false;
}

/**
 * What came or went between two readings is given all that time, unless modules take turns at its
 * address: another may then have been there unseen.
 */
static void narrow_times(uint64_t before, uint64_t now, struct xp_kernel_code *code)
{
	for (size_t i = 0; before && i < code->loaded.count; i++) {
		struct xp_loaded_code *loaded = code->loaded.items[i].code;
		const struct module *module = (const struct module *)loaded;

		if ((module->first_seen != now && loaded->until != now) ||
		    !shares_its_place(code, module))
			continue;
		if (loaded->until == now)
			loaded->until = before;
		else
			loaded->since = now;
	}
}

struct xp_error *xp_live_modules_update(struct xp_live_modules *modules, struct xp_kcore *kcore,
                                        struct xp_kernel_code *code)
{
	const uint64_t now = xp_guest_now();
	XP_AUTO_FREE char *listing = read_listing();
	struct xp_error *error = NULL;
	module_list fresh = { 0 };

	xp_kernel_code_forget(code, now);
	if (modules->listing && !strcmp(listing, modules->listing)) {
		modules->last_seen = now;
		return NULL;
	}
	if (!modules->listing)
		modules->bpf_symbols = xp_symtab_new();
	modules->is_settled = !strstr(listing, " Loading ") && !strstr(listing, " Unloading ");
	meet_modules(listing, now, code, &fresh);
	for (size_t i = 0; i < code->loaded.count; i++) {
		struct module *module = (struct module *)code->loaded.items[i].code;

		if (module->seen != now && module->code.until == XP_STILL_LOADED)
			xp_kernel_code_end(code, &module->code, now);
	}
	if (fresh.count || !modules->listing)
		error = read_symbols(modules, kcore, &fresh);
	for (size_t i = 0; i < fresh.count; i++)
		add_module(modules, kcore, fresh.items[i], code);
	narrow_times(modules->last_seen, now, code);
	free(fresh.items);
	free(modules->listing);
	modules->listing = XP_TAKE(listing);
	modules->last_seen = now;
	return error;
}

void xp_live_modules_clear(struct xp_live_modules *modules)
{
	xp_kernel_symbols_drop(&modules->kernel_symbols);
	xp_symtab_drop(&modules->bpf_symbols);
	free(XP_TAKE(modules->listing));
}
