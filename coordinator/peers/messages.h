// SPDX-License-Identifier: GPL-3.0-or-later
// What a peer sends. It is trusted with nothing but names.
#pragma once

#include "coordinator/peers/peer.h"

/** Act on all that it has sent. This closes it, if it has left or broken the protocol. */
void xp_peer_receive(struct xp_peer *peer);
