/* Putting elements between ascending points: buckets, histograms and interpolation. */
#include "ops/sorting/bins.h"

#include "ops/compose.h"
#include "ops/promotion.h"

#define REAL(number) TY_NUMBER(ty_real(number))

static ty_status check_vector(const char *name, const ty_tensor *points, int64_t fewest) {
  if (ty_ndim(points) == 1 && ty_numel(points) >= fewest) return TY_OK;
  return TY_REFUSE("expected a vector%s for '%s', got shape %s",
                   fewest == 2   ? " of two or more edges"
                   : fewest == 1 ? " that is not empty"
                                 : "",
                   name, ty_shape_text(&points->shape).text);
}

/* `check` is the operation that fails. A lone point is compared with itself, for NaN. */
static ty_status check_ascending(const ty_tensor *points, ty_op_id check) {
  ty_tensor *lower, *upper, *in_order;
  int64_t count = ty_numel(points), pairs = ty_max(count - 1, 1);
  if (count == 0) return TY_OK;
  TY_TRY(ty_narrow(points, 1, 1, pairs, &lower));
  TY_TRY(ty_narrow(points, 1, count - pairs + 1, pairs, &upper));
  TY_TRY(TY_APPLY(le, &in_order, TY_TENSOR(lower), TY_TENSOR(upper)));
  return ty_elementwise(ty_elementwise_op(check), (ty_operand[]){TY_TENSOR(in_order), TY_TENSOR(in_order)}, NULL,
                        &in_order);
}

static ty_status read_doubles(const ty_tensor *vector, const double **address) {
  ty_tensor *doubles;
  TY_TRY(ty_packed_as(vector, TY_FLOAT64, &doubles));
  *address = (const double *)ty_address(doubles);
  return TY_OK;
}

/* ---- Buckets ---- */

static ty_status bucketize(ty_job *job) {
  const ty_tensor *boundaries = ty_input(job, 1);
  TY_TRY(check_vector("boundaries", boundaries, 0));
  TY_TRY(check_ascending(boundaries, TY_OP_check_order));
  return ty_searchsorted(boundaries, job->operands[0], *(const bool *)job->call->arguments, &job->result);
}

ty_status ty_bucketize(const ty_tensor *tensor, const ty_tensor *boundaries, bool right, ty_tensor **result) {
  static const ty_op op = {"bucketize", bucketize};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(boundaries)), .arguments = &right},
                     result);
}

/* ---- Histograms ---- */

/* They are NumPy's to the bit, so that an element on one goes the same way. It computes them in the dtype of their
 * ends, which is float64 for a range that is given. */
static ty_status make_edges(const ty_job *job, const ty_histogram_options *given, ty_tensor **edges) {
  const ty_tensor *tensor = ty_input(job, 0);
  ty_dtype dtype = ty_is_float(tensor->dtype) ? ty_math_dtype(tensor->dtype) : TY_FLOAT64;
  ty_tensor *least = NULL, *greatest = NULL, *steps;
  ty_arena *arena;
  if (!given->range && ty_numel(tensor) > 0) {
    TY_TRY(ty_reduce(TY_MIN, tensor, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &least));
    TY_TRY(ty_reduce(TY_MAX, tensor, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &greatest));
  }
  ty_operand low = {least, ty_real(given->range ? given->range[0] : 0)};
  ty_operand high = {greatest, ty_real(given->range ? given->range[1] : 1)};
  TY_TRY(ty_arena_default(job->device, false, &arena));
  TY_TRY(ty_range(ty_integer(0), ty_integer(given->bins), ty_integer(1), least ? dtype : TY_FLOAT64, arena, &steps));
  TY_TRY(TY_APPLY_INTO(even_edge, steps, TY_TENSOR(steps), REAL((double)given->bins), low, high));
  if (least && ty_is_float(tensor->dtype)) TY_TRY(check_ascending(steps, TY_OP_check_range));
  return ty_cast(steps, dtype, edges);
}

