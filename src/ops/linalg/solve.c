/* Solutions and inverses, by the LU factorization. */
#include "ops/linalg/saving.h"
#include "ops/linalg/scaled_lu.h"

typedef struct {
  bool left, checks;
} solving;

static bool is_checked(const ty_job *job) { return ((const solving *)job->call->arguments)->checks; }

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
  ty_scaled_lu lu = {.checks = is_checked(job)};
  TY_TRY(ty_check_square_matrices(&a));
  if (!left) {
    TY_TRY(ty_check_matrices(&b));
    a = ty_transposed(a);
    b = ty_transposed(b);
    while (ty_ndim(&b) < ty_ndim(&a)) ty_insert_axis(&b, 0, 1, 0); /* never to be taken for vectors */
  }
  TY_TRY(ty_read_sides(&a, &b, &sides));
  TY_TRY(ty_solve_or_refuse(job, &a, &sides, &lu, &x));
  if (job->call->further[0]) TY_TRY(give_factors(job, &lu));
  if (!left) x = ty_transposed(x);
  if (sides.is_vectors) ty_remove_axis(&x, ty_ndim(&x) - 1);
  return ty_deliver(job, &x);
}

ty_status ty_solve_saving(const ty_tensor *a, const ty_tensor *b, bool left, bool checks, ty_tensor *out,
                          ty_tensor **result, const ty_saved_factors *saved) {
  static const ty_op op = {"solve", solve};
  ty_saved_factors to = saved ? *saved : (ty_saved_factors){0};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out,
                                .arguments = &(solving){left, checks},
                                .further = {to.factors, to.pivots, to.exponents}},
                     result);
}

ty_status ty_solve(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return ty_solve_saving(a, b, left, true, out, result, NULL);
}

ty_status ty_solve_unchecked(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return ty_solve_saving(a, b, left, false, out, result, NULL);
}

static ty_status solve_transposed(ty_job *job) {
  ty_tensor x;
  TY_TRY(ty_solve_by_saved_factors(job, ty_input(job, 0), ty_input(job, 1), ty_input(job, 2), ty_input(job, 3), &x));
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
  ty_scaled_lu lu = {.checks = is_checked(job)};
  TY_TRY(ty_check_square_matrices(a));
  if (ty_numel(a) == 0) return ty_prepare_result(job, &a->shape, a->dtype);
  TY_TRY(ty_identity_for(job, a, &identity));
  TY_TRY(ty_solve_or_refuse(job, a, &(ty_sides){*identity, false, ty_batch_of(a)}, &lu, &inverse));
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
