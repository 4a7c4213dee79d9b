#include "plans/scratch.h"

static _Thread_local ty_scratch_source *thread_source;

ty_scratch_source *ty_set_scratch_source(ty_scratch_source *source) {
  ty_scratch_source *replaced = thread_source;
  thread_source = source;
  return replaced;
}

ty_status ty_scratch(int64_t bytes, void *address) { return thread_source(bytes, address); }
