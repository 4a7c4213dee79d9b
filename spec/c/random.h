/* Seeded numbers for the C tests and benchmarks. */
#pragma once

#include <math.h>
#include <stdint.h>

/* From 0 to `bound` - 1, by the high bits of Knuth's linear congruential generator. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)((*state >> 32) * bound >> 32);
}

/* Each doubling between the two sizes is as likely as any other. */
static inline int64_t random_size(uint64_t *state, int64_t least, int64_t most) {
  return (int64_t)((double)least * pow((double)most / (double)least, random_below(state, 1U << 30) * 0x1p-30));
}
