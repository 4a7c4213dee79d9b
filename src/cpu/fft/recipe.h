/* How the CPU transforms one length, with the tables for that. Other libraries call this a plan.
 *
 * All arithmetic is done on a *bundle* of lines, each in its own lane of the vectors, so butterflies never shuffle.
 * Short lines are bundled with their neighbours. A long line is seen as a matrix, whose columns and then rows are
 * bundled (the four-step algorithm), which also keeps the work in the cache. A length with a large prime factor becomes
 * a convolution of a better length (Bluestein's algorithm). An even number of reals is half as many complex numbers.
 *
 * Tables hold complex numbers of the recipe's dtype, and are for the forward transform. */
#pragma once

#include "plans/fft/fft.h"

enum { TY_FFT_LARGEST_RADIX = 127, TY_FFT_MOST_STAGES = 24 };

/* Turns a block of radix * span elements, in place, into `radix` blocks that the next stage takes. */
typedef struct {
  int radix;
  int64_t span;
  const void *twiddles; /* radix - 1 for each butterfly but the first */
  const void *roots;    /* of unity, for an odd radix */
} ty_fft_stage;

/* The transform of a bundle. */
typedef struct {
  int64_t length;
  int64_t padded; /* the length of Bluestein's convolution, which the stages then have; or 0 */
  int stage_count;
  ty_fft_stage stages[TY_FFT_MOST_STAGES];
  const void *chirp, *filter;
  const int32_t *padded_places;
  /* Where it leaves each bin, and then where each bin of the inverse is, as that has the same values backwards. Past
   * the length, a bin's place is its number. */
  const int32_t *places[2];
} ty_bundle_fft;

/* The transform of one line, as a matrix with columns of length `down` and rows of length `across`. The twiddle between
 * the two is a product, of one for the column's lane and one for its bundle, as a whole table would double the reads.
 */
typedef struct {
  ty_bundle_fft down, across;
  const void *lane_twiddles; /* for each row, a vector of real parts and one of imaginary parts */
  const void *bundle_twiddles;
} ty_split_fft;

typedef struct {
  ty_dtype dtype;
  bool is_real;
  int64_t length;
  int lines; /* that could share a bundle; 0 if they must */
} ty_fft_problem;

typedef enum { TY_FFT_BUNDLED, TY_FFT_SPLIT, TY_FFT_CONVOLVED } ty_fft_method;

typedef struct ty_fft_table ty_fft_table;

typedef struct {
  ty_fft_problem problem;
  ty_fft_method method;
  int64_t length; /* of the complex transform */
  double cycles;  /* an estimate, for a line */
  ty_bundle_fft bundled;
  ty_split_fft split; /* of the length, or of its convolution */
  const void *chirp, *filter;
  const void *untangling; /* for an even number of reals: -i times the first quarter of their roots of unity */

  ty_fft_table *tables;
  int64_t bytes;
  int users; /* under the cache's lock; the cache is one */
} ty_fft_recipe;

/* ---- methods.c ---- */

/* Whether the lines of a problem can be made to share bundles. */
bool ty_can_bundle_fft(int64_t length);
/* Fills in the method, lengths and radices for the recipe's problem. They do not depend on the number of threads. */
void ty_choose_fft_method(ty_fft_recipe *recipe, int lanes);

/* ---- tables.c ---- */

ty_status ty_make_fft_tables(ty_fft_recipe *recipe, int lanes);
void ty_free_fft_tables(ty_fft_recipe *recipe);

/* ---- cache.c ---- */

ty_status ty_borrow_fft_recipe(ty_fft_problem problem, int lanes, ty_fft_recipe **recipe);
void ty_return_fft_recipe(ty_fft_recipe *recipe);
