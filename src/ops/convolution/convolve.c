/* conv2d and its two gradients, which are one operation: see ty_conv_array. */
#include "ops/convolution/windows.h"

#include <inttypes.h>

enum { THIN_FILTER = 32, SPARE_FLOATS = 32 << 20 };

typedef struct {
  ty_conv_array written;
  ty_window window;
} convolution_arguments;

static ty_status check_weight(const ty_tensor *x, const ty_tensor *weight, int64_t groups) {
  const int64_t *sizes = weight->shape.sizes, channels = x->shape.sizes[ty_ndim(x) - 3];
  if (ty_ndim(weight) != 4)
    return TY_REFUSE("expected a weight of {filters, channels, height, width}, got shape %s",
                     ty_shape_text(&weight->shape).text);
  TY_TRY(ty_check_same_dtypes(x, weight));
  if (groups < 1 || ty_max(groups, ty_max(channels, sizes[0])) > INT32_MAX)
    return TY_REFUSE("expected from 1 to %d groups, channels and filters, got %" PRId64 ", %" PRId64 " and %" PRId64,
                     INT32_MAX, groups, channels, sizes[0]);
  if (channels % groups != 0 || sizes[0] % groups != 0)
    return TY_REFUSE("cannot share %" PRId64 " channels and %" PRId64 " filters among %" PRId64 " groups", channels,
                     sizes[0], groups);
  if (sizes[1] == channels / groups) return TY_OK;
  return TY_REFUSE("the weight %s is for %" PRId64 " channels%s, but the input %s has %" PRId64,
                   ty_shape_text(&weight->shape).text, sizes[1], groups > 1 ? " a group" : "",
                   ty_shape_text(&x->shape).text, channels / groups);
}

static ty_status describe(const ty_job *job, ty_convolution *convolution, ty_shape *output) {
  const convolution_arguments *given = job->call->arguments;
  const ty_tensor *x = ty_input(job, 0), *weight = ty_input(job, 1);
  const int64_t *sizes = weight->shape.sizes;
  ty_window window = given->window;
  TY_TRY(ty_check_images(x));
  TY_TRY(check_weight(x, weight, window.groups));
  window.size[0] = sizes[2], window.size[1] = sizes[3], window.ceil_mode = false;
  *convolution =
      (ty_convolution){given->written, x->dtype, (int)(sizes[1] * window.groups), (int)sizes[0], (int)window.groups};
  TY_TRY(ty_place_window(&window, &x->shape, &convolution->down, &convolution->across));
  *output = x->shape;
  int64_t *image = output->sizes + output->ndim - 3;
  image[0] = sizes[0], image[1] = convolution->down.output, image[2] = convolution->across.output;
  return TY_OK;
}

static ty_status check_bias(const ty_tensor *weight, const ty_tensor *bias) {
  if (ty_ndim(bias) == 1 && ty_numel(bias) == weight->shape.sizes[0]) return ty_check_same_dtypes(weight, bias);
  return TY_REFUSE("expected a bias of shape {%" PRId64 "}, got %s", weight->shape.sizes[0],
                   ty_shape_text(&bias->shape).text);
}

static ty_status add_bias(const ty_job *job, const ty_tensor *output, ty_tensor bias) {
  ty_insert_axis(&bias, 1, 1, 0);
  ty_insert_axis(&bias, 1, 1, 0);
  return ty_run_in_target_dtype(job, TY_OP_add, output, output, &bias);
}

static ty_status convolve_by_backend(const ty_job *job, ty_convolve_plan plan, const ty_tensor *arrays) {
  for (int i = 0; i < TY_CONV_ARRAYS; i++) {
    ty_tensor *copy = NULL;
    if (!ty_tensor_is_contiguous(&arrays[i]) || (uintptr_t)ty_address(&arrays[i]) % TY_CONV_ALIGNMENT != 0)
      TY_TRY(ty_clone(&arrays[i], TY_DEFAULT_DTYPE, NULL, false, &copy));
    plan.arrays[i] = ty_address(copy ? copy : &arrays[i]);
  }
  return job->backend->convolve(job->queue, &plan);
}

/* ---- Gradients that a library's deterministic algorithms are slow at, unless those run on tensor cores ---- */

static bool needs_no_help(const ty_convolution *convolution) {
  bool is_depthwise = convolution->groups > 1 && convolution->groups == convolution->filters;
  return is_depthwise || ty_is_half(convolution->dtype) || (convolution->dtype == TY_FLOAT32 && ty_tf32_allowed());
}

static bool is_pointwise(const ty_convolution *convolution) {
  ty_slide down = convolution->down, across = convolution->across;
  return down.size == 1 && across.size == 1 && down.padding == 0 && across.padding == 0;
}

/* With few weights, the gradient is a few long sums, which get too few threads. One product for each image is faster,
 * as long as its results take little memory, and its im2col matrix too or no more than the input. */
