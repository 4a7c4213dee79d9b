/* What follows from the LU factorization: solutions, inverses and determinants. */
#include "ops/linalg/solve.h"

#include "ops/linalg/condition.h"
#include "ops/linalg/scaled_lu.h"

#include <math.h>

/* ---- solve and inv ---- */

typedef struct {
  bool left, checks;
} solving;

static ty_status solve_sides(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_scaled_lu *lu,
                             ty_tensor *solution) {
  bool checks = ((const solving *)job->call->arguments)->checks;
  TY_TRY(ty_solve_scaled(job, a, sides, checks, lu, solution));
  if (checks) TY_TRY(ty_mark_doubtful_factors(&lu->f, &lu->scaled));
  return ty_check_factors(&lu->f);
}

/* Where the factors cannot be used again, they are empty. */
static ty_status give_factors(ty_job *job, const ty_scaled_lu *lu) {
  ty_tensor by_columns = ty_transposed(lu->f.a);
  const ty_tensor *parts[] = {&by_columns, lu->f.pivots, lu->exponents};
  for (int i = 0; i < TY_COUNT_OF(parts); i++)
    TY_TRY(lu->exponents ? ty_contiguous(parts[i], &job->further[i])
                         : ty_temporary(job, &(ty_shape){1, {0}}, TY_INT32, &job->further[i]));
  return TY_OK;
}

static ty_status solve(ty_job *job) {
  bool left = ((const solving *)job->call->arguments)->left;
  ty_tensor a = *ty_input(job, 0), b = *ty_input(job, 1), x;
  ty_sides sides;
  ty_scaled_lu lu;
  TY_TRY(ty_check_square_matrices(&a));
  if (!left) {
    TY_TRY(ty_check_matrices(&b));
    a = ty_transposed(a);
    b = ty_transposed(b);
    while (ty_ndim(&b) < ty_ndim(&a)) ty_insert_axis(&b, 0, 1, 0); /* never to be taken for vectors */
  }
  TY_TRY(ty_read_sides(&a, &b, &sides));
  TY_TRY(solve_sides(job, &a, &sides, &lu, &x));
  if (job->call->further[0]) TY_TRY(give_factors(job, &lu));
  if (!left) x = ty_transposed(x);
  if (sides.is_vectors) ty_remove_axis(&x, ty_ndim(&x) - 1);
  return ty_deliver(job, &x);
}

ty_status ty_solve_keeping(const ty_tensor *a, const ty_tensor *b, bool left, bool checks, ty_tensor *out,
                           ty_tensor **result, const ty_kept_factors *kept) {
  static const ty_op op = {"solve", solve};
  ty_kept_factors to = kept ? *kept : (ty_kept_factors){0};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out,
                                .arguments = &(solving){left, checks}, .further = {to.factors, to.pivots, to.exponents}},
                     result);
}

ty_status ty_solve(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return ty_solve_keeping(a, b, left, true, out, result, NULL);
}

ty_status ty_solve_unchecked(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return ty_solve_keeping(a, b, left, false, out, result, NULL);
}

static ty_status solve_transposed(ty_job *job) {
  ty_tensor x;
  TY_TRY(ty_solve_by_kept_factors(job, ty_input(job, 0), ty_input(job, 1), ty_input(job, 2), ty_input(job, 3), &x));
  return ty_deliver(job, &x);
}

ty_status ty_solve_transposed(const ty_tensor *factors, const ty_tensor *pivots, const ty_tensor *exponents,
                              const ty_tensor *b, ty_tensor **result) {
  static const ty_op op = {"solve", solve_transposed};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(factors), TY_TENSOR(pivots), TY_TENSOR(exponents), TY_TENSOR(b))}, result);
}

static ty_status inv(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *identity, inverse;
  ty_scaled_lu lu;
  TY_TRY(ty_check_square_matrices(a));
  if (ty_numel(a) == 0) return ty_prepare_result(job, &a->shape, a->dtype);
  TY_TRY(ty_identity_for(job, a, &identity));
  TY_TRY(solve_sides(job, a, &(ty_sides){*identity, false, ty_batch_of(a)}, &lu, &inverse));
  return ty_deliver(job, &inverse);
}

static ty_status dispatch_inv(const ty_tensor *a, bool checks, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"inv", inv};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &(solving){true, checks}}, result);
}

ty_status ty_inv(const ty_tensor *a, ty_tensor *out, ty_tensor **result) { return dispatch_inv(a, true, out, result); }

ty_status ty_inv_unchecked(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  return dispatch_inv(a, false, out, result);
}

/* ---- det and slogdet, in float64. Neither waits for the GPU. ---- */

/* Each matrix's determinant is the product of its row of `terms`, times 2 to its `exponent`. */
typedef struct {
  ty_tensor *terms, *exponent;
} determinants;

/* Where a pivot has overflowed, what follows from it may be finite but wrong, so that matrix counts as not finite,
 * unless it was found singular. */
static ty_status note_overflows(ty_factors *f, const ty_tensor *diagonals) {
  ty_tensor *each, *usable;
  TY_TRY(TY_APPLY(isfinite, &each, TY_TENSOR(diagonals)));
  TY_TRY(ty_along_rows(TY_ALL, each, &usable));
  TY_TRY(TY_APPLY_INTO(logical_or, usable, TY_TENSOR(usable), TY_TENSOR(f->info)));
  return TY_APPLY_INTO(logical_and, f->finite, TY_TENSOR(f->finite), TY_TENSOR(usable));
}

