/* Convolution by cuDNN. Algorithms are taken in a fixed order and never timed, so every run gives the same bits. Those
 * that transform their operands (FFT, Winograd) are left out, as they lose precision and spread a NaN. */
#include "cuda/convolution/dnn.h"
#include "cuda/runtime.h"

#include <pthread.h>
#include <stdlib.h>

enum { REMEMBERED_SHAPES = 256, NO_ALGORITHM = -1 };
/* A workspace may take this much, and a few times the bytes of the images. */
enum { SPARE_WORKSPACE = 256 << 20, WORKSPACE_FACTOR = 4 };

static dnn_functions dnn;
#define X(result, symbol, parameters) #symbol,
static gpu_library library = {"cudnn", DNN_MAJOR, (const char *[]){DNN_FUNCTIONS(X) NULL}, &dnn};
#undef X

/* Algorithm 1 of each is repeatable. The gradients' others add atomically, and are for shapes that it refuses. */
static const struct {
  ty_conv_array first, second;
  __typeof__(dnn.cudnnGetConvolutionForwardWorkspaceSize) *measure;
  __typeof__(dnn.cudnnConvolutionForward) *run;
  int algorithms[4];
} products[TY_CONV_ARRAYS] = {
    [TY_CONV_OUTPUT] = {TY_CONV_INPUT,
                        TY_CONV_WEIGHT,
                        &dnn.cudnnGetConvolutionForwardWorkspaceSize,
                        &dnn.cudnnConvolutionForward,
                        {1, 0, NO_ALGORITHM}},
    [TY_CONV_INPUT] = {TY_CONV_WEIGHT,
                       TY_CONV_OUTPUT,
                       &dnn.cudnnGetConvolutionBackwardDataWorkspaceSize,
                       &dnn.cudnnConvolutionBackwardData,
                       {1, 0, NO_ALGORITHM}},
    [TY_CONV_WEIGHT] = {TY_CONV_INPUT,
                        TY_CONV_OUTPUT,
                        &dnn.cudnnGetConvolutionBackwardFilterWorkspaceSize,
                        &dnn.cudnnConvolutionBackwardFilter,
                        {1, 3, 0, NO_ALGORITHM}},
};

/* Compared as bytes. */
typedef struct {
  ty_convolution convolution;
  int images, math;
} problem;

typedef struct {
  problem of;
  int algorithm;
  size_t workspace_bytes;
} choice;

/* What a thread has for one GPU. The descriptors are set anew for each call. */
typedef struct {
  void *handle, *arrays[TY_CONV_ARRAYS], *convolution;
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
  return TY_FAIL(TY_DEVICE_ERROR, "cuDNN failed: %s", dnn.cudnnGetErrorString(status));
}

/* ---- Sessions ---- */

static void close_session(session *own) {
  if (own->convolution) dnn.cudnnDestroyConvolutionDescriptor(own->convolution);
  for (int i = 0; i < TY_CONV_ARRAYS && own->arrays[i]; i++)
    (i == TY_CONV_WEIGHT ? dnn.cudnnDestroyFilterDescriptor : dnn.cudnnDestroyTensorDescriptor)(own->arrays[i]);
  if (own->handle) dnn.cudnnDestroy(own->handle);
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

static ty_status make_handles(const ty_queue *queue, session *own) {
  void *handle;
  TY_TRY(check(queue, dnn.cudnnCreate(&handle)));
  own->handle = handle;
  for (int i = 0; i < TY_CONV_ARRAYS; i++)
    TY_TRY(check(queue, (i == TY_CONV_WEIGHT ? dnn.cudnnCreateFilterDescriptor
                                             : dnn.cudnnCreateTensorDescriptor)(&own->arrays[i])));
  return check(queue, dnn.cudnnCreateConvolutionDescriptor(&own->convolution));
}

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
  ty_status status = make_handles(queue, own);
  if (status != TY_OK) return close_session(own), status;
  sessions[queue->device] = own;
  pthread_once(&once, watch_thread_exits);
  pthread_setspecific(thread_exit, sessions);
  return TY_OK;
}

/* ---- Convolving ---- */

static int type_of(ty_dtype dtype) {
  return dtype == TY_FLOAT32   ? DNN_FLOAT
         : dtype == TY_FLOAT64 ? DNN_DOUBLE
         : dtype == TY_FLOAT16 ? DNN_HALF
                               : DNN_BFLOAT16;
}

static int math_for(ty_dtype dtype) {
  if (ty_is_half(dtype)) return DNN_TENSOR_OP_MATH;
  return dtype == TY_FLOAT32 && !ty_tf32_allowed() ? DNN_FMA_MATH : DNN_DEFAULT_MATH;
}

