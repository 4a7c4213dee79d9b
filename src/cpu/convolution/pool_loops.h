/* The loops of max pooling, on floats. One takes a run of the windows in one row, and goes first down the columns that
 * those span and then across. The other takes the same window of several small planes. */
#pragma once

#include "cpu/loops/common.h"

/* The loops go on to the end of a vector, as rows are often short. */
FORMULA int in_whole_vectors(int count) { return (count + TY_POOL_LANES - 1) / TY_POOL_LANES * TY_POOL_LANES; }

FORMULA void find_column_maxima(const ty_pooled_run *run, const T *plane, ty_column_maxima *restrict found) {
  int first = run->left > 0 ? run->left : 0, before = first - run->left;
  int inside = (int)ty_min(run->span - before, run->across.input - first);
  for (int i = 0; i < before; i++) ((T *)found->values)[i] = T_LOWEST, found->places[i] = TY_NO_PLACE;
  T *values = (T *)found->values + before;
  int32_t *places = found->places + before;
  int count = run->has_slack ? in_whole_vectors(inside) : inside, start = run->rows.first * run->across.input + first;
  VECTORISED for (int i = 0; i < count; i++) values[i] = plane[start + i], places[i] = start + i;
  for (int y = run->rows.first + run->row_step; y < run->rows.end; y += run->row_step) {
    start = y * run->across.input + first;
    VECTORISED for (int i = 0; i < count; i++) {
      T value = plane[start + i], best = values[i];
      int32_t place = places[i];
      bool wins = (value > best) | is_nan(value);
      values[i] = wins ? value : best, places[i] = wins ? start + i : place;
    }
  }
  for (int i = inside; i < run->span - before; i++) values[i] = T_LOWEST, places[i] = TY_NO_PLACE;
}

/* It tries a window at every column, whatever the stride, as loads with gaps would leave much of a short row to
 * scalars. */
static void find_maxima(const ty_pooled_run *run, const void *plane, ty_column_maxima *columns,
                        int32_t *restrict chosen) {
  find_column_maxima(run, plane, columns);
  for (int start = 0; start < run->count; start += TY_POOL_LANES) {
    const T *values = (const T *)columns->values + start;
    const int32_t *places = columns->places + start;
    T best[TY_POOL_LANES];
    int32_t *at = chosen + start;
    VECTORISED for (int i = 0; i < TY_POOL_LANES; i++) best[i] = values[i], at[i] = places[i];
    for (int x = 1; x < run->across.size; x++) {
      values += run->across.dilation, places += run->across.dilation;
      VECTORISED for (int i = 0; i < TY_POOL_LANES; i++) {
        T value = values[i];
        int32_t place = places[i], held = at[i];
        bool wins = (value > best[i]) | ((value == best[i]) & (place < held)) |
                    (is_nan(value) & (!is_nan(best[i]) | (place > held)));
        best[i] = wins ? value : best[i], at[i] = wins ? place : held;
      }
    }
  }
}

static void find_maxima_of_planes(const ty_pooled_planes *planes, ty_taps rows, ty_taps columns,
                                  int32_t *restrict chosen) {
  T best[TY_POOL_LANES];
  int32_t first = rows.first * planes->width + columns.first;
  VECTORISED for (int i = 0; i < TY_POOL_LANES; i++) best[i] = T_LOWEST, chosen[i] = first;
  for (int y = rows.first; y < rows.end; y += planes->row_step) {
    for (int x = columns.first; x < columns.end; x += planes->column_step) {
      int32_t place = y * planes->width + x;
      const T *values = (const T *)planes->pixels + (int64_t)place * TY_POOL_LANES;
      VECTORISED for (int i = 0; i < TY_POOL_LANES; i++) {
        T value = values[i], held = best[i];
        int32_t held_place = chosen[i];
        bool wins = (value > held) | is_nan(value);
        best[i] = wins ? value : held, chosen[i] = wins ? place : held_place;
      }
    }
  }
}
