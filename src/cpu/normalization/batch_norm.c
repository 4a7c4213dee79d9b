/* Batch normalization. A thread takes a whole channel if its lines are long. Otherwise the loops go across channels. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"

#include <string.h>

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

/* ---- From sums to maps, for up to TY_MAX_CHANNEL_COLUMNS channels at a time ---- */

static bool needs_sums(const ty_channels *job) { return job->is_training || job->gradient; }

static ty_dtype dtype_of(const ty_batch_norm_plan *plan, bool is_wide) { return is_wide ? TY_FLOAT32 : plan->dtype; }

static void load_or(double *values, ty_dtype dtype, const char *array, ty_span channels, double otherwise) {
  int64_t count = channels.end - channels.begin;
  if (array) ty_conversion(dtype, TY_FLOAT64)(count, values, array + channels.begin * ty_size_of(dtype));
  for (int64_t i = 0; !array && i < count; i++) values[i] = otherwise;
}

static void store(char *array, ty_dtype dtype, ty_span channels, const double *values) {
  ty_conversion(TY_FLOAT64, dtype)(channels.end - channels.begin, array + channels.begin * ty_size_of(dtype), values);
}

static void load_firsts(const ty_batch_norm_plan *plan, ty_span channels, double *firsts) {
  const ty_channels *job = &plan->job;
  if (!job->is_training)
    load_or(firsts, dtype_of(plan, job->has_wide_statistics), job->running_mean, channels, 0);
  else if (job->area == 1)
    load_or(firsts, plan->dtype, job->x, channels, 0);
  else
    for (int64_t i = channels.begin; i < channels.end; i++)
      *firsts++ = ty_load_float(plan->dtype, job->x, i * job->area);
}

static double first_of(const ty_batch_norm_plan *plan, int64_t channel) {
  double first;
  load_firsts(plan, (ty_span){channel, channel + 1}, &first);
  return first;
}

static void set_sums(ty_column_sums *sums, int64_t i, ty_channel_sums own) {
  sums->d[i] = own.d, sums->dd[i] = own.dd, sums->g[i] = own.g, sums->gd[i] = own.gd;
}

/* Also writes the channels' statistics or gradients. */
static void find_maps(const ty_batch_norm_plan *plan, ty_dtype math, ty_span channels, const ty_column_sums *sums,
                      ty_column_maps *maps) {
  const ty_channels *job = &plan->job;
  ty_dtype of_parameters = dtype_of(plan, job->has_wide_parameters);
  ty_dtype of_statistics = dtype_of(plan, job->has_wide_statistics);
  ty_column_parameters own;
  load_or(own.weight, of_parameters, job->weight, channels, 1);
  load_or(own.bias, of_parameters, job->bias, channels, 0);
  load_or(own.running_mean, of_statistics, job->running_mean, channels, 0);
  load_or(own.running_variance, of_statistics, job->running_variance, channels, 1);
  ty_loops_for(math)->find_channel_maps(job, channels, sums, &own, maps);
  if (job->is_training && job->running_mean) {
    store(job->running_mean, of_statistics, channels, own.running_mean);
    store(job->running_variance, of_statistics, channels, own.running_variance);
  }
  if (job->gradient) {
    store(job->weight_gradient, of_parameters, channels, own.weight);
    store(job->bias_gradient, of_parameters, channels, own.bias);
  }
}

/* ---- An element at a time, in float64. For a few elements that is quicker than setting up the loops. ---- */

static void normalize_elements(const ty_batch_norm_plan *plan) {
  const ty_channels *job = &plan->job;
  ty_span all = {0, job->images * job->channels * job->area}, channels = {0, job->channels};
  double x[FEW_ELEMENTS] = {0}, g[FEW_ELEMENTS] = {0};
  load_or(x, plan->dtype, job->x, all, 0);
  load_or(g, plan->dtype, job->gradient, all, 0);
  ty_column_sums sums;
  load_firsts(plan, channels, sums.first);
  for (int64_t channel = 0; channel < job->channels; channel++) {
    ty_channel_sums own = {0};
    for (int64_t start = channel * job->area; start < all.end; start += job->channels * job->area)
      for (int64_t i = start; i < start + job->area; i++) own = ty_add_element(own, x[i] - sums.first[channel], g[i]);
    set_sums(&sums, channel, own);
  }
  ty_column_maps maps;
  find_maps(plan, TY_FLOAT64, channels, &sums, &maps);
  const double *mean = (double *)maps.mean, *of_x = (double *)maps.of_x, *constant = (double *)maps.constant;
  for (int64_t i = 0; i < all.end;) {
    for (int64_t channel = 0; channel < job->channels; channel++) {
      for (int64_t end = i + job->area; i < end; i++) {
        x[i] = (x[i] / 2 - mean[channel]) * of_x[channel] + constant[channel];
        if (job->gradient) x[i] = (job->is_training ? x[i] + g[i] : g[i]) * ((double *)maps.scale)[channel];
      }
    }
  }
  store(job->result, plan->dtype, all, x);
}

