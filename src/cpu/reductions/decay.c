/* Decaying sums. A task is a group of neighbouring columns, which it takes a few rows at a time to stay in the cache.
 */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"

#include <math.h>

#include "plans/reductions/decay_formulas.h"

enum { COLUMNS = 256, ROWS = 8, ELEMENTS_PER_THREAD = 16 << 10 };

FORMULA void sum_columns(ty_dtype dtype, const ty_decay_plan *plan, int64_t first, int64_t width) {
  ty_around_axis sizes = plan->sizes;
  int64_t step = plan->backwards ? -sizes.inner : sizes.inner, height = sizes.inner == 1 ? sizes.along : ROWS;
  ty_decaying carried[COLUMNS];
  if (plan->backwards) first += (sizes.along - 1) * sizes.inner;
  for (int64_t top = 0; top < sizes.along; top += height) {
    for (int64_t x = 0; x < width; x++) {
      ty_decaying own = top > 0 ? carried[x] : (ty_decaying){0};
      for (int64_t y = top, end = ty_min(top + height, sizes.along); y < end; y++) {
        int64_t at = first + y * step + x;
        own = with_term(own, ty_load_float(dtype, plan->terms, at), ty_load_float(dtype, plan->levels, at));
        ty_store_float(dtype, plan->sums, at, own.sum);
      }
      carried[x] = own;
    }
  }
}

static void sum_groups(void *context, int64_t begin, int64_t end) {
  const ty_decay_plan *plan = context;
  int64_t inner = plan->sizes.inner, groups = ty_ceil_div(inner, COLUMNS);
  for (int64_t task = begin; task < end; task++) {
    int64_t left = task % groups * COLUMNS, first = task / groups * plan->sizes.along * inner + left;
    if (plan->dtype == TY_FLOAT32)
      sum_columns(TY_FLOAT32, plan, first, ty_min(COLUMNS, inner - left));
    else
      sum_columns(TY_FLOAT64, plan, first, ty_min(COLUMNS, inner - left));
  }
}

ty_status ty_cpu_decay(const ty_queue *queue, const ty_decay_plan *plan) {
  (void)queue;
  ty_around_axis sizes = plan->sizes;
  ty_parallel(sizes.outer * ty_ceil_div(sizes.inner, COLUMNS),
              ELEMENTS_PER_THREAD / (sizes.along * ty_min(sizes.inner, COLUMNS)), sum_groups, (void *)plan);
  return TY_OK;
}
