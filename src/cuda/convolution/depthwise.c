/* Depthwise convolution, for which cuDNN's repeatable engines are ten times too slow: see depthwise.cu. */
#include "cuda/convolution/convolve.h"
#include "cuda/convolution/depthwise_job.h"

/* A filter must fit shared memory, and the loop down a strip's rows is unrolled. */
enum { LARGEST_FILTER = 11, LONGEST_REACH = 64, DEPTHWISE_WIDTH = 4 };
/* Blocks go on for more rounds while there are enough of them. Each pays once for its weights, or for their sums. */
enum { ENOUGH_BLOCKS = 2048, MOST_ROUNDS = 4, ENOUGH_SUMS = 1024, FEWEST_SUMMED = 4, MOST_SUMMED = 128 };

bool gpu_suits_depthwise(const ty_convolve_plan *plan) {
  const ty_convolution *c = &plan->convolution;
  int64_t largest = ty_max(ty_conv_numel(plan, TY_CONV_INPUT), ty_conv_numel(plan, TY_CONV_OUTPUT));
  return c->groups > 1 && c->channels == c->groups && c->filters == c->groups && c->dtype != TY_FLOAT64 &&
         ty_max(c->down.size, c->across.size) <= LARGEST_FILTER && c->down.stride <= GPU_STRIP &&
         (int64_t)c->down.size * c->down.dilation <= LONGEST_REACH && largest <= INT32_MAX;
}

static gpu_key key_for(const ty_convolution *c, bool normalizes) {
  gpu_kernel_id kernel =
      c->written == TY_CONV_WEIGHT ? GPU_KERNEL_sum_depthwise_weights : GPU_KERNEL_convolve_depthwise;
  gpu_key key = gpu_key_of(kernel, normalizes, c->dtype);
  key.columns = c->has_channels_last;
  key.transposed = c->written == TY_CONV_INPUT;
  key.width = key.columns && c->channels % DEPTHWISE_WIDTH == 0 ? DEPTHWISE_WIDTH : 1;
  key.tile = (uint8_t)c->down.size;
  key.steps = (uint8_t)c->across.size;
  key.tile_rows = (uint8_t)c->down.stride;
  key.norm_steps = (uint8_t)c->down.dilation;
  return key;
}

/* A strip of the input starts where a window does, so that the same rows of the filter reach each of its pixels. */
static gpu_depthwise share_out(const ty_convolve_plan *plan, const gpu_key *key) {
  const ty_convolution *c = &plan->convolution;
  int64_t packs = c->channels / key->width, tiles = key->columns ? ty_ceil_div(packs, GPU_DEPTHWISE_PACKS) : packs;
  int64_t lanes = ty_ceil_div(packs, tiles), width = key->transposed ? c->across.input : c->across.output;
  int64_t strips_down = key->transposed ? ty_ceil_div((int64_t)c->down.input + c->down.padding % c->down.stride,
                                                      GPU_STRIP / c->down.stride * c->down.stride)
                                        : ty_ceil_div(c->down.output, GPU_STRIP);
  return (gpu_depthwise){.input = plan->arrays[TY_CONV_INPUT],
                         .weight = plan->arrays[TY_CONV_WEIGHT],
                         .output = plan->arrays[TY_CONV_OUTPUT],
                         .result = plan->arrays[c->written],
                         .channels = c->channels,
                         .strips = (int)(plan->images * strips_down * width),
                         .workers = (int)(GPU_THREADS / lanes / (c->written == TY_CONV_WEIGHT ? c->across.size : 1)),
                         .down = c->down,
                         .across = c->across,
                         .tiles = gpu_divisor_of(tiles),
                         .lanes = gpu_divisor_of(lanes),
                         .width = gpu_divisor_of(width),
                         .strips_down = gpu_divisor_of(strips_down),
                         .across_stride = gpu_divisor_of(c->across.stride)};
}

/* Gives the number of blocks for each tile. */
static int64_t choose_rounds(gpu_depthwise *job, int64_t enough_blocks, int fewest, int most) {
  int64_t all = ty_ceil_div(job->strips, job->workers);
  job->rounds = (int)ty_min(ty_max(ty_ceil_div(all * (int64_t)job->tiles.value, enough_blocks), fewest), most);
  return ty_ceil_div(all, job->rounds);
}

static ty_status sum_weights(const ty_queue *queue, const ty_convolve_plan *plan, gpu_key key, gpu_depthwise job) {
  int64_t runs = choose_rounds(&job, ENOUGH_SUMS, FEWEST_SUMMED, MOST_SUMMED);
  int64_t count = ty_conv_numel(plan, TY_CONV_WEIGHT), bytes = count * (int64_t)sizeof(float);
  TY_TRY(ty_scratch(runs * bytes, &job.result));
  TY_TRY(gpu_launch(queue, key, runs * (int64_t)job.tiles.value, &job));
  return gpu_reduce(queue,
                    &(ty_reduce_plan){TY_FOLD_SUM, TY_FLOAT32, TY_FLOAT32, job.result, .outer = {1, bytes},
                                      .inner = {count, sizeof(float), 1}, .along = {runs, bytes},
                                      .values = plan->arrays[TY_CONV_WEIGHT], .values_dtype = plan->convolution.dtype});
}

ty_status gpu_convolve_depthwise(const ty_queue *queue, const ty_convolve_plan *plan, const ty_batch_norm_plan *norm,
                                 const ty_chain *after) {
  gpu_key key = key_for(&plan->convolution, norm != NULL);
  gpu_depthwise job = share_out(plan, &key);
  if (plan->convolution.written == TY_CONV_WEIGHT) return sum_weights(queue, plan, key, job);
  if (norm) job.norm = norm->job;
  int64_t blocks = choose_rounds(&job, ENOUGH_BLOCKS, 1, MOST_ROUNDS) * (int64_t)job.tiles.value;
  return gpu_launch_fused(queue, key, blocks, &job, sizeof job, (gpu_fusion){NULL, after, 0, key.width});
}
