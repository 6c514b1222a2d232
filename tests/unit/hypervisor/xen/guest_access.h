// SPDX-License-Identifier: GPL-3.0-or-later
// Copying to and from dom0, which here is the same process.
#pragma once

#include <string.h>

#define XEN_GUEST_HANDLE_PARAM(type) type * // NOLINT(bugprone-macro-parentheses)
#define guest_handle_from_ptr(pointer, type) (pointer)
#define _p(address) ((void *)(address)) // NOLINT: Xen's name, for an address in an ABI
#define copy_to_guest(to, from, count) (!memcpy(to, from, (count) * sizeof(*(from))))
#define copy_from_guest(to, from, count) (!memcpy(to, from, (count) * sizeof(*(to))))
