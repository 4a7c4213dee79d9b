/* Pooling, a plane to a thread. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/staging.h"
#include "plans/convolution/windows.h"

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
  if (dtype == TY_FLOAT32)
    ((float *)plan->result)[index] += (float)term;
  else
    ty_store_float(dtype, plan->result, index, ty_load_float(dtype, plan->result, index) + term);
}

/* Dilation can leave a window with nothing but padding. */
static bool is_empty(window own) { return own.rows.first >= own.rows.end || own.columns.first >= own.columns.end; }

/* The first maximum or the last NaN; or -1 if there is none. */
FORMULA int64_t find_maximum(ty_dtype dtype, const ty_pool_plan *plan, window own) {
  int64_t chosen = is_empty(own) ? -1 : own.plane + (int64_t)own.rows.first * plan->across.input + own.columns.first;
  double best = -INFINITY;
  FOR_EACH_TAP(at, plan, own) {
    double value = ty_load_float(dtype, plan->guide, at);
    chosen += -(int64_t)(value > best) & (at - chosen); /* a branch could not be predicted */
    best = value > best ? value : best;
    if (__builtin_expect(value != value, false)) best = value, chosen = at;
  }
  return chosen;
}

FORMULA void pool_chosen(ty_dtype dtype, const ty_pool_plan *plan, int64_t index, int64_t chosen) {
  if (plan->spreads) {
    if (chosen >= 0) add_to_result(dtype, plan, chosen, ty_load_float(dtype, plan->source, index));
  } else {
    double of_none = plan->source == plan->guide ? -INFINITY : 0;
    ty_store_float(dtype, plan->result, index, chosen < 0 ? of_none : ty_load_float(dtype, plan->source, chosen));
  }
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

/* ---- Maxima by vectors ---- */

static int64_t reach_of(const ty_slide *slide) { return (int64_t)(slide->size - 1) * slide->dilation; }

/* How many windows the loop can take at once. If that is not positive, they go one by one. */
static int longest_run(const ty_pool_plan *plan) {
  if (!plan->guide || ty_is_half(plan->dtype) || ty_input_area(plan->down, plan->across) >= INT32_MAX / 2) return 0;
  int64_t starts = TY_MAX_POOLED_SPAN - TY_POOL_LANES - ty_min(reach_of(&plan->across), TY_MAX_POOLED_SPAN);
  return (int)(starts / plan->across.stride);
}

FORMULA void pool_run(ty_dtype dtype, const ty_pool_plan *plan, window own, int first, int count,
                      ty_column_maxima *room) {
  int64_t area = ty_input_area(plan->down, plan->across);
  int stride = plan->across.stride, starts = (count - 1) * stride + 1;
  ty_pooled_run run = {plan->across,
                       own.rows,
                       plan->down.dilation,
                       starts,
                       first * stride - plan->across.padding,
                       starts + (int)reach_of(&plan->across),
                       own.plane + area + TY_POOL_LANES <= plan->planes * area};
  int32_t chosen[TY_MAX_POOLED_SPAN];
  ty_loops_for(dtype)->find_maxima(&run, plan->guide + own.plane * ty_size_of(dtype), room, chosen);
  for (int i = 0, at = 0; i < count; i++, at += stride)
    pool_chosen(dtype, plan, own.index + i, chosen[at] == TY_NO_PLACE ? -1 : own.plane + chosen[at]);
}

/* The rows of small planes would not fill a vector, so each lane takes a plane. */
static bool has_small_planes(const ty_pool_plan *plan) {
  int64_t most = TY_TILE_BYTES / TY_POOL_LANES / ty_size_of(ty_math_dtype(plan->dtype));
  return plan->guide && ty_input_area(plan->down, plan->across) <= most;
}

FORMULA void pool_small_planes(ty_dtype dtype, const ty_pool_plan *plan, int64_t first) {
  int64_t area = ty_input_area(plan->down, plan->across), windows = ty_output_area(plan->down, plan->across);
  int64_t size = ty_size_of(dtype);
  ty_dtype math = ty_math_dtype(dtype);
  ty_buffer buffer;
  ty_extent extent = {TY_POOL_LANES, area};
  ty_grid pixels = ty_packed(buffer.bytes, math, extent);
  ty_load_tile(&pixels, math, &(ty_grid){(char *)plan->guide + first * area * size, area * size, size}, dtype, extent);
  if (plan->spreads) memset(plan->result + first * area * size, 0, (size_t)(TY_POOL_LANES * area * size));

  ty_pooled_planes planes = {buffer.bytes, plan->across.input, plan->down.dilation, plan->across.dilation};
  const ty_loops *loops = ty_loops_for(math);
  window own = {.plane = first * area, .index = first * windows};
  for (int i = 0; i < plan->down.output; i++) {
    own.rows = ty_taps_of(&plan->down, i);
    for (int j = 0; j < plan->across.output; j++, own.index++) {
      int32_t chosen[TY_POOL_LANES];
      own.columns = ty_taps_of(&plan->across, j);
      loops->find_maxima_of_planes(&planes, own.rows, own.columns, chosen);
      for (int lane = 0; lane < TY_POOL_LANES; lane++)
        pool_chosen(dtype, plan, own.index + lane * windows,
                    is_empty(own) ? -1 : own.plane + lane * area + chosen[lane]);
    }
  }
}

/* ---- Planes ---- */

FORMULA void pool_plane(ty_dtype dtype, const ty_pool_plan *plan, int64_t plane, ty_column_maxima *room) {
  int64_t area = (int64_t)plan->down.input * plan->across.input;
  int longest = longest_run(plan);
  window own = {.plane = plane * area, .index = plane * plan->down.output * plan->across.output};
  if (plan->spreads) memset(plan->result + own.plane * ty_size_of(dtype), 0, (size_t)(area * ty_size_of(dtype)));
  for (int i = 0; i < plan->down.output; i++) {
    own.rows = ty_taps_of(&plan->down, i);
    double height = ty_averaged_in(&plan->down, i, plan->counts_padding);
    for (int j = 0, done; j < plan->across.output; j += done, own.index += done) {
      own.columns = ty_taps_of(&plan->across, j);
      done = 1;
      if (longest > 0 && own.rows.first < own.rows.end)
        pool_run(dtype, plan, own, j, done = (int)ty_min(longest, plan->across.output - j), room);
      else if (plan->guide)
        pool_chosen(dtype, plan, own.index, find_maximum(dtype, plan, own));
      else
        pool_mean(dtype, plan, own, height * ty_averaged_in(&plan->across, j, plan->counts_padding));
    }
  }
}

FORMULA void pool_planes_of(ty_dtype dtype, const ty_pool_plan *plan, int64_t begin, int64_t end) {
  for (; has_small_planes(plan) && begin + TY_POOL_LANES <= end; begin += TY_POOL_LANES)
    pool_small_planes(dtype, plan, begin);
  ty_column_maxima room = {0};
  for (; begin < end; begin++) pool_plane(dtype, plan, begin, &room);
}

static void pool_planes(void *context, int64_t begin, int64_t end) {
  const ty_pool_plan plan = *(const ty_pool_plan *)context;
  switch (plan.dtype) {
  case TY_FLOAT32: pool_planes_of(TY_FLOAT32, &plan, begin, end); break;
  case TY_FLOAT64: pool_planes_of(TY_FLOAT64, &plan, begin, end); break;
  case TY_FLOAT16: pool_planes_of(TY_FLOAT16, &plan, begin, end); break;
  default: pool_planes_of(TY_BFLOAT16, &plan, begin, end);
  }
}

bool ty_cpu_supports_pool(const ty_pool_plan *plan) { return !plan->has_channels_last; }

ty_status ty_cpu_pool(const ty_queue *queue, const ty_pool_plan *plan) {
  (void)queue;
  ty_parallel(plan->planes, ELEMENTS_PER_THREAD / plan->down.input / plan->across.input, pool_planes, (void *)plan);
  return TY_OK;
}