/* ---- A channel at a time ---- */

static void normalize_channels(void *context, int64_t begin, int64_t end) {
  const ty_batch_norm_plan *plan = context;
  const ty_channels *job = &plan->job;
  ty_column_sums sums;
  ty_column_maps maps;
  for (int64_t channel = begin; channel < end; channel++) {
    ty_channel_lines lines =
        lines_at(plan, channel * job->area, (ty_extent){job->area, job->images}, job->channels * job->area);
    sums.first[0] = first_of(plan, channel);
    set_sums(&sums, 0, needs_sums(job) ? loops_of(plan)->sum_channel(&lines, sums.first[0]) : (ty_channel_sums){0});
    find_maps(plan, ty_math_dtype(plan->dtype), (ty_span){channel, channel + 1}, &sums, &maps);
    loops_of(plan)->map_channel(&lines, &maps);
  }
}

/* ---- Across channels. A row is one image, or several short ones. A tile is a run of the rows of some columns. ---- */

typedef struct {
  const ty_batch_norm_plan *plan;
  int64_t image_size, columns, tiles_across, runs;
  ty_channel_sums *sums; /* by run and column */
  ty_column_maps *maps;  /* by channel */
} matrix;

typedef struct {
  int64_t run, column, width;
} tile;

static tile tile_at(const matrix *all, int64_t index) {
  int64_t column = index % all->tiles_across * TY_MAX_CHANNEL_COLUMNS;
  return (tile){index / all->tiles_across, column, ty_min(TY_MAX_CHANNEL_COLUMNS, all->columns - column)};
}

static bool are_channels(const matrix *all) { return all->columns == all->plan->job.channels; }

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

static void sum_tile(const matrix *all, tile own, ty_column_sums *sums) {
  *sums = (ty_column_sums){0};
  if (are_channels(all)) {
    load_firsts(all->plan, (ty_span){own.column, own.column + own.width}, sums->first);
  } else {
    int64_t channels[TY_MAX_CHANNEL_COLUMNS];
    list_channels(all, own, channels);
    for (int64_t i = 0; i < own.width; i++)
      sums->first[i] = i > 0 && channels[i] == channels[i - 1] ? sums->first[i - 1] : first_of(all->plan, channels[i]);
  }
  ty_channel_lines lines[2];
  list_lines(all, own, lines);
  for (int i = 0; i < TY_COUNT_OF(lines); i++) loops_of(all->plan)->sum_channel_columns(&lines[i], sums);
}

static void sum_tiles(void *context, int64_t begin, int64_t end) {
  const matrix *all = context;
  for (int64_t index = begin; index < end; index++) {
    tile own = tile_at(all, index);
    ty_column_sums sums;
    sum_tile(all, own, &sums);
    for (int64_t i = 0; i < own.width; i++)
      all->sums[own.run * all->columns + own.column + i] =
          (ty_channel_sums){sums.d[i], sums.dd[i], sums.g[i], sums.gd[i]};
  }
}

static void find_groups_of_maps(void *context, int64_t begin, int64_t end) {
  const matrix *all = context;
  const ty_channels *job = &all->plan->job;
  for (int64_t group = begin, count = all->runs * all->columns; group < end; group++) {
    ty_span channels = {group * TY_MAX_CHANNEL_COLUMNS, ty_min((group + 1) * TY_MAX_CHANNEL_COLUMNS, job->channels)};
    ty_column_sums sums;
    load_firsts(all->plan, channels, sums.first);
    for (int64_t channel = channels.begin; channel < channels.end; channel++) {
      ty_channel_sums own = {0};
      for (int64_t start = channel * job->area; all->sums && start < count; start += all->image_size)
        for (int64_t place = 0; place < job->area; place++) own = ty_add_sums(own, all->sums[start + place]);
      set_sums(&sums, channel - channels.begin, own);
    }
    find_maps(all->plan, ty_math_dtype(all->plan->dtype), channels, &sums, &all->maps[group]);
  }
}

