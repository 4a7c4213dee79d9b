/* Batch normalization. A thread takes a whole channel if its lines are long. Otherwise the loops go across channels. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"

enum { ELEMENTS_PER_THREAD = 1 << 14, LEAST_LINE = 64, ROWS_PER_RUN = 128, FEW_ELEMENTS = 256 };

TY_CPU_LACKS(fused_batch_norm)

static const ty_loops *loops_of(const ty_batch_norm_plan *plan) { return ty_loops_for(ty_math_dtype(plan->dtype)); }

/* `element` and `pitch` count elements. */
static ty_channel_lines lines_at(const ty_batch_norm_plan *plan, int64_t element, ty_extent extent, int64_t pitch) {
  const ty_channels *job = &plan->job;
  int64_t size = ty_size_of(plan->dtype), bytes = element * size;
  const char *gradient = job->gradient ? job->gradient + bytes : NULL;
  return (ty_channel_lines){plan->dtype,    extent.height, extent.width,        pitch * size,
                            job->x + bytes, gradient,      job->result + bytes, job->is_training};
}

/* ---- From sums to a map ---- */

static bool needs_sums(const ty_channels *job) { return job->is_training || job->gradient; }

static ty_dtype dtype_of(const ty_batch_norm_plan *plan, bool is_wide) { return is_wide ? TY_FLOAT32 : plan->dtype; }

static double load_or(ty_dtype dtype, const char *array, int64_t index, double otherwise) {
  return array ? ty_load_float(dtype, array, index) : otherwise;
}

static double first_of(const ty_batch_norm_plan *plan, int64_t channel) {
  const ty_channels *job = &plan->job;
  return job->is_training ? ty_load_float(plan->dtype, job->x, channel * job->area)
                          : ty_load_float(dtype_of(plan, job->has_wide_statistics), job->running_mean, channel);
}

/* Also writes the channel's statistics or gradients. */
static ty_channel_map map_for(const ty_batch_norm_plan *plan, int64_t channel, ty_channel_sums sums) {
  const ty_channels *job = &plan->job;
  ty_dtype of_parameters = dtype_of(plan, job->has_wide_parameters);
  ty_dtype of_statistics = dtype_of(plan, job->has_wide_statistics);
  ty_moments running = {load_or(of_statistics, job->running_mean, channel, 0),
                        load_or(of_statistics, job->running_variance, channel, 1)};
  ty_channel_outcome outcome =
      ty_outcome_of(job, channel, sums, first_of(plan, channel), running,
                    load_or(of_parameters, job->weight, channel, 1), load_or(of_parameters, job->bias, channel, 0));
  if (job->is_training && job->running_mean) {
    ty_store_float(of_statistics, job->running_mean, channel, outcome.running.mean);
    ty_store_float(of_statistics, job->running_variance, channel, outcome.running.variance);
  }
  if (job->gradient) {
    ty_store_float(of_parameters, job->weight_gradient, channel, outcome.weight_gradient);
    ty_store_float(of_parameters, job->bias_gradient, channel, outcome.bias_gradient);
  }
  return outcome.map;
}

static ty_channel_map halved_map_for(const ty_batch_norm_plan *plan, int64_t channel, ty_channel_sums sums) {
  return ty_halved_map(map_for(plan, channel, sums), plan->dtype == TY_FLOAT64);
}

/* ---- An element at a time, in float64. For a few elements that is quicker than setting up the loops. ---- */

static void normalize_elements(const ty_batch_norm_plan *plan, int64_t channel) {
  const ty_channels *job = &plan->job;
  int64_t count = 0, places[FEW_ELEMENTS];
  for (int64_t line = channel; line < job->images * job->channels; line += job->channels)
    for (int64_t i = 0; i < job->area; i++) places[count++] = line * job->area + i;

  double first = first_of(plan, channel);
  ty_channel_sums sums = {0};
  for (const int64_t *at = places; at < places + count; at++)
    sums = ty_add_element(sums, ty_load_float(plan->dtype, job->x, *at) - first,
                          load_or(plan->dtype, job->gradient, *at, 0));
  ty_channel_map map = ty_halved_map(map_for(plan, channel, sums), true);
  for (const int64_t *at = places; at < places + count; at++) {
    double result = (ty_load_float(plan->dtype, job->x, *at) / 2 - map.mean) * map.of_x + map.constant;
    if (job->gradient)
      result = (ty_load_float(plan->dtype, job->gradient, *at) + (job->is_training ? result : 0)) * map.scale;
    ty_store_float(plan->dtype, job->result, *at, result);
  }
}

/* ---- A channel at a time ---- */

static void normalize_channels(void *context, int64_t begin, int64_t end) {
  const ty_batch_norm_plan *plan = context;
  const ty_channels *job = &plan->job;
  for (int64_t channel = begin; channel < end; channel++) {
    ty_channel_lines lines =
        lines_at(plan, channel * job->area, (ty_extent){job->area, job->images}, job->channels * job->area);
    ty_channel_sums sums = {0};
    if (needs_sums(job)) sums = loops_of(plan)->sum_channel(&lines, first_of(plan, channel));
    loops_of(plan)->map_channel(&lines, halved_map_for(plan, channel, sums));
  }
}

/* ---- Across channels. A row is one image, or several short ones. A tile is a run of the rows of some columns. ---- */

typedef struct {
  const ty_batch_norm_plan *plan;
  int64_t image_size, columns, tiles_across, runs;
  ty_channel_sums *sums; /* by run and column */
  ty_channel_map *maps;  /* by channel */
} matrix;

typedef struct {
  int64_t run, column, width;
} tile;

