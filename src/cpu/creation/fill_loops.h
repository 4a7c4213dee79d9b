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

static void fill_elements(int rule, const ty_fill_parameters *shared, int64_t first, int64_t count, void *out) {
  ty_fill_parameters fill = *shared;
  if (rule == TY_INTEGER_STEPS) fill_by(TY_INTEGER_STEPS, &fill, first, count, out);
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
