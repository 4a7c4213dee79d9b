/* The inner loops: a table for each element type T and instruction set. They run on one thread and cannot fail. */
#pragma once

#include "cpu/attention/blocks.h"
#include "cpu/row_loops.h"
#include "plans/elementwise/chain.h"
#include "plans/indexing/index.h"
#include "plans/linalg/factor.h"
#include "plans/products/cdist_gradient.h"

/* Rows of elements: `step` bytes from one element to the next, and `pitch` bytes from one row to the next. */
typedef struct {
  char *data;
  int64_t step, pitch;
} ty_grid;

typedef struct {
  int64_t width, height;
} ty_extent;

/* The same piece of every operand of a walk or a chain. */
typedef struct {
  ty_extent extent;
  ty_grid operands[TY_CHAIN_OPERANDS];
} ty_walk_tile;

/* These work on contiguous elements. Inputs beyond an operation's own are ignored. */
typedef void ty_map_loop(int64_t count, void *out, const void *a, const void *b, const void *c, const void *d);
typedef void ty_convert_loop(int64_t count, void *to, const void *from);

/* A column's position is kept in a T, which holds no more than this. */
enum { TY_MAX_FOLDED_ROWS = 128 };

/* The folds so far of some contiguous columns, and the rows that they came from if those are wanted. */
typedef struct {
  void *values, *rows;
  int64_t height; /* how many rows are folded: with 0, the arrays are not read */
} ty_column_folds;

/* Contiguous rows of bfloat16, float32 or T. Each row gives one value, or else each column is folded into one. */
typedef struct {
  int fold;    /* a sum; or a product, for which `op` is copy */
  ty_op_id op; /* copy, squared, abs or zero_for_nan */
  ty_dtype dtype;
  bool by_rows, starts; /* the columns' values are not read if it starts them */
  ty_grid grid;
  ty_extent extent;
  void *values;
} ty_term_folds;

/* A block of c = alpha * a * b + beta * c, for c of `extent`. */
typedef struct {
  ty_grid a, b, c;
  ty_extent extent;
  int64_t depth;
  uint64_t alpha, beta;
} ty_product_block;

/* A rectangle in one of a batch of matrices. */
typedef struct {
  int64_t batch, row, column;
  ty_extent extent;
} ty_matrix_part;

/* The most rows of a block or a part. */
enum { TY_PRODUCT_ROWS = 192, TY_CDIST_ROWS = 64 };
/* The columns that are reflected together. */
enum { TY_BAND_COLUMNS = 4 };

/* Factors and solves as the plan says, but takes no notice of its `exponents` and what goes with them. */
typedef void ty_lu_routine(const ty_factor_plan *plan);

/* In elements, for one matrix. */
static inline int64_t ty_room_to_scale(const ty_factor_plan *plan) {
  return plan->columns + (plan->estimates_condition ? (int64_t)plan->n * (plan->n + 4) : 0);
}

