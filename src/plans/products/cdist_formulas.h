/* What one difference adds to a distance, and to its gradient. */
#pragma once

#include "base/formulas/arithmetic.h"
#include "plans/products/cdist.h"

/* ---- Distances ---- */

FORMULA T with_difference(int norm, T p, T total, T difference) {
  if (norm == TY_NORM_2) return multiply_add(difference, difference, total);
  if (norm == TY_NORM_INFINITY) return larger(total, fabs(difference));
  return total + (norm == TY_NORM_0   ? (T)(difference != 0)
                  : norm == TY_NORM_1 ? fabs(difference)
                                      : pow(fabs(difference), p));
}

FORMULA double larger_total(double a, double b) { return a != a ? a : a > b ? a : b; }
FORMULA double both_totals(int norm, double a, double b) {
  return norm == TY_NORM_INFINITY ? larger_total(a, b) : a + b;
}

FORMULA T distance_from(int norm, T p, T total) {
  return norm == TY_NORM_2 ? sqrt(total) : norm == TY_NORM_P ? (T)pow((double)total, 1 / (double)p) : total;
}

/* Outside this range, a power may have overflowed, or vanished where it counts. And the root multiplies a rounding
 * error by 1 / p. Such a distance is taken again in double, from the differences over the largest. */
FORMULA bool needs_scaling(int norm, T p, T total) {
  bool is_in_range = (total > (T)(T_BITS == 32 ? 1e-25 : 1e-280)) & (total < T_HIGHEST);
  return norm == TY_NORM_2 ? !is_in_range : norm == TY_NORM_P && (!is_in_range | (p < (T)0.5));
}

FORMULA bool can_scale_by(double largest) { return largest > 0 && largest < INFINITY; }
FORMULA double power_of(double x, double p) { return p == 2 ? x * x : pow(fabs(x), p); }

/* ---- Gradients ---- */

FORMULA T times_sign(T g, T x) { return (x > 0 ? g : 0) - (x < 0 ? g : 0); }

/* For p = 2, a term is the difference times this. */
FORMULA T weight_of(T g, T distance) { return (distance == 0 ? 0 : g) / (distance == 0 ? 1 : distance); }

/* A weight must not overflow, nor lose digits to underflow that a large difference would bring back in range. */
FORMULA bool is_sound(T weight, T distance) {
  T least = distance < (T)0x1p23 ? 0 : (T)(T_BITS == 32 ? 1e-37 : 1e-307);
  return (fabs(weight) >= least) & (fabs(weight) < T_HIGHEST);
}

typedef enum { BY_SIGN, BY_WEIGHT, BY_RATIO, BY_POWER } slope_rule;

/* `factor` is the weight for BY_WEIGHT, and otherwise the distance's gradient. */
FORMULA T with_slope(slope_rule rule, T p, T total, T factor, T distance, T difference) {
  if (rule == BY_WEIGHT) return multiply_add(factor, difference, total);
  if (rule == BY_SIGN) return total + times_sign(factor, difference);
  T ratio = weight_of(difference, distance);
  if (rule == BY_RATIO) return total + factor * ratio;
  return total + times_sign(factor, ratio) * pow(ratio == 0 ? 1 : fabs(ratio), p - 1);
}
