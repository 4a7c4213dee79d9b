/* A norm's row whose squares could overflow or vanish is measured again, after it is rescaled by a power of two, which
 * is exact and leaves the result as it is. `is_double` tells the dtype of the arithmetic. */
#pragma once

#include "base/formulas/types.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

/* `squares` is the sum of epsilon, the centre's square and those of the distances from it. The bounds leave room for
 * a row of any length. */
FORMULA bool ty_needs_rescale(float squares) { return !(squares > 0x1p-50F && squares < 0x1p120F); }

FORMULA double ty_least_normal(bool is_double) { return is_double ? 0x1p-1022 : 0x1p-126; }

FORMULA double ty_rescale_for(double largest, double epsilon, bool is_double) {
  double least = ty_least_normal(is_double), size = fmax(largest, sqrt(epsilon));
  return ldexp(1.0, -ilogb(fmin(fmax(size, least), 1 / least)));
}

/* It must not vanish, or a row of equal elements would be 0 over 0. */
FORMULA double ty_rescaled_epsilon(double epsilon, double rescale, bool is_double) {
  return epsilon > 0 ? fmax(epsilon * rescale * rescale, ty_least_normal(is_double)) : 0;
}

/* 1 / sqrt(variance + epsilon) of the row as it was, given the variance of the rescaled one. */
FORMULA double ty_rescaled_slope(double variance, double epsilon, double rescale) {
  return 1 / hypot(sqrt(variance) / rescale, sqrt(epsilon));
}
