/* What the host passes to the kernels. Like base/formulas, this is compiled both as C and by NVRTC. */
#ifndef TY_KERNELS_PARAMETERS_H
#define TY_KERNELS_PARAMETERS_H

#ifndef __CUDACC_RTC__
#include "plans/backend.h"
#endif

enum { GPU_THREADS = 256, GPU_WARP = 32, GPU_OPERANDS = 5 };
/* The bytes that a GPU writes at once. To write only some of them, it first has to read the others. */
enum { GPU_SECTOR = 32 };

/* Division by multiplication (Granlund and Montgomery, 1994). */
typedef struct {
  ty_uint64 value, fraction;
  int shift;
} gpu_divisor;

/* How a thread gets at a pack: its run of neighbouring elements along axis 0. */
enum {
  GPU_VALUE,     /* the parameter is the element */
  GPU_FLAT,      /* one access, as the operand is dense over the whole walk */
  GPU_ROWS,      /* one access, as each row is dense */
  GPU_REPEATED,  /* one element serves the pack */
  GPU_STEPPED,   /* an access for each element */
  GPU_TURNED,    /* dense along axis 1, so read that way and turned in shared memory */
  GPU_SCATTERED, /* each element is found afresh, as rows are shorter than a pack */
  GPU_PASSED     /* none: it passes between a chain and the kernel beside it */
};

/* Where one thread's kernels on one GPU report. It is in that GPU's memory, so that every block of an optimiser's step
 * can afford to look at the alarm. */
typedef struct {
  ty_int64 alarm;
  ty_fault *record;
} gpu_fault_sink;

typedef struct {
  ty_int64 *steps;
  const ty_int64 *alarm;
} gpu_step_count;

/* How a gpu_walk starts. The rest is as long as its operands and axes need, as every byte slows a launch. */
typedef struct {
  ty_uint64 count;
  gpu_fault_sink *fault;
  const char *blame;
  ty_uint64 tiled_sizes[2]; /* in elements, where axes 0 and 1 count tiles */
} gpu_walk_head;

/* A unit is an output, or a pack of neighbouring ones. Its LANES threads share one run of the folded axis. */
typedef struct {
  const char *data;
  const ty_int64 *given_positions;
  char *values;
  ty_int64 *positions;
  double divisor;
  ty_int64 outer_stride, inner_stride, along_stride, outer_step, inner_step;
  ty_int64 length, outputs, units;
  gpu_divisor inner_units, blocks_per_run;
  int run_length;
} gpu_reduction;

enum { GPU_COMPACTION_STEPS = 8 };

typedef struct {
  const char *mask;
  ty_int64 count, span; /* a block takes `span` elements */
  ty_int64 *block_counts, *indices;
  ty_int64 capacity;
} gpu_compaction;

typedef struct {
  const char *data;
  char *result;
  ty_int64 count, length;
  gpu_divisor tiles; /* in a row */
} gpu_rows;

typedef struct {
  gpu_rows rows;
  const char *weight, *bias;
  double epsilon;
  char *of_tiles, *of_rows; /* moments, where rows are split */
} gpu_normalization;

typedef struct {
  gpu_rows rows;
  ty_uint64 *turns, *boards; /* zeros, where rows are split: a counter, and a board for each row */
  ty_int64 board_words;
} gpu_row_scan;

/* A unit is one run of a pack of columns. */
typedef struct {
  const char *data;
  char *result, *totals;
  ty_int64 along, inner, units;
  gpu_divisor packs, runs;
  int run_length;
} gpu_column_scan;

enum { GPU_DIGIT_BITS = 8, GPU_DIGITS = 1 << GPU_DIGIT_BITS };

/* Rows of elements, and where in its first row each one was. */
typedef struct {
  char *values, *positions;
  ty_int64 length;
} gpu_items;

/* The digits so far of the last key to keep, and how many of the items that have them are kept. */
typedef struct {
  ty_uint64 key;
  ty_int64 wanted;
} gpu_cut;

