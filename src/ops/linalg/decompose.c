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

/* A complex vector could have any phase. The one that makes its largest element real and positive is the same on each
 * device, and has a derivative. This gives a row of the phases that the columns had. */
static ty_status settle_phases(ty_tensor *columns, ty_tensor **phases) {
  ty_tensor *magnitudes, *places, *largest, undoing;
  TY_TRY(TY_APPLY(abs, &magnitudes, TY_TENSOR(columns)));
  TY_TRY(ty_reduce(TY_ARGMAX, magnitudes, &(int64_t){-2}, 1, true, TY_DEFAULT_DTYPE, NULL, &places));
  TY_TRY(ty_gather(columns, -2, places, NULL, &largest));
  TY_TRY(TY_APPLY(sign, phases, TY_TENSOR(largest)));
  TY_TRY(ty_conjugated(*phases, &undoing));
  return TY_APPLY_INTO(mul, columns, TY_TENSOR(columns), TY_TENSOR(&undoing));
}

static bool has_phases(const ty_tensor *vectors) { return ty_is_complex(vectors->dtype) && ty_numel(vectors) > 0; }

/* ---- Symmetric and Hermitian matrices, of which the other triangle may hold anything ---- */

static ty_status factor_symmetric(const ty_job *job, ty_factoring method, ty_factors *f) {
  ty_tensor lower = *ty_input(job, 0), *triangle;
  TY_TRY(ty_check_square_matrices(&lower));
  if (*(const bool *)job->call->arguments) TY_TRY(ty_adjoint(ty_input(job, 0), &lower));
  TY_TRY(ty_lower_of_hermitian(&lower, &triangle));
  TY_TRY(ty_begin_factors(job, method, triangle, f));
  f->plan.skips_vectors = method == TY_EIGH && !job->call->further[0];
  return run_and_check(f);
}

static ty_status cholesky(ty_job *job) {
  ty_factors f;
  TY_TRY(factor_symmetric(job, TY_CHOLESKY, &f));
  bool upper = *(const bool *)job->call->arguments;
  ty_tensor factor = f.a;
  if (upper) TY_TRY(ty_adjoint(&f.a, &factor));
  /* The CPU's factorization leaves the zeros of the other triangle alone. */
  if (ty_is_on_cpu(&factor)) return ty_deliver(job, &factor);
  return (upper ? ty_triu : ty_tril)(&factor, 0, job->out, &job->result);
}

ty_status ty_cholesky(const ty_tensor *a, bool upper, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"cholesky", cholesky, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), out, .arguments = &upper}, result);
}

static ty_status eigh(ty_job *job) {
  ty_factors f;
  TY_TRY(factor_symmetric(job, TY_EIGH, &f));
  TY_TRY(give_values(&f, &job->result));
  if (f.plan.skips_vectors) return TY_OK;
  TY_TRY(ty_contiguous(&f.a, &job->further[0]));
  return has_phases(&f.a) ? settle_phases(job->further[0], &(ty_tensor *){NULL}) : TY_OK;
}

ty_status ty_eigh(const ty_tensor *a, bool upper, ty_tensor **values, ty_tensor **vectors) {
  static const ty_op op = {"eigh", eigh, TY_TAKES_COMPLEX};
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
  static const ty_op op = {"qr", qr, TY_TAKES_COMPLEX};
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

static ty_status settle_singular_vectors(ty_tensor *u, const ty_tensor *vh) {
  int64_t count = ty_min(ty_columns_of(u), ty_rows_of(vh));
  ty_tensor left = ty_first_columns(u, count), right = *vh, *phases;
  ty_slice_axis(&right, ty_ndim(vh) - 2, 0, count, 1);
  if (!has_phases(&left)) return TY_OK;
  TY_TRY(settle_phases(&left, &phases));
  ty_tensor of_rows = ty_transposed(*phases);
  return TY_APPLY_INTO(mul, &right, TY_TENSOR(&right), TY_TENSOR(&of_rows));
}

/* A wide matrix is transposed with no conjugate, as a' = (vh)' s u' is a decomposition too. */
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
  TY_TRY(ty_contiguous(&vh, &job->further[1]));
  return settle_singular_vectors(job->result, job->further[1]);
}

ty_status ty_svd(const ty_tensor *a, bool full_matrices, ty_tensor **u, ty_tensor **values, ty_tensor **vh) {
  static const ty_op op = {"svd", svd, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .arguments = &full_matrices, .further = {values, vh}},
                     u);
}

static ty_status svdvals(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *q, *r = NULL;
  ty_factors f;
  TY_TRY(ty_check_matrices(a));
  ty_tensor tall = ty_rows_of(a) < ty_columns_of(a) ? ty_transposed(*a) : *a;
  if (ty_rows_of(a) != ty_columns_of(a)) TY_TRY(ty_qr(&tall, TY_QR_R, &q, &r));
  TY_TRY(ty_begin_factors(job, TY_SVD, r ? r : a, &f));
  TY_TRY(run_and_check(&f));
  return give_values(&f, &job->result);
}

ty_status ty_svdvals(const ty_tensor *a, ty_tensor **values) {
  static const ty_op op = {"svdvals", svdvals, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a))}, values);
}
