// SPDX-License-Identifier: GPL-3.0-or-later
// A process in a container has its paths from the container's root, which is on no disk. Each of
// its files is in one of the layers that its runtime keeps.
#include "pp/cli/roots.h"

#include <glib.h>

#include "lib/sandbox/fs.h"
#include "lib/symbolize/image_set.h"

#define SNAPSHOTS "/io.containerd.snapshotter.v1.overlayfs/snapshots"

static const struct {
	const char *store, *files; // each layer is a directory in the store, with its files in that
} runtimes[] = {
	{ .store = "/var/lib/docker/overlay2", .files = "diff" },
	{ .store = "/var/lib/containers/storage/overlay", .files = "diff" },
	{ .store = "/var/lib/containerd" SNAPSHOTS, .files = "fs" },
	{ .store = "/var/lib/rancher/k3s/agent/containerd" SNAPSHOTS, .files = "fs" },
};

static void add_layers(GPtrArray *layers, const char *root)
{
	for (size_t i = 0; i < XP_COUNT(runtimes); i++) {
		XP_AUTO_FREE char *store = xp_fs_resolve_below(root, runtimes[i].store);
		g_autoptr(GDir) directory = store ? g_dir_open(store, 0, NULL) : NULL;

		for (const char *name; directory && (name = g_dir_read_name(directory));) {
			XP_AUTO_FREE char *files =
				xp_format("%s/%s/%s", runtimes[i].store, name, runtimes[i].files);
			char *layer = xp_fs_resolve_below(root, files);

			if (layer)
				g_ptr_array_add(layers, layer);
		}
	}
}

const char *const *xp_container_layers(const char *roots)
{
	static GPtrArray *layers;

	if (!layers) {
		g_auto(GStrv) directories = xp_split_roots(roots);

		layers = g_ptr_array_new();
		for (char **root = directories; *root; root++)
			add_layers(layers, *root);
		g_ptr_array_add(layers, NULL);
	}
	return (const char *const *)layers->pdata;
}
