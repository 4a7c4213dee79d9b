/* The gradient of a softmax or a norm, a row at a time. The row's statistics are found again, while it is in the cache.
 */
#pragma once

#include "cpu/normalization/normalize_loops.h"
#include "plans/normalization/rescale.h"

#if T_IS_FLOAT

/* Lanes are emptied into a double this often, so that a long row does not drift. */
enum { SUMMED_AT_ONCE = 64 * LANES };

/* Sets `first` and `second` to the sums of two expressions in `i`, for i below `count`. */
#define SUM_TWO(count, first, first_term, second, second_term)                                                         \
  do {                                                                                                                 \
    int64_t at = 0, whole = (count) / LANES * LANES;                                                                   \
    for (first = second = 0; at < whole;) {                                                                            \
      T firsts[LANES] = {0}, seconds[LANES] = {0};                                                                     \
      for (int64_t end = ty_min(at + SUMMED_AT_ONCE, whole); at < end; at += LANES) {                                  \
        VECTORISED for (int lane = 0; lane < LANES; lane++) {                                                          \
          int64_t i = at + lane;                                                                                       \
          firsts[lane] += first_term, seconds[lane] += second_term;                                                    \
        }                                                                                                              \
      }                                                                                                                \
      first += fold_lanes(TY_FOLD_SUM, firsts), second += fold_lanes(TY_FOLD_SUM, seconds);                            \
    }                                                                                                                  \
    for (int64_t i = whole; i < (count); i++) first += first_term, second += second_term;                              \
  } while (0)

/* Half probabilities do not sum to exactly 1, and the error can be as large as the gradient. So they are scaled. */
static void differentiate_softmax(const ty_gradient_row *row) {
  const T *p = row->data, *g = row->gradient;
  T *out = row->result;
  int64_t length = row->plan->length;
  double mass, weighted;
  SUM_TWO(length, mass, p[i], weighted, p[i] * g[i]);
  T factor = ty_is_half(row->plan->dtype) ? (T)(1 / mass) : 1, mean = (T)weighted * factor;
  VECTORISED for (int64_t i = 0; i < length; i++) out[i] = p[i] * factor * (g[i] - mean);
}

static void differentiate_log_softmax(const ty_gradient_row *row) {
  const T *logarithms = row->data, *g = row->gradient;
  T *out = row->result;
  int64_t length = row->plan->length;
  double sum, unused;
  SUM_TWO(length, sum, g[i], unused, 0);
  VECTORISED for (int64_t i = 0; i < length; i++) out[i] = g[i] - exp_of_negative(logarithms[i]) * (T)sum;
}

static ty_row_statistics measure_row(const ty_gradient_row *row, T rescale) {
  const T *x = row->data;
  int64_t length = row->plan->length;
  ty_row_statistics found = {0};
  if (row->plan->rule == TY_LAYER_NORM) SUM_TWO(length, found.centre, x[i] * rescale, found.sum, 0);
  T centre = (T)(found.centre /= (double)length);
  SUM_TWO(length, found.sum, x[i] * rescale - centre, found.squares,
          (x[i] * rescale - centre) * (x[i] * rescale - centre));
  return found;
}

static void differentiate_norm(const ty_gradient_row *row) {
  const T *x = row->data, *g = row->gradient, *weight = row->weight;
  ty_normalize_plan plan = *row->plan;
  T *out = row->result, rescale = 1, largest = 0;
  ty_row_statistics found = measure_row(row, rescale);
  if (ty_needs_rescale((float)(found.squares + found.centre * found.centre + plan.epsilon))) {
    for (int64_t i = 0; i < plan.length; i++) largest = fmax(largest, fabs(x[i]));
    rescale = (T)ty_rescale_for(largest, plan.epsilon, sizeof(T) == sizeof(double));
    found = measure_row(row, rescale);
  }
  scaling by = scaling_for(&plan, found);
  T slope = by.scale;
  if (rescale != 1) {
    double variance = fmax(found.squares / (double)plan.length - (double)by.shift * by.shift, 0.0);
    slope = (T)ty_rescaled_slope(variance, plan.epsilon, rescale);
    plan.epsilon = ty_rescaled_epsilon(plan.epsilon, rescale, sizeof(T) == sizeof(double));
    by = scaling_for(&plan, found);
  }
  VECTORISED for (int64_t i = 0; i < plan.length; i++) out[i] = (x[i] * rescale - by.centre - by.shift) * by.scale;
  double *weight_sums = row->weight_sums, *bias_sums = row->bias_sums, sum, along;
  if (weight_sums) {
    VECTORISED for (int64_t i = 0; i < plan.length; i++) weight_sums[i] += g[i] * out[i], bias_sums[i] += g[i];
  }
  SUM_TWO(plan.length, sum, g[i] * weight[i], along, g[i] * weight[i] * out[i]);
  T mean = plan.rule == TY_LAYER_NORM ? (T)(sum / (double)plan.length) : 0, share = (T)(along / (double)plan.length);
  VECTORISED for (int64_t i = 0; i < plan.length; i++) out[i] = (g[i] * weight[i] - mean - out[i] * share) * slope;
}

static void differentiate_row(const ty_gradient_row *row) {
  ty_normalization rule = row->plan->rule;
  (ty_is_norm(rule) ? differentiate_norm : rule == TY_SOFTMAX ? differentiate_softmax : differentiate_log_softmax)(row);
}

#define DIFFERENTIATE_ROW differentiate_row
#else
#define DIFFERENTIATE_ROW NULL
#endif
