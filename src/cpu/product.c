/* Matrix products. Floats go to OpenBLAS, unless calling it would take longer than the product. Our own loops take
 * those, and the integers. */
#include "cpu/cpu.h"
#include "cpu/gemm.h"
#include "cpu/loops.h"
#include "cpu/openblas.h"
#include "cpu/threads.h"

/* In multiplications. */
enum { TINY_PRODUCT = 128, PRODUCT_PER_THREAD = 1 << 17, LARGE_PRODUCT = 1 << 27 };
enum { BLOCK_ROWS = 128, BLOCK_COLUMNS = 128 };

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

/* ---- OpenBLAS ---- */

static void multiply_batches(void *plan, int64_t begin, int64_t end) {
  for (int64_t batch = begin; batch < end; batch++) ty_gemm(plan, batch);
}

static void in_turn(void *plan) { multiply_batches(plan, 0, ((const ty_product_plan *)plan)->batches); }

static void side_by_side(void *context) {
  const ty_product_plan *plan = context;
  ty_parallel(plan->batches, grain_for(plan->m, plan->n, plan->k), multiply_batches, context);
}

/* A thread to each matrix beats all threads on each, as long as few threads are left idle at the end. */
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
  bool shared = shares_batches(plan);
  return ty_with_openblas(!shared, shared ? side_by_side : in_turn, (void *)plan);
}
