/* Convolution. cuDNN takes most. Tycho's own kernels take those that it is slow at, and those where it pays to store
 * the result only once. */
#include "cuda/convolution/convolve.h"

/* With more products for each element that is read or written, cuDNN's speed outweighs a second pass over the output.
 */
enum { MOST_INTENSITY = 160 };

/* cuDNN's fast engines need several whole packs. */
static bool has_few_channels(const ty_convolution *c) {
  enum { PACK = 8, MANY = 64 };
  return c->channels <= PACK || (c->channels % PACK != 0 && c->channels < MANY);
}

static bool is_bound_by_memory(const ty_convolve_plan *plan) {
  const ty_convolution *c = &plan->convolution;
  return ty_conv_numel(plan, TY_CONV_WEIGHT) <= MOST_INTENSITY * ((int64_t)c->channels + c->filters);
}

/* Only tensor cores are faster with channels last. */
bool gpu_supports_convolve(int device, const ty_convolve_plan *plan) {
  ty_dtype dtype = plan->convolution.dtype;
  return !plan->convolution.has_channels_last || ty_is_half(dtype) ||
         (dtype == TY_FLOAT32 && ty_tf32_allowed() && gpu_has_tensor_cores(device));
}

ty_status gpu_convolve(const ty_queue *queue, const ty_convolve_plan *plan) {
  if (gpu_suits_depthwise(plan)) return gpu_convolve_depthwise(queue, plan, NULL, NULL);
  if (has_few_channels(&plan->convolution) && gpu_suits_tiles(queue->device, plan))
    return gpu_convolve_in_tiles(queue, plan, NULL, NULL);
  return gpu_convolve_by_dnn(queue, plan);
}

bool gpu_supports_fused_convolve(int device, const ty_fused_convolve_plan *fused) {
  const ty_convolve_plan *plan = &fused->plan;
  if ((uintptr_t)plan->arrays[TY_CONV_OUTPUT] % TY_CONV_ALIGNMENT != 0) return false;
  return gpu_suits_depthwise(plan) ||
         (gpu_suits_tiles(device, plan) && (has_few_channels(&plan->convolution) || is_bound_by_memory(plan)));
}

ty_status gpu_fused_convolve(const ty_queue *queue, const ty_fused_convolve_plan *fused) {
  const ty_batch_norm_plan *norm = fused->normalizes ? &fused->norm : NULL;
  return (gpu_suits_depthwise(&fused->plan) ? gpu_convolve_depthwise : gpu_convolve_in_tiles)(queue, &fused->plan, norm,
                                                                                              &fused->after);
}
