// SPDX-License-Identifier: GPL-3.0-or-later
// Writes a minute's recording, which ends now, in which each guest has many distinct stacks.
// Usage: many_stacks FILE GUESTS STACKS
// build: build/libxenprof.a -lzstd -lunistring
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "lib/recording/writer.h"

#define MINUTE_NS (60 * XP_NS_PER_S)
#define DEPTH 12

static uint32_t string(struct xp_writer *writer, const char *text)
{
	return xp_writer_string(writer, text, strlen(text));
}

/** Each two bits of @number choose a frame. */
static uint32_t stack_of(struct xp_writer *writer, uint32_t number)
{
	uint32_t stack = 0;

	for (uint32_t level = 0; level < DEPTH; level++) {
		const uint32_t function = level * 4 + (number >> (DEPTH - 1 - level) * 2) % 4;
		XP_AUTO_FREE char *name = xp_format("function_%u", function);
		const struct xp_frame frame = { .address = 0x1000 + 16 * function,
			                        .image = string(writer, "/bin/busy"),
			                        .build_id = string(writer, "0123456789abcdef"),
			                        .symbol = string(writer, name),
			                        .layer = XENPROF_LAYER_USER };

		stack = xp_writer_stack(writer, stack, xp_writer_frame(writer, &frame));
	}
	return stack;
}

static void write_guest(struct xp_writer *writer, uint16_t domid, uint32_t stacks)
{
	XP_AUTO_FREE char *name = xp_format("guest%u", domid);
	const struct xp_domain_info domain = { .id = domid,
		                               .domid = domid,
		                               .mode = XP_DOMAIN_PASSIVE,
		                               .name = name,
		                               .uuid = { domid, domid >> 8 } };
	struct xp_site site = { .domain = domid, .weight = 1, .layer = XENPROF_LAYER_USER };

	xp_writer_domain(writer, &domain);
	for (uint32_t i = 0; i < stacks; i++) {
		site.stack = stack_of(writer, i);
		xp_writer_sample(writer, MINUTE_NS / stacks * i, 0, xp_writer_site(writer, &site));
	}
}

static struct xp_error *write_recording(const char *path, uint16_t guests, uint32_t stacks)
{
	const struct xp_session_info session = {
		.host = "crowded",
		.source = "timer",
		.start_unix_ns = time(NULL) * XP_NS_PER_S - MINUTE_NS,
		.nr_cpus = 1,
		.stacks = true,
		.nr_events = 1,
		.events = { { .name = "timer",
		              .period = XP_NS_PER_MS,
		              .period_ns = XP_NS_PER_MS } },
	};
	XP_AUTO(xp_writer) writer = NULL;

	XP_TRY(xp_writer_create(path, 0, &writer));
	xp_writer_session(writer, &session);
	for (uint16_t domid = 1; domid <= guests; domid++) {
		write_guest(writer, domid, stacks);
		XP_TRY(xp_writer_flush(writer));
	}
	return xp_writer_finish(writer);
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fprintf(stderr, "usage: %s FILE GUESTS STACKS\n", argv[0]);
		return 2;
	}
	return xp_error_report(
		write_recording(argv[1], strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10)));
}
