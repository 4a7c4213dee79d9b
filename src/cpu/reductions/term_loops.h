/* Folds of the commonest terms. These read the elements where they lie, where any other term goes through a buffer. */
#pragma once

#include "cpu/reductions/reduce_loops.h"

#if T_IS_FLOAT

/* What a loop is compiled for. */
typedef struct {
  int fold, op;
  ty_dtype dtype;
} term_kind;

FORMULA T term_of(term_kind kind, T a) {
  if (kind.op == TY_OP_copy) return a;
  return kind.op == TY_OP_squared ? a * a : kind.op == TY_OP_abs ? fabs(a) : is_nan(a) ? 0 : a;
}

FORMULA T widened_at(term_kind kind, const char *elements, int64_t index) {
  return kind.dtype == TY_BFLOAT16  ? (T)float_from_bfloat16(((const ty_uint16 *)elements)[index])
         : kind.dtype == TY_FLOAT32 ? (T)((const float *)elements)[index]
                                    : ((const T *)elements)[index];
}

/* A double holds the square of a float exactly, so fusing the addition changes no value. */
FORMULA T fold_term_in(term_kind kind, T so_far, T a) {
  if (kind.op == TY_OP_squared && T_BITS == 64 && kind.dtype != TY_FLOAT64) return multiply_add(a, a, so_far);
  return fold_pair(kind.fold, so_far, term_of(kind, a));
}

FORMULA T fold_terms_in(term_kind kind, T so_far, T a, T b, T c, T d) {
  return fold_pair(kind.fold, so_far,
                   fold_term_in(kind, fold_term_in(kind, fold_term_in(kind, term_of(kind, a), b), c), d));
}

/* Of four lines, which are `apart` bytes from each other. */
FORMULA T fold_lines_in(term_kind kind, T so_far, const char *start, int64_t apart, int64_t index) {
  return fold_terms_in(kind, so_far, widened_at(kind, start, index), widened_at(kind, start + apart, index),
                       widened_at(kind, start + 2 * apart, index), widened_at(kind, start + 3 * apart, index));
}

/* ---- Rows ---- */

/* Enough folds side by side to hide the latency of one, and few enough to stay in registers. */
enum { TERM_LANES = 2 * LANES };

/* Two halves are read as one word, which a mask or a shift widens, with no shuffle. */
FORMULA T half_of_pair(const char *halves, int index, bool is_high) {
  ty_uint32 pair;
  memcpy(&pair, halves + index * sizeof pair, sizeof pair);
  return (T)float_from_bits(is_high ? pair & 0xffff0000 : pair << 16);
}

/* Takes 4 * TERM_LANES elements. */
FORMULA void fold_terms_into_lanes(term_kind kind, T *restrict lanes, const char *start, int64_t size) {
  int in_register = VECTOR_BYTES / (kind.dtype == TY_FLOAT64 ? 8 : 4);
  UNROLLED for (int first = 0; first < TERM_LANES; first += in_register) {
    VECTORISED for (int i = first; i < first + in_register; i++) {
      lanes[i] =
          kind.dtype != TY_BFLOAT16
              ? fold_lines_in(kind, lanes[i], start, TERM_LANES * size, i)
              : fold_terms_in(kind, lanes[i], half_of_pair(start, i, false), half_of_pair(start, i, true),
                              half_of_pair(start, i + TERM_LANES, false), half_of_pair(start, i + TERM_LANES, true));
    }
  }
}

FORMULA T fold_of_row(term_kind kind, const char *row, int64_t count) {
  T lanes[TERM_LANES], rest[LANES];
  int64_t first = 0, size = kind.dtype == TY_BFLOAT16 ? 2 : kind.dtype == TY_FLOAT32 ? 4 : 8;
  VECTORISED for (int i = 0; i < TERM_LANES; i++) lanes[i] = fold_identity(kind.fold);
  for (; first + 4 * TERM_LANES <= count; first += 4 * TERM_LANES) {
    const char *start = row + first * size;
    UNROLLED for (int64_t at = 0; at < 4 * size * TERM_LANES; at += 64) fetch_a_page_ahead((const T *)(start + at));
    fold_terms_into_lanes(kind, lanes, start, size);
  }
  VECTORISED for (int i = 0; i < LANES; i++) rest[i] = fold_pair(kind.fold, lanes[i], lanes[i + LANES]);
  for (; first < count; first += LANES) {
    int64_t width = ty_min(count - first, LANES);
    VECTORISED for (int64_t i = 0; i < width; i++) rest[i] =
        fold_term_in(kind, rest[i], widened_at(kind, row, first + i));
  }
  return fold_lanes(kind.fold, rest);
}

/* ---- Columns ---- */

FORMULA void fold_terms_into_columns(term_kind kind, T *values, const ty_grid *rows, ty_extent extent) {
  int64_t y = 0, pitch = rows->pitch;
  for (; y + 4 <= extent.height; y += 4) {
    const char *row = ty_grid_at(rows, y, 0);
    VECTORISED for (int64_t i = 0; i < extent.width; i++) values[i] = fold_lines_in(kind, values[i], row, pitch, i);
  }
  for (; y < extent.height; y++) {
    const char *row = ty_grid_at(rows, y, 0);
    VECTORISED for (int64_t i = 0; i < extent.width; i++) values[i] =
        fold_term_in(kind, values[i], widened_at(kind, row, i));
  }
}

FORMULA void fold_terms_of(term_kind kind, const ty_term_folds *work) {
  T *values = work->values;
  for (int64_t y = 0; work->by_rows && y < work->extent.height; y++)
    values[y] = fold_of_row(kind, ty_grid_at(&work->grid, y, 0), work->extent.width);
  if (work->by_rows) return;
  for (int64_t i = 0; work->starts && i < work->extent.width; i++) values[i] = fold_identity(kind.fold);
  fold_terms_into_columns(kind, values, &work->grid, work->extent);
}

FORMULA void fold_terms_by(int fold, int op, const ty_term_folds *work) {
  if (work->dtype == TY_BFLOAT16)
    fold_terms_of((term_kind){fold, op, TY_BFLOAT16}, work);
  else if (work->dtype == TY_FLOAT32 || T_BITS == 32)
    fold_terms_of((term_kind){fold, op, TY_FLOAT32}, work);
  else
    fold_terms_of((term_kind){fold, op, TY_FLOAT64}, work);
}

static void fold_terms(const ty_term_folds *work) {
  if (work->fold == TY_FOLD_PRODUCT)
    fold_terms_by(TY_FOLD_PRODUCT, TY_OP_copy, work);
  else if (work->op == TY_OP_copy)
    fold_terms_by(TY_FOLD_SUM, TY_OP_copy, work);
  else if (work->op == TY_OP_squared)
    fold_terms_by(TY_FOLD_SUM, TY_OP_squared, work);
  else if (work->op == TY_OP_abs)
    fold_terms_by(TY_FOLD_SUM, TY_OP_abs, work);
  else
    fold_terms_by(TY_FOLD_SUM, TY_OP_zero_for_nan, work);
}

#define FOLD_TERMS fold_terms
#else
#define FOLD_TERMS NULL
#endif
