/* The tables of a recipe. Each entry is computed in long double and rounded once. */
#include "cpu/cpu.h"
#include "cpu/fft/recipe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  long double re, im;
} precise;

struct ty_fft_table {
  _Alignas(64) ty_fft_table *next;
};

/* ---- Roots of unity ---- */

/* Sines are slow, so an angle in the first octant is the sum of a coarse and a fine one. Its unit is an eighth of the
 * angle between two roots. */
typedef struct {
  int64_t count;
  int fine_bits;
  precise *coarse, *fine;
} unit_roots;

static precise on_circle(int64_t angle, int64_t count) {
  long double radians = 0.785398163397448309615660845819875721L * (long double)angle / (long double)count;
  return (precise){cosl(radians), sinl(radians)};
}

static ty_status find_roots(int64_t count, unit_roots *roots) {
  int bits = (64 - __builtin_clzll((uint64_t)count)) / 2;
  int64_t fine = (int64_t)1 << bits, coarse = (count >> bits) + 1;
  *roots = (unit_roots){count, bits};
  TY_TRY(ty_scratch((fine + coarse) * (int64_t)sizeof(precise), &roots->fine));
  roots->coarse = roots->fine + fine;
  for (int64_t i = 0; i < fine; i++) roots->fine[i] = on_circle(i, count);
  for (int64_t i = 0; i < coarse; i++) roots->coarse[i] = on_circle(i << bits, count);
  return TY_OK;
}

/* exp(-2 pi i power / count), for a power below the count. By symmetry, those on the axes are exact. */
static precise root(const unit_roots *roots, int64_t power) {
  int64_t octant = roots->count, angle = 8 * power;
  bool is_above = angle > 4 * octant;
  if (is_above) angle = 8 * octant - angle;
  bool is_left = angle > 2 * octant;
  if (is_left) angle = 4 * octant - angle;
  bool is_steep = angle > octant;
  if (is_steep) angle = 2 * octant - angle;
  precise a = roots->coarse[angle >> roots->fine_bits], b = roots->fine[angle & (((int64_t)1 << roots->fine_bits) - 1)];
  precise z = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  if (is_steep) z = (precise){z.im, z.re};
  return (precise){is_left ? -z.re : z.re, is_above ? z.im : -z.im};
}

/* ---- Tables ---- */

static ty_status new_table(ty_fft_recipe *recipe, int64_t bytes, void *address) {
  ty_fft_table *table = aligned_alloc(sizeof *table, ty_round_up(sizeof *table + (size_t)bytes, sizeof *table));
  if (!table) return TY_NO_HOST_MEMORY();
  table->next = recipe->tables;
  recipe->tables = table++;
  recipe->bytes += bytes;
  memcpy(address, &table, sizeof(void *));
  return TY_OK;
}

static int64_t bytes_of(const ty_fft_recipe *recipe, int64_t numbers) {
  return numbers * 2 * ty_size_of(recipe->problem.dtype);
}

static void put_part(const ty_fft_recipe *recipe, const void *table, int64_t index, long double part) {
  if (recipe->problem.dtype == TY_FLOAT64)
    ((double *)table)[index] = (double)part;
  else
    ((float *)table)[index] = (float)part;
}

static void put(const ty_fft_recipe *recipe, const void *table, int64_t index, precise z) {
  put_part(recipe, table, 2 * index, z.re);
  put_part(recipe, table, 2 * index + 1, z.im);
}

/* The chirp is exp(-pi i k^2 / length). The filter is the spectrum of its conjugate, scaled for the inverse. */
static ty_status make_chirp(ty_fft_recipe *recipe, int64_t length, int64_t padded, const void **chirp,
                            const void **filter) {
  unit_roots roots;
  TY_TRY(find_roots(2 * length, &roots));
  TY_TRY(new_table(recipe, bytes_of(recipe, length), chirp));
  TY_TRY(new_table(recipe, bytes_of(recipe, padded), filter));
  char *taps = (char *)*filter;
  memset(taps, 0, (size_t)bytes_of(recipe, padded));
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
    precise z = root(&roots, square);
    put(recipe, *chirp, k, z);
    put(recipe, taps, k, (precise){z.re, -z.im});
    put(recipe, taps, k ? padded - k : 0, (precise){z.re, -z.im});
  }
  return ty_cpu_fft(NULL, &(ty_fft_plan){recipe->problem.dtype, .axes = 1, .outer = 1, .lengths = {padded}, .inner = 1,
                                         .bins = padded, .scale = 1 / (double)padded, .input = taps, .output = taps});
}

/* ---- Bundles ---- */

