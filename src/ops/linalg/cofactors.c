/* The cofactors of invertible matrices, which are the gradient of det. */
#include "ops/linalg/blocks.h"
#include "ops/linalg/determinant.h"

#include <math.h>

/* Makes a term NaN where the inverse failed or overflowed. */
static ty_status mark_failures(const ty_factors *f, const ty_tensor *inverse, ty_tensor *terms) {
  ty_tensor info = *f->info, *largest, *has_passed, *is_usable;
  ty_set_contiguous_shape(&info, &terms->shape);
  TY_TRY(ty_norm(inverse, (int64_t[]){-2, -1}, 2, true, INFINITY, NULL, &largest));
  TY_TRY(TY_APPLY(isfinite, &is_usable, TY_TENSOR(largest)));
  TY_TRY(TY_APPLY(eq, &has_passed, TY_TENSOR(&info), TY_NUMBER(ty_integer(0))));
  TY_TRY(TY_APPLY_INTO(logical_and, is_usable, TY_TENSOR(is_usable), TY_TENSOR(has_passed)));
  return TY_APPLY_INTO(where, terms, TY_TENSOR(is_usable), TY_TENSOR(terms), TY_NUMBER(ty_real(NAN)));
}

static ty_status multiply_by(const ty_determinants *d, const ty_tensor *exponent, ty_tensor *inverse) {
  TY_TRY(TY_APPLY_INTO(mul, inverse, TY_TENSOR(inverse), TY_TENSOR(d->terms)));
  return TY_APPLY_INTO(rescale, inverse, TY_TENSOR(inverse), TY_TENSOR(exponent), TY_NUMBER(ty_integer(0)));
}

/* Gives NULL unless a large determinant would bring back an element of the inverse that may have underflowed. */
static ty_status find_underflows(const ty_determinants *d, const ty_tensor *inverse, ty_tensor **is_lost) {
  enum { LARGE_EXPONENT = 64 };
  ty_tensor *sizes, *is_tiny, *is_large;
  bool is_any;
  TY_TRY(TY_APPLY(abs, &sizes, TY_TENSOR(inverse)));
  TY_TRY(TY_APPLY(lt, &is_tiny, TY_TENSOR(sizes), TY_NUMBER(ty_real(ty_traits_of_parts(inverse)->smallest_normal))));
  TY_TRY(TY_APPLY(gt, &is_large, TY_TENSOR(d->exponent), TY_NUMBER(ty_integer(LARGE_EXPONENT))));
  TY_TRY(TY_APPLY_INTO(logical_and, is_tiny, TY_TENSOR(is_tiny), TY_TENSOR(is_large)));
  TY_TRY(ty_may_be_any(is_tiny, &is_any));
  *is_lost = is_any ? is_tiny : NULL;
  return TY_OK;
}

/* Solves again, with as much of the determinant's exponent in the right-hand side as fits there. */
static ty_status mend_underflows(const ty_job *job, ty_sides sides, const ty_determinants *d, ty_tensor *is_lost,
                                 ty_tensor *adjugate) {
  ty_scaled_lu lu = {.is_lenient = true};
  ty_scalar zero = ty_integer(0), most = ty_integer(ty_highest_side_exponent(adjugate->dtype));
  ty_tensor *shift, *wide, *shifted, *is_finite, again;
  TY_TRY(TY_APPLY(clamp, &shift, TY_TENSOR(d->exponent), TY_NUMBER(zero), TY_NUMBER(most)));
  TY_TRY(TY_APPLY(rescale, &wide, TY_TENSOR(&sides.b), TY_TENSOR(shift), TY_NUMBER(zero)));
  TY_TRY(ty_cast(wide, adjugate->dtype, &shifted));
  sides.b = *shifted;
  TY_TRY(ty_solve_scaled(job, ty_input(job, 0), &sides, &lu, &again));
  TY_TRY(TY_APPLY_INTO(sub, shift, TY_TENSOR(d->exponent), TY_TENSOR(shift)));
  TY_TRY(multiply_by(d, shift, &again));
  TY_TRY(TY_APPLY(isfinite, &is_finite, TY_TENSOR(&again)));
  TY_TRY(TY_APPLY_INTO(logical_and, is_lost, TY_TENSOR(is_lost), TY_TENSOR(is_finite)));
  return TY_APPLY_INTO(where, adjugate, TY_TENSOR(is_lost), TY_TENSOR(&again), TY_TENSOR(adjugate));
}

/* The determinant times the transposed inverse, or NaN where inv would fail. Both come from one factorization, so that
 * the error of a small pivot cancels. The determinant itself may be out of range. */
static ty_status cofactors(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *identity, *is_lost, inverse;
  ty_scaled_lu lu = {.checks = true, .is_lenient = true, .wants_determinants = true};
  ty_determinants d;
  TY_TRY(ty_check_square_matrices(a));
  if (ty_numel(a) == 0) return ty_prepare_result(job, &a->shape, a->dtype);
  if (ty_is_compiling()) return ty_defer(job, &a->shape, a->dtype, 0);
  TY_TRY(ty_identity_for(job, a, &identity));
  ty_sides sides = {*identity, false, ty_batch_of(a)};
  TY_TRY(ty_solve_scaled(job, a, &sides, &lu, &inverse));
  TY_TRY(ty_find_determinants(&lu, &d));
  TY_TRY(mark_failures(&lu.f, &inverse, d.terms));
  if (lu.blocks) TY_TRY(ty_undo_sign_of_order(d.terms, lu.blocks));
  TY_TRY(find_underflows(&d, &inverse, &is_lost));
  TY_TRY(multiply_by(&d, d.exponent, &inverse));
  if (is_lost) TY_TRY(mend_underflows(job, sides, &d, is_lost, &inverse));
  inverse = ty_transposed(inverse);
  return ty_deliver(job, &inverse);
}

ty_status ty_cofactors(const ty_tensor *a, ty_tensor **result) {
  static const ty_op op = {"cofactors", cofactors, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a))}, result);
}
