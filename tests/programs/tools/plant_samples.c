// SPDX-License-Identifier: GPL-3.0-or-later
// plant_samples RECORDING PROGRAM: record exactly the samples that standard input lists.
// A line is a count, and then a stack of hexadecimal addresses, outermost first. 0 is in a library.
// build: build/libxenprof.a -l:libbfd.a -l:libsframe.a -liberty -larchive -ldw -lelf -lzstd -llz4 -llzma -lbz2 -lz -lunistring -lm
#include <stdio.h>
#include <string.h>

#include "lib/image/image.h"
#include "lib/recording/writer.h"

static uint32_t string(struct xp_writer *writer, const char *text)
{
	return xp_writer_string(writer, text, strlen(text));
}

static uint32_t frame_at(struct xp_writer *writer, struct xp_image *image, uint64_t address)
{
	struct xp_frame frame = { .address = address,
		                  .image = string(writer,
		                                  address ? xp_image_path(image) : "/lib/libc.so"),
		                  .layer = XENPROF_LAYER_USER };
	struct xp_symbol symbol;

	if (address && xp_image_lookup(image, address, &symbol)) {
		frame.build_id = string(writer, xp_image_build_id(image));
		frame.symbol = string(writer, symbol.name);
		frame.offset = address - symbol.address;
	}
	return xp_writer_frame(writer, &frame);
}

static struct xp_error *plant(const char *path, const char *program)
{
	const struct xp_session_info session = {
		.source = "timer",
		.start_ns = xp_monotonic_ns(),
		.stacks = true,
		.nr_events = 1,
		.events = { { .name = "timer", .period = 1000, .period_ns = 1000 } },
	};
	struct xp_totals totals = { .time_ns = session.start_ns + 1 };
	XP_AUTO(xp_writer) writer = NULL;
	XP_AUTO(xp_image) image = NULL;
	char line[BUFSIZ];

	XP_TRY(xp_image_open(program, &image));
	XP_TRY(xp_writer_create(path, 0, &writer));
	xp_writer_session(writer, &session);
	xp_writer_domain(writer, &(struct xp_domain_info){ .id = 1, .mode = XP_DOMAIN_ACTIVE });
	for (char *rest; fgets(line, sizeof(line), stdin);) {
		struct xp_site site = { .domain = 1, .weight = 1, .layer = XENPROF_LAYER_USER };
		uint64_t count = strtoull(line, &rest, 10);

		while (*rest == ' ')
			site.stack = xp_writer_stack(
				writer, site.stack,
				frame_at(writer, image, strtoull(rest + 1, &rest, 16)));
		for (totals.taken += count; count; count--)
			xp_writer_sample(writer, session.start_ns, 0,
			                 xp_writer_site(writer, &site));
	}
	xp_writer_progress(writer, &totals, NULL, 0);
	return xp_writer_finish(writer);
}

int main(int argc, char **argv)
{
	return argc == 3 ? xp_error_report(plant(argv[1], argv[2])) : EXIT_FAILURE;
}
