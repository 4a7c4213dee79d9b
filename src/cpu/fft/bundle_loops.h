/* Moving lines into a bundle and out of it, and the whole transform of short lines. */
#pragma once

#include "cpu/fft/butterfly_loops.h"

/* Up to LANES lines. Two neighbouring reals of a line make one element, whether or not they are a complex number. */
typedef struct {
  real *data;
  int64_t count;
  int64_t reals; /* in each */
  int64_t pitch; /* the reals from one row of the array to the next */
} lines;

typedef void loader(lines from, element *x);
typedef void storer(lines to, const element *x, const int32_t *places, real scale);

/* The processor does not foresee steps from row to row. */
enum { ROWS_AHEAD = 8 };

INLINE vector part_at(const element *x, const int32_t *places, int64_t index) {
  return index % 2 ? x[places[index / 2]].im : x[places[index / 2]].re;
}

/* ---- Lines that are rows ---- */

INLINE void load_square(lines from, int64_t first, int64_t count, int64_t reals, vector *to) {
  vector square[LANES];
  UNROLLED for (int i = 0; i < LANES; i++) {
    square[i] = i < count ? load(from.data + i * from.pitch + first, reals) : (vector){0};
  }
  transpose(square);
  UNROLLED for (int i = 0; i < LANES; i++) {
    if (i < reals) to[first + i] = square[i];
  }
}

static void load_rows(lines from, element *x) {
  int64_t first = 0;
  for (; from.count == LANES && first + LANES <= from.reals; first += LANES)
    load_square(from, first, LANES, LANES, &x->re);
  for (; first < from.reals; first += LANES) load_square(from, first, from.count, from.reals - first, &x->re);
}

INLINE void store_square(lines to, int64_t first, int64_t count, int64_t reals, const element *x, const int32_t *places,
                         real scale) {
  vector square[LANES];
  UNROLLED for (int i = 0; i < LANES; i++) {
    square[i] = i < reals ? part_at(x, places + first / 2, i) * scale : (vector){0};
  }
  transpose(square);
  UNROLLED for (int i = 0; i < LANES; i++) {
    if (i < count) store(to.data + i * to.pitch + first, reals, square[i]);
  }
}

static void store_rows(lines to, const element *x, const int32_t *places, real scale) {
  int64_t first = 0;
  for (; to.count == LANES && first + LANES <= to.reals; first += LANES)
    store_square(to, first, LANES, LANES, x, places, scale);
  for (; first < to.reals; first += LANES) store_square(to, first, to.count, to.reals - first, x, places, scale);
}

/* ---- Lines that are columns ---- */

static void load_real_columns(lines from, element *x) {
  vector *parts = &x->re;
  for (int64_t i = 0; i < from.reals; i++) parts[i] = load(from.data + i * from.pitch, from.count);
}

static void store_real_columns(lines to, const element *x, const int32_t *places, real scale) {
  for (int64_t i = 0; i < to.reals; i++) store(to.data + i * to.pitch, to.count, part_at(x, places, i) * scale);
}

static void load_complex_columns(lines from, element *x) {
  for (int64_t i = 0; i < from.reals / 2; i++, from.data += from.pitch) {
    __builtin_prefetch(from.data + ROWS_AHEAD * from.pitch);
    __builtin_prefetch(from.data + ROWS_AHEAD * from.pitch + LANES);
    x[i] = load_complex(from.data, from.count);
  }
}

static void store_complex_columns(lines to, const element *x, const int32_t *places, real scale) {
  for (int64_t i = 0; i < to.reals / 2; i++, to.data += to.pitch) {
    __builtin_prefetch(to.data + ROWS_AHEAD * to.pitch, 1);
    __builtin_prefetch(to.data + ROWS_AHEAD * to.pitch + LANES, 1);
    store_complex(to.data, to.count, scaled(x[places[i]], scale));
  }
}

/* ---- Reals ---- */

/* Turns bins k and length - k of the pairs into those of the reals, or back. The way forward doubles them. */
INLINE void untangle_bins(element *low, element *high, element twiddle, real scale) {
  element sum = plus(*low, conjugate(*high)), turned = times(minus(*low, conjugate(*high)), twiddle);
  *low = scaled(plus(sum, turned), scale);
  *high = scaled(conjugate(minus(sum, turned)), scale);
}

/* Likewise for bin 0 of the pairs, which holds bin 0 and the Nyquist bin of the reals. */
INLINE void untangle_ends(element *low, element *high, bool is_inverse) {
  vector a = low->re, b = is_inverse ? high->re : low->im;
  *low = (element){a + b, is_inverse ? a - b : (vector){0}};
  *high = (element){a - b};
}

