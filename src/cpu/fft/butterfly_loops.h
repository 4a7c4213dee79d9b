/* The transform of a bundle, in place, by decimation in frequency. */
#pragma once

#include "cpu/fft/vectors.h"

#define UNROLLED_FOR_SEVEN _Pragma("GCC unroll 3")

/* ---- Butterflies. Each transforms x[0], x[span], ... and multiplies all but the first by twiddles, if any. ---- */

INLINE void put_leg(element *x, int64_t span, const real *twiddles, int leg, element value) {
  x[leg * span] = twiddles && leg > 0 ? times(value, entry(twiddles, leg - 1)) : value;
}

INLINE void transform_four(element a, element b, element c, element d, element y[4]) {
  element even_sum = plus(a, c), even_gap = minus(a, c), odd_sum = plus(b, d), odd_gap = minus(b, d);
  y[0] = plus(even_sum, odd_sum), y[1] = minus_i_times(even_gap, odd_gap);
  y[2] = minus(even_sum, odd_sum), y[3] = plus_i_times(even_gap, odd_gap);
}

INLINE void butterfly_of_two(element *x, int64_t span, const real *twiddles) {
  element a = x[0], b = x[span];
  x[0] = plus(a, b);
  put_leg(x, span, twiddles, 1, minus(a, b));
}

INLINE void butterfly_of_four(element *x, int64_t span, const real *twiddles) {
  element y[4];
  transform_four(x[0], x[span], x[2 * span], x[3 * span], y);
  UNROLLED for (int leg = 0; leg < 4; leg++) put_leg(x, span, twiddles, leg, y[leg]);
}

INLINE void butterfly_of_eight(element *x, int64_t span, const real *twiddles) {
  const real root_of_half = (real)0.70710678118654752440;
  element even[4], odd[4];
  transform_four(x[0], x[2 * span], x[4 * span], x[6 * span], even);
  transform_four(x[span], x[3 * span], x[5 * span], x[7 * span], odd);
  odd[1] = scaled(minus_i_times(odd[1], odd[1]), root_of_half);
  odd[2] = (element){odd[2].im, -odd[2].re};
  odd[3] = scaled(plus_i_times(odd[3], odd[3]), -root_of_half);
  UNROLLED for (int leg = 0; leg < 4; leg++) {
    put_leg(x, span, twiddles, leg, plus(even[leg], odd[leg]));
    put_leg(x, span, twiddles, leg + 4, minus(even[leg], odd[leg]));
  }
}

/* Inputs k and radix - k of an odd butterfly share their cosines, and have opposite sines. */
typedef struct {
  element by_cosines, by_sines;
} terms;

/* For one leg: pair `first` and every `step`th one after it, which are numbered from 1, times their roots. */
INLINE terms add_terms(int radix, const terms *pairs, const real *roots, int leg, int first, int step) {
  int power = first * leg;
  terms sum = {scaled(pairs[first].by_cosines, roots[2 * power]), scaled(pairs[first].by_sines, roots[2 * power + 1])};
  UNROLLED_FOR_SEVEN for (int k = first + step; k <= radix / 2; k += step) {
    power += step * leg - (power + step * leg < radix ? 0 : radix);
    sum.by_cosines = plus(scaled(pairs[k].by_cosines, roots[2 * power]), sum.by_cosines);
    sum.by_sines = plus(scaled(pairs[k].by_sines, roots[2 * power + 1]), sum.by_sines);
  }
  return sum;
}

/* A long sum is taken in two halves, which rounds less. */
INLINE void odd_butterfly(int radix, element *x, int64_t span, const real *twiddles, const real *roots, terms *pairs) {
  element first = x[0], total = first;
  UNROLLED_FOR_SEVEN for (int k = 1; k <= radix / 2; k++) {
    pairs[k] = (terms){plus(x[k * span], x[(radix - k) * span]), minus(x[k * span], x[(radix - k) * span])};
    total = plus(total, pairs[k].by_cosines);
  }
  x[0] = total;
  UNROLLED_FOR_SEVEN for (int leg = 1; leg <= radix / 2; leg++) {
    terms sum = add_terms(radix, pairs, roots, leg, 1, radix > 7 ? 2 : 1);
    if (radix > 7) {
      terms rest = add_terms(radix, pairs, roots, leg, 2, 2);
      sum = (terms){plus(sum.by_cosines, rest.by_cosines), plus(sum.by_sines, rest.by_sines)};
    }
    put_leg(x, span, twiddles, leg, plus_i_times(plus(first, sum.by_cosines), sum.by_sines));
    put_leg(x, span, twiddles, radix - leg, minus_i_times(plus(first, sum.by_cosines), sum.by_sines));
  }
}

