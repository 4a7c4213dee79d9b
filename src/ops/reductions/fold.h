/* Brings a reduction over any axes of any layout to the three axes that a backend takes. */
#pragma once

#include "core/dispatch.h"

/* A map of each element and of the operands. Each of those is a number, or has the shape of the folded tensor with the
 * folded axes as sizes of 1. */
typedef struct {
  ty_op_id op;
  ty_operand operands[TY_MOST_OP_OPERANDS - 1];
} ty_term;

typedef struct {
  int fold;
  ty_dtype math;
  double divisor;       /* of the values; or 0 */
  bool gives_positions; /* in the row-major order of the folded axes, instead of values */
  bool takes_root;      /* of the values, after the division */
  const ty_term *term;  /* which is folded in place of each element; or NULL */
} ty_folding;

/* `result` is contiguous, with an element for each index of the other axes. Neither tensor is empty. */
ty_status ty_fold(const ty_job *job, const ty_folding *folding, const ty_tensor *tensor, ty_axes axes,
                  const ty_tensor *result);
/* Whether that takes one pass, which the backend supports. The folds of pairs can be done in no other way. */
bool ty_folds_at_once(const ty_job *job, const ty_folding *folding, const ty_tensor *tensor, ty_axes axes,
                      const ty_tensor *result);
/* Writes the term of each element of `tensor` to `target`, which may be the same, and computes in its dtype. */
ty_status ty_map_term(const ty_job *job, const ty_term *term, const ty_tensor *tensor, const ty_tensor *target);

/* The dtype of a sum or a product, which is wide for integers. */
static inline ty_dtype ty_total_dtype(ty_dtype dtype) {
  return ty_is_inexact(dtype) || dtype == TY_UINT64 ? dtype : TY_INT64;
}

/* The shape that is left of `shape`, with the folded axes as sizes of 1 or without them. */
ty_shape ty_folded_shape(const ty_shape *shape, ty_axes axes, bool keepdim);
/* How many elements go into each result. */
int64_t ty_folded_count(const ty_shape *shape, ty_axes axes);
