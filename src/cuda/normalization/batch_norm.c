/* Batch normalization: see batch_norm.cu and short_channels.cu. */
#include "cuda/kernel.h"
#include "cuda/normalization/batch_norm_job.h"

/* A thread takes enough rows to pay for its block's sums, but not so many that their rounding builds up. */
enum { FEWEST_ROWS = 8, MOST_ROWS = 1024 };
/* Planes that are shorter than this and not whole packs are read along the image instead. */
enum { SHORT_PLANE = 256, PARTS_OF_A_WARP = 128 };

static int width_for(const ty_batch_norm_plan *plan, int64_t line) {
  const ty_channels *all = &plan->job;
  int size = ty_size_of(plan->dtype);
  uint64_t starts = ((uintptr_t)all->x | (uintptr_t)all->gradient | (uintptr_t)all->result) / size;
  return gpu_alignment(starts | (uint64_t)line, GPU_WORD / size);
}

/* Each column has sums of its own, which is worth it only if the column is long. */
static bool suits_columns(const ty_batch_norm_plan *plan) {
  enum { LONG_COLUMN = 32 };
  const ty_channels *all = &plan->job;
  bool has_small_packs = width_for(plan, all->area) * ty_size_of(plan->dtype) < GPU_WORD / 2;
  return all->area < FEWEST_ROWS || (all->area < SHORT_PLANE && has_small_packs && all->images >= LONG_COLUMN);
}

/* One wave of blocks is the fastest, if the tiles can nearly fill it. Otherwise it takes many to end evenly. */
static int64_t choose_runs(int device, int64_t tiles, int64_t batches) {
  enum { RESIDENT = 2, FILLING_RUNS = 4, MANY_WAVES = 8 };
  int64_t wave = RESIDENT * (int64_t)gpu_multiprocessors(device), runs = wave / tiles;
  if (runs < FILLING_RUNS || batches > runs * MOST_ROWS) runs = ty_ceil_div(MANY_WAVES * wave, tiles);
  return ty_max(ty_min(runs, ty_ceil_div(batches, FEWEST_ROWS)), ty_ceil_div(batches, MOST_ROWS));
}

static gpu_channels share_out(int device, const ty_channels *all, const gpu_key *key) {
  int64_t area = key->columns ? all->area : all->area / key->width;
  int64_t rows = key->columns ? all->images : all->images * area;
  int64_t packs = key->columns ? all->channels * area / key->width : all->channels;
  int64_t tiles = key->columns ? ty_ceil_div(packs, GPU_CHANNEL_PACKS) : packs, across = ty_ceil_div(packs, tiles);
  int64_t down = GPU_THREADS / across, runs = choose_runs(device, tiles, ty_ceil_div(rows, down));
  return (gpu_channels){.all = *all,
                        .rows = rows,
                        .packs = packs,
                        .parts = key->columns ? runs * area : runs,
                        .runs = (int)runs,
                        .down = (int)down,
                        .tiles = gpu_divisor_of(tiles),
                        .across = gpu_divisor_of(across),
                        .area = gpu_divisor_of(area)};
}

/* There would be too few rows to share among the threads of a block. */
static bool has_short_channels(const ty_channels *all) {
  enum { SHORT_CHANNEL = 32, MANY_CHANNELS = 1 << 16, LONGEST = 1024 };
  return all->area == 1 && all->images <= (all->channels >= MANY_CHANNELS ? LONGEST : SHORT_CHANNEL);
}

static ty_status normalize_between(const ty_queue *queue, const ty_batch_norm_plan *plan, const ty_chain *before,
                                   const ty_chain *after) {
  const ty_channels *all = &plan->job;
  gpu_key key = gpu_key_of(GPU_KERNEL_sum_channels, all->gradient != NULL, plan->dtype);
  if (has_short_channels(all) && !gpu_has_links(before) && !gpu_has_links(after)) {
    key.steps = FEWEST_ROWS;
    return gpu_launch(queue, gpu_key_for(GPU_KERNEL_normalize_short_channels, key),
                      ty_ceil_div(all->channels, GPU_THREADS), all);
  }
  key.columns = suits_columns(plan);
  key.width = (uint8_t)width_for(plan, key.columns ? all->channels * all->area : all->area);
  key.lane_bits = (uint8_t)gpu_bits_for(GPU_THREADS);
  gpu_channels job = share_out(queue->device, all, &key);
  int64_t blocks = job.runs * (int64_t)job.tiles.value;
  if (all->is_training || all->gradient) {
    TY_TRY(ty_scratch(all->channels * job.parts * (int64_t)sizeof *job.sums, &job.sums));
    TY_TRY(ty_scratch(all->channels * (int64_t)sizeof *job.maps, &job.maps));
    TY_TRY(gpu_launch_fused(queue, key, blocks, &job, sizeof job, (gpu_fusion){before, NULL, key.width}));
    gpu_key finding = gpu_key_of(GPU_KERNEL_find_channel_maps, 0, plan->dtype);
    finding.lane_bits = (uint8_t)gpu_bits_for(job.parts <= PARTS_OF_A_WARP ? GPU_WARP : GPU_THREADS);
    TY_TRY(gpu_launch(queue, finding, ty_ceil_div(all->channels, GPU_THREADS >> finding.lane_bits), &job));
  }
  return gpu_launch_fused(queue, gpu_key_for(GPU_KERNEL_map_channels, key), blocks, &job, sizeof job,
                          (gpu_fusion){NULL, after, 0, key.width});
}

ty_status gpu_batch_norm(const ty_queue *queue, const ty_batch_norm_plan *plan) {
  return normalize_between(queue, plan, NULL, NULL);
}

ty_status gpu_fused_batch_norm(const ty_queue *queue, const ty_fused_batch_norm_plan *fused) {
  return normalize_between(queue, &fused->plan, &fused->before, &fused->after);
}
