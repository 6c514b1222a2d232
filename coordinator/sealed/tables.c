// SPDX-License-Identifier: GPL-3.0-or-later
// The large tables that workers have in common. A worker that lies about a key gains nothing: each
// compares a table with its own bytes, and keeps those if they differ.
#include "coordinator/sealed/tables.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Each takes a descriptor, and the guests' workers need most of those.
#define MAX_TABLES XP_MIN(1024, getdtablesize() / 4)

struct table {
	struct xp_table_key key;
	int fd;
	unsigned int users;
};

struct xp_tables {
	GMutex lock;
	GPtrArray *all;
};

struct xp_table_user {
	struct xp_tables *tables;
	struct table *held[XP_MAX_TABLES_PER_GUEST];
	size_t count;
	uint64_t bytes; // that it has asked for. A draft that is given up may still be mapped
	struct table draft;
};

struct xp_tables *xp_tables_new(void)
{
	struct xp_tables *tables = xp_alloc(1, sizeof(*tables));

	g_mutex_init(&tables->lock);
	tables->all = g_ptr_array_new_with_free_func(free);
	return tables;
}

void xp_tables_drop(struct xp_tables **tables)
{
	if (!*tables)
		return;
	g_ptr_array_unref((*tables)->all);
	g_mutex_clear(&(*tables)->lock);
	free(XP_TAKE(*tables));
}

struct xp_table_user *xp_table_user_new(struct xp_tables *tables)
{
	struct xp_table_user *user = xp_alloc(1, sizeof(*user));

	*user = (struct xp_table_user){ .tables = tables, .draft.fd = -1 };
	return user;
}

void xp_table_user_drop(struct xp_table_user **pointer)
{
	struct xp_table_user *user = XP_TAKE(*pointer);

	if (!user)
		return;
	g_mutex_lock(&user->tables->lock);
	for (size_t i = 0; i < user->count; i++) {
		if (--user->held[i]->users)
			continue;
		close(user->held[i]->fd);
		g_ptr_array_remove_fast(user->tables->all, user->held[i]);
	}
	g_mutex_unlock(&user->tables->lock);
	xp_close(&user->draft.fd);
	free(user);
}

/** Hold the table with the draft's key. If there is none, a draft that @is_sealed becomes it. */
static int hold(struct xp_table_user *user, bool is_sealed)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&user->tables->lock);
	GPtrArray *all = user->tables->all;
	struct table *table = NULL;

	for (unsigned int i = 0; !table && i < all->len; i++)
		if (!memcmp(&((struct table *)all->pdata[i])->key, &user->draft.key,
		            sizeof(table->key)))
			table = all->pdata[i];
	if (!table && is_sealed && (int)all->len < MAX_TABLES) {
		table = xp_alloc(1, sizeof(*table));
		*table = user->draft;
		user->draft.fd = -1;
		g_ptr_array_add(all, table);
	}
	if (!table)
		return -1;
	table->users++;
	user->held[user->count++] = table;
	return table->fd;
}

int xp_table_find(struct xp_table_user *user, const struct xp_table_key *key, bool *is_draft)
{
	*is_draft = false;
	xp_close(&user->draft.fd);
	if (user->count == XP_MAX_TABLES_PER_GUEST || !key->size ||
	    key->size > XP_MAX_TABLE_BYTES_PER_GUEST - user->bytes)
		return -1;
	user->bytes += key->size;
	user->draft.key = *key;
	const int fd = hold(user, false);

	if (fd >= 0)
		return fd;
	*is_draft = true;
	user->draft.fd = memfd_create("xenprof-table", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (user->draft.fd >= 0 &&
	    (ftruncate(user->draft.fd, (off_t)key->size) ||
	     fcntl(user->draft.fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK)))
		xp_close(&user->draft.fd);
	return user->draft.fd;
}

int xp_table_publish(struct xp_table_user *user)
{
	// Sealing fails while the worker has a mapping through which it could write.
	const int fd = fcntl(user->draft.fd, F_ADD_SEALS, F_SEAL_WRITE) ? -1 : hold(user, true);

	xp_close(&user->draft.fd);
	return fd;
}
