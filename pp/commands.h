// SPDX-License-Identifier: GPL-3.0-or-later
// The commands that work on recordings.
#pragma once

#include "lib/command.h"

extern const struct xp_command xp_report_command, xp_export_command, xp_import_command;
