/* x is rounded to bytes, with a scale for each 32 columns, so that the codes of the weights are multiplied as they are.
 */
#include "cpu/cpu.h"
#include "cpu/products/kernels.h"
#include "cpu/products/parts.h"

/* A *slab* of rows of x stays in the cache while a *group* of rows of the weights passes over it. */
enum { SLAB_BYTES = 256 << 10, LEAST_SLAB_BANDS = 8, GROUP_ROWS = 2 * TY_STRIP_ROWS };
enum { ROUNDED_PER_THREAD = 1 << 13, TERMS_PER_THREAD = 1 << 16 };

typedef struct {
  const ty_product_kernels *kernels;
  ty_rounded_rows x;
  int64_t slab_rows, groups;
} quantized_job;

static void round_bands(void *context, int64_t begin, int64_t end) {
  const quantized_job *job = context;
  for (int64_t row = begin * job->x.band_rows; row < ty_min(end * job->x.band_rows, job->x.plan->m); row++)
    job->kernels->round_row(&job->x, row);
}

static void multiply_groups(void *context, int64_t begin, int64_t end) {
  const quantized_job *job = context;
  const ty_quantized_product_plan *plan = job->x.plan;
  for (int64_t slab = begin / job->groups; slab * job->groups < end; slab++) {
    int64_t row = slab * job->slab_rows, first = ty_max(begin - slab * job->groups, 0) * GROUP_ROWS;
    ty_extent extent = {ty_min((end - slab * job->groups) * GROUP_ROWS, plan->n) - first,
                        ty_min(job->slab_rows, plan->m - row)};
    job->kernels->multiply_strips(&job->x, &(ty_matrix_part){0, row, first, extent});
  }
}

/* float64 keeps its digits, as the operation then multiplies by dequantised rows. */
bool ty_cpu_supports_quantized_product(const ty_quantized_product_plan *plan) { return plan->dtype != TY_FLOAT64; }

ty_status ty_cpu_quantized_product(const ty_queue *queue, const ty_quantized_product_plan *plan) {
  (void)queue;
  const ty_product_kernels *kernels = ty_product_kernels_in_use();
  int64_t band_rows = ty_min(kernels->band_rows, plan->m), bands = ty_ceil_div(plan->m, band_rows);
  int64_t band_bytes = band_rows * (plan->k / TY_ROUNDED_COLUMNS) * (int64_t)sizeof(ty_rounded_block);
  int64_t slabs = ty_ceil_div(bands, ty_max(SLAB_BYTES / band_bytes, LEAST_SLAB_BANDS));
  quantized_job job = {
      kernels, {plan, NULL, band_rows}, ty_ceil_div(bands, slabs) * band_rows, ty_ceil_div(plan->n, GROUP_ROWS)};
  TY_TRY(ty_scratch(bands * band_bytes, &job.x.blocks));
  ty_parallel(bands, ROUNDED_PER_THREAD / (band_rows * plan->k), round_bands, &job);
  ty_stream_in_parallel(ty_ceil_div(plan->m, job.slab_rows) * job.groups,
                        TERMS_PER_THREAD / (job.slab_rows * GROUP_ROWS * plan->k), multiply_groups, &job);
  return TY_OK;
}
