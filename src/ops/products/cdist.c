/* Distances between rows. They come from the differences, as the usual product of matrices cancels for close points. */
#include "ops/compose.h"

static ty_status check_points(const ty_tensor *a, const ty_tensor *b) {
  TY_TRY(ty_check_same_dtypes(a, b));
  if (!ty_is_float(a->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(a->dtype));
  if (ty_ndim(a) < 2 || ty_ndim(b) < 2 || a->shape.sizes[ty_ndim(a) - 1] != b->shape.sizes[ty_ndim(b) - 1])
    return TY_REFUSE("expected matrices whose rows have one length, got shapes %s and %s",
                     ty_shape_text(&a->shape).text, ty_shape_text(&b->shape).text);
  return TY_OK;
}

/* With the result's batches, in the dtype that it is computed in. */
static ty_status pack_points(const ty_tensor *points, ty_shape shape, const char **address) {
  ty_tensor *wide, *expanded;
  for (int from_end = 1; from_end <= 2; from_end++)
    shape.sizes[shape.ndim - from_end] = points->shape.sizes[ty_ndim(points) - from_end];
  TY_TRY(ty_cast(points, ty_math_dtype(points->dtype), &wide));
  TY_TRY(ty_expand(wide, &shape, &expanded));
  return ty_packed_address(expanded, address);
}

static ty_status cdist(ty_job *job) {
  const ty_tensor *a = ty_input(job, 0), *b = ty_input(job, 1);
  TY_TRY(check_points(a, b));
  ty_shape shape = a->shape, other = b->shape;
  shape.ndim -= 2, other.ndim -= 2;
  TY_TRY(ty_broadcast(&shape, &other));
  ty_cdist_plan plan = {ty_math_dtype(a->dtype), .rows = a->shape.sizes[ty_ndim(a) - 2],
                        .other_rows = b->shape.sizes[ty_ndim(b) - 2], .length = a->shape.sizes[ty_ndim(a) - 1],
                        .p = *(const double *)job->call->arguments};
  shape.sizes[shape.ndim++] = plan.rows;
  shape.sizes[shape.ndim++] = plan.other_rows;

  ty_tensor *distances;
  TY_TRY(ty_temporary(job, &shape, plan.dtype, &distances));
  if (ty_numel(distances) == 0 || plan.length == 0) {
    TY_TRY(ty_fill(distances, ty_integer(0)));
  } else {
    plan.batches = ty_size_between(&shape, 0, shape.ndim - 2);
    plan.result = ty_address(distances);
    TY_TRY(pack_points(a, shape, &plan.a));
    TY_TRY(pack_points(b, shape, &plan.b));
    TY_TRY(job->backend->cdist(job->queue, &plan));
  }
  return ty_cast(distances, a->dtype, &job->result);
}

ty_status ty_cdist(const ty_tensor *tensor, const ty_tensor *other, double p, ty_tensor **result) {
  static const ty_op op = {"cdist", cdist};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(other)), .arguments = &p}, result);
}
