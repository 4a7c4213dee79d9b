/* What the micro-kernels do with a vector: an instruction where there is one, and plain C elsewhere. */
#pragma once

#include "cpu/loops/squares.h"
#include "cpu/products/kernels.h"

enum { IN_VECTOR = VECTOR_BYTES / 4, CACHE_LINE = 64 };

#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias))
typedef VECTOR_OF(float) floats;
typedef VECTOR_OF(uint32_t) words;
typedef VECTOR_OF(int32_t) signed_words;
typedef VECTOR_OF(uint16_t) shorts;
typedef VECTOR_OF(int16_t) signed_shorts;

#if defined(__AVX512F__)
#define WIDE(name) _mm512_##name
typedef __m512i integers;
typedef __m256i_u half_as_wide;
#elif defined(__AVX2__)
#define WIDE(name) _mm256_##name
typedef __m256i integers;
typedef __m128i_u half_as_wide;
#endif

/* These two are assembly, as GCC 12 copies the sums to and fro around their intrinsics. */
#if defined(__AVX512VNNI__)
#define DOT_OF_BYTES "vpdpbusd %2, %1, %0"
#elif defined(__AVXVNNI__)
#define DOT_OF_BYTES "%{vex%} vpdpbusd %2, %1, %0"
#endif
#ifdef __AVX512BF16__
#define DOT_OF_BFLOATS "vdpbf16ps %2, %1, %0"
#endif

FORMULA words repeated_word(const void *from) {
  uint32_t word;
  memcpy(&word, from, sizeof word);
  return word + (words){0};
}

FORMULA floats plus_products(floats sums, floats a, floats b) {
#ifdef WIDE
  return WIDE(fmadd_ps)(a, b, sums);
#else
  return sums + a * b;
#endif
}

FORMULA floats floats_from(signed_words values) { return __builtin_convertvector(values, floats); }

/* ---- Loading and storing ---- */

/* An element of `size` bytes in each lane, with zeros above it. */
FORMULA words load_spread(int size, const char *from) {
  if (size == 4) return *(const words *)from;
#if defined(__AVX512F__)
  if (size == 1) return (words)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(__AVX2__)
  if (size == 1) return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#endif
#ifdef WIDE
  return (words)WIDE(cvtepu16_epi32)(*(const half_as_wide *)from);
#else
  words lanes;
  UNROLLED for (int i = 0; i < IN_VECTOR; i++) lanes[i] = size == 1 ? (uint8_t)from[i] : ((const uint16_t *)from)[i];
  return lanes;
#endif
}

FORMULA floats load_floats(ty_dtype dtype, const char *from) {
  if (dtype == TY_FLOAT32) return *(const floats *)from;
  if (dtype == TY_BFLOAT16) return (floats)(load_spread(2, from) << 16);
#ifdef WIDE
  return WIDE(cvtph_ps)(*(const half_as_wide *)from);
#else
  floats lanes = {0};
  VECTORISED for (int i = 0; i < IN_VECTOR; i++) lanes[i] = float_from_float16(((const uint16_t *)from)[i]);
  return lanes;
#endif
}

/* As bfloat16_from_float does. */
FORMULA words rounded_to_bfloats(floats values) {
  words bits = (words)values, is_nan = (words)((signed_words)(bits & 0x7fffffff) > 0x7f800000);
  return ((bits + 0x7fff + (bits >> 16 & 1)) >> 16 & ~is_nan) | (0x7fc0 & is_nan);
}

FORMULA void store_floats(ty_dtype dtype, char *to, floats values) {
  typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));
  if (dtype == TY_FLOAT32)
    *(floats *)to = values;
  else if (dtype == TY_BFLOAT16)
    *(halves *)to = __builtin_convertvector(rounded_to_bfloats(values), halves);
  else
#ifdef WIDE
    *(half_as_wide *)to = WIDE(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT);
#else
    VECTORISED for (int i = 0; i < IN_VECTOR; i++) ((uint16_t *)to)[i] = float16_from_float(values[i]);
#endif
}

/* At the edge of a matrix, the bytes that are there pass through a buffer, with zeros after them. */
typedef struct {
  words vectors[2];
} edge;

FORMULA const char *padded(edge *buffer, const char *from, int64_t bytes, int wanted) {
  if (__builtin_expect(bytes >= wanted, true)) return from;
#ifdef __AVX512F__
  UNROLLED for (int i = 0; i * VECTOR_BYTES < wanted; i++) {
    int64_t left = bytes - i * VECTOR_BYTES;
    uint64_t mask = left >= VECTOR_BYTES ? ~0ULL : (1ULL << ty_max(left, 0)) - 1;
    buffer->vectors[i] = (words)_mm512_maskz_loadu_epi8(mask, from + i * VECTOR_BYTES);
  }
#else
  memset(buffer, 0, sizeof *buffer);
  memcpy(buffer, from, (size_t)bytes);
#endif
  return (const char *)buffer;
}

FORMULA int size_of(ty_dtype dtype) { return dtype == TY_FLOAT32 ? 4 : dtype == TY_UINT8 ? 1 : 2; }

/* These two take the first `count` lanes, which may be more than all. */
FORMULA floats load_some_floats(ty_dtype dtype, const char *from, int64_t count) {
  edge buffer;
  return load_floats(dtype, padded(&buffer, from, count * size_of(dtype), IN_VECTOR * size_of(dtype)));
}

FORMULA void store_some_floats(ty_dtype dtype, char *to, floats values, int64_t count) {
  edge buffer;
  store_floats(dtype, count >= IN_VECTOR ? to : (char *)&buffer, values);
  if (count < IN_VECTOR) memcpy(to, &buffer, (size_t)count * size_of(dtype));
}
