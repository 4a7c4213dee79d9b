/* Attention and its gradient where a backend does not fuse them. They go in blocks of queries, so that the scores of
 * all the queries are never held at once. */
#include "devices/stream.h"
#include "ops/attention/operands.h"
#include "ops/products/multiply.h"

#include <math.h>

/* How many scores a block aims for. A block has a least number of queries, as fewer would make slow products. */
enum { CPU_SCORES = 1 << 20, GPU_SCORES = 1 << 24, LEAST_QUERIES = 64, MOST_QUERIES = 256 };

/* Some queries, and the keys that they can see. Its tensors have the math dtype, but for those that rows go into. */
typedef struct {
  const ty_attention_operands *all;
  ty_tensor *future;   /* for causal attention with no bounds: true above the diagonal */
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

static bool has_bounds(const ty_attention_operands *all) { return all->has_length || all->window; }

/* The keys outside a query's window, past the length, or in its future. */
static ty_status hide_out_of_bounds(const ty_job *job, const block *own, ty_tensor *scores) {
  const ty_attention_operands *all = own->all;
  ty_operand length =
      all->has_length ? (ty_operand)TY_TENSOR(&all->length) : (ty_operand)TY_NUMBER(ty_integer(all->keys));
  bool causal = all->options.causal;
  ty_tensor *keys, *last_seen, *ages, *is_hidden, *is_old;
  TY_TRY(ty_steps(job, 0, 1, own->keys, &keys));
  TY_TRY(ty_steps(job, causal ? own->first - all->queries : -1, 1, causal ? own->queries : 1, &last_seen));
  ty_insert_axis(last_seen, 1, 1, 0);
  TY_TRY(TY_APPLY(add, &last_seen, TY_TENSOR(last_seen), length));
  TY_TRY(TY_APPLY(sub, &ages, TY_TENSOR(last_seen), TY_TENSOR(keys)));
  TY_TRY(TY_APPLY(lt, &is_hidden, TY_TENSOR(ages), TY_NUMBER(ty_integer(0))));
  if (all->window) {
    TY_TRY(TY_APPLY(ge, &is_old, TY_TENSOR(ages), TY_NUMBER(ty_integer(all->window))));
    TY_TRY(TY_APPLY(maximum, &is_hidden, TY_TENSOR(is_hidden), TY_TENSOR(is_old)));
  }
  return TY_APPLY_INTO(where, scores, TY_TENSOR(is_hidden), TY_NUMBER(ty_real(-INFINITY)), TY_TENSOR(scores));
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
  const ty_attention_operands *all = own->all;
  ty_tensor *scores;
  TY_TRY(multiply(job, own, rows_in(all->q, own->first, own->queries), ty_transposed(rows_in(all->k, 0, own->keys)),
                  all->options.scale, &scores));
  if (all->is_masked) TY_TRY(apply_mask(own, scores));
  if (own->future) TY_TRY(hide_future(own, scores));
  if (has_bounds(all)) TY_TRY(hide_out_of_bounds(job, own, scores));
  TY_TRY(ty_softmax(scores, -1, TY_DEFAULT_DTYPE, NULL, probabilities));
  return all->is_masked || all->has_length ? clear_blind_rows(scores, *probabilities) : TY_OK;
}

ty_status ty_mark_kept(const ty_job *job, ty_attention_dropout dropout, const ty_shape *scores, int64_t first_query,
                       ty_tensor **is_kept) {
  TY_TRY(ty_temporary(job, scores, TY_BOOL, is_kept));
  if (ty_numel(*is_kept) == 0) return TY_OK;
  ty_attention_dropout_plan plan = {dropout,
                                    ty_size_between(scores, 0, scores->ndim - 2),
                                    first_query,
                                    rows_of(*is_kept),
                                    columns_of(*is_kept),
                                    ty_address(*is_kept)};
  return job->backend->attention_dropout(job->queue, &plan);
}

/* The weights of the values are the probabilities after dropout. */
static ty_status find_weights(const ty_job *job, const block *own, ty_tensor *probabilities, ty_tensor **weights) {
  ty_tensor *is_kept;
  *weights = probabilities;
  if (!own->all->dropout.seed) return TY_OK;
  TY_TRY(ty_mark_kept(job, own->all->dropout, &probabilities->shape, own->first, &is_kept));
  TY_TRY(TY_APPLY(mul, weights, TY_TENSOR(probabilities), TY_TENSOR(is_kept)));
  return TY_APPLY_INTO(mul, *weights, TY_TENSOR(*weights), TY_NUMBER(ty_real(own->all->dropout.factor)));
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

/* Let t be the weights times their gradient. The gradient of the scores is t - probabilities * sum(t), and
 * overwrites the probabilities. */
static ty_status through_softmax(const ty_job *job, const block *own, const ty_tensor *weights,
                                 ty_tensor *probabilities) {
  ty_tensor *terms, *sums;
  TY_TRY(multiply(job, own, rows_in(*own->gradient, own->first, own->queries),
                  ty_transposed(rows_in(own->all->v, 0, own->keys)), 1, &terms));
  TY_TRY(ty_run_in_target_dtype(job, TY_OP_mul, terms, terms, weights));
  TY_TRY(ty_reduce(TY_SUM, terms, &(int64_t){-1}, 1, true, TY_DEFAULT_DTYPE, NULL, &sums));
  TY_TRY(ty_run_in_target_dtype(job, TY_OP_mul, probabilities, probabilities, sums));
  return TY_APPLY_INTO(sub, probabilities, TY_TENSOR(terms), TY_TENSOR(probabilities));
}

static ty_status attend_block(ty_job *job) {
  const block *own = job->call->arguments;
  const ty_attention_operands *all = own->all;
  ty_tensor *probabilities, *weights;
  TY_TRY(find_probabilities(job, own, &probabilities));
  TY_TRY(find_weights(job, own, probabilities, &weights));
  if (!own->gradient) return write_rows(job, own, *weights, all->v, 1);
  TY_TRY(add_to_keys(job, own, own->of_v, *weights, *own->gradient, 1));
  TY_TRY(through_softmax(job, own, weights, probabilities));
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

/* A weight of 0 would not keep a NaN past the length out of a product. */
static ty_status clear_unused_keys(const ty_job *job, ty_attention_operands *all) {
  ty_tensor *keys, *is_used, *cleared, *factors[] = {&all->k, &all->v};
  TY_TRY(ty_steps(job, 0, 1, all->keys, &keys));
  ty_insert_axis(keys, 1, 1, 0);
  TY_TRY(TY_APPLY(lt, &is_used, TY_TENSOR(keys), TY_TENSOR(&all->length)));
  for (int i = 0; i < TY_COUNT_OF(factors); i++) {
    TY_TRY(TY_APPLY(where, &cleared, TY_TENSOR(is_used), TY_TENSOR(factors[i]), TY_NUMBER(ty_real(0))));
    *factors[i] = *cleared;
  }
  return TY_OK;
}

/* Each block is an operation of its own, so that its temporaries go when it ends. */
static ty_status attend_in_blocks(const ty_job *job, ty_attention_operands *all, block own) {
  static const ty_op op = {"attention", attend_block};
  int64_t per_query = ty_size_between(&all->batch, 0, all->batch.ndim) * all->keys;
  int64_t height = ty_max((job->stream ? GPU_SCORES : CPU_SCORES) / per_query, LEAST_QUERIES);
  height = ty_min(all->options.causal ? ty_min(height, MOST_QUERIES) : height, all->queries);
  int64_t blind = all->options.causal ? ty_max(all->queries - all->keys, 0) : 0;
  ty_tensor unseeing = rows_in(*own.result, 0, blind);
  TY_TRY(ty_run_fill(job, &unseeing, ty_integer(0)));
  if (all->has_length) TY_TRY(clear_unused_keys(job, all));
  ty_tensor *factors[] = {&all->q, &all->k, &all->v, own.gradient};
  for (int i = 0; i < TY_COUNT_OF(factors) && factors[i]; i++)
    TY_TRY(prepare_factor(factors[i], height < all->queries));
  if (all->options.causal && height > 1 && !has_bounds(all)) TY_TRY(mark_future(job, height, &own.future));

  for (own.first = blind; own.first < all->queries; own.first += height) {
    own.queries = ty_min(height, all->queries - own.first);
    own.keys = all->keys - (all->options.causal ? all->queries - own.first - own.queries : 0);
    TY_TRY(ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(&all->q)), .arguments = &own}, NULL));
  }
  return TY_OK;
}

