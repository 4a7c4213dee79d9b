/* Matrix products. A row times a matrix has a kernel, and so have integers and small products. cuBLAS takes the rest,
 * unless it cannot run the chain after one and Hopper's kernel can. */
#include "cuda/products/hopper_product.h"
#include "cuda/products/normed_row.h"

/* Numbers of blocks, chosen for the multiprocessors of a large GPU. The card's own number is not used, as results would
 * then differ between cards. */
enum { ENOUGH_BLOCKS = 96, ONE_BLOCK_EACH = 128, MANY_BLOCKS = 512 };

/* A product, as the kernels see it. */
typedef struct {
  gpu_key key;
  gpu_product_job job;
  int64_t batches, blocks;
} launch;

static gpu_matrix steps_of(ty_matrix matrix) {
  return matrix.transposed ? (gpu_matrix){matrix.data, 1, matrix.leading, matrix.batch_step}
                           : (gpu_matrix){matrix.data, matrix.leading, 1, matrix.batch_step};
}

static void describe(const ty_product_plan *plan, gpu_kernel_id kernel, launch *made) {
  made->key = (gpu_key){kernel, 0, ty_math_dtype(plan->dtype), 1, {plan->dtype}};
  made->job = (gpu_product_job){.a = steps_of(plan->a),
                                .b = steps_of(plan->b),
                                .c = steps_of(plan->c),
                                .bias = plan->bias,
                                .bias_step = 1,
                                .alpha = plan->alpha,
                                .beta = plan->beta,
                                .m = plan->m,
                                .n = plan->n,
                                .k = plan->k};
  made->batches = plan->batches;
}

static int64_t count_pieces(const launch *made, int64_t rows, int64_t columns) {
  return made->batches * ty_ceil_div(made->job.m, rows) * ty_ceil_div(made->job.n, columns);
}

static void cut(launch *made, int rows, int columns) {
  made->blocks = count_pieces(made, rows, columns);
  made->job.tiles_across = gpu_divisor_of(ty_ceil_div(made->job.n, columns));
  made->job.tiles_down = gpu_divisor_of(ty_ceil_div(made->job.m, rows));
  made->job.batches = gpu_divisor_of(made->batches);
}

/* The most elements in a pack, for dense lines of `length` that lie `leading` apart. */
static int widest_pack(const gpu_matrix *matrix, int64_t length, int64_t leading, int size) {
  uint64_t steps = (uint64_t)(length | leading | matrix->batch_step);
  return gpu_alignment((uintptr_t)matrix->data | steps * (uint64_t)size, GPU_WORD) / size;
}

/* ---- In tiles ---- */

enum { LEAST_SIDE = 4 * GPU_PRODUCT_SQUARE, MOST_SIDE = 16 * GPU_PRODUCT_SQUARE, SHORTEST_RUN = 1024 };

/* A larger tile reads less for each of its sums, but most multiprocessors should get two: blocks that start while the
 * kernel before still runs are not spread evenly. */
static void choose_tile(launch *made) {
  int rows = LEAST_SIDE, columns = LEAST_SIDE;
  for (;;) {
    bool can_widen = columns < ty_min(made->job.n, MOST_SIDE), can_deepen = rows < ty_min(made->job.m, MOST_SIDE);
    bool widens = can_widen && (columns <= rows || !can_deepen);
    if (!(widens || can_deepen) || count_pieces(made, rows << !widens, columns << widens) < 2L * ENOUGH_BLOCKS) break;
    *(widens ? &columns : &rows) *= 2;
  }
  made->key.tile_rows = (uint8_t)rows;
  made->key.tile = (uint8_t)columns;
  cut(made, rows, columns);
}

static void describe_tiles(const ty_product_plan *plan, launch *made) {
  int size = ty_size_of(plan->dtype), width = (int)ty_min(GPU_WORD / size, GPU_PRODUCT_SQUARE);
  describe(plan, GPU_KERNEL_multiply, made);
  choose_tile(made);
  bool packs = widest_pack(&made->job.a, plan->a.transposed ? plan->m : plan->k, plan->a.leading, size) >= width &&
               widest_pack(&made->job.b, plan->b.transposed ? plan->k : plan->n, plan->b.leading, size) >= width;
  made->key.width = (uint8_t)(packs ? width : 1);
  made->key.transposed = plan->a.transposed;
  made->key.columns = !plan->b.transposed;
  made->job.runs = 1;
  made->job.run_length = plan->k;
}

/* If there are few tiles, a long inner axis is split among blocks. */
static ty_status multiply_integers(const ty_queue *queue, const ty_product_plan *plan) {
  launch made;
  gpu_product_job *job = &made.job;
  describe_tiles(plan, &made);
  job->run_length = ty_ceil_div(plan->k, ty_max(1, MANY_BLOCKS / made.blocks) * SHORTEST_RUN) * SHORTEST_RUN;
  job->runs = ty_ceil_div(plan->k, job->run_length);
  if (job->runs > 1) {
    TY_TRY(ty_scratch(job->runs * plan->batches * plan->m * plan->n * ty_size_of(made.key.math), &job->partial_sums));
    made.key.operation = GPU_PARTIAL_SUMS;
    TY_TRY(gpu_launch(queue, made.key, made.blocks * job->runs, job));
    made.key.operation = GPU_TOTAL_OF_SUMS;
  }
  return gpu_launch(queue, made.key, made.blocks, job);
}

