/* Rows of a tile, as float32. */
#pragma once

#include "cpu/loops/common.h"
#include "plans/quantized/tile_formulas.h"

/* Codes and scales are unpacked along the lines, where the rows are neighbours. They are then turned into rows while
 * they are still bytes, which moves a quarter of what floats would. */
FORMULA void dequantize_tile(int format, const char *tile, int first, int rows, float *out, int64_t pitch) {
  enum { RUN = 32, QUADS = RUN / 4 };
  const ty_block_traits block = ty_block_of(format);
  const int groups = RUN / block.group_columns;
  for (int run = 0; run < block.columns / RUN; run++) {
    union {
      ty_uint32 quads[TY_STRIP_ROWS][QUADS];
      ty_uint8 each[TY_STRIP_ROWS][RUN];
    } codes;
    float scales[2][TY_STRIP_ROWS], minima[TY_STRIP_ROWS];
    VECTORISED for (int row = first; row < first + rows; row++) {
      UNROLLED for (int quad = 0; quad < QUADS; quad++) codes.quads[row][quad] =
          codes_of_quad(format, tile, row, run * QUADS + quad);
      UNROLLED for (int group = 0; group < groups; group++) scales[group][row] =
          scale_of_group(format, tile, row, run * groups + group);
      minima[row] = minimum_of_group(format, tile, row, run);
    }
    for (int row = first; row < first + rows; row++) {
      float *values = out + (row - first) * pitch + run * RUN;
      float early = scales[0][row], late = scales[groups - 1][row], minimum = minima[row];
      VECTORISED for (int i = 0; i < RUN; i++) values[i] =
          value_of_code(format, codes.each[row][i], i < RUN / 2 ? early : late, minimum);
    }
  }
}

FORMULA void dequantize_tiles(int format, const char *tiles, int first, ty_extent extent, const ty_grid *out) {
  int64_t pitch = out->pitch / (int64_t)sizeof(float);
  for (int64_t column = 0; column < extent.width; column += ty_block_of(format).columns) {
    if (extent.height == TY_STRIP_ROWS)
      dequantize_tile(format, tiles, 0, TY_STRIP_ROWS, (float *)out->data + column, pitch);
    else
      for (int row = 0; row < extent.height; row++)
        dequantize_tile(format, tiles, first + row, 1, (float *)out->data + row * pitch + column, pitch);
    tiles += ty_tile_bytes(format);
  }
}

static void dequantize_rows(int format, const char *tiles, int first, ty_extent extent, const ty_grid *out) {
#define X(name, constant, ...)                                                                                         \
  if (format == constant) dequantize_tiles(constant, tiles, first, extent, out);
  TY_QUANTIZED_FORMATS(X)
#undef X
}
