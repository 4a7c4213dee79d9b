#include "ops/linalg/full_rank.h"

#include "ops/linalg/saving.h"

/* Solves by r or by its transpose. A zero on the diagonal gives infinities or NaN. */
static ty_status substitute(const ty_job *job, const ty_tensor *r, bool transposes, const ty_tensor *b, ty_tensor *x) {
  ty_sides sides = {*b, false, ty_batch_of(r)};
  ty_shape own_batch = ty_batch_of(b);
  ty_unknowns room;
  TY_TRY(ty_broadcast(&sides.batch, &own_batch));
  TY_TRY(ty_make_unknowns(job, r, &sides, &room));
  *x = room.b;
  if (ty_numel(x) == 0) return TY_OK;

  int n = (int)ty_rows_of(r);
  ty_tensor by_columns = transposes ? *r : ty_transposed(*r), *packed;
  ty_broadcast_view(&by_columns, &room.matrices);
  TY_TRY(ty_contiguous(&by_columns, &packed));
  TY_TRY(ty_run_copy(job, x, b));
  ty_factor_plan plan = {TY_TRIANGULAR, r->dtype, ty_numel(packed) / n / n, n, n, room.columns, .upper = !transposes};
  plan.a = ty_address(packed);
  plan.b = ty_address(x);
  return job->backend->factor(job->queue, &plan);
}

/* Solves x r = 1 and not r x = 1, as x is applied on the left, and x r must be the nearer to the identity. */
static ty_status invert_upper(ty_job *job) {
  const ty_tensor *r = ty_input(job, 0);
  ty_tensor *identity, x;
  TY_TRY(ty_check_square_matrices(r));
  if (ty_numel(r) == 0) return ty_prepare_result(job, &r->shape, r->dtype);
  TY_TRY(ty_identity_for(job, r, &identity));
  TY_TRY(substitute(job, r, true, identity, &x));
  x = ty_transposed(x);
  return ty_contiguous(&x, &job->result);
}

ty_status ty_invert_upper(const ty_tensor *r, ty_tensor **result) {
  static const ty_op op = {"inv", invert_upper};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(r))}, result);
}

static ty_status frobenius_norm(const ty_tensor *matrices, ty_tensor **norms) {
  return ty_norm(matrices, (int64_t[]){-2, -1}, 2, true, 2, NULL, norms);
}

/* No singular value is above the Frobenius norm of r, or below 1 over that of its inverse. */
ty_status ty_try_full_rank(const ty_tensor *tall, bool wants_q, double share, const ty_tensor *least,
                           ty_triangulated *t, bool *is_sure) {
  ty_tensor *cutoff, *of_inverse, *is_above;
  ty_scalar are_all_above;
  TY_TRY(ty_qr(tall, wants_q ? TY_QR_REDUCED : TY_QR_R, &t->q, &t->r));
  if (!wants_q) t->q = NULL;
  TY_TRY(ty_invert_upper(t->r, &t->inverse));
  TY_TRY(frobenius_norm(t->r, &cutoff));
  TY_TRY(frobenius_norm(t->inverse, &of_inverse));
  TY_TRY(TY_APPLY_INTO(mul, cutoff, TY_TENSOR(cutoff), TY_NUMBER(ty_real(share))));
  if (least) TY_TRY(TY_APPLY_INTO(add, cutoff, TY_TENSOR(cutoff), TY_TENSOR(least)));
  TY_TRY(TY_APPLY_INTO(mul, cutoff, TY_TENSOR(cutoff), TY_TENSOR(of_inverse)));
  TY_TRY(TY_APPLY(lt, &is_above, TY_TENSOR(cutoff), TY_NUMBER(ty_real(1))));
  TY_TRY(ty_reduce_to_scalar(TY_ALL, is_above, &are_all_above));
  *is_sure = are_all_above.integer != 0;
  return TY_OK;
}

/* A solution comes by substitution, which leaves smaller residuals than a product with the inverse. */
ty_status ty_apply_full_rank(const ty_job *job, const ty_triangulated *t, bool transposes, const ty_tensor *b,
                             ty_tensor **result) {
  ty_tensor qt = ty_transposed(*t->q), inverse_t = ty_transposed(*t->inverse), x = inverse_t, *projected;
  if (transposes) {
    if (b) TY_TRY(substitute(job, t->r, true, b, &x));
    return ty_matmul(t->q, &x, NULL, result);
  }
  if (!b) return ty_matmul(t->inverse, &qt, NULL, result);
  TY_TRY(ty_matmul(&qt, b, NULL, &projected));
  TY_TRY(substitute(job, t->r, false, projected, &x));
  return ty_contiguous(&x, result);
}

ty_status ty_find_singular_values(const ty_job *job, const ty_triangulated *t, ty_tensor **values) {
  ty_factors f;
  TY_TRY(ty_begin_factors(job, TY_SVD, t->r, &f));
  TY_TRY(ty_run_factors(&f));
  TY_TRY(ty_check_factors(&f));
  return TY_APPLY(mul, values, TY_TENSOR(f.values), TY_TENSOR(f.scale));
}
