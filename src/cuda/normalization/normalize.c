/* Softmax and the norms: see normalize.cu. */
#include "cuda/normalization/normalize_job.h"
#include "cuda/rows.h"

/* MOST_STEPS is what the registers of a multiprocessor can hold. */
enum { USUAL_STEPS = 8, MOST_STEPS = 25 };
enum { MOMENTS = 4 };

static ty_status measure_split_rows(const ty_queue *queue, gpu_key key, int64_t tiles, gpu_normalization *job) {
  int64_t bytes = (int64_t)MOMENTS * ty_size_of(key.math);
  TY_TRY(ty_scratch(tiles * bytes, &job->of_tiles));
  TY_TRY(ty_scratch(job->rows.count * bytes, &job->of_rows));
  TY_TRY(gpu_launch(queue, gpu_key_for(GPU_KERNEL_measure_tiles, key), tiles, job));
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_merge_moments, key), job->rows.count, job);
}

ty_status gpu_normalize(const ty_queue *queue, const ty_normalize_plan *plan) {
  gpu_key key = {GPU_KERNEL_normalize_rows, plan->rule, ty_math_dtype(plan->dtype), 2, {plan->dtype, plan->dtype}};
  gpu_normalization job = {
      {plan->data, plan->result, plan->rows, plan->length}, plan->weight, plan->bias, plan->epsilon};
  key.width =
      (uint8_t)ty_min(gpu_pack_width(&key, plan->data, plan->result), gpu_pack_width(&key, plan->weight, plan->bias));
  int64_t blocks = gpu_arrange_rows(&key, &job.rows, (gpu_row_steps){USUAL_STEPS, MOST_STEPS});
  if (key.split) TY_TRY(measure_split_rows(queue, key, blocks, &job));
  return gpu_launch(queue, key, blocks, &job);
}
