/* Matrix products. Floats go to OpenBLAS, unless calling it would take longer than the product. Our own loops take
 * those, the integers, and a matrix with a vector, for which they and our threads are quicker. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "cpu/openblas.h"
#include "cpu/products/gemm.h"

/* In multiplications. */
enum { TINY_PRODUCT = 128, PRODUCT_PER_THREAD = 1 << 17, LARGE_PRODUCT = 1 << 27 };
enum { BLOCK_ROWS = 128, BLOCK_COLUMNS = 128, LEAST_LINE = 32, FEW_LINES = 4 };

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

static void multiply_blocks(void *context, int64_t begin, int64_t end) {
  const ty_product_plan *plan = context;
  const ty_loops *loops = ty_is_float(plan->dtype) ? ty_loops_for(plan->dtype) : ty_loops_for_bits(plan->dtype);
  int64_t across = ty_ceil_div(plan->n, BLOCK_COLUMNS), per_batch = across * ty_ceil_div(plan->m, BLOCK_ROWS);
  for (int64_t number = begin; number < end; number++) {
    int64_t batch = number / per_batch, block = number % per_batch;
    int64_t row = block / across * BLOCK_ROWS, column = block % across * BLOCK_COLUMNS;
    loops->multiply(&(ty_product_block){
        .a = grid_at(plan, &plan->a, batch, row, 0),
        .b = grid_at(plan, &plan->b, batch, 0, column),
        .c = grid_at(plan, &plan->c, batch, row, column),
        .extent = {ty_min(BLOCK_COLUMNS, plan->n - column), ty_min(BLOCK_ROWS, plan->m - row)},
        .depth = plan->k,
        .alpha = plan->alpha,
        .beta = plan->beta,
    });
  }
}

static void multiply_by_loops(const ty_product_plan *plan) {
  int64_t blocks = plan->batches * ty_ceil_div(plan->m, BLOCK_ROWS) * ty_ceil_div(plan->n, BLOCK_COLUMNS);
  int64_t grain = grain_for(ty_min(plan->m, BLOCK_ROWS), ty_min(plan->n, BLOCK_COLUMNS), plan->k);
  ty_parallel(blocks, grain, multiply_blocks, (void *)plan);
}

/* ---- A matrix with a vector ---- */

static ty_grid turned(ty_grid grid) { return (ty_grid){grid.data, grid.pitch, grid.step}; }

/* A matrix times a column is taken as a row times its transpose. */
static ty_product_block as_row_product(const ty_product_plan *plan, int64_t batch) {
  ty_grid a = grid_at(plan, &plan->a, batch, 0, 0), b = grid_at(plan, &plan->b, batch, 0, 0);
  ty_grid c = grid_at(plan, &plan->c, batch, 0, 0);
  if (plan->m == 1) return (ty_product_block){a, b, c, {plan->n, 1}, plan->k, plan->alpha, plan->beta};
  return (ty_product_block){turned(b), turned(a), turned(c), {plan->m, 1}, plan->k, plan->alpha, plan->beta};
}

static bool suits_vector_loop(const ty_product_plan *plan) {
  if ((plan->m == 1) == (plan->n == 1)) return false;
  ty_product_block block = as_row_product(plan, 0);
  int64_t size = ty_size_of(plan->dtype);
  return block.b.step == size ? block.extent.width >= LEAST_LINE : block.a.step == size && plan->k >= LEAST_LINE;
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
    block.b.data = ty_grid_at(&block.b, 0, first);
    block.c.data = ty_grid_at(&block.c, 0, first);
    ty_loops_for(job->plan->dtype)->multiply_vector(&block);
  }
}

/* Where the outputs run along the matrix's lines, each thread takes as wide a strip of them as it can. */
static void multiply_with_vector(const ty_product_plan *plan) {
  int64_t size = ty_size_of(plan->dtype), outputs = plan->m * plan->n;
  bool by_strips = as_row_product(plan, 0).b.step == size;
  int64_t width =
      by_strips ? ty_max(ty_ceil_div(outputs, ty_ceil_div(ty_threads(), plan->batches)), LEAST_LINE) : FEW_LINES;
  vector_job job = {plan, width, ty_ceil_div(outputs, width)};
  ty_parallel(plan->batches * job.groups, TY_BYTES_PER_THREAD / (width * plan->k * size), multiply_groups, &job);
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

ty_status ty_cpu_product(const ty_queue *queue, const ty_product_plan *plan) {
  (void)queue;
  if (!ty_is_float(plan->dtype) || multiplications(plan->m, plan->n, plan->k) <= TINY_PRODUCT)
    return multiply_by_loops(plan), TY_OK;
  if (suits_vector_loop(plan)) return multiply_with_vector(plan), TY_OK;
  bool shared = shares_batches(plan);
  return ty_with_openblas(!shared, shared ? side_by_side : in_turn, (void *)plan);
}

/* BLAS has no half types and adds no bias, so the operation casts and adds. */
bool ty_cpu_supports_product(const ty_product_plan *plan) { return !ty_is_half(plan->dtype) && !plan->bias; }

TY_CPU_LACKS(fused_product)
