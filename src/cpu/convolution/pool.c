/* Pooling, a plane to a thread. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"
#include "plans/convolution/windows.h"

#include <math.h>
#include <string.h>

enum { ELEMENTS_PER_THREAD = 1 << 13, MOST_STRIDE_AREA = 16 };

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

/* The first maximum or the last NaN; or -1, as dilation can leave a window with nothing but padding. */
FORMULA int64_t find_maximum(ty_dtype dtype, const ty_pool_plan *plan, window own) {
  bool is_empty = own.rows.first >= own.rows.end || own.columns.first >= own.columns.end;
  int64_t chosen = is_empty ? -1 : own.plane + (int64_t)own.rows.first * plan->across.input + own.columns.first;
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

/* ---- Maxima by vectors, which try the window at every element of a run, whatever the stride ---- */

typedef struct {
  int64_t first, end; /* of the corners that have been tried */
  int32_t offsets[TY_MAX_CORNERS];
} maxima;

static int reach_of(const ty_slide *slide) { return (slide->size - 1) * slide->dilation; }

static bool is_inside(const ty_slide *slide, int index) {
  int first = index * slide->stride - slide->padding;
  return first >= 0 && first + reach_of(slide) < slide->input;
}

static bool suits_vectors(const ty_pool_plan *plan) {
  return plan->guide && !ty_is_half(plan->dtype) && (int64_t)plan->down.input * plan->across.input <= INT32_MAX &&
         (int64_t)plan->down.stride * plan->across.stride <= MOST_STRIDE_AREA;
}

static void try_corners(const ty_pool_plan *plan, maxima *found, int64_t first) {
  int64_t width = plan->across.input, reach = reach_of(&plan->down) * width + reach_of(&plan->across);
  found->first = first;
  found->end = ty_min(first + TY_MAX_CORNERS, plan->planes * plan->down.input * width - reach);
  const char *corners = plan->guide + first * ty_size_of(plan->dtype);
  ty_loops_for(plan->dtype)
      ->find_maxima(&plan->down, &plan->across, (int)(found->end - first), found->offsets, corners);
}

/* Pools the windows from column `j` on that lie wholly inside the image, and gives how many those are. */
FORMULA int pool_inside(ty_dtype dtype, const ty_pool_plan *plan, window own, int j, maxima *found) {
  const ty_slide *across = &plan->across;
  int count =
      ty_min(across->output - j, (across->input - 1 - reach_of(across) - own.columns.first) / across->stride + 1);
  int64_t corner = own.plane + (int64_t)own.rows.first * across->input + own.columns.first;
  for (int i = 0; i < count; i++, corner += across->stride) {
    if (corner >= found->end) try_corners(plan, found, corner);
    pool_chosen(dtype, plan, own.index + i, corner + found->offsets[corner - found->first]);
  }
  return count;
}

/* ---- Planes ---- */

FORMULA void pool_plane(ty_dtype dtype, const ty_pool_plan *plan, int64_t plane, maxima *found) {
  int64_t area = (int64_t)plan->down.input * plan->across.input;
  window own = {.plane = plane * area, .index = plane * plan->down.output * plan->across.output};
  if (plan->spreads) memset(plan->result + own.plane * ty_size_of(dtype), 0, (size_t)(area * ty_size_of(dtype)));
  for (int i = 0; i < plan->down.output; i++) {
    own.rows = ty_taps_of(&plan->down, i);
    double height = ty_averaged_in(&plan->down, i, plan->counts_padding);
    for (int j = 0, done; j < plan->across.output; j += done, own.index += done) {
      own.columns = ty_taps_of(&plan->across, j);
      done = 1;
      if (found && is_inside(&plan->down, i) && is_inside(&plan->across, j))
        done = pool_inside(dtype, plan, own, j, found);
      else if (plan->guide)
        pool_chosen(dtype, plan, own.index, find_maximum(dtype, plan, own));
      else
        pool_mean(dtype, plan, own, height * ty_averaged_in(&plan->across, j, plan->counts_padding));
    }
  }
}

static void pool_planes(void *context, int64_t begin, int64_t end) {
  const ty_pool_plan plan = *(const ty_pool_plan *)context;
  maxima space, *found = suits_vectors(&plan) ? &space : NULL;
  space.first = space.end = 0;
  for (int64_t plane = begin; plane < end; plane++)
    plan.dtype == TY_FLOAT32 ? pool_plane(TY_FLOAT32, &plan, plane, found)
                             : pool_plane(plan.dtype, &plan, plane, found);
}

ty_status ty_cpu_pool(const ty_queue *queue, const ty_pool_plan *plan) {
  (void)queue;
  ty_parallel(plan->planes, ELEMENTS_PER_THREAD / plan->down.input / plan->across.input, pool_planes, (void *)plan);
  return TY_OK;
}
