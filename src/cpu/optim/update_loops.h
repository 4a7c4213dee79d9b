/* A loop for each rule of an update. */
#pragma once

#include "cpu/loops/common.h"

#include "plans/optim/update_formulas.h"

FORMULA void update_by(int rule, const ty_update_list *list, const ty_update_array *array) {
  const update_factors by = factors_for(rule, list);
  T *values = (T *)array->values, *firsts = (T *)array->moments[0], *seconds = (T *)array->moments[1];
  const T *gradients = (const T *)array->gradients;
  int64_t count = array->count;
  /* Not VECTORISED, under which GCC keeps a struct for each lane in memory. */
  INDEPENDENT for (int64_t i = 0; i < count; i++) {
    update_element x = {TY_IS_STEP(rule) ? values[i] : 0, TY_MOMENTS_OF(rule) > 0 ? firsts[i] : 0,
                        TY_MOMENTS_OF(rule) > 1 ? seconds[i] : 0};
    x = updated(rule, &by, x, gradients[i]);
    values[i] = x.value;
    if (TY_MOMENTS_OF(rule) > 0) firsts[i] = x.first;
    if (TY_MOMENTS_OF(rule) > 1) seconds[i] = x.second;
  }
}

static double sum_of_squares(const T *x, int64_t count) {
  enum { SUMS = 16 };
  double sums[SUMS] = {0}, total = 0;
  int64_t done = 0;
  for (; done + SUMS <= count; done += SUMS) {
    VECTORISED for (int i = 0; i < SUMS; i++) sums[i] += (double)x[done + i] * (double)x[done + i];
  }
  for (; done < count; done++) total += (double)x[done] * (double)x[done];
  for (int i = 0; i < SUMS; i++) total += sums[i];
  return total;
}

static void update_chunk(int rule, const ty_update_list *list, const ty_update_array *chunk) {
  switch (rule) {
  case TY_UPDATE_DESCENT: update_by(TY_UPDATE_DESCENT, list, chunk); break;
  case TY_UPDATE_MOMENTUM: update_by(TY_UPDATE_MOMENTUM, list, chunk); break;
  case TY_UPDATE_NESTEROV: update_by(TY_UPDATE_NESTEROV, list, chunk); break;
  case TY_UPDATE_ADAM: update_by(TY_UPDATE_ADAM, list, chunk); break;
  case TY_UPDATE_CLIP: update_by(TY_UPDATE_CLIP, list, chunk); break;
  default: list->squares[chunk->first_chunk] = sum_of_squares((const T *)chunk->gradients, chunk->count);
  }
}
