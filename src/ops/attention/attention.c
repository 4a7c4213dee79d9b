/* attention and its gradient: the checks, and the choice between a fused plan and a composition of products. */
#include "ops/attention/attention.h"

#include "ops/attention/operands.h"

#include <math.h>

enum { Q, K, V, MASK, SEED, GRADIENT, RESULT, STATISTICS };

typedef struct {
  const ty_attention_inputs *inputs;
  bool wants_statistics;
} settings;

/* ---- Checking ---- */

static ty_status check_shapes(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v) {
  bool are_matrices = ty_ndim(q) >= 2 && ty_ndim(k) >= 2 && ty_ndim(v) >= 2;
  if (are_matrices && columns_of(q) == columns_of(k) && rows_of(k) == rows_of(v) && columns_of(q) > 0) return TY_OK;
  return TY_REFUSE(
      "expected {..., queries, head_dim}, {..., keys, head_dim} and {..., keys, value_head_dim}, got %s, %s and %s",
      ty_shape_text(&q->shape).text, ty_shape_text(&k->shape).text, ty_shape_text(&v->shape).text);
}

static ty_status read_mask(const ty_tensor *mask, ty_attention_operands *all) {
  ty_shape scores = matrices_of(all->batch, all->queries, all->keys);
  if (mask->dtype != TY_BOOL && mask->dtype != all->q.dtype && mask->dtype != ty_math_dtype(all->q.dtype))
    return TY_REFUSE("the mask must be bool or %s%s, got %s", ty_dtype_name(all->q.dtype),
                     ty_is_half(all->q.dtype) ? " or float32" : "", ty_dtype_name(mask->dtype));
  if (ty_check_broadcasts_to(&mask->shape, &scores) != TY_OK)
    return TY_REFUSE("the mask has shape %s, which does not broadcast to the scores, %s",
                     ty_shape_text(&mask->shape).text, ty_shape_text(&scores).text);
  all->mask = *mask;
  all->is_masked = true;
  ty_broadcast_view(&all->mask, &scores);
  return TY_OK;
}

static ty_status read_dropout(double p, const ty_tensor *seed, ty_attention_dropout *dropout) {
  if (!(p >= 0 && p <= 1)) return TY_REFUSE("the probability must be from 0 to 1, got %g", p);
  if (seed->dtype != TY_INT64 || ty_numel(seed) != 1) return TY_REFUSE("the seed must be one int64");
  *dropout =
      (ty_attention_dropout){ty_address(seed), (uint32_t)lround(ldexp(p, TY_DROPOUT_BITS)), p < 1 ? 1 / (1 - p) : 0};
  return TY_OK;
}

static ty_status describe(const ty_job *job, ty_attention_operands *all) {
  const ty_tensor *q = ty_input(job, Q), *k = ty_input(job, K), *v = ty_input(job, V);
  if (!ty_is_float(q->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(q->dtype));
  TY_TRY(check_shapes(q, k, v));
  const ty_attention_inputs *inputs = ((const settings *)job->call->arguments)->inputs;
  *all = (ty_attention_operands){inputs->options, {NULL}, {0}, rows_of(q), rows_of(k), *q, *k, *v};
  if (ty_input(job, SEED)) TY_TRY(read_dropout(inputs->dropout, ty_input(job, SEED), &all->dropout));
  for (int i = Q; i <= V; i++) {
    ty_shape batch = ty_input(job, i)->shape;
    batch.ndim -= 2;
    TY_TRY(ty_check_same_dtypes(q, ty_input(job, i)));
    TY_TRY(ty_broadcast(&all->batch, &batch));
  }
  int64_t count;
  ty_shape scores = matrices_of(all->batch, all->queries, all->keys);
  TY_TRY(ty_shape_numel(&scores, &count));
  return ty_input(job, MASK) ? read_mask(ty_input(job, MASK), all) : TY_OK;
}

/* ---- Forward ---- */

static ty_status attend(ty_job *job) {
  ty_attention_operands all;
  TY_TRY(describe(job, &all));
  ty_shape shape = matrices_of(all.batch, all.queries, columns_of(&all.v));
  TY_TRY(ty_prepare_result(job, &shape, all.q.dtype));
  ty_tensor **statistics = ((const settings *)job->call->arguments)->wants_statistics ? &job->further[0] : NULL;
  bool done = ty_numel(job->result) == 0 || all.keys == 0;
  TY_TRY(done ? ty_run_fill(job, job->result, ty_integer(0)) : ty_attend_fused(job, &all, statistics, &done));
  if (!done) TY_TRY(ty_attend_composed(job, all));
  if (job->further[0] || !job->call->further[0]) return TY_OK;
  return ty_temporary(job, &(ty_shape){1, {0}}, ty_math_dtype(all.q.dtype), &job->further[0]);
}

#define INPUTS_OF(inputs)                                                                                              \
  TY_TENSOR((inputs)->q), TY_TENSOR((inputs)->k), TY_TENSOR((inputs)->v), {(inputs)->mask}, { (inputs)->seed }

ty_status ty_attention_forward(const ty_attention_inputs *inputs, bool wants_statistics, ty_tensor **result,
                               ty_tensor **statistics) {
  static const ty_op op = {"attention", attend};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(INPUTS_OF(inputs)), .arguments = &(settings){inputs, wants_statistics},
                                .further = {statistics}},
                     result);
}

