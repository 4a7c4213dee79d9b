/* attention and its gradient. What a backend does not fuse goes in blocks of queries, so that the scores of all the
 * queries are never held at once. */
#include "core/walk.h"
#include "ops/compose.h"
#include "ops/products/multiply.h"

#include <inttypes.h>
#include <math.h>

/* How many scores a block aims for. A block has a least number of queries, as fewer would make slow products. */
enum { CPU_SCORES = 1 << 20, GPU_SCORES = 1 << 24, LEAST_QUERIES = 64, MOST_QUERIES = 256 };

enum { Q, K, V, MASK, GRADIENT };

/* All tensors have the same batch dimensions. */
typedef struct {
  ty_attention_options options;
  ty_shape batch;
  int64_t queries, keys;
  ty_tensor q, k, v, mask;
  bool is_masked;
} attention;

static int64_t rows_of(const ty_tensor *matrices) { return matrices->shape.sizes[ty_ndim(matrices) - 2]; }
static int64_t columns_of(const ty_tensor *matrices) { return matrices->shape.sizes[ty_ndim(matrices) - 1]; }

static ty_shape matrices_of(ty_shape batch, int64_t rows, int64_t columns) {
  batch.sizes[batch.ndim++] = rows;
  batch.sizes[batch.ndim++] = columns;
  return batch;
}

static ty_tensor over_batch(const attention *all, ty_tensor matrices) {
  ty_shape shape = matrices_of(all->batch, rows_of(&matrices), columns_of(&matrices));
  ty_broadcast_view(&matrices, &shape);
  return matrices;
}

/* ---- Checking ---- */

static ty_status check_shapes(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v) {
  bool are_matrices = ty_ndim(q) >= 2 && ty_ndim(k) >= 2 && ty_ndim(v) >= 2;
  if (are_matrices && columns_of(q) == columns_of(k) && rows_of(k) == rows_of(v) && columns_of(q) > 0) return TY_OK;
  return TY_REFUSE(
      "expected {..., queries, head_dim}, {..., keys, head_dim} and {..., keys, value_head_dim}, got %s, %s and %s",
      ty_shape_text(&q->shape).text, ty_shape_text(&k->shape).text, ty_shape_text(&v->shape).text);
}

