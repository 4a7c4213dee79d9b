/* A loop for each rule of a fill. */
#pragma once

#include "cpu/creation/philox.h"

FORMULA void fill_by(int rule, const ty_fill_parameters *fill, int64_t first, int64_t count, T *out) {
  VECTORISED for (int64_t i = 0; i < count; i++) out[i] = fill_element(rule, fill, first + i);
}

#if T_IS_FLOAT
FORMULA void draw_group(int rule, const ty_fill_parameters *fill, const drawn_words *drawn, int64_t index, T *out) {
  group_of_floats(rule, fill, drawn_bits(drawn, index), out);
}

/* In whole vectors, so that every element meets the same logarithm and cosine. `first` starts a group. */
FORMULA void fill_randomly(int rule, const ty_fill_parameters *fill, int64_t first, int64_t count, T *out) {
  enum { BLOCK = COUNTERS * RANDOM_GROUP };
  for (int64_t done = 0; done < count; done += BLOCK) {
    T block[BLOCK];
    drawn_words drawn;
    draw_words(fill, (first + done) / RANDOM_GROUP, &drawn);
    VECTORISED for (int64_t i = 0; i < COUNTERS; i++) draw_group(rule, fill, &drawn, i, block + i * RANDOM_GROUP);
    if (count - done >= BLOCK)
      memcpy(out + done, block, sizeof block);
    else
      memcpy(out + done, block, (size_t)(count - done) * sizeof(T));
  }
}
#endif

/* Vectors can draw the bits, but have no product wide enough to scale them. */
static void fill_with_integers(const ty_fill_parameters *fill, int64_t first, int64_t count, T *restrict out) {
  for (int64_t done = 0; done < count; done += COUNTERS) {
    drawn_words drawn;
    draw_words(fill, first + done, &drawn);
    for (int64_t i = 0; i < ty_min(COUNTERS, count - done); i++)
      out[done + i] = random_integer(fill, drawn_bits(&drawn, i));
  }
}

/* A round waits for its products, so without vectors that multiply words, several values take each round in turn.
 * `values` has room for a whole group past the count. */
FORMULA void encipher_block(int precision, ty_uint64 round_key, ty_uint64 key_step, int64_t count, ty_uint64 *values) {
#ifdef __AVX512DQ__
  VECTORISED for (int64_t i = 0; i < count; i++) values[i] = enciphered(precision, round_key, key_step, values[i]);
#else
  enum { GROUP = 4 };
  int half = precision / 2;
  for (ty_uint64 *group = values; group < values + count; group += GROUP) {
    ty_uint64 left[GROUP], right[GROUP], key = round_key;
    UNROLLED for (int i = 0; i < GROUP; i++) left[i] = group[i] >> half, right[i] = group[i] - (left[i] << half);
    for (int round = 0; round < FEISTEL_ROUNDS; round += 2, key += 2 * (key_step | 1)) {
      UNROLLED for (int i = 0; i < GROUP; i++) left[i] ^= scrambled(right[i] + key) >> (64 - half);
      UNROLLED for (int i = 0; i < GROUP; i++) right[i] ^= scrambled(left[i] + key + (key_step | 1)) >> (64 - half);
    }
    UNROLLED for (int i = 0; i < GROUP; i++) group[i] = left[i] << half | right[i];
  }
#endif
}

/* As `permuted`, for a block at a time. Those that are still past the count move to the front, and go again. */
static void fill_with_permutation(const ty_fill_parameters *fill, int64_t first, int64_t count, T *out) {
  enum { BLOCK = 512 };
  random_bits key = philox(fill->seed, fill->draw, 0);
  ty_uint64 round_key = joined(key.x, key.y), key_step = joined(key.z, key.w), values[BLOCK] = {0};
  int64_t places[BLOCK], precision = fill->precision;
  for (int64_t done = 0; done < count; done += BLOCK) {
    int64_t left = ty_min(BLOCK, count - done);
    for (int64_t i = 0; i < left; i++) places[i] = done + i, values[i] = (ty_uint64)first + (ty_uint64)places[i];
    for (int64_t kept = 0; left > 0; left = kept, kept = 0) {
      encipher_block((int)precision, round_key, key_step, left, values);
      for (int64_t i = 0; i < left; i++) {
        out[places[i]] = (T)(values[i] + 1);
        places[kept] = places[i], values[kept] = values[i];
        kept += values[kept] >= (ty_uint64)fill->count;
      }
    }
  }
}

static void fill_elements(int rule, const ty_fill_parameters *shared, int64_t first, int64_t count, void *out) {
  ty_fill_parameters fill = *shared;
  if (rule == TY_INTEGER_STEPS)
    fill_by(TY_INTEGER_STEPS, &fill, first, count, out);
  else if (rule == TY_UNIFORM_INTEGERS && T_IS_SIGNED && T_BITS >= 32)
    fill_with_integers(&fill, first, count, out);
  else if (rule == TY_PERMUTATION && T_IS_SIGNED && T_BITS == 64)
    fill_with_permutation(&fill, first, count, out);
#if T_IS_FLOAT
  else if (rule == TY_REAL_STEPS)
    fill_by(TY_REAL_STEPS, &fill, first, count, out);
  else if (rule == TY_EVEN_SPACING)
    fill_by(TY_EVEN_SPACING, &fill, first, count, out);
  else if (rule == TY_UNIFORM)
    fill_randomly(TY_UNIFORM, &fill, first, count, out);
  else if (rule == TY_NORMAL)
    fill_randomly(TY_NORMAL, &fill, first, count, out);
  else if (rule == TY_DROPOUT)
    fill_randomly(TY_DROPOUT, &fill, first, count, out);
#endif
  else
    for (int64_t i = 0; i < count; i++) ((T *)out)[i] = fill_element(rule, &fill, first + i);
}
