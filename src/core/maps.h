/* Maps that go straight to a running job's backend. The tensors must be aligned, on its device, and not overlap. */
#pragma once

#include "core/dispatch.h"

/* Simplifies the plan's walk, and runs it unless it is empty. */
ty_status ty_run_map(const ty_job *job, ty_map_plan *plan);
/* op(a, b), or op(a) if `b` is NULL, computed in the dtype of `target`, which may be `a` itself. */
ty_status ty_run_in_target_dtype(const ty_job *job, ty_op_id op, const ty_tensor *target, const ty_tensor *a,
                                 const ty_tensor *b);
/* Broadcasts and casts `source`, which may also be a 0-d CPU tensor. */
ty_status ty_run_copy(const ty_job *job, const ty_tensor *target, const ty_tensor *source);
ty_status ty_run_fill(const ty_job *job, const ty_tensor *target, ty_scalar value);

/* Adds a tensor to a walk on the job's device; a 0-d CPU tensor goes to a GPU by value. */
void ty_walk_add_input(const ty_job *job, ty_walk *walk, const ty_tensor *tensor);
/* Adds a scalar as an element of `dtype`, which it must fit. That is not complex128. */
ty_status ty_walk_add_scalar(ty_walk *walk, ty_scalar scalar, ty_dtype dtype);
