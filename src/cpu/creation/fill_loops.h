/* A loop for each rule of a fill. */
#pragma once

#include "cpu/loops/common.h"

#include "plans/creation/fill_formulas.h"

FORMULA void fill_by(int rule, const ty_fill_parameters *fill, int64_t first, int64_t count, T *out) {
  VECTORISED for (int64_t i = 0; i < count; i++) out[i] = fill_element(rule, fill, first + i);
}

#if T_IS_FLOAT
/* In whole vectors, so that every element meets the same logarithm and cosine. `first` starts a group. */
FORMULA void fill_randomly(int rule, const ty_fill_parameters *fill, int64_t first, int64_t count, T *out) {
  enum { GROUPS = 16, BLOCK = GROUPS * RANDOM_GROUP };
  for (int64_t done = 0; done < count; done += BLOCK) {
    T block[BLOCK];
    int64_t group = (first + done) / RANDOM_GROUP;
    VECTORISED for (int64_t i = 0; i < GROUPS; i++) random_group(rule, fill, group + i, block + i * RANDOM_GROUP);
    if (count - done >= BLOCK)
      memcpy(out + done, block, sizeof block);
    else
      memcpy(out + done, block, (size_t)(count - done) * sizeof(T));
  }
}
#endif

FORMULA void draw_words(const ty_fill_parameters *fill, int64_t index, ty_uint32 *x, ty_uint32 *y, ty_uint32 *z,
                        ty_uint32 *w) {
  random_bits bits = philox(fill->seed, fill->draw, (ty_uint64)index);
  *x = bits.x, *y = bits.y, *z = bits.z, *w = bits.w;
}

/* Vectors can draw the bits, but have no product wide enough to scale them. */
static void fill_with_integers(const ty_fill_parameters *fill, int64_t first, int64_t count, T *out) {
  enum { BLOCK = 64 };
  for (int64_t done = 0; done < count; done += BLOCK) {
    ty_uint32 x[BLOCK], y[BLOCK], z[BLOCK], w[BLOCK];
    int64_t length = ty_min(BLOCK, count - done);
    VECTORISED for (int64_t i = 0; i < BLOCK; i++) draw_words(fill, first + done + i, &x[i], &y[i], &z[i], &w[i]);
    for (int64_t i = 0; i < length; i++) out[done + i] = random_integer(fill, (random_bits){x[i], y[i], z[i], w[i]});
  }
}

/* As `permuted`, for a block at a time. Those that are still past the count move to the front, and go again. */
static void fill_with_permutation(const ty_fill_parameters *fill, int64_t first, int64_t count, T *out) {
  enum { BLOCK = 512 };
  random_bits key = philox(fill->seed, fill->draw, 0);
  ty_uint64 round_key = joined(key.x, key.y), key_step = joined(key.z, key.w), values[BLOCK];
  int64_t places[BLOCK], precision = fill->precision;
  for (int64_t done = 0; done < count; done += BLOCK) {
    int64_t left = ty_min(BLOCK, count - done);
    for (int64_t i = 0; i < left; i++) places[i] = done + i, values[i] = (ty_uint64)first + (ty_uint64)places[i];
    for (int64_t kept = 0; left > 0; left = kept, kept = 0) {
      VECTORISED for (int64_t i = 0; i < left; i++) values[i] =
          enciphered((int)precision, round_key, key_step, values[i]);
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
