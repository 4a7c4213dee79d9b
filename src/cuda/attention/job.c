/* From a plan of attention to what all its kernels take. */
#include "cuda/attention/attention.h"

ty_status gpu_attention_job(int device, const ty_attend_plan *plan, gpu_attention *job) {
  *job = (gpu_attention){plan->q,
                         plan->k,
                         plan->v,
                         plan->mask,
                         plan->result,
                         plan->length,
                         plan->statistics,
                         .blame = plan->blame,
                         .seed = plan->dropout.seed,
                         .scale = plan->scale,
                         .batch_sizes = {gpu_divisor_of(plan->batches[0]), gpu_divisor_of(plan->batches[1])},
                         .batches = gpu_divisor_of(ty_attention_batches(plan)),
                         .queries_in_batch = gpu_divisor_of(plan->queries),
                         .queries = (int)plan->queries,
                         .keys = (int)plan->keys,
                         .head_dim = (int)plan->head_dim,
                         .value_head_dim = (int)plan->value_head_dim,
                         .window = (int)gpu_most_keys(plan),
                         .float_scale = (float)plan->scale,
                         .kept_factor = plan->dropout.seed ? (float)plan->dropout.factor : 1,
                         .threshold = plan->dropout.threshold,
                         .causal = plan->causal};
  return plan->blame ? gpu_fault_sink_of(device, &job->fault) : TY_OK;
}

gpu_key gpu_attention_key(gpu_kernel_id kernel, const ty_attend_plan *plan) {
  int operation = (plan->dropout.seed ? GPU_DROPS : 0) | (ty_has_bounds(plan) ? GPU_HAS_BOUNDS : 0);
  if (plan->mask.data) {
    operation |= plan->mask_dtype == TY_BOOL       ? GPU_BOOL_MASK
                 : plan->mask_dtype == plan->dtype ? GPU_ADDED_MASK
                                                   : GPU_WIDE_MASK;
    operation |= plan->mask.row_step == 0 ? GPU_MASKS_KEYS : 0;
  }
  return gpu_key_of(kernel, operation, plan->dtype);
}

static uint64_t all_offsets(const ty_batched *array, ty_dtype dtype) {
  uint64_t steps = (uint64_t)array->row_step;
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) steps |= (uint64_t)array->batch_steps[axis];
  return (uintptr_t)array->data | steps * (uint64_t)ty_size_of(dtype);
}

bool gpu_has_whole_words(const ty_attend_plan *plan, const ty_attend_gradient_plan *backward) {
  ty_dtype dtype = plan->dtype;
  uint64_t offsets = (uint64_t)((plan->head_dim | plan->value_head_dim) * ty_size_of(dtype)) |
                     all_offsets(&plan->q, dtype) | all_offsets(&plan->k, dtype) | all_offsets(&plan->v, dtype) |
                     all_offsets(&plan->result, dtype);
  if (backward)
    offsets |= all_offsets(&backward->gradient, dtype) | all_offsets(&backward->of_q, dtype) |
               all_offsets(&backward->of_k, dtype) | all_offsets(&backward->of_v, dtype);
  return gpu_alignment(offsets, GPU_WORD) == GPU_WORD;
}
