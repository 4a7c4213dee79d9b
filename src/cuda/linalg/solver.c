#include "cuda/linalg/solver.h"

#include <pthread.h>

struct gpu_solver gpu_solver;
static gpu_library library = {"cusolver", CUSOLVER_VER_MAJOR,
                              (const char *[]){GPU_SOLVER_FUNCTIONS(GPU_SYMBOL_OF) NULL}, &gpu_solver};

static _Thread_local gpu_solver_handles handles[TY_MAX_GPUS];
static pthread_key_t thread_exit;

ty_status gpu_solver_check(const gpu_solver_session *session, cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return TY_OK;
  cudaError_t state = cudaStreamQuery(session->queue->native); /* the GPU may be lost */
  if (state != cudaErrorNotReady) TY_TRY(gpu_check(state, "use cuSOLVER"));
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) return TY_FAIL(TY_OUT_OF_MEMORY, "out of memory on the GPU, in cuSOLVER");
  return TY_FAIL(TY_DEVICE_ERROR, "cuSOLVER failed with status %d", status);
}

static void destroy(gpu_solver_handles *own) {
  if (own->svd_settings) gpu_solver.cusolverDnDestroyGesvdjInfo(own->svd_settings);
  if (own->eigh_settings) gpu_solver.cusolverDnDestroySyevjInfo(own->eigh_settings);
  if (own->handle) gpu_solver.cusolverDnDestroy(own->handle);
  *own = (gpu_solver_handles){0};
}

static void destroy_all(void *unused) {
  (void)unused;
  for (int device = 0; device < TY_MAX_GPUS; device++)
    if (handles[device].handle && gpu_enter(device) == TY_OK) destroy(&handles[device]);
}

static void watch_thread_exits(void) { pthread_key_create(&thread_exit, destroy_all); }

static ty_status make_handles(const gpu_solver_session *session, gpu_solver_handles *own) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  cusolverDnHandle_t handle;
  TY_TRY(gpu_load_library(&library));
  TY_TRY(gpu_solver_check(session, gpu_solver.cusolverDnCreate(&handle)));
  own->handle = handle;
  cusolverStatus_t status = gpu_solver.cusolverDnCreateSyevjInfo(&own->eigh_settings);
  if (status == CUSOLVER_STATUS_SUCCESS) status = gpu_solver.cusolverDnCreateGesvdjInfo(&own->svd_settings);
  if (status != CUSOLVER_STATUS_SUCCESS) destroy(own);
  pthread_once(&once, watch_thread_exits);
  pthread_setspecific(thread_exit, handles);
  return gpu_solver_check(session, status);
}

ty_status gpu_solver_begin(gpu_solver_session *session) {
  if (session->own.handle) return TY_OK;
  gpu_solver_handles *own = &handles[session->queue->device];
  TY_TRY(ty_scratch(sizeof *session->unread_info, &session->unread_info));
  TY_TRY(gpu_enter(session->queue->device));
  if (!own->handle) TY_TRY(make_handles(session, own));
  session->own = *own;
  return gpu_solver_check(session, gpu_solver.cusolverDnSetStream(own->handle, session->queue->native));
}

ty_status gpu_solver_begin_blas(gpu_solver_session *session, int64_t useful_bytes) {
  return session->blas.handle ? TY_OK : gpu_blas_begin(session->queue, useful_bytes, &session->blas);
}

ty_status gpu_solver_reserve(gpu_solver_session *session) {
  if (session->room < 0) return TY_REFUSE("the matrix is too large for cuSOLVER");
  int64_t bytes = ty_max(session->room, 1) * ty_size_of(session->dtype);
  if (bytes <= session->work_bytes) return TY_OK;
  session->work_bytes = bytes;
  return ty_scratch(bytes, &session->work);
}

ty_status gpu_solver_copy(const gpu_solver_session *session, void *to, const void *from, int64_t bytes) {
  return gpu_check(cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, session->queue->native), "copy memory");
}

ty_status gpu_solver_read(const gpu_solver_session *session, void *to, const void *from, int64_t bytes) {
  TY_TRY(gpu_solver_copy(session, to, from, bytes));
  return gpu_check(cudaStreamSynchronize(session->queue->native), "wait for the GPU");
}

ty_status gpu_give_right_vectors(const gpu_solver_session *session, const ty_factor_plan *plan, char *v) {
  int64_t size = ty_size_of(plan->dtype), n = plan->n;
  ty_plan_operand to = {plan->right, 0, plan->dtype, {size, size * n, size * n * n}};
  ty_plan_operand from = {v, 0, plan->dtype, {size * n, size, size * n * n}};
  ty_walk walk = {plan->batches * n * n, 3, 2, {n, n, plan->batches}, {to, from}};
  if (ty_is_complex(plan->dtype))
    return gpu_complex_map(session->queue, &(ty_complex_map_plan){TY_OP_conj, plan->dtype, .walk = walk});
  return gpu_map(session->queue, &(ty_map_plan){TY_OP_copy, plan->dtype, "svd", walk});
}
