// SPDX-License-Identifier: GPL-3.0-or-later
// Opening images once each, and searching for the one that has a frame's build-id.
#include "lib/symbolize/image_set.h"

#include <glib.h>

#include "lib/sandbox/fs.h"
#include "lib/util/words.h"

struct xp_image_set {
	GStrv roots;
	const char *const *layers;
	GPtrArray *directories;
	char *(*fetch)(const char *build_id);
	XP_ARRAY(struct xp_image *) open;
	GHashTable *found;   // from a search's key to its image, or to NULL
	GHashTable *fetched; // the build-ids that were asked for
	size_t nr_other_builds;
	char *other_build;
};

/** What one search is for. */
struct wanted {
	const char *path; // or NULL, if it is no absolute one
	const char *name, *build_id;
	bool is_local;
	char *other_build; // a file that has its path in a root
};

static bool is_directory(const char *path)
{
	struct stat status;

	return !xp_fs_stat(path, &status) && S_ISDIR(status.st_mode);
}

char **xp_split_roots(const char *root)
{
	// Its name may hold a comma.
	if (root && (!*root || is_directory(root)))
		return g_strdupv((char *[]){ (char *)root, NULL });
	return xp_list_split(root);
}

struct xp_error *xp_image_set_create(const struct xp_image_search *search,
                                     struct xp_image_set **out)
{
	static const char *const no_layers[] = { NULL };
	g_auto(GStrv) roots = xp_split_roots(search->root);
	g_auto(GStrv) directories = xp_list_split(search->directories);

	for (char **root = roots; *root; root++)
		if (!is_directory(*root))
			return xp_error_remedy(
				xp_error_new(XP_ERR_NOT_FOUND, "%s is not a directory", *root),
				"give the directory where the domain's disk is mounted, or that "
				"holds a copy of its files");
	*out = xp_alloc(1, sizeof(**out));
	**out = (struct xp_image_set){
		.roots = XP_TAKE(roots),
		.layers = search->layers ?: no_layers,
		.directories = g_ptr_array_new_with_free_func(g_free),
		.fetch = search->fetch,
		.found = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		.fetched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	for (char **directory = directories; *directory; directory++)
		xp_image_set_add_directory(*out, *directory);
	return NULL;
}

bool xp_image_set_add_directory(struct xp_image_set *images, const char *path)
{
	if (!is_directory(path))
		return false;
	g_ptr_array_add(images->directories, g_strdup(path));
	return true;
}

void xp_image_set_drop(struct xp_image_set **images)
{
	if (!*images)
		return;
	for (size_t i = 0; i < (*images)->open.count; i++)
		xp_image_drop(&(*images)->open.items[i]);
	g_strfreev((*images)->roots);
	g_ptr_array_unref((*images)->directories);
	g_hash_table_destroy((*images)->fetched);
	free((*images)->other_build);
	g_hash_table_destroy((*images)->found);
	free((*images)->open.items);
	free(XP_TAKE(*images));
}

struct xp_image *xp_image_set_at(const struct xp_image_set *images, size_t index)
{
	return index < images->open.count ? images->open.items[index] : NULL;
}

struct xp_error *xp_image_set_open(struct xp_image_set *images, const char *path,
                                   struct xp_image **out)
{
	for (size_t i = 0; i < images->open.count; i++) {
		*out = images->open.items[i];
		if (!strcmp(xp_image_path(*out), path))
			return NULL;
	}
	XP_TRY(xp_image_open(path, out));
	XP_PUSH(&images->open, *out);
	for (char **root = images->roots; *root; root++)
		xp_image_find_debug_file_below(*out, *root, path);
	xp_image_find_debug_file(*out, "");
	return NULL;
}

/** A guest must not get us to parse a file whose bytes it controls, such as its own disk. */
static bool is_system_path(const char *path)
{
	static const char *const places[] = { "/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/" };

	for (size_t i = 0; i < XP_COUNT(places); i++)
		if (g_str_has_prefix(path, places[i]))
			return true;
	return false;
}

/** Takes @path, which may be NULL. */
static struct xp_image *try_file(struct xp_image_set *images, char *path,
                                 const struct wanted *wanted, char **other_build)
{
	XP_AUTO_FREE char *owned = path;
	XP_AUTO(xp_image) image = NULL;
	XP_AUTO(xp_error) error = path ? xp_image_open(path, &image) : NULL;

	if (image && !strcmp(xp_image_build_id(image), wanted->build_id))
		return XP_PUSH(&images->open, XP_TAKE(image));
	if (image && other_build && !*other_build)
		*other_build = XP_TAKE(owned);
	return NULL;
}

/** By @path in each of @roots. */
static struct xp_image *try_roots(struct xp_image_set *images, const char *const *roots,
                                  const char *path, const struct wanted *wanted, char **other_build)
{
	struct xp_image *image = NULL;

	for (; path && !image && *roots; roots++)
		image = try_file(images, xp_fs_resolve_below(*roots, path), wanted, other_build);
	return image;
}

static struct xp_image *find_open(const struct xp_image_set *images, const struct wanted *wanted,
                                  bool (*is_fit)(const struct xp_image *image))
{
	for (size_t i = 0; i < images->open.count; i++) {
		struct xp_image *image = images->open.items[i];

		if (!strcmp(xp_image_build_id(image), wanted->build_id) &&
		    (!is_fit || is_fit(image)))
			return image;
	}
	return NULL;
}

/** The file that ran. Only that has its code, and the names of its stubs. */
static struct xp_image *find_program(struct xp_image_set *images, struct wanted *wanted)
{
	const char *path = wanted->path;
	struct xp_image *image = find_open(images, wanted, xp_image_has_code)
	                                 ?: try_roots(images, (const char *const *)images->roots,
	                                              path, wanted, &wanted->other_build);

