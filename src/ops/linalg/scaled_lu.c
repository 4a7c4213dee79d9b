#include "ops/linalg/scaled_lu.h"

#include "ops/linalg/condition.h"

/* ---- Scaling by elementwise operations ---- */

/* The exponents that bring the largest element along that dimension to about 2^`target`, once `earlier` have been
 * applied. */
static ty_status find_exponents(const ty_tensor *own, const ty_tensor *earlier, int64_t dim, int target,
                                ty_tensor **exponents) {
  ty_tensor *shifted = (ty_tensor *)own;
  if (earlier) TY_TRY(TY_APPLY(add, &shifted, TY_TENSOR(own), TY_TENSOR(earlier)));
  ty_reduction largest = ty_numel(shifted) > 0 ? TY_MAX : TY_SUM; /* which takes an empty dimension */
  TY_TRY(ty_reduce(largest, shifted, &dim, 1, true, TY_DEFAULT_DTYPE, NULL, exponents));
  return TY_APPLY_INTO(sub, *exponents, TY_NUMBER(ty_integer(target)), TY_TENSOR(*exponents));
}

static ty_status begin_composed(const ty_job *job, const ty_tensor *a, const ty_shape *matrices, ty_scaled_lu *lu) {
  ty_tensor *own, *scaled;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(a)));
  TY_TRY(find_exponents(own, NULL, -1, ty_target_exponent(a->dtype), &lu->rows));
  TY_TRY(find_exponents(own, lu->rows, -2, ty_target_exponent(a->dtype), &lu->columns));
  TY_TRY(TY_APPLY(rescale, &scaled, TY_TENSOR(a), TY_TENSOR(lu->rows), TY_TENSOR(lu->columns)));
  lu->scaled = *scaled;
  ty_broadcast_view(&lu->scaled, matrices);
  return ty_begin_factors(job, TY_LU, &lu->scaled, &lu->f);
}

/* A right-hand side takes the rows' exponents, and one of its own if those would take it out of range. */
static ty_status find_shifts(const ty_tensor *b, const ty_tensor *rows, ty_tensor **shifts) {
  ty_tensor *own, *spare;
  int highest = ty_highest_side_exponent(b->dtype);
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(b)));
  TY_TRY(find_exponents(own, rows, -2, 0, shifts));
  TY_TRY(TY_APPLY(clamp, &spare, TY_TENSOR(*shifts), TY_NUMBER(ty_integer(-highest)), TY_NUMBER(ty_integer(0))));
  return TY_APPLY_INTO(sub, *shifts, TY_TENSOR(*shifts), TY_TENSOR(spare));
}

static ty_status solve_composed(ty_scaled_lu *lu, const ty_tensor *b, ty_tensor *solution) {
  ty_tensor *x = &lu->f.b, of_unknowns = ty_transposed(*lu->columns), *shifts, *marked;
  TY_TRY(find_shifts(b, lu->rows, &shifts));
  TY_TRY(TY_APPLY_INTO(rescale, x, TY_TENSOR(b), TY_TENSOR(lu->rows), TY_TENSOR(shifts)));
  TY_TRY(ty_run_factors(&lu->f));
  if (lu->checks) TY_TRY(ty_mark_doubtful_factors(&lu->f, &lu->scaled));
  TY_TRY(ty_check_factors(&lu->f));
  TY_TRY(TY_APPLY_INTO(neg, shifts, TY_TENSOR(shifts)));
  TY_TRY(TY_APPLY_INTO(rescale, x, TY_TENSOR(x), TY_TENSOR(&of_unknowns), TY_TENSOR(shifts)));
  TY_TRY(ty_nan_unless_finite(&lu->f, x, &marked));
  *solution = *marked;
  return TY_OK;
}

/* ---- Scaling by the backend ---- */

static ty_status add_determinants(ty_scaled_lu *lu) {
  TY_TRY(ty_temporary(lu->f.job, &lu->f.info->shape, TY_FLOAT64, &lu->fractions));
  TY_TRY(ty_temporary(lu->f.job, &lu->f.info->shape, TY_FLOAT64, &lu->powers));
  lu->f.plan.fractions = (double *)ty_address(lu->fractions);
  lu->f.plan.powers = (double *)ty_address(lu->powers);
  return TY_OK;
}

static ty_status begin_fused(const ty_job *job, const ty_tensor *a, const ty_shape *matrices, ty_scaled_lu *lu) {
  ty_tensor spread = *a, *probe;
  ty_broadcast_view(&spread, matrices);
  TY_TRY(ty_begin_unchecked_factors(job, &spread, &lu->f));
  ty_shape shape = ty_matrices_shape(lu->f.batch, 1, 2 * ty_rows_of(a));
  TY_TRY(ty_temporary(job, &shape, a->dtype, &lu->exponents));
  lu->f.plan.exponents = ty_address(lu->exponents);
  if (lu->checks) {
    TY_TRY(ty_make_probe(&lu->f, &probe));
    lu->f.plan.probe = ty_address(probe);
  }
  return lu->wants_determinants ? add_determinants(lu) : TY_OK;
}

