/* BLAS on vectors. */
#include "cuda/cublas.h"

/* The result stays on the GPU: into a host pointer, the call would wait. */
static ty_status measure(const gpu_blas_session *session, const ty_vector_plan *p) {
  void *x = p->x, *result = p->y;
  TY_TRY(gpu_blas_check(session->stream, gpu_blas.cublasSetPointerMode(session->handle, CUBLAS_POINTER_MODE_DEVICE)));
  ty_status status = p->routine == TY_NRM2 ? GPU_BLAS(session, p->dtype, nrm2_64, p->count, x, p->x_step, result)
                                           : GPU_BLAS(session, p->dtype, asum_64, p->count, x, p->x_step, result);
  gpu_blas.cublasSetPointerMode(session->handle, CUBLAS_POINTER_MODE_HOST);
  return status;
}

ty_status gpu_vector(const ty_queue *queue, const ty_vector_plan *plan) {
  gpu_blas_session session;
  TY_TRY(gpu_blas_begin(queue, 0, &session));
  if (plan->routine != TY_AXPY) return measure(&session, plan);
  uint64_t alpha = gpu_blas_number(plan->dtype, plan->alpha);
  return GPU_BLAS(&session, plan->dtype, axpy_64, plan->count, (void *)&alpha, (void *)plan->x, plan->x_step,
                  (void *)plan->y, plan->y_step);
}
