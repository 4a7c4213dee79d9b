/* After a trap the process could not use its GPU again. So a kernel that meets a bad position or a zero divisor carries
 * on, and writes a record in pinned memory. Each thread has its own record, and can read it without calling CUDA. */
#include "cuda/runtime.h"

#include <pthread.h>

static _Thread_local struct {
  ty_fault *record;
  gpu_fault_sink *sinks[TY_MAX_GPUS];
  int sink_count;
} own;

static pthread_key_t thread_exit;

static void free_record(void *record) {
  for (int device = 0; device < TY_MAX_GPUS; device++) {
    if (!own.sinks[device] || gpu_enter(device) != TY_OK) continue;
    gpu_ignore(cudaDeviceSynchronize());
    gpu_ignore(cudaFree(own.sinks[device]));
  }
  gpu_ignore(cudaFreeHost(record));
  memset(&own, 0, sizeof own);
}

static void watch_thread_exits(void) { pthread_key_create(&thread_exit, free_record); }

static ty_status make_record(int device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  void *record;
  TY_TRY(gpu_enter(device));
  TY_TRY(gpu_check(cudaHostAlloc(&record, sizeof(ty_fault), cudaHostAllocPortable | cudaHostAllocMapped),
                   "get pinned memory"));
  own.record = memset(record, 0, sizeof(ty_fault));
  pthread_once(&once, watch_thread_exits);
  pthread_setspecific(thread_exit, record);
  return TY_OK;
}

static ty_status reset_sink(gpu_fault_sink *sink) {
  gpu_fault_sink quiet = {0, own.record};
  TY_TRY(gpu_check(cudaMemcpyAsync(sink, &quiet, sizeof quiet, cudaMemcpyHostToDevice, cudaStreamPerThread), "copy"));
  return gpu_check(cudaStreamSynchronize(cudaStreamPerThread), "copy");
}

static ty_status make_sink(int device) {
  void *sink;
  if (!own.record) TY_TRY(make_record(device));
  TY_TRY(gpu_enter(device));
  TY_TRY(gpu_check(cudaMalloc(&sink, sizeof(gpu_fault_sink)), "get memory"));
  ty_status status = reset_sink(sink);
  if (status != TY_OK) {
    gpu_ignore(cudaFree(sink));
    return status;
  }
  own.sinks[device] = sink;
  own.sink_count++;
  return TY_OK;
}

ty_status gpu_fault_sink_of(int device, gpu_fault_sink **sink) {
  if (!own.sinks[device]) TY_TRY(make_sink(device));
  *sink = own.sinks[device];
  return TY_OK;
}

/* Another GPU cannot raise this one's alarm, so a thread that uses several reads the record itself. */
ty_status gpu_fault_alarm(int device, const ty_int64 **alarm) {
  gpu_fault_sink *sink;
  TY_TRY(gpu_fault_sink_of(device, &sink));
  *alarm = own.sink_count == 1 ? &sink->alarm : &own.record->kind;
  return TY_OK;
}

/* The kind is negative while a kernel fills in the rest. */
bool gpu_has_fault(void) { return own.record && __atomic_load_n(&own.record->kind, __ATOMIC_ACQUIRE) > TY_FAULT_NONE; }

ty_status gpu_take_fault(ty_fault *fault) {
  for (int device = 0; device < TY_MAX_GPUS; device++) {
    if (!own.sinks[device]) continue;
    TY_TRY(gpu_enter(device));
    TY_TRY(reset_sink(own.sinks[device]));
  }
  *fault = *own.record;
  __atomic_store_n(&own.record->kind, TY_FAULT_NONE, __ATOMIC_RELEASE);
  return TY_OK;
}