static ty_status copy_edges(const ty_tensor *given, ty_tensor **edges) {
  TY_TRY(check_vector("bins", given, 2));
  TY_TRY(check_ascending(given, TY_OP_check_order));
  return ty_clone(given, TY_DEFAULT_DTYPE, NULL, false, edges);
}

static ty_status histogram(ty_job *job) {
  const ty_histogram_options *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  ty_tensor *edges;
  TY_TRY(job->call->operand_count > 1 ? copy_edges(ty_input(job, 1), &edges) : make_edges(job, given, &edges));
  job->further[0] = edges;
  ty_histogram_plan plan = {tensor->dtype, ty_numel(tensor), ty_numel(edges) - 1};
  TY_TRY(ty_prepare_result(job, given->gives_labels ? &tensor->shape : &(ty_shape){1, {plan.bins}}, TY_INT64));
  if (!given->gives_labels) TY_TRY(ty_run_fill(job, job->result, ty_integer(0)));
  if (plan.count == 0) return TY_OK;
  *(given->gives_labels ? &plan.labels : &plan.counts) = (int64_t *)ty_address(job->result);
  TY_TRY(ty_packed_address(tensor, &plan.data));
  TY_TRY(read_doubles(edges, &plan.edges));
  return job->backend->histogram(job->queue, &plan);
}

ty_status ty_histogram(const ty_tensor *tensor, const ty_tensor *edges, const ty_histogram_options *options,
                       ty_tensor **result, ty_tensor **used_edges) {
  static const ty_op op = {"histogram", histogram};
  return ty_dispatch(&(ty_call){&op, (ty_operand[]){TY_TENSOR(tensor), {edges}}, edges ? 2 : 1, .arguments = options,
                                .further = {used_edges}},
                     result);
}

/* ---- Interpolation ---- */

static ty_status interp(ty_job *job) {
  const ty_tensor *x = ty_input(job, 0), *xp = ty_input(job, 1), *fp = ty_input(job, 2);
  ty_interp_plan plan = *(const ty_interp_plan *)job->call->arguments;
  ty_tensor *number;
  TY_TRY(check_vector("xp", xp, 1));
  if (!ty_same_shape(&xp->shape, &fp->shape))
    return TY_REFUSE("expected the shape of 'xp', %s, for 'fp', got %s", ty_shape_text(&xp->shape).text,
                     ty_shape_text(&fp->shape).text);
  TY_TRY(ty_common_dtype(job->operands, 3, &plan.result_dtype));
  plan.result_dtype = ty_float_or_default(plan.result_dtype);
  TY_TRY(check_ascending(xp, TY_OP_check_order));
  if (!x) {
    TY_TRY(ty_temporary(job, &(ty_shape){0}, TY_FLOAT64, &number));
    TY_TRY(ty_run_fill(job, number, job->operands[0].scalar));
    x = number;
  }
  TY_TRY(ty_prepare_result(job, &x->shape, plan.result_dtype));
  if (ty_numel(x) == 0) return TY_OK;
  plan.dtype = x->dtype;
  plan.count = ty_numel(x);
  plan.points = ty_numel(xp);
  plan.result = ty_address(job->result);
  TY_TRY(ty_packed_address(x, &plan.data));
  TY_TRY(read_doubles(xp, &plan.xp));
  TY_TRY(read_doubles(fp, &plan.fp));
  return job->backend->interp(job->queue, &plan);
}

ty_status ty_interp(ty_operand x, const ty_tensor *xp, const ty_tensor *fp, const double *left, const double *right,
                    ty_tensor **result) {
  static const ty_op op = {"interp", interp};
  ty_interp_plan ends = {.has_left = left, .has_right = right, .left = left ? *left : 0, .right = right ? *right : 0};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(x, TY_TENSOR(xp), TY_TENSOR(fp)), .arguments = &ends}, result);
}
