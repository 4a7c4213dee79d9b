/* Sums of the commonest terms. These read the elements where they lie, where any other term goes through a buffer. */
#pragma once

#include "cpu/reductions/reduce_loops.h"

#if T_IS_FLOAT

FORMULA T folded_term(int op, ty_dtype dtype, const char *elements, int64_t index) {
  T a = dtype == TY_BFLOAT16  ? (T)float_from_bfloat16(((const ty_uint16 *)elements)[index])
        : dtype == TY_FLOAT32 ? (T)((const float *)elements)[index]
                              : ((const T *)elements)[index];
  return op == TY_OP_squared ? a * a : op == TY_OP_abs ? fabs(a) : is_nan(a) ? 0 : a;
}

/* Of four lines, which are `apart` bytes from each other. */
FORMULA T four_terms(int op, ty_dtype dtype, const char *start, int64_t apart, int64_t index) {
  T left = folded_term(op, dtype, start, index) + folded_term(op, dtype, start + apart, index);
  return left + (folded_term(op, dtype, start + 2 * apart, index) + folded_term(op, dtype, start + 3 * apart, index));
}

/* Enough sums side by side to hide the latency of an addition, and to fill a vector of halves. */
enum { TERM_LANES = 4 * LANES };

FORMULA T sum_of_row(int op, ty_dtype dtype, const char *row, int64_t count) {
  T lanes[TERM_LANES] = {0};
  int64_t first = 0, size = dtype == TY_BFLOAT16 ? 2 : dtype == TY_FLOAT32 ? 4 : 8;
  for (; first + 4 * TERM_LANES <= count; first += 4 * TERM_LANES) {
    const char *a = row + first * size;
    UNROLLED for (int64_t at = 0; at < 4 * size * TERM_LANES; at += 64) fetch_a_page_ahead((const T *)(a + at));
    VECTORISED for (int i = 0; i < TERM_LANES; i++) lanes[i] += four_terms(op, dtype, a, TERM_LANES * size, i);
  }
  for (; first < count; first += TERM_LANES) {
    int64_t width = ty_min(count - first, TERM_LANES);
    VECTORISED for (int64_t i = 0; i < width; i++) lanes[i] += folded_term(op, dtype, row, first + i);
  }
  fold_halves(TY_FOLD_SUM, lanes, 2 * LANES);
  fold_halves(TY_FOLD_SUM, lanes, LANES);
  return fold_lanes(TY_FOLD_SUM, lanes);
}

FORMULA void add_terms_to_columns(int op, ty_dtype dtype, T *sums, const ty_grid *rows, ty_extent extent) {
  int64_t y = 0;
  for (; y + 4 <= extent.height; y += 4) {
    const char *a = ty_grid_at(rows, y, 0);
    int64_t pitch = rows->pitch;
    VECTORISED for (int64_t i = 0; i < extent.width; i++) sums[i] += four_terms(op, dtype, a, pitch, i);
  }
  for (; y < extent.height; y++) {
    VECTORISED for (int64_t i = 0; i < extent.width; i++) sums[i] += folded_term(op, dtype, ty_grid_at(rows, y, 0), i);
  }
}

FORMULA void sum_terms_of(int op, ty_dtype dtype, const ty_term_sums *work) {
  T *sums = work->sums;
  if (!work->by_rows) add_terms_to_columns(op, dtype, sums, &work->grid, work->extent);
  for (int64_t y = 0; work->by_rows && y < work->extent.height; y++)
    sums[y] = sum_of_row(op, dtype, ty_grid_at(&work->grid, y, 0), work->extent.width);
}

FORMULA void sum_terms_by(int op, const ty_term_sums *work) {
  if (work->dtype == TY_BFLOAT16)
    sum_terms_of(op, TY_BFLOAT16, work);
  else if (work->dtype == TY_FLOAT32 || T_BITS == 32)
    sum_terms_of(op, TY_FLOAT32, work);
  else
    sum_terms_of(op, TY_FLOAT64, work);
}

static void sum_terms(const ty_term_sums *work) {
  if (work->op == TY_OP_squared)
    sum_terms_by(TY_OP_squared, work);
  else if (work->op == TY_OP_abs)
    sum_terms_by(TY_OP_abs, work);
  else
    sum_terms_by(TY_OP_zero_for_nan, work);
}

#define SUM_TERMS sum_terms
#else
#define SUM_TERMS NULL
#endif
