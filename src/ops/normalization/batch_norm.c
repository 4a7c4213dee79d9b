/* batch_norm and its gradient. */
#include "ops/compose.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { INPUT, WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VARIANCE, GRADIENT = BIAS };

/* Beside a half type, either of two vectors that belong together may be float32, and then both are read so. */
static bool is_either_wide(const ty_job *job, int first, int count) {
  bool is_wide = false;
  for (int index = first; index < first + count; index++)
    is_wide |= ty_input(job, index) && ty_input(job, index)->dtype != ty_input(job, INPUT)->dtype;
  return is_wide;
}

static ty_status read_vector(const ty_job *job, int index, const char *name, bool is_wide, const char **address) {
  const ty_tensor *x = ty_input(job, INPUT), *vector = ty_input(job, index);
  ty_tensor *wide = NULL;
  if (!vector) return TY_OK;
  if (ty_ndim(vector) != 1 || ty_numel(vector) != x->shape.sizes[1])
    return TY_REFUSE("expected a %s of shape {%" PRId64 "} for %s, got %s", name, x->shape.sizes[1],
                     ty_shape_text(&x->shape).text, ty_shape_text(&vector->shape).text);
  TY_TRY(ty_check_same_or_math_dtype(x, vector));
  if (is_wide && vector->dtype != TY_FLOAT32) TY_TRY(ty_cast(vector, TY_FLOAT32, &wide));
  return ty_packed_address(wide ? wide : vector, address);
}

/* Sums are in float64, where the squares of very large or small float64 elements are out of range. So such a channel is
 * rescaled first. */
static ty_status rescale_channels(const ty_tensor *x, ty_channels *job) {
  enum { SAFE_EXPONENT = 400 };
  ty_tensor *packed, *largest, *rescaled, *rescales;
  TY_TRY(ty_packed_as(x, TY_FLOAT64, &packed));
  ty_tensor channels = *packed;
  ty_set_contiguous_shape(&channels, &(ty_shape){3, {job->images, job->channels, job->area}});
  TY_TRY(ty_norm(&channels, (int64_t[]){1, 3}, 2, true, INFINITY, NULL, &largest));
  TY_TRY(TY_APPLY(scale_into_range, &rescales, TY_TENSOR(largest),
                  TY_NUMBER(ty_real(fmax(sqrt(job->epsilon), DBL_MIN))), TY_NUMBER(ty_integer(SAFE_EXPONENT))));
  TY_TRY(TY_APPLY(mul, &rescaled, TY_TENSOR(&channels), TY_TENSOR(rescales)));
  job->rescales = (const double *)ty_address(rescales);
  job->x = ty_address(rescaled);
  return TY_OK;
}

