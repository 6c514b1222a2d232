// SPDX-License-Identifier: GPL-3.0-or-later
// Interning by open addressing. A slot is an id, with some of the key's hash in the bits that
// ids do not need, so a key costs under 16 bytes more and other keys are seldom read.
#include "lib/util/intern.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define LOOKAHEAD 32

static inline size_t size_of_key(const struct xp_intern *set, uint32_t id)
{
	if (set->key_size)
		return set->key_size;
	return set->ends.items[id - 1] - (id > 1 ? set->ends.items[id - 2] : 0) - 1;
}

static inline __attribute__((always_inline)) uint64_t hash_of(const struct xp_intern *set,
                                                              const void *key, size_t size)
{
	return XXH3_64bits_withSeed(key, size, set->seed);
}

static inline uint32_t slot_value(const struct xp_intern *set, uint64_t hash, uint32_t id)
{
	return (hash >> 32 & ~set->mask) | id;
}

static inline __attribute__((always_inline)) uint32_t *
slot_for(const struct xp_intern *set, uint64_t hash, const void *key, size_t size)
{
	for (uint32_t i = hash;; i++) {
		uint32_t *slot = &set->slots[i & set->mask];
		const uint32_t id = *slot & set->mask;

		if (!id || (*slot == slot_value(set, hash, id) && size_of_key(set, id) == size &&
		            !memcmp(xp_intern_key(set, id), key, size)))
			return slot;
	}
}

// With a constant size, hash and comparison are a few steps. These are of the recording's rows.
#define FOR_KEY_SIZE(set, function, ...)                                                           \
	((set)->key_size == 8    ? function(set, ##__VA_ARGS__, 8)                                 \
	 : (set)->key_size == 40 ? function(set, ##__VA_ARGS__, 40)                                \
	 : (set)->key_size == 32 ? function(set, ##__VA_ARGS__, 32)                                \
	 : (set)->key_size == 16 ? function(set, ##__VA_ARGS__, 16)                                \
	                         : function(set, ##__VA_ARGS__, (set)->key_size))

/** @size is 0 for strings. */
static inline __attribute__((always_inline)) void fill_slots(struct xp_intern *set, size_t size)
{
	for (uint32_t first = 1; first <= set->count; first += LOOKAHEAD) {
		const uint32_t end = XP_MIN(first + LOOKAHEAD, set->count + 1);
		uint64_t hashes[LOOKAHEAD];

		for (uint32_t id = first; id < end; id++) {
			hashes[id - first] =
				hash_of(set, xp_intern_key(set, id), size ?: size_of_key(set, id));
			__builtin_prefetch(&set->slots[hashes[id - first] & set->mask]);
		}
		for (uint32_t id = first; id < end; id++) {
			uint32_t i = hashes[id - first];

			while (set->slots[i & set->mask])
				i++;
			set->slots[i & set->mask] = slot_value(set, hashes[id - first], id);
		}
	}
}

static __attribute__((noinline, flatten)) void rehash(struct xp_intern *set, size_t count)
{
	if (!set->slots)
		set->seed = arc4random();
	free(set->slots);
	set->mask = set->mask ?: 63;
	while (count > set->mask / 2)
		set->mask = 2 * set->mask + 1;
	set->slots = xp_alloc((size_t)set->mask + 1, sizeof(*set->slots));
	FOR_KEY_SIZE(set, fill_slots);
}

static inline void make_room(struct xp_intern *set, size_t count)
{
	if (set->count + count > set->mask / 2)
		rehash(set, set->count + count);
}

void xp_intern_reserve(struct xp_intern *set, size_t count)
{
	make_room(set, count);
	XP_RESERVE(&set->bytes, count * set->key_size);
}

static inline __attribute__((always_inline)) uint32_t place(struct xp_intern *set, uint64_t hash,
                                                            const void *key, size_t size)
{
	uint32_t *slot = slot_for(set, hash, key, size);

	if (*slot)
		return *slot & set->mask;
	if (size)
		memcpy(XP_EXTEND(&set->bytes, size), key, size);
	if (!set->key_size) {
		XP_PUSH(&set->bytes, '\0');
		XP_PUSH(&set->ends, set->bytes.count);
	}
	*slot = slot_value(set, hash, ++set->count);
	return set->count;
}

static inline __attribute__((always_inline)) uint32_t add(struct xp_intern *set, const void *key,
                                                          size_t size)
{
	make_room(set, 1);
	return place(set, hash_of(set, key, size), key, size);
}

static inline __attribute__((always_inline)) void add_all(struct xp_intern *set, const void *keys,
                                                          size_t count, uint32_t *ids, size_t size)
{
	uint64_t hashes[LOOKAHEAD];

	for (size_t done = 0; done < count; done += LOOKAHEAD) {
		const size_t batch = XP_MIN(count - done, LOOKAHEAD);
		const char *first = (const char *)keys + done * size;

		make_room(set, batch);
		for (size_t i = 0; i < batch; i++) {
			hashes[i] = hash_of(set, first + i * size, size);
			__builtin_prefetch(&set->slots[hashes[i] & set->mask]);
		}
		for (size_t i = 0; i < batch; i++) {
			const uint32_t id = set->slots[hashes[i] & set->mask] & set->mask;

			if (id) {
				__builtin_prefetch(xp_intern_key(set, id));
				__builtin_prefetch((const char *)xp_intern_key(set, id) + size - 1);
			}
		}
		for (size_t i = 0; i < batch; i++)
			ids[done + i] = place(set, hashes[i], first + i * size, size);
	}
}

__attribute__((flatten)) void xp_intern_all(struct xp_intern *set, const void *keys, size_t count,
                                            uint32_t *ids)
{
	FOR_KEY_SIZE(set, add_all, keys, count, ids);
}

__attribute__((flatten)) uint32_t xp_intern(struct xp_intern *set, const void *key)
{
	return FOR_KEY_SIZE(set, add, key);
}

uint32_t xp_intern_string(struct xp_intern *set, const char *string, size_t length)
{
	return add(set, string, length);
}

uint32_t xp_intern_find(const struct xp_intern *set, const void *key)
{
	if (!set->count)
		return 0;
	return *slot_for(set, hash_of(set, key, set->key_size), key, set->key_size) & set->mask;
}

void xp_intern_clear(struct xp_intern *set)
{
	free(set->slots);
	free(set->bytes.items);
	free(set->ends.items);
	*set = (struct xp_intern){ .key_size = set->key_size };
}
