/* The memory that a backend needs while it runs a plan. Whoever gives it the plan provides this. */
#pragma once

#include "base/base.h"

/* Memory on the plan's device, which lasts until the work that is queued for the running operation is done. */
TY_FOR_BACKENDS ty_status ty_scratch(int64_t bytes, void *address);

typedef ty_status ty_scratch_source(int64_t bytes, void *address);

/* Sets what serves this thread's ty_scratch, and returns what it replaces. */
TY_FOR_BACKENDS ty_scratch_source *ty_set_scratch_source(ty_scratch_source *source);
