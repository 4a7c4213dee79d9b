/* Operations on class labels. Those do not count from the end, so a 0-based or negative id is always an error. */
#include "ops/compose.h"
#include "ops/indexing/selection.h"

#include <inttypes.h>

/* The largest label, or 0 if there is none. */
static ty_status count_classes(const ty_tensor *labels, int64_t *classes) {
  ty_scalar smallest = ty_integer(1), largest = ty_integer(0);
  TY_TRY(ty_check_positions(labels));
  if (ty_numel(labels) > 0) {
    TY_TRY(ty_reduce_to_scalar(TY_MIN, labels, &smallest));
    TY_TRY(ty_reduce_to_scalar(TY_MAX, labels, &largest));
  }
  if (labels->dtype == TY_UINT64 && largest.integer < 0)
    return TY_REFUSE("label %" PRIu64 " is too large", (uint64_t)largest.integer);
  if (smallest.integer < 1) return ty_fault_error(&(ty_fault){TY_FAULT_LABEL, smallest.integer}, false);
  *classes = largest.integer;
  return TY_OK;
}

static ty_status one_hot(ty_job *job) {
  const ty_tensor *labels = ty_input(job, 0);
  int64_t classes = *(const int64_t *)job->call->arguments;
  ty_shape shape = labels->shape;
  if (classes < -1) return TY_REFUSE("the number of classes must not be negative, got %" PRId64, classes);
  if (classes == -1) TY_TRY(count_classes(labels, &classes));
  TY_TRY(ty_check_ndim(shape.ndim + 1));
  shape.sizes[shape.ndim++] = classes;
  TY_TRY(ty_prepare_result(job, &shape, TY_INT64));
  TY_TRY(ty_run_fill(job, job->result, ty_integer(0)));
  ty_selection ones = {*job->result, .at = ty_ndim(labels), .one_each = true};
  ty_tensor column = *labels;
  ty_insert_axis(&column, ones.at, 1, 0);
  TY_TRY(ty_pick_labels(job, &ones, ones.at, &column));
  return ty_scatter_selection(job, &ones, (ty_operand)TY_NUMBER(ty_integer(1)));
}

ty_status ty_one_hot(const ty_tensor *labels, int64_t classes, ty_tensor **result) {
  static const ty_op op = {"one_hot", one_hot};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(labels)), .arguments = &classes}, result);
}

/* Weights are added in float64, as one bin may get millions. */
static ty_status bincount(ty_job *job) {
  const ty_tensor *labels = ty_input(job, 0), *weights = job->call->operand_count > 1 ? ty_input(job, 1) : NULL;
  int64_t min_length = *(const int64_t *)job->call->arguments, classes = 0;
  ty_tensor *indices, *terms = NULL, *totals;
  if (ty_ndim(labels) != 1) return TY_REFUSE("expected a vector, got shape %s", ty_shape_text(&labels->shape).text);
  if (weights && !ty_same_shape(&labels->shape, &weights->shape))
    return TY_REFUSE("expected weights of shape %s, got %s", ty_shape_text(&labels->shape).text,
                     ty_shape_text(&weights->shape).text);
  if (min_length < 0) return TY_REFUSE("the least length must not be negative, got %" PRId64, min_length);
  TY_TRY(count_classes(labels, &classes));
  TY_TRY(ty_temporary(job, &(ty_shape){1, {ty_max(classes, min_length)}}, weights ? TY_FLOAT64 : TY_INT64, &totals));
  TY_TRY(ty_run_fill(job, totals, ty_integer(0)));
  TY_TRY(ty_packed_as(labels, TY_INT64, &indices));
  if (weights) TY_TRY(ty_packed_as(weights, weights->dtype == TY_FLOAT32 ? TY_FLOAT32 : TY_FLOAT64, &terms));

  ty_accumulate_plan plan = {.dtype = totals->dtype,
                             .sizes = {1, ty_numel(labels), 1},
                             .source = terms ? ty_address(terms) : NULL,
                             .indices = (const int64_t *)ty_address(indices),
                             .target = ty_address(totals),
                             .locator = {TY_FAULT_LABEL, ty_numel(totals), 1},
                             .source_dtype = terms ? terms->dtype : TY_INT64};
  if (ty_numel(labels) > 0) TY_TRY(job->backend->accumulate(job->queue, &plan));
  return ty_cast(totals, weights && weights->dtype == TY_FLOAT32 ? TY_FLOAT32 : totals->dtype, &job->result);
}

ty_status ty_bincount(const ty_tensor *labels, const ty_tensor *weights, int64_t min_length, ty_tensor **result) {
  static const ty_op op = {"bincount", bincount};
  return ty_dispatch(
      &(ty_call){&op, (ty_operand[]){TY_TENSOR(labels), {weights}}, weights ? 2 : 1, .arguments = &min_length}, result);
}

static ty_status embedding(ty_job *job) {
  const ty_tensor *weight = ty_input(job, 1);
  if (ty_ndim(weight) != 2)
    return TY_REFUSE("the weight must be a matrix, got shape %s", ty_shape_text(&weight->shape).text);
  ty_selection rows = {*weight};
  TY_TRY(ty_pick_labels(job, &rows, 0, ty_input(job, 0)));
  return ty_gather_selection(job, &rows);
}

ty_status ty_embedding(const ty_tensor *labels, const ty_tensor *weight, ty_tensor **result) {
  static const ty_op op = {"embedding", embedding};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(labels), TY_TENSOR(weight))}, result);
}
