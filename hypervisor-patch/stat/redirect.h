/* SPDX-License-Identifier: GPL-2.0-only */
/* Sending some of Xen's calls to other functions, for a while. */
#ifndef XENPROF_REDIRECT_H
#define XENPROF_REDIRECT_H

#include <xen/types.h>

struct redirect {
    void *site; /* a direct call's displacement, or a pointer to a function */
    bool is_pointer;
    const void *from, *to;
    void *alias; /* of the site, while it is being written */
};

/*
 * Each is false unless there is exactly one such place. For a call, a @size of
 * 0 stands for all of the function at @code.
 */
bool xenprof_find_call(struct redirect *redirect, const void *code,
                       unsigned long size);
bool xenprof_find_pointer(struct redirect *redirect, const void *table,
                          unsigned int count);

/*
 * Makes or undoes all of @redirects, while the other CPUs wait as they do for
 * Xen's clock each second. On failure nothing has changed.
 */
int xenprof_redirect(struct redirect *redirects, unsigned int count, bool on);

unsigned long xenprof_function_size(const void *function);

#endif /* XENPROF_REDIRECT_H */
