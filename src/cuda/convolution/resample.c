/* Resizing: see resample.cu. */
#include "cuda/convolution/resample_job.h"
#include "cuda/kernel.h"

/* Up to this many taps on each axis stay in registers, and both axes are mixed at once. */
enum { MOST_HELD = 6 };

static ty_dtype math_of(const ty_resample_plan *plan) { return plan->dtype == TY_FLOAT64 ? TY_FLOAT64 : TY_FLOAT32; }

/* Neighbouring threads read neighbouring weights. */
static ty_status fill_tables(const ty_queue *queue, const ty_resample_plan *plan, bool transposed,
                             gpu_tap_tables *job) {
  int64_t rows[2] = {0}, weight_bytes[2] = {0};
  for (int i = 0; i < 2; i++) {
    const ty_resized_axis *axis = &job->axes[i];
    if (!axis->is_kept) rows[i] = transposed ? axis->input : axis->output;
    weight_bytes[i] = rows[i] * (transposed ? axis->most_uses : axis->most_taps) * ty_size_of(math_of(plan));
  }
  ty_tap_run *runs;
  TY_TRY(ty_scratch((rows[0] + rows[1]) * (int64_t)sizeof *runs + weight_bytes[0] + weight_bytes[1], &runs));
  char *weights = (char *)(runs + rows[0] + rows[1]);
  for (int i = 0; i < 2; runs += rows[i], weights += weight_bytes[i], i++) {
    job->plain[i] = job->tables[i];
    job->tables[i] = (ty_tap_table){runs, weights, rows[i], 1, rows[i], math_of(plan) == TY_FLOAT64};
  }
  gpu_key key = gpu_key_of(GPU_KERNEL_fill_tap_tables, transposed ? 0 : plan->down.filter, math_of(plan));
  key.transposed = transposed;
  return gpu_launch(queue, key, ty_ceil_div(rows[0] + rows[1], GPU_THREADS), job);
}

typedef struct {
  char *data;
  ty_dtype dtype;
  int64_t height, width;
} images;

/* `key` has the kernel, the operation and the taps. */
static ty_status launch_pass(const ty_queue *queue, const ty_resample_plan *plan, const gpu_tap_tables *tables,
                             gpu_key key, images from, images to) {
  enum { ENOUGH_THREADS = 1 << 17, MOST_STEPS = 8, MOST_LOADS = 64 };
  int64_t pixel = ty_pixel_length(plan), count = plan->planes / pixel;
  int size = (int)ty_max(ty_size_of(from.dtype), ty_size_of(to.dtype));
  uint64_t starts = (uintptr_t)from.data / ty_size_of(from.dtype) | (uintptr_t)to.data / ty_size_of(to.dtype);
  key.width = (uint8_t)gpu_alignment(starts | (uint64_t)pixel, GPU_WORD / size);
  int64_t packs = pixel / key.width, places = to.height * to.width * packs, loads = key.tile * key.tile_rows;
  /* Images share a thread's weights, as long as that leaves enough threads. */
  int64_t most = key.width > 1 || loads == 0 ? 1 : ty_min(MOST_LOADS / loads, count * places / ENOUGH_THREADS);
  key.steps = (uint8_t)ty_ceil_div(count, ty_ceil_div(count, ty_clamped(most, 1, MOST_STEPS)));
  key.operand_count = 2, key.dtypes[0] = to.dtype, key.dtypes[1] = from.dtype;
  key.columns = packs > 1;
  key.wide = plan->planes * ty_max(from.height * from.width, to.height * to.width) > INT32_MAX - GPU_THREADS;
  int64_t groups = ty_ceil_div(count, key.steps);
  gpu_resampling job = {from.data,
                        to.data,
                        groups * places,
                        count,
                        groups,
                        from.height,
                        from.width,
                        gpu_divisor_of(packs),
                        gpu_divisor_of(to.width),
                        gpu_divisor_of(to.height),
                        plan->down,
                        plan->across,
                        tables->tables[0],
                        tables->tables[1]};
  return gpu_launch(queue, key, ty_ceil_div(job.threads, GPU_THREADS), &job);
}

static gpu_key key_to_mix(const ty_resample_plan *plan, int kept) {
  int down = kept & GPU_KEEPS_DOWN ? 1 : ty_pass_along(plan, &plan->down).most_taps;
  int across = kept & GPU_KEEPS_ACROSS ? 1 : ty_pass_along(plan, &plan->across).most_taps;
  int clamps = plan->order == TY_ACROSS_FIRST ? GPU_CLAMPS_ACROSS : plan->order == TY_DOWN_FIRST ? GPU_CLAMPS_DOWN : 0;
  gpu_key key = gpu_key_of(GPU_KERNEL_mix_taps, kept | clamps, math_of(plan));
  key.tile_rows = down <= MOST_HELD ? down : 0, key.tile = across <= MOST_HELD ? across : 0;
  return key;
}

ty_status gpu_resample(const ty_queue *queue, const ty_resample_plan *plan) {
  ty_pass down = ty_pass_along(plan, &plan->down), across = ty_pass_along(plan, &plan->across);
  ty_dtype dtype = ty_only_picks(plan) ? gpu_bits_dtype(ty_size_of(plan->dtype)) : plan->dtype;
  images from = {(char *)plan->source, dtype, down.from, across.from}, to = {plan->result, dtype, down.to, across.to};
  gpu_tap_tables tables = {{plan->down, plan->across}};
  int kept = (plan->down.is_kept ? GPU_KEEPS_DOWN : 0) | (plan->across.is_kept ? GPU_KEEPS_ACROSS : 0);
  if (ty_only_picks(plan)) {
    gpu_key key = gpu_key_of(GPU_KERNEL_pick_nearest, kept, TY_FLOAT32);
    key.tile = key.tile_rows = 1;
    return launch_pass(queue, plan, &tables, key, from, to);
  }
  TY_TRY(fill_tables(queue, plan, false, &tables));
  if (plan->transposed) TY_TRY(fill_tables(queue, plan, true, &tables));
  if (kept || ty_max(down.most_taps, across.most_taps) <= MOST_HELD)
    return launch_pass(queue, plan, &tables, key_to_mix(plan, kept), from, to);

  /* Mixing rows reads memory in order, so it is done where there are more of them. */
  bool across_first = plan->order == TY_ANY_ORDER ? down.to > down.from : plan->order == TY_ACROSS_FIRST;
  images between = {NULL, math_of(plan), across_first ? down.from : down.to, across_first ? across.to : across.from};
  TY_TRY(ty_scratch(plan->planes * between.height * between.width * ty_size_of(between.dtype), &between.data));
  gpu_key mixes_rows = key_to_mix(plan, GPU_KEEPS_ACROSS), mixes_columns = key_to_mix(plan, GPU_KEEPS_DOWN);
  TY_TRY(launch_pass(queue, plan, &tables, across_first ? mixes_columns : mixes_rows, from, between));
  return launch_pass(queue, plan, &tables, across_first ? mixes_rows : mixes_columns, between, to);
}
