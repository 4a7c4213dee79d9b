/* What follows from the LU factorization: solutions, inverses and determinants. */
#include "ops/factor.h"

#include <math.h>

/* Gives U's diagonals, as rows. Where one has overflowed, what follows from it may be finite but wrong, so that matrix
 * counts as not finite, unless it was found singular. */
static ty_status eliminate(ty_factors *f, ty_tensor **diagonals) {
  ty_tensor *each, *usable;
  TY_TRY(ty_run_factors(f));
  TY_TRY(ty_diagonals_of(f, diagonals));
  TY_TRY(TY_APPLY(isfinite, &each, TY_TENSOR(*diagonals)));
  TY_TRY(ty_along_rows(TY_ALL, each, &usable));
  TY_TRY(TY_APPLY_INTO(logical_or, usable, TY_TENSOR(usable), TY_TENSOR(f->info)));
  return TY_APPLY_INTO(logical_and, f->finite, TY_TENSOR(f->finite), TY_TENSOR(usable));
}

/* ---- solve and inv ---- */

/* Rounding seldom leaves a singular matrix a pivot of exactly 0. One that is less than a rounding of the products that
 * were taken from it has no right digit, however the rows and the columns are scaled. */
static ty_status mark_noisy_pivots(ty_factors *f, const ty_tensor *diagonals) {
  ty_tensor turned = ty_turned(&f->a), *products, *noise, *sizes, *each, *noisy;
  ty_operand rounding = TY_NUMBER(ty_real(ldexp(1, 1 - ty_dtypes[f->plan.dtype].precision)));
  if (ty_numel(&f->a) == 0) return TY_OK;
  TY_TRY(TY_APPLY(mul, &products, TY_TENSOR(&f->a), TY_TENSOR(&turned)));
  TY_TRY(ty_triu(products, 1, products, NULL));
  TY_TRY(TY_APPLY_INTO(abs, products, TY_TENSOR(products)));
  TY_TRY(ty_reduce(TY_MAX, products, &(int64_t){-2}, 1, true, TY_DEFAULT_DTYPE, NULL, &noise));
  TY_TRY(TY_APPLY_INTO(mul, noise, TY_TENSOR(noise), rounding));
  TY_TRY(TY_APPLY(abs, &sizes, TY_TENSOR(diagonals)));
  TY_TRY(TY_APPLY(lt, &each, TY_TENSOR(sizes), TY_TENSOR(noise)));
  TY_TRY(ty_along_rows(TY_ANY, each, &noisy));
  TY_TRY(TY_APPLY_INTO(gt, noisy, TY_TENSOR(noisy), TY_TENSOR(f->info))); /* an exact 0 is reported as that */
  return ty_masked_fill(f->info, noisy, (ty_operand)TY_NUMBER(ty_integer(TY_PIVOT_IS_NOISE)), f->info, NULL);
}

/* One matrix is factored once, and the batches of b, which lie one after the other, are more columns. */
static bool can_share_factors(const ty_tensor *a, const ty_tensor *b) {
  return ty_numel(a) == ty_rows_of(a) * ty_rows_of(a) && ty_numel(b) > 0 && ty_numel(b) <= TY_MAX_MATRIX_ELEMENTS;
}

static ty_status solve_sides(const ty_job *job, ty_tensor a, const ty_sides *sides, ty_tensor **solution) {
  int64_t n = ty_rows_of(&a), columns = ty_columns_of(&sides->b);
  ty_shape shape = ty_matrices_shape(sides->batch, n, n), by_columns = ty_matrices_shape(sides->batch, columns, n);
  ty_tensor *room, *diagonals;
  ty_factors f;
  TY_TRY(ty_temporary(job, &by_columns, a.dtype, &room));
  bool shared = can_share_factors(&a, room);
  if (!shared) ty_broadcast_view(&a, &shape);
  TY_TRY(ty_begin_factors(job, TY_LU, &a, &f));
  f.b = ty_turned(room);
  f.plan.columns = (int)(shared ? ty_numel(room) / n : columns);
  TY_TRY(ty_run_copy(job, &f.b, &sides->b));
  TY_TRY(eliminate(&f, &diagonals));
  TY_TRY(mark_noisy_pivots(&f, diagonals));
  TY_TRY(ty_check_factors(&f));
  return ty_nan_unless_finite(&f, &f.b, solution);
}

static ty_status solve(ty_job *job) {
  bool left = *(const bool *)job->call->arguments;
  ty_tensor a = *ty_input(job, 0), b = *ty_input(job, 1), *solution;
  ty_sides sides;
  TY_TRY(ty_check_square_matrices(&a));
  if (!left) {
    TY_TRY(ty_check_matrices(&b));
    a = ty_turned(&a);
    b = ty_turned(&b);
    while (ty_ndim(&b) < ty_ndim(&a)) ty_insert_axis(&b, 0, 1, 0); /* never to be taken for vectors */
  }
  TY_TRY(ty_read_sides(&a, &b, &sides));
  TY_TRY(solve_sides(job, a, &sides, &solution));
  ty_tensor x = left ? *solution : ty_turned(solution);
  if (sides.is_vectors) ty_remove_axis(&x, ty_ndim(&x) - 1);
  return ty_deliver(job, &x);
}

