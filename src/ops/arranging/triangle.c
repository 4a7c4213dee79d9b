/* Clearing one side of a diagonal. */
#include "ops/compose.h"

typedef struct {
  int64_t diagonal;
  bool keeps_upper;
} triangle;

/* Leaves out the rows or columns that are cleared whole, which in an oblong matrix are most. */
static ty_tensor around_triangle(ty_tensor matrices, const ty_triangle_plan *plan) {
  int64_t kept = plan->keeps_upper ? plan->columns - plan->first_cut : plan->first_cut + plan->rows - 1;
  int axis = ty_ndim(&matrices) - 1 - plan->keeps_upper;
  ty_slice_axis(&matrices, axis, 0, ty_max(ty_min(kept, matrices.shape.sizes[axis]), 1), 1);
  return matrices;
}

/* For elements that are larger than the plan's. */
static ty_status keep_by_mask(ty_job *job, const triangle *given, const ty_tensor *tensor) {
  const int64_t *sizes = tensor->shape.sizes + ty_ndim(tensor) - 2;
  ty_tensor *mask;
  TY_TRY(ty_temporary(job, &(ty_shape){2, {sizes[0], sizes[1]}}, TY_BOOL, &mask));
  TY_TRY(ty_run_fill(job, mask, ty_truth(true)));
  TY_TRY((given->keeps_upper ? ty_triu : ty_tril)(mask, given->diagonal, mask, NULL));
  return TY_APPLY_AS_RESULT(where, job, TY_TENSOR(mask), TY_TENSOR(tensor), TY_NUMBER(ty_integer(0)));
}

static ty_status keep_triangle(ty_job *job) {
  const triangle *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  int ndim = ty_ndim(tensor);
  if (ndim < 2) return TY_REFUSE("expected matrices, got shape %s", ty_shape_text(&tensor->shape).text);
  if (tensor->dtype == TY_COMPLEX128 && ty_numel(tensor) > 0) return keep_by_mask(job, given, tensor);
  bool is_packed = ty_tensor_is_contiguous(tensor);
  if (is_packed && job->out && job->out->dtype == tensor->dtype && ty_same_elements(job->out, tensor))
    job->result = job->out;
  else
    TY_TRY(ty_prepare_result(job, &tensor->shape, tensor->dtype));
  if (ty_numel(tensor) == 0) return TY_OK;

  int64_t rows = tensor->shape.sizes[ndim - 2], columns = tensor->shape.sizes[ndim - 1];
  ty_triangle_plan plan = {.dtype = ty_integer_dtype(ty_size_of(tensor->dtype), true),
                           .keeps_upper = given->keeps_upper,
                           .matrices = ty_size_between(&tensor->shape, 0, ndim - 2),
                           .rows = rows,
                           .columns = columns,
                           .first_cut = ty_max(-rows, ty_min(given->diagonal, columns)) + !given->keeps_upper,
                           .data = ty_address(is_packed ? tensor : job->result),
                           .result = ty_address(job->result)};
  if (!is_packed) {
    ty_tensor target = around_triangle(*job->result, &plan), source = around_triangle(*tensor, &plan);
    TY_TRY(ty_run_copy(job, &target, &source));
  }
  return job->backend->triangle(job->queue, &plan);
}

ty_status ty_tril(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"tril", keep_triangle, TY_TAKES_COMPLEX};
  triangle given = {diagonal, false};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}

ty_status ty_triu(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"triu", keep_triangle, TY_TAKES_COMPLEX};
  triangle given = {diagonal, true};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}
