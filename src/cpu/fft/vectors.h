/* Vectors of complex numbers with their parts apart, and the shuffles that get them from memory and back. */
#pragma once

#include "cpu/fft/kernels.h"

#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if BITS == 32
typedef float real;
typedef int32_t lane_number;
#define INTRINSIC(name) name##_ps
#else
typedef double real;
typedef int64_t lane_number;
#define INTRINSIC(name) name##_pd
#endif

#if defined(__AVX512F__)
#define LANES (512 / BITS)
#elif defined(__AVX2__)
#define LANES (256 / BITS)
#else
#define LANES (128 / BITS)
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef real vector __attribute__((vector_size(LANES * sizeof(real))));
typedef lane_number lane_numbers __attribute__((vector_size(sizeof(vector))));

/* An element of a bundle. */
typedef struct {
  vector re, im;
} element;

/* ---- Arithmetic ---- */

INLINE element plus(element a, element b) { return (element){a.re + b.re, a.im + b.im}; }
INLINE element minus(element a, element b) { return (element){a.re - b.re, a.im - b.im}; }
INLINE element plus_i_times(element a, element b) { return (element){a.re - b.im, a.im + b.re}; }
INLINE element minus_i_times(element a, element b) { return (element){a.re + b.im, a.im - b.re}; }
INLINE element scaled(element a, real factor) { return (element){a.re * factor, a.im * factor}; }
INLINE element conjugate(element a) { return (element){a.re, 0 - a.im}; }
INLINE element conjugate_if(bool condition, element a) { return condition ? conjugate(a) : a; }

INLINE element times(element a, element b) { return (element){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

/* One number of a table, in every lane. */
INLINE element entry(const void *table, int64_t index) {
  const real *parts = (const real *)table + 2 * index;
  return (element){parts[0] - (vector){0}, parts[1] - (vector){0}};
}

/* ---- Shuffles ---- */

#if LANES == 2
#define EACH_LANE(f) f(0), f(1)
#elif LANES == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif LANES == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH_LANE(f)                                                                                                   \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, source_of) __builtin_shufflevector(a, b, EACH_LANE(source_of))
#else
#define SHUFFLE(a, b, source_of) __builtin_shuffle(a, b, (lane_numbers){EACH_LANE(source_of)})
#endif

#define IN_ORDER(lane) (lane)
#define BACKWARDS(lane) (LANES - 1 - (lane))
#define EVENS(lane) (2 * (lane))
#define ODDS(lane) (2 * (lane) + 1)
#define FIRST_HALVES(lane) ((lane) / 2 + (lane) % 2 * LANES)
#define SECOND_HALVES(lane) (FIRST_HALVES(lane) + LANES / 2)

INLINE element reversed(element a) { return (element){SHUFFLE(a.re, a.re, BACKWARDS), SHUFFLE(a.im, a.im, BACKWARDS)}; }

INLINE void transpose(vector rows[LANES]) {
  UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
    vector zipped[LANES];
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
      zipped[2 * i] = SHUFFLE(rows[i], rows[i + LANES / 2], FIRST_HALVES);
      zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + LANES / 2], SECOND_HALVES);
    }
    UNROLLED for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
  }
}

/* ---- Memory. These touch only `count` numbers, or a vector's worth if that is less. Other lanes are 0. ---- */

INLINE vector load(const real *from, int64_t count) {
  vector loaded = {0};
  if (count >= LANES) return memcpy(&loaded, from, sizeof loaded), loaded;
  if (count <= 0) return loaded;
#if defined(__AVX512F__)
  return INTRINSIC(_mm512_maskz_loadu)((1U << count) - 1, from);
#elif defined(__AVX2__)
  return INTRINSIC(_mm256_maskload)(from, (__m256i)((lane_numbers){EACH_LANE(IN_ORDER)} < (lane_number)count));
#else
  UNROLLED for (int lane = 0; lane < LANES - 1; lane++) loaded[lane] = lane < count ? from[lane] : 0;
  return loaded;
#endif
}

INLINE void store(real *to, int64_t count, vector stored) {
  if (count >= LANES) {
    memcpy(to, &stored, sizeof stored);
  } else if (count > 0) {
#if defined(__AVX512F__)
    INTRINSIC(_mm512_mask_storeu)(to, (1U << count) - 1, stored);
#elif defined(__AVX2__)
    INTRINSIC(_mm256_maskstore)(to, (__m256i)((lane_numbers){EACH_LANE(IN_ORDER)} < (lane_number)count), stored);
#else
    UNROLLED for (int lane = 0; lane < LANES - 1; lane++) {
      if (lane < count) to[lane] = stored[lane];
    }
#endif
  }
}

INLINE element load_complex(const real *from, int64_t count) {
  vector first = load(from, 2 * count), second = load(from + LANES, 2 * count - LANES);
  return (element){SHUFFLE(first, second, EVENS), SHUFFLE(first, second, ODDS)};
}

INLINE void store_complex(real *to, int64_t count, element z) {
  store(to, 2 * count, SHUFFLE(z.re, z.im, FIRST_HALVES));
  store(to + LANES, 2 * count - LANES, SHUFFLE(z.re, z.im, SECOND_HALVES));
}
