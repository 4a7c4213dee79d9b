/* Matrix products. Halves and bytes have micro-kernels, and large products of other floats go to OpenBLAS. Our own
 * loops take the other integers, and the products that are small or thin, for which they and our threads are quicker.
 */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"
#include "cpu/openblas.h"
#include "cpu/products/complex.h"
#include "cpu/products/gemm.h"
#include "cpu/products/narrow.h"
#include "cpu/products/parts.h"

/* In multiplications. */
enum { TINY_PRODUCT = 128, SMALL_PRODUCT = 1 << 21, PRODUCT_PER_THREAD = 1 << 17, LARGE_PRODUCT = 1 << 27 };
enum { THIN = 64, STORE_COST = 4, BLOCK_COLUMNS = 512, LEAST_LINE = 16, FEW_LINES = 4 };

static double multiplications(int64_t m, int64_t n, int64_t k) { return (double)m * (double)n * (double)k; }

static int64_t grain_for(int64_t m, int64_t n, int64_t k) {
  enum { CALL_COST = 256 };
  return (int64_t)(PRODUCT_PER_THREAD / (multiplications(m, n, k) + CALL_COST));
}

/* ---- Our own loops ---- */

static ty_grid grid_at(const ty_product_plan *plan, const ty_matrix *matrix, int64_t batch, int64_t row,
                       int64_t column) {
  int64_t size = ty_size_of(plan->dtype), leading = matrix->leading * size;
  ty_grid grid = {matrix->data + batch * matrix->batch_step * size, matrix->transposed ? leading : size,
                  matrix->transposed ? size : leading};
  grid.data = ty_grid_at(&grid, row, column);
  return grid;
}

typedef struct {
  const ty_product_plan *plan;
  ty_parts parts;
} block_job;

/* A block at a time, which the cache then holds. */
static void start_from_bias(const ty_product_plan *plan, int64_t column, ty_product_block *block) {
  ty_grid bias = {(char *)plan->bias + column * block->c.step, block->c.step};
  ty_loops_for_bits(plan->dtype)->move(&block->c, &bias, block->extent);
  ty_store_float(plan->dtype, (char *)&block->beta, 0, 1);
}

static void multiply_blocks(void *context, int64_t begin, int64_t end) {
  const block_job *job = context;
  const ty_product_plan *plan = job->plan;
  const ty_loops *loops = ty_loops_for_wrapping(plan->dtype);
  for (int64_t number = begin; number < end; number++) {
    ty_matrix_part part = ty_part_at(&job->parts, number);
    ty_product_block block = {
        .a = grid_at(plan, &plan->a, part.batch, part.row, 0),
        .b = grid_at(plan, &plan->b, part.batch, 0, part.column),
        .c = grid_at(plan, &plan->c, part.batch, part.row, part.column),
        .extent = part.extent,
        .depth = plan->k,
        .alpha = plan->alpha,
        .beta = plan->beta,
    };
    if (plan->bias) start_from_bias(plan, part.column, &block);
    loops->multiply(&block);
  }
}

static bool suits_blocks(const ty_product_plan *plan) {
  if (!ty_is_float(plan->dtype)) return true;
  if (plan->m == 1 || plan->n == 1) return false;
  return ty_min(ty_min(plan->m, plan->n), plan->k) <= THIN ||
         multiplications(plan->m, plan->n, plan->k) <= SMALL_PRODUCT;
}

static void multiply_by_loops(const ty_product_plan *plan) {
  block_job job = {
      plan, ty_cut_matrices(plan->batches, (ty_extent){plan->n, plan->m}, (ty_extent){BLOCK_COLUMNS, TY_PRODUCT_ROWS})};
  ty_parallel(job.parts.count, ty_grain_of_parts(&job.parts, plan->k + STORE_COST), multiply_blocks, &job);
}

/* ---- A matrix with a vector ---- */

/* A batch of dot products is one row of outputs, each with a row of a of its own. */
static bool are_dots(const ty_product_plan *plan) { return plan->m == 1 && plan->n == 1; }

/* A matrix times a column is taken as a row times its transpose. */
static ty_product_block as_row_product(const ty_product_plan *plan, int64_t batch) {
  ty_grid a = grid_at(plan, &plan->a, batch, 0, 0), b = grid_at(plan, &plan->b, batch, 0, 0);
  ty_grid c = grid_at(plan, &plan->c, batch, 0, 0);
  ty_product_block block = {a, b, c, {plan->n, 1}, plan->k, plan->alpha, plan->beta};
  if (plan->m > 1) block.a = ty_turned(b), block.b = ty_turned(a), block.c = ty_turned(c), block.extent.width = plan->m;
  block.a.pitch = 0;
  if (are_dots(plan)) {
    int64_t size = ty_size_of(plan->dtype);
    block.a.pitch = plan->a.batch_step * size, block.b.step = plan->b.batch_step * size;
    block.c.step = plan->c.batch_step * size, block.extent.width = plan->batches;
  }
  return block;
}

