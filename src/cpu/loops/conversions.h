/* From every dtype to T, and from T to the half types. */
#pragma once

#include "cpu/loops/common.h"

#define CONVERSION(function, to_type, from_type, expression)                                                           \
  static void function(int64_t count, void *to, const void *from) {                                                    \
    VECTORISED for (int64_t i = 0; i < count; i++) {                                                                   \
      from_type x = ((const from_type *)from)[i];                                                                      \
      ((to_type *)to)[i] = expression;                                                                                 \
    }                                                                                                                  \
  }

#define X(name, dtype, stored, expression) CONVERSION(from_##name, T, stored, expression)
TY_CONVERSIONS(X)
#undef X

#define CONVERSION_ENTRY(name, dtype, ...) [dtype] = from_##name,

#define T_HAS_HALVES (T_IS_FLOAT && sizeof(T) == sizeof(float))

CONVERSION(to_float16, ty_uint16, float, float16_from_float(x))
CONVERSION(to_bfloat16, ty_uint16, float, bfloat16_from_float(x))
