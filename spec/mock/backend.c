/* The mock's entry points. Addresses are checked when work is queued, and again when it runs. */
#include "mock.h"

#include <stdlib.h>
#include <string.h>

/* ---- Copies ---- */

typedef struct {
  ty_place to, from; /* with no `from.data`, the source is `staged` */
  size_t bytes;
  char staged[];
} transfer;

static ty_status reach_place(ty_place *place, size_t bytes, bool pinned_only) {
  bool pageable = place->device == TY_HOST && !pinned_only;
  return pageable ? TY_OK : mock_reach(place->device, &place->data, (int64_t)bytes);
}

static ty_status reach_transfer(transfer *job) {
  TY_TRY(reach_place(&job->to, job->bytes, false));
  return reach_place(&job->from, job->bytes, true);
}

static ty_status run_transfer(int device, void *payload) {
  (void)device;
  transfer *job = payload;
  TY_TRY(reach_transfer(job));
  memmove(job->to.data, job->from.data ? job->from.data : job->staged, job->bytes);
  return TY_OK;
}

static ty_status queue_copy(const ty_queue *queue, ty_place to, ty_place from, size_t bytes) {
  bool stages = from.device == TY_HOST && !mock_is_pinned(from.data);
  transfer header = {to, {stages ? NULL : from.data, from.device}, bytes}, trial = header;
  TY_TRY(reach_transfer(&trial));
  size_t size = sizeof header + (stages ? bytes : 0);
  transfer *job = malloc(size);
  if (!job) return TY_NO_HOST_MEMORY();
  *job = header;
  if (stages) memcpy(job->staged, from.data, bytes);
  ty_status status = mock_enqueue(queue, run_transfer, job, size);
  free(job);
  return status;
}

/* ---- The rest ---- */

static ty_status device_count(int *count) {
  *count = MOCK_DEVICES;
  return TY_OK;
}

static ty_status properties(int device, ty_gpu_properties *result) {
  (void)device;
  *result = (ty_gpu_properties){"Tycho mock GPU", MOCK_DEVICE_BYTES, .major = 1, .minor = 0, .multiprocessors = 1};
  return TY_OK;
}

static ty_status blas_handle(const ty_queue *queue, void **handle) {
  (void)queue;
  *handle = NULL;
  return TY_OK;
}

static ty_status kernel_compile(int device, const char *source, const char *name, const ty_kernel **kernel) {
  (void)device, (void)source, (void)name, (void)kernel;
  return TY_FAIL(TY_DEVICE_ERROR, "the mock GPU cannot run CUDA C: kernels need a real card");
}

static void load_kernels(int device, const ty_graph_steps *steps) { (void)device, (void)steps; }

/* With no kernel to be had, nothing reaches kernel_launch. */
#define X(name) .name = mock_queue_##name,
const ty_gpu_backend ty_cuda_backend = {
    .version = TY_VERSION,
    .compute = {.supports = mock_supports, TY_PLANS(X)},
    .device_count = device_count,
    .properties = properties,
    .memory_source = mock_memory_source,
    .queue_new = mock_queue_new,
    .event_new = mock_event_new,
    .event_free = mock_event_free,
    .record = mock_record,
    .queue_waits = mock_queue_waits,
    .host_waits = mock_host_waits,
    .is_done = mock_is_done,
    .elapsed_ms = mock_elapsed_ms,
    .has_fault = mock_has_fault,
    .take_fault = mock_take_fault,
    .copy = queue_copy,
    .blas_handle = blas_handle,
    .kernel_compile = kernel_compile,
    .load_kernels = load_kernels,
    .graph_new = mock_graph_new,
    .graph_renew = mock_graph_renew,
    .graph_launch = mock_graph_launch,
    .graph_free = mock_graph_free,
};
#undef X
