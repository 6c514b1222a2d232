// SPDX-License-Identifier: GPL-3.0-or-later
// The agent's own domain's threads, as a survey sees them. Each goes by its tid.
#pragma once

#include "domu-agent/session/describe.h"
#include "lib/blocked/threads.h"

/** @describer must outlive the result. Release that with free(). */
struct xp_threads *xp_local_threads_new(struct xp_describer *describer);