static bool suits_product_by_image(const ty_convolution *convolution, const ty_tensor *arrays) {
  const ty_shape *output = &arrays[TY_CONV_OUTPUT].shape;
  int64_t filter_size = ty_size_between(&arrays[TY_CONV_WEIGHT].shape, 1, 4) * convolution->groups;
  double im2col = is_pointwise(convolution) ? 0 : (double)filter_size * (double)ty_size_between(output, 2, 4);
  double each = im2col + (double)ty_numel(&arrays[TY_CONV_WEIGHT]);
  return filter_size <= THIN_FILTER || each * (double)output->sizes[0] <= SPARE_FLOATS;
}

/* A pointwise filter with a stride meets only some pixels. Their gradient is that of one without a stride. */
static ty_status spread_over_strides(const ty_job *job, ty_convolve_plan plan, ty_tensor *arrays) {
  ty_tensor met = arrays[TY_CONV_INPUT], *packed;
  ty_slide *slides[] = {&plan.convolution.down, &plan.convolution.across};
  for (int i = 0; i < TY_COUNT_OF(slides); i++) {
    ty_slice_axis(&met, 2 + i, 0, slides[i]->output, slides[i]->stride);
    slides[i]->input = slides[i]->output, slides[i]->stride = 1;
  }
  TY_TRY(ty_temporary(job, &met.shape, met.dtype, &packed));
  arrays[TY_CONV_INPUT] = *packed;
  TY_TRY(convolve_by_backend(job, plan, arrays));
  TY_TRY(ty_run_fill(job, job->result, ty_integer(0)));
  return ty_run_copy(job, &met, packed);
}

/* ---- The operation ---- */

static ty_status convolve_arrays(const ty_job *job, const ty_convolution *convolution, ty_tensor *arrays) {
  for (ty_tensor *array = arrays; array < arrays + TY_CONV_ARRAYS; array++) {
    if (ty_numel(array) == 0) return ty_run_fill(job, job->result, ty_integer(0));
    if (ty_ndim(array) == 3) ty_insert_axis(array, 0, 1, ty_numel(array));
  }
  ty_convolve_plan plan = {*convolution, arrays[TY_CONV_INPUT].shape.sizes[0]};
  if (!TY_SUPPORTS(job, convolve, &plan)) return ty_convolve_in_bands(job, convolution, arrays);
  if (needs_no_help(convolution)) return convolve_by_backend(job, plan, arrays);
  bool has_stride = convolution->down.stride > 1 || convolution->across.stride > 1;
  if (convolution->written == TY_CONV_INPUT && is_pointwise(convolution) && has_stride)
    return spread_over_strides(job, plan, arrays);
  if (convolution->written == TY_CONV_WEIGHT && suits_product_by_image(convolution, arrays))
    return ty_convolve_by_image(job, convolution, arrays);
  return convolve_by_backend(job, plan, arrays);
}

/* The third operand is the bias or else the output's gradient. */
static ty_status convolve(ty_job *job) {
  const ty_tensor *x = ty_input(job, 0), *weight = ty_input(job, 1), *third = ty_input(job, 2);
  ty_convolution convolution;
  ty_shape output;
  TY_TRY(describe(job, &convolution, &output));
  bool forward = convolution.written == TY_CONV_OUTPUT;
  if (forward && third) TY_TRY(check_bias(weight, third));
  if (!forward) TY_TRY(ty_check_gradient(third, &output, convolution.dtype));
  const ty_shape *shapes[TY_CONV_ARRAYS] = {&x->shape, &weight->shape, &output};
  TY_TRY(ty_prepare_result(job, shapes[convolution.written], convolution.dtype));
  ty_tensor arrays[TY_CONV_ARRAYS] = {*x, *weight, forward ? *job->result : *third};
  arrays[convolution.written] = *job->result;
  TY_TRY(convolve_arrays(job, &convolution, arrays));
  return forward && third ? add_bias(job, job->result, *third) : TY_OK;
}

static ty_status dispatch(ty_conv_array written, const ty_tensor *x, const ty_tensor *weight, ty_operand third,
                          const ty_window *window, ty_tensor **result) {
  static const ty_op ops[] = {[TY_CONV_INPUT] = {"conv2d_input_gradient", convolve},
                              [TY_CONV_WEIGHT] = {"conv2d_weight_gradient", convolve},
                              [TY_CONV_OUTPUT] = {"conv2d", convolve}};
  convolution_arguments given = {written, *window};
  return ty_dispatch(
      &(ty_call){&ops[written], TY_OPERANDS(TY_TENSOR(x), TY_TENSOR(weight), third), .arguments = &given}, result);
}

ty_status ty_conv2d(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *bias, const ty_window *window,
                    ty_tensor **result) {
  return dispatch(TY_CONV_OUTPUT, x, weight, (ty_operand){bias}, window, result);
}

ty_status ty_conv2d_input_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient,
                                   const ty_window *window, ty_tensor **result) {
  return dispatch(TY_CONV_INPUT, x, weight, (ty_operand)TY_TENSOR(gradient), window, result);
}

ty_status ty_conv2d_weight_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient,
                                    const ty_window *window, ty_tensor **result) {
  return dispatch(TY_CONV_WEIGHT, x, weight, (ty_operand)TY_TENSOR(gradient), window, result);
}
