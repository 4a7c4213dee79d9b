/* Matrix products: cuBLAS takes floats, but for the smallest, and kernels/product.cu the rest. */
#include "cuda/kernel.h"

/* A call to cuBLAS takes longer than a launch, and up to here the GPU is done sooner than either. */
enum { SMALL_INNER_SIZE = 64, SMALL_TILE_COUNT = 64 };
enum { LARGE_TILE = 4 * GPU_PRODUCT_SIDE, ENOUGH_BLOCKS = 512, SHORTEST_RUN = 1024 };

static int64_t count_tiles(const ty_product_plan *plan, int tile) {
  return plan->batches * ty_ceil_div(plan->m, tile) * ty_ceil_div(plan->n, tile);
}

static gpu_matrix steps_of(ty_matrix matrix) {
  return matrix.transposed ? (gpu_matrix){matrix.data, 1, matrix.leading, matrix.batch_step}
                           : (gpu_matrix){matrix.data, matrix.leading, 1, matrix.batch_step};
}

static ty_status multiply_in_tiles(const ty_queue *queue, const ty_product_plan *plan, int tile) {
  int64_t tiles = count_tiles(plan, tile);
  int64_t run_length = ty_max(SHORTEST_RUN, ty_ceil_div(plan->k, ty_max(1, ENOUGH_BLOCKS / tiles)));
  gpu_key key = {GPU_KERNEL_multiply, GPU_WHOLE_PRODUCT, ty_math_dtype(plan->dtype), 1, {plan->dtype}};
  key.tile = (uint8_t)tile;
  gpu_product job = {.a = steps_of(plan->a),
                     .b = steps_of(plan->b),
                     .c = steps_of(plan->c),
                     .bias = plan->bias,
                     .alpha = plan->alpha,
                     .beta = plan->beta,
                     .m = plan->m,
                     .n = plan->n,
                     .k = plan->k,
                     .runs = ty_ceil_div(plan->k, run_length),
                     .run_length = run_length,
                     .tiles_across = gpu_divisor_of(ty_ceil_div(plan->n, tile)),
                     .tiles_down = gpu_divisor_of(ty_ceil_div(plan->m, tile)),
                     .batches = gpu_divisor_of(plan->batches)};
  if (job.runs > 1) {
    TY_TRY(ty_scratch(job.runs * plan->batches * plan->m * plan->n * ty_size_of(key.math), &job.partial_sums));
    key.operation = GPU_PARTIAL_SUMS;
    TY_TRY(gpu_launch(queue, key, tiles * job.runs, &job));
    key.operation = GPU_TOTAL_OF_SUMS;
  }
  return gpu_launch(queue, key, tiles, &job);
}

ty_status gpu_multiply(const ty_queue *queue, const ty_product_plan *plan) {
  bool few_tiles = count_tiles(plan, GPU_PRODUCT_SIDE) <= SMALL_TILE_COUNT;
  if (ty_is_float(plan->dtype) && !(few_tiles && plan->k <= SMALL_INNER_SIZE)) return gpu_multiply_by_blas(queue, plan);
  bool thin = ty_min(plan->m, plan->n) <= GPU_PRODUCT_SIDE;
  return multiply_in_tiles(queue, plan, few_tiles || thin ? GPU_PRODUCT_SIDE : LARGE_TILE);
}
