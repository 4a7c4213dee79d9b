/* A lock for short, hot sections. Passing through costs one atomic instruction, where a mutex costs two and two calls.
 * A waiter yields, and then sleeps, as now and then the holder waits for a GPU. All zeros is unlocked. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

typedef atomic_bool ty_lock;

static inline void ty_acquire(ty_lock *lock) {
  enum { YIELDS = 64, NAP_NANOSECONDS = 50000 };
  for (int yields = 0; atomic_exchange_explicit(lock, true, memory_order_acquire); yields += yields < YIELDS) {
    if (yields < YIELDS)
      sched_yield();
    else
      nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
  }
}

static inline void ty_release(ty_lock *lock) { atomic_store_explicit(lock, false, memory_order_release); }