static ty_status read_mask(const ty_tensor *mask, attention *all) {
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

static ty_status describe(const ty_job *job, attention *all) {
  const ty_tensor *q = ty_input(job, Q), *k = ty_input(job, K), *v = ty_input(job, V);
  if (!ty_is_float(q->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(q->dtype));
  TY_TRY(check_shapes(q, k, v));
  *all = (attention){*(const ty_attention_options *)job->call->arguments, {0}, rows_of(q), rows_of(k), *q, *k, *v};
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

/* ---- By the backend ---- */

static ty_status attend_fused(const ty_job *job, const attention *all, bool *done) {
  ty_attend_plan plan = {all->q.dtype,
                         all->options.causal,
                         all->mask.dtype,
                         {1, 1, 1},
                         all->queries,
                         all->keys,
                         columns_of(&all->q),
                         columns_of(&all->v),
                         .scale = all->options.scale,
                         .result = ty_address(job->result)};
  ty_batched *arrays[] = {&plan.q, &plan.k, &plan.v, &plan.mask};
  ty_tensor views[] = {over_batch(all, all->q), over_batch(all, all->k), over_batch(all, all->v), all->mask};
  ty_walk walk;
  ty_walk_start(&walk, &all->batch);
  for (int i = Q; i < MASK + all->is_masked; i++) {
    int last = ty_ndim(&views[i]) - 1;
    if (i != MASK && views[i].strides[last] != 1 && columns_of(&views[i]) > 1) return TY_OK;
    *arrays[i] = (ty_batched){ty_address(&views[i]), {0}, views[i].strides[last - 1], views[i].strides[last]};
    views[i].shape.ndim -= 2;
    ty_walk_add(&walk, &views[i]);
  }
  ty_walk_merge(&walk);
  if (walk.ndim > TY_BATCH_AXES) return TY_OK;
  for (int axis = 0; axis < walk.ndim; axis++) {
    plan.batches[axis] = walk.sizes[axis];
    for (int i = Q; i < walk.operand_count; i++)
      arrays[i]->batch_steps[axis] = walk.operands[i].strides[axis] / ty_size_of(views[i].dtype);
  }
  *done = TY_SUPPORTS(job, attend, &plan);
  return *done ? job->backend->attend(job->queue, &plan) : TY_OK;
}

/* ---- In blocks ---- */

/* Some queries, and the keys that they can see. Its tensors have the math dtype, but for those that rows go into. */
typedef struct {
  const attention *all;
  ty_tensor *future;   /* for causal attention: true above the diagonal */
  ty_tensor *result;   /* the output, or the gradient of q */
  ty_tensor *gradient; /* of the output; NULL in the forward pass */
  ty_tensor *of_k, *of_v;
  int64_t first, queries, keys;
} block;

static ty_tensor rows_in(ty_tensor matrices, int64_t first, int64_t count) {
  ty_slice_axis(&matrices, ty_ndim(&matrices) - 2, first, count, 1);
  return matrices;
}

static ty_tensor columns_in(ty_tensor matrices, int64_t first, int64_t count) {
  ty_slice_axis(&matrices, ty_ndim(&matrices) - 1, first, count, 1);
  return matrices;
}

static ty_status multiply(const ty_job *job, const block *own, ty_tensor a, ty_tensor b, double scale,
                          ty_tensor **result) {
  ty_shape shape = matrices_of(own->all->batch, rows_of(&a), columns_of(&b));
  TY_TRY(ty_temporary(job, &shape, a.dtype, result));
  return ty_multiply(job, &(ty_product){&a, &b, NULL, ty_real(scale)}, *result);
}

static ty_status hide_future(const block *own, const ty_tensor *scores) {
  ty_tensor corner = columns_in(*scores, own->keys - own->queries, own->queries);
  ty_tensor future = columns_in(rows_in(*own->future, 0, own->queries), 0, own->queries);
  return TY_APPLY_INTO(where, &corner, TY_TENSOR(&future), TY_NUMBER(ty_real(-INFINITY)), TY_TENSOR(&corner));
}

static ty_status apply_mask(const block *own, ty_tensor *scores) {
  ty_tensor mask = columns_in(rows_in(own->all->mask, own->first, own->queries), 0, own->keys);
  if (mask.dtype != TY_BOOL) return TY_APPLY_INTO(add, scores, TY_TENSOR(scores), TY_TENSOR(&mask));
  return TY_APPLY_INTO(where, scores, TY_TENSOR(&mask), TY_TENSOR(scores), TY_NUMBER(ty_real(-INFINITY)));
}

static ty_status clear_blind_rows(const ty_tensor *scores, ty_tensor *probabilities) {
  ty_tensor *best, *is_blind;
  TY_TRY(ty_reduce(TY_MAX, scores, &(int64_t){-1}, 1, true, TY_DEFAULT_DTYPE, NULL, &best));
  TY_TRY(TY_APPLY(eq, &is_blind, TY_TENSOR(best), TY_NUMBER(ty_real(-INFINITY))));
  return TY_APPLY_INTO(where, probabilities, TY_TENSOR(is_blind), TY_NUMBER(ty_real(0)), TY_TENSOR(probabilities));
}

static ty_status find_probabilities(const ty_job *job, const block *own, ty_tensor **probabilities) {
  const attention *all = own->all;
  ty_tensor *scores;
  TY_TRY(multiply(job, own, rows_in(all->q, own->first, own->queries), ty_transposed(rows_in(all->k, 0, own->keys)),
                  all->options.scale, &scores));
  if (all->is_masked) TY_TRY(apply_mask(own, scores));
  if (own->future) TY_TRY(hide_future(own, scores));
  TY_TRY(ty_softmax(scores, -1, TY_DEFAULT_DTYPE, NULL, probabilities));
  return all->is_masked ? clear_blind_rows(scores, *probabilities) : TY_OK;
}

static ty_status write_rows(const ty_job *job, const block *own, ty_tensor a, ty_tensor b, double scale) {
  ty_tensor rows = rows_in(*own->result, own->first, own->queries), *product;
  TY_TRY(multiply(job, own, a, rows_in(b, 0, own->keys), scale, &product));
  return ty_run_copy(job, &rows, product);
}

static ty_status add_to_keys(const ty_job *job, const block *own, const ty_tensor *total, ty_tensor by_key,
                             ty_tensor by_query, double scale) {
  ty_tensor rows = rows_in(*total, 0, own->keys), *product;
  TY_TRY(multiply(job, own, ty_transposed(by_key), rows_in(by_query, own->first, own->queries), scale, &product));
  return ty_run_in_target_dtype(job, TY_OP_add, &rows, &rows, product);
}

/* Let t be the probabilities times their gradient. The gradient of the scores is t - probabilities * sum(t), and
 * overwrites the probabilities. */
static ty_status through_softmax(const ty_job *job, const block *own, ty_tensor *probabilities) {
  ty_tensor *terms, *sums;
  TY_TRY(multiply(job, own, rows_in(*own->gradient, own->first, own->queries),
                  ty_transposed(rows_in(own->all->v, 0, own->keys)), 1, &terms));
  TY_TRY(ty_run_in_target_dtype(job, TY_OP_mul, terms, terms, probabilities));
  TY_TRY(ty_reduce(TY_SUM, terms, &(int64_t){-1}, 1, true, TY_DEFAULT_DTYPE, NULL, &sums));
  TY_TRY(ty_run_in_target_dtype(job, TY_OP_mul, probabilities, probabilities, sums));
  return TY_APPLY_INTO(sub, probabilities, TY_TENSOR(terms), TY_TENSOR(probabilities));
}

static ty_status attend_block(ty_job *job) {
  const block *own = job->call->arguments;
  const attention *all = own->all;
  ty_tensor *probabilities;
  TY_TRY(find_probabilities(job, own, &probabilities));
  if (!own->gradient) return write_rows(job, own, *probabilities, all->v, 1);
  TY_TRY(add_to_keys(job, own, own->of_v, *probabilities, *own->gradient, 1));
  TY_TRY(through_softmax(job, own, probabilities));
  TY_TRY(add_to_keys(job, own, own->of_k, *probabilities, all->q, all->options.scale));
  return write_rows(job, own, *probabilities, all->k, all->options.scale);
}

/* Contiguous if several blocks will read it, since each would otherwise make a copy of its own. */
static ty_status prepare_factor(ty_tensor *factor, bool is_reused) {
  ty_tensor *prepared;
  TY_TRY((is_reused ? ty_packed_as : ty_cast)(factor, ty_math_dtype(factor->dtype), &prepared));
  *factor = *prepared;
  return TY_OK;
}

static ty_status mark_future(const ty_job *job, int64_t size, ty_tensor **future) {
  ty_tensor *keys;
  TY_TRY(ty_steps(job, 0, 1, size, &keys));
  ty_tensor queries = *keys;
  ty_insert_axis(&queries, 1, 1, 0);
  return TY_APPLY(gt, future, TY_TENSOR(keys), TY_TENSOR(&queries));
}

/* Each block is an operation of its own, so that its temporaries go when it ends. */
static ty_status attend_in_blocks(const ty_job *job, attention *all, block own) {
  static const ty_op op = {"attention", attend_block};
  int64_t per_query = ty_size_between(&all->batch, 0, all->batch.ndim) * all->keys;
  int64_t height = ty_max((job->stream ? GPU_SCORES : CPU_SCORES) / per_query, LEAST_QUERIES);
  height = ty_min(all->options.causal ? ty_min(height, MOST_QUERIES) : height, all->queries);
  int64_t blind = all->options.causal ? ty_max(all->queries - all->keys, 0) : 0;
  ty_tensor unseeing = rows_in(*own.result, 0, blind);
  TY_TRY(ty_run_fill(job, &unseeing, ty_integer(0)));
  ty_tensor *factors[] = {&all->q, &all->k, &all->v, own.gradient};
  for (int i = 0; i < TY_COUNT_OF(factors) && factors[i]; i++)
    TY_TRY(prepare_factor(factors[i], height < all->queries));
  if (all->options.causal && height > 1) TY_TRY(mark_future(job, height, &own.future));

  for (own.first = blind; own.first < all->queries; own.first += height) {
    own.queries = ty_min(height, all->queries - own.first);
    own.keys = all->keys - (all->options.causal ? all->queries - own.first - own.queries : 0);
    TY_TRY(ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(&all->q)), .arguments = &own}, NULL));
  }
  return TY_OK;
}

