// SPDX-License-Identifier: GPL-3.0-or-later
// The configuration of `xenprof serve`: lines of KEY = VALUE. docs/serve.md lists the keys.
#pragma once

#include <stdio.h>

#include "lib/history/address.h"
#include "lib/util/error.h"

#define XP_CONFIG_PATH "/etc/xenprof/serve.conf"

enum xp_store_kind {
	XP_PYROSCOPE,
	XP_OTLP,
	XP_NR_STORES
};

extern const char *const xp_store_names[XP_NR_STORES];

struct xp_store_config {
	char *url; // with no slash at its end
	char *token_file, *user, *tenant;
};

/** A string that was not given is NULL. */
struct xp_config {
	uint64_t hz, max_bytes, max_age_ns;
	char *source;
	char *active, *passive, *private;
	union xp_address listen;
	struct xp_store_config stores[XP_NR_STORES];
	char *ca_file;
};

/** With a NULL @path it is XP_CONFIG_PATH, which need not exist. */
XP_RESULT xp_config_read(const char *path, struct xp_config **out);
/** Messages call the text @name. */
XP_RESULT xp_config_parse(const char *name, const char *text, size_t size, struct xp_config **out);
void xp_config_drop(struct xp_config **config);

/** Print each setting that has a value. */
void xp_config_print(const struct xp_config *config, FILE *out);