static bool suits_vector_loop(const ty_product_plan *plan) {
  if (plan->m > 1 && plan->n > 1) return false;
  ty_product_block block = as_row_product(plan, 0);
  int64_t size = ty_size_of(plan->dtype);
  if (block.b.step == size) return block.a.pitch == 0 && block.extent.width >= LEAST_LINE;
  return block.a.step == size && block.b.pitch == size && block.extent.width > 1;
}

typedef struct {
  const ty_product_plan *plan;
  int64_t group_width, groups; /* of outputs, in each batch */
} vector_job;

static void multiply_groups(void *context, int64_t begin, int64_t end) {
  const vector_job *job = context;
  for (int64_t batch = begin / job->groups; batch * job->groups < end; batch++) {
    ty_product_block block = as_row_product(job->plan, batch);
    int64_t first = ty_max(begin - batch * job->groups, 0) * job->group_width;
    block.extent.width = ty_min((end - batch * job->groups) * job->group_width, block.extent.width) - first;
    block.a.data = ty_grid_at(&block.a, first, 0);
    block.b.data = ty_grid_at(&block.b, 0, first);
    block.c.data = ty_grid_at(&block.c, 0, first);
    ty_loops_for(job->plan->dtype)->multiply_vector(&block);
  }
}

/* Where the outputs run along the matrix's lines, each thread takes as wide a strip of them as it can. */
static void multiply_with_vector(const ty_product_plan *plan) {
  ty_product_block block = as_row_product(plan, 0);
  int64_t size = ty_size_of(plan->dtype), outputs = block.extent.width, batches = are_dots(plan) ? 1 : plan->batches;
  int64_t width =
      block.b.step == size ? ty_max(ty_ceil_div(outputs, ty_ceil_div(ty_threads(), batches)), LEAST_LINE) : FEW_LINES;
  vector_job job = {plan, width, ty_ceil_div(outputs, width)};
  ty_parallel(batches * job.groups, TY_BYTES_PER_THREAD / (width * plan->k * size), multiply_groups, &job);
}

/* ---- OpenBLAS ---- */

static void multiply_batches(void *plan, int64_t begin, int64_t end) {
  for (int64_t batch = begin; batch < end; batch++) ty_gemm(plan, batch);
}

static void in_turn(void *plan) { multiply_batches(plan, 0, ((const ty_product_plan *)plan)->batches); }

static void side_by_side(void *context) {
  const ty_product_plan *plan = context;
  int64_t least = ty_threads() > ty_openblas_callers() ? ty_ceil_div(plan->batches, ty_openblas_callers()) : 1;
  ty_parallel(plan->batches, ty_max(grain_for(plan->m, plan->n, plan->k), least), multiply_batches, context);
}

/* One thread for each matrix is faster than all threads on each, unless that leaves many threads idle at the end. */
static bool shares_batches(const ty_product_plan *plan) {
  if (plan->batches < 2 * ty_max(1, grain_for(plan->m, plan->n, plan->k))) return false;
  double each = multiplications(plan->m, plan->n, plan->k);
  int threads = ty_threads();
  bool keeps_all_busy = plan->batches % threads == 0 || plan->batches >= 4 * threads;
  return each < (double)PRODUCT_PER_THREAD * threads || (keeps_all_busy && each < LARGE_PRODUCT);
}

static ty_status multiply_by_blas(const ty_product_plan *plan) {
  bool shared = shares_batches(plan);
  return ty_with_openblas(!shared, shared ? side_by_side : in_turn, (void *)plan);
}

ty_status ty_cpu_product(const ty_queue *queue, const ty_product_plan *plan) {
  (void)queue;
  if (ty_is_tiny_and_complex(plan)) return ty_multiply_tiny_complex(plan), TY_OK;
  if (ty_is_complex(plan->dtype)) return multiply_by_blas(plan);
  if (ty_is_narrow(plan)) return ty_multiply_narrow(plan);
  if (suits_blocks(plan)) return multiply_by_loops(plan), TY_OK;
  if (suits_vector_loop(plan)) return multiply_with_vector(plan), TY_OK;
  if (multiplications(plan->m, plan->n, plan->k) <= TINY_PRODUCT) return multiply_by_loops(plan), TY_OK;
  return multiply_by_blas(plan);
}

/* The plain loops take no halves, and BLAS adds no bias, so the operation casts and adds. */
bool ty_cpu_supports_product(const ty_product_plan *plan) {
  if (ty_is_narrow(plan) && !ty_fills_vectors(plan)) return false;
  return !plan->bias || (ty_is_float(plan->dtype) && plan->beta == 0 && (ty_is_narrow(plan) || suits_blocks(plan)));
}

TY_CPU_LACKS(fused_product)
