/* The factorizations that are results themselves. */
#include "ops/linalg/factor.h"

/* The libraries stop at a pivot that is not positive, but may carry on past one that has overflowed into NaN. */
static ty_status note_lost_pivots(const ty_factors *f) {
  ty_tensor *diagonals, *lost, *any, *first, *stopped;
  TY_TRY(ty_diagonals_of(f, &diagonals));
  TY_TRY(TY_APPLY(isnan, &lost, TY_TENSOR(diagonals)));
  TY_TRY(ty_along_rows(TY_ANY, lost, &any));
  TY_TRY(ty_along_rows(TY_ARGMAX, lost, &first));
  TY_TRY(TY_APPLY_INTO(mul, first, TY_TENSOR(first), TY_TENSOR(any)));
  TY_TRY(ty_cast(f->info, TY_BOOL, &stopped));
  return TY_APPLY_INTO(where, f->info, TY_TENSOR(stopped), TY_TENSOR(f->info), TY_TENSOR(first));
}

static ty_status run_and_check(ty_factors *f) {
  TY_TRY(ty_run_factors(f));
  if (f->plan.method == TY_CHOLESKY && f->plan.n > 0) TY_TRY(note_lost_pivots(f));
  return ty_check_factors(f);
}

/* Undoes the scaling, and makes each row a vector. */
static ty_status give_values(const ty_factors *f, ty_tensor **values) {
  TY_TRY(TY_APPLY(mul, values, TY_TENSOR(f->values), TY_TENSOR(f->scale)));
  ty_remove_axis(*values, f->batch.ndim);
  return TY_OK;
}

/* ---- Symmetric matrices, of which the other triangle may hold anything ---- */

static ty_status factor_symmetric(const ty_job *job, ty_factoring method, ty_factors *f) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *triangle;
  TY_TRY(ty_check_square_matrices(a));
  ty_tensor lower = *(const bool *)job->call->arguments ? ty_transposed(*a) : *a;
  TY_TRY(ty_tril(&lower, 0, NULL, &triangle));
  TY_TRY(ty_begin_factors(job, method, triangle, f));
  return run_and_check(f);
}

static ty_status cholesky(ty_job *job) {
  ty_factors f;
  TY_TRY(factor_symmetric(job, TY_CHOLESKY, &f));
  bool upper = *(const bool *)job->call->arguments;
  ty_tensor factor = upper ? ty_transposed(f.a) : f.a;
  /* The CPU's factorization leaves the zeros of the other triangle alone. */
  if (ty_is_on_cpu(&factor)) return ty_deliver(job, &factor);
  return (upper ? ty_triu : ty_tril)(&factor, 0, job->out, &job->result);
}

ty_status ty_cholesky(const ty_tensor *a, bool upper, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"cholesky", cholesky};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &upper}, result);
}

static ty_status eigh(ty_job *job) {
  ty_factors f;
  TY_TRY(factor_symmetric(job, TY_EIGH, &f));
  TY_TRY(give_values(&f, &job->result));
  return ty_contiguous(&f.a, &job->further[0]);
}

ty_status ty_eigh(const ty_tensor *a, bool upper, ty_tensor **values, ty_tensor **vectors) {
  static const ty_op op = {"eigh", eigh};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .arguments = &upper, .further = {vectors}}, values);
}

/* ---- qr ---- */

static ty_status fill_with_identity(const ty_job *job, const ty_tensor *matrices) {
  ty_tensor *diagonal;
  TY_TRY(ty_run_fill(job, matrices, ty_integer(0)));
  TY_TRY(ty_diagonal(matrices, 0, -2, -1, &diagonal));
  return ty_run_fill(job, diagonal, ty_integer(1));
}