ty_status ty_attention(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                       const ty_attention_options *options, ty_tensor **result) {
  return ty_attention_forward(&(ty_attention_inputs){q, k, v, mask, *options}, false, result, NULL);
}

/* ---- Backward ---- */

/* Sums over the dimensions that `operand` was broadcast along. */
static ty_status bring_to(const ty_tensor *operand, ty_tensor *gradient, ty_tensor **result) {
  int64_t dims[TY_MAX_DIMS];
  int count = 0, added = ty_ndim(gradient) - ty_ndim(operand);
  for (int axis = 0; axis < ty_ndim(gradient); axis++)
    if (gradient->shape.sizes[axis] != (axis < added ? 1 : operand->shape.sizes[axis - added]))
      dims[count++] = axis + 1;
  if (count > 0) TY_TRY(ty_reduce(TY_SUM, gradient, dims, count, true, TY_DEFAULT_DTYPE, NULL, &gradient));
  ty_set_contiguous_shape(gradient, &operand->shape);
  return ty_cast(gradient, operand->dtype, result);
}

/* A caller that has saved nothing pays for another forward pass. */
static ty_status find_saved(const ty_job *job, const ty_attention_operands *all, const ty_tensor **result,
                            const ty_tensor **statistics) {
  *result = ty_input(job, RESULT), *statistics = ty_input(job, STATISTICS);
  if (*result && *statistics) {
    ty_shape shape = matrices_of(all->batch, all->queries, TY_STATISTICS);
    TY_TRY(ty_check_gradient(*result, &ty_input(job, GRADIENT)->shape, all->q.dtype));
    return ty_numel(*statistics) == 0 ? TY_OK : ty_check_gradient(*statistics, &shape, ty_math_dtype(all->q.dtype));
  }
  const settings *given = job->call->arguments;
  return ty_attention_forward(given->inputs, true, (ty_tensor **)result, (ty_tensor **)statistics);
}

static ty_status attend_backward(ty_job *job) {
  ty_attention_operands all;
  TY_TRY(describe(job, &all));
  const ty_tensor *gradient = ty_input(job, GRADIENT), *result, *statistics;
  ty_shape output = matrices_of(all.batch, all.queries, columns_of(&all.v));
  TY_TRY(ty_check_gradient(gradient, &output, all.q.dtype));
  TY_TRY(find_saved(job, &all, &result, &statistics));
  ty_attention_gradients found = {NULL};
  if (ty_numel(statistics) > 0 && ty_numel(gradient) > 0 && all.keys > 0)
    TY_TRY(ty_attend_backward_fused(job, &all, result, statistics, gradient, &found));
  if (!found.of_q) TY_TRY(ty_attend_backward_composed(job, all, *gradient, &found));
  TY_TRY(bring_to(ty_input(job, Q), found.of_q, &job->result));
  TY_TRY(bring_to(ty_input(job, K), found.of_k, &job->further[0]));
  return bring_to(ty_input(job, V), found.of_v, &job->further[1]);
}

ty_status ty_attention_backward(const ty_attention_inputs *inputs, const ty_tensor *result, const ty_tensor *statistics,
                                const ty_tensor *gradient, ty_tensor **of_q, ty_tensor **of_k, ty_tensor **of_v) {
  static const ty_op op = {"attention_gradient", attend_backward};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(INPUTS_OF(inputs), TY_TENSOR(gradient), {result}, {statistics}),
                                .arguments = &(settings){inputs}, .further = {of_k, of_v}},
                     of_q);
}

ty_status ty_attention_gradient(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                                const ty_tensor *gradient, const ty_attention_options *options, ty_tensor **of_q,
                                ty_tensor **of_k, ty_tensor **of_v) {
  return ty_attention_backward(&(ty_attention_inputs){q, k, v, mask, *options}, NULL, NULL, gradient, of_q, of_k, of_v);
}

/* ---- The mask of dropout ---- */

static ty_status mark_kept(ty_job *job) {
  const ty_shape *scores = &ty_input(job, 0)->shape;
  ty_attention_dropout dropout;
  if (scores->ndim < 2) return TY_REFUSE("expected matrices of scores, got shape %s", ty_shape_text(scores).text);
  TY_TRY(read_dropout(*(const double *)job->call->arguments, ty_input(job, 1), &dropout));
  return ty_mark_kept(job, dropout, scores, 0, &job->result);
}

ty_status ty_attention_kept(const ty_tensor *scores, double dropout, const ty_tensor *seed, ty_tensor **result) {
  static const ty_op op = {"attention_kept", mark_kept};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(scores), TY_TENSOR(seed)), .arguments = &dropout}, result);
}
