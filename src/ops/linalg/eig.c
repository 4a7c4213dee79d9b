/* The eigenvalues and eigenvectors of general matrices. */
#include "ops/linalg/factor.h"

/* The two columns of a conjugate pair hold the real and the imaginary part of its first vector. */
static ty_status unpack_pairs(const ty_factors *f, ty_tensor **vectors) {
  ty_tensor heights = ty_part_of(*f->values, TY_IMAGINARY_PART), *is_first, *is_second, *before, *after, *real,
            *imaginary;
  TY_TRY(TY_APPLY(gt, &is_first, TY_TENSOR(&heights), TY_NUMBER(ty_integer(0))));
  TY_TRY(TY_APPLY(lt, &is_second, TY_TENSOR(&heights), TY_NUMBER(ty_integer(0))));
  TY_TRY(ty_roll(&f->b, &(int64_t){1}, &(int64_t){-1}, 1, &before));
  TY_TRY(ty_roll(&f->b, &(int64_t){-1}, &(int64_t){-1}, 1, &after));
  TY_TRY(TY_APPLY(where, &real, TY_TENSOR(is_second), TY_TENSOR(before), TY_TENSOR(&f->b)));
  TY_TRY(TY_APPLY(neg, &imaginary, TY_TENSOR(&f->b)));
  TY_TRY(TY_APPLY_INTO(where, after, TY_TENSOR(is_first), TY_TENSOR(after), TY_NUMBER(ty_integer(0))));
  TY_TRY(TY_APPLY_INTO(where, imaginary, TY_TENSOR(is_second), TY_TENSOR(imaginary), TY_TENSOR(after)));
  return ty_from_parts((ty_operand)TY_TENSOR(real), (ty_operand)TY_TENSOR(imaginary), NULL, vectors);
}

static ty_status eig_on_host(ty_job *job) {
  ty_tensor *a, *values, *vectors = NULL;
  TY_TRY(ty_to(ty_input(job, 0), TY_CPU_DEVICE, ty_input(job, 0)->dtype, false, &a));
  TY_TRY(ty_eig(a, &values, job->call->further[0] ? &vectors : NULL));
  TY_TRY(ty_to(values, job->device, values->dtype, false, &job->result));
  return vectors ? ty_to(vectors, job->device, vectors->dtype, false, &job->further[0]) : TY_OK;
}

static ty_status eig(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0);
  ty_factors f;
  TY_TRY(ty_check_square_matrices(a));
  int n = (int)ty_rows_of(a);
  ty_factor_plan plan = {TY_EIG, a->dtype, ty_size_between(&a->shape, 0, ty_ndim(a) - 2), n, n};
  if (!TY_SUPPORTS(job, factor, &plan)) return eig_on_host(job);
  TY_TRY(ty_begin_factors(job, TY_EIG, a, &f));
  if (job->call->further[0]) TY_TRY(ty_add_columns(&f, n));
  TY_TRY(ty_run_factors(&f));
  TY_TRY(ty_check_factors(&f));
  if (job->call->further[0])
    TY_TRY(ty_is_complex(a->dtype) ? ty_contiguous(&f.b, &job->further[0]) : unpack_pairs(&f, &job->further[0]));
  ty_remove_axis(f.values, f.batch.ndim);
  job->result = f.values;
  return TY_OK;
}

ty_status ty_eig(const ty_tensor *a, ty_tensor **values, ty_tensor **vectors) {
  static const ty_op op = {"eig", eig, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(a)), .further = {vectors}}, values);
}