typedef struct {
  ty_map_loop *map[TY_OP_COUNT]; /* NULL where the operation does not take T */
  /* The index of the first element that meets a fault of that kind, or -1. */
  int64_t (*find_fault)(int kind, int64_t count, const void *a, const void *b);
  ty_convert_loop *from[TY_DTYPE_COUNT];
  ty_convert_loop *to_float16, *to_bfloat16;
  void (*fill)(int rule, const ty_fill_parameters *fill, int64_t first, int64_t count, void *out);

  /* One step of a binary search: adds `step` to each count whose probed element goes before its value. */
  void (*advance_counts)(bool or_equals, int64_t step, int64_t count, int64_t *counts, const void *probed,
                         const void *values);

  /* These two take contiguous rows. With `indices`, the first also says where in each row its value first occurs. */
  void (*fold_rows)(int fold, void *values, int64_t *indices, const ty_grid *rows, ty_extent extent);
  void (*fold_columns)(int fold, ty_column_folds *folds, const ty_grid *rows, ty_extent extent);
  void (*divide)(int64_t count, void *values, double divisor);
  void (*fold_terms)(const ty_term_folds *work); /* floats only */

  /* Floats and unsigned integers only: the bits of a wrapping product do not depend on the sign. */
  void (*multiply)(const ty_product_block *block);
  void (*accumulate)(const ty_accumulate_plan *plan, const ty_target_part *part);
  void (*add_groups)(const ty_sorted_terms *sorted, int64_t outer, ty_span terms); /* float64 only */
  /* The rows are adjacent. Each starts from `running`, which is left at the end of the last. */
  void (*scan_rows)(int fold, ty_running *running, void *out, const void *in, ty_extent extent);
  void (*scan_extremes)(int fold, ty_running *running, void *out, int64_t *positions, const void *in, ty_extent extent);
  void (*scan_columns)(int fold, ty_running_columns *columns, const ty_grid *out, const ty_grid *in, ty_extent extent);
  void (*add_up)(ty_running *total, int64_t count, const void *terms);

  void (*normalize[TY_ROW_PASSES])(const ty_row_block *block); /* floats only */
  void (*differentiate_rows)(const ty_gradient_rows *rows);    /* likewise */
  /* Floats only. It takes `width` adjacent columns, whose first element is the one at `first`. */
  void (*softmax_columns)(const ty_softmax_columns_plan *plan, int64_t first, int64_t width);
  void (*update)(int rule, const ty_update_list *list, const ty_update_array *chunk); /* likewise */

  /* Floats only, for a c of one row. Either the rows of b are contiguous, or both its columns and a. */
  void (*multiply_vector)(const ty_product_block *block);
  /* Floats only. Each takes one block of the result, of at most TY_CDIST_ROWS rows. */
  void (*measure_distances)(const ty_cdist_plan *plan, const ty_matrix_part *part);
  void (*add_up_slopes)(const ty_cdist_gradient_plan *plan, const ty_matrix_part *part);

  /* Floats only, for a plan with `exponents` and one matrix. The room is that of ty_room_to_scale. */
  void (*solve_one_scaled)(const ty_factor_plan *one, ty_lu_routine *lu, void *room);
  /* Floats only: LU or Cholesky. The room is 64 bytes for each element of one a, b, `exponents` and ty_room_to_scale.
   */
  void (*factor_small)(const ty_factor_plan *plan, void *room);
  /* Floats only: QR. The room is a band, and a column for each reflection, all rounded up to 64 bytes. */
  void (*factor_by_reflections)(const ty_factor_plan *one, void *room);

  /* Floats only. find_maxima gives for each window, and a few more, the place in the plane of its first maximum or
   * last NaN. */
  ty_channel_sums (*sum_channel)(const ty_channel_lines *lines, double first);
  void (*map_channel)(const ty_channel_lines *lines, const ty_column_maps *maps); /* reads only column 0 */
  void (*sum_channel_columns)(const ty_channel_lines *lines, ty_column_sums *sums);
  void (*find_channel_maps)(const ty_channels *job, ty_span channels, const ty_column_sums *sums,
                            ty_column_parameters *parameters, ty_column_maps *maps);
  void (*map_channel_columns)(const ty_channel_lines *lines, const ty_column_maps *maps);
  void (*find_maxima)(const ty_pooled_run *run, const void *plane, ty_column_maxima *room, int32_t *chosen);
  void (*find_maxima_of_planes)(const ty_pooled_planes *planes, ty_taps rows, ty_taps columns, int32_t *chosen);

  /* Floats only. */
  void (*attend_block)(const ty_attention_block *block);
  void (*attend_block_backward)(const ty_attention_block *block);
  void (*attend_run)(const ty_attention_run *run);
  /* Gives the queries their results, from the partials of `count` runs, which are `step` bytes apart. */
  void (*merge_runs)(const ty_attention_run *first, int64_t count, int64_t step);
  /* `row` counts the tokens of all batches. Indexed parts write at `place`, unless that is -1. */
  void (*turn_token)(const ty_rope_plan *plan, const double *frequencies, int64_t row, int64_t place);

  /* float32 only. The first takes rows of neighbouring tiles, from the row `first` of their strip on. The second
   * takes all 16 rows, and gives false if a value is not finite or too large for the format. */
  void (*dequantize_rows)(int format, const char *tiles, int first, ty_extent extent, const ty_grid *out);
  bool (*quantize_tile)(int format, const ty_grid *rows, char *tile);

  /* Unsigned integers only: they stand for every type of their size. */
  void (*move)(const ty_grid *to, const ty_grid *from, ty_extent extent);
  /* These two give false if they met an element of the index that is out of range. */
  bool (*gather)(const ty_walk_tile *tile, const ty_locator *locator);
  bool (*scatter)(const ty_walk_tile *tile, const ty_locator *locator);
  void (*make_keys)(ty_order order, int64_t count, uint64_t *keys, const void *elements);
  /* uint64 only. The second says where a stable sort would put each key. */
  bool (*are_in_range)(const ty_locator *locator, int64_t count, const int64_t *index);
  void (*rank_keys)(int64_t count, int64_t *ranks, const uint64_t *keys);
} ty_loops;

typedef enum { TY_BASELINE, TY_AVX2, TY_AVX512 } ty_isa;

ty_isa ty_processor_isa(void);
/* `dtype` is neither a half type nor string. */
const ty_loops *ty_loops_for(ty_dtype dtype);
const ty_loops *ty_baseline_loops_for(ty_dtype dtype);

static inline const ty_loops *ty_loops_for_bits(ty_dtype dtype) {
  return ty_loops_for(ty_integer_dtype(ty_size_of(dtype), true));
}

/* For the loops that only floats and unsigned integers have. */
static inline const ty_loops *ty_loops_for_wrapping(ty_dtype dtype) {
  return ty_is_float(dtype) ? ty_loops_for(dtype) : ty_loops_for_bits(dtype);
}

/* They are not both half types. */
static inline ty_convert_loop *ty_conversion(ty_dtype from, ty_dtype to) {
  if (!ty_is_half(to)) return ty_loops_for(to)->from[from];
  return to == TY_FLOAT16 ? ty_loops_for(from)->to_float16 : ty_loops_for(from)->to_bfloat16;
}

static inline char *ty_grid_at(const ty_grid *grid, int64_t row, int64_t column) {
  return grid->data + row * grid->pitch + column * grid->step;
}
