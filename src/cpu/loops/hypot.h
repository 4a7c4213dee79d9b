/* The loops of float32 widen their operands for some derivatives. The squares of those fit a double, so they need none
 * of the scaling that makes hypot slow. */
#pragma once

#include "cpu/loops/common.h"

#if T_IS_FLOAT
FORMULA double hypot_of_wide(double a, double b) {
  if (T_BITS == 64) return (hypot)(a, b);
  double length = sqrt(a * a + b * b);
  return ((fabs(a) == INFINITY) | (fabs(b) == INFINITY)) ? INFINITY : length;
}

#undef hypot
#define hypot(a, b) _Generic((a) + (b), float : hypotf, default : hypot_of_wide)(a, b)
#endif
