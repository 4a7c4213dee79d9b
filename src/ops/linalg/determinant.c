/* det and slogdet, from LU factors in float64 or complex128. */
#include "ops/linalg/determinant.h"

#include "ops/linalg/blocks.h"

#include <math.h>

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
  ty_tensor of_rows = ty_transposed(*lu->rows), *both;
  TY_TRY(TY_APPLY(add, &both, TY_TENSOR(&of_rows), TY_TENSOR(lu->columns)));
  TY_TRY(ty_reduce(TY_SUM, both, &(int64_t){-1}, 1, true, TY_FLOAT64, NULL, exponent));
  return TY_APPLY_INTO(neg, *exponent, TY_TENSOR(*exponent));
}

/* Moves each term's power of two into the exponent, so that neither the product nor a sum of logarithms has to undo the
 * scaling. */
static ty_status normalize_terms(ty_determinants *d) {
  ty_tensor *own, *total;
  TY_TRY(TY_APPLY(exponent, &own, TY_TENSOR(d->terms)));
  TY_TRY(ty_along_rows(TY_SUM, own, &total));
  TY_TRY(TY_APPLY_INTO(add, d->exponent, TY_TENSOR(d->exponent), TY_TENSOR(total)));
  TY_TRY(TY_APPLY_INTO(neg, own, TY_TENSOR(own)));
  return TY_APPLY_INTO(rescale, d->terms, TY_TENSOR(d->terms), TY_TENSOR(own), TY_NUMBER(ty_integer(0)));
}

/* No matrix is refused, so one that is singular to within float32's rounding must still get its digits. */
static ty_status factor_input(const ty_job *job, ty_scaled_lu *lu) {
  ty_tensor *blocks, *a;
  *lu = (ty_scaled_lu){.wants_determinants = true};
  TY_TRY(ty_find_blocks(job, ty_input(job, 0), &blocks));
  TY_TRY(ty_cast(ty_input(job, 0), ty_wide_dtype(ty_input(job, 0)->dtype), &a));
  if (blocks) TY_TRY(ty_keep_blocks(a, blocks, &a));
  return ty_factor_scaled(job, a, lu);
}

/* A deferred logarithm arrives in the dtype of the sign. */
static ty_status defer(ty_job *job) {
  ty_shape batch = ty_batch_of(ty_input(job, 0));
  ty_tensor *logarithm;
  TY_TRY(ty_defer(job, &batch, ty_input(job, 0)->dtype, 0));
  if (!job->further[0] || !ty_is_complex(job->result->dtype)) return TY_OK;
  TY_TRY(ty_real_part(job->further[0], &logarithm));
  return ty_clone(logarithm, TY_DEFAULT_DTYPE, NULL, false, &job->further[0]);
}

static ty_status terms_from_pivots(ty_scaled_lu *lu, ty_determinants *d) {
  ty_tensor *diagonals, *negated, *rows, *unswapped, *singular;
  ty_factors *f = &lu->f;
  TY_TRY(find_exponent(lu, &d->exponent));
  TY_TRY(ty_diagonals_of(f, &diagonals));
  TY_TRY(note_overflows(f, diagonals));
  TY_TRY(ty_clone(diagonals, ty_wide_dtype(diagonals->dtype), NULL, false, &d->terms));
  if (f->plan.n == 0) return TY_OK;
  TY_TRY(ty_steps(f->job, 1, 1, f->plan.n, &rows));
  TY_TRY(TY_APPLY(eq, &unswapped, TY_TENSOR(f->pivots), TY_TENSOR(rows)));
  TY_TRY(TY_APPLY(neg, &negated, TY_TENSOR(d->terms)));
  TY_TRY(TY_APPLY_INTO(where, d->terms, TY_TENSOR(unswapped), TY_TENSOR(d->terms), TY_TENSOR(negated)));
  TY_TRY(ty_cast(f->info, TY_BOOL, &singular));
  TY_TRY(ty_masked_fill(d->terms, singular, (ty_operand)TY_NUMBER(ty_integer(0)), d->terms, NULL));
  return normalize_terms(d);
}

/* A backend that has scaled the matrices has also multiplied their pivots. */
static ty_status find_terms(ty_scaled_lu *lu, ty_determinants *d) {
  if (!lu->fractions) return terms_from_pivots(lu, d);
  *d = (ty_determinants){lu->fractions, lu->powers};
  return TY_APPLY(isfinite, &lu->f.finite, TY_TENSOR(d->terms));
}

