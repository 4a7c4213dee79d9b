/* What a running operation builds on. Every result here is a temporary of that operation. */
#pragma once

#include "core/dispatch.h"

#define TY_NUMBER(value)                                                                                               \
  { .scalar = (value) }

/* Runs an elementwise operation: TY_APPLY(add, &sum, TY_TENSOR(a), TY_NUMBER(ty_integer(1))). */
#define TY_APPLY(name, result, ...)                                                                                    \
  ty_elementwise(ty_elementwise_op(TY_OP_##name), (ty_operand[]){__VA_ARGS__}, NULL, result)
#define TY_APPLY_INTO(name, out, ...)                                                                                  \
  ty_elementwise(ty_elementwise_op(TY_OP_##name), (ty_operand[]){__VA_ARGS__}, out, NULL)

const ty_op *ty_elementwise_op(ty_op_id id);

/* On the same device. */
static inline ty_status ty_cast(const ty_tensor *tensor, ty_dtype dtype, ty_tensor **result) {
  return ty_to(tensor, ty_device_of(tensor), dtype, false, result);
}

/* ---- Straight to the job's backend, for aligned tensors on its device that do not overlap ---- */

/* Simplifies the plan's walk, and runs it unless it is empty. */
ty_status ty_run_map(const ty_job *job, ty_map_plan *plan);
/* Broadcasts and casts `source`, which may also be a 0-d CPU tensor. */
ty_status ty_run_copy(const ty_job *job, const ty_tensor *target, const ty_tensor *source);
ty_status ty_run_fill(const ty_job *job, const ty_tensor *target, ty_scalar value);

/* Adds a tensor to a walk on the job's device; a 0-d CPU tensor goes to a GPU by value. */
void ty_walk_add_input(const ty_job *job, ty_walk *walk, const ty_tensor *tensor);
/* Adds a scalar as an element of `dtype`, which it must fit. */
ty_status ty_walk_add_scalar(ty_walk *walk, ty_scalar scalar, ty_dtype dtype);