static ty_status give_r(const ty_factors *f, int64_t rows, ty_tensor **r) {
  ty_tensor kept = f->a, *scaled;
  ty_slice_axis(&kept, f->batch.ndim, 0, rows, 1);
  if (!ty_is_known_to_be_one(f->scale)) TY_TRY(TY_APPLY_INTO(mul, &kept, TY_TENSOR(&kept), TY_TENSOR(f->scale)));
  TY_TRY(ty_nan_unless_finite(f, &kept, &scaled));
  return ty_triu(scaled, 0, NULL, r);
}

static ty_status qr(ty_job *job) {
  ty_qr_mode mode = *(const ty_qr_mode *)job->call->arguments;
  const ty_tensor *a = ty_input(job, 0);
  ty_factors f;
  if ((unsigned)mode > TY_QR_R) return TY_REFUSE("%d is not a mode", mode);
  TY_TRY(ty_check_matrices(a));
  int64_t m = ty_rows_of(a), inner = mode == TY_QR_COMPLETE ? m : ty_min(m, ty_columns_of(a));
  TY_TRY(ty_check_matrix_size(m, inner));
  TY_TRY(ty_begin_factors(job, TY_QR, a, &f));
  if (mode != TY_QR_R) TY_TRY(ty_add_columns(&f, inner));
  if (mode == TY_QR_COMPLETE && f.plan.n == 0) TY_TRY(fill_with_identity(job, &f.b));
  TY_TRY(ty_run_factors(&f));
  TY_TRY(give_r(&f, inner, &job->further[0]));
  if (mode == TY_QR_R) return ty_temporary(job, &(ty_shape){1, {0}}, a->dtype, &job->result);
  return ty_nan_unless_finite(&f, &f.b, &job->result);
}

ty_status ty_qr(const ty_tensor *a, ty_qr_mode mode, ty_tensor **q, ty_tensor **r) {
  static const ty_op op = {"qr", qr};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .arguments = &mode, .further = {r}}, q);
}

/* ---- svd ---- */

static ty_status svd_of_square(const ty_job *job, const ty_tensor *a, ty_factors *f) {
  TY_TRY(ty_begin_factors(job, TY_SVD, a, f));
  TY_TRY(ty_add_columns(f, f->plan.n));
  return run_and_check(f);
}

/* If a = Q R and R = U S V', then a = (Q U) S V'. That is quicker too, and the rest of a complete Q completes U. */
static ty_status svd_of_tall(const ty_job *job, const ty_tensor *a, bool full, ty_factors *f) {
  ty_tensor *q, *r, *rotated;
  TY_TRY(ty_qr(a, full ? TY_QR_COMPLETE : TY_QR_REDUCED, &q, &r));
  ty_tensor square = *r, basis = ty_first_columns(q, ty_columns_of(a));
  ty_slice_axis(&square, ty_ndim(r) - 2, 0, ty_columns_of(a), 1);
  TY_TRY(svd_of_square(job, &square, f));
  TY_TRY(ty_precise_matmul(&basis, &f->b, &rotated));
  f->b = full ? *q : *rotated;
  return full ? ty_copy(&basis, rotated, false) : TY_OK;
}

static ty_status svd(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_factors f;
  TY_TRY(ty_check_matrices(a));
  bool is_wide = ty_rows_of(a) < ty_columns_of(a), is_square = ty_rows_of(a) == ty_columns_of(a);
  ty_tensor tall = is_wide ? ty_transposed(*a) : *a;
  TY_TRY(is_square ? svd_of_square(job, a, &f) : svd_of_tall(job, &tall, *(const bool *)job->call->arguments, &f));
  ty_tensor u = is_wide ? ty_transposed(f.right) : f.b, vh = is_wide ? ty_transposed(f.b) : f.right;
  TY_TRY(ty_contiguous(&u, &job->result));
  TY_TRY(give_values(&f, &job->further[0]));
  return ty_contiguous(&vh, &job->further[1]);
}

ty_status ty_svd(const ty_tensor *a, bool full_matrices, ty_tensor **u, ty_tensor **values, ty_tensor **vh) {
  static const ty_op op = {"svd", svd};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .arguments = &full_matrices, .further = {values, vh}},
                     u);
}
