/* Running folds, along rows and down columns. */
#pragma once

#include "cpu/loops/common.h"
#include "cpu/tiles.h"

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
FORMULA double corrected(double sum, double error) { return sum + (isnan(error) ? 0 : error); }

FORMULA T advance(int fold, running_value *so_far, double *error, T element) {
#if T_IS_FLOAT
  if (tracks_error(fold)) {
    ty_add_exactly(so_far, error, element);
    return (T)corrected(*so_far, *error);
  }
#endif
  (void)error;
  if (fold == TY_FOLD_MIN || fold == TY_FOLD_MAX)
    *so_far = (running_value)fold_pair(fold, (T)*so_far, element);
  else
    *so_far = fold == TY_FOLD_SUM ? *so_far + element : *so_far * element;
  return (T)*so_far;
}

/* ---- Rows ---- */

typedef double four __attribute__((vector_size(4 * sizeof(double))));

/* Sums the terms among themselves first, so that only one addition waits for the four before. */
FORMULA void sum_four(four *terms, four *before) {
  four sums = *terms;
  sums += (four){0, sums[0], 0, sums[2]};
  sums += (four){0, 0, sums[1], sums[1]};
  *terms = *before + sums;
  *before += (four){sums[3], sums[3], sums[3], sums[3]};
}

/* In doubles, no grouping of floats can overflow. */
FORMULA void sum_floats(ty_running *running, int64_t count, T *out, const T *in) {
  four before = {running->real, running->real, running->real, running->real};
  for (int64_t i = 0; i < count; i += 4) {
    four sums = {in[i], in[i + 1], in[i + 2], in[i + 3]};
    sum_four(&sums, &before);
    UNROLLED for (int j = 0; j < 4; j++) out[i + j] = (T)sums[j];
  }
  running->real = before[0];
}

/* Doubles are added one by one, so that they overflow where a plain loop does. Only their errors are grouped. */
FORMULA void sum_doubles(ty_running *running, int64_t count, T *out, const T *in) {
  four errors_before = {running->error, running->error, running->error, running->error};
  for (int64_t i = 0; i < count; i += 4) {
    double first = running->real + in[i], second = first + in[i + 1], third = second + in[i + 2];
    four terms = {in[i], in[i + 1], in[i + 2], in[i + 3]}, before = {running->real, first, second, third};
    four after = before + terms, errors = TY_ROUNDING_ERROR(before, terms, after);
    running->real = third + in[i + 3];
    sum_four(&errors, &errors_before);
    VECTORISED for (int j = 0; j < 4; j++) out[i + j] = (T)corrected(after[j], errors[j]);
  }
  running->error = errors_before[0];
}

FORMULA void running_rows(int fold, ty_running *running, T *restrict out, const T *restrict in, ty_extent extent) {
  ty_running start = *running, now = start;
  int64_t in_fours = fold == TY_FOLD_SUM && T_IS_FLOAT ? extent.width - extent.width % 4 : 0;
  for (int64_t y = 0; y < extent.height; y++, in += extent.width, out += extent.width) {
    now = start;
    if (in_fours > 0) tracks_error(fold) ? sum_doubles(&now, in_fours, out, in) : sum_floats(&now, in_fours, out, in);
#pragma GCC unroll 4
    for (int64_t i = in_fours; i < extent.width; i++) out[i] = advance(fold, &CARRIED_IN(&now), &now.error, in[i]);
  }
  *running = now;
}

static void scan_rows(int fold, ty_running *running, void *out, const void *in, ty_extent extent) {
  if (fold == TY_FOLD_SUM)
    running_rows(TY_FOLD_SUM, running, out, in, extent);
  else
    running_rows(TY_FOLD_PRODUCT, running, out, in, extent);
}

/* Of equal elements and of NaNs, the last gives the position. Only NaN takes a branch, as in short rows an extreme
 * changes too often to predict. */
