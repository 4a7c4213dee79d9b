/* Convolution by cuDNN. Choosing a plan takes milliseconds, so each thread remembers those that it has made. */
#include "cuda/convolution/dnn.h"
#include "cuda/runtime.h"

#include <pthread.h>
#include <stdlib.h>

enum { REMEMBERED_SHAPES = 1024 };
/* A workspace may take this much, and a few times the bytes of the images. */
enum { SPARE_WORKSPACE = 256 << 20, WORKSPACE_FACTOR = 4 };

struct gpu_dnn gpu_dnn;
#define X(result, symbol, parameters) #symbol,
static gpu_library library = {"cudnn", DNN_MAJOR, (const char *[]){DNN_FUNCTIONS(X) NULL}, &gpu_dnn};
#undef X

typedef struct {
  gpu_dnn_problem problem;
  gpu_dnn_plan plan;
} choice;

/* What a thread has for one GPU. */
typedef struct {
  void *handle;
  int64_t choices_made;
  choice choices[REMEMBERED_SHAPES];
} session;

static _Thread_local session *sessions[TY_MAX_GPUS];
static pthread_key_t thread_exit;

static ty_status check(const ty_queue *queue, int status) {
  if (status == DNN_SUCCESS) return TY_OK;
  cudaError_t state = cudaStreamQuery(queue->native); /* the GPU may be lost */
  if (state != cudaErrorNotReady) TY_TRY(gpu_check(state, "use cuDNN"));
  if (status == DNN_NO_HOST_MEMORY || status == DNN_NO_DEVICE_MEMORY)
    return TY_FAIL(TY_OUT_OF_MEMORY, "out of memory in cuDNN");
  return TY_FAIL(TY_DEVICE_ERROR, "cuDNN failed: %s", gpu_dnn.cudnnGetErrorString(status));
}

/* ---- Sessions ---- */

static void close_session(session *own) {
  for (int i = 0; i < REMEMBERED_SHAPES; i++) gpu_dnn_free_plan(&own->choices[i].plan);
  gpu_dnn.cudnnDestroy(own->handle);
  free(own);
}

static void close_sessions(void *unused) {
  (void)unused;
  for (int device = 0; device < TY_MAX_GPUS; device++) {
    if (sessions[device] && gpu_enter(device) == TY_OK) close_session(sessions[device]);
    sessions[device] = NULL;
  }
}

static void watch_thread_exits(void) { pthread_key_create(&thread_exit, close_sessions); }

/* cuDNN opens cuBLAS by name, and ends the process if it finds none, so that is loaded first. */
static ty_status open_session(const ty_queue *queue) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  void *blas;
  TY_TRY(gpu_blas_handle(queue, &blas));
  if (gpu_load_library(&library) != TY_OK)
    return TY_FAIL(TY_DEVICE_ERROR, "a GPU needs cuDNN %d for this, in %s or on LD_LIBRARY_PATH: %s", DNN_MAJOR,
                   gpu_toolkit_folder(), ty_error_message());
  session *own = calloc(1, sizeof *own);
  if (!own) return TY_NO_HOST_MEMORY();
  ty_status status = check(queue, gpu_dnn.cudnnCreate(&own->handle));
  if (status != TY_OK) return free(own), status;
  sessions[queue->device] = own;
  pthread_once(&once, watch_thread_exits);
  pthread_setspecific(thread_exit, sessions);
  return TY_OK;
}

/* ---- Convolving ---- */

static int64_t largest_images(const ty_convolve_plan *plan) {
  const ty_convolution *c = &plan->convolution;
  return plan->images * ty_max((int64_t)c->channels * c->down.input * c->across.input,
                               (int64_t)c->filters * c->down.output * c->across.output);
}

static ty_status choose_plan(const ty_queue *queue, session *own, const ty_convolve_plan *plan,
                             const gpu_dnn_plan **chosen) {
  gpu_dnn_problem problem = {plan->convolution, (int)plan->images, ty_tf32_allowed()};
  for (int64_t i = 0; i < ty_min(own->choices_made, REMEMBERED_SHAPES); i++) {
    *chosen = &own->choices[i].plan;
    if (memcmp(&own->choices[i].problem, &problem, sizeof problem) == 0) return TY_OK;
  }
  int64_t limit = SPARE_WORKSPACE + largest_images(plan) * ty_size_of(plan->convolution.dtype) * WORKSPACE_FACTOR;
  gpu_dnn_plan made = {NULL};
  TY_TRY(check(queue, gpu_dnn_make_plan(own->handle, &problem, limit, &made)));
  choice *oldest = &own->choices[own->choices_made++ % REMEMBERED_SHAPES];
  gpu_dnn_free_plan(&oldest->plan);
  *oldest = (choice){problem, made};
  *chosen = &oldest->plan;
  return TY_OK;
}

ty_status gpu_convolve_by_dnn(const ty_queue *queue, const ty_convolve_plan *plan) {
  if (largest_images(plan) > INT32_MAX)
    return TY_REFUSE("cuDNN takes at most %d elements of input or output: split the batch", INT32_MAX);
  if (gpu_is_rehearsing()) return TY_OK;
  TY_TRY(gpu_enter(queue->device));
  if (!sessions[queue->device]) TY_TRY(open_session(queue));
  session *own = sessions[queue->device];
  const gpu_dnn_plan *chosen;
  void *workspace = NULL;
  TY_TRY(check(queue, gpu_dnn.cudnnSetStream(own->handle, queue->native)));
  TY_TRY(choose_plan(queue, own, plan, &chosen));
  if (chosen->workspace_bytes > 0) TY_TRY(ty_scratch(chosen->workspace_bytes, &workspace));
  return check(queue, gpu_dnn_run_plan(own->handle, chosen, plan->arrays, workspace));
}
