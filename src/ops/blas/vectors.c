/* BLAS on vectors, by the other operations, which are quicker than the libraries and take every dtype. */
#include "ops/compose.h"
#include "ops/reductions/fold.h"

static ty_status check_numbers(const ty_tensor *x) {
  return x->dtype == TY_BOOL ? TY_REFUSE("not defined for bool") : TY_OK;
}

/* ---- A number from a vector ---- */

static ty_status check_vector(const ty_tensor *x) {
  if (ty_ndim(x) != 1) return TY_REFUSE("expected a vector, got shape %s", ty_shape_text(&x->shape).text);
  return check_numbers(x);
}

/* `abs` leaves the lowest integer as it is, which is right once its bits are read as unsigned. */
static ty_status magnitudes_of(const ty_tensor *x, ty_tensor **magnitudes) {
  TY_TRY(TY_APPLY(abs, magnitudes, TY_TENSOR(x)));
  if (ty_is_integer(x->dtype)) (*magnitudes)->dtype = ty_integer_dtype(ty_size_of(x->dtype), true);
  return TY_OK;
}

static ty_status nrm2(ty_job *job) {
  const ty_tensor *x = ty_input(job, 0);
  TY_TRY(check_vector(x));
  return ty_norm(x, NULL, 0, false, 2, NULL, &job->result);
}

static ty_status asum(ty_job *job) {
  const ty_tensor *x = ty_input(job, 0);
  ty_tensor *magnitudes;
  TY_TRY(check_vector(x));
  if (!ty_is_integer(x->dtype)) return ty_norm(x, NULL, 0, false, 1, NULL, &job->result);
  TY_TRY(magnitudes_of(x, &magnitudes));
  return ty_reduce(TY_SUM, magnitudes, NULL, 0, false, ty_total_dtype(x->dtype), NULL, &job->result);
}

static ty_status iamax(ty_job *job) {
  ty_tensor *magnitudes;
  TY_TRY(check_vector(ty_input(job, 0)));
  TY_TRY(magnitudes_of(ty_input(job, 0), &magnitudes));
  return ty_reduce(TY_ARGMAX, magnitudes, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &job->result);
}

ty_status ty_blas_nrm2(const ty_tensor *x, ty_tensor **result) {
  static const ty_op op = {"nrm2", nrm2, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(x))}, result);
}

ty_status ty_blas_asum(const ty_tensor *x, ty_tensor **result) {
  static const ty_op op = {"asum", asum, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(x))}, result);
}

ty_status ty_blas_iamax(const ty_tensor *x, ty_tensor **result) {
  static const ty_op op = {"iamax", iamax, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(x))}, result);
}

/* ---- In place, for tensors of any shape ---- */

static ty_status read_alpha(const ty_job *job, ty_scalar *alpha) {
  TY_TRY(check_numbers(job->out));
  return ty_read_scale("alpha", *(const ty_scalar *)job->call->arguments, job->out->dtype, alpha);
}

static ty_status scal(ty_job *job) {
  ty_scalar alpha;
  TY_TRY(read_alpha(job, &alpha));
  return TY_APPLY_INTO(mul, job->out, TY_TENSOR(job->out), TY_NUMBER(alpha));
}

ty_status ty_blas_scal(ty_tensor *x, ty_scalar alpha) {
  static const ty_op op = {"scal", scal, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(x)), x, true, .arguments = &alpha}, NULL);
}

static ty_status axpy(ty_job *job) {
  const ty_tensor *x = ty_input(job, 1), *y = job->out;
  ty_scalar alpha;
  TY_TRY(ty_check_same_dtypes(y, x));
  TY_TRY(ty_check_broadcasts_to(&x->shape, &y->shape));
  TY_TRY(read_alpha(job, &alpha));
  if (ty_scalar_real(alpha) == 0) return TY_OK;
  return TY_APPLY_INTO(add_scaled, job->out, TY_TENSOR(y), TY_TENSOR(x), TY_NUMBER(alpha));
}

ty_status ty_blas_axpy(ty_tensor *y, ty_scalar alpha, const ty_tensor *x) {
  static const ty_op op = {"axpy", axpy, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(y), TY_TENSOR(x)), y, true, .arguments = &alpha}, NULL);
}
