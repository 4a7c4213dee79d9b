/* Which inputs each output of a resized axis is made of, and with what weights. That is a banded matrix, which is kept
 * as a table of its rows. Its transpose, for the gradient, is banded too, as windows never move backwards. */
#pragma once

#include "base/formulas/types.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

/* Those from TY_SMOOTH_LINEAR on are antialiased: they widen as the axis shrinks. */
enum {
  TY_NEAREST,
  TY_NEAREST_EXACT,
  TY_AREA,
  TY_LINEAR,
  TY_CUBIC,
  TY_SMOOTH_LINEAR,
  TY_SMOOTH_CUBIC,
  TY_LANCZOS,
};

/* An axis of `input` elements that becomes one of `output`, which are `step` inputs apart. No output has more than
 * `most_taps`, and no input goes to more than `most_uses` outputs. One that is kept as it is needs no table. */
typedef struct {
  ty_int64 input, output;
  double step;
  int filter, most_taps, most_uses;
  bool aligns_corners, is_kept;
} ty_resized_axis;

typedef struct __attribute__((aligned(8))) {
  int first, count;
} ty_tap_run;

FORMULA ty_int64 ty_clamped(ty_int64 value, ty_int64 least, ty_int64 most) {
  return value < least ? least : value > most ? most : value;
}

/* Without SSE4, `floor` would be a call. */
FORMULA ty_int64 ty_rounded_down(double value) { return (ty_int64)value - (value < (double)(ty_int64)value); }

/* ---- Filters ---- */

FORMULA int ty_radius_of(int filter) {
  return filter == TY_LANCZOS ? 3 : filter == TY_CUBIC || filter == TY_SMOOTH_CUBIC ? 2 : 1;
}

