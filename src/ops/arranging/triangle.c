/* Clearing one side of a diagonal. */
#include "ops/compose.h"

typedef struct {
  int64_t diagonal;
  bool keeps_upper;
} triangle;

static ty_status keep_triangle(ty_job *job) {
  const triangle *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  int ndim = ty_ndim(tensor);
  if (ndim < 2) return TY_REFUSE("expected matrices, got shape %s", ty_shape_text(&tensor->shape).text);
  bool is_packed = ty_tensor_is_contiguous(tensor);
  if (is_packed && job->out && job->out->dtype == tensor->dtype && ty_same_elements(job->out, tensor))
    job->result = job->out;
  else
    TY_TRY(ty_prepare_result(job, &tensor->shape, tensor->dtype));
  if (ty_numel(tensor) == 0) return TY_OK;
  if (!is_packed) TY_TRY(ty_run_copy(job, job->result, tensor));

  int64_t rows = tensor->shape.sizes[ndim - 2], columns = tensor->shape.sizes[ndim - 1];
  ty_triangle_plan plan = {.dtype = ty_integer_dtype(ty_size_of(tensor->dtype), true),
                           .keeps_upper = given->keeps_upper,
                           .matrices = ty_size_between(&tensor->shape, 0, ndim - 2),
                           .rows = rows,
                           .columns = columns,
                           .first_cut = ty_max(-rows, ty_min(given->diagonal, columns)) + !given->keeps_upper,
                           .data = ty_address(is_packed ? tensor : job->result),
                           .result = ty_address(job->result)};
  return job->backend->triangle(job->queue, &plan);
}

ty_status ty_tril(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"tril", keep_triangle};
  triangle given = {diagonal, false};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}

ty_status ty_triu(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"triu", keep_triangle};
  triangle given = {diagonal, true};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}
