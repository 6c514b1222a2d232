// SPDX-License-Identifier: GPL-3.0-or-later
// Small recordings for tests to fill in.
#include "tests/unit/support/recordings.h"

#include <libgen.h>
#include <unistd.h>

int xp_test_make_path(void **path)
{
	g_autofree char *directory = g_dir_make_tmp("xenprof-XXXXXX", NULL);

	*path = xp_format("%s/recording", directory);
	return !directory;
}

int xp_test_remove_path(void **path)
{
	XP_AUTO_FREE char *file = *path;

	unlink(file);
	return rmdir(dirname(file));
}

struct xp_writer *xp_test_writer(const char *path, uint64_t max_bytes)
{
	static const char *const names[] = { "", "Xen", "guest", "other" };
	const struct xp_session_info session = {
		.source = "timer",
		.nr_cpus = 1,
		.nr_events = 1,
		.events = { { "time", XP_NS_PER_MS, XP_NS_PER_MS } },
	};
	struct xp_writer *writer;

	assert_null(xp_writer_create(path, max_bytes, &writer));
	xp_writer_session(writer, &session);
	for (uint32_t id = XP_TEST_HOST; id <= XP_TEST_OTHER; id++) {
		const struct xp_domain_info domain = {
			.id = id,
			.domid = id,
			.mode = id == XP_TEST_HOST ? XP_DOMAIN_HOST : XP_DOMAIN_PASSIVE,
			.name = names[id],
		};

		xp_writer_domain(writer, &domain);
	}
	return writer;
}

uint32_t xp_test_stack(struct xp_writer *writer, uint32_t layer, const char *symbol,
                       uint32_t callers)
{
	const struct xp_frame frame = { .symbol = xp_writer_string(writer, symbol, strlen(symbol)),
		                        .layer = layer };

	return xp_writer_stack(writer, callers, xp_writer_frame(writer, &frame));
}
