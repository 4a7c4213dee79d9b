/* Running sums and products, along rows and down columns. */
#pragma once

#include "cpu/loops/common.h"

#if T_IS_FLOAT
typedef double running_value;
#define CARRIED_IN(running) (running)->real
#define CARRIED_BY(columns) (columns)->reals
#else
typedef uint64_t running_value;
#define CARRIED_IN(running) (running)->integer
#define CARRIED_BY(columns) (columns)->integers
#endif

FORMULA bool tracks_error(int fold) { return fold == TY_FOLD_SUM && T_IS_FLOAT && sizeof(T) == sizeof(double); }

/* Past an infinity the error is NaN, and means nothing. */
FORMULA T advance(int fold, running_value *so_far, double *error, T element) {
#if T_IS_FLOAT
  if (tracks_error(fold)) {
    ty_add_exactly(so_far, error, element);
    return (T)(*so_far + (isnan(*error) ? 0 : *error));
  }
#endif
  (void)error;
  *so_far = fold == TY_FOLD_SUM ? *so_far + element : *so_far * element;
  return (T)*so_far;
}

/* Sums four floats among themselves first, so that only one addition waits for the four before. In doubles, no
 * grouping of floats can overflow. Returns how many it has done. */
FORMULA int64_t sum_by_fours(running_value *so_far, int64_t count, T *out, const T *in) {
  typedef running_value four __attribute__((vector_size(4 * sizeof(running_value))));
  four before = {*so_far, *so_far, *so_far, *so_far};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    four sums = {in[i], in[i + 1], in[i + 2], in[i + 3]};
    sums += (four){0, sums[0], 0, sums[2]};
    sums += (four){0, 0, sums[1], sums[1]};
    four results = before + sums;
    before += (four){sums[3], sums[3], sums[3], sums[3]};
    UNROLLED for (int j = 0; j < 4; j++) out[i + j] = (T)results[j];
  }
  *so_far = before[0];
  return i;
}

FORMULA void running_rows(int fold, ty_running *running, T *restrict out, const T *restrict in, ty_extent extent) {
  ty_running start = *running, now = start;
  for (int64_t y = 0; y < extent.height; y++, in += extent.width, out += extent.width) {
    now = start;
    bool by_fours = fold == TY_FOLD_SUM && T_IS_FLOAT && !tracks_error(fold);
    for (int64_t i = by_fours ? sum_by_fours(&CARRIED_IN(&now), extent.width, out, in) : 0; i < extent.width; i++)
      out[i] = advance(fold, &CARRIED_IN(&now), &now.error, in[i]);
  }
  *running = now;
}

static void scan_rows(int fold, ty_running *running, void *out, const void *in, ty_extent extent) {
  if (fold == TY_FOLD_SUM)
    running_rows(TY_FOLD_SUM, running, out, in, extent);
  else
    running_rows(TY_FOLD_PRODUCT, running, out, in, extent);
}

static void add_up(ty_running *total, int64_t count, const void *terms) {
  running_value sums[LANES] = {0};
  double errors[LANES] = {0};
  const T *next = terms;
  for (; count >= LANES; count -= LANES, next += LANES) {
    VECTORISED for (int i = 0; i < LANES; i++) advance(TY_FOLD_SUM, &sums[i], &errors[i], next[i]);
  }
  for (int i = 0; i < count; i++) advance(TY_FOLD_SUM, &sums[i], &errors[i], next[i]);
  for (int i = 0; i < LANES; i++) {
    ty_running lane = {.error = errors[i]};
    CARRIED_IN(&lane) = sums[i];
    ty_add_running(total, lane);
  }
}

FORMULA void running_columns(int fold, ty_running_columns *columns, ty_grid out, ty_grid in, ty_extent extent) {
  for (int64_t i = 0; !columns->started && i < extent.width; i++)
    CARRIED_BY(columns)[i] = (running_value)fold_identity(fold), columns->errors[i] = 0;
  columns->started = true;
  for (int64_t y = 0; y < extent.height; y++) {
    T *results = (T *)ty_grid_at(&out, y, 0);
    const T *row = (const T *)ty_grid_at(&in, y, 0);
    VECTORISED for (int64_t i = 0; i < extent.width; i++) results[i] =
        advance(fold, &CARRIED_BY(columns)[i], &columns->errors[i], row[i]);
  }
}

static void scan_columns(int fold, ty_running_columns *columns, const ty_grid *out, const ty_grid *in,
                         ty_extent extent) {
  if (fold == TY_FOLD_SUM)
    running_columns(TY_FOLD_SUM, columns, *out, *in, extent);
  else
    running_columns(TY_FOLD_PRODUCT, columns, *out, *in, extent);
}
