/* SPDX-License-Identifier: GPL-2.0-only */
/* The hypercall interface. */
#ifndef XENPROF_CONTROL_H
#define XENPROF_CONTROL_H

#include <xen/hypfs.h>

/* To be linked into hypfs. */
extern struct hypfs_entry_leaf xenprof_node;

/* Only a live patch sets these. See struct xenprof_functions. */
extern uint64_t xenprof_first_function;
extern const char *xenprof_function_list;

#endif /* XENPROF_CONTROL_H */
