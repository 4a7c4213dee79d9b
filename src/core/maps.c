#include "core/maps.h"

#include "core/complex_maps.h"
#include "core/walk.h"

#include <string.h>

ty_status ty_run_map(const ty_job *job, ty_map_plan *plan) {
  if (plan->walk.numel == 0) return TY_OK;
  plan->blame = job->blame;
  ty_walk_simplify(&plan->walk);
  return job->backend->map(job->queue, plan);
}

void ty_walk_add_input(const ty_job *job, ty_walk *walk, const ty_tensor *tensor) {
  if (job->stream && ty_is_on_cpu(tensor)) {
    uint64_t value = 0;
    memcpy(&value, ty_address(tensor), (size_t)ty_size_of(tensor->dtype));
    ty_walk_add_value(walk, value, tensor->dtype);
  } else {
    ty_walk_add(walk, tensor);
  }
}

ty_status ty_walk_add_scalar(ty_walk *walk, ty_scalar scalar, ty_dtype dtype) {
  if (dtype == TY_STRING) {
    ty_tensor *holder;
    TY_TRY(ty_tensor_new(&(ty_shape){0}, TY_STRING, NULL, &holder));
    ty_walk_add(walk, ty_adopt(holder));
    return ty_store_scalar(ty_address(holder), TY_STRING, scalar);
  }
  uint64_t value = 0;
  TY_TRY(ty_store_scalar(&value, dtype, scalar));
  ty_walk_add_value(walk, value, dtype);
  return TY_OK;
}

ty_status ty_run_in_target_dtype(const ty_job *job, ty_op_id op, const ty_tensor *target, const ty_tensor *a,
                                 const ty_tensor *b) {
  ty_map_plan plan;
  plan.op = op;
  plan.math = ty_math_dtype(target->dtype);
  ty_walk_start(&plan.walk, &target->shape);
  ty_walk_add(&plan.walk, target);
  ty_walk_add(&plan.walk, a);
  if (b) ty_walk_add(&plan.walk, b);
  return ty_run_map(job, &plan);
}

static void start_copy(ty_map_plan *plan, const ty_tensor *target) {
  plan->op = TY_OP_copy;
  plan->math = ty_math_dtype(target->dtype);
  ty_walk_start(&plan->walk, &target->shape);
  ty_walk_add(&plan->walk, target);
}

/* Whether a cast through float32 would round twice. Integers that float32 rounds are too large for float16 anyway. */
static bool would_round_twice(ty_dtype to, ty_dtype from) {
  return to == TY_FLOAT16 ? from == TY_FLOAT64 : to == TY_BFLOAT16 && ty_size_of(from) >= 4;
}

/* With no cast, only an element's size matters: that keeps every bit, and needs fewer loops and kernels. */
static ty_status finish_copy(const ty_job *job, ty_map_plan *plan) {
  ty_plan_operand *target = &plan->walk.operands[0], *source = &plan->walk.operands[1];
  if (target->dtype == source->dtype && target->dtype != TY_STRING)
    plan->math = target->dtype = source->dtype = ty_integer_dtype(ty_size_of(target->dtype), true);
  if (would_round_twice(target->dtype, source->dtype)) plan->math = source->dtype;
  return ty_run_map(job, plan);
}

ty_status ty_run_copy(const ty_job *job, const ty_tensor *target, const ty_tensor *source) {
  if (ty_is_complex(target->dtype) || ty_is_complex(source->dtype)) return ty_run_complex_copy(job, target, source);
  ty_map_plan plan;
  start_copy(&plan, target);
  ty_walk_add_input(job, &plan.walk, source);
  return finish_copy(job, &plan);
}

ty_status ty_run_fill(const ty_job *job, const ty_tensor *target, ty_scalar value) {
  if (target->dtype == TY_COMPLEX128)
    return ty_run_complex_map(job, TY_OP_copy, target->dtype, target, &(ty_operand)TY_NUMBER(value), 1);
  ty_map_plan plan;
  start_copy(&plan, target);
  TY_TRY(ty_walk_add_scalar(&plan.walk, value, target->dtype));
  return finish_copy(job, &plan);
}
