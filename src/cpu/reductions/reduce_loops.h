/* Folding along a row, and down columns. */
#pragma once

#include "cpu/loops/common.h"

/* Makes the fold a constant, so that each gets a loop of its own. A sum of bools is their maximum. */
#define SPECIALISED(function, fold, ...)                                                                               \
  ((fold) == TY_FOLD_SUM && !T_IS_BOOL       ? function(TY_FOLD_SUM, __VA_ARGS__)                                      \
   : (fold) == TY_FOLD_PRODUCT && !T_IS_BOOL ? function(TY_FOLD_PRODUCT, __VA_ARGS__)                                  \
   : (fold) == TY_FOLD_MIN                   ? function(TY_FOLD_MIN, __VA_ARGS__)                                      \
                                             : function(TY_FOLD_MAX, __VA_ARGS__))

FORMULA T fold_in(int fold, T so_far, T element) { return fold_pair(fold, so_far, canonical(element)); }

/* Folding four elements first shortens the chain that rounding errors and latencies add up along. */
FORMULA T fold_four_in(int fold, T so_far, const T *x, int64_t apart) {
  T left = fold_in(fold, canonical(x[0]), x[apart]), right = fold_in(fold, canonical(x[2 * apart]), x[3 * apart]);
  return fold_pair(fold, so_far, fold_pair(fold, left, right));
}

/* ---- Rows ---- */

/* A processor's own prefetcher stops at the end of each page. */
FORMULA void fetch_a_page_ahead(const T *vector) { __builtin_prefetch((const char *)vector + 4096, 0, 2); }

FORMULA void fold_halves(int fold, T *lanes, int half) {
  VECTORISED for (int i = 0; i < half; i++) lanes[i] = fold_pair(fold, lanes[i], lanes[i + half]);
}

FORMULA T fold_lanes(int fold, T *lanes) {
  fold_halves(fold, lanes, LANES / 2);
  fold_halves(fold, lanes, LANES / 4);
  fold_halves(fold, lanes, LANES / 8);
  T value = lanes[0];
  UNROLLED for (int i = 1; i < LANES / 8; i++) value = fold_pair(fold, value, lanes[i]);
  return value;
}

FORMULA T row_value(int fold, int64_t count, const T *row) {
  T lanes[LANES], identity = fold_identity(fold);
  if (count < LANES) {
    T value = identity;
    for (int i = 0; i < count; i++) value = fold_in(fold, value, row[i]);
    return value;
  }
  /* The odd elements come first, as the start of a whole vector. */
  int odd = (int)(count % LANES);
  VECTORISED for (int i = 0; i < LANES; i++) {
    T element = canonical(row[i]);
    lanes[i] = (same_width)i < (same_width)odd ? fold_pair(fold, identity, element) : identity;
  }
  const T *end = row + count;
  for (row += odd; end - row >= 4 * LANES; row += 4 * LANES) {
    UNROLLED for (int i = 0; i < 4; i++) fetch_a_page_ahead(row + i * LANES);
    VECTORISED for (int i = 0; i < LANES; i++) lanes[i] = fold_four_in(fold, lanes[i], row + i, LANES);
  }
  for (; row < end; row += LANES) {
    VECTORISED for (int i = 0; i < LANES; i++) lanes[i] = fold_in(fold, lanes[i], row[i]);
  }
  return fold_lanes(fold, lanes);
}

/* If the row holds a NaN, that is the value which is wanted. */
FORMULA bool matches(T element, T wanted) { return (canonical(element) == wanted) | is_nan(element); }

/* A block is short enough that any T can hold an index into it. */
enum { SEARCH_BLOCK = 128 };
/* Combining the lanes takes as long as looking through a block, so the search starts with longer ones. */
enum { WIDE_BLOCK = 4 * SEARCH_BLOCK };

/* This loop is not marked VECTORISED, as GCC would then combine the lanes one at a time. It vectorises the loop by
 * itself. */
FORMULA bool block_has(T wanted, int count, const T *block) {
  same_width found = 0;
  for (int i = 0; i < count; i++) found |= matches(block[i], wanted);
  return found;
}

