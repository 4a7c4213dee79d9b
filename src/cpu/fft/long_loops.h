/* The passes over one long line. */
#pragma once

#include "cpu/fft/bundle_loops.h"

/* ---- The two halves of a split. Between them, the matrix lies as bundles of rows. ---- */

/* Turns a square of a bundle of columns into one of a bundle of rows. */
INLINE void turn_square(const element *x, const int32_t *places, int64_t rows, int64_t columns, element *to) {
  for (int part = 0; part < 2; part++) {
    vector square[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) square[i] = i < rows ? (&x->re)[2 * places[i] + part] : (vector){0};
    transpose(square);
    UNROLLED for (int i = 0; i < LANES; i++) {
      if (i < columns) (&to->re)[2 * i + part] = square[i];
    }
  }
}

static void transform_down(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  const ty_split_fft *split = &pass->recipe->split;
  const int32_t *places = split->down.places[pass->is_inverse];
  const element *lane_twiddles = split->lane_twiddles;
  int64_t rows = split->down.length, columns = split->across.length;
  element *x = room;
  for (int64_t bundle = begin; bundle < end; bundle++) {
    int64_t first = bundle * LANES, count = ty_min(columns - first, LANES);
    load_complex_columns((lines){(real *)pass->from + 2 * first, count, 2 * rows, 2 * columns}, x);
    transform_bundle(&split->down, x, room);
    for (int64_t top = 0; top < rows; top += LANES) {
      for (int64_t row = ty_max(top, 1); row < ty_min(top + LANES, rows); row++) {
        element twiddle = times(lane_twiddles[row], entry(split->bundle_twiddles, bundle * rows + row));
        x[places[row]] = times(x[places[row]], conjugate_if(pass->is_inverse, twiddle));
      }
      element *to = (element *)pass->to + top / LANES * columns + first;
      if (top + LANES <= rows && count == LANES)
        turn_square(x, places + top, LANES, LANES, to);
      else
        turn_square(x, places + top, rows - top, count, to);
    }
  }
}

static void transform_across(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  const ty_split_fft *split = &pass->recipe->split;
  int64_t rows = split->down.length, columns = split->across.length;
  for (int64_t bundle = begin; bundle < end; bundle++) {
    element *x = (element *)pass->from + bundle * columns;
    lines to = {(real *)pass->to + 2 * bundle * LANES, ty_min(rows - bundle * LANES, LANES), 2 * columns, 2 * rows};
    transform_bundle(&split->across, x, room);
    store_complex_columns(to, x, split->across.places[pass->is_inverse], (real)pass->scale);
  }
}

/* ---- Element by element ---- */

static void multiply(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  const real *from = pass->from, *factors = pass->factors;
  real *to = pass->to, scale = (real)pass->scale;
  bool is_inverse = pass->is_inverse;
  (void)room;
  for (int64_t i = begin; i < end; i += LANES) {
    element factor = conjugate_if(is_inverse, load_complex(factors + 2 * i, end - i));
    store_complex(to + 2 * i, end - i, scaled(times(load_complex(from + 2 * i, end - i), factor), scale));
  }
}

/* `count` is LANES or 1. */
INLINE void untangle_some(const ty_fft_pass *pass, int64_t bin, int64_t count) {
  const real *from = pass->from, *twiddles = pass->recipe->untangling;
  real *to = pass->to;
  int64_t opposite = pass->recipe->length - bin - (count - 1);
  element low = load_complex(from + 2 * bin, count), high = load_complex(from + 2 * opposite, count);
  if (count > 1) high = reversed(high);
  untangle_bins(&low, &high, conjugate_if(pass->is_inverse, load_complex(twiddles + 2 * bin, count)),
                pass->is_inverse ? 1 : 0.5F);
  store_complex(to + 2 * bin, count, low);
  store_complex(to + 2 * opposite, count, count > 1 ? reversed(high) : high);
}

static void untangle(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  int64_t length = pass->recipe->length;
  (void)room;
  if (begin == 0) {
    element low = entry(pass->from, 0), high = entry(pass->from, pass->is_inverse ? length : 0);
    untangle_ends(&low, &high, pass->is_inverse);
    store_complex(pass->to, 1, low);
    if (!pass->is_inverse) store_complex((real *)pass->to + 2 * length, 1, high);
    begin++;
  }
  for (; begin + LANES <= end; begin += LANES) untangle_some(pass, begin, LANES);
  for (; begin < end; begin++) untangle_some(pass, begin, 1);
}

static void mirror(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  const real *from = pass->from;
  real *to = pass->to, *past = to + 2 * pass->recipe->problem.length;
  (void)room;
  if (from != to) memcpy(to + 2 * begin, from + 2 * begin, (size_t)(end - begin) * 2 * sizeof *to);
  if (begin == 0) to[1] = 0, begin++;
  for (; begin + LANES <= end; begin += LANES)
    store_complex(past - 2 * (begin + LANES - 1), LANES, conjugate(reversed(load_complex(from + 2 * begin, LANES))));
  for (; begin < end; begin++) past[-2 * begin] = from[2 * begin], past[1 - 2 * begin] = 0 - from[2 * begin + 1];
}

static void widen(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  (void)room;
  for (int64_t i = begin; i < end; i += LANES)
    store_complex((real *)pass->to + 2 * i, end - i, (element){load((const real *)pass->from + i, end - i)});
}

static void narrow(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  (void)room;
  for (int64_t i = begin; i < end; i += LANES)
    store((real *)pass->to + i, end - i, load_complex((const real *)pass->from + 2 * i, end - i).re);
}
