/* A trap would cost the process its GPU, so a kernel that meets a bad position or a zero divisor carries on, and
 * leaves word in pinned memory. Each thread has a record of its own, and can look at it without calling CUDA. */
#include "cuda/runtime.h"

#include <pthread.h>

static _Thread_local struct {
  ty_fault *record;
  uint32_t devices; /* a bit for each whose kernels know it */
} own;

_Static_assert(TY_MAX_GPUS <= 32, "a bit for each GPU");

static pthread_key_t thread_exit;

static void free_record(void *record) {
  for (int device = 0; device < TY_MAX_GPUS; device++)
    if ((own.devices >> device & 1) && gpu_enter(device) == TY_OK) gpu_ignore(cudaDeviceSynchronize());
  gpu_ignore(cudaFreeHost(record));
  own.record = NULL;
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

ty_status gpu_fault_record(int device, ty_fault **record) {
  if (!own.record) TY_TRY(make_record(device));
  own.devices |= 1U << device;
  *record = own.record;
  return TY_OK;
}

/* The kind is negative while a kernel fills in the rest. */
bool gpu_take_fault(ty_fault *fault) {
  if (!own.record || __atomic_load_n(&own.record->kind, __ATOMIC_ACQUIRE) <= TY_FAULT_NONE) return false;
  *fault = *own.record;
  __atomic_store_n(&own.record->kind, TY_FAULT_NONE, __ATOMIC_RELEASE);
  return true;
}