/* Takes the real parts of x. Of two conjugate bins, the one at the lower place is computed. */
static void transform_odd_reals(const ty_bundle_fft *fft, element *x) {
  const int32_t *places = fft->places[0];
  if (fft->padded)
    transform_bundle(fft, x, x);
  else
    run_stages_on_reals(fft->stages, fft->stage_count, x);
  x->im = (vector){0};
  for (int64_t k = 1; k <= fft->length / 2; k++) {
    int32_t place = places[k], opposite = places[fft->length - k];
    x[ty_max(place, opposite)] = conjugate(x[ty_min(place, opposite)]);
  }
}

static void transform_reals(const ty_fft_recipe *recipe, int64_t bins, element *x) {
  int64_t length = recipe->length;
  const int32_t *places = recipe->bundled.places[0];
  const vector *parts = &x->re;
  if (length == recipe->problem.length) {
    for (int64_t i = length - 1; i >= 0; i--) x[i] = (element){parts[i]};
    transform_odd_reals(&recipe->bundled, x);
    return;
  }
  transform_bundle(&recipe->bundled, x, x);
  untangle_ends(x, x + length, false);
  for (int64_t k = 1; k <= length / 2; k++)
    untangle_bins(x + places[k], x + places[length - k], entry(recipe->untangling, k), 0.5F);
  for (int64_t k = length + 1; k < bins; k++) x[k] = conjugate(x[places[2 * length - k]]);
}

/* The real part of a spectrum less the imaginary one is the Hartley transform, which is its own inverse. The signal is
 * left past the length. */
static void transform_to_odd_reals(const ty_bundle_fft *fft, element *x) {
  int64_t length = fft->length;
  const int32_t *places = fft->places[0];
  vector *signal = &x[length].re;
  x->im = (vector){0};
  for (int64_t k = 1; k <= length / 2; k++) {
    x[length - k] = (element){x[k].re + x[k].im};
    x[k] = (element){x[k].re - x[k].im};
  }
  transform_odd_reals(fft, x);
  for (int64_t i = 0; i < length; i++) signal[i] = x[places[i]].re - x[places[i]].im;
}

static void transform_to_even_reals(const ty_fft_recipe *recipe, element *x) {
  int64_t length = recipe->length;
  untangle_ends(x, x + length, true);
  for (int64_t k = 1; k <= length / 2; k++)
    untangle_bins(x + k, x + length - k, conjugate(entry(recipe->untangling, k)), 1);
  transform_bundle(&recipe->bundled, x, x);
}

/* ---- Whole plans ---- */

static lines lines_of(const ty_fft_plan *plan, const void *array, int64_t reals, bool is_real, int64_t bundle) {
  real *data = (real *)array;
  if (plan->inner == 1)
    return (lines){data + bundle * LANES * reals, ty_min(plan->outer - bundle * LANES, LANES), reals, reals};
  int64_t across = ty_ceil_div(plan->inner, LANES), column = bundle % across * LANES, parts = is_real ? 1 : 2;
  return (lines){data + bundle / across * reals * plan->inner + column * parts, ty_min(plan->inner - column, LANES),
                 reals, plan->inner * parts};
}

static void transform_lines(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room) {
  const ty_fft_plan *plan = pass->plan;
  const ty_bundle_fft *fft = &pass->recipe->bundled;
  bool are_rows = plan->inner == 1;
  bool takes_reals = plan->domains == TY_REAL_TO_COMPLEX, gives_reals = plan->domains == TY_COMPLEX_TO_REAL;
  bool gives_odd_reals = gives_reals && plan->lengths[0] % 2;
  const int32_t *places = fft->places[pass->is_inverse] + (gives_odd_reals ? fft->length : 0);
  loader *load_lines = are_rows ? load_rows : takes_reals ? load_real_columns : load_complex_columns;
  storer *store_lines = are_rows ? store_rows : gives_reals ? store_real_columns : store_complex_columns;
  for (int64_t bundle = begin; bundle < end; bundle++) {
    lines from = lines_of(plan, pass->from, ty_fft_reals_in(plan), takes_reals, bundle);
    lines to = lines_of(plan, pass->to, ty_fft_reals_out(plan), gives_reals, bundle);
    load_lines(from, room);
    if (takes_reals)
      transform_reals(pass->recipe, plan->bins, room);
    else if (gives_odd_reals)
      transform_to_odd_reals(fft, room);
    else if (gives_reals)
      transform_to_even_reals(pass->recipe, room);
    else
      transform_bundle(fft, room, room);
    store_lines(to, room, places, (real)pass->scale);
  }
}
