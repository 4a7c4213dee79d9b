/* The CUDA backend's entry points, with those that are a single call: queues, events and copies. */
#include "cuda/runtime.h"

#include <stdio.h>

static ty_status properties(int device, ty_gpu_properties *result) {
  struct cudaDeviceProp card;
  TY_TRY(gpu_check(cudaGetDeviceProperties(&card, device), "ask for the GPU's properties"));
  *result = (ty_gpu_properties){"", card.totalGlobalMem, card.major, card.minor, card.multiProcessorCount};
  snprintf(result->name, sizeof result->name, "%s", card.name);
  return TY_OK;
}

/* Not tied to the default stream, so other code in the process does not hold it up. */
static ty_status queue_new(ty_queue *queue) {
  TY_TRY(gpu_enter(queue->device));
  return gpu_check(cudaStreamCreateWithFlags((cudaStream_t *)&queue->native, cudaStreamNonBlocking), "make a stream");
}

static ty_status event_new(int device, bool timed, void **event) {
  TY_TRY(gpu_enter(device));
  return gpu_check(cudaEventCreateWithFlags((cudaEvent_t *)event, timed ? cudaEventDefault : cudaEventDisableTiming),
                   "make an event");
}

static void event_free(void *event) { gpu_ignore(cudaEventDestroy(event)); }

static ty_status record(const ty_queue *queue, void *event) {
  TY_TRY(gpu_enter(queue->device));
  return gpu_check(cudaEventRecord(event, queue->native), "record an event");
}

static ty_status queue_waits(const ty_queue *queue, void *event) {
  TY_TRY(gpu_enter(queue->device));
  return gpu_check(cudaStreamWaitEvent(queue->native, event, 0), "make a stream wait");
}

static ty_status host_waits(const ty_queue *queue, void *event) {
  TY_TRY(gpu_enter(queue->device));
  return gpu_check(event ? cudaEventSynchronize(event) : cudaStreamSynchronize(queue->native), "wait for the GPU");
}

static ty_status is_done(const ty_queue *queue, void *event, bool *done) {
  TY_TRY(gpu_enter(queue->device));
  cudaError_t state = event ? cudaEventQuery(event) : cudaStreamQuery(queue->native);
  *done = state == cudaSuccess;
  gpu_ignore(state);
  return state == cudaErrorNotReady ? TY_OK : gpu_check(state, "ask how far the GPU is");
}

static ty_status elapsed_ms(void *earlier, void *later, double *milliseconds) {
  float elapsed;
  TY_TRY(gpu_check(cudaEventElapsedTime(&elapsed, earlier, later), "time the events"));
  *milliseconds = elapsed;
  return TY_OK;
}

static ty_status copy(const ty_queue *queue, ty_place to, ty_place from, size_t bytes) {
  TY_TRY(gpu_enter(queue->device));
  bool between_gpus = to.device != from.device && to.device != TY_HOST && from.device != TY_HOST;
  return gpu_check(between_gpus ? cudaMemcpyPeerAsync(to.data, to.device, from.data, from.device, bytes, queue->native)
                                : cudaMemcpyAsync(to.data, from.data, bytes, cudaMemcpyDefault, queue->native),
                   "copy memory");
}

/* These are weak, so that a plan's launcher can define one. */
#define X(name)                                                                                                        \
  __attribute__((weak)) bool gpu_supports_##name(int device, const ty_##name##_plan *plan) {                           \
    return (void)device, (void)plan, true;                                                                             \
  }
TY_PLANS(X)
#undef X

static bool supports(ty_device device, ty_plan_kind kind, const void *plan) {
#define X(name)                                                                                                        \
  if (kind == TY_PLAN_##name) return gpu_supports_##name(device.index, plan);
  TY_PLANS(X)
#undef X
  return false;
}

#define X(name) .name = gpu_##name,
const ty_gpu_backend ty_cuda_backend = {
    .version = TY_VERSION,
    .compute = {.supports = supports, TY_PLANS(X)},
    .device_count = gpu_device_count,
    .properties = properties,
    .memory_source = gpu_memory_source,
    .queue_new = queue_new,
    .event_new = event_new,
    .event_free = event_free,
    .record = record,
    .queue_waits = queue_waits,
    .host_waits = host_waits,
    .is_done = is_done,
    .elapsed_ms = elapsed_ms,
    .has_fault = gpu_has_fault,
    .take_fault = gpu_take_fault,
    .copy = copy,
    .blas_handle = gpu_blas_handle,
    .kernel_compile = gpu_compile_users,
    .kernel_launch = gpu_launch_users,
    .load_kernels = gpu_load_kernels,
    .graph_new = gpu_graph_new,
    .graph_renew = gpu_graph_renew,
    .graph_launch = gpu_graph_launch,
    .graph_free = gpu_graph_free,
};
#undef X
