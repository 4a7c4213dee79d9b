/* The gradient of a softmax or a norm. A row's statistics are found again, while it is in the cache. Each pass takes
 * all the rows, so that short ones need not wait for their sums. */
#pragma once

#include "cpu/normalization/normalize_loops.h"
#include "cpu/products/panels.h"
#include "plans/normalization/rescale.h"

#if T_IS_FLOAT

/* Lanes are emptied into a double this often, so that a long row does not drift. */
enum { SUMMED_AT_ONCE = 64 * LANES };

/* Sets `total` to the sum of an expression in `i`, for i below `count`. */
#define ADD_UP(total, count, term)                                                                                     \
  do {                                                                                                                 \
    int64_t at = 0, whole = (count) & -(int64_t)LANES;                                                                 \
    double so_far = 0;                                                                                                 \
    while (at < whole) {                                                                                               \
      T lanes[LANES] = {0};                                                                                            \
      for (int64_t end = ty_min(at + SUMMED_AT_ONCE, whole); at < end; at += LANES) {                                  \
        VECTORISED for (int lane = 0; lane < LANES; lane++) {                                                          \
          int64_t i = at + lane;                                                                                       \
          lanes[lane] += term;                                                                                         \
        }                                                                                                              \
      }                                                                                                                \
      so_far += fold_lanes(TY_FOLD_SUM, lanes);                                                                        \
    }                                                                                                                  \
    for (int64_t i = whole; i < (count); i++) so_far += term;                                                          \
    total = so_far;                                                                                                    \
  } while (0)

typedef struct {
  const T *data, *g;
  T *out;
  int64_t y, length;
} gradient_row;

FORMULA gradient_row row_at(const ty_gradient_rows *rows, int64_t y) {
  int64_t length = rows->plan->length, start = y * length;
  return (gradient_row){(const T *)rows->data + start, (const T *)rows->gradient + start, (T *)rows->result + start, y,
                        length};
}

FORMULA gradient_row row_after(gradient_row row) {
  return (gradient_row){row.data + row.length, row.g + row.length, row.out + row.length, row.y + 1, row.length};
}

#define EACH_ROW(row) for (gradient_row row = row_at(rows, 0); row.y < rows->height; row = row_after(row))
#define EACH_IN(row) VECTORISED for (int64_t i = 0; i < row.length; i++)

/* Half probabilities do not sum to exactly 1, and the error can be as large as the gradient. So they are scaled. */
static void differentiate_softmax(const ty_gradient_rows *rows) {
  double masses[TY_MOST_GRADIENT_ROWS], weighted[TY_MOST_GRADIENT_ROWS];
  bool is_half = ty_is_half(rows->plan->dtype);
  if (is_half) EACH_ROW(row) ADD_UP(masses[row.y], row.length, row.data[i]);
  EACH_ROW(row) ADD_UP(weighted[row.y], row.length, row.data[i] * row.g[i]);
  EACH_ROW(row) {
    T factor = is_half ? 1 / (T)masses[row.y] : 1, mean = (T)weighted[row.y] * factor;
    EACH_IN(row) row.out[i] = row.data[i] * factor * (row.g[i] - mean);
  }
}

static void differentiate_log_softmax(const ty_gradient_rows *rows) {
  double sums[TY_MOST_GRADIENT_ROWS];
  EACH_ROW(row) ADD_UP(sums[row.y], row.length, row.g[i]);
  gradient_row all = row_at(rows, 0);
  all.length *= rows->height;
  EACH_IN(all) all.out[i] = exp_of_negative(all.data[i]);
  EACH_ROW(row) {
    T sum = (T)sums[row.y];
    EACH_IN(row) row.out[i] = row.g[i] - row.out[i] * sum;
  }
}

/* ---- Norms ---- */

static void measure_rows(const ty_gradient_rows *rows, ty_row_statistics *found) {
  memset(found, 0, (size_t)rows->height * sizeof *found);
  if (rows->plan->rule == TY_LAYER_NORM) EACH_ROW(row) ADD_UP(found[row.y].centre, row.length, row.data[i]);
  EACH_ROW(row) {
    T centre = (T)(found[row.y].centre /= (double)row.length);
    if (rows->plan->rule == TY_LAYER_NORM) ADD_UP(found[row.y].sum, row.length, row.data[i] - centre);
    ADD_UP(found[row.y].squares, row.length, (row.data[i] - centre) * (row.data[i] - centre));
  }
}

FORMULA void write_normalized(gradient_row row, scaling by) {
  EACH_IN(row) row.out[i] = (row.data[i] - by.centre - by.shift) * by.scale;
}

/* For a row of huge or tiny elements. It gives the slope. */
static T write_rescaled(ty_normalize_plan plan, gradient_row row) {
  T largest = 0;
  for (int64_t i = 0; i < row.length; i++) largest = fmax(largest, fabs(row.data[i]));
  T rescale = (T)ty_rescale_for(largest, plan.epsilon, sizeof(T) == sizeof(double));
  EACH_IN(row) row.out[i] = row.data[i] * rescale;
  row.data = row.out;
  ty_row_statistics found;
  measure_rows(&(ty_gradient_rows){&plan, 1, row.data, row.g, .result = row.out}, &found);
  scaling by = scaling_for(&plan, found);
  double variance = fmax(found.squares / (double)plan.length - (double)by.shift * by.shift, 0.0);
  T slope = rescale == 1 ? by.scale : (T)ty_rescaled_slope(variance, plan.epsilon, rescale);
  if (rescale != 1) plan.epsilon = ty_rescaled_epsilon(plan.epsilon, rescale, sizeof(T) == sizeof(double));
  write_normalized(row, scaling_for(&plan, found));
  return slope;
}

