// SPDX-License-Identifier: GPL-3.0-or-later
// The layout of a kernel's structures, from the type information that it carries.
#pragma once

#include "lib/util/base.h"

struct xp_btf;

/** NULL if @bytes are not BTF. */
struct xp_btf *xp_btf_new(const void *bytes, size_t size);
void xp_btf_drop(struct xp_btf **btf);

// Each gives -1 for what is not there, or is absurd, or if @btf is NULL.

/** Of @member in struct @type. It may be a path, as "f_path.dentry", and within anonymous ones. */
int32_t xp_btf_offset(const struct xp_btf *btf, const char *type, const char *member);
/** Of @member, or with NULL of the struct itself. */
int32_t xp_btf_size(const struct xp_btf *btf, const char *type, const char *member);
/** @type is "" for an enum with no name. */
int64_t xp_btf_enumerator(const struct xp_btf *btf, const char *type, const char *name);
/** A per-CPU variable's offset from a CPU's base, for a kernel whose symbols are of code alone. */
int64_t xp_btf_per_cpu(const struct xp_btf *btf, const char *variable);

/** Since 6.15 those offsets start from a kernel address. Tell it by that of one variable. */
void xp_btf_place_per_cpu(struct xp_btf *btf, const char *variable, uint64_t address);