typedef struct {
  gpu_items from, to; /* `from` has no positions while no item has moved */
  char *counts;
  gpu_cut *cuts;
  ty_int64 rows, wanted;
  ty_uint64 infinity; /* the bits of that float */
  ty_uint64 reversal; /* all bits of a key for descending order, or none */
  gpu_divisor tiles;  /* in a row */
  int key_bits, shift;
  bool is_last; /* `to` takes positions as int64, from 1 */
} gpu_sorting;

enum { GPU_FEW_TARGETS = 4096, GPU_CHUNK_KEYS = 32 };

typedef struct {
  const char *source;
  const ty_int64 *indices;
  char *target, *keys;
  ty_int64 count, targets, target_along, span; /* a block takes `span` elements */
  gpu_divisor along, inner;
  bool index_per_element;
} gpu_accumulation;

/* Slices of terms, to be added to the slices of `target` that their sorted keys name. */
typedef struct {
  const char *keys, *terms;
  const ty_int64 *order; /* which slice each key belongs to, from 1; or NULL if they lie alike */
  char *target;
  char *edge_keys, *edge_sums; /* NULL if there is one chunk */
  ty_int64 count, target_along, units;
  gpu_divisor packs, chunks;
} gpu_segments;

typedef struct {
  ty_fill_parameters fill;
  char *data;
} gpu_fill_job;

/* Steps are in elements. */
typedef struct {
  char *data;
  ty_int64 row_step, column_step, batch_step;
} gpu_matrix;

/* The side of a thread's part of a tile. */
enum { GPU_PRODUCT_SQUARE = 4 };
enum { GPU_PLAIN_ROW, GPU_LAYER_NORMED_ROW, GPU_RMS_NORMED_ROW };

/* A long inner size is shared out in runs, whose sums a second launch adds up. */
enum { GPU_WHOLE_PRODUCT, GPU_PARTIAL_SUMS, GPU_TOTAL_OF_SUMS };

typedef struct {
  gpu_matrix a, b, c;
  const char *bias, *norm_weight, *norm_bias;
  char *partial_sums;
  ty_uint64 alpha, beta;
  double epsilon;
  ty_int64 m, n, k, bias_step, runs, run_length;
  gpu_divisor tiles_across, tiles_down, batches;
} gpu_product;

typedef struct {
  char *a, *q, *taus;
  ty_int64 batches;
  int m, n, columns;
} gpu_reflections;

/* What is done with a window. If windows tile the image, each can spread its gradient alone. */
enum { GPU_TAKE_MEAN, GPU_TAKE_MAXIMUM, GPU_NOTE_MAXIMUM, GPU_SPREAD_MAXIMUM };

/* A thread takes one element of planes of `height` by `width`. */
typedef struct {
  const char *source, *guide;
  char *result;
  int *maxima; /* where each window has it, in its plane */
  ty_int64 count;
  gpu_divisor height, width, down_stride, across_stride;
  ty_slide down, across;
  bool counts_padding;
} gpu_pooling;

/* A block takes one run of the packs of a channel. */
typedef struct {
  ty_channels all;
  char *sums; /* of each run */
  ty_int64 run_length;
  gpu_divisor runs, packs; /* of one image */
} gpu_channels;

enum { GPU_LOSSES, GPU_LOSS_TERMS, GPU_LOSS_GRADIENT };

typedef struct {
  const char *logits, *labels, *weights, *gradient;
  char *result, *terms;
  double *divisor; /* of the gradient of a mean; or NULL */
  gpu_fault_sink *fault;
  const char *blame;
  ty_int64 rows, classes, ignored_label, gradient_step;
  double smoothing;
  bool is_mean;
} gpu_cross_entropy_job;

enum { GPU_NO_MASK, GPU_BOOL_MASK, GPU_ADDED_MASK, GPU_WIDE_MASK }; /* the last is added too, and is float32 */
enum { GPU_TILE_QUERIES = 128 };

typedef struct {
  ty_batched q, k, v, mask;
  char *result, *partials;
  double scale;
  gpu_divisor batch_sizes[TY_BATCH_AXES - 1], batches, runs;
  int queries, keys, head_dim, value_head_dim, run_length;
  bool causal;
} gpu_attention;

#endif