FORMULA void running_extremes(int fold, ty_running *running, T *restrict out, int64_t *restrict positions,
                              const T *restrict in, ty_extent extent) {
  const ty_running start = *running;
  for (int64_t at = 0; at < extent.width * extent.height;) {
    T best = (T)CARRIED_IN(&start);
    int64_t last = start.position;
    for (int64_t own = start.count + 1; own <= start.count + extent.width; own++, at++) {
      T element = in[at];
      if (__builtin_expect(T_IS_FLOAT && isunordered((double)best, (double)element), false)) {
        if (is_nan(element)) best = element, last = own;
      } else {
        last += -(int64_t)(fold == TY_FOLD_MIN ? element <= best : element >= best) & (own - last);
        best = (fold == TY_FOLD_MIN ? best < element : best > element) ? best : element;
      }
      out[at] = best, positions[at] = last;
    }
    CARRIED_IN(running) = (running_value)best, running->position = last, running->count = start.count + extent.width;
  }
}

static void scan_extremes(int fold, ty_running *running, void *out, int64_t *positions, const void *in,
                          ty_extent extent) {
  if (fold == TY_FOLD_MIN)
    running_extremes(TY_FOLD_MIN, running, out, positions, in, extent);
  else
    running_extremes(TY_FOLD_MAX, running, out, positions, in, extent);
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

/* ---- Columns ---- */

enum { FEW_SCANNED_COLUMNS = 8 };

FORMULA void running_column(int fold, ty_running_columns *columns, int64_t x, ty_grid out, ty_grid in, int64_t height) {
  running_value so_far = CARRIED_BY(columns)[x];
  double error = columns->errors[x];
  for (int64_t y = 0, left = columns->rows_left; y < height; y++, left--) {
    if (left == 0) so_far = (running_value)fold_identity(fold), error = 0, left = columns->length;
    *(T *)ty_grid_at(&out, y, x) = advance(fold, &so_far, &error, *(const T *)ty_grid_at(&in, y, x));
  }
  CARRIED_BY(columns)[x] = so_far;
  columns->errors[x] = error;
}

typedef double two __attribute__((vector_size(2 * sizeof(double))));

/* The sums of two neighbouring columns of floats, such as the parts of complex numbers, as one vector. */
FORMULA void sum_two_columns(ty_running_columns *columns, int64_t x, ty_grid out, ty_grid in, int64_t height) {
  two sums = {columns->reals[x], columns->reals[x + 1]}, errors = {columns->errors[x], columns->errors[x + 1]};
  for (int64_t y = 0, left = columns->rows_left, length = columns->length; y < height; y++, left--) {
    if (left == 0) sums = errors = (two){0, 0}, left = length;
    const T *row = (const T *)(in.data + y * in.pitch) + x;
    two terms = {row[0], row[1]}, before = sums, results = sums += terms;
    if (tracks_error(TY_FOLD_SUM)) {
      errors += TY_ROUNDING_ERROR(before, terms, sums);
      __auto_type are_numbers = errors <= (double)INFINITY;
      results += (two)((__typeof__(are_numbers))errors & are_numbers);
    }
    UNROLLED for (int i = 0; i < 2; i++)((T *)(out.data + y * out.pitch))[x + i] = (T)results[i];
  }
  for (int i = 0; i < 2; i++) columns->reals[x + i] = sums[i], columns->errors[x + i] = errors[i];
}

FORMULA void running_columns(int fold, ty_running_columns *columns, ty_grid out, ty_grid in, ty_extent extent) {
  if (extent.width < FEW_SCANNED_COLUMNS) {
    int64_t x = 0;
    for (; T_IS_FLOAT && fold == TY_FOLD_SUM && x + 2 <= extent.width; x += 2)
      sum_two_columns(columns, x, out, in, extent.height);
    for (; x < extent.width; x++) running_column(fold, columns, x, out, in, extent.height);
    return;
  }
  running_value *so_far = CARRIED_BY(columns);
  for (int64_t y = 0, left = columns->rows_left; y < extent.height; y++, left--) {
    if (left == 0) {
      left = columns->length;
      VECTORISED for (int64_t i = 0; i < extent.width; i++) {
        so_far[i] = (running_value)fold_identity(fold), columns->errors[i] = 0;
      }
    }
    T *results = (T *)ty_grid_at(&out, y, 0);
    const T *row = (const T *)ty_grid_at(&in, y, 0);
    VECTORISED for (int64_t i = 0; i < extent.width; i++) {
      results[i] = advance(fold, &so_far[i], &columns->errors[i], row[i]);
    }
  }
}

#if T_IS_FLOAT
/* For float64. A sum of exponentials is that of its peak, times 1 + `rest`. So nothing overflows, and only comparing
 * and adding go one by one. The arrays hold the tile by columns, in whole vectors, as a scalar log1p may round
 * otherwise. */
FORMULA void running_log_sums(ty_running_columns *columns, ty_grid out, ty_grid in, ty_extent extent) {
  enum { MOST = TY_TILE_BYTES / sizeof(T) };
  T gaps[MOST], terms[MOST];
  int64_t count = extent.width * extent.height, padded = (count + LANES - 1) & -LANES;
  for (int64_t x = 0, at = 0; x < extent.width; x++) {
    T peak = columns->rows_left == 0 ? 0 : (T)columns->peaks[x];
    for (int64_t y = 0, left = columns->rows_left; y < extent.height; y++, left--, at++) {
      if (left == 0) peak = T_LOWEST, left = columns->length;
      T element = *(const T *)ty_grid_at(&in, y, x);
      gaps[at] = element == peak ? 0 : element - peak;
      *(T *)ty_grid_at(&out, y, x) = peak = element > peak ? element : peak;
    }
    columns->peaks[x] = peak;
  }
  for (int64_t i = count; i < padded; i++) gaps[i] = 0;
  VECTORISED for (int64_t i = 0; i < padded; i++) {
    terms[i] = exp(-fabs(gaps[i]));
    gaps[i] = gaps[i] > 0 ? terms[i] : 1; /* now the scale of the sum so far */
  }
  for (int64_t x = 0, at = 0; x < extent.width; x++) {
    double rest = columns->reals[x], error = columns->errors[x];
    for (int64_t y = 0, left = columns->rows_left; y < extent.height; y++, left--, at++) {
      if (left == 0) rest = -1, error = 0, left = columns->length;
      rest *= gaps[at], error *= gaps[at];
      ty_add_exactly(&rest, &error, terms[at]);
      terms[at] = (T)(rest + error);
    }
    columns->reals[x] = rest, columns->errors[x] = error;
  }
  VECTORISED for (int64_t i = 0; i < padded; i++) terms[i] = log1p(terms[i]);
  for (int64_t x = 0, at = 0; x < extent.width; x++)
    for (int64_t y = 0; y < extent.height; y++) *(T *)ty_grid_at(&out, y, x) += terms[at++];
}
#endif

static void scan_columns(int fold, ty_running_columns *columns, const ty_grid *out, const ty_grid *in,
                         ty_extent extent) {
#if T_IS_FLOAT
  if (T_BITS == 64 && fold == TY_FOLD_LOG_SUM) {
    running_log_sums(columns, *out, *in, extent);
    return;
  }
#endif
  switch (fold) {
  case TY_FOLD_SUM: running_columns(TY_FOLD_SUM, columns, *out, *in, extent); break;
  case TY_FOLD_PRODUCT: running_columns(TY_FOLD_PRODUCT, columns, *out, *in, extent); break;
  case TY_FOLD_MIN: running_columns(TY_FOLD_MIN, columns, *out, *in, extent); break;
  default: running_columns(TY_FOLD_MAX, columns, *out, *in, extent);
  }
}