ty_status ty_solve(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"solve", solve};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out, .arguments = &left}, result);
}

static ty_status inv(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *identity, *inverse;
  ty_arena *arena;
  TY_TRY(ty_check_square_matrices(a));
  if (ty_numel(a) == 0) return ty_prepare_result(job, &a->shape, a->dtype);
  TY_TRY(ty_arena_default(job->device, false, &arena));
  TY_TRY(ty_eye(ty_rows_of(a), ty_rows_of(a), a->dtype, arena, &identity));
  TY_TRY(solve_sides(job, *a, &(ty_sides){*identity, false, ty_batch_of(a)}, &inverse));
  return ty_deliver(job, inverse);
}

ty_status ty_inv(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"inv", inv};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out}, result);
}

/* ---- det and slogdet, in float64. Neither waits for the GPU. ---- */

/* A row for each matrix, whose product is its determinant. */
static ty_status find_terms(const ty_job *job, ty_factors *f, ty_tensor **terms) {
  ty_tensor *diagonals, *negated, *rows, *unswapped, *singular;
  TY_TRY(ty_check_square_matrices(ty_input(job, 0)));
  TY_TRY(ty_begin_factors(job, TY_LU, ty_input(job, 0), f));
  TY_TRY(eliminate(f, &diagonals));
  TY_TRY(ty_clone(diagonals, TY_FLOAT64, NULL, false, terms));
  if (f->plan.n == 0) return TY_OK;
  TY_TRY(ty_steps(job, 1, 1, f->plan.n, &rows));
  TY_TRY(TY_APPLY(eq, &unswapped, TY_TENSOR(f->pivots), TY_TENSOR(rows)));
  TY_TRY(TY_APPLY(neg, &negated, TY_TENSOR(*terms)));
  TY_TRY(TY_APPLY_INTO(where, *terms, TY_TENSOR(unswapped), TY_TENSOR(*terms), TY_TENSOR(negated)));
  TY_TRY(ty_cast(f->info, TY_BOOL, &singular));
  return ty_masked_fill(*terms, singular, (ty_operand)TY_NUMBER(ty_integer(0)), *terms, NULL);
}

static ty_status sign_and_logarithm(const ty_tensor *terms, ty_tensor **sign, ty_tensor **logarithm) {
  ty_tensor *each;
  TY_TRY(TY_APPLY(sign, &each, TY_TENSOR(terms)));
  TY_TRY(ty_along_rows(TY_PROD, each, sign));
  TY_TRY(TY_APPLY_INTO(abs, each, TY_TENSOR(terms)));
  TY_TRY(TY_APPLY_INTO(log, each, TY_TENSOR(each)));
  return ty_along_rows(TY_SUM, each, logarithm);
}

static ty_status finish(const ty_factors *f, const ty_tensor *computed, ty_tensor **result) {
  ty_tensor *marked;
  TY_TRY(ty_nan_unless_finite(f, computed, &marked));
  ty_set_contiguous_shape(marked, &f->batch);
  return ty_cast(marked, f->plan.dtype, result);
}

static ty_status slogdet(ty_job *job) {
  ty_factors f;
  ty_tensor *terms, *sign, *logarithm;
  TY_TRY(find_terms(job, &f, &terms));
  TY_TRY(sign_and_logarithm(terms, &sign, &logarithm));
  TY_TRY(finish(&f, sign, &job->result));
  return finish(&f, logarithm, &job->further[0]);
}

ty_status ty_slogdet(const ty_tensor *a, ty_tensor **sign, ty_tensor **logarithm) {
  static const ty_op op = {"slogdet", slogdet};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .further = {logarithm}}, sign);
}

/* The product is the more precise, but may overflow or lose digits on the way to a result that does not. */
static ty_status det(ty_job *job) {
  ty_factors f;
  ty_tensor *terms, *product, *sign, *estimate, *error, *agrees, *determinant;
  TY_TRY(find_terms(job, &f, &terms));
  TY_TRY(ty_along_rows(TY_PROD, terms, &product));
  TY_TRY(sign_and_logarithm(terms, &sign, &estimate));
  TY_TRY(TY_APPLY_INTO(exp, estimate, TY_TENSOR(estimate)));
  TY_TRY(TY_APPLY_INTO(mul, estimate, TY_TENSOR(estimate), TY_TENSOR(sign)));
  TY_TRY(TY_APPLY(div, &error, TY_TENSOR(product), TY_TENSOR(estimate)));
  TY_TRY(TY_APPLY_INTO(log, error, TY_TENSOR(error)));
  TY_TRY(TY_APPLY_INTO(abs, error, TY_TENSOR(error)));
  TY_TRY(TY_APPLY(lt, &agrees, TY_TENSOR(error), TY_NUMBER(ty_real(0x1p-40))));
  TY_TRY(TY_APPLY_INTO(where, product, TY_TENSOR(agrees), TY_TENSOR(product), TY_TENSOR(estimate)));
  TY_TRY(finish(&f, product, &determinant));
  return ty_deliver(job, determinant);
}

ty_status ty_det(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"det", det};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out}, result);
}