static ty_status sign_and_logarithm(const ty_determinants *d, ty_tensor **sign, ty_tensor **logarithm) {
  ty_tensor *each;
  TY_TRY(TY_APPLY(sign, &each, TY_TENSOR(d->terms)));
  TY_TRY(ty_along_rows(TY_PROD, each, sign));
  TY_TRY(TY_APPLY(abs, &each, TY_TENSOR(d->terms)));
  TY_TRY(TY_APPLY_INTO(log, each, TY_TENSOR(each)));
  TY_TRY(ty_along_rows(TY_SUM, each, logarithm));
  return TY_APPLY_INTO(add_scaled, *logarithm, TY_TENSOR(*logarithm), TY_TENSOR(d->exponent),
                       TY_NUMBER(ty_real(M_LN2)));
}

static ty_status finish(const ty_factors *f, const ty_tensor *computed, ty_tensor **result) {
  ty_tensor *marked;
  TY_TRY(ty_nan_unless_finite(f, computed, &marked));
  ty_set_contiguous_shape(marked, &f->batch);
  ty_dtype given = ty_input(f->job, 0)->dtype;
  return ty_cast(marked, ty_is_complex(computed->dtype) ? given : ty_real_dtype(given), result);
}

static ty_status slogdet(ty_job *job) {
  ty_scaled_lu lu;
  ty_tensor *sign, *logarithm;
  ty_determinants d;
  TY_TRY(ty_check_square_matrices(ty_input(job, 0)));
  if (ty_is_compiling()) return defer(job);
  TY_TRY(factor_input(job, &lu));
  TY_TRY(find_terms(&lu, &d));
  TY_TRY(sign_and_logarithm(&d, &sign, &logarithm));
  TY_TRY(finish(&lu.f, sign, &job->result));
  return finish(&lu.f, logarithm, &job->further[0]);
}

ty_status ty_slogdet(const ty_tensor *a, ty_tensor **sign, ty_tensor **logarithm) {
  static const ty_op op = {"slogdet", slogdet, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .further = {logarithm}}, sign);
}

/* Leaves one term. The product is the more precise, but that of over a thousand terms between 1 and 2 may overflow. */
static ty_status multiply_terms(ty_determinants *d) {
  ty_tensor *product, *fits, *each, *logarithm, *whole, *estimate;
  TY_TRY(ty_along_rows(TY_PROD, d->terms, &product));
  TY_TRY(TY_APPLY(isfinite, &fits, TY_TENSOR(product)));
  if (!ty_is_known_to_be_one(fits)) {
    TY_TRY(TY_APPLY(abs, &each, TY_TENSOR(d->terms)));
    TY_TRY(TY_APPLY_INTO(log2, each, TY_TENSOR(each)));
    TY_TRY(ty_along_rows(TY_SUM, each, &logarithm));
    TY_TRY(TY_APPLY_INTO(where, logarithm, TY_TENSOR(fits), TY_NUMBER(ty_real(0)), TY_TENSOR(logarithm)));
    TY_TRY(TY_APPLY(floor, &whole, TY_TENSOR(logarithm)));
    TY_TRY(TY_APPLY_INTO(add, d->exponent, TY_TENSOR(d->exponent), TY_TENSOR(whole)));
    TY_TRY(TY_APPLY_INTO(sub, logarithm, TY_TENSOR(logarithm), TY_TENSOR(whole)));
    TY_TRY(TY_APPLY(exp2, &estimate, TY_TENSOR(logarithm)));
    TY_TRY(TY_APPLY(sign, &each, TY_TENSOR(d->terms)));
    TY_TRY(ty_along_rows(TY_PROD, each, &d->terms));
    TY_TRY(TY_APPLY(mul, &estimate, TY_TENSOR(estimate), TY_TENSOR(d->terms)));
    TY_TRY(TY_APPLY_INTO(where, product, TY_TENSOR(fits), TY_TENSOR(product), TY_TENSOR(estimate)));
  }
  d->terms = product;
  return normalize_terms(d);
}

ty_status ty_find_determinants(ty_scaled_lu *lu, ty_determinants *d) {
  *d = (ty_determinants){lu->fractions, lu->powers};
  if (lu->fractions) return TY_OK;
  TY_TRY(terms_from_pivots(lu, d));
  TY_TRY(multiply_terms(d));
  return ty_nan_unless_finite(&lu->f, d->terms, &d->terms);
}

static ty_status det(ty_job *job) {
  ty_scaled_lu lu;
  ty_tensor *wide, *determinant;
  ty_determinants d;
  TY_TRY(ty_check_square_matrices(ty_input(job, 0)));
  if (ty_is_compiling()) return defer(job);
  TY_TRY(factor_input(job, &lu));
  TY_TRY(ty_find_determinants(&lu, &d));
  TY_TRY(TY_APPLY(rescale, &wide, TY_TENSOR(d.terms), TY_TENSOR(d.exponent), TY_NUMBER(ty_integer(0))));
  ty_set_contiguous_shape(wide, &lu.f.batch);
  TY_TRY(ty_cast(wide, ty_input(job, 0)->dtype, &determinant));
  return ty_deliver(job, determinant);
}

ty_status ty_det(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"det", det, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out}, result);
}