static ty_status describe(ty_job *job, int parameter_count, ty_batch_norm_plan *plan) {
  const ty_batch_norm_options *given = job->call->arguments;
  const ty_tensor *x = ty_input(job, INPUT);
  if (!ty_is_float(x->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(x->dtype));
  if (ty_ndim(x) < 2) return TY_REFUSE("expected {batch, channels, ...}, got shape %s", ty_shape_text(&x->shape).text);
  if (!(given->epsilon >= 0)) return TY_REFUSE("eps must not be negative, got %g", given->epsilon);
  ty_around_axis extents = ty_sizes_around(&x->shape, 1);
  if (given->training && extents.outer * extents.inner == 1)
    return TY_REFUSE("training needs more than one value for each channel, got shape %s",
                     ty_shape_text(&x->shape).text);
  *plan = (ty_batch_norm_plan){x->dtype,
                               {extents.outer, extents.along, extents.inner, given->training,
                                is_either_wide(job, WEIGHT, parameter_count), .momentum = given->momentum,
                                .epsilon = given->epsilon}};
  TY_TRY(read_vector(job, WEIGHT, "weight", plan->job.has_wide_parameters, &plan->job.weight));
  TY_TRY(ty_prepare_result(job, &x->shape, x->dtype));
  plan->job.result = ty_address(job->result);
  if (x->dtype == TY_FLOAT64 && given->training && ty_numel(x) > 0) return rescale_channels(x, &plan->job);
  return ty_packed_address(x, &plan->job.x);
}

/* ---- The running statistics, which training writes although they are operands ---- */

static ty_status check_updatable(const ty_job *job, int index) {
  const ty_tensor *statistic = job->call->operands[index].tensor;
  if (!ty_tensor_is_contiguous(statistic) || !ty_is_aligned(statistic))
    return TY_REFUSE("the running statistics must be contiguous and aligned");
  for (int other = 0; other < job->call->operand_count; other++)
    if (other != index && ty_input(job, other) && ty_may_overlap(statistic, ty_input(job, other)))
      return TY_REFUSE("each running statistic needs memory of its own");
  return TY_OK;
}

static ty_status normalize_and_update(const ty_job *job, const ty_batch_norm_plan *plan) {
  for (int index = RUNNING_MEAN; index <= RUNNING_VARIANCE; index++) {
    TY_TRY(check_updatable(job, index));
    TY_TRY(ty_storage_await(ty_input(job, index)->storage, job->stream, true));
    TY_TRY(ty_begin_write(ty_input(job, index)));
  }
  TY_TRY(job->backend->batch_norm(job->queue, plan));
  for (int index = RUNNING_MEAN; index <= RUNNING_VARIANCE && job->stream; index++)
    TY_TRY(ty_storage_used(ty_input(job, index)->storage, ty_stream_mark(job->stream), true));
  return TY_OK;
}

/* ---- The operations ---- */

static ty_status read_statistics(const ty_job *job, ty_channels *all) {
  bool has_running = ty_input(job, RUNNING_MEAN);
  if (has_running != (bool)ty_input(job, RUNNING_VARIANCE) || (!has_running && !all->is_training))
    return TY_REFUSE("expected a running mean and a running variance; only training can do without both");
  if (has_running) TY_TRY(ty_check_same_dtypes(ty_input(job, RUNNING_MEAN), ty_input(job, RUNNING_VARIANCE)));
  all->has_wide_statistics = is_either_wide(job, RUNNING_MEAN, 1);
  TY_TRY(read_vector(job, RUNNING_MEAN, "running mean", false, (const char **)&all->running_mean));
  return read_vector(job, RUNNING_VARIANCE, "running variance", false, (const char **)&all->running_variance);
}

static ty_status batch_norm(ty_job *job) {
  ty_batch_norm_plan plan;
  TY_TRY(describe(job, 2, &plan));
  TY_TRY(read_vector(job, BIAS, "bias", plan.job.has_wide_parameters, &plan.job.bias));
  TY_TRY(read_statistics(job, &plan.job));
  if (ty_numel(job->result) == 0) return TY_OK;
  return plan.job.running_mean && plan.job.is_training ? normalize_and_update(job, &plan)
                                                       : job->backend->batch_norm(job->queue, &plan);
}

static ty_status batch_norm_gradient(ty_job *job) {
  ty_batch_norm_plan plan;
  TY_TRY(describe(job, 1, &plan));
  TY_TRY(read_statistics(job, &plan.job));
  TY_TRY(ty_check_gradient(ty_input(job, GRADIENT), &job->result->shape, plan.dtype));
  TY_TRY(ty_packed_address(ty_input(job, GRADIENT), &plan.job.gradient));
  bool is_empty = ty_numel(job->result) == 0;
  ty_dtype of_parameters = plan.job.has_wide_parameters ? TY_FLOAT32 : plan.dtype;
  for (int i = 0; i < 2; i++) {
    TY_TRY(ty_temporary(job, &(ty_shape){1, {plan.job.channels}}, of_parameters, &job->further[i]));
    if (is_empty) TY_TRY(ty_run_fill(job, job->further[i], ty_integer(0)));
  }
  plan.job.weight_gradient = ty_address(job->further[0]);
  plan.job.bias_gradient = ty_address(job->further[1]);
  return is_empty ? TY_OK : job->backend->batch_norm(job->queue, &plan);
}

ty_status ty_batch_norm(const ty_tensor *x, ty_tensor *running_mean, ty_tensor *running_variance,
                        const ty_tensor *weight, const ty_tensor *bias, const ty_batch_norm_options *options,
                        ty_tensor **result) {
  static const ty_op op = {"batch_norm", batch_norm};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(x), {weight}, {bias}, {running_mean}, {running_variance}),
                                .arguments = options},
                     result);
}

ty_status ty_batch_norm_gradient_by_running(const ty_tensor *x, const ty_tensor *running_mean,
                                            const ty_tensor *running_variance, const ty_tensor *weight,
                                            const ty_tensor *gradient, double epsilon, ty_tensor **of_x,
                                            ty_tensor **of_weight, ty_tensor **of_bias) {
  static const ty_op op = {"batch_norm_gradient", batch_norm_gradient};
  ty_batch_norm_options options = {.training = !running_mean && !running_variance, .epsilon = epsilon};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(x), {weight}, TY_TENSOR(gradient), {running_mean}, {running_variance}),
                 .arguments = &options, .further = {of_weight, of_bias}},
      of_x);
}

ty_status ty_batch_norm_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient, double epsilon,
                                 ty_tensor **of_x, ty_tensor **of_weight, ty_tensor **of_bias) {
  return ty_batch_norm_gradient_by_running(x, NULL, NULL, weight, gradient, epsilon, of_x, of_weight, of_bias);
}
