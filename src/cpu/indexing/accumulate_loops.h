/* Adding slices to the places that their indices name. */
#pragma once

#include "cpu/floats.h"
#include "cpu/indexing/index_loops.h"

/* ---- In the order of the terms ---- */

FORMULA bool is_within(ty_span span, int64_t index) {
  return (uint64_t)(index - span.begin) < (uint64_t)(span.end - span.begin);
}

/* Beside float64, the terms may be float32. */
FORMULA T term_at(bool is_narrow, const char *source, int64_t index) {
  if (T_IS_FLOAT) return is_narrow ? (T)((const float *)source)[index] : ((const T *)source)[index];
  return source ? ((const T *)source)[index] : 1;
}

FORMULA void add_terms(int fold, bool is_narrow, ty_accumulate_plan plan, ty_target_part part, int64_t outer) {
  int64_t along = plan.sizes.along, inner = plan.sizes.inner, first = outer * along * inner;
  const int64_t *indices = plan.indices + (plan.index_per_element ? first : 0);
  T *target = (T *)plan.target + outer * plan.locator.size * inner;
  if (inner == 1) {
    for (int64_t j = 0; j < along; j++) {
      int64_t place = place_in(plan.locator, indices[j]);
      if (place >= 0) target[place] = fold_pair(fold, target[place], term_at(is_narrow, plan.source, first + j));
    }
  } else if (plan.index_per_element) {
    for (int64_t row = 0; row < along * inner; row += inner)
      for (int64_t i = part.inner.begin; i < part.inner.end; i++) {
        int64_t place = place_in(plan.locator, indices[row + i]), at = place * inner + i;
        if (place >= 0) target[at] = fold_pair(fold, target[at], term_at(is_narrow, plan.source, first + row + i));
      }
  } else {
    for (int64_t j = 0; j < along; j++, first += inner) {
      int64_t place = place_in(plan.locator, indices[j]);
      if (!is_within(part.along, place)) continue;
      T *sums = target + place * inner;
      VECTORISED for (int64_t i = 0; i < inner; i++) sums[i] =
          fold_pair(fold, sums[i], term_at(is_narrow, plan.source, first + i));
    }
  }
}

FORMULA void add_part(int fold, bool is_narrow, const ty_accumulate_plan *plan, const ty_target_part *part) {
  for (int64_t outer = part->outer.begin; outer < part->outer.end; outer++)
    add_terms(fold, is_narrow, *plan, *part, outer);
}

static void accumulate(const ty_accumulate_plan *plan, const ty_target_part *part) {
  const bool has_folds = T_IS_FLOAT || T_BITS == 64;
  if (has_folds && plan->fold == TY_FOLD_MIN)
    add_part(TY_FOLD_MIN, false, plan, part);
  else if (has_folds && plan->fold == TY_FOLD_MAX)
    add_part(TY_FOLD_MAX, false, plan, part);
  else if (has_folds && plan->fold == TY_FOLD_PRODUCT)
    add_part(TY_FOLD_PRODUCT, false, plan, part);
  else if (T_IS_FLOAT && T_BITS == 64 && plan->source_dtype == TY_FLOAT32)
    add_part(TY_FOLD_SUM, true, plan, part);
  else
    add_part(TY_FOLD_SUM, false, plan, part);
}

/* ---- By groups of one place, in float64 ---- */

FORMULA void add_group(ty_dtype dtype, ty_dtype source_dtype, char *target, const char *source, int64_t inner,
                       const int64_t *order, ty_span group) {
  enum { STRIP = 256 };
  for (int64_t first = 0; first < inner; first += STRIP) {
    double sums[STRIP];
    int64_t width = ty_min(STRIP, inner - first), last = (order[group.end - 1] - 1) * inner + first;
    if (group.end - group.begin == 1) { /* which float32 rounds only once too */
      VECTORISED for (int64_t i = 0; i < width; i++) {
        float sum =
            (float)ty_load_float(dtype, target, first + i) + (float)ty_load_float(source_dtype, source, last + i);
        ty_store_float(dtype, target, first + i, sum);
      }
      continue;
    }
    VECTORISED for (int64_t i = 0; i < width; i++) sums[i] = ty_load_float(dtype, target, first + i);
    for (int64_t j = group.begin; j < group.end; j++) {
      int64_t start = (order[j] - 1) * inner + first;
      VECTORISED for (int64_t i = 0; i < width; i++) sums[i] += ty_load_float(source_dtype, source, start + i);
    }
    VECTORISED for (int64_t i = 0; i < width; i++) ty_store_float(dtype, target, first + i, sums[i]);
  }
}

/* A group belongs to the call that has its first term. */
FORMULA void add_groups_as(ty_dtype dtype, ty_dtype source_dtype, ty_sorted_terms sorted, int64_t outer,
                           ty_span terms) {
  enum { TERMS_AHEAD = 16 };
  const int64_t *places = sorted.places, count = sorted.sizes.along, inner = sorted.sizes.inner;
  int64_t slice_bytes = inner * ty_size_of(dtype), term_bytes = inner * ty_size_of(source_dtype);
  char *target = sorted.plan->target + outer * sorted.plan->locator.size * slice_bytes;
  const char *source = sorted.plan->source + outer * count * term_bytes;
  for (int64_t j = terms.begin; j < terms.end; j++) {
    __builtin_prefetch(source + (sorted.order[ty_min(j + TERMS_AHEAD, count - 1)] - 1) * term_bytes);
    if (places[j] < 0 || (j > 0 && places[j - 1] == places[j])) continue;
    ty_span group = {j, j + 1};
    while (group.end < count && places[group.end] == places[j]) group.end++;
    add_group(dtype, source_dtype, target + places[j] * slice_bytes, source, inner, sorted.order, group);
  }
}

static void add_groups(const ty_sorted_terms *sorted, int64_t outer, ty_span terms) {
  ty_dtype dtype = sorted->plan->dtype;
  bool is_alike = sorted->plan->source_dtype == dtype;
  if (dtype == TY_FLOAT32)
    add_groups_as(TY_FLOAT32, TY_FLOAT32, *sorted, outer, terms);
  else if (dtype == TY_BFLOAT16 && is_alike)
    add_groups_as(TY_BFLOAT16, TY_BFLOAT16, *sorted, outer, terms);
  else if (dtype == TY_BFLOAT16)
    add_groups_as(TY_BFLOAT16, TY_FLOAT32, *sorted, outer, terms);
  else if (is_alike)
    add_groups_as(TY_FLOAT16, TY_FLOAT16, *sorted, outer, terms);
  else
    add_groups_as(TY_FLOAT16, TY_FLOAT32, *sorted, outer, terms);
}
