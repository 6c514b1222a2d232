// SPDX-License-Identifier: GPL-3.0-or-later
// A trace for Perfetto: each CPU's and vCPU's schedule, with the samples on it.
#pragma once

#include "lib/export/export.h"

extern const struct xp_export_format xp_perfetto_format;
