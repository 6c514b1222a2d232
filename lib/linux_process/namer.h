// SPDX-License-Identifier: GPL-3.0-or-later
// The namer for a sealed Linux guest.
#pragma once

#include "lib/guest/namer.h"

xp_guest_namer_opener xp_linux_namer_open;
