/* From every dtype to T, and from T to the half types. */
#pragma once

#include "cpu/loops/common.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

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

#define T_HAS_HALVES (T_IS_FLOAT && sizeof(T) == sizeof(float))

CONVERSION(to_float16, ty_uint16, T, float16_from_float(BEFORE_HALVING(x)))
CONVERSION(to_bfloat16, ty_uint16, T, bfloat16_from_float(BEFORE_HALVING(x)))

/* The compiler does not find these instructions by itself. */
#ifdef __F16C__

static void widen_float16(int64_t count, void *to, const void *from) {
  float *floats = to;
  const uint16_t *halves = from;
  for (; count >= 8; count -= 8, floats += 8, halves += 8)
    _mm256_storeu_ps(floats, _mm256_cvtph_ps(_mm_loadu_si128((const void *)halves)));
  for (int64_t i = 0; i < count; i++) floats[i] = _cvtsh_ss(halves[i]);
}

static void narrow_to_float16(int64_t count, void *to, const void *from) {
  uint16_t *halves = to;
  const float *floats = from;
  for (; count >= 8; count -= 8, floats += 8, halves += 8)
    _mm_storeu_si128((void *)halves, _mm256_cvtps_ph(_mm256_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT));
  for (int64_t i = 0; i < count; i++) halves[i] = _cvtss_sh(floats[i], _MM_FROUND_TO_NEAREST_INT);
}

#else

CONVERSION(widen_float16, float, ty_uint16, float_from_float16(x))
CONVERSION(narrow_to_float16, ty_uint16, float, float16_from_float(x))

#endif

#define CONVERSION_ENTRY(name, dtype, ...) [dtype] = T_HAS_HALVES && dtype == TY_FLOAT16 ? widen_float16 : from_##name,
