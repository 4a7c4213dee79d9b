/* Batch normalization: see batch_norm.cu. */
#include "cuda/kernel.h"
#include "cuda/normalization/batch_norm_job.h"

enum { ENOUGH_BLOCKS = 1024, SHORTEST_RUN = 2 * GPU_THREADS, CHANNEL_WIDTH = 4, SUMS_BYTES = 4 * sizeof(double) };

ty_status gpu_batch_norm(const ty_queue *queue, const ty_batch_norm_plan *plan) {
  const ty_channels *all = &plan->job;
  int size = ty_size_of(plan->dtype);
  uint64_t starts =
      ((uintptr_t)all->x | (uintptr_t)all->gradient | (uintptr_t)all->result) / size | (uint64_t)all->area;
  gpu_key key = gpu_key_of(GPU_KERNEL_sum_channels, all->gradient != NULL, plan->dtype);
  key.width = (uint8_t)gpu_alignment(starts, (int)ty_min(CHANNEL_WIDTH, GPU_WORD / size));
  key.lane_bits = (uint8_t)gpu_bits_for(GPU_THREADS);

  int64_t packs = all->area / key.width, wanted_runs = ty_min(ty_ceil_div(ENOUGH_BLOCKS, all->channels), GPU_THREADS);
  int64_t run_length = ty_ceil_div(all->images * packs, wanted_runs * SHORTEST_RUN) * SHORTEST_RUN;
  int64_t runs = ty_ceil_div(all->images * packs, run_length), blocks = all->channels * runs;
  gpu_channels job = {*all, NULL, run_length, gpu_divisor_of(runs), gpu_divisor_of(packs)};
  if (all->is_training) {
    TY_TRY(ty_scratch(blocks * SUMS_BYTES, &job.sums));
    TY_TRY(gpu_launch(queue, key, blocks, &job));
  }
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_map_channels, key), blocks, &job);
}
