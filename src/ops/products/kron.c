/* The Kronecker product is an elementwise one of two views: the factors' axes take turns, and each factor is broadcast
 * along the other's. */
#include "ops/compose.h"

/* The axis that is `from_end` in both. Sizes of 1 are left out, as a view has room for few axes. */
static ty_status interleave(ty_tensor *const factors[2], int from_end, ty_tensor views[2]) {
  for (int i = 0; i < 2; i++) {
    int axis = ty_ndim(factors[i]) - from_end, last = ty_ndim(&views[i]);
    if (axis < 0 || factors[i]->shape.sizes[axis] == 1) continue;
    if (last == TY_MAX_DIMS) return TY_REFUSE("the operands may have %d dimensions together", TY_MAX_DIMS);
    ty_insert_axis(&views[i], last, factors[i]->shape.sizes[axis], factors[i]->strides[axis]);
    ty_insert_axis(&views[1 - i], last, 1, 0);
  }
  return TY_OK;
}

static ty_status kron(ty_job *job) {
  ty_tensor *factors[2], views[2], *product;
  for (int i = 0; i < 2; i++) {
    TY_TRY(ty_to(ty_input(job, i), job->device, ty_input(job, i)->dtype, false, &factors[i]));
    views[i] = *factors[i];
    views[i].shape.ndim = 0;
  }
  ty_shape shape = {(int)ty_max(ty_ndim(factors[0]), ty_ndim(factors[1]))};
  for (int from_end = shape.ndim; from_end > 0; from_end--) TY_TRY(interleave(factors, from_end, views));
  TY_TRY(TY_APPLY(mul, &product, TY_TENSOR(&views[0]), TY_TENSOR(&views[1])));

  for (int from_end = 1; from_end <= shape.ndim; from_end++) {
    int64_t *size = &shape.sizes[shape.ndim - from_end];
    *size = 1;
    for (int i = 0; i < 2; i++)
      if (from_end <= ty_ndim(factors[i])) *size *= factors[i]->shape.sizes[ty_ndim(factors[i]) - from_end];
  }
  return ty_reshape(product, &shape, &job->result);
}

ty_status ty_kron(const ty_tensor *tensor, const ty_tensor *other, ty_tensor **result) {
  static const ty_op op = {"kron", kron, TY_TAKES_HOST_VALUES | TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(other))}, result);
}
