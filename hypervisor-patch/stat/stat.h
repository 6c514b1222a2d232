/* SPDX-License-Identifier: GPL-2.0-only */
/* Exact counting, from OPEN to CLOSE. The caller has the session's lock. */
#ifndef XENPROF_STAT_H
#define XENPROF_STAT_H

#include "common/state.h"

/* @lock also guards @usable_cpus. These two are called without it. */
void xenprof_stat_init(spinlock_t *lock, const cpumask_t *usable_cpus);
/* False until counting has been closed. */
bool xenprof_stat_exit(void);

int xenprof_stat_op(struct xenprof_op *op);
/* The pid of the process that is counting, or 0. */
unsigned int xenprof_stat_owner(void);
/* After @cpu has come online, or before it goes. */
void xenprof_stat_cpu_changes(unsigned int cpu, bool is_usable);

#endif /* XENPROF_STAT_H */
