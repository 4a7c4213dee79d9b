/* The mock runs CPU code long after the operation that queued it has ended, so that code cannot have the operation's
 * scratch. This file is linked into the mock's copy of the engine, where the linker sends calls of ty_scratch to it. */
#include "mock.h"

#include <stdlib.h>
#include <string.h>

typedef struct scratch {
  _Alignas(64) struct scratch *next;
} scratch;

static _Thread_local bool is_open;
static _Thread_local scratch *scratches;

ty_status __real_ty_scratch(int64_t bytes, void *address);

ty_status mock_scratch(int64_t bytes, void *address) {
  scratch *taken = aligned_alloc(sizeof *taken, ty_round_up(sizeof *taken + (size_t)bytes, sizeof *taken));
  if (!taken) return TY_NO_HOST_MEMORY();
  taken->next = scratches;
  scratches = taken++;
  memcpy(address, &taken, sizeof(void *));
  return TY_OK;
}

ty_status __wrap_ty_scratch(int64_t bytes, void *address) {
  return (is_open ? mock_scratch : __real_ty_scratch)(bytes, address);
}

void mock_open_scratch(void) { is_open = true; }

void mock_close_scratch(void) {
  is_open = false;
  for (scratch *next; scratches; scratches = next) {
    next = scratches->next;
    free(scratches);
  }
}
