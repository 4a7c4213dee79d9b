/* cross_entropy and its gradient. The backend takes rows, so classes that are not last are moved there. */
#include "ops/losses/cross_entropy.h"

#include "ops/compose.h"

#include <inttypes.h>
#include <math.h>

enum { LOGITS, LABELS, WEIGHT, GRADIENT };

static ty_tensor classes_last(ty_tensor logits) {
  for (int axis = 1; axis < ty_ndim(&logits) - 1; axis++) ty_swap_axes(&logits, axis, axis + 1);
  return logits;
}

static ty_status check_labels(const ty_tensor *logits, const ty_tensor *labels) {
  if (!ty_is_float(logits->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(logits->dtype));
  if (ty_ndim(logits) == 0) return TY_REFUSE("a 0-d tensor has no dimension of classes");
  if (!ty_is_integer(labels->dtype))
    return TY_REFUSE("the labels must have an integer dtype, got %s", ty_dtype_name(labels->dtype));
  ty_shape shape = classes_last(*logits).shape;
  if (shape.sizes[--shape.ndim] == 0) return TY_REFUSE("shape %s has no classes", ty_shape_text(&logits->shape).text);
  if (ty_same_shape(&shape, &labels->shape)) return TY_OK;
  return TY_REFUSE("expected labels of shape %s for logits of shape %s, got %s", ty_shape_text(&shape).text,
                   ty_shape_text(&logits->shape).text, ty_shape_text(&labels->shape).text);
}

static ty_status read_weight(const ty_tensor *logits, const ty_tensor *weight, ty_cross_entropy_plan *plan) {
  if (ty_ndim(weight) != 1 || ty_numel(weight) != plan->classes)
    return TY_REFUSE("expected a weight of shape {%" PRId64 "}, got %s", plan->classes,
                     ty_shape_text(&weight->shape).text);
  ty_dtype math = ty_math_dtype(logits->dtype);
  ty_tensor *packed;
  if (ty_math_dtype(weight->dtype) != math) return ty_check_same_dtypes(logits, weight);
  TY_TRY(ty_packed_as(weight, math, &packed));
  plan->weights = ty_address(packed);
  return TY_OK;
}

/* Fills in all but the result and the gradient, and gives the shape of the loss. */
static ty_status describe(const ty_job *job, ty_cross_entropy_plan *plan, ty_shape *loss) {
  const ty_entropy_options *given = job->call->arguments;
  const ty_tensor *labels = ty_input(job, LABELS);
  TY_TRY(check_labels(ty_input(job, LOGITS), labels));
  if (!(given->label_smoothing >= 0 && given->label_smoothing <= 1))
    return TY_REFUSE("label_smoothing must be from 0 to 1, got %g", given->label_smoothing);
  if ((unsigned)given->reduction > TY_LOSS_EACH) return TY_REFUSE("there is no reduction %d", given->reduction);
  ty_tensor rows = classes_last(*ty_input(job, LOGITS));
  *plan = (ty_cross_entropy_plan){rows.dtype,          labels->dtype,         rows.dtype,
                                  given->reduction,    ty_numel(labels),      rows.shape.sizes[ty_ndim(&rows) - 1],
                                  given->ignore_index, given->label_smoothing};
  plan->logits_step = plan->of_logits_step = plan->classes;
  *loss = given->reduction == TY_LOSS_EACH ? labels->shape : (ty_shape){0};
  if (ty_input(job, WEIGHT)) TY_TRY(read_weight(&rows, ty_input(job, WEIGHT), plan));
  TY_TRY(ty_packed_address(labels, &plan->labels));
  return ty_packed_address(&rows, &plan->logits);
}

static ty_status find_loss(ty_job *job, bool is_wide) {
  ty_cross_entropy_plan plan;
  ty_shape loss;
  TY_TRY(describe(job, &plan, &loss));
  if (is_wide) plan.loss_dtype = ty_math_dtype(plan.dtype);
  TY_TRY(ty_prepare_result(job, &loss, plan.loss_dtype));
  if (plan.rows == 0) return ty_run_fill(job, job->result, ty_real(plan.reduction == TY_LOSS_MEAN ? NAN : 0));
  plan.losses = ty_address(job->result);
  plan.blame = job->blame;
  return job->backend->cross_entropy(job->queue, &plan);
}

static ty_status cross_entropy(ty_job *job) { return find_loss(job, false); }
static ty_status wide_cross_entropy(ty_job *job) { return find_loss(job, true); }

static ty_status cross_entropy_gradient(ty_job *job) {
  ty_cross_entropy_plan plan;
  ty_shape loss;
  TY_TRY(describe(job, &plan, &loss));
  if (ty_input(job, GRADIENT)->dtype == ty_math_dtype(plan.dtype)) plan.loss_dtype = ty_math_dtype(plan.dtype);
  TY_TRY(ty_check_gradient(ty_input(job, GRADIENT), &loss, plan.loss_dtype));
  TY_TRY(ty_packed_address(ty_input(job, GRADIENT), &plan.gradient));
  TY_TRY(ty_prepare_result(job, &ty_input(job, LOGITS)->shape, plan.dtype));
  if (plan.rows == 0) return TY_OK;
  ty_tensor target = classes_last(*job->result), *rows = &target;
  if (!ty_tensor_is_contiguous(&target)) TY_TRY(ty_temporary(job, &target.shape, plan.dtype, &rows));
  plan.of_logits = ty_address(rows);
  TY_TRY(job->backend->cross_entropy(job->queue, &plan));
  return rows == &target ? TY_OK : ty_run_copy(job, &target, rows);
}

ty_status ty_cross_entropy(const ty_tensor *logits, const ty_tensor *labels, const ty_tensor *weight,
                           const ty_entropy_options *options, ty_tensor **result) {
  static const ty_op op = {"cross_entropy", cross_entropy};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(logits), TY_TENSOR(labels), {weight}), .arguments = options},
                     result);
}

ty_status ty_wide_cross_entropy(const ty_tensor *logits, const ty_tensor *labels, const ty_tensor *weight,
                                const ty_entropy_options *options, ty_tensor **result) {
  static const ty_op op = {"cross_entropy", wide_cross_entropy};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(logits), TY_TENSOR(labels), {weight}), .arguments = options},
                     result);
}

ty_status ty_cross_entropy_gradient(const ty_tensor *logits, const ty_tensor *labels, const ty_tensor *weight,
                                    const ty_tensor *gradient, const ty_entropy_options *options, ty_tensor **result) {
  static const ty_op op = {"cross_entropy_gradient", cross_entropy_gradient};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(logits), TY_TENSOR(labels), {weight}, TY_TENSOR(gradient)),
                                .arguments = options},
                     result);
}