FORMULA void spread_maps(const matrix *all, tile own, size_t size, ty_column_maps *maps) {
  int64_t channels[TY_MAX_CHANNEL_COLUMNS];
  list_channels(all, own, channels);
  for (int64_t i = 0; i < own.width; i++) {
    const ty_column_maps *group = &all->maps[channels[i] / TY_MAX_CHANNEL_COLUMNS];
    size_t to = (size_t)i * size, from = (size_t)channels[i] % TY_MAX_CHANNEL_COLUMNS * size;
    memcpy(maps->mean + to, group->mean + from, size), memcpy(maps->of_x + to, group->of_x + from, size);
    memcpy(maps->constant + to, group->constant + from, size), memcpy(maps->scale + to, group->scale + from, size);
  }
}

static void map_tile(const matrix *all, tile own, const ty_column_maps *maps) {
  ty_channel_lines lines[2];
  list_lines(all, own, lines);
  for (int i = 0; i < TY_COUNT_OF(lines); i++) loops_of(all->plan)->map_channel_columns(&lines[i], maps);
}

static void map_tiles(void *context, int64_t begin, int64_t end) {
  const matrix *all = context;
  for (int64_t index = begin; index < end; index++) {
    tile own = tile_at(all, index);
    ty_column_maps maps;
    all->plan->dtype == TY_FLOAT64 ? spread_maps(all, own, sizeof(double), &maps)
                                   : spread_maps(all, own, sizeof(float), &maps);
    map_tile(all, own, &maps);
  }
}

/* Where a tile has all the elements of its channels, it stays in the cache from their sums to their results. */
static void normalize_tiles(void *context, int64_t begin, int64_t end) {
  const matrix *all = context;
  ty_column_sums sums = {0};
  ty_column_maps maps;
  for (int64_t index = begin; index < end; index++) {
    tile own = tile_at(all, index);
    if (needs_sums(&all->plan->job)) sum_tile(all, own, &sums);
    find_maps(all->plan, ty_math_dtype(all->plan->dtype), (ty_span){own.column, own.column + own.width}, &sums, &maps);
    map_tile(all, own, &maps);
  }
}

static ty_status normalize_columns(const ty_batch_norm_plan *plan) {
  const ty_channels *job = &plan->job;
  int64_t image_size = job->channels * job->area;
  int64_t together = ty_min(ty_max(TY_MAX_CHANNEL_COLUMNS / image_size, 1), job->images);
  matrix all = {plan, image_size, together * image_size, ty_ceil_div(together * image_size, TY_MAX_CHANNEL_COLUMNS),
                ty_ceil_div(job->images, together * ROWS_PER_RUN)};
  int64_t tiles = all.runs * all.tiles_across, grain = ELEMENTS_PER_THREAD * tiles / (job->images * image_size);
  if (are_channels(&all) && all.runs == 1) return ty_parallel(tiles, grain, normalize_tiles, &all), TY_OK;

  int64_t groups = ty_ceil_div(job->channels, TY_MAX_CHANNEL_COLUMNS);
  TY_TRY(ty_scratch(groups * (int64_t)sizeof *all.maps, &all.maps));
  if (needs_sums(job)) {
    TY_TRY(ty_scratch(all.runs * all.columns * (int64_t)sizeof *all.sums, &all.sums));
    ty_parallel(tiles, grain, sum_tiles, &all);
  }
  ty_parallel(groups, ELEMENTS_PER_THREAD * groups / (all.runs * all.columns), find_groups_of_maps, &all);
  ty_parallel(tiles, grain, map_tiles, &all);
  return TY_OK;
}

ty_status ty_cpu_batch_norm(const ty_queue *queue, const ty_batch_norm_plan *plan) {
  (void)queue;
  const ty_channels *job = &plan->job;
  if (job->images * job->channels * job->area <= FEW_ELEMENTS) return normalize_elements(plan), TY_OK;
  if (job->area < LEAST_LINE) return normalize_columns(plan);
  ty_parallel(job->channels, ELEMENTS_PER_THREAD / job->images / job->area, normalize_channels, (void *)plan);
  return TY_OK;
}
