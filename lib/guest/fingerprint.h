// SPDX-License-Identifier: GPL-3.0-or-later
// Reading from a guest's memory what identifies its kernel.
#pragma once

#include "lib/guest/namer.h"
#include "lib/recording/fingerprint.h"

/** False if no kernel runs yet. With its landmarks filled in, little of @guest is read. */
bool xp_fingerprint_guest(const struct xp_guest *guest, struct xp_fingerprint *out);
