/* Pooling, a plane to a thread. */
#include "core/formulas/windows.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/threads.h"

#include <math.h>
#include <string.h>

enum { ELEMENTS_PER_THREAD = 1 << 13 };

typedef struct {
  ty_taps rows, columns;
  int64_t plane, index; /* where its plane starts, and its own place among all the windows */
} window;

#define FOR_EACH_TAP(at, plan, own)                                                                                    \
  for (int64_t y = (own).rows.first; y < (own).rows.end; y += (plan)->down.dilation)                                   \
    for (int64_t row = (own).plane + y * (plan)->across.input, at = row + (own).columns.first;                         \
         (at) < row + (own).columns.end; (at) += (plan)->across.dilation)

FORMULA void add_to_result(ty_dtype dtype, const ty_pool_plan *plan, int64_t index, double term) {
  ty_store_float(dtype, plan->result, index, ty_load_float(dtype, plan->result, index) + term);
}

/* The first maximum or the last NaN. Dilation can leave a window with nothing but padding. */
FORMULA void pool_maximum(ty_dtype dtype, const ty_pool_plan *plan, window own) {
  bool is_empty = own.rows.first >= own.rows.end || own.columns.first >= own.columns.end;
  int64_t chosen = is_empty ? -1 : own.plane + (int64_t)own.rows.first * plan->across.input + own.columns.first;
  double best = -INFINITY;
  FOR_EACH_TAP(at, plan, own) {
    double value = ty_load_float(dtype, plan->guide, at);
    chosen += -(int64_t)(value > best) & (at - chosen); /* a branch could not be predicted */
    best = value > best ? value : best;
    if (__builtin_expect(value != value, false)) best = value, chosen = at;
  }
  if (plan->spreads && chosen >= 0) add_to_result(dtype, plan, chosen, ty_load_float(dtype, plan->source, own.index));
  if (plan->spreads) return;
  if (plan->source != plan->guide) best = chosen < 0 ? 0 : ty_load_float(dtype, plan->source, chosen);
  ty_store_float(dtype, plan->result, own.index, best);
}

FORMULA void pool_mean(ty_dtype dtype, const ty_pool_plan *plan, window own, double count) {
  if (plan->spreads) {
    double share = ty_load_float(dtype, plan->source, own.index) / count;
    FOR_EACH_TAP(at, plan, own) add_to_result(dtype, plan, at, share);
  } else {
    double sum = 0;
    FOR_EACH_TAP(at, plan, own) sum += ty_load_float(dtype, plan->source, at);
    ty_store_float(dtype, plan->result, own.index, sum / count);
  }
}

FORMULA void pool_plane(ty_dtype dtype, const ty_pool_plan *plan, int64_t plane) {
  int64_t area = (int64_t)plan->down.input * plan->across.input;
  window own = {.plane = plane * area, .index = plane * plan->down.output * plan->across.output};
  if (plan->spreads) memset(plan->result + own.plane * ty_size_of(dtype), 0, (size_t)(area * ty_size_of(dtype)));
  for (int i = 0; i < plan->down.output; i++) {
    own.rows = ty_taps_of(&plan->down, i);
    double height = ty_averaged_in(&plan->down, i, plan->counts_padding);
    for (int j = 0; j < plan->across.output; j++, own.index++) {
      own.columns = ty_taps_of(&plan->across, j);
      if (plan->guide)
        pool_maximum(dtype, plan, own);
      else
        pool_mean(dtype, plan, own, height * ty_averaged_in(&plan->across, j, plan->counts_padding));
    }
  }
}

static void pool_planes(void *context, int64_t begin, int64_t end) {
  const ty_pool_plan plan = *(const ty_pool_plan *)context;
  for (int64_t plane = begin; plane < end; plane++)
    plan.dtype == TY_FLOAT32 ? pool_plane(TY_FLOAT32, &plan, plane) : pool_plane(plan.dtype, &plan, plane);
}

ty_status ty_cpu_pool(const ty_queue *queue, const ty_pool_plan *plan) {
  (void)queue;
  ty_parallel(plan->planes, ELEMENTS_PER_THREAD / plan->down.input / plan->across.input, pool_planes, (void *)plan);
  return TY_OK;
}
