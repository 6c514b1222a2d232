// SPDX-License-Identifier: GPL-3.0-or-later
// The few names of Xen's that the sampler's rings, tallies and policies use, for a plain process.
#pragma once

#include <errno.h>
#include <string.h>

#include "lib/util/base.h"

#define PAGE_SHIFT 12
#define PAGE_SIZE (1U << PAGE_SHIFT)
#define PAGE_OFFSET(address) ((address) % PAGE_SIZE)
#define ACCESS_ONCE(word) (*(volatile __typeof__(word) *)&(word))
#define always_inline inline
#define ARRAY_SIZE XP_COUNT
#define likely(condition) (condition)
#define min XP_MIN
#define smp_wmb() __atomic_thread_fence(__ATOMIC_RELEASE)
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define unlikely(condition) (condition)
#define xchg(pointer, value) __atomic_exchange_n(pointer, value, __ATOMIC_SEQ_CST)
#define BUILD_BUG_ON(condition) _Static_assert(!(condition), #condition)

#ifndef DOMID_INVALID
#define DOMID_FIRST_RESERVED 0x7ff0
#define DOMID_INVALID 0x7ff4
typedef uint16_t domid_t;
#endif

// Only one thread takes these.
#define DEFINE_SPINLOCK(name) int name
#define spin_lock(lock) (++*(lock))
#define spin_unlock(lock) (--*(lock))
#define spin_lock_irq spin_lock
#define spin_unlock_irq spin_unlock
