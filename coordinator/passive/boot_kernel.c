// SPDX-License-Identifier: GPL-3.0-or-later
// The file that the toolstack booted a guest from.
#include "coordinator/passive/boot_kernel.h"

#include <json-c/json.h>

#include "lib/util/words.h"

char *xp_boot_kernel(const struct xp_host *host, uint32_t domid, const xen_domain_handle_t handle)
{
	XP_AUTO_FREE char *uuid = xp_uuid_text(handle);
	XP_AUTO_FREE char *path =
		xp_format("/var/lib/xen/userdata-d.%u.%s.libxl-json", domid, uuid);
	json_object *config = json_object_from_file(path), *kernel;
	char *found = config && !json_pointer_get(config, "/b_info/kernel", &kernel)
	                      ? xp_format("%s", json_object_get_string(kernel))
	                      : NULL;

	json_object_put(config);
	return found ?: xp_host_read(host, "/vm/%s/image/kernel", uuid);
}
