/* What the binding's gradient tape needs of the engine. This header is not installed. */
#pragma once

#include "tycho.h"

#pragma GCC visibility push(default)

/* A new tensor starts an alias group, and its views belong to it. ty_detach starts one on the same memory. No number is
 * given to two groups. */
typedef struct {
  uint64_t alias_group;
  uint64_t version;           /* of the memory: every write to any part of it makes this larger */
  int64_t bytes;              /* of the memory, which byte offsets count from the start of */
  uint64_t first_alias_group; /* on that memory: any other was detached from it */
} ty_origin;

ty_origin ty_tensor_origin(const ty_tensor *tensor);
/* On one thread, each number is higher than the last. */
uint64_t ty_new_alias_group(void);

typedef struct ty_gradient_guard ty_gradient_guard;

/* Fails this thread's operations on each alias group that `is_tracked`, since they would drop its gradient. That thread
 * must free its guards and profiles, the latest first. */
ty_status ty_gradient_guard_start(bool (*is_tracked)(void *context, uint64_t alias_group), void *context,
                                  ty_gradient_guard **guard);
void ty_gradient_guard_free(ty_gradient_guard *guard);

#pragma GCC visibility pop