static ty_status solve_fused(ty_scaled_lu *lu, const ty_tensor *b) {
  ty_tensor first = ty_first_columns(lu->exponents, 1);
  TY_TRY(ty_run_copy(lu->f.job, &lu->f.b, b));
  TY_TRY(ty_run_factors(&lu->f));
  TY_TRY(TY_APPLY(isfinite, &lu->f.finite, TY_TENSOR(&first)));
  return ty_check_factors(&lu->f);
}

/* ---- Either ---- */

static ty_status begin(const ty_job *job, const ty_tensor *a, const ty_shape *matrices, ty_scaled_lu *lu) {
  bool is_fused = ty_is_on_cpu(a) && ty_size_between(matrices, 0, matrices->ndim) > 0;
  return (is_fused ? begin_fused : begin_composed)(job, a, matrices, lu);
}

ty_status ty_factor_scaled(const ty_job *job, const ty_tensor *a, ty_scaled_lu *lu) {
  TY_TRY(begin(job, a, &a->shape, lu));
  return ty_run_factors(&lu->f);
}

ty_status ty_solve_or_refuse(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_scaled_lu *lu,
                             ty_tensor *solution) {
  ty_unknowns x;
  TY_TRY(ty_make_unknowns(job, a, sides, &x));
  TY_TRY(begin(job, a, &x.matrices, lu));
  lu->f.b = *solution = x.b;
  lu->f.plan.columns = x.columns;
  return lu->exponents ? solve_fused(lu, &sides->b) : solve_composed(lu, &sides->b, solution);
}

/* ---- Solving again. The arrays have been through Lua, so they are checked ---- */

static bool is_array_of(const ty_tensor *array, ty_dtype dtype, ty_shape shape) {
  return ty_is_on_cpu(array) && ty_tensor_is_contiguous(array) && array->dtype == dtype &&
         ty_same_shape(&array->shape, &shape);
}

static ty_status check_pivots(const void *elements, const void *context) {
  const ty_shape *shape = context;
  const int32_t *pivots = elements;
  for (int64_t i = 0, count = ty_size_between(shape, 0, shape->ndim); i < count; i++)
    if (pivots[i] < 1 || pivots[i] > shape->sizes[shape->ndim - 1]) return TY_REFUSE("%d is not a pivot", pivots[i]);
  return TY_OK;
}

static ty_status check_saved(const ty_tensor *factors, const ty_tensor *pivots, const ty_tensor *exponents) {
  TY_TRY(ty_check_square_matrices(factors));
  ty_shape batch = ty_batch_of(factors);
  int64_t n = ty_rows_of(factors);
  if (ty_numel(factors) == 0 || !is_array_of(factors, factors->dtype, factors->shape) ||
      !is_array_of(pivots, TY_INT32, ty_matrices_shape(batch, 1, n)) ||
      !is_array_of(exponents, factors->dtype, ty_matrices_shape(batch, 1, 2 * n)))
    return TY_REFUSE("expected the factors that a solve has saved");
  return ty_inspect(pivots, check_pivots, &pivots->shape, sizeof pivots->shape);
}

ty_status ty_solve_by_saved_factors(const ty_job *job, const ty_tensor *factors, const ty_tensor *pivots,
                                    const ty_tensor *exponents, const ty_tensor *b, ty_tensor *solution) {
  ty_sides sides;
  ty_unknowns x;
  ty_tensor *info;
  TY_TRY(check_saved(factors, pivots, exponents));
  TY_TRY(ty_read_sides(factors, b, &sides));
  TY_TRY(ty_make_unknowns(job, factors, &sides, &x));
  if (!ty_same_shape(&x.matrices, &factors->shape)) return TY_REFUSE("the factors are of another batch");
  *solution = x.b;
  if (ty_numel(&x.b) == 0) return TY_OK;

  int n = (int)ty_rows_of(factors);
  ty_factor_plan plan = {TY_LU, factors->dtype, ty_numel(pivots) / n, n, n, x.columns, .is_factored = true};
  TY_TRY(ty_run_copy(job, &x.b, &sides.b));
  TY_TRY(ty_temporary(job, &(ty_shape){1, {plan.batches}}, TY_INT32, &info));
  TY_TRY(ty_run_fill(job, info, ty_integer(0)));
  plan.transposes = true;
  plan.a = ty_address(factors);
  plan.b = ty_address(&x.b);
  plan.exponents = ty_address(exponents);
  plan.pivots = (int32_t *)ty_address(pivots);
  plan.info = (int32_t *)ty_address(info);
  return job->backend->factor(job->queue, &plan);
}
