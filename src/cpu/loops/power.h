/* The vector form of pow leaves negative numbers and zeros to the scalar one, which is ten times slower. So the loops
 * get a pow that gives it neither. */
#pragma once

#include "cpu/loops/common.h"

#define POWER_OF(type)                                                                                                 \
  FORMULA type power_of_##type(type a, type b) {                                                                       \
    type size = fabs(a), of_others = pow(size + (size == 0 ? 1 : 0), b),                                               \
         of_zero = b > 0   ? 0                                                                                         \
                   : b < 0 ? INFINITY                                                                                  \
                           : 1 + b;                                                                                    \
    type magnitude = size == 0 ? of_zero : of_others, half = b / 2;                                                    \
    type of_whole = copysign(magnitude, floor(half) != half ? a : 1), finite = a > -INFINITY ? a : 0;                  \
    type of_fraction = finite < 0 ? NAN : magnitude;                                                                   \
    return floor(b) == b ? of_whole : of_fraction;                                                                     \
  }

#ifdef __SSE4_1__ /* without it, `floor` would keep the loop from vectorising */
POWER_OF(float)
POWER_OF(double)
#undef pow
#define pow(a, b) _Generic((a) + (b), float : power_of_float, default : power_of_double)(a, b)
#endif