/* For LANES to SEARCH_BLOCK elements. It goes backwards, so that each lane ends with its first match. */
FORMULA int64_t index_in_block(T wanted, int count, const T *block) {
  same_width firsts[LANES], first = SEARCH_BLOCK - 1;
  VECTORISED for (int i = 0; i < LANES; i++) firsts[i] = SEARCH_BLOCK - 1;
  for (; count > 0; count -= LANES) {
    int at = count > LANES ? count - LANES : 0;
    VECTORISED for (int i = 0; i < LANES; i++) {
      same_width later = firsts[i];
      firsts[i] = matches((block + at)[i], wanted) ? (same_width)(at + i) : later;
    }
  }
  for (int i = 0; i < LANES; i++) first = firsts[i] < first ? firsts[i] : first;
  return (int64_t)first;
}

/* The row is still in the cache, so a second look costs less than carrying positions through the first. */
static int64_t index_of(T wanted, int64_t count, const T *row) {
  int64_t at = 0;
  while (count - at > WIDE_BLOCK && !block_has(wanted, WIDE_BLOCK, row + at)) at += WIDE_BLOCK;
  while (count - at > SEARCH_BLOCK && !block_has(wanted, SEARCH_BLOCK, row + at)) at += SEARCH_BLOCK;
  if (count - at >= LANES) return at + index_in_block(wanted, (int)ty_min(count - at, SEARCH_BLOCK), row + at);
  while (at < count - 1 && !matches(row[at], wanted)) at++;
  return at;
}

static void fold_rows(int fold, void *values, int64_t *indices, const ty_grid *rows, ty_extent extent) {
  for (int64_t y = 0; y < extent.height; y++)
    ((T *)values)[y] = SPECIALISED(row_value, fold, extent.width, (const T *)ty_grid_at(rows, y, 0));
  for (int64_t y = 0; indices && y < extent.height; y++)
    indices[y] = index_of(((T *)values)[y], extent.width, (const T *)ty_grid_at(rows, y, 0));
}

/* ---- Columns ---- */

FORMULA void column_values(int fold, T *values, const ty_grid *rows, ty_extent extent) {
  int64_t apart = rows->pitch / (int64_t)sizeof(T), left = extent.height;
  const T *row = (const T *)rows->data;
  for (; left >= 4; left -= 4, row += 4 * apart) {
    VECTORISED for (int64_t i = 0; i < extent.width; i++) values[i] = fold_four_in(fold, values[i], row + i, apart);
  }
  for (; left > 0; left--, row += apart) {
    VECTORISED for (int64_t i = 0; i < extent.width; i++) values[i] = fold_in(fold, values[i], row[i]);
  }
}

FORMULA void column_extremes(int fold, const ty_column_folds *folds, const ty_grid *rows, ty_extent extent) {
  T *values = folds->values, *found_in = folds->rows;
  for (int64_t y = 0; y < extent.height; y++) {
    const T *row = (const T *)ty_grid_at(rows, y, 0);
    T number = (T)(folds->height + y);
    VECTORISED for (int64_t i = 0; i < extent.width; i++) {
      T element = canonical(row[i]), best = values[i], best_row = found_in[i];
      bool better = beats(fold, element, best);
      values[i] = better ? element : best;
      found_in[i] = better ? number : best_row;
    }
  }
}

static void fold_columns(int fold, ty_column_folds *folds, const ty_grid *rows, ty_extent extent) {
  if (folds->height == 0) {
    T identity = fold_identity(fold), *values = folds->values;
    VECTORISED for (int64_t i = 0; i < extent.width; i++) values[i] = identity;
    if (folds->rows) memset(folds->rows, 0, (size_t)extent.width * sizeof(T));
  }
  if (!folds->rows)
    SPECIALISED(column_values, fold, folds->values, rows, extent);
  else if (fold == TY_FOLD_MIN)
    column_extremes(TY_FOLD_MIN, folds, rows, extent);
  else
    column_extremes(TY_FOLD_MAX, folds, rows, extent);
  folds->height += extent.height;
}

static void divide(int64_t count, void *values, double divisor) {
  VECTORISED for (int64_t i = 0; i < count; i++) {
    double quotient = (double)((T *)values)[i] / divisor;
    ((T *)values)[i] = FROM_REAL(quotient);
  }
}
