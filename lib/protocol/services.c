// SPDX-License-Identifier: GPL-3.0-or-later
// The programs of dom0 that work for any guest.
#include "lib/protocol/services.h"

#include <string.h>

uint16_t xp_service_named(const char *name)
{
	static const struct {
		const char *name;
		uint16_t serves;
	} services[] = {
		{ "xenstored", XENPROF_SERVES_STORE },
		{ "oxenstored", XENPROF_SERVES_STORE },
		{ "xenconsoled", XENPROF_SERVES_CONSOLE },
		{ "xl", XENPROF_SERVES_ONE_TARGET },
		{ "libxl-save-help", XENPROF_SERVES_ONE_TARGET },
		{ "xenguest", XENPROF_SERVES_ONE_TARGET },
		{ "libvirtd", XENPROF_SERVES_ANY_TARGET },
		{ "virtxend", XENPROF_SERVES_ANY_TARGET },
		{ "xenopsd-xc", XENPROF_SERVES_ANY_TARGET },
	};

	for (size_t i = 0; i < XP_COUNT(services); i++)
		if (!strcmp(name, services[i].name))
			return services[i].serves;
	return XENPROF_UNKNOWN;
}
