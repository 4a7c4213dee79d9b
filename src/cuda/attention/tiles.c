/* Launches attend_tiles.cu and gradient_tiles.cu. */
#include "cuda/attention/attention.h"

enum { STEP = 16, LONGEST_ROW_BYTES = 512 };

bool gpu_tiles_suit(int device, const ty_attend_plan *plan) {
  return ty_math_dtype(plan->dtype) == TY_FLOAT32 &&
         gpu_head_dim_of(plan) * ty_size_of(plan->dtype) <= LONGEST_ROW_BYTES && gpu_has_tensor_cores(device);
}

/* The longer the rows, the fewer fit in registers and shared memory. */
static gpu_key key_for(int device, gpu_kernel_id kernel, const ty_attend_plan *plan,
                       const ty_attend_gradient_plan *backward) {
  gpu_key key = gpu_attention_key(kernel, plan);
  int64_t head_dim = gpu_head_dim_of(plan);
  head_dim = ty_round_up(head_dim, head_dim > GPU_MOST_GRADIENT_COLUMNS ? 2 * STEP : STEP);
  int64_t row_bytes = head_dim * ty_size_of(plan->dtype), bytes;
  key.steps = (uint8_t)(head_dim / STEP);
  key.ragged = !gpu_has_whole_words(plan, backward);
  key.tile = head_dim <= 64 && (!backward || row_bytes <= 128) ? 64 : row_bytes <= 256 || !backward ? 32 : 16;
  key.warps = !backward && row_bytes <= 256 && ty_is_half(plan->dtype) ? 8 : 4;
  for (;; key.warps /= 2) {
    int64_t own_rows = (int64_t)key.warps * GPU_WARP_ROWS * (backward ? 2 : 1), passing_rows = 4 * (int64_t)key.tile;
    bytes =
        (own_rows + passing_rows) * (row_bytes + GPU_WORD) + (backward ? 2 * sizeof(gpu_query_terms) * key.tile : 0);
    if (bytes <= gpu_most_shared_bytes(device) || key.warps == 1) break;
  }
  key.shared_kib = (uint8_t)ty_ceil_div(bytes, 1024);
  return key;
}

static int64_t blocks_for(const ty_attend_plan *plan, gpu_key key, int64_t rows) {
  return ty_attention_batches(plan) * ty_ceil_div(rows, (int64_t)key.warps * GPU_WARP_ROWS);
}

ty_status gpu_attend_in_tiles(const ty_queue *queue, const ty_attend_plan *plan) {
  gpu_key key = key_for(queue->device, GPU_KERNEL_attend_in_tiles, plan, NULL);
  gpu_attention job;
  TY_TRY(gpu_attention_job(queue->device, plan, &job));
  return gpu_launch(queue, key, blocks_for(plan, key, plan->queries), &job);
}

ty_status gpu_attend_back_in_tiles(const ty_queue *queue, const ty_attend_gradient_plan *plan,
                                   gpu_attention_gradient *job) {
  const ty_attend_plan *forward = &plan->forward;
  gpu_key key = key_for(queue->device, GPU_KERNEL_attend_back_to_queries, forward, plan);
  TY_TRY(ty_scratch(ty_attention_batches(forward) * forward->queries * (int64_t)sizeof *job->terms, &job->terms));
  TY_TRY(gpu_launch(queue, key, blocks_for(forward, key, forward->queries), job));
  key.kernel = GPU_KERNEL_attend_back_to_keys;
  TY_TRY(gpu_launch(queue, key, blocks_for(forward, key, forward->keys), job));
  if (key.steps * STEP <= GPU_MOST_GRADIENT_COLUMNS) return TY_OK;
  job->first_column = key.steps * STEP / 2;
  return gpu_launch(queue, key, blocks_for(forward, key, forward->keys), job);
}
