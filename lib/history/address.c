// SPDX-License-Identifier: GPL-3.0-or-later
// An address to listen on. Names are not looked up, as they may not resolve yet at boot.
#include "lib/history/address.h"

#include <arpa/inet.h>
#include <glib.h>
#include <string.h>

static bool parse_host(const char *host, uint16_t port, union xp_address *out)
{
	if (!g_ascii_strcasecmp(host, "localhost"))
		host = "127.0.0.1";
	out->v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	if (inet_pton(AF_INET, host, &out->v4.sin_addr) == 1)
		return true;
	out->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
	return inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
}

bool xp_address_parse(const char *text, union xp_address *out)
{
	g_autofree char *copy = g_strdup(text);
	char *host = copy, *colon = strrchr(copy, ':');
	guint64 port = XP_METRICS_PORT;

	if (!g_ascii_strcasecmp(text, "off")) {
		*out = (union xp_address){ .v6.sin6_family = AF_UNSPEC };
		return true;
	}
	if (g_ascii_string_to_unsigned(text, 10, 1, UINT16_MAX, &port, NULL))
		return parse_host("localhost", port, out);
	// An address of IPv6 has a port only after its brackets.
	if (colon && (colon == strchr(copy, ':') || colon[-1] == ']')) {
		*colon = '\0';
		if (!g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &port, NULL))
			return false;
	}
	if (*host == '[' && g_str_has_suffix(host, "]"))
		*strrchr(++host, ']') = '\0';
	return parse_host(host, port, out);
}

char *xp_address_text(const union xp_address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET)
		return xp_format("%s:%u",
		                 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
		                 ntohs(address->v4.sin_port));
	if (address->any.sa_family == AF_INET6)
		return xp_format("[%s]:%u",
		                 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
		                 ntohs(address->v6.sin6_port));
	return xp_format("off");
}

bool xp_address_is_loopback(const union xp_address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}
