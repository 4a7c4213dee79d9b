#include "cpu/indexing/positions.h"

#include "base/threads.h"
#include "cpu/loops.h"
#include "devices/stream.h"

#include <stdatomic.h>

typedef struct {
  const ty_locator *locator;
  const int64_t *index;
  atomic_bool has_fault;
} check_job;

static void check_range(void *context, int64_t begin, int64_t end) {
  check_job *job = context;
  if (!ty_loops_for(TY_UINT64)->are_in_range(job->locator, end - begin, job->index + begin)) job->has_fault = true;
}

ty_status ty_check_index(const ty_locator *locator, const int64_t *index) {
  if (!locator->blame) return TY_OK;
  check_job job = {locator, index};
  ty_parallel(locator->count, TY_BYTES_PER_THREAD / sizeof *index, check_range, &job);
  for (int64_t i = 0; job.has_fault && i < locator->count; i++)
    if (ty_place_of(locator->fault, locator->size, index[i]) < 0)
      return ty_fault_error(&(ty_fault){locator->fault, index[i], locator->size, locator->blame}, false);
  return TY_OK;
}