static tile tile_at(const matrix *all, int64_t index) {
  int64_t column = index % all->tiles_across * TY_MAX_CHANNEL_COLUMNS;
  return (tile){index / all->tiles_across, column, ty_min(TY_MAX_CHANNEL_COLUMNS, all->columns - column)};
}

static void list_channels(const matrix *all, tile own, int64_t *channels) {
  const ty_channels *job = &all->plan->job;
  int64_t place = own.column % job->area, channel = own.column % all->image_size / job->area;
  for (int64_t i = 0; i < own.width; i++) {
    channels[i] = channel;
    if (++place == job->area) place = 0, channel = channel + 1 < job->channels ? channel + 1 : 0;
  }
}

/* Gives the whole rows, and then a last one with fewer images. Where that has any, there is only one tile across. */
static void list_lines(const matrix *all, tile own, ty_channel_lines lines[2]) {
  int64_t start = own.run * ROWS_PER_RUN * all->columns;
  int64_t count = ty_min(ROWS_PER_RUN * all->columns, all->plan->job.images * all->image_size - start);
  int64_t rest = count % all->columns;
  lines[0] = lines_at(all->plan, start + own.column, (ty_extent){own.width, count / all->columns}, all->columns);
  lines[1] = lines_at(all->plan, start + count - rest, (ty_extent){rest, 1}, rest);
}

static void sum_tiles(void *context, int64_t begin, int64_t end) {
  const matrix *all = context;
  for (int64_t index = begin, channels[TY_MAX_CHANNEL_COLUMNS]; index < end; index++) {
    tile own = tile_at(all, index);
    ty_column_sums sums = {0};
    list_channels(all, own, channels);
    for (int64_t i = 0; i < own.width; i++) sums.first[i] = first_of(all->plan, channels[i]);
    ty_channel_lines lines[2];
    list_lines(all, own, lines);
    for (int i = 0; i < TY_COUNT_OF(lines); i++) loops_of(all->plan)->sum_channel_columns(&lines[i], &sums);
    for (int64_t i = 0; i < own.width; i++)
      all->sums[own.run * all->columns + own.column + i] =
          (ty_channel_sums){sums.d[i], sums.dd[i], sums.g[i], sums.gd[i]};
  }
}

static void find_maps(void *context, int64_t begin, int64_t end) {
  const matrix *all = context;
  int64_t area = all->plan->job.area, count = all->runs * all->columns;
  for (int64_t channel = begin; channel < end; channel++) {
    ty_channel_sums sums = {0};
    for (int64_t start = channel * area; all->sums && start < count; start += all->image_size)
      for (int64_t place = 0; place < area; place++) sums = ty_add_sums(sums, all->sums[start + place]);
    all->maps[channel] = halved_map_for(all->plan, channel, sums);
  }
}

static void map_tiles(void *context, int64_t begin, int64_t end) {
  const matrix *all = context;
  ty_dtype math = all->plan->dtype == TY_FLOAT64 ? TY_FLOAT64 : TY_FLOAT32;
  for (int64_t index = begin, channels[TY_MAX_CHANNEL_COLUMNS]; index < end; index++) {
    tile own = tile_at(all, index);
    ty_column_maps maps;
    list_channels(all, own, channels);
    for (int64_t i = 0; i < own.width; i++) {
      const ty_channel_map *map = &all->maps[channels[i]];
      ty_store_float(math, maps.mean, i, map->mean);
      ty_store_float(math, maps.of_x, i, map->of_x);
      ty_store_float(math, maps.constant, i, map->constant);
      ty_store_float(math, maps.scale, i, map->scale);
    }
    ty_channel_lines lines[2];
    list_lines(all, own, lines);
    for (int i = 0; i < TY_COUNT_OF(lines); i++) loops_of(all->plan)->map_channel_columns(&lines[i], &maps);
  }
}

static ty_status normalize_columns(const ty_batch_norm_plan *plan) {
  const ty_channels *job = &plan->job;
  int64_t image_size = job->channels * job->area;
  int64_t together = ty_min(ty_max(TY_MAX_CHANNEL_COLUMNS / image_size, 1), job->images);
  matrix all = {plan, image_size, together * image_size, ty_ceil_div(together * image_size, TY_MAX_CHANNEL_COLUMNS),
                ty_ceil_div(job->images, together * ROWS_PER_RUN)};
  int64_t tiles = all.runs * all.tiles_across, grain = ELEMENTS_PER_THREAD * tiles / (job->images * image_size);
  TY_TRY(ty_scratch(job->channels * (int64_t)sizeof *all.maps, &all.maps));
  if (needs_sums(job)) {
    TY_TRY(ty_scratch(all.runs * all.columns * (int64_t)sizeof *all.sums, &all.sums));
    ty_parallel(tiles, grain, sum_tiles, &all);
  }
  ty_parallel(job->channels, ELEMENTS_PER_THREAD / (LEAST_LINE + all.runs * together * job->area), find_maps, &all);
  ty_parallel(tiles, grain, map_tiles, &all);
  return TY_OK;
}

ty_status ty_cpu_batch_norm(const ty_queue *queue, const ty_batch_norm_plan *plan) {
  (void)queue;
  const ty_channels *job = &plan->job;
  if (job->images * job->channels * job->area <= FEW_ELEMENTS) {
    for (int64_t channel = 0; channel < job->channels; channel++) normalize_elements(plan, channel);
    return TY_OK;
  }
  if (job->area < LEAST_LINE) return normalize_columns(plan);
  ty_parallel(job->channels, ELEMENTS_PER_THREAD / job->images / job->area, normalize_channels, (void *)plan);
  return TY_OK;
}
