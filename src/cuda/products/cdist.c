/* Distances between rows, and their gradient: see cdist.cu. */
#include "cuda/kernel.h"
#include "cuda/products/cdist_job.h"

static int64_t count_tiles(int64_t batches, int64_t rows, int64_t columns) {
  return batches * ty_ceil_div(rows, GPU_CDIST_SIDE) * ty_ceil_div(columns, GPU_CDIST_SIDE);
}

/* If there are few tiles, long rows are split among blocks. */
ty_status gpu_cdist(const ty_queue *queue, const ty_cdist_plan *plan) {
  enum { ENOUGH_BLOCKS = 256, SHORTEST_RUN = 64 };
  int64_t tiles = count_tiles(plan->batches, plan->rows, plan->other_rows);
  int64_t pairs = plan->batches * plan->rows * plan->other_rows;
  gpu_cdist_job job = {*plan};
  job.run_length = ty_ceil_div(plan->length, ty_max(ENOUGH_BLOCKS / tiles, 1) * SHORTEST_RUN) * SHORTEST_RUN;
  job.runs = ty_ceil_div(plan->length, job.run_length);
  gpu_key key = gpu_key_of(GPU_KERNEL_cdist, plan->norm, plan->dtype);
  key.split = job.runs > 1;
  if (key.split) TY_TRY(ty_scratch(job.runs * pairs * (int64_t)sizeof(double), &job.totals));
  TY_TRY(gpu_launch(queue, key, tiles * job.runs, &job));
  return key.split
             ? gpu_launch(queue, gpu_key_for(GPU_KERNEL_cdist_of_runs, key), ty_ceil_div(pairs, GPU_THREADS), &job)
             : TY_OK;
}

ty_status gpu_cdist_gradient(const ty_queue *queue, const ty_cdist_gradient_plan *plan) {
  gpu_key key = gpu_key_of(GPU_KERNEL_cdist_gradient, plan->of.norm, plan->of.dtype);
  key.transposed = plan->transposed;
  return gpu_launch(queue, key, count_tiles(plan->of.batches * plan->runs, plan->of.rows, plan->of.length), plan);
}
