/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading the words of abi/fields.h. */
#ifndef XENPROF_FIELDS_H
#define XENPROF_FIELDS_H

#include "x86/guest-memory.h"

/*
 * For the vCPU whose registers and flags are in @capture. Fills in
 * @out and the capture's context, and returns the bytes of @out that are used.
 * @policy may change meanwhile; the result is then nonsense, but in bounds.
 */
unsigned int xenprof_read_fields(struct guest_walk *walk,
                                 const struct policy *policy,
                                 unsigned int sequence, unsigned long per_cpu,
                                 struct xenprof_capture *capture,
                                 struct xenprof_words *out);
/* Forgets the lasting words. */
void xenprof_fields_tick(struct sampler_cpu *c);
/* True once for each process, and again if it maps code or has been forgotten.
 */
bool xenprof_is_new_process(struct policy *policy,
                            const struct xenprof_words *words);

#endif /* XENPROF_FIELDS_H */
