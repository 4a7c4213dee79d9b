/* Softmax and the norms, and their gradients: see normalize.cu and gradient.cu. */
#include "cuda/normalization/normalize_job.h"
#include "cuda/rows.h"

/* MOST_STEPS is what the registers of a multiprocessor can hold. */
enum { USUAL_STEPS = 8, MOST_STEPS = 25 };
/* Rows that cannot fill the card are done soonest if each thread has little to do. */
enum { FEW_ROWS = 256, STEPS_FOR_FEW = 1, LONGEST_OF_FEW = 8192 };
enum { MOMENTS = 4 };

static ty_status measure_split_rows(const ty_queue *queue, gpu_key key, int64_t tiles, gpu_normalization *job) {
  int64_t bytes = (int64_t)MOMENTS * ty_size_of(key.math);
  TY_TRY(ty_scratch(tiles * bytes, &job->of_tiles));
  TY_TRY(ty_scratch(job->rows.count * bytes, &job->of_rows));
  TY_TRY(gpu_launch(queue, gpu_key_for(GPU_KERNEL_measure_tiles, key), tiles, job));
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_merge_moments, key), job->rows.count, job);
}

static gpu_key key_for(gpu_kernel_id kernel, const ty_normalize_plan *plan) {
  gpu_key key = {kernel, plan->rule, ty_math_dtype(plan->dtype), 2, {plan->dtype, plan->dtype}};
  const char *other = plan->is_backward ? plan->gradient : plan->bias;
  key.width =
      (uint8_t)ty_min(gpu_pack_width(&key, plan->data, plan->result), gpu_pack_width(&key, plan->weight, other));
  return key;
}

static ty_status normalize(const ty_queue *queue, const ty_normalize_plan *plan, const ty_chain *before,
                           const ty_chain *after) {
  gpu_key key = key_for(GPU_KERNEL_normalize_rows, plan);
  gpu_normalization job = {
      {plan->data, plan->result, plan->rows, plan->length}, plan->weight, plan->bias, plan->epsilon};
  bool are_few = plan->rows <= FEW_ROWS && plan->length <= LONGEST_OF_FEW;
  int64_t blocks =
      gpu_arrange_rows(&key, &job.rows, (gpu_row_steps){are_few ? STEPS_FOR_FEW : USUAL_STEPS, MOST_STEPS});
  if (key.split) TY_TRY(measure_split_rows(queue, key, blocks, &job));
  return gpu_launch_fused(queue, key, blocks, &job, sizeof job, (gpu_fusion){before, after, key.width, key.width});
}

/* ---- Gradients ---- */

/* In bytes of the math dtype, a thread holds this much of a row. */
enum { HELD_BYTES = 64, MOST_LANES = 512 };
/* A whole number of waves on a large card. The card's own size is not used, as results would then differ between cards.
 * A team sums enough rows that its sums cost little beside them. */
enum { MOST_SUMMING_BLOCKS = 264, FEWEST_SUMMED_ROWS = 4, FEW_BLOCKS = 132 };

static int64_t longest_held_row(ty_dtype dtype) { return MOST_LANES * HELD_BYTES / ty_size_of(ty_math_dtype(dtype)); }

static int64_t arrange_gradient(const ty_normalize_plan *plan, gpu_key *key) {
  if (plan->length % key->width != 0) key->width = 1;
  int64_t packs = plan->length / key->width, most_steps = HELD_BYTES / (key->width * ty_size_of(key->math));
  int64_t for_sector = ty_min(GPU_SECTOR / (key->width * ty_size_of(plan->dtype)), packs);
  key->split = plan->length > longest_held_row(plan->dtype);
  key->lane_bits = (uint8_t)gpu_bits_for(ty_min(ty_max(ty_ceil_div(packs, most_steps), for_sector), MOST_LANES));
  key->steps = (uint8_t)ty_min(ty_ceil_div(packs, 1 << key->lane_bits), most_steps >> key->split);
  key->columns = plan->weight_gradient;
  int64_t blocks = ty_ceil_div(plan->rows, gpu_block_size(key) >> key->lane_bits);
  if (!key->columns || blocks <= FEW_BLOCKS) return blocks;
  return ty_min(ty_ceil_div(blocks, FEWEST_SUMMED_ROWS * FEW_BLOCKS) * FEW_BLOCKS, MOST_SUMMING_BLOCKS);
}

static ty_status differentiate(const ty_queue *queue, const ty_normalize_plan *plan, const ty_chain *before,
                               const ty_chain *after) {
  gpu_key key = key_for(GPU_KERNEL_differentiate_rows, plan);
  int64_t blocks = arrange_gradient(plan, &key);
  gpu_row_gradient job = {{plan->data, plan->result, plan->rows, plan->length},
                          plan->gradient,
                          plan->weight,
                          plan->epsilon,
                          1 / (double)plan->length,
                          .weight_gradient = plan->weight_gradient,
                          .bias_gradient = plan->bias_gradient,
                          .blocks = (int)ty_min(blocks, MOST_SUMMING_BLOCKS)};
  if (key.columns) TY_TRY(ty_scratch(blocks * 2 * plan->length * ty_size_of(key.math), &job.partial_sums));
  TY_TRY(gpu_launch_fused(queue, key, blocks, &job, sizeof job, (gpu_fusion){before, after, key.width, key.width}));
  if (!key.columns) return TY_OK;
  gpu_key of_sums = gpu_key_of(GPU_KERNEL_add_up_parameters, 0, plan->dtype);
  of_sums.width = of_sums.steps = 1;
  return gpu_launch(queue, of_sums, ty_ceil_div(2 * plan->length, GPU_PARAMETER_COLUMNS), &job);
}

/* ---- The plans ---- */

ty_status gpu_normalize(const ty_queue *queue, const ty_normalize_plan *plan) {
  return (plan->is_backward ? differentiate : normalize)(queue, plan, NULL, NULL);
}

/* A thread holds the chains' inputs beside its row, and has their code once for each of its elements. */
enum { MOST_CHAIN_BYTES = 12, MOST_LINKS = 16 };

bool gpu_supports_fused_normalize(int device, const ty_fused_normalize_plan *fused) {
  (void)device;
  const ty_normalize_plan *plan = &fused->plan;
  return plan->length <= longest_held_row(plan->dtype) && plan->length * ty_size_of(plan->dtype) % GPU_WORD == 0 &&
         gpu_bytes_read_by(&fused->before) + gpu_bytes_read_by(&fused->after) <= MOST_CHAIN_BYTES &&
         fused->before.link_count + fused->after.link_count <= MOST_LINKS;
}

ty_status gpu_fused_normalize(const ty_queue *queue, const ty_fused_normalize_plan *fused) {
  return (fused->plan.is_backward ? differentiate : normalize)(queue, &fused->plan, &fused->before, &fused->after);
}
