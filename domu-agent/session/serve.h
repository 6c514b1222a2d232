// SPDX-License-Identifier: GPL-3.0-or-later
// Serving one session on a connected socket.
#pragma once

#include "domu-agent/kernel/live_kernel.h"
#include "domu-agent/session/sampler.h"
#include "domu-agent/transport/question_ring.h"

/**
 * Returns when the session stops or the peer goes, which is no error. @output may be NULL. If there
 * is a ring of @questions, the bytes that come on @socket only say that it has more.
 */
XP_RESULT xp_serve(struct xp_live_kernel *kernel, const char *output, enum xp_sampler sampler,
                   int socket, struct xp_question_ring *questions);