/* ---- The operations ---- */

static ty_status attend(ty_job *job) {
  attention all;
  TY_TRY(describe(job, &all));
  ty_shape shape = matrices_of(all.batch, all.queries, columns_of(&all.v));
  TY_TRY(ty_prepare_result(job, &shape, all.q.dtype));
  if (ty_numel(job->result) == 0 || all.keys == 0) return ty_run_fill(job, job->result, ty_integer(0));
  bool done = false;
  TY_TRY(attend_fused(job, &all, &done));
  return done ? TY_OK : attend_in_blocks(job, &all, (block){&all, .result = job->result});
}

static ty_status zeros_over_batch(const ty_job *job, const attention *all, const ty_tensor *like, ty_tensor **zeros) {
  ty_shape shape = over_batch(all, *like).shape;
  TY_TRY(ty_temporary(job, &shape, ty_math_dtype(like->dtype), zeros));
  return ty_run_fill(job, *zeros, ty_integer(0));
}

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

static ty_status attend_backwards(ty_job *job) {
  attention all;
  TY_TRY(describe(job, &all));
  ty_tensor gradient = *ty_input(job, GRADIENT);
  ty_shape output = matrices_of(all.batch, all.queries, columns_of(&all.v));
  TY_TRY(ty_check_gradient(&gradient, &output, all.q.dtype));
  block first = {&all, .gradient = &gradient};
  TY_TRY(zeros_over_batch(job, &all, &all.q, &first.result));
  TY_TRY(zeros_over_batch(job, &all, &all.k, &first.of_k));
  TY_TRY(zeros_over_batch(job, &all, &all.v, &first.of_v));
  if (ty_numel(&gradient) > 0 && all.keys > 0) TY_TRY(attend_in_blocks(job, &all, first));
  TY_TRY(bring_to(ty_input(job, Q), first.result, &job->result));
  TY_TRY(bring_to(ty_input(job, K), first.of_k, &job->further[0]));
  return bring_to(ty_input(job, V), first.of_v, &job->further[1]);
}

ty_status ty_attention(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                       const ty_attention_options *options, ty_tensor **result) {
  static const ty_op op = {"attention", attend};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(q), TY_TENSOR(k), TY_TENSOR(v), {mask}), .arguments = options}, result);
}

ty_status ty_attention_gradient(const ty_tensor *q, const ty_tensor *k, const ty_tensor *v, const ty_tensor *mask,
                                const ty_tensor *gradient, const ty_attention_options *options, ty_tensor **of_q,
                                ty_tensor **of_k, ty_tensor **of_v) {
  static const ty_op op = {"attention_gradient", attend_backwards};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(q), TY_TENSOR(k), TY_TENSOR(v), {mask}, TY_TENSOR(gradient)),
                                .arguments = options, .further = {of_k, of_v}},
                     of_q);
}
