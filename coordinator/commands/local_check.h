// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof check` outside dom0.
#pragma once

#include "lib/util/command.h"

extern const struct xp_command xp_local_check_command;
