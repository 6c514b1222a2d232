/* SPDX-License-Identifier: GPL-2.0-only */
/* Copying a sampled vCPU's state. */
#ifndef XENPROF_CAPTURE_H
#define XENPROF_CAPTURE_H

#include "common/state.h"

void cf_check xenprof_capture(void);

#endif /* XENPROF_CAPTURE_H */
