/* The formats of quantised matrices, and how one lies in memory, which is the same on every device.
 *
 * A *block* is GGUF's: 32 or 256 columns of one row. Rows go in *strips* of 16, the last padded with rows of zeros. A
 * strip is its *tiles* in the order of their columns, and a tile is a block of each of its rows, interleaved field by
 * field. A half becomes 16 halves. Each 4-byte word of the other fields becomes a *line* of 16 words. So one vector
 * load serves 16 rows, whose sums never meet, and neighbouring threads of a GPU load neighbouring words.
 *
 * A tile holds d, dmin, the scales, the high bits and the low bits, in that order. Bits stay where GGUF has them, but
 * for the high bits of q5_0: that of element 4w + b is bit w of byte b. */
#pragma once

#include "base/formulas/types.h"

enum { TY_STRIP_ROWS = 16, TY_LINE_BYTES = 4 * TY_STRIP_ROWS, TY_WIDEST_BLOCK = 256 };

/* The fields of ty_block_traits follow the names. */
#define TY_QUANTIZED_FORMATS(X)                                                                                        \
  X(q4_0, TY_Q4_0, 32, 32, 4, 8, 1, 0, 0, 4)                                                                           \
  X(q5_0, TY_Q5_0, 32, 32, 5, 16, 1, 0, 1, 4)                                                                          \
  X(q8_0, TY_Q8_0, 32, 32, 8, 128, 1, 0, 0, 8)                                                                         \
  X(q4_k, TY_Q4_K, 256, 32, 4, 0, 2, 3, 0, 32)                                                                         \
  X(q5_k, TY_Q5_K, 256, 32, 5, 0, 2, 3, 8, 32)                                                                         \
  X(q6_k, TY_Q6_K, 256, 16, 6, 32, 1, 4, 16, 32)

typedef enum {
#define X(name, constant, ...) constant,
  TY_QUANTIZED_FORMATS(X)
#undef X
      TY_QUANTIZED_FORMAT_COUNT
} ty_quantized_format;

/* An element is scale * (code - zero) - minimum. A *group* of columns shares its scale and its minimum. */
typedef struct {
  int columns, group_columns;
  int bits, zero;
  int halves; /* d; or d and dmin, and only then is there a minimum */
  int scale_words, high_words, low_words;
} ty_block_traits;

/* These are all constants where the format is one. */
FORMULA ty_block_traits ty_block_of(int format) {
#define X(name, constant, ...)                                                                                         \
  if (format == constant) {                                                                                            \
    ty_block_traits traits = {__VA_ARGS__};                                                                            \
    return traits;                                                                                                     \
  }
  TY_QUANTIZED_FORMATS(X)
#undef X
  __builtin_unreachable();
}

/* Where each field starts, in bytes from the start of a tile. */
FORMULA int ty_scales_at(int format) { return ty_block_of(format).halves * 2 * TY_STRIP_ROWS; }
FORMULA int ty_high_at(int format) { return ty_scales_at(format) + ty_block_of(format).scale_words * TY_LINE_BYTES; }
FORMULA int ty_low_at(int format) { return ty_high_at(format) + ty_block_of(format).high_words * TY_LINE_BYTES; }
FORMULA int ty_tile_bytes(int format) { return ty_low_at(format) + ty_block_of(format).low_words * TY_LINE_BYTES; }
FORMULA int ty_block_bytes(int format) { return ty_tile_bytes(format) / TY_STRIP_ROWS; }

FORMULA ty_int64 ty_strips_for(ty_int64 rows) { return (rows + TY_STRIP_ROWS - 1) / TY_STRIP_ROWS; }

FORMULA ty_int64 ty_strip_bytes(int format, ty_int64 columns) {
  return columns / ty_block_of(format).columns * ty_tile_bytes(format);
}

/* The weights of a plan. They start on 16 bytes, and their width is a multiple of the block's. */
typedef struct {
  ty_quantized_format format;
  const char *data;
  bool is_steady; /* as in ty_matrix */
} ty_strips;
