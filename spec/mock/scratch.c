/* The mock runs CPU code long after the operation that queued it has ended, so that code cannot have the operation's
 * scratch. It gets host memory that belongs to no arena. */
#include "mock.h"

#include <stdlib.h>
#include <string.h>

typedef struct scratch {
  _Alignas(64) struct scratch *next;
} scratch;

static _Thread_local scratch *scratches;

static ty_status host_scratch(int64_t bytes, void *address) {
  scratch *taken = aligned_alloc(sizeof *taken, ty_round_up(sizeof *taken + (size_t)bytes, sizeof *taken));
  if (!taken) return TY_NO_HOST_MEMORY();
  taken->next = scratches;
  scratches = taken++;
  memcpy(address, &taken, sizeof(void *));
  return TY_OK;
}

ty_status mock_run_with_scratch(mock_action *action, int device, void *payload) {
  ty_scratch_source *outer = ty_set_scratch_source(host_scratch);
  ty_status status = action(device, payload);
  ty_set_scratch_source(outer);
  for (scratch *next; scratches; scratches = next) {
    next = scratches->next;
    free(scratches);
  }
  return status;
}