static ty_status describe(const ty_queue *queue, const session *own, const problem *given) {
  const ty_convolution *c = &given->convolution;
  ty_slide down = c->down, across = c->across;
  int type = type_of(c->dtype);
  TY_TRY(check(queue, dnn.cudnnSetStream(own->handle, queue->native)));
  TY_TRY(check(queue, dnn.cudnnSetTensor4dDescriptor(own->arrays[TY_CONV_INPUT], DNN_NCHW, type, given->images,
                                                     c->channels, down.input, across.input)));
  TY_TRY(check(queue, dnn.cudnnSetTensor4dDescriptor(own->arrays[TY_CONV_OUTPUT], DNN_NCHW, type, given->images,
                                                     c->filters, down.output, across.output)));
  TY_TRY(check(queue, dnn.cudnnSetFilter4dDescriptor(own->arrays[TY_CONV_WEIGHT], type, DNN_NCHW, c->filters,
                                                     c->channels / c->groups, down.size, across.size)));
  TY_TRY(check(queue, dnn.cudnnSetConvolution2dDescriptor(own->convolution, down.padding, across.padding, down.stride,
                                                          across.stride, down.dilation, across.dilation,
                                                          DNN_CROSS_CORRELATION, type_of(ty_math_dtype(c->dtype)))));
  TY_TRY(check(queue, dnn.cudnnSetConvolutionGroupCount(own->convolution, c->groups)));
  return check(queue, dnn.cudnnSetConvolutionMathType(own->convolution, given->math));
}

static int64_t largest_images(const ty_convolve_plan *plan) {
  const ty_convolution *c = &plan->convolution;
  return plan->images * ty_max((int64_t)c->channels * c->down.input * c->across.input,
                               (int64_t)c->filters * c->down.output * c->across.output);
}

/* `status` is cuDNN's. */
static ty_status run(const session *own, const ty_convolve_plan *plan, const choice *chosen, int *status) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  ty_conv_array written = plan->convolution.written, first = products[written].first, second = products[written].second;
  bool is_double = plan->convolution.dtype == TY_FLOAT64;
  const void *zero = is_double ? (const void *)doubles : floats,
             *one = is_double ? (const void *)&doubles[1] : &floats[1];
  void *workspace = NULL;
  if (chosen->workspace_bytes > 0) TY_TRY(ty_scratch((int64_t)chosen->workspace_bytes, &workspace));
  *status = (*products[written].run)(own->handle, one, own->arrays[first], plan->arrays[first], own->arrays[second],
                                     plan->arrays[second], own->convolution, chosen->algorithm, workspace,
                                     chosen->workspace_bytes, zero, own->arrays[written], plan->arrays[written]);
  return TY_OK;
}

/* Remembers the first algorithm that runs. */
static ty_status try_algorithms(session *own, const ty_convolve_plan *plan, const problem *given, int *status) {
  ty_conv_array written = plan->convolution.written, first = products[written].first, second = products[written].second;
  size_t limit =
      SPARE_WORKSPACE + (size_t)largest_images(plan) * ty_size_of(plan->convolution.dtype) * WORKSPACE_FACTOR;
  for (const int *algorithm = products[written].algorithms; *algorithm != NO_ALGORITHM; algorithm++) {
    choice trial = {*given, *algorithm};
    *status = (*products[written].measure)(own->handle, own->arrays[first], own->arrays[second], own->convolution,
                                           own->arrays[written], *algorithm, &trial.workspace_bytes);
    if (*status != DNN_SUCCESS || (trial.workspace_bytes > limit && algorithm[1] != NO_ALGORITHM)) continue;
    TY_TRY(run(own, plan, &trial, status));
    if (*status == DNN_SUCCESS) own->choices[own->choices_made++ % REMEMBERED_SHAPES] = trial;
    if (*status / DNN_STATUS_FAMILY != DNN_NOT_SUPPORTED / DNN_STATUS_FAMILY) break;
  }
  return TY_OK;
}

static const choice *remembered(const session *own, const problem *given) {
  for (int64_t i = 0; i < ty_min(own->choices_made, REMEMBERED_SHAPES); i++)
    if (memcmp(&own->choices[i].of, given, sizeof *given) == 0) return &own->choices[i];
  return NULL;
}

ty_status gpu_convolve(const ty_queue *queue, const ty_convolve_plan *plan) {
  if (largest_images(plan) > INT32_MAX)
    return TY_REFUSE("cuDNN takes at most %d elements of input or output: split the batch", INT32_MAX);
  TY_TRY(gpu_enter(queue->device));
  if (!sessions[queue->device]) TY_TRY(open_session(queue));
  session *own = sessions[queue->device];
  problem given = {plan->convolution, (int)plan->images, math_for(plan->convolution.dtype)};
  TY_TRY(describe(queue, own, &given));
  const choice *chosen = remembered(own, &given);
  int status = DNN_NOT_SUPPORTED;
  TY_TRY(chosen ? run(own, plan, chosen, &status) : try_algorithms(own, plan, &given, &status));
  return check(queue, status);
}
