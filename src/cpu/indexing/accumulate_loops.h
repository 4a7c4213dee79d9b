/* Adding slices to the places that their indices name. */
#pragma once

#include "cpu/loops/common.h"

FORMULA bool is_within(ty_span span, int64_t index) {
  return (uint64_t)(index - span.begin) < (uint64_t)(span.end - span.begin);
}

FORMULA void add_elements(ty_around_axis sizes, ty_target_part part, T *target, const T *source,
                          const int64_t *indices) {
  for (int64_t row = 0; row < sizes.along * sizes.inner; row += sizes.inner)
    for (int64_t i = part.inner.begin; i < part.inner.end; i++) {
      if (!is_within(part.along, indices[row + i])) continue;
      T *sum = &target[indices[row + i] * sizes.inner + i];
      *sum = plus(*sum, source ? source[row + i] : 1);
    }
}

FORMULA void add_slices(ty_around_axis sizes, ty_target_part part, T *target, const T *source, const int64_t *indices) {
  for (int64_t j = 0; j < sizes.along; j++) {
    if (!is_within(part.along, indices[j])) continue;
    T *sums = target + indices[j] * sizes.inner;
    if (source) {
      const T *terms = source + j * sizes.inner;
      VECTORISED for (int64_t i = part.inner.begin; i < part.inner.end; i++) sums[i] = plus(sums[i], terms[i]);
    } else {
      for (int64_t i = part.inner.begin; i < part.inner.end; i++) sums[i] = plus(sums[i], 1);
    }
  }
}

static void accumulate(const ty_accumulate_plan *plan, const ty_target_part *part) {
  ty_around_axis sizes = plan->sizes;
  for (int64_t outer = part->outer.begin; outer < part->outer.end; outer++) {
    int64_t first = outer * sizes.along * sizes.inner;
    T *target = (T *)plan->target + outer * plan->target_along * sizes.inner;
    const T *source = plan->source ? (const T *)plan->source + first : NULL;
    const int64_t *indices = plan->indices + (plan->index_per_element ? first : 0);
    if (sizes.inner == 1)
      add_elements((ty_around_axis){1, sizes.along, 1}, (ty_target_part){.along = part->along, {0, 1}}, target, source,
                   indices);
    else if (plan->index_per_element)
      add_elements(sizes, *part, target, source, indices);
    else
      add_slices(sizes, *part, target, source, indices);
  }
}
