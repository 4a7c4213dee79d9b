/* Factorizations by cuSOLVER, a matrix at a time. */
#include "cuda/linalg/solver.h"

static ty_status lu(gpu_solver_session *s, const ty_factor_plan *p) {
  void *a = p->a, *b = p->b;
  if (!p->is_factored) {
    TY_TRY(GPU_SOLVE(s, getrf_bufferSize, p->m, p->n, a, p->m, &s->room));
    TY_TRY(gpu_solver_reserve(s));
    TY_TRY(GPU_SOLVE(s, getrf, p->m, p->n, a, p->m, s->work, p->pivots, p->info));
  }
  cublasOperation_t form = p->transposes ? CUBLAS_OP_T : CUBLAS_OP_N;
  return b ? GPU_SOLVE(s, getrs, form, p->n, p->columns, a, p->n, p->pivots, b, p->n, s->unread_info) : TY_OK;
}

static ty_status cholesky(gpu_solver_session *s, const ty_factor_plan *p) {
  void *a = p->a;
  TY_TRY(GPU_SOLVE(s, potrf_bufferSize, CUBLAS_FILL_MODE_LOWER, p->n, a, p->n, &s->room));
  TY_TRY(gpu_solver_reserve(s));
  return GPU_SOLVE(s, potrf, CUBLAS_FILL_MODE_LOWER, p->n, a, p->n, s->work, s->room, p->info);
}

static ty_status form_q(gpu_solver_session *s, const ty_factor_plan *p) {
  int reflections = (int)ty_min(p->m, p->n);
  size_t column_bytes = (size_t)p->m * (size_t)ty_size_of(p->dtype);
  void *q = p->b, *tau = p->values;
  cudaStream_t stream = s->queue->native;
  if (p->columns > reflections)
    TY_TRY(gpu_check(cudaMemsetAsync(q, 0, column_bytes * (size_t)p->columns, stream), "clear memory"));
  TY_TRY(gpu_solver_copy(s, q, p->a, (int64_t)column_bytes * reflections));
  TY_TRY(
      GPU_SOLVE_EITHER(s, orgqr_bufferSize, ungqr_bufferSize, p->m, p->columns, reflections, q, p->m, tau, &s->room));
  TY_TRY(gpu_solver_reserve(s));
  return GPU_SOLVE_EITHER(s, orgqr, ungqr, p->m, p->columns, reflections, q, p->m, tau, s->work, s->room,
                          s->unread_info);
}

static ty_status qr(gpu_solver_session *s, const ty_factor_plan *p) {
  void *a = p->a, *tau = p->values;
  TY_TRY(GPU_SOLVE(s, geqrf_bufferSize, p->m, p->n, a, p->m, &s->room));
  TY_TRY(gpu_solver_reserve(s));
  TY_TRY(GPU_SOLVE(s, geqrf, p->m, p->n, a, p->m, tau, s->work, s->room, s->unread_info));
  return p->b ? form_q(s, p) : TY_OK;
}

static ty_status eigh(gpu_solver_session *s, const ty_factor_plan *p) {
  void *a = p->a, *values = p->values;
  cusolverEigMode_t mode = gpu_vectors_if(!p->skips_vectors);
  TY_TRY(GPU_SOLVE_EITHER(s, syevd_bufferSize, heevd_bufferSize, mode, CUBLAS_FILL_MODE_LOWER, p->n, a, p->n, values,
                          &s->room));
  TY_TRY(gpu_solver_reserve(s));
  return GPU_SOLVE_EITHER(s, syevd, heevd, mode, CUBLAS_FILL_MODE_LOWER, p->n, a, p->n, values, s->work, s->room,
                          p->info);
}

/* QR iteration keeps the precision that Jacobi's method loses on a large matrix. */
static ty_status svd(gpu_solver_session *s, const ty_factor_plan *p) {
  void *a = p->a, *values = p->values, *u = p->b, *vt = p->right;
  bool is_done;
  TY_TRY(gpu_try_polar_svd(s, p, &is_done));
  if (is_done) return TY_OK;
  TY_TRY(GPU_SOLVE(s, gesvd_bufferSize, p->n, p->n, &s->room));
  TY_TRY(gpu_solver_reserve(s));
  signed char vectors = u ? 'A' : 'N';
  return GPU_SOLVE(s, gesvd, vectors, vectors, p->n, p->n, a, p->n, values, u, p->n, vt, p->n, s->work, s->room, NULL,
                   p->info);
}

static ty_status substitute(gpu_solver_session *s, const ty_factor_plan *p) {
  gpu_blas_factor one = gpu_blas_one(p->dtype);
  TY_TRY(gpu_solver_begin_blas(s, (int64_t)p->n * p->columns * ty_size_of(p->dtype)));
  return GPU_BLAS(&s->blas, p->dtype, trsm_64, GPU_TRSM_ARGUMENTS(p, &one, p->a, p->b));
}

ty_status gpu_factor_one(gpu_solver_session *session, const ty_factor_plan *plan) {
  static ty_status (*const methods[])(gpu_solver_session *, const ty_factor_plan *) = {
      [TY_LU] = lu, [TY_CHOLESKY] = cholesky, [TY_QR] = qr, [TY_EIGH] = eigh, [TY_SVD] = svd, [TY_EIG] = gpu_eig};
  if (plan->method == TY_TRIANGULAR) return substitute(session, plan);
  TY_TRY(gpu_solver_begin(session));
  return methods[plan->method](session, plan);
}

bool gpu_supports_factor(int device, const ty_factor_plan *plan) {
  if (plan->method == TY_EIG) return gpu_suits_eig(plan);
  return !plan->exponents || gpu_are_small_systems(device, plan);
}

ty_status gpu_factor(const ty_queue *queue, const ty_factor_plan *plan) {
  /* Within the limits of a grid, and of a workspace that is counted in ints. */
  enum { MOST_TOGETHER = 1 << 15 };
  if (plan->exponents) return gpu_solve_small_systems(queue, plan);
  gpu_solver_session session = {queue, plan->dtype};
  int64_t most = gpu_factors_together(plan) ? MOST_TOGETHER : 1;
  for (int64_t done = 0; done < plan->batches; done += most) {
    ty_factor_plan some = ty_some_matrices(plan, done, ty_min(most, plan->batches - done));
    bool is_batched = some.batches > 1 || (most > 1 && plan->method == TY_SVD);
    TY_TRY(is_batched ? gpu_factor_together(&session, &some) : gpu_factor_one(&session, &some));
  }
  return TY_OK;
}
