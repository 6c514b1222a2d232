// SPDX-License-Identifier: GPL-3.0-or-later
// Which domains are active, passive or private, and with which images.
#include "coordinator/domains/selection.h"

#include <glib.h>
#include <string.h>

#include "coordinator/session/name_list.h"
#include "lib/util/words.h"

struct entry {
	const char *word; // as typed
	bool is_pattern;  // `all` or a glob
	// A word that meant one running guest is pinned to it, and then these identify it.
	bool is_pinned;
	uint8_t uuid[XP_UUID_BYTES];
	char *name; // NULL if it was listed by UUID, or has a twin
	enum xp_domain_mode mode;
	const char *image;
};

struct xp_lists {
	XP_ARRAY(struct entry) entries;
	bool any; // of active or passive domains
	bool has_private;
};

struct parser {
	struct xp_lists *lists;
	const struct xp_domain_info *running;
	size_t count;
	bool allow_absent;
};

/** The items of a repeatable option. */
static GStrv split(const char **option)
{
	g_autofree char *list = option ? g_strjoinv(",", (char **)option) : NULL;

	return xp_list_split(list);
}

static struct xp_error *unknown_domain(const struct parser *parser, const struct entry *entry)
{
	XP_AUTO(xp_name_list) names = xp_name_list_new(12);
	struct xp_error *error =
		entry->is_pattern
			? xp_error_new(XP_ERR_NOT_FOUND, "no running guest matches '%s'",
	                               entry->word)
			: xp_error_new(XP_ERR_NOT_FOUND, "no domain '%s' is running", entry->word);

	for (size_t i = 0; i < parser->count; i++)
		xp_name_list_add(names, &parser->running[i]);
	return xp_error_remedy(
		error, "use a name, id or UUID from `xl list -v` (%s)%s", xp_name_list_text(names),
		entry->mode == XP_DOMAIN_PRIVATE
			? ". If it starts later, give its UUID and --allow-absent, or "
			  "else list in --passive-domains the guests that may be read"
			: ", or --allow-absent if it starts later");
}

static bool is_called(const char *word, const struct xp_domain_info *domain)
{
	return xp_word_is_uuid(word, domain->uuid) ||
	       xp_word_is_domain(word, domain->name, domain->domid);
}

static bool has_uuid_of(const struct entry *entry, const struct xp_domain_info *domain)
{
	return entry->is_pinned ? !memcmp(entry->uuid, domain->uuid, XP_UUID_BYTES)
	                        : xp_word_is_uuid(entry->word, domain->uuid);
}

static bool matches_name(const struct entry *entry, const struct xp_domain_info *domain)
{
	if (!entry->is_pinned)
		return !entry->is_pattern && is_called(entry->word, domain);
	return has_uuid_of(entry, domain) || !g_strcmp0(entry->name, domain->name);
}

static bool matches_pattern(const struct entry *entry, const struct xp_domain_info *domain)
{
	return entry->is_pattern && domain->domid &&
	       (is_called(entry->word, domain) ||
	        xp_pattern_is_domain(entry->word, domain->name, domain->domid));
}

static bool matches(const struct entry *entry, const struct xp_domain_info *domain)
{
	return matches_name(entry, domain) || matches_pattern(entry, domain);
}

/** The first that @entry matches, or NULL. */
static const struct xp_domain_info *find_running(const struct parser *parser,
                                                 const struct entry *entry)
{
	for (size_t i = 0; i < parser->count; i++)
		if (matches(entry, &parser->running[i]))
			return &parser->running[i];
	return NULL;
}

/** Another VM with @domain's name. One that migrates to this same host is there twice. */
static const struct xp_domain_info *find_twin(const struct parser *parser,
                                              const struct xp_domain_info *domain)
{
	for (size_t i = 0; i < parser->count; i++)
		if (!strcmp(parser->running[i].name, domain->name) &&
		    memcmp(parser->running[i].uuid, domain->uuid, XP_UUID_BYTES))
			return &parser->running[i];
	return NULL;
}

