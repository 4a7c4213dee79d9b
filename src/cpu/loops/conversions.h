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

/* With AVX2, the compiler's shuffles take longer than the arithmetic on a bfloat16. */
#if defined(__AVX2__) && !defined(__AVX512F__)

static void widen_bfloat16(int64_t count, void *to, const void *from) {
  const __m256i to_high_halves =
      _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706, -1, 0x908, -1, 0xb0a, -1, 0xd0c, -1, 0xf0e);
  __m256i *floats = to;
  const __m128i *halves = from;
#pragma GCC unroll 4
  for (; count >= 8; count -= 8)
    _mm256_storeu_si256(floats++,
                        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(halves++)), to_high_halves));
  from_bfloat16(count, floats, halves);
}

/* The floats are split into their halves. An average of 16 bits has the carry of the rounding as its top bit. */
static void narrow_to_bfloat16(int64_t count, void *to, const void *from) {
  const __m256i apart =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  uint16_t *halves = to;
  const float *floats = from;
  for (; count >= 16; count -= 16, floats += 16, halves += 16) {
    __m256 a = _mm256_loadu_ps(floats), b = _mm256_loadu_ps(floats + 8);
    if (_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_UNORD_Q))) break;
    __m256i of_a = _mm256_shuffle_epi8((__m256i)a, apart), of_b = _mm256_shuffle_epi8((__m256i)b, apart);
    __m256i low = _mm256_unpacklo_epi64(of_a, of_b), high = _mm256_unpackhi_epi64(of_a, of_b);
    __m256i to_even = (high & _mm256_set1_epi16(1)) | _mm256_set1_epi16(0x7ffe);
    __m256i rounded = _mm256_add_epi16(high, _mm256_srli_epi16(_mm256_avg_epu16(low, to_even), 15));
    _mm256_storeu_si256((void *)halves, _mm256_permute4x64_epi64(rounded, 0xd8));
  }
  to_bfloat16(count, halves, floats);
}

#else

#define widen_bfloat16 from_bfloat16
#define narrow_to_bfloat16 to_bfloat16

#endif

#define CONVERSION_ENTRY(name, dtype, ...)                                                                             \
  [dtype] = !T_HAS_HALVES || (dtype != TY_FLOAT16 && dtype != TY_BFLOAT16) ? from_##name                               \
            : dtype == TY_FLOAT16                                          ? widen_float16                             \
                                                                           : widen_bfloat16,
