/* rope: its checks, and its operands as batches, heads and tokens. */
#include "ops/attention/attention.h"
#include "ops/attention/operands.h"

#include <inttypes.h>

enum { X, POSITIONS, FREQUENCIES };

static ty_status check_positions(const ty_tensor *x, const ty_tensor *positions) {
  const int64_t *sizes = positions->shape.sizes;
  int ndim = ty_ndim(positions);
  if (!ty_is_integer(positions->dtype))
    return TY_REFUSE("the positions must have an integer dtype, got %s", ty_dtype_name(positions->dtype));
  bool fits_batch = ndim < 2 || (ndim == 2 && ty_ndim(x) > 2 && (sizes[0] == 1 || sizes[0] == x->shape.sizes[0]));
  if (fits_batch && (ndim > 0 ? sizes[ndim - 1] : 1) == rows_of(x)) return TY_OK;
  return TY_REFUSE("expected positions of {tokens} or {batch, tokens} for x of {batch, ..., tokens, head_dim}, got %s "
                   "for %s",
                   ty_shape_text(&positions->shape).text, ty_shape_text(&x->shape).text);
}

static ty_status check_angles(int64_t head_dim, const ty_tensor *frequencies, double base) {
  if (!frequencies) {
    if (!(base > 0 && isfinite(base))) return TY_REFUSE("the base must be positive and finite, got %g", base);
    return head_dim % 2 ? TY_REFUSE("columns turn in pairs, so head_dim must be even, got %" PRId64, head_dim) : TY_OK;
  }
  if (ty_is_float(frequencies->dtype) && ty_ndim(frequencies) == 1 && ty_numel(frequencies) <= head_dim / 2)
    return TY_OK;
  return TY_REFUSE("the frequencies must be a vector of at most %" PRId64 " floats, got %s of shape %s", head_dim / 2,
                   ty_dtype_name(frequencies->dtype), ty_shape_text(&frequencies->shape).text);
}

/* `shape` is the batches, heads, tokens and columns. */
static ty_status describe(const ty_tensor *tensor, const ty_shape *shape, ty_head_rows *rows) {
  ty_tensor *view;
  int64_t steps[3];
  TY_TRY(ty_reshape(tensor, shape, &view));
  if (columns_of(view) > 1 && view->strides[3] != 1) TY_TRY(ty_contiguous(view, &view));
  for (int axis = 0; axis < TY_COUNT_OF(steps); axis++) steps[axis] = shape->sizes[axis] > 1 ? view->strides[axis] : 0;
  *rows = (ty_head_rows){ty_address(view), steps[0], steps[1], steps[2]};
  return TY_OK;
}

static ty_status read_frequencies(const ty_tensor *frequencies, ty_rope_plan *plan) {
  ty_tensor *packed;
  plan->pairs = ty_numel(frequencies);
  if (plan->pairs == 0) return TY_OK;
  plan->frequency_dtype = ty_math_dtype(frequencies->dtype);
  TY_TRY(ty_packed_as(frequencies, plan->frequency_dtype, &packed));
  plan->frequencies = ty_address(packed);
  return TY_OK;
}

static ty_status rope(ty_job *job) {
  const ty_tensor *x = ty_input(job, X), *frequencies = ty_input(job, FREQUENCIES);
  const ty_rope_options *options = job->call->arguments;
  if (!ty_is_float(x->dtype) || ty_ndim(x) < 2)
    return TY_REFUSE("expected floats of {..., tokens, head_dim}, got %s of shape %s", ty_dtype_name(x->dtype),
                     ty_shape_text(&x->shape).text);
  TY_TRY(check_positions(x, ty_input(job, POSITIONS)));
  TY_TRY(check_angles(columns_of(x), frequencies, options->base));
  TY_TRY(ty_prepare_result(job, &x->shape, x->dtype));
  if (ty_numel(x) == 0) return TY_OK;

  ty_tensor *positions;
  TY_TRY(ty_cast(ty_input(job, POSITIONS), TY_INT64, &positions));
  int64_t tokens = rows_of(x), head_dim = columns_of(x), rows_of_positions = ty_numel(positions) / tokens;
  int64_t batches = ty_ndim(x) > 3 ? x->shape.sizes[0] : rows_of_positions;
  ty_shape shape = {4, {batches, ty_numel(x) / (batches * tokens * head_dim), tokens, head_dim}};
  ty_rope_plan plan = {x->dtype,
                       TY_FLOAT64,
                       options->interleaved,
                       options->is_inverse,
                       batches,
                       tokens,
                       head_dim,
                       head_dim / 2,
                       .base = options->base,
                       .part_count = 1,
                       .parts = {{.heads = shape.sizes[1], .is_turned = true}}};
  if (frequencies) TY_TRY(read_frequencies(frequencies, &plan));
  TY_TRY(describe(positions, &(ty_shape){4, {rows_of_positions, 1, tokens, 1}}, &plan.positions));
  TY_TRY(describe(x, &shape, &plan.parts[0].from));
  TY_TRY(describe(job->result, &shape, &plan.parts[0].to));
  return job->backend->rope(job->queue, &plan);
}

ty_status ty_rope(const ty_tensor *x, const ty_tensor *positions, const ty_tensor *frequencies,
                  const ty_rope_options *options, ty_tensor **result) {
  static const ty_op op = {"rope", rope};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(x), TY_TENSOR(positions), {frequencies}), .arguments = options}, result);
}
