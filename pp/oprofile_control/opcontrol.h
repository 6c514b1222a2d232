// SPDX-License-Identifier: GPL-3.0-or-later
// OProfile's opcontrol and ophelp, which drive a xenprof session.
#pragma once

#include "lib/util/command.h"

extern const struct xp_command xp_opcontrol_command, xp_ophelp_command;
