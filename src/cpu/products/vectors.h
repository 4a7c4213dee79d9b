/* What the micro-kernels do with a vector: an instruction where there is one, and plain C elsewhere. */
#pragma once

#include "cpu/loops/squares.h"
#include "cpu/products/kernels.h"

/* Given a count, Clang unrolls a loop before it knows its length, and the sums then stay in memory. */
#ifdef __clang__
#undef UNROLLED
#define UNROLLED _Pragma("clang loop unroll(full)")
#endif

enum { IN_VECTOR = VECTOR_BYTES / 4, CACHE_LINE = 64 };

#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias))
typedef VECTOR_OF(float) floats;
typedef VECTOR_OF(uint32_t) words;
typedef VECTOR_OF(int32_t) signed_words;
typedef VECTOR_OF(uint16_t) shorts;
typedef VECTOR_OF(int16_t) signed_shorts;
typedef uint16_t low_halves __attribute__((vector_size(2 * IN_VECTOR), aligned(1), may_alias));
typedef uint8_t low_bytes __attribute__((vector_size(IN_VECTOR), aligned(1), may_alias));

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
  if (size == 1) return __builtin_convertvector(__builtin_convertvector(*(const low_bytes *)from, low_halves), words);
  return __builtin_convertvector(*(const low_halves *)from, words);
#endif
}

FORMULA floats load_floats(ty_dtype dtype, const char *from) {
  if (dtype == TY_FLOAT32) return *(const floats *)from;
  if (dtype == TY_BFLOAT16) return (floats)(load_spread(2, from) << 16);
#ifdef WIDE
  return WIDE(cvtph_ps)(*(const half_as_wide *)from);
#else
  words halves = load_spread(2, from), magnitudes = (halves & 0x7fff) << 13; /* as float_from_float16 does */
  words beyond = (words)((signed_words)magnitudes >= 0x7c00 << 13) & 0x7f800000;
  return (floats)((words)((floats)magnitudes * 0x1p112F) | beyond | (halves & 0x8000) << 16);
#endif
}

/* As bfloat16_from_float does. */
FORMULA words rounded_to_bfloats(floats values) {
  words bits = (words)values, is_nan = (words)((signed_words)(bits & 0x7fffffff) > 0x7f800000);
  return ((bits + 0x7fff + (bits >> 16 & 1)) >> 16 & ~is_nan) | (0x7fc0 & is_nan);
}

/* Stores the low `size` bytes of each of the first `count` lanes, which may be more than all. */
FORMULA void store_low_bytes(int size, char *to, words lanes, int64_t count) {
#ifdef __AVX512F__
  __mmask16 mask = count >= IN_VECTOR ? 0xffff : (1 << count) - 1;
  if (size == 4) _mm512_mask_storeu_epi32(to, mask, (integers)lanes);
  if (size == 2) _mm256_mask_storeu_epi16(to, mask, _mm512_cvtepi32_epi16((integers)lanes));
  if (size == 1) _mm_mask_storeu_epi8(to, mask, _mm512_cvtepi32_epi8((integers)lanes));
#else
  low_halves halves = __builtin_convertvector(lanes, low_halves);
  low_bytes bytes = __builtin_convertvector(halves, low_bytes);
  const void *from = size == 4 ? (void *)&lanes : size == 2 ? (void *)&halves : &bytes;
  count >= IN_VECTOR ? memcpy(to, from, IN_VECTOR * size) : memcpy(to, from, (size_t)count * size);
#endif
}

/* At the edge of a matrix, the bytes that are there pass through a buffer, with zeros after them. */
FORMULA const char *padded(words *buffer, const char *from, int64_t bytes, int wanted) {
  if (__builtin_expect(bytes >= wanted, true)) return from;
#ifdef __AVX512F__
  *buffer = (words)_mm512_maskz_loadu_epi8((1ULL << ty_max(bytes, 0)) - 1, from);
#else
  memset(buffer, 0, sizeof *buffer);
  memcpy(buffer, from, (size_t)bytes);
#endif
  return (const char *)buffer;
}

FORMULA int size_of(ty_dtype dtype) { return dtype == TY_FLOAT32 ? 4 : dtype == TY_UINT8 ? 1 : 2; }

/* These two take the first `count` lanes, which may be more than all. */
FORMULA floats load_some_floats(ty_dtype dtype, const char *from, int64_t count) {
  words buffer;
  return load_floats(dtype, padded(&buffer, from, count * size_of(dtype), IN_VECTOR * size_of(dtype)));
}

FORMULA void store_some_floats(ty_dtype dtype, char *to, floats values, int64_t count) {
  words lanes = dtype == TY_BFLOAT16 ? rounded_to_bfloats(values) : (words)values;
#ifdef WIDE
  if (dtype == TY_FLOAT16) lanes = (words)WIDE(cvtepu16_epi32)(WIDE(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT));
#else
  for (int i = 0; i < IN_VECTOR && dtype == TY_FLOAT16; i++) lanes[i] = float16_from_float(values[i]);
#endif
  store_low_bytes(size_of(dtype), to, lanes, count);
}
