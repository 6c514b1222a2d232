// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes libbpf and our lookups. The input is a list of changes to a small, sound set of types.
#include <assert.h>
#include <bpf/btf.h>
#include <string.h>

#include "lib/linux/btf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct btf *make_types(void)
{
	struct btf *btf = btf__new_empty();
	const int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	const int array = btf__add_array(btf, number, number, 4);
	const int inner = btf__add_union(btf, NULL, 16);

	btf__add_field(btf, "array", array, 0, 0);
	btf__add_field(btf, "bits", number, 0, 3);
	const int alias = btf__add_typedef(btf, "alias", inner);

	btf__add_struct(btf, "outer", 32);
	btf__add_field(btf, NULL, inner, 0, 0);
	btf__add_field(btf, "named", alias, 128, 0);
	btf__add_enum(btf, "kind", 4);
	btf__add_enum_value(btf, "SEVEN", 7);
	const int variable = btf__add_var(btf, "variable", BTF_VAR_GLOBAL_ALLOCATED, number);

	btf__add_datasec(btf, ".data..percpu", 64);
	btf__add_datasec_var_info(btf, variable, 8, 4);
	return btf;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct btf *sound;
	uint32_t length;

	sound = sound ?: make_types();
	const void *raw = btf__raw_data(sound, &length);
	XP_AUTO_FREE uint8_t *bytes = memcpy(xp_alloc(length, 1), raw, length);

	for (size_t i = 0; i + 3 <= size; i += 3)
		bytes[(data[i] | data[i + 1] << 8) % length] = data[i + 2];
	XP_AUTO(xp_btf)
	btf = xp_btf_new(bytes, length - (size % 3 == 2 ? data[size - 1] % length : 0));
	const int64_t found[] = {
		xp_btf_offset(btf, "outer", "named.array"),
		xp_btf_size(btf, "outer", "array"),
		xp_btf_offset(btf, "outer", "bits"),
		xp_btf_enumerator(btf, "kind", "SEVEN"),
		xp_btf_per_cpu(btf, "variable"),
	};

	assert(size >= 2 || !memcmp(found, (int64_t[]){ 16, 16, -1, 7, 8 }, sizeof(found)));
	for (size_t i = 0; i < XP_COUNT(found); i++)
		assert(found[i] >= -1);
	return 0;
}
