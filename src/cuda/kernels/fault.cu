/* Records a fault. The record is in host memory, which is slow to reach, so only one thread of a warp writes it. The
 * kind is written last, as it tells the host that the rest is there. */
static __device__ __noinline__ void report(gpu_fault_sink *sink, const char *blame, int kind, ty_int64 value,
                                           ty_int64 bound) {
  if (threadIdx.x % GPU_WARP != __ffs(__activemask()) - 1) return;
  volatile ty_fault *record = sink->record;
  sink->alarm = 1;
  if (record->kind != TY_FAULT_NONE) return;
  if (atomicCAS((ty_uint64 *)&record->kind, (ty_uint64)TY_FAULT_NONE, ~0ULL) != TY_FAULT_NONE) return;
  record->value = value;
  record->bound = bound;
  record->operation = blame;
  __threadfence_system();
  record->kind = kind;
}
