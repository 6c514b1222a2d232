// SPDX-License-Identifier: GPL-3.0-or-later
// The kinds of value in the configuration. For config.c alone.
#pragma once

#include "lib/util/error.h"

struct xp_value_type {
	/** @text is not empty. An error gives its cause as a clause, and a remedy. */
	struct xp_error *(*parse)(const char *text, void *field);
	/** NULL if there is no value. The caller frees it. */
	char *(*show)(const void *field);
	bool is_string; // the field is a char * that it owns
	bool is_list;   // lines with its key add up
};

extern const struct xp_value_type xp_rate_value, xp_size_value, xp_age_value, xp_source_value,
	xp_domains_value, xp_uuids_value, xp_address_value, xp_url_value, xp_path_value,
	xp_word_value;

/** Whether what is sent to @url, which has been parsed, is encrypted or stays on this machine. */
bool xp_url_is_confidential(const char *url);
