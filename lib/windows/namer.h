// SPDX-License-Identifier: GPL-3.0-or-later
// The namer for a Windows guest.
#pragma once

#include "lib/guest/namer.h"

xp_guest_namer_opener xp_windows_namer_open;
