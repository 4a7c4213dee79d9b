/* Pooling and its gradients. Once a guide has chosen the maxima, each is linear and the transpose of the other. */
#include "ops/compose.h"
#include "ops/convolution/windows.h"

typedef struct {
  ty_window window;
  bool by_maximum, spreads;
} pool_arguments;

static ty_status check_slide(const ty_slide *slide, bool by_maximum) {
  if (!by_maximum && slide->dilation != 1) return TY_REFUSE("an average has no dilation");
  if (slide->padding <= slide->size / 2) return TY_OK;
  return TY_REFUSE("the padding must be at most half the window's size of %d, got %d", slide->size, slide->padding);
}

static ty_status run_plan(const ty_job *job, ty_pool_plan plan, const ty_tensor *images, const ty_tensor *source,
                          const ty_tensor *result) {
  bool by_maximum = ((const pool_arguments *)job->call->arguments)->by_maximum;
  TY_TRY(ty_packed_address(source, &plan.source));
  if (by_maximum) plan.guide = plan.source;
  if (by_maximum && source != images) TY_TRY(ty_packed_address(images, &plan.guide));
  plan.result = ty_address(result);
  return job->backend->pool(job->queue, &plan);
}

/* The CPU's loops take no half type, which would also be rounded each time that a window's share is added. */
static ty_status pool_widely(const ty_job *job, ty_pool_plan plan, bool by_maximum) {
  ty_tensor *images = NULL, *source = NULL, *result;
  plan.dtype = TY_FLOAT32;
  if (by_maximum || !ty_input(job, 1)) TY_TRY(ty_cast(ty_input(job, 0), plan.dtype, &images));
  if (ty_input(job, 1)) TY_TRY(ty_cast(ty_input(job, 1), plan.dtype, &source));
  TY_TRY(ty_temporary(job, &job->result->shape, plan.dtype, &result));
  TY_TRY(run_plan(job, plan, images, source ? source : images, result));
  return ty_run_copy(job, job->result, result);
}

/* The first operand is the guide, or only gives the shape of the images. The second is what is pooled or spread. */
static ty_status pool(ty_job *job) {
  const pool_arguments *given = job->call->arguments;
  const ty_tensor *images = ty_input(job, 0), *source = ty_input(job, 1) ? ty_input(job, 1) : images;
  ty_pool_plan plan = {images->dtype, given->spreads, given->window.counts_padding};
  TY_TRY(ty_check_images(images));
  TY_TRY(ty_place_window(&given->window, &images->shape, &plan.down, &plan.across));
  TY_TRY(check_slide(&plan.down, given->by_maximum));
  TY_TRY(check_slide(&plan.across, given->by_maximum));
  ty_shape pooled = images->shape;
  pooled.sizes[pooled.ndim - 2] = plan.down.output, pooled.sizes[pooled.ndim - 1] = plan.across.output;
  TY_TRY(ty_check_gradient(source, given->spreads ? &pooled : &images->shape, images->dtype));
  TY_TRY(ty_prepare_result(job, given->spreads ? &images->shape : &pooled, images->dtype));
  plan.planes = ty_size_between(&pooled, 0, pooled.ndim - 2);
  plan.channels = pooled.sizes[pooled.ndim - 3];
  if (plan.planes == 0) return TY_OK;

  if (ty_is_half(plan.dtype) && job->device.kind == TY_CPU) return pool_widely(job, plan, given->by_maximum);
  return run_plan(job, plan, images, source, job->result);
}

static ty_status dispatch(const ty_op *op, const ty_tensor *images, ty_operand source, pool_arguments given,
                          ty_tensor **result) {
  return ty_dispatch(&(ty_call){op, TY_OPERANDS(TY_TENSOR(images), source), .arguments = &given}, result);
}

ty_status ty_max_pool2d(const ty_tensor *x, const ty_tensor *guide, const ty_window *window, ty_tensor **result) {
  static const ty_op op = {"max_pool2d", pool}, guided = {"guided_pool2d", pool};
  pool_arguments given = {*window, .by_maximum = true};
  if (guide) return dispatch(&guided, guide, (ty_operand)TY_TENSOR(x), given, result);
  return dispatch(&op, x, (ty_operand){NULL}, given, result);
}

ty_status ty_max_pool2d_gradient(const ty_tensor *guide, const ty_tensor *gradient, const ty_window *window,
                                 ty_tensor **result) {
  static const ty_op op = {"max_pool2d_gradient", pool};
  return dispatch(&op, guide, (ty_operand)TY_TENSOR(gradient), (pool_arguments){*window, true, true}, result);
}

ty_status ty_avg_pool2d(const ty_tensor *x, const ty_window *window, ty_tensor **result) {
  static const ty_op op = {"avg_pool2d", pool};
  return dispatch(&op, x, (ty_operand){NULL}, (pool_arguments){*window}, result);
}

ty_status ty_avg_pool2d_gradient(const ty_tensor *x, const ty_tensor *gradient, const ty_window *window,
                                 ty_tensor **result) {
  static const ty_op op = {"avg_pool2d_gradient", pool};
  return dispatch(&op, x, (ty_operand)TY_TENSOR(gradient), (pool_arguments){*window, .spreads = true}, result);
}
