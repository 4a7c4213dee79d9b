#include "core/complex_maps.h"

#include "core/maps.h"
#include "core/walk.h"

#include <string.h>

static bool is_read_on_host(const ty_job *job, const ty_tensor *tensor) { return job->stream && ty_is_on_cpu(tensor); }

static ty_status add_value(ty_complex_map_plan *plan, ty_scalar value) {
  double *parts = plan->values[plan->walk.operand_count - 1];
  ty_walk_add_value(&plan->walk, 0, plan->dtype);
  return ty_store_scalar(parts, TY_COMPLEX128, value);
}

static ty_status add_input(const ty_job *job, ty_complex_map_plan *plan, const ty_operand *input) {
  const ty_tensor *tensor = input->tensor;
  if (!tensor) return add_value(plan, input->scalar);
  if (is_read_on_host(job, tensor)) return add_value(plan, ty_load_scalar(ty_address(tensor), tensor->dtype));
  ty_dtype dtype = ty_is_complex(tensor->dtype) ? plan->dtype : ty_real_dtype(plan->dtype);
  ty_tensor *cast = NULL;
  if (tensor->dtype != dtype && tensor->dtype != TY_BOOL) {
    TY_TRY(ty_temporary(job, &tensor->shape, dtype, &cast));
    TY_TRY(ty_run_copy(job, cast, tensor));
  }
  ty_walk_add(&plan->walk, cast ? cast : tensor);
  return TY_OK;
}

ty_status ty_run_complex_map(const ty_job *job, ty_op_id op, ty_dtype dtype, const ty_tensor *target,
                             const ty_operand *inputs, int count) {
  ty_complex_map_plan plan;
  memset(&plan, 0, sizeof plan); /* with its padding, as a program compares plans by their bytes */
  plan.op = op;
  plan.dtype = dtype;
  ty_walk_start(&plan.walk, &target->shape);
  ty_walk_add(&plan.walk, target);
  for (int i = 0; i < count; i++) TY_TRY(add_input(job, &plan, &inputs[i]));
  if (plan.walk.numel == 0) return TY_OK;
  ty_walk_simplify(&plan.walk);
  return job->backend->complex_map(job->queue, &plan);
}

/* ---- Copies ---- */

static ty_status copy_as_words(const ty_job *job, ty_tensor target, ty_tensor source) {
  target.dtype = source.dtype = TY_UINT64;
  return ty_run_copy(job, &target, &source);
}

static ty_status copy_as_parts(const ty_job *job, const ty_tensor *target, const ty_tensor *source) {
  ty_map_plan plan = {TY_OP_copy, ty_real_dtype(target->dtype)};
  ty_walk_start(&plan.walk, &target->shape);
  ty_walk_add(&plan.walk, target);
  ty_walk_add(&plan.walk, source);
  ty_walk_split_into_parts(&plan.walk);
  return ty_run_map(job, &plan);
}

static bool lie_alike(const ty_tensor *target, const ty_tensor *source) {
  return ty_numel(target) == ty_numel(source) && ty_tensor_is_contiguous(target) && ty_tensor_is_contiguous(source);
}

ty_status ty_run_complex_copy(const ty_job *job, const ty_tensor *target, const ty_tensor *source) {
  ty_operand inputs[] = {{source}, TY_NUMBER(ty_integer(0))};
  if (target->dtype == TY_BOOL) return ty_run_complex_map(job, TY_OP_ne, source->dtype, target, inputs, 2);
  if (!ty_is_complex(target->dtype)) return ty_refuse_dropping_imaginary(target->dtype);
  if (target->dtype == TY_COMPLEX64 && source->dtype == TY_COMPLEX64) return copy_as_words(job, *target, *source);
  bool are_pairs = ty_is_complex(source->dtype) && !is_read_on_host(job, source);
  if (are_pairs && (source->dtype != target->dtype || lie_alike(target, source)))
    return copy_as_parts(job, target, source);
  return ty_run_complex_map(job, TY_OP_copy, target->dtype, target, inputs, 1);
}