/* In multiplications, where a tile costs at least LEAST_DEPTH. With tensor cores cuBLAS is soon the faster on the GPU,
 * and what remains to gain is the time that it costs the host. */
enum { LEAST_DEPTH = 64, MOST_WORK = 1 << 26, DEEPEST = 2048, MOST_TENSOR_WORK = 1 << 23, DEEPEST_FOR_TENSORS = 512 };

static bool is_small(const ty_product_plan *plan) {
  bool has_rival = plan->dtype != TY_FLOAT32 || ty_tf32_allowed();
  if (plan->k > (has_rival ? DEEPEST_FOR_TENSORS : DEEPEST)) return false;
  int64_t tiles = plan->batches * ty_ceil_div(plan->m, LEAST_SIDE) * ty_ceil_div(plan->n, LEAST_SIDE);
  int64_t work_of_tile = ty_max(plan->k, LEAST_DEPTH) * LEAST_SIDE * LEAST_SIDE;
  return tiles <= (has_rival ? MOST_TENSOR_WORK : MOST_WORK) / work_of_tile;
}

/* ---- By rows ---- */

/* In packs that a thread loads at a time. */
enum { MOST_STEPS = 4, MOST_LINES = 4, MOST_COLUMN_STEPS = 8 };
enum { FEWEST_LANES = 4, CACHE_LINE = 128, LONGEST_ROW = 1 << 30, LONGEST_NORM = 16 * GPU_THREADS };
/* In bytes of the matrix: the most that a block may read if there are too few blocks, and the least if there are very
 * many. */
enum { MOST_FOR_A_BLOCK = 128 << 10, LEAST_FOR_A_BLOCK = 2 << 10, VERY_MANY_BLOCKS = 8 * MANY_BLOCKS };
/* Limits in rows and bytes. Each row reads the whole matrix again, and cuBLAS reads a large matrix faster than narrow
 * strips do. */
enum { FEW_ROWS = 4, MOST_FOR_FEW_ROWS = 16 << 20, MOST_FOR_STRIPS = 16 << 20 };

static gpu_matrix transposed(gpu_matrix matrix) {
  return (gpu_matrix){matrix.data, matrix.column_step, matrix.row_step, matrix.batch_step};
}

/* A matrix times a column is a row times a matrix. */
static void transpose_product(gpu_product_job *job) {
  gpu_matrix column = job->b;
  job->b = transposed(job->a);
  job->a = transposed(column);
  job->c = transposed(job->c);
  job->n = job->m;
  job->m = 1;
  job->bias_step = 0;
}

static void choose_steps(launch *made, int64_t needed, int most) {
  made->key.split = needed > most;
  made->key.steps = (uint8_t)ty_min(needed, most);
}

/* A block takes a strip of whole sectors at least, and of whole lines where that leaves enough blocks. */
static void lay_teams_across(launch *made, int size) {
  const gpu_product_job *job = &made->job;
  int width = widest_pack(&job->b, job->n, job->b.row_step, size), lanes = GPU_SECTOR / (width * size);
  for (; lanes < GPU_WARP; lanes *= 2) {
    int wanted = lanes * width * size < CACHE_LINE ? ENOUGH_BLOCKS : MANY_BLOCKS;
    if (lanes * width >= job->n || count_pieces(made, 1, 2L * lanes * width) < wanted) break;
  }
  made->key.columns = true;
  made->key.width = (uint8_t)width;
  made->key.lane_bits = (uint8_t)gpu_bits_for(lanes);
  choose_steps(made, ty_ceil_div(job->k, GPU_THREADS / lanes), MOST_COLUMN_STEPS << (width * size < GPU_WORD));
  cut(made, 1, lanes * width);
}

/* Every block has to read the row, and perhaps to normalize it, so a team makes more outputs before there are more
 * blocks than multiprocessors. */
static void lay_teams_along(launch *made, int size) {
  const gpu_product_job *job = &made->job;
  int width = widest_pack(&job->b, job->k, job->b.column_step, size);
  int row_width = made->key.transposed ? 1 : widest_pack(&job->a, job->k, job->m > 1 ? job->a.row_step : 0, size);
  if (made->key.operation == GPU_PLAIN_ROW) width = (int)ty_min(width, row_width);
  int64_t packs = job->k / width;
  int lanes = 1 << gpu_bits_for(ty_min(ty_max(packs, FEWEST_LANES), GPU_WARP));
  int most_steps = MOST_STEPS << (width * size < GPU_WORD);
  while (lanes < GPU_THREADS && packs > (int64_t)lanes * most_steps &&
         count_pieces(made, 1, (int64_t)GPU_THREADS / lanes * MOST_LINES) < 2L * MANY_BLOCKS)
    lanes *= 2;
  int teams = GPU_THREADS / lanes;
  int64_t lines = ty_min(ty_ceil_div(count_pieces(made, 1, teams), ONE_BLOCK_EACH), ty_ceil_div(job->n, teams));
  made->key.tile = (uint8_t)ty_min(lines, MOST_LINES);
  made->key.width = (uint8_t)width;
  made->key.lane_bits = (uint8_t)gpu_bits_for(lanes);
  choose_steps(made, ty_ceil_div(packs, lanes), most_steps);
  cut(made, 1, teams * made->key.tile);
}