static struct xp_error *pin(const struct parser *parser, const struct xp_domain_info *domain,
                            struct entry *entry)
{
	const char *word = entry->word;
	const struct xp_domain_info *twin = find_twin(parser, domain);

	if (twin && xp_word_is_bare_name(word))
		return xp_twins_error(word, domain->uuid, twin->uuid);
	if (g_str_has_suffix(word, "#"))
		return NULL;
	// dom0 keeps its id, and often has no UUID.
	if (!domain->domid) {
		entry->word = "dom0";
		return NULL;
	}
	entry->is_pinned = true;
	memcpy(entry->uuid, domain->uuid, XP_UUID_BYTES);
	if (!twin && !xp_word_is_uuid(word, domain->uuid))
		entry->name = g_strdup(domain->name);
	return NULL;
}

/** @a was listed before @b, so only @b can be private. */
static struct xp_error *check_agreement(const char *name, const struct entry *a,
                                        const struct entry *b)
{
	if (b->mode == XP_DOMAIN_PRIVATE && a->mode != b->mode && !a->is_pattern)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE,
		                     "%s is private, by '%s', but is also listed as %s", name,
		                     b->word, a->mode == XP_DOMAIN_ACTIVE ? "active" : "passive"),
			"take it out of one list: a private guest has no agent and no image");
	// Otherwise private outranks a pattern, as does a name.
	if (b->mode == XP_DOMAIN_PRIVATE || a->is_pattern != b->is_pattern)
		return NULL;
	if (a->mode != b->mode && !a->is_pattern)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s is listed as both active and passive", name),
			"list it as active if it runs xenprof-agent, else as passive");
	if (a->image && b->image && strcmp(a->image, b->image))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s has two images", name),
		                       "give one");
	return NULL;
}

/** Check the last entry against those before it. */
static struct xp_error *check_last(const struct parser *parser, bool is_absent)
{
	const struct entry *first = parser->lists->entries.items;
	const struct entry *last = &first[parser->lists->entries.count - 1];
	bool is_new = true;

	for (const struct entry *entry = first; entry < last; entry++) {
		if (strcmp(entry->word, last->word))
			continue;
		if (last->is_pattern && last->mode == XP_DOMAIN_PRIVATE &&
		    entry->mode != last->mode)
			return xp_error_remedy(
				xp_error_new(XP_ERR_USAGE,
			                     "'%s' is in --private-domains and in another list",
			                     last->word),
				"take it out of one");
		is_new = false;
		if (is_absent)
			XP_TRY(check_agreement(last->word, entry, last));
	}
	if (is_absent && is_new)
		xp_say("%s is not running; it will be %s if it starts", last->word,
		       last->mode == XP_DOMAIN_PRIVATE ? "private" : "sampled");
	for (size_t i = 0; i < parser->count; i++) {
		if (!matches(last, &parser->running[i]))
			continue;
		for (const struct entry *entry = first; entry < last; entry++)
			if (matches(entry, &parser->running[i]))
				XP_TRY(check_agreement(parser->running[i].name, entry, last));
	}
	return NULL;
}

/** @entry's strings are copied. @domain is the running one that it means, or NULL. */
static struct xp_error *add_entry(const struct parser *parser, struct entry entry,
                                  const struct xp_domain_info *domain)
{
	const bool is_absent = !domain && strcmp(entry.word, XP_ALL_WORD);
	// A private name that was mistyped would leave the guest open. A UUID is pasted.
	const bool may_be_absent =
		parser->allow_absent && *entry.word &&
		(entry.mode != XP_DOMAIN_PRIVATE || xp_word_is_a_uuid(entry.word));

	if (is_absent && !may_be_absent)
		return unknown_domain(parser, &entry);
	if (domain && !entry.is_pattern)
		XP_TRY(pin(parser, domain, &entry));
	entry.word = g_strdup(entry.word);
	entry.image = g_strdup(entry.image);
	XP_PUSH(&parser->lists->entries, entry);
	return check_last(parser, is_absent);
}

