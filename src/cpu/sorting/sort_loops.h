/* Keys for sorting, from elements of T's size, the ranks of a few keys, and a step of searching. */
#pragma once

#include "cpu/loops/common.h"

#define SIGN_BIT ((same_width)(1ULL << (T_BITS - 1)))

/* Every NaN gets the highest key, and both zeros the one in the middle. */
FORMULA same_width key_of_float(same_width bits, same_width infinity) {
  same_width magnitude = bits & (same_width)~SIGN_BIT;
  same_width number = bits == magnitude ? SIGN_BIT + magnitude : SIGN_BIT - magnitude;
  return magnitude > infinity ? (same_width)-1 : number;
}

static void make_keys(ty_order order, int64_t count, uint64_t *keys, const void *elements) {
  const same_width *bits = elements;
  const ty_dtype_traits *traits = &ty_dtypes[order.dtype];
  same_width flipped = order.descending ? (same_width)-1 : 0;
  if (sizeof(T) > 1 && traits->category == TY_CATEGORY_FLOAT) {
    same_width infinity = (same_width)(SIGN_BIT - (1ULL << (traits->precision - 1)));
    VECTORISED for (int64_t i = 0; i < count; i++) keys[i] = key_of_float(bits[i], infinity) ^ flipped;
  } else if (sizeof(T) == 1 && traits->category == TY_CATEGORY_BOOL) {
    VECTORISED for (int64_t i = 0; i < count; i++) keys[i] = (bits[i] != 0) ^ flipped;
  } else {
    if (!traits->is_unsigned) flipped ^= SIGN_BIT;
    VECTORISED for (int64_t i = 0; i < count; i++) keys[i] = bits[i] ^ flipped;
  }
}

static void advance_counts(bool or_equals, int64_t step, int64_t count, int64_t *counts, const void *probed,
                           const void *values) {
  const T *a = probed, *b = values;
  if (or_equals) {
    VECTORISED for (int64_t i = 0; i < count; i++) counts[i] +=
        goes_before(canonical(a[i]), canonical(b[i]), true) ? step : 0;
  } else {
    VECTORISED for (int64_t i = 0; i < count; i++) counts[i] +=
        goes_before(canonical(a[i]), canonical(b[i]), false) ? step : 0;
  }
}

/* Counts the keys that go before each: more comparisons than a sort makes, but in vectors and without a branch. */
static void rank_keys(int64_t count, int64_t *ranks, const uint64_t *keys) {
  enum { GROUP = TY_RANKED_TOGETHER };
  for (int64_t first = 0; first < count; first += GROUP) {
    const uint64_t *own = keys + first;
    int64_t before[GROUP] = {0}, other = 0;
    for (; other < first; other++) {
      VECTORISED for (int i = 0; i < GROUP; i++) before[i] += keys[other] <= own[i];
    }
    for (; other < ty_min(first + GROUP, count); other++) {
      VECTORISED for (int64_t i = 0; i < GROUP; i++) before[i] +=
          (keys[other] < own[i]) | ((keys[other] == own[i]) & (other - first < i));
    }
    for (; other < count; other++) {
      VECTORISED for (int i = 0; i < GROUP; i++) before[i] += keys[other] < own[i];
    }
    memcpy(ranks + first, before, sizeof before);
  }
}
