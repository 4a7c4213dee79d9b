/* The eigenvalues of a general matrix. cuSOLVER has had them since CUDA 12.6, so their functions are loaded apart from
 * the rest. Without them, the operation goes to the host. */
#include "cuda/linalg/solver.h"

#include <stdlib.h>

#if CUSOLVER_VERSION >= 11701

#define FUNCTIONS(X) X(cusolverDnXgeev) X(cusolverDnXgeev_bufferSize)

static struct { FUNCTIONS(GPU_POINTER_TO) } functions;
static gpu_library library = {"cusolver", CUSOLVER_VER_MAJOR, (const char *[]){FUNCTIONS(GPU_SYMBOL_OF) NULL},
                              &functions};

/* The library takes one matrix at a time, and leaves much of the work to the host anyway. */
bool gpu_suits_eig(const ty_factor_plan *plan) {
  enum { SMALLEST_ORDER = 256 };
  return plan->n >= SMALLEST_ORDER && gpu_load_library(&library) == TY_OK;
}

ty_status gpu_eig(gpu_solver_session *s, const ty_factor_plan *p) {
  cudaDataType type = gpu_type_of(p->dtype), of_values = gpu_type_of(ty_dtype_of_values(p));
  cusolverEigMode_t left = gpu_vectors_if(false), right = gpu_vectors_if(p->b);
  size_t on_device, on_host;
  TY_TRY(gpu_solver_check(s, functions.cusolverDnXgeev_bufferSize(s->own.handle, NULL, left, right, p->n, type, p->a,
                                                                  p->n, of_values, p->values, type, NULL, p->n, type,
                                                                  p->b, p->n, type, &on_device, &on_host)));
  s->room = (int)ty_min((int64_t)on_device / ty_size_of(p->dtype) + 1, INT32_MAX);
  TY_TRY(gpu_solver_reserve(s));
  void *host_work = malloc(on_host + 1);
  if (!host_work) return TY_NO_HOST_MEMORY();
  cusolverStatus_t status = functions.cusolverDnXgeev(s->own.handle, NULL, left, right, p->n, type, p->a, p->n,
                                                      of_values, p->values, type, NULL, p->n, type, p->b, p->n, type,
                                                      s->work, (size_t)s->work_bytes, host_work, on_host, p->info);
  cudaError_t waited = cudaStreamSynchronize(s->queue->native);
  free(host_work);
  TY_TRY(gpu_check(waited, "wait for the GPU"));
  return gpu_solver_check(s, status);
}

#else

bool gpu_suits_eig(const ty_factor_plan *plan) { return (void)plan, false; }

ty_status gpu_eig(gpu_solver_session *session, const ty_factor_plan *plan) {
  return (void)session, (void)plan, TY_REFUSE("this cuSOLVER has no eig");
}

#endif
