/* Many small matrices at once. LU and QR do without cuSOLVER. */
#include "cuda/linalg/solver.h"

enum { LARGEST_JACOBI = 32, MOST_SMALL_ELEMENTS = 1 << 16 };

/* A batched routine gives each matrix only a few threads, so there must be enough matrices to make up for that. */
bool gpu_factors_together(const ty_factor_plan *plan) {
  if (plan->method == TY_EIGH || plan->method == TY_SVD) return plan->n <= LARGEST_JACOBI;
  if (plan->method == TY_EIG) return false;
  return (int64_t)plan->m * ty_max(plan->n, plan->columns) <= MOST_SMALL_ELEMENTS &&
         plan->batches * 16 >= ty_min(plan->m, plan->n);
}

static int64_t bytes_of_a(const ty_factor_plan *p) { return p->batches * p->m * p->n * ty_size_of(p->dtype); }

/* ---- Routines that take an array of addresses, on the GPU ---- */

static ty_status list_addresses(const ty_queue *queue, const ty_factor_plan *p, const char *first, int64_t elements,
                                void **list) {
  TY_TRY(ty_scratch(p->batches * (int64_t)sizeof first, list));
  ty_fill_parameters steps = {p->batches, .start = (uintptr_t)first,
                              .increment = (uint64_t)(elements * ty_size_of(p->dtype))};
  return gpu_fill(queue, &(ty_fill_plan){TY_INTEGER_STEPS, steps, TY_INT64, *list});
}

static ty_status lu(gpu_solver_session *s, const ty_factor_plan *p, void *a) {
  void *b;
  int bad_argument; /* on the host, and told by the status too */
  TY_TRY(gpu_solver_begin_blas(s, bytes_of_a(p)));
  if (!p->is_factored)
    TY_TRY(GPU_BLAS(&s->blas, p->dtype, getrfBatched, p->n, a, p->n, p->pivots, p->info, (int)p->batches));
  TY_TRY(list_addresses(s->queue, p, p->b, p->n * p->columns, &b));
  return GPU_BLAS(&s->blas, p->dtype, getrsBatched, p->transposes ? CUBLAS_OP_T : CUBLAS_OP_N, p->n, p->columns, a,
                  p->n, p->pivots, b, p->n, &bad_argument, (int)p->batches);
}

static ty_status substitute(gpu_solver_session *s, const ty_factor_plan *p, void *a) {
  void *b;
  gpu_blas_factor one = gpu_blas_one(p->dtype);
  TY_TRY(gpu_solver_begin_blas(s, bytes_of_a(p)));
  TY_TRY(list_addresses(s->queue, p, p->b, p->n * p->columns, &b));
  return GPU_BLAS(&s->blas, p->dtype, trsmBatched, GPU_TRSM_ARGUMENTS(p, &one, a, b), (int)p->batches);
}

static ty_status cholesky(gpu_solver_session *s, const ty_factor_plan *p, void *a) {
  TY_TRY(gpu_solver_begin(s));
  return GPU_SOLVE(s, potrfBatched, CUBLAS_FILL_MODE_LOWER, p->n, a, p->n, p->info, (int)p->batches);
}

/* ---- Jacobi's methods ---- */

static ty_status eigh(gpu_solver_session *s, const ty_factor_plan *p) {
  void *a = p->a, *values = p->values;
  cusolverEigMode_t mode = gpu_vectors_if(!p->skips_vectors);
  TY_TRY(GPU_SOLVE_EITHER(s, syevjBatched_bufferSize, heevjBatched_bufferSize, mode, CUBLAS_FILL_MODE_LOWER, p->n, a,
                          p->n, values, &s->room, s->own.eigh_settings, (int)p->batches));
  TY_TRY(gpu_solver_reserve(s));
  return GPU_SOLVE_EITHER(s, syevjBatched, heevjBatched, mode, CUBLAS_FILL_MODE_LOWER, p->n, a, p->n, values, s->work,
                          s->room, p->info, s->own.eigh_settings, (int)p->batches);
}

static ty_status svd(gpu_solver_session *s, const ty_factor_plan *p) {
  void *a = p->a, *values = p->values, *u = p->b, *v;
  int n = p->n;
  TY_TRY(ty_scratch(bytes_of_a(p), &v));
  if (!u) TY_TRY(ty_scratch(bytes_of_a(p), &u));
  TY_TRY(GPU_SOLVE(s, gesvdjBatched_bufferSize, CUSOLVER_EIG_MODE_VECTOR, n, n, a, n, values, u, n, v, n, &s->room,
                   s->own.svd_settings, (int)p->batches));
  TY_TRY(gpu_solver_reserve(s));
  TY_TRY(GPU_SOLVE(s, gesvdjBatched, CUSOLVER_EIG_MODE_VECTOR, n, n, a, n, values, u, n, v, n, s->work, s->room,
                   p->info, s->own.svd_settings, (int)p->batches));
  return gpu_give_right_vectors(s, p, v);
}

/* Jacobi's methods can stall on an ill-conditioned matrix. That one is done again, alone, by the surer method. */
static ty_status redo_failures(gpu_solver_session *s, const ty_factor_plan *p, const char *originals) {
  enum { WORDS = 4096 };
  int32_t info[WORDS];
  for (int64_t index = 0; index < p->batches; index++) {
    if (index % WORDS == 0)
      TY_TRY(gpu_solver_read(s, info, p->info + index, ty_min(WORDS, p->batches - index) * (int64_t)sizeof *info));
    if (info[index % WORDS] == 0) continue;
    ty_factor_plan one = ty_some_matrices(p, index, 1);
    TY_TRY(gpu_solver_copy(s, one.a, originals + (one.a - p->a), bytes_of_a(&one)));
    TY_TRY(gpu_check(cudaMemsetAsync(one.info, 0, sizeof *one.info, s->queue->native), "clear memory"));
    TY_TRY(gpu_factor_one(s, &one));
  }
  return TY_OK;
}

static ty_status iterate(gpu_solver_session *s, const ty_factor_plan *p) {
  char *originals;
  TY_TRY(gpu_solver_begin(s));
  TY_TRY(ty_scratch(bytes_of_a(p), &originals));
  TY_TRY(gpu_solver_copy(s, originals, p->a, bytes_of_a(p)));
  TY_TRY(p->method == TY_EIGH ? eigh(s, p) : svd(s, p));
  return redo_failures(s, p, originals);
}

ty_status gpu_factor_together(gpu_solver_session *session, const ty_factor_plan *plan) {
  void *a;
  if (plan->method == TY_EIGH || plan->method == TY_SVD) return iterate(session, plan);
  if (plan->method == TY_QR) return gpu_factor_by_reflections(session->queue, plan);
  if (plan->method == TY_LU && !plan->b) return gpu_factor_by_elimination(session->queue, plan);
  TY_TRY(list_addresses(session->queue, plan, plan->a, plan->m * plan->n, &a));
  if (plan->method == TY_TRIANGULAR) return substitute(session, plan, a);
  return plan->method == TY_LU ? lu(session, plan, a) : cholesky(session, plan, a);
}