ty_status ty_attend_composed(const ty_job *job, ty_attention_operands all, ty_tensor *result) {
  return attend_in_blocks(job, &all, (block){&all, .result = result});
}

typedef struct {
  int64_t count, keys;
} length_check;

static ty_status check_each_length(const void *elements, const void *context) {
  const length_check *check = context;
  for (const int64_t *length = elements, *end = length + check->count; length < end; length++)
    if (*length != ty_usable_length(*length, check->keys))
      return ty_fault_error(&(ty_fault){TY_FAULT_LENGTH, *length, check->keys}, false);
  return TY_OK;
}

ty_status ty_check_lengths(const ty_attention_operands *all) {
  ty_tensor *lengths;
  if (ty_numel(&all->length) == 0) return TY_OK;
  TY_TRY(ty_clone(&all->length, TY_DEFAULT_DTYPE, NULL, false, &lengths));
  return ty_inspect(lengths, check_each_length, &(length_check){ty_numel(lengths), all->keys}, sizeof(length_check));
}

static ty_status zeros_over_batch(const ty_job *job, const ty_attention_operands *all, const ty_tensor *like,
                                  ty_tensor **zeros) {
  ty_shape shape = shape_over_batch(all, like);
  TY_TRY(ty_temporary(job, &shape, ty_math_dtype(like->dtype), zeros));
  return ty_run_fill(job, *zeros, ty_integer(0));
}

ty_status ty_attend_backward_composed(const ty_job *job, ty_attention_operands all, ty_tensor gradient,
                                      ty_attention_gradients *found) {
  TY_TRY(zeros_over_batch(job, &all, &all.q, &found->of_q));
  TY_TRY(zeros_over_batch(job, &all, &all.k, &found->of_k));
  TY_TRY(zeros_over_batch(job, &all, &all.v, &found->of_v));
  if (ty_numel(&gradient) == 0 || all.keys == 0) return TY_OK;
  return attend_in_blocks(job, &all, (block){&all, NULL, found->of_q, &gradient, found->of_k, found->of_v});
}