static void describe_norm(const ty_normalize_plan *norm, launch *made) {
  made->job.a = (gpu_matrix){(char *)norm->data, 0, 1, 0};
  made->job.norm = gpu_describe_row_norm(norm, &made->key);
}

static void describe_rows(const ty_product_plan *plan, const ty_normalize_plan *norm, launch *made) {
  describe(plan, GPU_KERNEL_multiply_row, made);
  bool is_column = plan->n == 1 && plan->m > 1;
  if (is_column) transpose_product(&made->job);
  made->key.steady = is_column ? plan->a.is_steady : plan->b.is_steady;
  if (norm) describe_norm(norm, made);
  made->key.transposed = made->job.a.column_step != 1;
  (made->job.b.row_step == 1 ? lay_teams_along : lay_teams_across)(made, ty_size_of(plan->dtype));
}

/* The plan is judged as if its arrays were aligned, since addresses must not decide what can be fused. */
static bool suits_rows(const ty_product_plan *plan) {
  double bytes = (double)plan->batches * (double)plan->m * (double)plan->n * (double)plan->k * ty_size_of(plan->dtype);
  bool is_thin = plan->m == 1 || plan->n == 1;
  if (!is_thin && (plan->m > FEW_ROWS || bytes > MOST_FOR_FEW_ROWS || is_small(plan))) return false;
  if (plan->k > LONGEST_ROW) return false;
  ty_product_plan aligned = *plan;
  launch made;
  aligned.a.data = aligned.b.data = NULL;
  describe_rows(&aligned, NULL, &made);
  if (made.key.columns && bytes > MOST_FOR_STRIPS) return false;
  if (made.blocks < ENOUGH_BLOCKS) return bytes <= (double)made.blocks * MOST_FOR_A_BLOCK;
  return made.blocks < VERY_MANY_BLOCKS || bytes >= (double)made.blocks * LEAST_FOR_A_BLOCK;
}

/* ---- Choosing ---- */

static ty_status launch_with(const ty_queue *queue, launch *made, const ty_chain *after) {
  return gpu_launch_fused(queue, made->key, made->blocks, &made->job, sizeof made->job,
                          (gpu_fusion){.after = after, .after_width = 1});
}

ty_status gpu_product(const ty_queue *queue, const ty_product_plan *plan) {
  launch made;
  if (ty_is_complex(plan->dtype)) return gpu_multiply_by_blas(queue, plan, (gpu_epilogue){TY_OP_copy, plan->dtype});
  if (!ty_is_float(plan->dtype)) return multiply_integers(queue, plan);
  if (suits_rows(plan))
    describe_rows(plan, NULL, &made);
  else if (is_small(plan))
    describe_tiles(plan, &made);
  else
    return gpu_multiply_by_blas(queue, plan, (gpu_epilogue){TY_OP_copy, plan->dtype});
  return launch_with(queue, &made, NULL);
}

bool gpu_supports_fused_product(int device, const ty_fused_product_plan *fused) {
  const ty_product_plan *plan = &fused->plan;
  ty_product_plan for_blas;
  gpu_epilogue epilogue;
  if (!ty_is_float(plan->dtype)) return false;
  if (fused->normalizes) return plan->batches == 1 && plan->m == 1 && plan->k <= LONGEST_NORM && suits_rows(plan);
  return suits_rows(plan) || is_small(plan) || gpu_find_epilogue(fused, &for_blas, &epilogue) ||
         gpu_hopper_suits_product(device, fused);
}

/* Tiles serve for any plan, so one that was accepted still runs if TF32 has been allowed since, or if an
 * argument turns out not to start on a word. */
ty_status gpu_fused_product(const ty_queue *queue, const ty_fused_product_plan *fused) {
  const ty_product_plan *plan = &fused->plan;
  ty_product_plan for_blas;
  gpu_epilogue epilogue;
  launch made;
  if (fused->normalizes || suits_rows(plan))
    describe_rows(plan, fused->normalizes ? &fused->norm : NULL, &made);
  else if (!is_small(plan) && gpu_find_epilogue(fused, &for_blas, &epilogue))
    return gpu_multiply_by_blas(queue, &for_blas, epilogue);
  else if (!is_small(plan) && gpu_hopper_can_multiply(queue->device, plan))
    return gpu_multiply_on_hopper(queue, fused);
  else
    describe_tiles(plan, &made);
  return launch_with(queue, &made, &fused->after);
}
