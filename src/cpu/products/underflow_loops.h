/* The instruction that multiplies pairs of bfloat16 takes subnormal factors and sums as zero. So the factors are looked
 * over while they are in the cache, and the rare pieces that could lose something are widened instead. */
#pragma once

#include "cpu/products/packing_loops.h"

enum { NO_EXPONENT = 255 };

/* In each half of a lane, twice a magnitude less 1. That puts zero last, and the exponent about in the top byte. */
FORMULA shorts least_so_far(shorts least, words pairs) {
#ifdef DOT_OF_BFLOATS
  least = (shorts)_mm512_min_epu16((integers)least, (integers)((shorts)pairs + (shorts)pairs - 1));
#endif
  return (void)pairs, least;
}

/* Whether any element had at most that biased exponent, or was the power of two just above those. */
FORMULA bool reaches_exponent(shorts least, int exponent) {
#ifdef DOT_OF_BFLOATS
  return _mm512_cmplt_epu16_mask((integers)least, _mm512_set1_epi16((short)ty_min((exponent + 1) << 8, 0xffff))) != 0;
#else
  return (void)least, (void)exponent, false;
#endif
}

/* The extent's width is in dense lines of bfloat16, and its height in their elements. */
FORMULA shorts least_in(const char *data, int64_t pitch, ty_extent extent) {
  shorts least = ~(shorts){0}, other = least;
  int64_t step = 2 * IN_VECTOR;
  if (pitch == 2 * extent.height) extent = (ty_extent){1, extent.width * extent.height};
  for (int64_t y = 0, x; y < extent.width; y++, data += pitch) {
    for (x = 0; x + 2 * step <= extent.height; x += 2 * step) {
      least = least_so_far(least, *(const words *)(data + 2 * x));
      other = least_so_far(other, *(const words *)(data + 2 * (x + step)));
    }
    for (; x < extent.height; x += step)
      least = least_so_far(least, load_along(TY_TWO_BFLOATS, TY_BFLOAT16, data + 2 * x, extent.height - x));
  }
  return least ^ ((least ^ other) & (shorts)(other < least));
}

/* The largest exponent in b that is not safe beside these elements of a. A product of at least 2^-112 is a multiple of
 * 2^-126, and so is any sum of such. */
FORMULA int unsafe_exponent(shorts least_of_a) {
  enum { LEAST_SAFE_SUM = 2 * 127 - 112, USUAL = 80 };
  int exponent = USUAL;
  if (reaches_exponent(least_of_a, USUAL - 1))
    for (int i = 0; i < 2 * IN_VECTOR; i++) exponent = (int)ty_min(exponent, least_of_a[i] >> 8);
  return exponent == 0 ? NO_EXPONENT : LEAST_SAFE_SUM - exponent - 1;
}

FORMULA words plus_widened_pairs(words sums, words a, words b) {
  floats with_first = plus_products((floats)sums, (floats)(a << 16), (floats)(b << 16));
  return (words)plus_products(with_first, (floats)(a & 0xffff0000), (floats)(b & 0xffff0000));
}
