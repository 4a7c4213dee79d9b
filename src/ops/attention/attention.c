/* attention and its gradient: the checks, and the choice between a fused plan and a composition of products. */
#include "ops/attention/attention.h"

#include "ops/attention/operands.h"

#include <inttypes.h>
#include <math.h>

enum { Q, K, V, MASK, SEED, LENGTH, GRADIENT, RESULT, STATISTICS };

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

static ty_status read_length(const ty_tensor *length, ty_attention_operands *all) {
  const ty_shape *batch = &all->batch;
  if (!ty_is_integer(length->dtype))
    return TY_REFUSE("the length must have an integer dtype, got %s", ty_dtype_name(length->dtype));
  if (ty_ndim(length) > 1 || (ty_numel(length) != 1 && (batch->ndim == 0 || ty_numel(length) != batch->sizes[0])))
    return TY_REFUSE("expected one length, or one for each of the first dimension of %s, got shape %s",
                     ty_shape_text(batch).text, ty_shape_text(&length->shape).text);
  ty_tensor *wide;
  TY_TRY(ty_cast(length, TY_INT64, &wide));
  all->length = *wide;
  all->has_length = true;
  while (ty_ndim(&all->length) < batch->ndim + 2) ty_insert_axis(&all->length, ty_ndim(&all->length), 1, 0);
  return TY_OK;
}

/* ---- Grouped heads ---- */

static int64_t heads_of(const ty_tensor *matrices) {
  return ty_ndim(matrices) > 2 ? matrices->shape.sizes[ty_ndim(matrices) - 3] : 1;
}

/* Heads that broadcast need no groups. */
static ty_status find_group_size(ty_attention_operands *all) {
  int64_t heads = heads_of(&all->q), groups = heads_of(&all->k);
  if (groups == 1 || groups == heads) groups = heads_of(&all->v);
  all->group_size = 1;
  if (groups <= 1 || groups >= heads) return TY_OK;
  if (heads % groups != 0)
    return TY_REFUSE("the %" PRId64 " heads of q are no multiple of the %" PRId64 " of k or v, in shapes %s, %s and %s",
                     heads, groups, ty_shape_text(&all->q.shape).text, ty_shape_text(&all->k.shape).text,
                     ty_shape_text(&all->v.shape).text);
  all->group_size = heads / groups;
  return TY_OK;
}

/* With as many heads as q, where it has one for each group. */
static ty_shape batch_of(const ty_attention_operands *all, const ty_tensor *matrices) {
  ty_shape batch = matrices->shape;
  batch.ndim -= 2;
  if (batch.ndim > 0 && heads_of(matrices) * all->group_size == heads_of(&all->q))
    batch.sizes[batch.ndim - 1] = heads_of(&all->q);
  return batch;
}

/* `heads` is the number of q's. */
static ty_tensor in_groups(ty_tensor matrices, int64_t heads, int64_t group_size) {
  int axis = ty_ndim(&matrices) - 3;
  if (axis < 0 || group_size == 1) return matrices;
  int64_t size = heads_of(&matrices) == heads ? group_size : 1;
  ty_insert_axis(&matrices, axis + 1, size, matrices.strides[axis]);
  matrices.shape.sizes[axis] /= size;
  matrices.strides[axis] *= size;
  return matrices;
}

static ty_status split_heads(ty_attention_operands *all) {
  int64_t heads = heads_of(&all->q);
  if (all->group_size == 1) return TY_OK;
  TY_TRY(ty_check_ndim(all->batch.ndim + 3));
  ty_tensor *operands[] = {&all->q, &all->k, &all->v, &all->mask, &all->length};
  for (int i = 0; i < TY_COUNT_OF(operands); i++) *operands[i] = in_groups(*operands[i], heads, all->group_size);
  all->batch.sizes[all->batch.ndim - 1] /= all->group_size;
  all->batch.sizes[all->batch.ndim++] = all->group_size;
  return TY_OK;
}

/* For a tensor in the shape of the result. */
static ty_tensor split_like_q(const ty_attention_operands *all, const ty_tensor *matrices) {
  return in_groups(*matrices, heads_of(matrices), all->group_size);
}

/* ---- All the operands ---- */

