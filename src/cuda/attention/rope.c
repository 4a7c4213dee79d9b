/* Launches rope.cu. */
#include "cuda/attention/rope_job.h"
#include "cuda/kernel.h"

enum { WIDTH = 4, HEADS_IN_THREAD = 4, WARPS = 4 };

static uint64_t all_offsets(const ty_head_rows *rows, int size) {
  return (uintptr_t)rows->data / (unsigned)size | (uint64_t)(rows->batch_step | rows->head_step | rows->token_step);
}

static int width_for(const ty_rope_plan *plan) {
  int size = ty_size_of(plan->dtype);
  uint64_t offsets = (uint64_t)(plan->head_dim | plan->pairs);
  for (const ty_rope_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
    offsets |= all_offsets(&part->from, size) | all_offsets(&part->to, size);
  return offsets % WIDTH == 0 ? (int)ty_min(WIDTH, GPU_WORD / size) : 1;
}

ty_status gpu_rope(const ty_queue *queue, const ty_rope_plan *plan) {
  gpu_key key = gpu_key_of(GPU_KERNEL_rope, plan->interleaved, plan->dtype);
  key.width = (uint8_t)width_for(plan), key.steps = HEADS_IN_THREAD, key.warps = WARPS;
  int64_t slots = ty_ceil_div(plan->head_dim, 2 * (int64_t)key.width), warps = 0;
  gpu_rope_job job = {*plan, gpu_divisor_of(plan->tokens), .slots = gpu_divisor_of(slots)};
  for (int i = 0; i < TY_ROPE_PARTS; i++) { /* those that are not there have no heads */
    job.first_warps[i] = warps;
    warps += ty_ceil_div(ty_ceil_div(plan->parts[i].heads, key.steps) * slots, GPU_WARP);
  }
  job.warps = gpu_divisor_of(warps);
  if (!plan->frequencies && plan->pairs > 0) job.log2_ratio = -log2(plan->base) / (double)plan->pairs;
  job.ratio = exp2(job.log2_ratio), job.has_float32_frequencies = plan->frequency_dtype == TY_FLOAT32;
  if (plan->blame) TY_TRY(gpu_fault_sink_of(queue->device, &job.fault));
  return gpu_launch(queue, key, ty_ceil_div(plan->batches * plan->tokens, WARPS) * warps, &job);
}