/* Keys's cubic. PyTorch takes OpenCV's slope, but Pillow's when it antialiases. */
FORMULA double ty_cubic(double x, double slope) {
  return x < 1 ? ((slope + 2) * x - (slope + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * slope;
}

FORMULA double ty_filter_at(int filter, double offset) {
  double x = fabs(offset), angle = x * 3.14159265358979323846;
  if (x >= ty_radius_of(filter)) return 0;
  if (filter == TY_LANCZOS) return x == 0 ? 1 : 3 * sin(angle) * sin(angle / 3) / (angle * angle);
  return ty_radius_of(filter) == 1 ? 1 - x : ty_cubic(x, filter == TY_CUBIC ? -0.75 : -0.5);
}

/* How many inputs one unit of the filter covers. */
FORMULA double ty_stretch_of(const ty_resized_axis *axis) {
  return axis->filter >= TY_SMOOTH_LINEAR && axis->step > 1 ? axis->step : 1;
}

/* ---- The row of an output ---- */

enum { TY_LONGEST_IN_FLOAT = 1 << 22 };

/* PyTorch finds it in float32, whose rounding decides ties. On a long axis that would miss whole elements. */
FORMULA ty_int64 ty_nearest_to(const ty_resized_axis *axis, ty_int64 index) {
  float half = axis->filter == TY_NEAREST_EXACT ? 0.5F : 0;
  ty_int64 nearest = axis->input > TY_LONGEST_IN_FLOAT || axis->output > TY_LONGEST_IN_FLOAT
                         ? (ty_int64)(((double)index + half) * axis->step)
                         : (int)(((float)(int)index + half) * (float)axis->step);
  return nearest < axis->input ? nearest : axis->input - 1;
}

/* Where the output lies among the inputs, of which the first is at 0. */
FORMULA double ty_position_of(const ty_resized_axis *axis, ty_int64 index) {
  bool starts_at_corner = axis->aligns_corners && axis->filter < TY_SMOOTH_LINEAR;
  return starts_at_corner ? (double)index * axis->step : ((double)index + 0.5) * axis->step - 0.5;
}

FORMULA ty_tap_run ty_taps_for(const ty_resized_axis *axis, ty_int64 index) {
  ty_int64 first, last;
  if (axis->filter <= TY_NEAREST_EXACT) {
    ty_tap_run one = {(int)ty_nearest_to(axis, index), 1};
    return one;
  }
  if (axis->filter == TY_AREA) {
    first = index * axis->input / axis->output, last = ((index + 1) * axis->input - 1) / axis->output;
  } else {
    double position = ty_position_of(axis, index), reach = ty_radius_of(axis->filter) * ty_stretch_of(axis);
    first = ty_clamped(ty_rounded_down(position - reach) + 1, 0, axis->input - 1);
    last = ty_clamped(ty_rounded_down(position + reach), first, axis->input - 1);
  }
  ty_tap_run taps = {(int)first, (int)ty_clamped(last - first + 1, 1, axis->most_taps)};
  return taps;
}

/* A row's weights are these, divided by their sum. Beyond an edge, an antialiased filter is cut off, while a plain one
 * meets the edge's element again. */
FORMULA double ty_raw_weight(const ty_resized_axis *axis, double position, double shrink, ty_int64 input) {
  if (axis->filter <= TY_AREA) return 1;
  double offset = (double)input - position, weight = ty_filter_at(axis->filter, offset * shrink);
  if (axis->filter >= TY_SMOOTH_LINEAR || (input > 0 && input < axis->input - 1)) return weight;
  for (int i = 1; input == 0 && i <= 2; i++) weight += ty_filter_at(axis->filter, offset - i);
  for (int i = 1; input == axis->input - 1 && i <= 2; i++) weight += ty_filter_at(axis->filter, offset + i);
  return weight;
}

/* ---- Tables ---- */

/* The weight of a row's tap is at `row * row_step + tap * tap_step`. */
typedef struct {
  ty_tap_run *runs;
  void *weights;
  ty_int64 rows, row_step, tap_step;
  bool has_doubles;
} ty_tap_table;

FORMULA double ty_weight_in(const ty_tap_table *table, ty_int64 row, int tap) {
  ty_int64 at = row * table->row_step + tap * table->tap_step;
  return table->has_doubles ? ((const double *)table->weights)[at] : ((const float *)table->weights)[at];
}

FORMULA void ty_set_weight(const ty_tap_table *table, ty_int64 row, int tap, double weight) {
  ty_int64 at = row * table->row_step + tap * table->tap_step;
  if (table->has_doubles)
    ((double *)table->weights)[at] = weight;
  else
    ((float *)table->weights)[at] = (float)weight;
}

FORMULA void ty_fill_row(const ty_resized_axis *axis, const ty_tap_table *table, ty_int64 row) {
  ty_tap_run taps = table->runs[row] = ty_taps_for(axis, row);
  double position = ty_position_of(axis, row), shrink = 1, share = axis->filter == TY_AREA ? 1.0 / taps.count : 1;
  if (axis->filter >= TY_SMOOTH_LINEAR) {
    double sum = 0;
    shrink = 1 / ty_stretch_of(axis);
    for (int tap = 0; tap < taps.count; tap++) sum += ty_raw_weight(axis, position, shrink, taps.first + tap);
    share = 1 / sum;
  }
  for (int tap = 0; tap < taps.count; tap++)
    ty_set_weight(table, row, tap, ty_raw_weight(axis, position, shrink, taps.first + tap) * share);
}

/* Finds the outputs that use an input, from a guess that is at most a window off. There may be none. */
FORMULA void ty_fill_transposed_row(const ty_resized_axis *axis, const ty_tap_table *plain, const ty_tap_table *table,
                                    ty_int64 row) {
  const ty_tap_run *runs = plain->runs;
  ty_int64 first =
      ty_clamped((ty_int64)((double)row * (double)axis->output / (double)axis->input), 0, axis->output - 1);
  while (first > 0 && runs[first - 1].first + runs[first - 1].count > row) first--;
  while (first < axis->output && runs[first].first + runs[first].count <= row) first++;
  int count = 0;
  for (; count < axis->most_uses && first + count < axis->output && runs[first + count].first <= row; count++)
    ty_set_weight(table, row, count, ty_weight_in(plain, first + count, (int)row - runs[first + count].first));
  ty_tap_run uses = {(int)first, count};
  table->runs[row] = uses;
}