/* Also gives the shape of the result, whose heads are not split. */
static ty_status describe(const ty_job *job, ty_attention_operands *all, ty_shape *result) {
  const ty_tensor *q = ty_input(job, Q), *k = ty_input(job, K), *v = ty_input(job, V);
  if (!ty_is_float(q->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(q->dtype));
  TY_TRY(check_shapes(q, k, v));
  const ty_attention_inputs *inputs = ((const settings *)job->call->arguments)->inputs;
  *all = (ty_attention_operands){inputs->options, {NULL}, {0}, rows_of(q), rows_of(k), *q, *k, *v};
  if (ty_input(job, SEED)) TY_TRY(read_dropout(inputs->dropout, ty_input(job, SEED), &all->dropout));
  all->window = inputs->window < all->keys ? inputs->window : 0;
  TY_TRY(find_group_size(all));
  for (int i = Q; i <= V; i++) {
    ty_shape batch = batch_of(all, ty_input(job, i));
    TY_TRY(ty_check_same_dtypes(q, ty_input(job, i)));
    TY_TRY(ty_broadcast(&all->batch, &batch));
  }
  int64_t count;
  ty_shape scores = matrices_of(all->batch, all->queries, all->keys);
  TY_TRY(ty_shape_numel(&scores, &count));
  if (ty_input(job, MASK)) TY_TRY(read_mask(ty_input(job, MASK), all));
  if (ty_input(job, LENGTH)) TY_TRY(read_length(ty_input(job, LENGTH), all));
  *result = matrices_of(all->batch, all->queries, columns_of(v));
  return split_heads(all);
}

/* ---- Forward ---- */

static ty_status attend(ty_job *job) {
  ty_attention_operands all;
  ty_shape shape;
  TY_TRY(describe(job, &all, &shape));
  TY_TRY(ty_prepare_result(job, &shape, all.q.dtype));
  ty_tensor result = split_like_q(&all, job->result);
  ty_tensor **statistics = ((const settings *)job->call->arguments)->wants_statistics ? &job->further[0] : NULL;
  bool is_empty = ty_numel(&result) == 0 || all.keys == 0, is_fused = false;
  if (!is_empty) TY_TRY(ty_attend_fused(job, &all, &result, statistics, &is_fused));
  if (!is_fused && all.has_length) TY_TRY(ty_check_lengths(&all));
  if (!is_fused) TY_TRY(is_empty ? ty_run_fill(job, &result, ty_integer(0)) : ty_attend_composed(job, all, &result));
  if (job->further[0] || !job->call->further[0]) return TY_OK;
  return ty_temporary(job, &(ty_shape){1, {0}}, ty_math_dtype(all.q.dtype), &job->further[0]);
}

#define INPUTS_OF(inputs)                                                                                              \
  TY_TENSOR((inputs)->q), TY_TENSOR((inputs)->k), TY_TENSOR((inputs)->v), {(inputs)->mask}, {(inputs)->seed}, {        \
    (inputs)->length                                                                                                   \
  }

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

/* Sums over the dimensions that `operand` was broadcast along. That is `given`, with its heads split. */
static ty_status bring_to(const ty_tensor *given, const ty_tensor *operand, ty_tensor *gradient, ty_tensor **result) {
  int64_t dims[TY_MAX_DIMS];
  int count = 0, added = ty_ndim(gradient) - ty_ndim(operand);
  for (int axis = 0; axis < ty_ndim(gradient); axis++)
    if (gradient->shape.sizes[axis] != (axis < added ? 1 : operand->shape.sizes[axis - added]))
      dims[count++] = axis + 1;
  if (count > 0) TY_TRY(ty_reduce(TY_SUM, gradient, dims, count, true, TY_DEFAULT_DTYPE, NULL, &gradient));
  ty_set_contiguous_shape(gradient, &given->shape);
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
  ty_shape shape;
  const ty_tensor *saved, *statistics;
  TY_TRY(describe(job, &all, &shape));
  TY_TRY(ty_check_gradient(ty_input(job, GRADIENT), &shape, all.q.dtype));
  TY_TRY(find_saved(job, &all, &saved, &statistics));
  ty_tensor result = split_like_q(&all, saved), gradient = split_like_q(&all, ty_input(job, GRADIENT));
  ty_attention_gradients found = {NULL};
  if (ty_numel(statistics) > 0 && ty_numel(&gradient) > 0 && all.keys > 0)
    TY_TRY(ty_attend_backward_fused(job, &all, &result, statistics, &gradient, &found));
  if (!found.of_q) TY_TRY(ty_attend_backward_composed(job, all, gradient, &found));
  TY_TRY(bring_to(ty_input(job, Q), &all.q, found.of_q, &job->result));
  TY_TRY(bring_to(ty_input(job, K), &all.k, found.of_k, &job->further[0]));
  return bring_to(ty_input(job, V), &all.v, found.of_v, &job->further[1]);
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