static ty_status make_stage(ty_fft_recipe *recipe, const unit_roots *roots, ty_fft_stage *stage) {
  int64_t radix = stage->radix, step = roots->count / (radix * stage->span), index = 0;
  TY_TRY(new_table(recipe, bytes_of(recipe, (stage->span - 1) * (radix - 1)), &stage->twiddles));
  for (int64_t butterfly = 1; butterfly < stage->span; butterfly++)
    for (int64_t leg = 1; leg < radix; leg++)
      put(recipe, stage->twiddles, index++, root(roots, butterfly * leg * step));
  TY_TRY(new_table(recipe, bytes_of(recipe, radix), &stage->roots));
  for (int64_t leg = 0; leg < radix; leg++) put(recipe, stage->roots, leg, root(roots, leg * stage->span * step));
  return TY_OK;
}

/* The stages leave a bin at its number with the digits reversed. */
static int32_t place_after_stages(const ty_bundle_fft *fft, int64_t bin) {
  int64_t place = 0;
  for (const ty_fft_stage *stage = fft->stages; bin > 0; bin /= stage++->radix)
    place += bin % stage->radix * stage->span;
  return (int32_t)place;
}

static ty_status make_bundled(ty_fft_recipe *recipe, ty_bundle_fft *fft) {
  int64_t length = fft->length, count = 2 * length + 1;
  unit_roots roots;
  TY_TRY(find_roots(fft->padded ? fft->padded : length, &roots));
  for (int i = 0; i < fft->stage_count; i++) TY_TRY(make_stage(recipe, &roots, &fft->stages[i]));

  int32_t *forward, *inverse, *padded;
  TY_TRY(new_table(recipe, (2 * count + fft->padded) * (int64_t)sizeof *forward, &forward));
  fft->places[0] = forward, fft->places[1] = inverse = forward + count, fft->padded_places = padded = inverse + count;
  for (int64_t bin = 0; bin < count; bin++)
    forward[bin] = bin < length && !fft->padded ? place_after_stages(fft, bin) : (int32_t)bin;
  for (int64_t bin = 0; bin < count; bin++) inverse[bin] = forward[bin > 0 && bin < length ? length - bin : bin];
  for (int64_t bin = 0; bin < fft->padded; bin++) padded[bin] = place_after_stages(fft, bin);
  return fft->padded ? make_chirp(recipe, length, fft->padded, &fft->chirp, &fft->filter) : TY_OK;
}

/* ---- Long lines ---- */

static ty_status make_split(ty_fft_recipe *recipe, int lanes, ty_split_fft *split) {
  int64_t rows = split->down.length, columns = split->across.length, bundles = ty_ceil_div(columns, lanes);
  unit_roots roots;
  TY_TRY(make_bundled(recipe, &split->down));
  TY_TRY(make_bundled(recipe, &split->across));
  TY_TRY(find_roots(rows * columns, &roots));
  TY_TRY(new_table(recipe, bytes_of(recipe, rows * lanes), &split->lane_twiddles));
  TY_TRY(new_table(recipe, bytes_of(recipe, rows * bundles), &split->bundle_twiddles));
  for (int64_t row = 0; row < rows; row++)
    for (int lane = 0; lane < lanes; lane++) {
      precise z = root(&roots, row * lane % roots.count);
      put_part(recipe, split->lane_twiddles, 2 * row * lanes + lane, z.re);
      put_part(recipe, split->lane_twiddles, (2 * row + 1) * lanes + lane, z.im);
    }
  for (int64_t bundle = 0; bundle < bundles; bundle++)
    for (int64_t row = 0; row < rows; row++)
      put(recipe, split->bundle_twiddles, bundle * rows + row, root(&roots, row * bundle * lanes));
  return TY_OK;
}

static ty_status make_untangling(ty_fft_recipe *recipe) {
  unit_roots roots;
  TY_TRY(find_roots(recipe->problem.length, &roots));
  TY_TRY(new_table(recipe, bytes_of(recipe, recipe->length / 2 + 1), &recipe->untangling));
  for (int64_t bin = 0; bin <= recipe->length / 2; bin++) {
    precise z = root(&roots, bin);
    put(recipe, recipe->untangling, bin, (precise){z.im, -z.re});
  }
  return TY_OK;
}

ty_status ty_make_fft_tables(ty_fft_recipe *recipe, int lanes) {
  if (recipe->length < recipe->problem.length) TY_TRY(make_untangling(recipe));
  if (recipe->method == TY_FFT_BUNDLED) return make_bundled(recipe, &recipe->bundled);
  TY_TRY(make_split(recipe, lanes, &recipe->split));
  if (recipe->method == TY_FFT_SPLIT) return TY_OK;
  int64_t padded = recipe->split.down.length * recipe->split.across.length;
  return make_chirp(recipe, recipe->length, padded, &recipe->chirp, &recipe->filter);
}

void ty_free_fft_tables(ty_fft_recipe *recipe) {
  for (ty_fft_table *next; recipe->tables; recipe->tables = next) {
    next = recipe->tables->next;
    free(recipe->tables);
  }
}