	for (guint i = 0; !image && i < images->directories->len; i++)
		image = try_file(
			images,
			xp_format("%s/%s", (char *)images->directories->pdata[i], wanted->name),
			wanted, NULL);
	if (!image && path && (wanted->is_local || is_system_path(path)))
		image = try_file(images, xp_format("%s", path), wanted, NULL);
	return image ?: try_roots(images, images->layers, path, wanted, NULL);
}

static void add_debug_file(struct xp_image_set *images, struct xp_image *image,
                           const struct wanted *wanted)
{
	const struct xp_image *given = find_open(images, wanted, xp_image_has_full_symbols);

	if (given && !xp_image_has_full_symbols(image))
		xp_image_use_debug_file(image, xp_image_path(given));
	for (char **root = images->roots; *root; root++)
		xp_image_find_debug_file_below(image, *root, wanted->path ?: "/");
	xp_image_find_debug_file(image, "");
}

static struct xp_image *find_debug_file(struct xp_image_set *images, const struct wanted *wanted)
{
	XP_AUTO_FREE char *path = xp_debug_file_path(wanted->build_id);

	return find_open(images, wanted, NULL)
	               ?: try_roots(images, (const char *const *)images->roots, path, wanted, NULL)
	                          ?: try_file(images, XP_TAKE(path), wanted, NULL);
}

/** Give @image, which may be NULL, its debug file. One missing file does not cost the report. */
static struct xp_image *fetch(struct xp_image_set *images, struct xp_image *image,
                              const struct wanted *wanted)
{
	if (!g_hash_table_add(images->fetched, g_strdup(wanted->build_id)))
		return image;
	XP_AUTO_FREE char *path = images->fetch(wanted->build_id);

	if (image && path)
		xp_image_use_debug_file(image, path);
	return image ?: try_file(images, XP_TAKE(path), wanted, NULL);
}

static struct xp_image *search(struct xp_image_set *images, const char *path, const char *build_id,
                               bool is_local)
{
	struct wanted wanted = { .path = *path == '/' && !strstr(path, "/../") ? path : NULL,
		                 .name = basename(path),
		                 .build_id = build_id,
		                 .is_local = is_local };

	if (strlen(build_id) < 4 || build_id[strspn(build_id, "0123456789abcdef")])
		return NULL;
	struct xp_image *image = find_program(images, &wanted);

	if (image)
		add_debug_file(images, image, &wanted);
	else
		image = find_debug_file(images, &wanted);
	if (images->fetch && !(image && xp_image_has_full_symbols(image)))
		image = fetch(images, image, &wanted);
	if (!image && wanted.other_build && !images->nr_other_builds++)
		images->other_build = XP_TAKE(wanted.other_build);
	free(wanted.other_build);
	return image;
}

size_t xp_image_set_other_builds(const struct xp_image_set *images, const char **path)
{
	*path = images->other_build;
	return images->nr_other_builds;
}

struct xp_image *xp_image_set_find(struct xp_image_set *images,
                                   const struct xp_recording *recording,
                                   const struct xp_frame *frame, bool is_local)
{
	const uint64_t key =
		(uint64_t)frame->image << 33 | (uint64_t)frame->build_id << 1 | is_local;
	void *image;

	if (!g_hash_table_lookup_extended(images->found, &key, NULL, &image)) {
		image = search(images, xp_string_at(recording, frame->image),
		               xp_string_at(recording, frame->build_id), is_local);
		g_hash_table_insert(images->found, g_memdup2(&key, sizeof(key)), image);
	}
	return image;
}