/** @image may be NULL. */
static struct xp_error *list_domain(const struct parser *parser, const char *word,
                                    enum xp_domain_mode mode, const char *image)
{
	struct entry entry = { .word = word, .mode = mode, .image = image };
	const struct xp_domain_info *named = find_running(parser, &entry);

	if (!g_ascii_strcasecmp(word, XP_HOST_WORD))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "%s is the host, which is always recorded",
		                                    word),
		                       "leave it out, or write %s# for a guest of that name", word);
	if (!xp_word_has_wildcards(word) && strcmp(word, XP_ALL_WORD))
		return add_entry(parser, entry, named);
	// A label such as "web [old]" is no glob. But a guest that is called "vault-*" must not
	// open up the others.
	if (named && mode != XP_DOMAIN_PRIVATE)
		return add_entry(parser, entry, named);
	entry.is_pattern = true;
	return add_entry(parser, entry, find_running(parser, &entry));
}

static struct xp_error *assign_images(const struct parser *parser, GStrv images, GStrv passive)
{
	size_t positional = 0;

	for (GStrv item = images; *item; item++) {
		const char *file = xp_list_split_image(*item);

		if (file)
			XP_TRY(list_domain(parser, *item, XP_DOMAIN_PASSIVE, file));
		else if (positional++ < g_strv_length(passive) && **item)
			XP_TRY(list_domain(parser, passive[positional - 1], XP_DOMAIN_PASSIVE,
			                   *item));
	}
	if (!positional || positional == g_strv_length(passive))
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE,
	                     "--passive-images has %zu by position, for %u passive domains",
	                     positional, g_strv_length(passive)),
		"give one for each of --passive-domains, or write DOMAIN=FILE");
}

static struct xp_error *list_private(const struct parser *parser, const char **option)
{
	g_auto(GStrv) words = split(option);

	// As from a shell variable that was not set.
	if (option && !*words)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "--private-domains is empty"),
		                       "name a guest, or leave it out");
	for (GStrv word = words; *word; word++)
		XP_TRY(list_domain(parser, *word, XP_DOMAIN_PRIVATE, NULL));
	parser->lists->has_private = option;
	return NULL;
}

static void say_who_is_unnamed(const struct parser *parser)
{
	XP_AUTO(xp_name_list) private = xp_name_list_new(SIZE_MAX);
	XP_AUTO(xp_name_list) unlisted = xp_name_list_new(XP_FEW_NAMES);

	for (size_t i = 0; i < parser->count; i++) {
		const enum xp_domain_mode mode =
			xp_lists_choose(parser->lists, &parser->running[i]).mode;

		if (xp_mode_is_counted_only(mode))
			xp_name_list_add(mode == XP_DOMAIN_PRIVATE ? private : unlisted,
			                 &parser->running[i]);
	}
	if (private->count)
		xp_say("private, and so only counted: %s", xp_name_list_text(private));
	if (unlisted->count)
		xp_say("in no list, and so only counted: %s; for names, add --passive-domains=all",
		       xp_name_list_text(unlisted));
}

struct xp_error *xp_lists_parse(const struct xp_options *options,
                                const struct xp_domain_info *running, size_t count,
                                struct xp_lists **out)
{
	XP_AUTO(xp_lists) lists = xp_alloc(1, sizeof(*lists));
	const struct parser parser = { .lists = lists,
		                       .running = running,
		                       .count = count,
		                       .allow_absent = options->allow_absent };
	g_auto(GStrv) active = split(options->active);
	g_auto(GStrv) passive = split(options->passive);
	g_auto(GStrv) images = split(options->images);

