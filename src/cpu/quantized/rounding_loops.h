/* Rounds a row of x to bytes. IN_VECTOR blocks go together, so that one transposition folds the lanes of them all. */
#pragma once

#include "cpu/products/vectors.h"

#include <float.h>

FORMULA signed_words chosen(signed_words mask, signed_words a, signed_words b) { return (a & mask) | (b & ~mask); }

FORMULA signed_words larger_words(signed_words a, signed_words b) {
#ifdef WIDE
  return (signed_words)WIDE(max_epi32)((integers)a, (integers)b);
#else
  return chosen(a > b, a, b);
#endif
}

/* Lane i gets the largest lane of vector i, or else the sum of its lanes. */
FORMULA signed_words fold_each(signed_words vectors[IN_VECTOR], bool finds_largest) {
  transpose_square((char *)vectors, VECTOR_BYTES, (const char *)vectors, VECTOR_BYTES);
  signed_words folded = vectors[0];
  UNROLLED for (int i = 1; i < IN_VECTOR; i++) folded =
      finds_largest ? larger_words(folded, vectors[i]) : (signed_words)(folded + vectors[i]);
  return folded;
}

/* The bits of magnitudes have their order, with NaN last. A subnormal scale is rounded up, so that no code passes 127.
 */
FORMULA floats scales_for(ty_dtype dtype, const char *from, int count) {
  signed_words magnitudes[IN_VECTOR] = {0};
  for (int i = 0; i < count; i++) {
    UNROLLED for (int j = 0; j < TY_ROUNDED_COLUMNS; j += IN_VECTOR, from += IN_VECTOR * size_of(dtype)) magnitudes[i] =
        larger_words(magnitudes[i], (signed_words)load_floats(dtype, from) & 0x7fffffff);
  }
  signed_words largest = fold_each(magnitudes, true);
  floats scales = (floats)largest / 127;
  return (floats)((signed_words)scales - ((scales < FLT_MIN) & (largest > 0)));
}

/* Adding 1.5 * 2^23 rounds to the nearest integer. An infinity gets a code of 1 or -1, times an infinite scale. */
FORMULA signed_words codes_for(floats values, float scale) {
  floats ratios = values / scale;
  return chosen(ratios < INFINITY, (signed_words)((words)(ratios + 0x1.8p23F) - 0x4b400000),
                (signed_words)values >> 31 | 1);
}

/* The sums of the two halves of a block travel in the two halves of a lane. */
FORMULA void round_blocks(ty_dtype dtype, const ty_rounded_rows *x, ty_rounded_block *blocks, const char *from,
                          int count) {
  ty_block_traits weights = ty_block_of(x->plan->weights.format);
  int64_t step = x->band_rows;
  floats scales = scales_for(dtype, from, count);
  signed_words sums[IN_VECTOR] = {0};
  for (int i = 0; i < count; i++) {
    UNROLLED for (int j = 0; j < TY_ROUNDED_COLUMNS; j += IN_VECTOR, from += IN_VECTOR * size_of(dtype)) {
      signed_words codes = codes_for(load_floats(dtype, from), scales[i]);
      store_low_bytes(1, (char *)blocks[i * step].codes + j, (words)codes, IN_VECTOR);
      sums[i] += (signed_words)((words)codes << (j < TY_ROUNDED_COLUMNS / 2 ? 0 : 16));
    }
  }
  signed_words both = fold_each(sums, false), first = (signed_words)((words)both << 16) >> 16;
  signed_words second = (both - first) >> 16;
  if (weights.group_columns == TY_ROUNDED_COLUMNS) first += second;
  for (int i = 0; i < count; i++, blocks += step) {
    blocks->scale = scales[i];
    blocks->offsets[0] = -weights.zero * first[i], blocks->offsets[1] = -weights.zero * second[i];
    if (weights.halves > 1) blocks->total = (float)first[i];
  }
}

static void round_row(const ty_rounded_rows *x, int64_t row) {
  const ty_quantized_product_plan *plan = x->plan;
  int64_t size = size_of(plan->dtype), in_row = plan->k / TY_ROUNDED_COLUMNS, in_band = row % x->band_rows;
  for (int64_t first = 0; first < in_row; first += IN_VECTOR) {
    ty_rounded_block *blocks = x->blocks + (row - in_band) * in_row + first * x->band_rows + in_band;
    const char *from = plan->x + (row * plan->x_step + first * TY_ROUNDED_COLUMNS) * size;
    int count = (int)ty_min(IN_VECTOR, in_row - first);
    size == 4 ? round_blocks(TY_FLOAT32, x, blocks, from, count) : round_blocks(plan->dtype, x, blocks, from, count);
  }
}
