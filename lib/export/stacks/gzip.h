// SPDX-License-Identifier: GPL-3.0-or-later
// Compressing a stream of small pieces as gzip.
#pragma once

#include <stdio.h>

#include "lib/util/base.h"

struct xp_gzip;

/** The caller checks @out for errors. */
struct xp_gzip *xp_gzip_new(FILE *out);
/** Room for at most @size bytes. Then xp_gzip_commit() says how many were put there. */
uint8_t *xp_gzip_reserve(struct xp_gzip *gzip, size_t size);
void xp_gzip_commit(struct xp_gzip *gzip, size_t size);
/** Of all that was committed, before compression. */
size_t xp_gzip_size(const struct xp_gzip *gzip);
/** Write the rest, and release *@gzip. */
void xp_gzip_drop(struct xp_gzip **gzip);
