/* The bits of a T. */
#pragma once

#include "base/formulas/element.h"

/* An integer as wide as T. */
typedef __typeof__(_Generic((T)0, float : 0U, double : 0ULL, default : (T)0)) same_width;

#if T_IS_FLOAT
#define BY_WIDTH(for_float, for_double) (T_BITS == 32 ? (for_float) : (for_double))

enum { FRACTION_BITS = BY_WIDTH(23, 52), EXPONENT_BIAS = BY_WIDTH(127, 1023) };

typedef union {
  T value;
  same_width bits;
} float_fields;
#endif
