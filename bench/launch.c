/* Prints the seconds that the driver takes for one launch of an empty kernel: the limit for the smallest operations. */
#include "cuda/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCHES = 21, LAUNCHES = 4096 };

static void need(ty_status status) {
  if (status == TY_OK) return;
  fprintf(stderr, "%s\n", ty_error_message());
  exit(EXIT_FAILURE);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_batch(const ty_queue *queue, CUfunction kernel) {
  double start = seconds();
  for (int i = 0; i < LAUNCHES; i++)
    need(gpu_check(gpu_driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, queue->native, NULL, NULL), "launch"));
  need(ty_cuda_backend.host_waits(queue, NULL));
  return seconds() - start;
}

int main(void) {
  int count;
  ty_queue queue = {0};
  CUmodule module;
  CUfunction kernel;
  need(ty_cuda_backend.device_count(&count));
  need(ty_cuda_backend.queue_new(&queue));
  need(gpu_load(queue.device, (gpu_program){"extern \"C\" __global__ void empty() {}", "empty"}, &module, &kernel));
  for (int batch = 0; batch < BATCHES; batch++) printf("%g\n", time_batch(&queue, kernel) / LAUNCHES);
  return EXIT_SUCCESS;
}
