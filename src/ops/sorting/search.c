/* Looking values up in sorted rows. */
#include "ops/compose.h"
#include "ops/promotion.h"

/* `rows` is a matrix, and `values` has as many for each of its rows. */
static ty_status search(ty_job *job, int wanted, const ty_tensor *rows, const ty_tensor *values) {
  ty_search_plan plan = {wanted, rows->dtype, values->dtype, .rows = rows->shape.sizes[0], rows->shape.sizes[1]};
  TY_TRY(ty_promote(rows->dtype, values->dtype, &plan.math));
  TY_TRY(ty_prepare_result(job, &values->shape, wanted == TY_SEARCH_MEMBER ? TY_BOOL : TY_INT64));
  if (ty_numel(values) == 0) return TY_OK;
  if (plan.length == 0) return ty_run_fill(job, job->result, ty_integer(wanted != TY_SEARCH_MEMBER));
  TY_TRY(ty_packed_address(values, &plan.values));
  plan.math = ty_math_dtype(plan.math);
  plan.count = ty_numel(values) / plan.rows;
  plan.step = rows->strides[1];
  plan.pitch = rows->strides[0];
  plan.sorted = ty_address(rows);
  plan.result = ty_address(job->result);
  return job->backend->search(job->queue, &plan);
}

/* The number for each row, in the dtype that a comparison with it would take. */
static ty_status repeat_number(const ty_job *job, bool right, const ty_shape *batch, ty_tensor **values) {
  ty_operand operands[] = {job->operands[0], job->operands[1]};
  ty_dtype dtype;
  TY_TRY(ty_common_dtype(operands, 2, &dtype));
  TY_TRY(ty_make_comparison_exact(right ? TY_OP_le : TY_OP_lt, operands, &dtype));
  TY_TRY(ty_temporary(job, batch, dtype, values));
  return ty_run_fill(job, *values, operands[1].scalar);
}

static ty_status searchsorted(ty_job *job) {
  const ty_tensor *sorted = ty_input(job, 0), *values = ty_input(job, 1);
  bool right = *(const bool *)job->call->arguments;
  ty_shape batch = sorted->shape;
  ty_tensor *rows, *repeated = NULL;
  if (batch.ndim-- == 0) return TY_REFUSE("a 0-d tensor has no dimension to search");
  if (values && batch.ndim > 0) {
    ty_shape own = values->shape;
    own.ndim--;
    if (!ty_same_shape(&own, &batch))
      return TY_REFUSE("expected a row of values for each row of %s, got %s", ty_shape_text(&sorted->shape).text,
                       ty_shape_text(&values->shape).text);
  }
  if (!values) TY_TRY(repeat_number(job, right, &batch, &repeated));
  TY_TRY(ty_reshape(sorted, &(ty_shape){2, {ty_size_between(&batch, 0, batch.ndim), batch.sizes[batch.ndim]}}, &rows));
  return search(job, right ? TY_SEARCH_RIGHT : TY_SEARCH_LEFT, rows, values ? values : repeated);
}

ty_status ty_searchsorted(const ty_tensor *sorted, ty_operand values, bool right, ty_tensor **result) {
  static const ty_op op = {"searchsorted", searchsorted};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(sorted), values), .arguments = &right}, result);
}

static ty_status isin(ty_job *job) {
  ty_tensor *row, *sorted;
  TY_TRY(ty_reshape(ty_input(job, 1), &(ty_shape){2, {1, ty_numel(ty_input(job, 1))}}, &row));
  TY_TRY(ty_sort(row, 2, false, &sorted, NULL));
  return search(job, TY_SEARCH_MEMBER, sorted, ty_input(job, 0));
}

ty_status ty_isin(const ty_tensor *tensor, const ty_tensor *set, ty_tensor **result) {
  static const ty_op op = {"isin", isin};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(set))}, result);
}
