/* Running folds: see scan.cu. */
#include "cuda/reductions/scan_job.h"
#include "cuda/rows.h"

/* A thread holds about this many bytes of a row's results, in at most that many packs. */
enum { HELD_BYTES = 128, MOST_PACKS = 16 };
/* A thread goes down a short column alone. Longer ones are cut into runs, whose totals are scanned first. */
enum { COLUMN_STEPS = 8, LONGEST_WHOLE_COLUMN = 256, RUN_LENGTH = 64 };
/* Up to so many elements, launches take longer than scattered accesses. */
enum { FEW_ELEMENTS = 1 << 16 };

/* Cleared by a launch, so that a replay of the launches starts afresh. */
static ty_status prepare_boards(const ty_queue *queue, const gpu_key *key, gpu_row_scan *job) {
  int64_t tiles = (int64_t)job->rows.tiles.value, notices = tiles + tiles / (GPU_WARP - 1);
  job->board_words = notices * ty_ceil_div(ty_size_of(key->math), 4);
  int64_t words = 1 + job->rows.count * job->board_words;
  TY_TRY(ty_scratch(words * (int64_t)sizeof *job->turns, &job->turns));
  job->boards = job->turns + 1;
  return gpu_fill(queue, &(ty_fill_plan){TY_INTEGER_STEPS, {words}, TY_INT64, (char *)job->turns});
}

static ty_status scan_rows(const ty_queue *queue, const ty_scan_plan *plan, gpu_key key) {
  gpu_row_scan job = {{plan->data, plan->result, plan->sizes.outer, plan->sizes.along}};
  int64_t pack_bytes = key.width * ty_max(ty_max(ty_size_of(plan->math), ty_size_of(plan->dtype)), 4);
  int steps = (int)ty_min(HELD_BYTES / pack_bytes, MOST_PACKS);
  int64_t blocks = gpu_arrange_rows(&key, &job.rows, (gpu_row_steps){steps, steps + 1});
  if (key.split) TY_TRY(prepare_boards(queue, &key, &job));
  return gpu_launch(queue, key, blocks, &job);
}

static ty_status scan_columns(const ty_queue *queue, const ty_scan_plan *plan, gpu_key key) {
  ty_around_axis sizes = plan->sizes;
  key.columns = true;
  key.steps = COLUMN_STEPS;
  key.width = (uint8_t)gpu_alignment((uint64_t)sizes.inner, key.width);
  int run_length = sizes.along <= LONGEST_WHOLE_COLUMN ? LONGEST_WHOLE_COLUMN : RUN_LENGTH;
  int64_t runs = ty_ceil_div(sizes.along, run_length), packs = sizes.inner / key.width;
  gpu_column_scan job = {.data = plan->data,
                         .result = plan->result,
                         .positions = (ty_int64 *)plan->positions,
                         .along = sizes.along,
                         .inner = sizes.inner,
                         .units = sizes.outer * runs * packs,
                         .packs = gpu_divisor_of(packs),
                         .runs = gpu_divisor_of(runs),
                         .run_length = run_length};
  int64_t blocks = ty_ceil_div(job.units, GPU_THREADS);
  if (plan->positions) return gpu_launch(queue, gpu_key_for(GPU_KERNEL_scan_extremes, key), blocks, &job);
  if (runs > 1) {
    TY_TRY(ty_scratch(job.units * key.width * ty_size_of(plan->math), &job.totals));
    TY_TRY(gpu_launch(queue, gpu_key_for(GPU_KERNEL_total_runs, key), blocks, &job));
    TY_TRY(
        gpu_scan_in_place(queue, plan->fold, plan->math, (ty_around_axis){sizes.outer, runs, sizes.inner}, job.totals));
  }
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_scan_columns, key), blocks, &job);
}

/* Positions are found only by a thread that takes a whole column. */
bool gpu_supports_scan(int device, const ty_scan_plan *plan) {
  (void)device;
  ty_around_axis sizes = plan->sizes;
  return !plan->positions ||
         (sizes.along <= LONGEST_WHOLE_COLUMN && (sizes.inner > 1 || sizes.outer * sizes.along <= FEW_ELEMENTS));
}

ty_status gpu_scan(const ty_queue *queue, const ty_scan_plan *plan) {
  gpu_key key = {GPU_KERNEL_scan_rows, (uint8_t)plan->fold, plan->math, 2, {plan->result_dtype, plan->dtype}};
  key.width = (uint8_t)(plan->positions ? 1 : gpu_pack_width(&key, plan->data, plan->result));
  return plan->sizes.inner == 1 && !plan->positions ? scan_rows(queue, plan, key) : scan_columns(queue, plan, key);
}

/* The thread that writes an element is the one that reads it. */
ty_status gpu_scan_in_place(const ty_queue *queue, int fold, ty_dtype dtype, ty_around_axis sizes, char *data) {
  return gpu_scan(queue, &(ty_scan_plan){fold, dtype, dtype, dtype, sizes, data, data});
}
