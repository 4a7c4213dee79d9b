/* The LU factorization as a result: of the matrix as it is given, with partial pivoting. */
#include "ops/linalg/factor.h"

/* The CPU factors only squares many at a time, so small oblongs are filled out with zeros, which no pivot prefers. */
static ty_status fill_out(const ty_tensor *a, ty_tensor **filled) {
  enum { SMALL = 8 };
  int64_t m = ty_rows_of(a), n = ty_columns_of(a), order = ty_max(m, n);
  bool gains = m != n && ty_numel(a) > m * n && order <= SMALL && ty_is_on_cpu(a);
  if (!gains) return ty_cast(a, a->dtype, filled);
  return ty_pad(a, (int64_t[]){0, order - n, 0, order - m}, 4, TY_PAD_CONSTANT, ty_integer(0), filled);
}

/* Scaling a column by a power of two changes only that column of U. One that is large is left room to grow. */
static ty_status lift_columns(const ty_tensor *a, ty_tensor **lifts, ty_tensor **lifted) {
  TY_TRY(ty_norm(a, (int64_t[]){-2}, 1, true, INFINITY, NULL, lifts));
  TY_TRY(ty_choose_lifts(*lifts, sqrt(ty_dtypes[(*lifts)->dtype].largest)));
  return TY_APPLY(mul, lifted, TY_TENSOR(a), TY_TENSOR(*lifts));
}

static ty_tensor corner_of(const ty_tensor *matrices, int64_t rows, int64_t columns) {
  ty_tensor view = ty_first_columns(matrices, columns);
  ty_slice_axis(&view, ty_ndim(&view) - 2, 0, rows, 1);
  return view;
}

static ty_status give_permutation(const ty_factors *f, int64_t rows, ty_tensor **p) {
  ty_shape of_places = ty_matrices_shape(f->batch, f->plan.m, 1), shape = ty_matrices_shape(f->batch, rows, rows);
  ty_tensor *places, *steps, *columns, *ones;
  TY_TRY(ty_temporary(f->job, &shape, f->plan.dtype, &ones));
  *p = ones;
  if (ty_numel(ones) == 0) return TY_OK;
  TY_TRY(ty_temporary(f->job, &of_places, TY_INT32, &places));
  ty_row_places_plan plan = {f->plan.batches, f->plan.m, (int)ty_columns_of(f->pivots), f->plan.pivots,
                             (int32_t *)ty_address(places)};
  TY_TRY(f->job->backend->row_places(f->job->queue, &plan));
  ty_slice_axis(places, f->batch.ndim, 0, rows, 1);
  TY_TRY(ty_steps(f->job, 1, 1, rows, &steps));
  TY_TRY(ty_cast(steps, TY_INT32, &columns));
  TY_TRY(TY_APPLY_INTO(eq, ones, TY_TENSOR(places), TY_TENSOR(columns)));
  return ty_nan_unless_finite(f, ones, p);
}

static ty_status give_lower(const ty_factors *f, ty_tensor packed, ty_tensor **l) {
  ty_tensor *triangle, *diagonal;
  TY_TRY(ty_tril(&packed, -1, NULL, &triangle));
  TY_TRY(ty_diagonal(triangle, 0, -2, -1, &diagonal));
  TY_TRY(ty_run_fill(f->job, diagonal, ty_integer(1)));
  return ty_nan_unless_finite(f, triangle, l);
}

static ty_status give_upper(const ty_factors *f, ty_tensor packed, const ty_tensor *lifts, ty_tensor **u) {
  ty_tensor *triangle;
  TY_TRY(ty_triu(&packed, 0, NULL, &triangle));
  TY_TRY(TY_APPLY_INTO(div, triangle, TY_TENSOR(triangle), TY_TENSOR(lifts)));
  return ty_nan_unless_finite(f, triangle, u);
}

static ty_status lu(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_tensor *lifts, *lifted, *filled, *by_rows;
  ty_factors f;
  TY_TRY(ty_check_matrices(a));
  int64_t m = ty_rows_of(a), n = ty_columns_of(a), inner = ty_min(m, n);
  TY_TRY(ty_check_matrix_size(m, m));
  TY_TRY(lift_columns(a, &lifts, &lifted));
  TY_TRY(fill_out(lifted, &filled));
  TY_TRY(ty_begin_factors(job, TY_LU, filled, &f));
  TY_TRY(ty_run_factors(&f));
  TY_TRY(give_permutation(&f, m, &job->result));
  TY_TRY(ty_contiguous(&f.a, &by_rows));
  TY_TRY(give_lower(&f, corner_of(by_rows, m, inner), &job->further[0]));
  return give_upper(&f, corner_of(by_rows, inner, n), lifts, &job->further[1]);
}

ty_status ty_lu(const ty_tensor *a, ty_tensor **p, ty_tensor **l, ty_tensor **u) {
  static const ty_op op = {"lu", lu, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .further = {l, u}}, p);
}
