/* Solutions and inverses, by the LU factorization. */
#include "ops/linalg/scaled_lu.h"
#include "ops/products/multiply.h"

typedef struct {
  bool left, checks;
} solving;

static bool is_checked(const ty_job *job) { return ((const solving *)job->call->arguments)->checks; }

static ty_status solve(ty_job *job) {
  bool left = ((const solving *)job->call->arguments)->left;
  ty_tensor a = *ty_input(job, 0), b = *ty_input(job, 1), x;
  ty_sides sides;
  ty_scaled_lu lu = {.checks = is_checked(job)};
  TY_TRY(ty_check_square_matrices(&a));
  TY_TRY(ty_join_complex(&a, &b));
  if (!left) {
    TY_TRY(ty_check_matrices(&b));
    a = ty_transposed(a);
    b = ty_transposed(b);
    while (ty_ndim(&b) < ty_ndim(&a)) ty_insert_axis(&b, 0, 1, 0); /* never to be taken for vectors */
  }
  TY_TRY(ty_read_sides(&a, &b, &sides));
  if (ty_is_compiling()) {
    int64_t n = ty_rows_of(&a), columns = ty_columns_of(&sides.b);
    ty_shape shape = ty_matrices_shape(sides.batch, left ? n : columns, left ? columns : n);
    shape.ndim -= sides.is_vectors;
    return ty_defer(job, &shape, a.dtype, sizeof(solving));
  }
  TY_TRY(ty_solve_scaled(job, &a, &sides, &lu, &x));
  if (!left) x = ty_transposed(x);
  if (sides.is_vectors) ty_remove_axis(&x, ty_ndim(&x) - 1);
  return ty_deliver(job, &x);
}

static ty_status dispatch_solve(const ty_tensor *a, const ty_tensor *b, solving how, ty_tensor *out,
                                ty_tensor **result) {
  static const ty_op op = {"solve", solve, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a), TY_TENSOR(b)), out, .arguments = &how}, result);
}

ty_status ty_solve(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return dispatch_solve(a, b, (solving){left, true}, out, result);
}

ty_status ty_solve_unchecked(const ty_tensor *a, const ty_tensor *b, bool left, ty_tensor *out, ty_tensor **result) {
  return dispatch_solve(a, b, (solving){left, false}, out, result);
}

static ty_status inv(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *identity, inverse;
  ty_scaled_lu lu = {.checks = is_checked(job)};
  TY_TRY(ty_check_square_matrices(a));
  if (ty_numel(a) == 0) return ty_prepare_result(job, &a->shape, a->dtype);
  if (ty_is_compiling()) return ty_defer(job, &a->shape, a->dtype, sizeof(solving));
  TY_TRY(ty_identity_for(job, a, &identity));
  TY_TRY(ty_solve_scaled(job, a, &(ty_sides){*identity, false, ty_batch_of(a)}, &lu, &inverse));
  return ty_deliver(job, &inverse);
}

static ty_status dispatch_inv(const ty_tensor *a, bool checks, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"inv", inv, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &(solving){true, checks}}, result);
}

ty_status ty_inv(const ty_tensor *a, ty_tensor *out, ty_tensor **result) { return dispatch_inv(a, true, out, result); }

ty_status ty_inv_unchecked(const ty_tensor *a, ty_tensor *out, ty_tensor **result) {
  return dispatch_inv(a, false, out, result);
}
