// SPDX-License-Identifier: GPL-3.0-or-later
// `opgprof`.
#pragma once

#include "lib/util/command.h"

extern const struct xp_command xp_opgprof_command;
