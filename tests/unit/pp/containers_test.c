// SPDX-License-Identifier: GPL-3.0-or-later
// Containers, by the cgroups that their runtimes make.
#include <glib.h>
#include <string.h>

#include "lib/symbolize/containers.h"
#include "tests/unit/support/images.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "kubepods-burstable-pod39f81d56_39d4_46d3_af80_826d97966a5a.slice"

static const struct {
	const char *cgroup, *container;
} cases[] = {
	{ "/docker/" ID, ID },
	{ "/system.slice/docker-" ID ".scope", ID },
	{ "/system.slice/docker-" ID ".scope/init.scope", ID },
	{ "/kubepods/burstable/pod39f81d56-39d4-46d3-af80-826d97966a5a/" ID, ID },
	{ "/kubepods.slice/kubepods-burstable.slice/" POD "/cri-containerd-" ID ".scope", ID },
	{ "/kubepods.slice/kubepods-burstable.slice/" POD "/crio-" ID ".scope/container", ID },
	{ "/system.slice/containerd.service/" POD ":cri-containerd:" ID, ID },
	{ "/machine.slice/libpod-" ID ".scope/container", ID },
	{ "/libpod_parent/libpod-" ID, ID },
	{ "/system.slice/web.service/libpod-payload-" ID, ID },
	{ "/lxc.payload.mail/system.slice/cron.service", "mail" },
	{ "/lxc.payload/mail", "mail" },
	{ "/lxc/101/ns/init.scope", "101" },
	{ "/lxc.payload.outer/system.slice/docker-" ID ".scope", ID },
	{ "/machine.slice/systemd-nspawn@build.service/payload", "build" },
	{ "/machine.slice/machine-my\\x2dbox.scope/payload", "my-box" },
	{ "/machine.slice/libpod-conmon-" ID ".scope", NULL },
	{ "/kubepods.slice/" POD "/crio-conmon-" ID ".scope", NULL },
	{ "/lxc.monitor.mail", NULL },
	{ "/system.slice/docker.service", NULL },
	{ "/system.slice/docker-cleanup.scope", NULL },
	{ "/docker/" ID "0", NULL },
	{ "/lxc", NULL },
	{ "/", NULL },
	{ "", NULL },
};

static void each_runtime_is_understood(void **state)
{
	(void)state;
	for (size_t i = 0; i < XP_COUNT(cases); i++) {
		XP_AUTO_FREE char *container = xp_container_of(cases[i].cgroup);

		assert_string_equal(container ?: "(none)", cases[i].container ?: "(none)");
	}
}

static void a_damaged_path_gives_a_part_of_itself_or_nothing(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (int round = 0; round < 5000; round++) {
		g_autofree char *path = g_strdup(cases[round % (XP_COUNT(cases) - 1)].cgroup);

		path[g_rand_int_range(random, 0, (int)strlen(path))] = "/:.-a"[round % 6];
		XP_AUTO_FREE char *container = xp_container_of(path);

		assert_true(!container ||
		            (*container && (strstr(path, container) || strstr(path, "\\x2d"))));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtime_is_understood),
		cmocka_unit_test(a_damaged_path_gives_a_part_of_itself_or_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
