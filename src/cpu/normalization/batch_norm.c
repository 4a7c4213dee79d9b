/* Batch normalization, a channel to a thread. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"
#include "plans/normalization/channels.h"

enum { ELEMENTS_PER_THREAD = 1 << 14, LEAST_VECTOR_AREA = 16 };

#define FOR_EACH_ELEMENT(at, job, channel)                                                                             \
  for (int64_t line = (channel); line < (job)->images * (job)->channels; line += (job)->channels)                      \
    for (int64_t at = line * (job)->area; (at) < (line + 1) * (job)->area; (at)++)

FORMULA double load_or(ty_dtype dtype, const char *array, int64_t index, double otherwise) {
  return array ? ty_load_float(dtype, array, index) : otherwise;
}

FORMULA bool suits_loops(ty_dtype dtype, const ty_channels *job) {
  return !ty_is_half(dtype) && job->area >= LEAST_VECTOR_AREA;
}

static ty_channel_lines lines_of(ty_dtype dtype, const ty_channels *job, int64_t channel) {
  int64_t bytes = channel * job->area * ty_size_of(dtype);
  const char *gradient = job->gradient ? job->gradient + bytes : NULL;
  return (ty_channel_lines){job->images,    job->area, job->channels * job->area,
                            job->x + bytes, gradient,  job->result + bytes};
}

FORMULA ty_channel_sums sums_of(ty_dtype dtype, const ty_channels *job, int64_t channel, double first) {
  ty_channel_lines lines = lines_of(dtype, job, channel);
  if (suits_loops(dtype, job)) return ty_loops_for(dtype)->sum_channel(&lines, first);
  ty_channel_sums sums = {0};
  FOR_EACH_ELEMENT(at, job, channel) {
    sums = ty_add_element(sums, ty_load_float(dtype, job->x, at) - first, load_or(dtype, job->gradient, at, 0));
  }
  return sums;
}

FORMULA ty_channel_map map_for(ty_dtype dtype, const ty_channels *job, int64_t channel) {
  ty_dtype of_parameters = job->has_wide_parameters ? TY_FLOAT32 : dtype;
  ty_dtype of_statistics = job->has_wide_statistics ? TY_FLOAT32 : dtype;
  double weight = load_or(of_parameters, job->weight, channel, 1), bias = load_or(of_parameters, job->bias, channel, 0);
  ty_moments running = {load_or(of_statistics, job->running_mean, channel, 0),
                        load_or(of_statistics, job->running_variance, channel, 1)};
  if (!job->is_training) return ty_normalizing_map(running, job->epsilon, weight, bias);

  double first = ty_load_float(dtype, job->x, channel * job->area), count = (double)(job->images * job->area);
  double rescale = ty_rescale_of(job, channel), epsilon = ty_epsilon_at(job, rescale);
  ty_channel_sums sums = sums_of(dtype, job, channel, first);
  ty_moments moments = ty_moments_of(sums, first, count);
  if (job->running_mean) {
    running = ty_blend_moments(running, moments, count, job->momentum, rescale);
    ty_store_float(of_statistics, job->running_mean, channel, running.mean);
    ty_store_float(of_statistics, job->running_variance, channel, running.variance);
  }
  if (!job->gradient) return ty_normalizing_map(moments, epsilon, weight, bias);
  ty_channel_map map = ty_gradient_map(moments, epsilon, weight, sums, count, rescale);
  ty_store_float(of_parameters, job->weight_gradient, channel, map.weight_gradient);
  ty_store_float(of_parameters, job->bias_gradient, channel, sums.g);
  return map;
}

FORMULA void normalize_channel(ty_dtype dtype, const ty_channels *job, int64_t channel) {
  ty_channel_map map = map_for(dtype, job, channel);
  ty_channel_lines lines = lines_of(dtype, job, channel);
  if (suits_loops(dtype, job)) {
    ty_loops_for(dtype)->map_channel(&lines, map);
    return;
  }
  FOR_EACH_ELEMENT(at, job, channel) {
    double result = (ty_load_float(dtype, job->x, at) - map.mean) * map.of_x + map.constant;
    ty_store_float(dtype, job->result, at,
                   job->gradient ? result + ty_load_float(dtype, job->gradient, at) * map.of_g : result);
  }
}

static void normalize_channels(void *context, int64_t begin, int64_t end) {
  const ty_batch_norm_plan plan = *(const ty_batch_norm_plan *)context;
  for (int64_t channel = begin; channel < end; channel++)
    plan.dtype == TY_FLOAT32 ? normalize_channel(TY_FLOAT32, &plan.job, channel)
                             : normalize_channel(plan.dtype, &plan.job, channel);
}

ty_status ty_cpu_batch_norm(const ty_queue *queue, const ty_batch_norm_plan *plan) {
  (void)queue;
  ty_parallel(plan->job.channels, ELEMENTS_PER_THREAD / plan->job.images / plan->job.area, normalize_channels,
              (void *)plan);
  return TY_OK;
}
