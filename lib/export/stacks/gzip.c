// SPDX-License-Identifier: GPL-3.0-or-later
// Compressing a stream of small pieces as gzip. zlib is faster on batches.
#include "lib/export/stacks/gzip.h"

#include <zlib.h>

#define BATCH_BYTES 16384
#define GZIP_WINDOW_BITS (MAX_WBITS + 16) // 16 asks for gzip's header
#define MEMORY_LEVEL 8                    // zlib's default

struct xp_gzip {
	FILE *out;
	z_stream stream;
	XP_ARRAY(uint8_t) batch;
};

struct xp_gzip *xp_gzip_new(FILE *out)
{
	struct xp_gzip *gzip = xp_alloc(1, sizeof(*gzip));

	gzip->out = out;
	// It can fail only for lack of memory.
	if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	return gzip;
}

static void compress_batch(struct xp_gzip *gzip, int flush)
{
	uint8_t compressed[BATCH_BYTES];

	gzip->stream.next_in = gzip->batch.items;
	gzip->stream.avail_in = gzip->batch.count;
	do {
		gzip->stream.next_out = compressed;
		gzip->stream.avail_out = sizeof(compressed);
		deflate(&gzip->stream, flush);
		fwrite(compressed, 1, sizeof(compressed) - gzip->stream.avail_out, gzip->out);
	} while (!gzip->stream.avail_out);
	gzip->batch.count = 0;
}

uint8_t *xp_gzip_reserve(struct xp_gzip *gzip, size_t size)
{
	XP_RESERVE(&gzip->batch, size);
	return gzip->batch.items + gzip->batch.count;
}

void xp_gzip_commit(struct xp_gzip *gzip, size_t size)
{
	gzip->batch.count += size;
	if (gzip->batch.count >= BATCH_BYTES)
		compress_batch(gzip, Z_NO_FLUSH);
}

size_t xp_gzip_size(const struct xp_gzip *gzip)
{
	return gzip->stream.total_in + gzip->batch.count;
}

void xp_gzip_drop(struct xp_gzip **gzip)
{
	if (!*gzip)
		return;
	compress_batch(*gzip, Z_FINISH);
	deflateEnd(&(*gzip)->stream);
	free((*gzip)->batch.items);
	free(XP_TAKE(*gzip));
}
