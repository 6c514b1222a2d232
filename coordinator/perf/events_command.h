// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof events`.
#pragma once

#include "lib/util/command.h"

extern const struct xp_command xp_events_command;
