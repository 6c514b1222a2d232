// SPDX-License-Identifier: GPL-3.0-or-later
// Looking up layouts with libbpf, which checks the sizes of records but not what they refer to.
#include "lib/linux/btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

#define MAX_STRUCT_BYTES (1 << 20)
#define MAX_NESTING 8
#define MAX_MEMBERS_SEARCHED 65536 // anonymous members may contain each other

struct named_type {
	const char *name;
	uint32_t id;
};

struct xp_btf {
	struct btf *types;
	// libbpf's own search by name passes over every function too, for each name.
	XP_ARRAY(struct named_type) named;
	XP_ARRAY(uint8_t) hashes; // of those names
	uint64_t per_cpu_start;
};

struct member {
	uint32_t type;
	uint64_t offset;
};

struct search {
	const struct btf *types;
	const char *name;
	size_t length, members_left;
};

static uint8_t hash_name(const char *name)
{
	const size_t length = strnlen(name, UINT8_MAX);

	return length ? name[0] * 7 + name[length - 1] * 19 + length : 0;
}

struct xp_btf *xp_btf_new(const void *bytes, size_t size)
{
	libbpf_set_print(NULL);
	struct btf *types = size <= UINT32_MAX ? btf__new(bytes, size) : NULL;

	if (!types)
		return NULL;
	struct xp_btf *btf = xp_alloc(1, sizeof(*btf));

	btf->types = types;
	btf__set_pointer_size(types, sizeof(uint64_t));
	for (uint32_t id = 1, count = btf__type_cnt(types); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(types, id);

		if (!btf_is_composite(type) && !btf_is_enum(type) && !btf_is_datasec(type))
			continue;
		const char *name = btf__name_by_offset(types, type->name_off);

		if (!name || (!*name && !btf_is_enum(type)))
			continue;
		XP_PUSH(&btf->named, (struct named_type){ .name = name, .id = id });
		XP_PUSH(&btf->hashes, hash_name(name));
	}
	return btf;
}

void xp_btf_drop(struct xp_btf **btf)
{
	if (!*btf)
		return;
	btf__free((*btf)->types);
	free((*btf)->named.items);
	free((*btf)->hashes.items);
	free(XP_TAKE(*btf));
}

/** The next type from *@next on that is called @name, or 0. Several may be. */
static uint32_t next_named(const struct xp_btf *btf, const char *name, size_t *next)
{
	const uint8_t hash = hash_name(name);

	while (btf && *next < btf->named.count) {
		const uint8_t *found =
			memchr(btf->hashes.items + *next, hash, btf->hashes.count - *next);

		if (!found)
			break;
		*next = found - btf->hashes.items;
		const struct named_type *type = &btf->named.items[(*next)++];

		if (!strcmp(type->name, name))
			return type->id;
	}
	return 0;
}

static bool is_called(const struct btf *types, uint32_t name_offset, const char *name)
{
	return !strcmp(btf__name_by_offset(types, name_offset) ?: "", name);
}

/** Move *@at from a struct to its member that @search names. */
static bool enter_member(struct search *search, struct member *at, int nesting)
{
	const int id = btf__resolve_type(search->types, at->type);
	const struct btf_type *type = id > 0 ? btf__type_by_id(search->types, id) : NULL;

	if (!type || !btf_is_composite(type) || nesting > MAX_NESTING)
		return false;
	for (uint32_t i = 0; i < btf_vlen(type) && search->members_left; i++) {
		const struct btf_member *member = btf_members(type) + i;
		const char *name = btf__name_by_offset(search->types, member->name_off);
		const uint32_t bits = btf_member_bit_offset(type, i);
		struct member inner = { .type = member->type, .offset = at->offset + bits / 8 };

		search->members_left--;
		if (!name || bits % 8 || btf_member_bitfield_size(type, i))
			continue;
		if (*name ? !strncmp(name, search->name, search->length) && !name[search->length]
		          : enter_member(search, &inner, nesting + 1)) {
			*at = inner;
			return true;
		}
	}
	return false;
}

static bool follow_path(struct search *search, const char *path, struct member *at)
{
	for (search->name = path; *search->name; search->name += search->name[0] == '.') {
		search->length = strcspn(search->name, ".");
		if (!enter_member(search, at, 0))
			return false;
		search->name += search->length;
	}
	return true;
}

static bool find_member(const struct xp_btf *btf, const char *type, const char *path,
                        struct member *out)
{
	if (!btf)
		return false;
	struct search search = { .types = btf->types, .members_left = MAX_MEMBERS_SEARCHED };

	for (size_t next = 0; (out->type = next_named(btf, type, &next));) {
		out->offset = 0;
		if (btf_is_composite(btf__type_by_id(btf->types, out->type)) &&
		    follow_path(&search, path ?: "", out))
			return out->offset < MAX_STRUCT_BYTES;
	}
	return false;
}

int32_t xp_btf_offset(const struct xp_btf *btf, const char *type, const char *member)
{
	struct member found;

	return find_member(btf, type, member, &found) ? (int32_t)found.offset : -1;
}

int32_t xp_btf_size(const struct xp_btf *btf, const char *type, const char *member)
{
	struct member found;
	const int64_t size = find_member(btf, type, member, &found)
	                             ? btf__resolve_size(btf->types, found.type)
	                             : -1;

	return size >= 0 && size < MAX_STRUCT_BYTES ? (int32_t)size : -1;
}

int64_t xp_btf_enumerator(const struct xp_btf *btf, const char *type, const char *name)
{
	size_t next = 0;

	for (uint32_t id; (id = next_named(btf, type, &next));) {
		const struct btf_type *found = btf__type_by_id(btf->types, id);

		for (uint32_t i = 0; btf_is_enum(found) && i < btf_vlen(found); i++)
			if (is_called(btf->types, btf_enum(found)[i].name_off, name))
				return (uint32_t)btf_enum(found)[i].val;
	}
	return -1;
}

int64_t xp_btf_per_cpu(const struct xp_btf *btf, const char *variable)
{
	const uint32_t id = next_named(btf, ".data..percpu", &(size_t){ 0 });
	const struct btf_type *section = id ? btf__type_by_id(btf->types, id) : NULL;

	for (uint32_t i = 0; section && btf_is_datasec(section) && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = btf_var_secinfos(section) + i;
		const struct btf_type *type = btf__type_by_id(btf->types, place->type);

		if (type && btf_is_var(type) && is_called(btf->types, type->name_off, variable))
			return (int64_t)(btf->per_cpu_start + place->offset);
	}
	return -1;
}

void xp_btf_place_per_cpu(struct xp_btf *btf, const char *variable, uint64_t address)
{
	const int64_t offset = xp_btf_per_cpu(btf, variable);

	if (offset != -1 && address)
		btf->per_cpu_start += address - offset;
}
