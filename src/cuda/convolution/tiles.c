/* Convolution on tensor cores: see tiles.cu. */
#include "cuda/convolution/convolve.h"
#include "cuda/convolution/tiles_job.h"

/* In elements. A pixel is copied in whole packs, or else in half packs. */
enum { PACK = 8, HALF_PACK = 4 };
/* In filters. More blocks of the narrow one fit at once, which matters most where filters have few weights. */
enum { NARROW_TILE = 64, WIDE_TILE = 128 };

static int64_t padded_channels(const ty_convolution *c) { return ty_ceil_div(c->channels, HALF_PACK) * HALF_PACK; }

static int64_t depth_of(const ty_convolution *c) { return padded_channels(c) * c->down.size * c->across.size; }

static int64_t input_pixels(const ty_convolve_plan *plan) {
  return plan->images * ty_input_area(plan->convolution.down, plan->convolution.across);
}

bool gpu_suits_tiles(int device, const ty_convolve_plan *plan) {
  const ty_convolution *c = &plan->convolution;
  int64_t largest = ty_max(input_pixels(plan) * padded_channels(c), ty_conv_numel(plan, TY_CONV_OUTPUT));
  return c->written == TY_CONV_OUTPUT && c->has_channels_last && ty_is_half(c->dtype) && c->groups == 1 &&
         c->filters % PACK == 0 && c->filters * depth_of(c) <= INT32_MAX && largest <= INT32_MAX &&
         gpu_has_tensor_cores(device);
}

static ty_status pad_channels(const ty_queue *queue, const ty_convolve_plan *plan, gpu_convolution *job) {
  const ty_convolution *c = &plan->convolution;
  int packs = (int)padded_channels(c) / HALF_PACK;
  gpu_channel_padding padding = {
      {{job->input, NULL, (int)input_pixels(plan) * packs}, {job->weight, NULL, c->filters * job->depth / HALF_PACK}},
      c->channels,
      gpu_divisor_of(packs)};
  for (int i = 0; i < TY_COUNT_OF(padding.arrays); i++)
    TY_TRY(ty_scratch((int64_t)padding.arrays[i].count * HALF_PACK * ty_size_of(c->dtype), &padding.arrays[i].to));
  job->input = padding.arrays[0].to;
  job->weight = padding.arrays[1].to;
  gpu_key key = gpu_key_of(GPU_KERNEL_pad_channels, 0, c->dtype);
  key.width = HALF_PACK;
  return gpu_launch(queue, key, ty_ceil_div((int64_t)padding.arrays[0].count + padding.arrays[1].count, GPU_THREADS),
                    &padding);
}

ty_status gpu_convolve_in_tiles(const ty_queue *queue, const ty_convolve_plan *plan, const ty_batch_norm_plan *norm,
                                const ty_chain *after) {
  const ty_convolution *c = &plan->convolution;
  gpu_key key = gpu_key_of(GPU_KERNEL_convolve_tiles, norm != NULL, c->dtype);
  key.width = padded_channels(c) % PACK == 0 ? PACK : HALF_PACK;
  key.tile = c->filters % WIDE_TILE == 0 && depth_of(c) >= WIDE_TILE ? WIDE_TILE : NARROW_TILE;
  int64_t pixels = plan->images * ty_output_area(c->down, c->across), filter_tiles = ty_ceil_div(c->filters, key.tile);
  gpu_convolution job = {.input = plan->arrays[TY_CONV_INPUT],
                         .weight = plan->arrays[TY_CONV_WEIGHT],
                         .output = plan->arrays[TY_CONV_OUTPUT],
                         .pixels = (int)pixels,
                         .filters = c->filters,
                         .depth = (int)depth_of(c),
                         .down = c->down,
                         .across = c->across,
                         .channels = gpu_divisor_of(padded_channels(c)),
                         .filter_width = gpu_divisor_of(c->across.size),
                         .output_width = gpu_divisor_of(c->across.output),
                         .output_height = gpu_divisor_of(c->down.output),
                         .filter_tiles = gpu_divisor_of(filter_tiles)};
  if (norm) job.norm = norm->job;
  if (padded_channels(c) != c->channels) TY_TRY(pad_channels(queue, plan, &job));
  return gpu_launch_fused(queue, key, ty_ceil_div(pixels, GPU_CONVOLVED_PIXELS) * filter_tiles, &job, sizeof job,
                          (gpu_fusion){NULL, after, 0, PACK});
}
