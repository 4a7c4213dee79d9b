/* Each thread has two cuBLAS handles for a GPU: one for Tycho, and one to lend, whose settings a user may change. */
#include "cuda/cublas.h"

#include <pthread.h>

/* The upper bound is what NVIDIA advises for its largest cards. */
enum { LEAST_WORKSPACE = 1 << 20, MOST_WORKSPACE = 32 << 20 };
enum { OWN, LENT, HANDLE_KINDS };

struct gpu_blas gpu_blas;
static gpu_library library = {"cublas", CUBLAS_VER_MAJOR, (const char *[]){GPU_BLAS_FUNCTIONS(GPU_SYMBOL_OF) NULL},
                              &gpu_blas};

static _Thread_local cublasHandle_t handles[TY_MAX_GPUS][HANDLE_KINDS];
static pthread_key_t thread_exit;

ty_status gpu_blas_check(cudaStream_t stream, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return TY_OK;
  cudaError_t state = cudaStreamQuery(stream); /* cuBLAS does not tell a lost GPU from its own failures */
  if (state != cudaErrorNotReady) TY_TRY(gpu_check(state, "use cuBLAS"));
  /* CUDA is already running here, so a handle that cannot be initialised means a lack of memory. */
  if (status == CUBLAS_STATUS_ALLOC_FAILED || status == CUBLAS_STATUS_NOT_INITIALIZED)
    return TY_FAIL(TY_OUT_OF_MEMORY, "out of memory on the GPU, in cuBLAS");
  return TY_FAIL(TY_DEVICE_ERROR, "cuBLAS failed: %s", gpu_blas.cublasGetStatusString(status));
}

static void destroy_handles(void *unused) {
  (void)unused;
  for (int device = 0; device < TY_MAX_GPUS; device++) {
    for (cublasHandle_t *handle = handles[device]; handle < handles[device] + HANDLE_KINDS; handle++) {
      if (*handle && gpu_enter(device) == TY_OK) gpu_blas.cublasDestroy(*handle);
      *handle = NULL;
    }
  }
}

static void watch_thread_exits(void) { pthread_key_create(&thread_exit, destroy_handles); }

static ty_status make_handle(const ty_queue *queue, int kind) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  cublasHandle_t made;
  TY_TRY(gpu_load_library(&library));
  TY_TRY(gpu_blas_check(queue->native, gpu_blas.cublasCreate(&made)));
  /* Otherwise the partial sums of a long product of halves may be rounded to halves. */
  if (kind == OWN) gpu_blas.cublasSetMathMode(made, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  handles[queue->device][kind] = made;
  pthread_once(&once, watch_thread_exits);
  pthread_setspecific(thread_exit, handles);
  return TY_OK;
}

static ty_status handle_on(const ty_queue *queue, int kind, cublasHandle_t *handle) {
  TY_TRY(gpu_enter(queue->device));
  if (!handles[queue->device][kind]) TY_TRY(make_handle(queue, kind));
  *handle = handles[queue->device][kind];
  return gpu_blas_check(queue->native, gpu_blas.cublasSetStream(*handle, queue->native));
}

ty_status gpu_blas_handle(const ty_queue *queue, void **handle) {
  cublasHandle_t lent;
  TY_TRY(handle_on(queue, LENT, &lent));
  *handle = lent;
  return gpu_blas_check(queue->native, gpu_blas.cublasSetPointerMode(lent, CUBLAS_POINTER_MODE_HOST));
}

/* As scratch, a workspace is never shared by two streams and holds no memory between operations. It is set last,
 * since setting the stream resets it. */
ty_status gpu_blas_begin(const ty_queue *queue, int64_t useful_bytes, gpu_blas_session *session) {
  if (gpu_is_rehearsing()) return TY_REFUSE("cuBLAS has kernels of its own");
  int64_t bytes = (int64_t)1 << gpu_bits_for(ty_min(ty_max(useful_bytes, LEAST_WORKSPACE), MOST_WORKSPACE));
  session->device = queue->device;
  session->stream = queue->native;
  session->workspace_bytes = (size_t)bytes;
  TY_TRY(ty_scratch(bytes, &session->workspace));
  TY_TRY(handle_on(queue, OWN, &session->handle));
  return gpu_blas_check(session->stream,
                        gpu_blas.cublasSetWorkspace(session->handle, session->workspace, session->workspace_bytes));
}
