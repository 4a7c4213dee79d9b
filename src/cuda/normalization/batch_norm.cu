/* Batch normalization, or if OPERATION its gradient: one launch sums runs of each channel, and the next applies them.
 */
#include "cuda/kernels/team.cu"
#include "cuda/normalization/batch_norm_job.h"

typedef RESULT::stored stored;
typedef pack<RESULT, WIDTH> elements;

FORMULA double load_or(const char *array, ty_int64 index, double otherwise, bool is_wide = false) {
  return !array ? otherwise : is_wide ? ((const T *)array)[index] : RESULT::read(((const stored *)array)[index]);
}

FORMULA void put(char *array, ty_int64 index, double value, bool is_wide) {
  if (is_wide)
    ((T *)array)[index] = (T)value;
  else
    ((stored *)array)[index] = written(RESULT(), (T)value);
}

/* Gives `visit` the offset in bytes of each pack of this thread, and x and the gradient there. */
template <class Visit> FORMULA void for_each_pack(const gpu_channels &job, Visit visit) {
  ty_uint32 channel = blockIdx.x;
  ty_int64 first = peel(channel, job.runs) * job.run_length;
  ty_int64 end = min(first + job.run_length, job.all.images * (ty_int64)job.packs.value);
  _Pragma("unroll 2") for (ty_int64 next = first + threadIdx.x; next < end; next += GPU_THREADS) {
    ty_uint64 image = next, place = peel(image, job.packs);
    ty_uint64 offset = ((image * job.all.channels + channel) * job.packs.value + place) * sizeof(elements);
    elements x, g = {};
    x.load(job.all.x + offset);
    if (OPERATION) g.load(job.all.gradient + offset);
    visit(offset, x, g);
  }
}

FORMULA ty_channel_sums across_block(ty_channel_sums own) {
  return {across_team(own.d, adding()), across_team(own.dd, adding()), OPERATION ? across_team(own.g, adding()) : 0,
          OPERATION ? across_team(own.gd, adding()) : 0};
}

KERNEL(sum_channels, gpu_channels, job) {
  double first = load_or(job.all.x, quotient(blockIdx.x, job.runs) * job.all.area, 0);
  ty_channel_sums sums = {};
  for_each_pack(job, [&](ty_uint64, const elements &x, const elements &g) {
    UNROLLED for (int i = 0; i < WIDTH; i++) sums = ty_add_element(sums, x[i] - first, g[i]);
  });
  sums = across_block(sums);
  if (threadIdx.x == 0) ((ty_channel_sums *)job.sums)[blockIdx.x] = sums;
}

FORMULA ty_moments running_moments(const ty_channels &all, ty_int64 channel) {
  return {load_or(all.running_mean, channel, 0, all.has_wide_statistics),
          load_or(all.running_variance, channel, 1, all.has_wide_statistics)};
}

/* One run of each channel also writes the channel's statistics or gradients. */
FORMULA ty_channel_map map_for(const ty_channels &all, ty_int64 channel, ty_channel_sums sums, bool writes) {
  bool is_wide = all.has_wide_parameters;
  double weight = load_or(all.weight, channel, 1, is_wide), bias = load_or(all.bias, channel, 0, is_wide);
  if (!all.is_training) return ty_normalizing_map(running_moments(all, channel), all.epsilon, weight, bias);
  double count = all.images * all.area, rescale = sizeof(T) == sizeof(double) ? ty_rescale_of(&all, channel) : 1;
  double epsilon = ty_epsilon_at(&all, rescale);
  ty_moments moments = ty_moments_of(sums, load_or(all.x, channel * all.area, 0), count);
  if (writes && all.running_mean) {
    ty_moments running = ty_blend_moments(running_moments(all, channel), moments, count, all.momentum, rescale);
    put(all.running_mean, channel, running.mean, all.has_wide_statistics);
    put(all.running_variance, channel, running.variance, all.has_wide_statistics);
  }
  if (!OPERATION) return ty_normalizing_map(moments, epsilon, weight, bias);
  ty_channel_map map = ty_gradient_map(moments, epsilon, weight, sums, count, rescale);
  if (writes) put(all.weight_gradient, channel, map.weight_gradient, is_wide);
  if (writes) put(all.bias_gradient, channel, sums.g, is_wide);
  return map;
}

KERNEL(map_channels, gpu_channels, job) {
  __shared__ ty_channel_map shared_map;
  ty_uint32 channel = blockIdx.x, run = peel(channel, job.runs);
  ty_channel_sums sums = {};
  if (job.sums && threadIdx.x < job.runs.value)
    sums = ((const ty_channel_sums *)job.sums)[blockIdx.x - run + threadIdx.x];
  if (job.sums) sums = across_block(sums);
  if (threadIdx.x == 0) shared_map = map_for(job.all, channel, sums, run == 0);
  __syncthreads();
  ty_channel_map map = shared_map;
  for_each_pack(job, [&](ty_uint64 offset, const elements &x, const elements &g) {
    elements results;
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      double result = (x[i] - map.mean) * map.of_x + map.constant;
      results.at[i] = written(RESULT(), (T)(OPERATION ? result + g[i] * map.of_g : result));
    }
    results.store(job.all.result + offset);
  });
}
