/* SPDX-License-Identifier: GPL-2.0-only */
/* Standing between Xen and the handlers whose calls are counted. */
#ifndef XENPROF_WRAPPERS_H
#define XENPROF_WRAPPERS_H

#include <xen/types.h>

/* *@unseen gets the XENPROF_STAT_UNSEEN_* of the calls that were not found. */
int xenprof_wrappers_attach(uint32_t *unseen);
int xenprof_wrappers_detach(void);

extern bool xenprof_wrappers_are_attached;
/*
 * For a sample at @ip under a call to @callee: the handler that it stands for,
 * or NULL while the wrapper's own code runs. Safe in an NMI.
 */
const void *xenprof_unwrap(const void *callee, unsigned long ip);

#endif /* XENPROF_WRAPPERS_H */
