/* Keeping one side of a diagonal: see triangle.cu. */
#include "cuda/arranging/triangle_job.h"
#include "cuda/kernel.h"

ty_status gpu_triangle(const ty_queue *queue, const ty_triangle_plan *plan) {
  int size = ty_size_of(plan->dtype);
  uint64_t starts = (uintptr_t)plan->data | (uintptr_t)plan->result | (uint64_t)(plan->columns * size);
  gpu_key key = gpu_key_of(GPU_KERNEL_keep_triangle, plan->keeps_upper, plan->dtype);
  key.width = (uint8_t)(starts % GPU_WORD == 0 ? GPU_WORD / size : 1);
  key.steps = 4;
  int64_t packs = plan->columns / key.width, count = plan->matrices * plan->rows * packs;
  gpu_cutting job = {plan->data,      plan->result,          count,
                     plan->first_cut, gpu_divisor_of(packs), gpu_divisor_of(plan->rows)};
  return gpu_launch(queue, key, ty_ceil_div(count, GPU_THREADS * key.steps), &job);
}
