#include "ops/reductions/fold.h"

#include "core/maps.h"
#include "core/walk.h"

ty_shape ty_folded_shape(const ty_shape *shape, ty_axes axes, bool keepdim) {
  ty_shape left = {0};
  for (int axis = 0; axis < shape->ndim; axis++)
    if (keepdim || !ty_has_axis(axes, axis)) left.sizes[left.ndim++] = ty_has_axis(axes, axis) ? 1 : shape->sizes[axis];
  return left;
}

int64_t ty_folded_count(const ty_shape *shape, ty_axes axes) {
  ty_shape folded = ty_folded_shape(shape, ~axes, false);
  return ty_size_between(&folded, 0, folded.ndim);
}

static int count_operands(const ty_term *term) { return term ? ty_op_rows[term->op].arity - 1 : 0; }

static void add_operands(ty_walk *walk, const ty_term *term, ty_dtype math) {
  for (int i = 0; i < count_operands(term); i++) {
    const ty_operand *operand = &term->operands[i];
    uint64_t value = 0;
    if (!operand->tensor) (void)ty_store_scalar(&value, math, operand->scalar); /* a float takes any number */
    operand->tensor ? ty_walk_add(walk, operand->tensor) : ty_walk_add_value(walk, value, math);
  }
}

ty_status ty_map_term(const ty_job *job, const ty_term *term, const ty_tensor *tensor, const ty_tensor *target) {
  ty_map_plan plan;
  plan.op = term->op;
  plan.math = ty_math_dtype(target->dtype);
  ty_walk_start(&plan.walk, &target->shape);
  ty_walk_add(&plan.walk, target);
  ty_walk_add(&plan.walk, tensor);
  add_operands(&plan.walk, term, plan.math);
  return ty_run_map(job, &plan);
}

/* ---- In one pass ---- */

/* The operands of the walk over the kept axes. */
enum { FOLDED, RESULT, OF_TERM };

static void walk_without(ty_walk *walk, ty_axes left_out, const ty_tensor *tensor, ty_shape *shape) {
  ty_tensor part = *tensor;
  *shape = part.shape = ty_folded_shape(&tensor->shape, left_out, true);
  ty_walk_start(walk, &part.shape);
  ty_walk_add(walk, &part);
}

static bool walks_as_one(const ty_tensor *tensor, ty_axes axes, ty_reduce_axis *along) {
  ty_walk walk;
  ty_shape shape;
  walk_without(&walk, ~axes, tensor, &shape);
  ty_walk_simplify(&walk);
  *along = (ty_reduce_axis){walk.sizes[0], walk.operands[FOLDED].strides[0]};
  return walk.ndim == 1;
}

static ty_reduce_axis kept_axis(const ty_walk *kept, int axis) {
  if (axis >= kept->ndim) return (ty_reduce_axis){1, kept->operands[FOLDED].strides[0] * kept->sizes[0]};
  return (ty_reduce_axis){kept->sizes[axis], kept->operands[FOLDED].strides[axis],
                          kept->operands[RESULT].strides[axis] / ty_size_of(kept->operands[RESULT].dtype)};
}

static bool plan_one_pass(const ty_folding *folding, const ty_tensor *tensor, ty_axes axes, const ty_tensor *result,
                          ty_reduce_plan *plan) {
  ty_walk kept;
  ty_shape shape;
  ty_tensor laid_out = *result;
  walk_without(&kept, axes, tensor, &shape);
  ty_set_contiguous_shape(&laid_out, &shape);
  ty_walk_add(&kept, &laid_out);
  add_operands(&kept, folding->term, folding->math);
  ty_walk_simplify(&kept);

  *plan = (ty_reduce_plan){folding->fold,
                           tensor->dtype,
                           folding->math,
                           ty_address(tensor),
                           .outer = kept_axis(&kept, 1),
                           .inner = kept_axis(&kept, 0),
                           .values = folding->gives_positions ? NULL : ty_address(result),
                           .values_dtype = folding->gives_positions ? folding->math : result->dtype,
                           .divisor = folding->divisor,
                           .positions = folding->gives_positions ? (int64_t *)ty_address(result) : NULL,
                           .takes_root = folding->takes_root,
                           .term = {folding->term != NULL, folding->term ? folding->term->op : 0}};
  for (int i = 0; i < count_operands(folding->term); i++) {
    const ty_plan_operand *operand = &kept.operands[OF_TERM + i];
    plan->term.operands[i] = (ty_term_operand){operand->data, operand->data ? 0 : operand->value, operand->dtype,
                                               kept.ndim > 1 ? operand->strides[1] : 0, operand->strides[0]};
  }
  return kept.ndim <= 2 && walks_as_one(tensor, axes, &plan->along);
}

bool ty_folds_at_once(const ty_job *job, const ty_folding *folding, const ty_tensor *tensor, ty_axes axes,
                      const ty_tensor *result) {
  ty_reduce_plan plan;
  return plan_one_pass(folding, tensor, axes, result, &plan) && TY_SUPPORTS(job, reduce, &plan);
}

/* ---- In several ---- */

/* The neighbouring ones of `axes` that can be walked as one, and have the most elements. */
static ty_axes largest_run_of(const ty_tensor *tensor, ty_axes axes) {
  ty_axes largest = 0;
  ty_reduce_axis along;
  for (int first = 0; first < ty_ndim(tensor); first++) {
    ty_axes run = 0;
    for (int axis = first; axis < ty_ndim(tensor) && ty_has_axis(axes, axis); axis++) {
      run |= 1U << axis;
      if (walks_as_one(tensor, run, &along) && along.size > ty_folded_count(&tensor->shape, largest)) largest = run;
    }
  }
  return largest;
}

/* Axes that cannot be walked as one go one after another, the largest first, as that leaves the least to store. */
static ty_status fold_in_turn(const ty_job *job, ty_folding folding, const ty_tensor *tensor, ty_axes axes,
                              const ty_tensor *result) {
  ty_axes first = largest_run_of(tensor, axes);
  ty_shape shape = ty_folded_shape(&tensor->shape, first, true);
  ty_tensor *partial;
  TY_TRY(ty_temporary(job, &shape, folding.math, &partial));
  TY_TRY(ty_fold(job, &(ty_folding){folding.fold, folding.math, .term = folding.term}, tensor, first, partial));
  folding.term = NULL;
  return ty_fold(job, &folding, partial, axes, result);
}

static ty_status fold_packed(const ty_job *job, ty_folding folding, const ty_tensor *tensor, ty_axes axes,
                             const ty_tensor *result) {
  ty_tensor *packed;
  TY_TRY(folding.term ? ty_temporary(job, &tensor->shape, folding.math, &packed) : ty_contiguous(tensor, &packed));
  if (folding.term) TY_TRY(ty_map_term(job, folding.term, tensor, packed));
  folding.term = NULL;
  return ty_fold(job, &folding, packed, axes, result);
}

ty_status ty_fold(const ty_job *job, const ty_folding *folding, const ty_tensor *tensor, ty_axes axes,
                  const ty_tensor *result) {
  ty_reduce_plan plan;
  bool order_matters = folding->gives_positions && (axes & (axes - 1)) != 0;
  if (order_matters && !ty_tensor_is_contiguous(tensor)) return fold_packed(job, *folding, tensor, axes, result);
  if (plan_one_pass(folding, tensor, axes, result, &plan)) return job->backend->reduce(job->queue, &plan);
  return (walks_as_one(tensor, axes, &plan.along) ? fold_packed : fold_in_turn)(job, *folding, tensor, axes, result);
}