static ty_status find_exponent(const ty_scaled_lu *lu, ty_tensor **exponent) {
  ty_tensor of_rows = ty_transposed(lu->rows), *both;
  TY_TRY(TY_APPLY(add, &both, TY_TENSOR(&of_rows), TY_TENSOR(&lu->columns)));
  TY_TRY(ty_reduce(TY_SUM, both, &(int64_t){-1}, 1, true, TY_FLOAT64, NULL, exponent));
  return TY_APPLY_INTO(neg, *exponent, TY_TENSOR(*exponent));
}

/* Moves each term's power of two into the exponent, so that neither the product nor a sum of logarithms has to undo the
 * scaling. */
static ty_status normalize_terms(determinants *d) {
  ty_tensor *own, *total;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(d->terms)));
  TY_TRY(ty_along_rows(TY_SUM, own, &total));
  TY_TRY(TY_APPLY_INTO(add, d->exponent, TY_TENSOR(d->exponent), TY_TENSOR(total)));
  TY_TRY(TY_APPLY_INTO(neg, own, TY_TENSOR(own)));
  return TY_APPLY_INTO(rescale, d->terms, TY_TENSOR(d->terms), TY_TENSOR(own), TY_NUMBER(ty_integer(0)));
}

static ty_status find_terms(const ty_job *job, ty_factors *f, determinants *d) {
  ty_tensor *diagonals, *negated, *rows, *unswapped, *singular;
  ty_scaled_lu lu;
  TY_TRY(ty_check_square_matrices(ty_input(job, 0)));
  TY_TRY(ty_factor_scaled(job, ty_input(job, 0), &lu));
  TY_TRY(find_exponent(&lu, &d->exponent));
  *f = lu.f;
  TY_TRY(ty_diagonals_of(f, &diagonals));
  TY_TRY(note_overflows(f, diagonals));
  TY_TRY(ty_clone(diagonals, TY_FLOAT64, NULL, false, &d->terms));
  if (f->plan.n == 0) return TY_OK;
  TY_TRY(ty_steps(job, 1, 1, f->plan.n, &rows));
  TY_TRY(TY_APPLY(eq, &unswapped, TY_TENSOR(f->pivots), TY_TENSOR(rows)));
  TY_TRY(TY_APPLY(neg, &negated, TY_TENSOR(d->terms)));
  TY_TRY(TY_APPLY_INTO(where, d->terms, TY_TENSOR(unswapped), TY_TENSOR(d->terms), TY_TENSOR(negated)));
  TY_TRY(ty_cast(f->info, TY_BOOL, &singular));
  TY_TRY(ty_masked_fill(d->terms, singular, (ty_operand)TY_NUMBER(ty_integer(0)), d->terms, NULL));
  return normalize_terms(d);
}

static ty_status sign_and_logarithm(const determinants *d, ty_tensor **sign, ty_tensor **logarithm) {
  ty_tensor *each;
  TY_TRY(TY_APPLY(sign, &each, TY_TENSOR(d->terms)));
  TY_TRY(ty_along_rows(TY_PROD, each, sign));
  TY_TRY(TY_APPLY_INTO(abs, each, TY_TENSOR(d->terms)));
  TY_TRY(TY_APPLY_INTO(log, each, TY_TENSOR(each)));
  TY_TRY(ty_along_rows(TY_SUM, each, logarithm));
  return TY_APPLY_INTO(add_scaled, *logarithm, TY_TENSOR(*logarithm), TY_TENSOR(d->exponent),
                       TY_NUMBER(ty_real(M_LN2)));
}

static ty_status finish(const ty_factors *f, const ty_tensor *computed, ty_tensor **result) {
  ty_tensor *marked;
  TY_TRY(ty_nan_unless_finite(f, computed, &marked));
  ty_set_contiguous_shape(marked, &f->batch);
  return ty_cast(marked, f->plan.dtype, result);
}

static ty_status slogdet(ty_job *job) {
  ty_factors f;
  ty_tensor *sign, *logarithm;
  determinants d;
  TY_TRY(find_terms(job, &f, &d));
  TY_TRY(sign_and_logarithm(&d, &sign, &logarithm));
  TY_TRY(finish(&f, sign, &job->result));
  return finish(&f, logarithm, &job->further[0]);
}

ty_status ty_slogdet(const ty_tensor *a, ty_tensor **sign, ty_tensor **logarithm) {
  static const ty_op op = {"slogdet", slogdet};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .further = {logarithm}}, sign);
}

/* The product is the more precise, but that of over a thousand terms between 1 and 2 may overflow. */
static ty_status det(ty_job *job) {
  ty_factors f;
  ty_tensor *product, *sign, *estimate, *fits, *determinant;
  determinants d;
  TY_TRY(find_terms(job, &f, &d));
  TY_TRY(ty_along_rows(TY_PROD, d.terms, &product));
  TY_TRY(TY_APPLY(isfinite, &fits, TY_TENSOR(product)));
  TY_TRY(TY_APPLY_INTO(rescale, product, TY_TENSOR(product), TY_TENSOR(d.exponent), TY_NUMBER(ty_integer(0))));
  TY_TRY(sign_and_logarithm(&d, &sign, &estimate));
  TY_TRY(TY_APPLY_INTO(exp, estimate, TY_TENSOR(estimate)));
  TY_TRY(TY_APPLY_INTO(mul, estimate, TY_TENSOR(estimate), TY_TENSOR(sign)));
  TY_TRY(TY_APPLY_INTO(where, product, TY_TENSOR(fits), TY_TENSOR(product), TY_TENSOR(estimate)));
  TY_TRY(finish(&f, product, &determinant));
  return ty_deliver(job, determinant);
}

ty_status ty_det(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"det", det};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out}, result);
}
