/* Where Tycho's own kernels are queued. */
#include "cuda/runtime.h"

ty_status gpu_queue_kernel(const ty_queue *queue, CUfunction function, unsigned blocks, unsigned threads,
                           void **parameters) {
  return gpu_check(gpu_driver.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, queue->native, parameters, NULL),
                   "launch a kernel");
}
