#include "ops/linalg/scaled_lu.h"

#include "ops/linalg/condition.h"
#include "ops/linalg/scaling.h"

/* ---- Scaling by elementwise operations ---- */

static ty_status begin_composed(const ty_job *job, const ty_tensor *a, const ty_shape *matrices,
                                const ty_tensor *is_graded, ty_scaled_lu *lu) {
  ty_tensor *scaled;
  TY_TRY(ty_find_scaling(a, is_graded, &lu->rows, &lu->columns));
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
  TY_TRY(ty_find_exponents(own, rows, -2, shifts));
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

static ty_status begin(const ty_job *job, const ty_tensor *a, const ty_shape *matrices, const ty_tensor *is_graded,
                       ty_scaled_lu *lu) {
  bool is_fused = !is_graded && ty_is_on_cpu(a) && ty_size_between(matrices, 0, matrices->ndim) > 0;
  return is_fused ? begin_fused(job, a, matrices, lu) : begin_composed(job, a, matrices, is_graded, lu);
}

/* A determinant hardly depends on the pivots, so it need not wait to learn if a matrix is graded. */
ty_status ty_factor_scaled(const ty_job *job, const ty_tensor *a, ty_scaled_lu *lu) {
  TY_TRY(begin(job, a, &a->shape, NULL, lu));
  return ty_run_factors(&lu->f);
}

ty_status ty_solve_or_refuse(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_scaled_lu *lu,
                             ty_tensor *solution) {
  ty_unknowns x;
  ty_tensor *is_graded;
  TY_TRY(ty_make_unknowns(job, a, sides, &x));
  TY_TRY(ty_find_graded(a, &is_graded));
  TY_TRY(begin(job, a, &x.matrices, is_graded, lu));
  lu->f.b = *solution = x.b;
  lu->f.plan.columns = x.columns;
  return lu->exponents ? solve_fused(lu, &sides->b) : solve_composed(lu, &sides->b, solution);
}
