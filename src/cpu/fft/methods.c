/* Chooses how to transform a length, by rough counts of cycles. Nothing is timed, so every run gives the same bits. */
#include "cpu/fft/recipe.h"

#include <math.h>

/* Cycles for each element of a bundle: to load and store it, and to multiply it by a table. */
enum { MOVING = 6, MULTIPLYING = 3 };
enum { CALL_CYCLES = 40, CACHED_ELEMENTS = 256 };
/* These bound a thread's room, for lines that could be split and for a convolution. */
enum { LONGEST_BUNDLED = 1 << 17, LONGEST_CONVOLVED = 1 << 14 };

/* ---- Bundles ---- */

/* Gives false if a prime factor is too large. Odd radices come last, where they need no twiddles. */
static bool choose_radices(int64_t length, ty_bundle_fft *fft) {
  fft->stage_count = 0;
  for (int prime = 2; length > 1; prime += prime == 2 ? 1 : 2) {
    if (prime > TY_FFT_LARGEST_RADIX) return false;
    while (length % prime == 0) {
      int twos = __builtin_ctzll((uint64_t)length);
      int radix = prime > 2 ? prime : twos == 1 ? 2 : twos % 3 == 0 ? 8 : 4;
      length /= radix;
      fft->stages[fft->stage_count++] = (ty_fft_stage){radix, length};
    }
  }
  return true;
}

static double cycles_of_radix(int radix) {
  static const double unrolled[] = {[2] = 2.2, [3] = 2.6, [4] = 2.6, [5] = 3.4, [7] = 4.2, [8] = 3.3};
  return radix < TY_COUNT_OF(unrolled) ? unrolled[radix] : 3 + 0.7 * radix;
}

static double cycles_of_stages(int64_t length, ty_bundle_fft *fft) {
  if (length > INT32_MAX / 2 || !choose_radices(length, fft)) return INFINITY;
  double each = MOVING, beyond_cache = fmax(log2((double)length / CACHED_ELEMENTS), 0);
  for (int i = 0; i < fft->stage_count; i++) each += cycles_of_radix(fft->stages[i].radix);
  return CALL_CYCLES + (double)length * each * (1 + 0.15 * beyond_cache);
}

typedef double estimate(int64_t length, int lanes);

/* The best length for Bluestein's convolution, of those with no prime factor above 5. */
static int64_t choose_padding(int64_t length, int lanes, estimate *cycles_of) {
  int64_t least = 2 * length - 1, best = 0;
  double fewest = INFINITY;
  for (int64_t fives = 1; fives <= 125; fives *= 5)
    for (int64_t odd = fives; odd <= 405; odd *= 3) {
      int64_t padded = odd;
      while (padded < least) padded *= 2;
      double cycles = cycles_of(padded, lanes);
      if (cycles < fewest) fewest = cycles, best = padded;
    }
  return best;
}

static double estimate_stages(int64_t length, int lanes) {
  ty_bundle_fft fft;
  return (void)lanes, cycles_of_stages(length, &fft);
}

/* These give the cycles of what they have chosen. */
static double choose_bundled(int64_t length, ty_bundle_fft *fft) {
  enum { ALWAYS_DIRECT = 31 };
  *fft = (ty_bundle_fft){length};
  double direct = cycles_of_stages(length, fft);
  bool is_smooth = isfinite(direct) && (length == 1 || fft->stages[fft->stage_count - 1].radix <= ALWAYS_DIRECT);
  if (is_smooth || length > LONGEST_CONVOLVED) return direct;

  ty_bundle_fft convolved = {length, choose_padding(length, 0, estimate_stages)};
  double cycles = 2 * cycles_of_stages(convolved.padded, &convolved);
  if (1.5 * cycles > direct) return direct; /* which rounds half as much */
  *fft = convolved;
  return cycles;
}

bool ty_can_bundle_fft(int64_t length) {
  ty_bundle_fft fft;
  return length <= LONGEST_CONVOLVED || (length <= LONGEST_BUNDLED && choose_radices(length, &fft));
}

/* ---- Long lines ---- */

static double cycles_of_split(int64_t down, int64_t across, int lanes, ty_split_fft *split) {
  return (double)ty_ceil_div(across, lanes) * (choose_bundled(down, &split->down) + (double)(MULTIPLYING * down)) +
         (double)ty_ceil_div(down, lanes) * choose_bundled(across, &split->across);
}

static double choose_split(int64_t length, int lanes, ty_split_fft *split) {
  double fewest = INFINITY;
  int64_t best = 0;
  for (int64_t factor = (int64_t)sqrt((double)length); factor > 1; factor--) {
    if (length % factor != 0) continue;
    for (int64_t down = factor, turn = 0; turn < 2; down = length / down, turn++) {
      double cycles = cycles_of_split(down, length / down, lanes, split);
      if (cycles < fewest) fewest = cycles, best = down;
    }
  }
  return best ? cycles_of_split(best, length / best, lanes, split) : INFINITY;
}

static double estimate_split(int64_t length, int lanes) {
  ty_split_fft split;
  return choose_split(length, lanes, &split);
}

static void consider(ty_fft_recipe *recipe, ty_fft_method method, double cycles) {
  if (cycles < recipe->cycles) recipe->method = method, recipe->cycles = cycles;
}

void ty_choose_fft_method(ty_fft_recipe *recipe, int lanes) {
  const ty_fft_problem *problem = &recipe->problem;
  int64_t length = recipe->length = problem->length / (problem->is_real && problem->length % 2 == 0 ? 2 : 1);
  recipe->cycles = INFINITY;
  if (length <= LONGEST_BUNDLED)
    consider(recipe, TY_FFT_BUNDLED,
             choose_bundled(length, &recipe->bundled) / (problem->lines ? problem->lines : lanes));
  if (problem->lines == 0 || length <= lanes) return;

  double pass = (double)(ty_ceil_div(length, lanes) * MOVING), of_reals = problem->is_real ? pass + CALL_CYCLES : 0;
  consider(recipe, TY_FFT_SPLIT, choose_split(length, lanes, &recipe->split) + of_reals);
  double of_power_of_two = pass * log2((double)length) / 2;
  if (recipe->cycles < 4 * of_power_of_two) return; /* a convolution could not win */

  ty_split_fft padded;
  double of_padded = choose_split(choose_padding(length, lanes, estimate_split), lanes, &padded);
  consider(recipe, TY_FFT_CONVOLVED, 2 * of_padded + 5 * pass + of_reals);
  if (recipe->method == TY_FFT_CONVOLVED) recipe->split = padded;
}
