#include "ops/linalg/full_rank.h"

#include "ops/linalg/saving.h"
#include "ops/linalg/triangular.h"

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
  ty_tensor adjoint, x, *projected;
  TY_TRY(ty_adjoint(!transposes ? t->q : b ? t->r : t->inverse, &adjoint));
  if (transposes) {
    if (b) TY_TRY(ty_solve_by_triangle(job, &adjoint, (ty_triangle){.upper = false}, b, &x));
    return ty_matmul(t->q, b ? &x : &adjoint, NULL, result);
  }
  if (!b) return ty_matmul(t->inverse, &adjoint, NULL, result);
  TY_TRY(ty_matmul(&adjoint, b, NULL, &projected));
  TY_TRY(ty_solve_by_triangle(job, t->r, (ty_triangle){.upper = true}, projected, &x));
  return ty_contiguous(&x, result);
}