	lists->any = options->active || options->passive;
	for (GStrv word = active; *word; word++)
		XP_TRY(list_domain(&parser, *word, XP_DOMAIN_ACTIVE, NULL));
	for (GStrv word = passive; *word; word++)
		XP_TRY(list_domain(&parser, *word, XP_DOMAIN_PASSIVE, NULL));
	XP_TRY(assign_images(&parser, images, passive));
	XP_TRY(list_private(&parser, options->private));

	const enum xp_domain_mode dom0 =
		count ? xp_lists_choose(lists, running).mode : XP_DOMAIN_ACTIVE;

	if (dom0 != XP_DOMAIN_ACTIVE)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "dom0 cannot be %s",
		                     dom0 == XP_DOMAIN_PRIVATE ? "private" : "passive"),
			"leave it out: it is always active, and --vmlinux gives its image");
	if (!options->quiet)
		say_who_is_unnamed(&parser);
	*out = XP_TAKE(lists);
	return NULL;
}

void xp_lists_drop(struct xp_lists **lists)
{
	if (!*lists)
		return;
	for (size_t i = 0; i < (*lists)->entries.count; i++) {
		g_free((char *)(*lists)->entries.items[i].word);
		g_free((*lists)->entries.items[i].name);
		g_free((char *)(*lists)->entries.items[i].image);
	}
	free((*lists)->entries.items);
	free(XP_TAKE(*lists));
}

typedef bool entry_test(const struct entry *entry, const struct xp_domain_info *domain);

static const struct entry *find(const struct xp_lists *lists, const struct xp_domain_info *domain,
                                entry_test *test)
{
	const struct entry *found = NULL;

	for (size_t i = 0; i < lists->entries.count; i++) {
		const struct entry *entry = &lists->entries.items[i];

		if (test(entry, domain) && (!found || (entry->image && entry->mode == found->mode)))
			found = entry;
	}
	return found;
}

static bool makes_private(const struct entry *entry, const struct xp_domain_info *domain)
{
	return entry->mode == XP_DOMAIN_PRIVATE && matches(entry, domain);
}

static bool gives_image(const struct entry *entry, const struct xp_domain_info *domain)
{
	return entry->image && matches_pattern(entry, domain);
}

static const struct entry *find_by_name(const struct xp_lists *lists,
                                        const struct xp_domain_info *domain)
{
	// A guest that starts later may have the name of one entry, and the UUID of another.
	const struct entry *by_uuid = find(lists, domain, has_uuid_of);
	const struct entry *entry = find(lists, domain, matches_name);

	return by_uuid && (by_uuid->image || by_uuid->mode != entry->mode) ? by_uuid : entry;
}

/** Whether xenstore has yet to give it a name, which may prove to be a private one. */
static bool lacks_name(const struct xp_domain_info *domain)
{
	XP_AUTO_FREE char *stand_in = xp_format("Domain-%u", domain->domid);

	return domain->domid && !strcmp(domain->name, stand_in);
}

struct xp_choice xp_lists_choose(const struct xp_lists *lists, const struct xp_domain_info *domain)
{
	if (find(lists, domain, makes_private))
		return (struct xp_choice){ .mode = XP_DOMAIN_PRIVATE };

	const struct entry *named = find_by_name(lists, domain);
	// Active patterns come first.
	const struct entry *pattern = find(lists, domain, matches_pattern);
	const struct entry *imaged =
		named && named->image ? named : find(lists, domain, gives_image);

	if (named ? named->mode == XP_DOMAIN_ACTIVE : !domain->domid)
		return (struct xp_choice){
			.mode = XP_DOMAIN_ACTIVE,
			.admits_agent = true,
			.is_by_name = named,
		};
	if (!named && ((!pattern && lists->any) || (lists->has_private && lacks_name(domain))))
		return (struct xp_choice){ .mode = XP_DOMAIN_UNLISTED };
	return (struct xp_choice){
		.mode = XP_DOMAIN_PASSIVE,
		.image = imaged ? imaged->image : NULL,
		.admits_agent = !named && pattern && pattern->mode == XP_DOMAIN_ACTIVE,
		.is_by_name = named,
	};
}