static void differentiate_norm(const ty_gradient_rows *rows) {
  const ty_normalize_plan *plan = rows->plan;
  const T *weight = rows->weight;
  ty_row_statistics found[TY_MOST_GRADIENT_ROWS];
  scaling by[TY_MOST_GRADIENT_ROWS];
  double sums[TY_MOST_GRADIENT_ROWS], along[TY_MOST_GRADIENT_ROWS], share = 1 / (double)plan->length;
  double *weight_sums = rows->weight_sums, *bias_sums = rows->bias_sums;
  measure_rows(rows, found);
  EACH_ROW(row) by[row.y] = scaling_for(plan, found[row.y]);
  EACH_ROW(row) {
    if (ty_needs_rescale((float)(found[row.y].squares + found[row.y].centre * found[row.y].centre + plan->epsilon)))
      by[row.y].scale = write_rescaled(*plan, row);
    else
      write_normalized(row, by[row.y]);
    if (weight_sums) EACH_IN(row) weight_sums[i] += row.g[i] * row.out[i], bias_sums[i] += row.g[i];
  }
  EACH_ROW(row) {
    if (plan->rule == TY_LAYER_NORM) ADD_UP(sums[row.y], row.length, row.g[i] * weight[i]);
    ADD_UP(along[row.y], row.length, row.g[i] * weight[i] * row.out[i]);
  }
  EACH_ROW(row) {
    T mean = plan->rule == TY_LAYER_NORM ? (T)(sums[row.y] * share) : 0, part = (T)(along[row.y] * share),
      slope = by[row.y].scale;
    EACH_IN(row) row.out[i] = (row.g[i] * weight[i] - mean - row.out[i] * part) * slope;
  }
}

/* ---- Norms of short rows. They are transposed, so that each lane has a row of its own. ---- */

enum { LONGEST_SHORT_ROW = 32 };

typedef loose_vector short_rows[LONGEST_SHORT_ROW];

#define EACH_ELEMENT for (int64_t i = 0; i < length; i++)

/* Up to a vector of rows. It does nothing if one of them needs rescaling. */
static bool differentiate_side_by_side(const ty_gradient_rows *rows, short_rows weight_sums, short_rows bias_sums) {
  int64_t length = rows->plan->length, size = sizeof(T);
  const T *weight = rows->weight;
  ty_extent turned = {rows->height, length};
  short_rows x, g;
  if (rows->height < IN_VECTOR) memset(x, 0, sizeof x), memset(g, 0, sizeof g);
  move(&(ty_grid){(char *)x, size, VECTOR_BYTES}, &(ty_grid){(char *)rows->data, length * size, size}, turned);
  move(&(ty_grid){(char *)g, size, VECTOR_BYTES}, &(ty_grid){(char *)rows->gradient, length * size, size}, turned);

  T share = 1 / (T)length, centring = rows->plan->rule == TY_LAYER_NORM ? share : 0, epsilon = (T)rows->plan->epsilon;
  loose_vector centre = {0}, shift = {0}, squares = {0}, scale = {0}, mean = {0}, along = {0};
  EACH_ELEMENT centre += x[i];
  centre *= centring;
  EACH_ELEMENT x[i] -= centre, shift += x[i], squares += x[i] * x[i];
  shift *= centring;
  loose_vector variance = squares * share - shift * shift, magnitude = squares + centre * centre + epsilon;
  for (int lane = 0; lane < rows->height; lane++)
    if (ty_needs_rescale((float)magnitude[lane])) return false;
  EACH_LANE(lane) scale[lane] = lane < (int)rows->height ? 1 / sqrt(larger(variance[lane], 0) + epsilon) : 0;
  EACH_ELEMENT {
    x[i] = (x[i] - shift) * scale;
    weight_sums[i] += g[i] * x[i], bias_sums[i] += g[i];
    g[i] *= weight[i], mean += g[i], along += g[i] * x[i];
  }
  mean *= centring, along *= share;
  EACH_ELEMENT g[i] = (g[i] - mean - x[i] * along) * scale;
  move(&(ty_grid){rows->result, size, length * size}, &(ty_grid){(char *)g, VECTOR_BYTES, size},
       (ty_extent){length, rows->height});
  return true;
}

static void differentiate_short_norms(const ty_gradient_rows *rows) {
  int64_t length = rows->plan->length;
  short_rows weight_sums, bias_sums;
  EACH_ELEMENT weight_sums[i] = bias_sums[i] = (loose_vector){0};
  for (int64_t y = 0; y < rows->height; y += IN_VECTOR) {
    gradient_row first = row_at(rows, y);
    ty_gradient_rows some = *rows;
    some.height = ty_min(IN_VECTOR, rows->height - y), some.data = first.data, some.gradient = first.g,
    some.result = first.out;
    if (!differentiate_side_by_side(&some, weight_sums, bias_sums)) differentiate_norm(&some);
  }
  for (int lane = 0; lane < IN_VECTOR && rows->weight_sums; lane++)
    EACH_ELEMENT rows->weight_sums[i] += weight_sums[i][lane], rows->bias_sums[i] += bias_sums[i][lane];
}

static void differentiate_rows(const ty_gradient_rows *rows) {
  if (ty_is_norm(rows->plan->rule))
    (rows->plan->length <= LONGEST_SHORT_ROW ? differentiate_short_norms : differentiate_norm)(rows);
  else
    (rows->plan->rule == TY_SOFTMAX ? differentiate_softmax : differentiate_log_softmax)(rows);
}

#endif
