#include "cuda/kernel.h"

ty_status gpu_attention_dropout(const ty_queue *queue, const ty_attention_dropout_plan *plan) {
  return gpu_launch(queue, gpu_key_of(GPU_KERNEL_mark_kept_scores, 0, TY_FLOAT32),
                    ty_ceil_div(plan->batches * plan->queries * plan->keys, GPU_THREADS), plan);
}