INLINE void butterfly(int radix, element *x, int64_t span, const real *twiddles, const real *roots) {
  terms pairs[7 / 2 + 1];
  switch (radix) {
  case 2: butterfly_of_two(x, span, twiddles); break;
  case 4: butterfly_of_four(x, span, twiddles); break;
  case 8: butterfly_of_eight(x, span, twiddles); break;
  default: odd_butterfly(radix, x, span, twiddles, roots, pairs);
  }
}

/* ---- Stages ---- */

INLINE void run_small_radix(int radix, const ty_fft_stage *stage, element *x, const element *end) {
  const real *first_twiddles = stage->twiddles, *roots = stage->roots;
  if (!first_twiddles) __builtin_unreachable(); /* so that no leg tests it */
  for (int64_t span = stage->span; x < end; x += radix * span) {
    butterfly(radix, x, span, NULL, roots);
    for (int64_t i = 1; i < span; i++) butterfly(radix, x + i, span, first_twiddles + 2 * (i - 1) * (radix - 1), roots);
  }
}

__attribute__((noinline)) static void run_large_radix(const ty_fft_stage *stage, element *x, const element *end) {
  terms pairs[TY_FFT_LARGEST_RADIX / 2 + 1];
  const real *twiddles = stage->twiddles;
  int radix = stage->radix;
  if (radix <= 7) __builtin_unreachable();
  for (int64_t span = stage->span; x < end; x += radix * span)
    for (int64_t i = 0; i < span; i++)
      odd_butterfly(radix, x + i, span, i ? twiddles + 2 * (i - 1) * (radix - 1) : NULL, stage->roots, pairs);
}

static void run_stage(const ty_fft_stage *stage, element *x, const element *end) {
  switch (stage->radix) {
  case 2: run_small_radix(2, stage, x, end); break;
  case 3: run_small_radix(3, stage, x, end); break;
  case 4: run_small_radix(4, stage, x, end); break;
  case 5: run_small_radix(5, stage, x, end); break;
  case 7: run_small_radix(7, stage, x, end); break;
  case 8: run_small_radix(8, stage, x, end); break;
  default: run_large_radix(stage, x, end);
  }
}

/* A block that fits the first cache goes through all the remaining stages before the next block starts. */
static void run_stages(const ty_fft_stage *stage, int count, element *x) {
  enum { CACHED_BYTES = 32 << 10 };
  if (count == 0) return;
  const element *end = x + stage->radix * stage->span;
  if ((end - x) * (int64_t)sizeof *x <= CACHED_BYTES) {
    for (int i = 0; i < count; i++) run_stage(stage + i, x, end);
  } else {
    run_stage(stage, x, end);
    for (; x < end; x += stage->span) run_stages(stage + 1, count - 1, x);
  }
}

/* From an odd number of reals, a stage makes a block of reals and then pairs of blocks whose bins are conjugate. This
 * goes on with the first of each pair. */
static void run_stages_on_reals(const ty_fft_stage *stage, int count, element *x) {
  for (; count > 0; stage++, count--) {
    run_stage(stage, x, x + stage->radix * stage->span);
    for (int block = 1; block <= stage->radix / 2; block++) run_stages(stage + 1, count - 1, x + block * stage->span);
  }
}

/* The second transform is a forward one too, and is read backwards. */
static void convolve_with_chirp(const ty_bundle_fft *fft, element *x, element *room) {
  int64_t length = fft->length, padded = fft->padded;
  const int32_t *places = fft->padded_places;
  element *signal = room, *spectrum = room + padded;
  for (int64_t i = 0; i < length; i++) signal[i] = times(x[i], entry(fft->chirp, i));
  memset(signal + length, 0, (size_t)(padded - length) * sizeof *signal);
  run_stages(fft->stages, fft->stage_count, signal);
  for (int64_t i = 0; i < padded; i++) spectrum[i] = times(signal[places[i]], entry(fft->filter, i));
  run_stages(fft->stages, fft->stage_count, spectrum);
  for (int64_t i = 0; i < length; i++) x[i] = times(spectrum[places[i ? padded - i : 0]], entry(fft->chirp, i));
}

/* Leaves each bin at its place. `x` may be the start of the room. */
static void transform_bundle(const ty_bundle_fft *fft, element *x, element *room) {
  if (fft->padded)
    convolve_with_chirp(fft, x, room + 2 * fft->length + 1);
  else
    run_stages(fft->stages, fft->stage_count, x);
}
