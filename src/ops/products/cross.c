/* Cross products: their shapes and dtypes. */
#include "ops/compose.h"

#include <inttypes.h>

/* A dimension that counts from the start must mean the same in both. */
static ty_status find_vectors(const ty_tensor *a, const ty_tensor *b, int64_t dim) {
  int own, other;
  TY_TRY(ty_resolve_axis(dim, ty_ndim(a), &own));
  TY_TRY(ty_resolve_axis(dim, ty_ndim(b), &other));
  bool fit = ty_ndim(a) > 0 && ty_ndim(b) > 0 && ty_ndim(a) - own == ty_ndim(b) - other;
  if (fit && a->shape.sizes[own] == 3 && b->shape.sizes[other] == 3) return TY_OK;
  return TY_REFUSE("expected vectors of 3 along dimension %" PRId64 ", got shapes %s and %s", dim,
                   ty_shape_text(&a->shape).text, ty_shape_text(&b->shape).text);
}

static ty_status describe(const ty_tensor *tensor, const ty_shape *shape, const ty_cross_plan *plan,
                          const char **address, ty_around_axis *strides) {
  ty_tensor expanded = *tensor, *vectors;
  ty_broadcast_view(&expanded, shape);
  TY_TRY(ty_reshape(&expanded, &(ty_shape){3, {plan->outer, 3, plan->inner}}, &vectors));
  *address = ty_address(vectors);
  *strides = (ty_around_axis){vectors->strides[0], vectors->strides[1], vectors->strides[2]};
  return TY_OK;
}

static ty_tensor component(ty_tensor vectors, const ty_shape *shape, int axis, int index) {
  ty_broadcast_view(&vectors, shape);
  ty_slice_axis(&vectors, axis, index % 3, 1, 1);
  return vectors;
}

/* The backends' loops take no complex numbers. */
static ty_status cross_by_components(const ty_tensor *a, const ty_tensor *b, int axis, const ty_tensor *result) {
  const ty_shape *shape = &result->shape;
  for (int i = 0; i < 3; i++) {
    ty_tensor a1 = component(*a, shape, axis, i + 1), a2 = component(*a, shape, axis, i + 2);
    ty_tensor b1 = component(*b, shape, axis, i + 1), b2 = component(*b, shape, axis, i + 2);
    ty_tensor target = component(*result, shape, axis, i), *term;
    TY_TRY(TY_APPLY(mul, &term, TY_TENSOR(&a1), TY_TENSOR(&b2)));
    TY_TRY(TY_APPLY_INTO(sub_scaled, &target, TY_TENSOR(term), TY_TENSOR(&a2), TY_TENSOR(&b1)));
  }
  return TY_OK;
}

static ty_status cross(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0), *b = ty_input(job, 1);
  int64_t dim = *(const int64_t *)job->call->arguments;
  ty_shape shape = a->shape;
  int axis;
  if (ty_real_dtype(a->dtype) != ty_real_dtype(b->dtype) || a->dtype == TY_BOOL)
    return TY_REFUSE("expected one numeric dtype, got %s and %s", ty_dtype_name(a->dtype), ty_dtype_name(b->dtype));
  TY_TRY(find_vectors(a, b, dim));
  TY_TRY(ty_broadcast(&shape, &b->shape));
  TY_TRY(ty_resolve_axis(dim, shape.ndim, &axis));
  TY_TRY(ty_prepare_result(job, &shape, ty_is_complex(b->dtype) ? b->dtype : a->dtype));
  if (ty_numel(job->result) == 0) return TY_OK;
  if (ty_is_complex(job->result->dtype)) return cross_by_components(a, b, axis, job->result);

  ty_around_axis sizes = ty_sizes_around(&shape, axis);
  ty_cross_plan plan = {a->dtype, sizes.outer, sizes.inner, .result = ty_address(job->result)};
  TY_TRY(describe(a, &shape, &plan, &plan.a, &plan.a_strides));
  TY_TRY(describe(b, &shape, &plan, &plan.b, &plan.b_strides));
  return job->backend->cross(job->queue, &plan);
}

ty_status ty_cross(const ty_tensor *tensor, const ty_tensor *other, int64_t dim, ty_tensor **result) {
  static const ty_op op = {"cross", cross, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(other)), .arguments = &dim}, result);
}
