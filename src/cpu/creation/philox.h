/* `philox` for a block of counters. Each word lies in the low half of a lane of 64 bits, where one instruction gives a
 * whole product. Left to itself, the compiler spends most of the time packing and unpacking them. */
#pragma once

#include "cpu/loops/common.h"

#include "plans/creation/fill_formulas.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

enum { COUNTERS = 16, WORD_LANES = VECTOR_BYTES / sizeof(ty_uint64), WORD_VECTORS = 2 };

typedef ty_uint64 words __attribute__((vector_size(VECTOR_BYTES)));

typedef struct {
  ty_uint64 x[COUNTERS], y[COUNTERS], z[COUNTERS], w[COUNTERS];
} drawn_words;

FORMULA words times_word(words a, ty_uint32 factor) {
#if defined(__AVX512F__)
  return (words)_mm512_mul_epu32((__m512i)a, _mm512_set1_epi64(factor));
#elif defined(__AVX2__)
  return (words)_mm256_mul_epu32((__m256i)a, _mm256_set1_epi64x(factor));
#elif defined(__SSE2__)
  return (words)_mm_mul_epu32((__m128i)a, _mm_set1_epi64x(factor));
#else
  return (a & 0xffffffff) * factor;
#endif
}

/* The rounds of several vectors overlap, as each waits for its products. */
static void draw_words(const ty_fill_parameters *fill, int64_t first, drawn_words *drawn) {
  for (int at = 0; at < COUNTERS; at += WORD_VECTORS * WORD_LANES) {
    words x[WORD_VECTORS], y[WORD_VECTORS], z[WORD_VECTORS], w[WORD_VECTORS], lanes = {0};
    UNROLLED for (int lane = 0; lane < WORD_LANES; lane++) lanes[lane] = (ty_uint64)lane;
    UNROLLED for (int i = 0; i < WORD_VECTORS; i++) {
      x[i] = lanes + (ty_uint64)(first + at + (int64_t)i * WORD_LANES), y[i] = x[i] >> 32;
      z[i] = (words){0} + fill->draw, w[i] = z[i] >> 32;
    }
    UNROLLED for (ty_uint64 round = 0; round < PHILOX_ROUNDS; round++) {
      UNROLLED for (int i = 0; i < WORD_VECTORS; i++) {
        words of_x = times_word(x[i], PHILOX_OF_X), of_z = times_word(z[i], PHILOX_OF_Z);
        x[i] = of_z >> 32 ^ (y[i] ^ (fill->seed + round * PHILOX_LOW_STEP)), y[i] = of_z;
        z[i] = of_x >> 32 ^ (w[i] ^ ((fill->seed >> 32) + round * PHILOX_HIGH_STEP)), w[i] = of_x;
      }
    }
    memcpy(drawn->x + at, x, sizeof x), memcpy(drawn->y + at, y, sizeof y);
    memcpy(drawn->z + at, z, sizeof z), memcpy(drawn->w + at, w, sizeof w);
  }
}

FORMULA random_bits drawn_bits(const drawn_words *drawn, int64_t index) {
  return (random_bits){(ty_uint32)drawn->x[index], (ty_uint32)drawn->y[index], (ty_uint32)drawn->z[index],
                       (ty_uint32)drawn->w[index]};
}
