// SPDX-License-Identifier: GPL-3.0-or-later
// The fake host's domains, xenstore and clock.
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "coordinator/xen/sampler.h"
#include "lib/util/words.h"
#include "tests/unit/support/fake_host.h"

struct xp_fake_host xp_fake;
static GQueue events;
static int event_fd;
static bool has_refused;

static int compare_domids(const void *a, const void *b, void *unused)
{
	(void)unused;
	return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

int xp_fake_boot(void **state)
{
	(void)state;
	xp_fake = (struct xp_fake_host){
		.now_ns = 1000 * XP_NS_PER_S,
		.look_ns = XP_FAKE_LOOK_NS,
		.domains = g_tree_new_full(compare_domids, NULL, NULL, free),
		.keys = g_hash_table_new_full(g_str_hash, g_str_equal, free, free),
		.watches = g_ptr_array_new_with_free_func(free),
		.said = g_string_new(""),
	};
	event_fd = eventfd(0, EFD_NONBLOCK);
	has_refused = false;
	xp_test_write("kernel", "image", strlen("image"));
	xp_fake_create(0, "Domain-0", 0)->is_busy = false;
	return 0;
}

int xp_fake_halt(void **state)
{
	(void)state;
	assert_int_equal(xp_fake.nr_readers, 0);
	xp_fake_end_peers();
	g_tree_unref(xp_fake.domains);
	g_hash_table_unref(xp_fake.keys);
	g_ptr_array_unref(xp_fake.watches);
	g_string_free(xp_fake.said, true);
	g_queue_clear_full(&events, free);
	xp_close(&event_fd);
	return 0;
}

static void queue_event(const char *watch)
{
	char **event = xp_alloc(1, 2 * sizeof(char *) + strlen(watch) + 1);

	event[XS_WATCH_PATH] = memcpy(event + 2, watch, strlen(watch) + 1);
	event[XS_WATCH_TOKEN] = strchr(event[XS_WATCH_PATH], ' ') + 1;
	event[XS_WATCH_TOKEN][-1] = '\0';
	g_queue_push_tail(&events, event);
	eventfd_write(event_fd, 1);
}

void xp_fake_fire(const char *path)
{
	XP_AUTO_FREE char *prefix = xp_format("%s ", path);

	for (unsigned int i = 0; i < xp_fake.watches->len; i++)
		if (g_str_has_prefix(xp_fake.watches->pdata[i], prefix))
			queue_event(xp_fake.watches->pdata[i]);
}

static void fake_xp_store_write(struct xp_store *store, const char *path, const char *value)
{
	(void)store;
	if (value)
		g_hash_table_insert(xp_fake.keys, g_strdup(path), g_strdup(value));
	else
		g_hash_table_remove(xp_fake.keys, path);
	xp_fake_fire(path);
}

void xp_fake_write(uint16_t domid, const char *key, const char *value)
{
	XP_AUTO_FREE char *path = xp_format("/local/domain/%u/%s", domid, key);

	fake_xp_store_write(NULL, path, value);
}

const char *xp_fake_read(uint16_t domid, const char *key)
{
	XP_AUTO_FREE char *path = xp_format("/local/domain/%u/%s", domid, key);

	return g_hash_table_lookup(xp_fake.keys, path);
}

struct xp_fake_domain *xp_fake_domain(uint16_t domid)
{
	return g_tree_lookup(xp_fake.domains, GINT_TO_POINTER(domid));
}

static void set_kernel(const struct xp_fake_domain *domain, const char *kernel)
{
	XP_AUTO_FREE char *uuid = xp_uuid_text(domain->info.handle);
	XP_AUTO_FREE char *path = xp_format("/vm/%s/image/kernel", uuid);

	fake_xp_store_write(NULL, path, kernel);
}

struct xp_fake_domain *xp_fake_create(uint16_t domid, const char *name, uint32_t uuid)
{
	struct xp_fake_domain *domain = xp_alloc(1, sizeof(*domain));

	*domain = (struct xp_fake_domain){
		.info = { .domain = domid, .cpu_time = 1 },
		.is_busy = true,
		.serves = XENPROF_UNKNOWN,
	};
	memset(domain->info.handle, 0xee, sizeof(domain->info.handle));
	memcpy(domain->info.handle, &uuid, sizeof(uuid));
	g_tree_insert(xp_fake.domains, GINT_TO_POINTER(domid), domain);
	set_kernel(domain, "kernel");
	xp_fake_write(domid, "name", name);
	xp_fake_fire("@introduceDomain");
	return domain;
}

void xp_fake_destroy(uint16_t domid)
{
	set_kernel(xp_fake_domain(domid), NULL);
	xp_fake_write(domid, "name", NULL);
	xp_fake_write(domid, XENPROF_KEY_AGENT, NULL);
	xp_fake_write(domid, XENPROF_KEY_NOTICE, NULL);
	g_tree_remove(xp_fake.domains, GINT_TO_POINTER(domid));
	xp_fake_fire("@releaseDomain");
}

static struct xp_error *fake_xp_host_open(struct xp_host **out)
{
	*out = xp_alloc(1, sizeof(**out));
	**out = (struct xp_host){
		.version = xp_format("4.17"),
		.build_id = xp_format("1d"),
		.nr_cpus = 1,
		.max_cpus = 1,
	};
	return NULL;
}

static bool fake_xp_sampler_list_functions(const struct xp_host *host,
                                           struct xenprof_functions *out)
{
	(void)host;
	(void)out;
	return false;
}

static struct xp_error *fake_xp_host_symbols(const struct xp_host *host, struct xp_symtab **out)
{
	(void)host;
	*out = xp_symtab_new();
	xp_symtab_finish(*out);
	return NULL;
}

static int fake_xc_domain_getinfolist(xc_interface *xen, uint32_t first, unsigned int room,
                                      xc_domaininfo_t *infos)
{
	GTreeNode *node = g_tree_lower_bound(xp_fake.domains, GINT_TO_POINTER(first));
	unsigned int count = 0;

	(void)xen;
	for (; node && count < room; node = g_tree_node_next(node))
		infos[count++] = ((struct xp_fake_domain *)g_tree_node_value(node))->info;
	return count;
}

static void fake_xp_store_set_patience(struct xp_store *store, uint64_t ns)
{
	(void)store, (void)ns;
}

static bool fake_xp_store_is_late(struct xp_store *store)
{
	(void)store;
	return xp_fake.store_is_late;
}

static bool fake_xp_store_sync(struct xp_store *store)
{
	return !fake_xp_store_is_late(store);
}

static bool fake_xp_store_has_refused(const struct xp_store *store)
{
	(void)store;
	return has_refused;
}

static char *fake_xp_store_read(struct xp_store *store, const char *path)
{
	(void)store;
	has_refused |= xp_fake.store_is_late;
	char *value =
		xp_fake.store_is_late ? NULL : g_strdup(g_hash_table_lookup(xp_fake.keys, path));

	errno = xp_fake.store_is_late ? ETIMEDOUT : ENOENT;
	return value;
}

/** No guest has a device. */
static char **fake_xp_store_list(struct xp_store *store, const char *path, unsigned int *count)
{
	(void)store, (void)path;
	*count = 0;
	return NULL;
}

static void fake_xp_store_remove(struct xp_store *store, const char *path)
{
	fake_xp_store_write(store, path, NULL);
}

static void fake_xp_store_touch(struct xp_store *store, const char *path, uint32_t domid)
{
	(void)store, (void)path, (void)domid;
	xp_fake.notifications++;
}

static void fake_xp_store_unwatch(struct xp_store *store, const char *path, const char *token)
{
	XP_AUTO_FREE char *watch = xp_format("%s %s", path, token);
	unsigned int index;

	(void)store;
	if (g_ptr_array_find_with_equal_func(xp_fake.watches, watch, g_str_equal, &index))
		g_ptr_array_remove_index_fast(xp_fake.watches, index);
}

static void fake_xp_store_watch(struct xp_store *store, const char *path, const char *token)
{
	char *watch = xp_format("%s %s", path, token);

	fake_xp_store_unwatch(store, path, token);
	g_ptr_array_add(xp_fake.watches, watch);
	queue_event(watch);
}

static int fake_xp_store_fd(const struct xp_store *store)
{
	(void)store;
	return xp_fake.store_is_late ? -1 : event_fd;
}

static char **fake_xp_store_next_event(struct xp_store *store)
{
	(void)store;
	if (xp_fake.store_is_late)
		return NULL;
	for (unsigned int i = 0; has_refused && i < xp_fake.watches->len; i++)
		queue_event(xp_fake.watches->pdata[i]);
	has_refused = false;
	if (g_queue_is_empty(&events))
		eventfd_read(event_fd, &(eventfd_t){ 0 });
	return g_queue_pop_head(&events);
}

static uint64_t fake_xp_monotonic_ns(void)
{
	return xp_fake.now_ns;
}

void xp_fake_pass(uint64_t ns)
{
	for (uint64_t passed = 0; passed < ns; passed += XP_FAKE_STEP_NS) {
		xp_fake.now_ns += XP_FAKE_STEP_NS;
		xp_fake_take_samples();
		if (xp_fake.started_ns && xp_fake.script)
			xp_fake.script((xp_fake.now_ns - xp_fake.started_ns) / XP_NS_PER_MS);
	}
}

static int fake_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                      const sigset_t *mask)
{
	(void)mask;
	xp_fake_run_peers();
	const int ready = poll(fds, count, 0);

	if (!ready && (timeout->tv_sec || timeout->tv_nsec))
		xp_fake_pass(XP_FAKE_STEP_NS);
	return ready;
}

XP_REPLACE(ppoll);
XP_REPLACE(xc_domain_getinfolist);
XP_REPLACE(xp_host_open);
XP_REPLACE(xp_host_symbols);
XP_REPLACE(xp_sampler_list_functions);
XP_REPLACE(xp_monotonic_ns);
XP_REPLACE(xp_store_fd);
XP_REPLACE(xp_store_has_refused);
XP_REPLACE(xp_store_is_late);
XP_REPLACE(xp_store_list);
XP_REPLACE(xp_store_next_event);
XP_REPLACE(xp_store_read);
XP_REPLACE(xp_store_remove);
XP_REPLACE(xp_store_set_patience);
XP_REPLACE(xp_store_sync);
XP_REPLACE(xp_store_touch);
XP_REPLACE(xp_store_unwatch);
XP_REPLACE(xp_store_watch);
XP_REPLACE(xp_store_write);
