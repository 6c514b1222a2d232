// SPDX-License-Identifier: GPL-3.0-or-later
// An address to listen on, as users write it.
#pragma once

#include <netinet/in.h>

#include "lib/util/base.h"

#define XP_METRICS_PORT 9736

union xp_address {
	struct sockaddr any; // AF_UNSPEC for none
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/** off, PORT, ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT. Without an address it is loopback. */
bool xp_address_parse(const char *text, union xp_address *out);
/** The caller frees it. */
char *xp_address_text(const union xp_address *address);
bool xp_address_is_loopback(const union xp_address *address);
