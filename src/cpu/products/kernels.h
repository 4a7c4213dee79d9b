/* The micro-kernels of products whose factors are narrower than their sums: halves, bytes and quantised matrices. There
 * is a table for each instruction set. They run on one thread and cannot fail. */
#pragma once

#include "cpu/loops.h"
#include "plans/quantized/quantized_product.h"

/* A *word* is 4 bytes of neighbouring terms, which one lane of an instruction multiplies and adds to its sum. */
typedef enum { TY_ONE_FLOAT, TY_TWO_BFLOATS, TY_FOUR_BYTES } ty_word_kind;

static inline int ty_terms_in(ty_word_kind kind) { return 1 << kind; }

/* A *line* is a row of a, or a column of b: the terms of one sum. */
typedef struct {
  const char *data;
  ty_dtype dtype; /* float32, a half type or uint8 */
  bool is_dense;  /* the terms of a line are adjacent, or else the lines are */
  int64_t pitch;  /* in bytes, from one line to the next if they are dense, or else from one term to the next */
} ty_factor;

/* c = alpha * a * b + beta * addend. */
typedef struct {
  ty_word_kind kind;
  ty_dtype dtype; /* of c and the addend */
  ty_factor a, b;
  ty_grid c, addend; /* the addend has no data if there is none */
  ty_extent extent;
  int64_t depth;
  uint64_t alpha, beta;
} ty_narrow_block;

/* In words. A *panel* is a copy of this many lines of b, or of fewer where vectors are narrower. */
enum { TY_PANEL_COLUMNS = 64, TY_WIDEST_VECTOR = 16 };
enum { TY_FEW_ROWS = 32 };

/* The memory of one thread, which takes `depth` words of each line at a time. */
typedef struct {
  int64_t depth; /* a multiple of TY_WIDEST_VECTOR, to which the numbers of lines below are rounded up too */
  char *rows;    /* that much of each row of a */
  char *panel;   /* and of TY_PANEL_COLUMNS columns of b */
  char *sums;    /* a word for each of c in whole panels, or NULL if `depth` takes all the terms */
} ty_narrow_room;

/* The length of equal pieces, as a multiple of `unit`, if there are as few as could be with `most` in each. */
static inline int64_t ty_even_piece(int64_t length, int64_t most, int64_t unit) {
  return ty_ceil_div(ty_ceil_div(length, ty_ceil_div(length, most)), unit) * unit;
}

/* ---- Quantised products ---- */

enum { TY_ROUNDED_COLUMNS = 32 };

/* Some columns of a row of x, as scale * code. */
typedef struct {
  int8_t codes[TY_ROUNDED_COLUMNS];
  float scale;
  union {
    int32_t offsets[2]; /* for each group of the weights: -zero times the sum of these codes */
    float total;        /* of the codes, if the weights have minima instead */
  };
} ty_rounded_block;

/* Rows of x go in *bands*, which the kernels take at once. A band has a block of each row, then the next of each. */
typedef struct {
  const ty_quantized_product_plan *plan;
  ty_rounded_block *blocks;
  int64_t band_rows; /* the table's, or m if that is less */
} ty_rounded_rows;

typedef struct {
  bool multiplies_bfloats; /* or else it does not take TY_TWO_BFLOATS */
  void (*multiply_panels)(const ty_narrow_block *block, const ty_narrow_room *room);
  /* These take at most TY_FEW_ROWS, and read b where it lies. For the first, both factors are dense. For the second, b
   * is not, and is not float32. */
  void (*multiply_lines)(const ty_narrow_block *block);
  void (*weigh_rows)(const ty_narrow_block *block);

  int band_rows;
  void (*round_row)(const ty_rounded_rows *x, int64_t row);
  /* The rows start on a band, and the columns on a strip. */
  void (*multiply_strips)(const ty_rounded_rows *x, const ty_matrix_part *part);
} ty_product_kernels;

const ty_product_kernels *ty_product_kernels_in_use(void);
