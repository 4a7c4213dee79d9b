/* What the loops that accumulate, scan, order, normalize and pool are given. */
#pragma once

#include "plans/convolution/windows.h"
#include "plans/creation/fill.h"
#include "plans/indexing/accumulate.h"
#include "plans/normalization/channels.h"
#include "plans/normalization/normalize.h"
#include "plans/normalization/softmax_columns.h"
#include "plans/optim/update.h"

typedef struct {
  int64_t begin, end;
} ty_span;

/* The elements of an accumulation's target that one call may write. */
typedef struct {
  ty_span outer, along, inner;
} ty_target_part;

/* The terms of an accumulation, sorted by their places. Where each element has its own index, every one is a slice. */
typedef struct {
  const ty_accumulate_plan *plan;
  ty_around_axis sizes;
  const int64_t *places, *order; /* `order` counts from 1 */
} ty_sorted_terms;

/* ---- Scanning. Floats are carried in a double, and sums of doubles with what rounding took from them. ---- */

typedef struct {
  double real, error;
  uint64_t integer;
  int64_t count, position; /* for an extreme: how many elements are past, and where it was last met */
} ty_running;

enum { TY_MAX_SCANNED_COLUMNS = 1024 };

typedef struct {
  union {
    _Alignas(64) double reals[TY_MAX_SCANNED_COLUMNS];
    uint64_t integers[TY_MAX_SCANNED_COLUMNS];
  };
  double errors[TY_MAX_SCANNED_COLUMNS];
  double peaks[TY_MAX_SCANNED_COLUMNS]; /* for a sum of exponentials, which is relative to its largest term */
  int64_t length, rows_left;            /* the columns start anew when no rows are left */
} ty_running_columns;

/* What was lost when a + b was rounded to `sum`, exactly: Knuth's two-sum, for numbers or vectors. */
#define TY_ROUNDING_ERROR(a, b, sum) (((a) - ((sum) - ((sum) - (a)))) + ((b) - ((sum) - (a))))

static inline void ty_add_exactly(double *sum, double *error, double term) {
  double after = *sum + term;
  *error += TY_ROUNDING_ERROR(*sum, term, after);
  *sum = after;
}

static inline void ty_add_running(ty_running *sum, ty_running term) {
  ty_add_exactly(&sum->real, &sum->error, term.real);
  sum->error += term.error;
  sum->integer += term.integer;
}

/* ---- Ordering ---- */

/* How the bits of an element become a key, so that ascending keys are the order that is wanted. */
typedef struct {
  ty_dtype dtype;
  bool descending;
} ty_order;

/* Ranking reads and writes whole groups of this many. */
enum { TY_RANKED_TOGETHER = 8 };

/* ---- Normalizing ---- */

enum { TY_FIND_CENTRES, TY_FIND_SPREADS, TY_RESCALE, TY_ROW_PASSES };

/* Of a row, or the share of a piece of one. */
typedef struct {
  double centre;       /* the maximum for a softmax, and otherwise near the mean, or 0 */
  double sum, squares; /* of the differences from the centre; for a softmax, of their exponentials */
} ty_row_statistics;

/* If rows are shorter than this, their arrays need this much spare room at the end. */
enum { TY_ROW_SLACK_BYTES = 64 };

/* Adjacent rows, or a piece of one, in the math dtype. */
typedef struct {
  const ty_normalize_plan *plan;
  int64_t width, height;
  const void *in, *weight, *bias;
  void *out;
  const char *coming_in, *coming_out; /* the next block, which is only prefetched */
  bool keeps_exponentials;            /* in `out`, from the second pass to the third */
  ty_row_statistics *statistics;
} ty_row_block;

enum { TY_MOST_GRADIENT_ROWS = 64 };

/* Adjacent rows of a gradient, in the math dtype: see ty_normalize_plan. */
typedef struct {
  const ty_normalize_plan *plan;
  int64_t height;
  const void *data, *gradient, *weight; /* the weight is never NULL for a norm */
  void *result;
  double *weight_sums, *bias_sums; /* to add to; or NULL */
} ty_gradient_rows;

enum { TY_MOST_SOFTMAX_COLUMNS = 1024 };

/* ---- Images ---- */

/* A part of a batch normalization: lines that are `pitch` bytes apart. */
typedef struct {
  ty_dtype dtype;
  int64_t count, length, pitch;
  const char *x, *gradient; /* the gradient may be NULL */
  char *result;
  bool is_training;
} ty_channel_lines;

enum { TY_MAX_CHANNEL_COLUMNS = 512 };

/* The ty_channel_sums of each column of some lines, and the element that each counts from. */
typedef struct {
  _Alignas(64) double first[TY_MAX_CHANNEL_COLUMNS];
  double d[TY_MAX_CHANNEL_COLUMNS], dd[TY_MAX_CHANNEL_COLUMNS], g[TY_MAX_CHANNEL_COLUMNS], gd[TY_MAX_CHANNEL_COLUMNS];
} ty_column_sums;

/* Likewise what else goes into their maps, and comes out beside them. */
typedef struct {
  _Alignas(64) double weight[TY_MAX_CHANNEL_COLUMNS]; /* becomes its gradient, as does the bias */
  double bias[TY_MAX_CHANNEL_COLUMNS], running_mean[TY_MAX_CHANNEL_COLUMNS], running_variance[TY_MAX_CHANNEL_COLUMNS];
} ty_column_parameters;

/* Likewise their halved maps, as elements of the math dtype. */
typedef struct {
  _Alignas(64) char mean[TY_MAX_CHANNEL_COLUMNS * sizeof(double)];
  char of_x[TY_MAX_CHANNEL_COLUMNS * sizeof(double)], constant[TY_MAX_CHANNEL_COLUMNS * sizeof(double)];
  char scale[TY_MAX_CHANNEL_COLUMNS * sizeof(double)];
} ty_column_maps;

enum { TY_MAX_POOLED_SPAN = 1024, TY_POOL_LANES = 16, TY_NO_PLACE = INT32_MAX };

/* Windows at `count` adjacent columns from `left`, over some of the image's `rows`. They cover `span` columns, padding
 * included, which is at least TY_POOL_LANES under TY_MAX_POOLED_SPAN. */
typedef struct {
  ty_slide across;
  ty_taps rows;
  int row_step, count, left, span;
  bool has_slack; /* TY_POOL_LANES elements past the plane may be read */
} ty_pooled_run;

/* The maximum of each of those columns, as an element of the loops' type, and its place in the plane. */
typedef struct {
  _Alignas(64) char values[TY_MAX_POOLED_SPAN * sizeof(double)];
  int32_t places[TY_MAX_POOLED_SPAN];
} ty_column_maxima;

/* TY_POOL_LANES planes, whose elements at each pixel lie side by side. The steps are those within a window. */
typedef struct {
  const void *pixels;
  int width, row_step, column_step;
} ty_pooled_planes;
