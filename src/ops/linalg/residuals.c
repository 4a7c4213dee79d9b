#include "ops/linalg/residuals.h"

#include <float.h>

static ty_status sum_along(const ty_tensor *terms, int64_t dim, ty_tensor **sums) {
  return ty_reduce(TY_SUM, terms, &dim, 1, true, TY_FLOAT64, NULL, sums);
}

ty_status ty_find_residuals(const ty_tensor *a, const ty_tensor *x, const ty_tensor *b, ty_residuals *found) {
  double least_unknown = ty_traits_of_parts(x)->smallest_normal / ty_traits_of_parts(x)->epsilon;
  ty_tensor *wide_a, *wide_x, *misses, *of_b, *divisors;
  TY_TRY(ty_clone(a, ty_wide_dtype(a->dtype), NULL, false, &wide_a));
  TY_TRY(ty_clone(x, ty_wide_dtype(a->dtype), NULL, false, &wide_x));
  TY_TRY(ty_matmul(wide_a, wide_x, NULL, &misses));
  TY_TRY(TY_APPLY_INTO(sub, misses, TY_TENSOR(misses), TY_TENSOR(b)));
  TY_TRY(ty_take_magnitudes(&misses));

  TY_TRY(ty_take_magnitudes(&wide_a));
  TY_TRY(ty_take_magnitudes(&wide_x));
  TY_TRY(ty_matmul(wide_a, wide_x, NULL, &found->sizes));
  TY_TRY(TY_APPLY(abs, &of_b, TY_TENSOR(b)));
  TY_TRY(TY_APPLY_INTO(add, found->sizes, TY_TENSOR(found->sizes), TY_TENSOR(of_b)));

  /* No scaling would help an unknown that underflows, so that is not counted against a solution. */
  TY_TRY(sum_along(wide_a, -1, &divisors));
  TY_TRY(
      TY_APPLY(add_scaled, &divisors, TY_TENSOR(found->sizes), TY_TENSOR(divisors), TY_NUMBER(ty_real(least_unknown))));
  TY_TRY(TY_APPLY_INTO(maximum, divisors, TY_TENSOR(divisors), TY_NUMBER(ty_real(DBL_MIN))));
  TY_TRY(TY_APPLY_INTO(div, misses, TY_TENSOR(misses), TY_TENSOR(divisors)));
  return sum_along(misses, -2, &found->errors);
}

/* It is 0 where none count. */
static ty_status mean_where(const ty_tensor *counts, const ty_tensor *terms, int64_t dim, ty_tensor **means) {
  ty_tensor *kept, *number;
  TY_TRY(TY_APPLY(where, &kept, TY_TENSOR(counts), TY_TENSOR(terms), TY_NUMBER(ty_real(0))));
  TY_TRY(sum_along(kept, dim, means));
  TY_TRY(sum_along(counts, dim, &number));
  TY_TRY(TY_APPLY_INTO(maximum, number, TY_TENSOR(number), TY_NUMBER(ty_real(1))));
  return TY_APPLY_INTO(div, *means, TY_TENSOR(*means), TY_TENSOR(number));
}

ty_status ty_level_equations(const ty_residuals *found, const ty_tensor *chosen, ty_tensor **rows) {
  ty_tensor *counts, *levels, *means;
  TY_TRY(TY_APPLY(gt, &counts, TY_TENSOR(found->sizes), TY_NUMBER(ty_real(0))));
  TY_TRY(TY_APPLY_INTO(logical_and, counts, TY_TENSOR(counts), TY_TENSOR(chosen)));
  TY_TRY(TY_APPLY(exponent, &levels, TY_TENSOR(found->sizes)));
  TY_TRY(TY_APPLY_INTO(add, levels, TY_TENSOR(levels), TY_TENSOR(*rows)));
  TY_TRY(mean_where(counts, levels, -2, &means));
  TY_TRY(TY_APPLY_INTO(sub, levels, TY_TENSOR(levels), TY_TENSOR(means)));
  TY_TRY(mean_where(counts, levels, -1, &means));
  TY_TRY(TY_APPLY_INTO(floor, means, TY_TENSOR(means)));
  TY_TRY(TY_APPLY_INTO(sub, means, TY_TENSOR(*rows), TY_TENSOR(means)));
  return ty_cast(means, (*rows)->dtype, rows);
}
