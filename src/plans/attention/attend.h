/* Attention in one pass, on floats. */
#pragma once

#include "plans/attention/attention_dropout.h"

enum { TY_BATCH_AXES = 3 };

/* Matrices of attention. Steps are in elements. */
typedef struct {
  char *data;
  ty_int64 batch_steps[TY_BATCH_AXES], row_step, column_step;
} ty_batched;

/* A query's statistics are in the math dtype. Its probabilities are exp(score - peak) / sum, or 0 where the sum is. One
 * log-sum-exp would lose the sum beside a huge peak, as a mask of -1e9 makes. */
enum { TY_PEAK, TY_SUM_OF_POWERS, TY_STATISTICS };

/* The rows of the mask are queries, and its columns keys. The other arrays have adjacent columns, and any other steps.
 */
typedef struct {
  ty_dtype dtype;
  bool causal;
  ty_dtype mask_dtype;            /* bool, `dtype`, or float32 beside a half type */
  int64_t batches[TY_BATCH_AXES]; /* the fastest first */
  int64_t queries, keys, head_dim, value_head_dim;
  ty_batched q, k, v, mask, result; /* the mask has no data if there is none */
  double scale;
  char *statistics; /* contiguous, for each batch and query; NULL if they are not wanted */
  ty_attention_dropout dropout;
  ty_batched length; /* an int64 for each batch, of the keys that are in use; no data if all are */
  const char *blame; /* NULL if the lengths need no check */
  int64_t window;    /* only if causal: the most keys that a query sees, or 0 for all */
} ty_attend_plan;

/* A GPU carries on past a length that is out of range, and reads no key. */
FORMULA int64_t ty_usable_length(int64_t length, int64_t keys) { return length >= 0 && length <= keys ? length : 0; }

/* Whether the keys that count may be far fewer than all. */
static inline bool ty_has_bounds(const ty_attend_plan *plan) { return plan->length.data || plan->window; }

/* How many neighbouring batches attend to the same keys and values, as grouped heads do. */
static inline int64_t ty_group_size(const ty_attend_plan *plan) {
  return plan->k.batch_steps[0] || plan->v.batch_steps[0] || plan->length.batch_steps[0] ? 1 : plan->batches[0];
}

static inline int64_t ty_attention_batches(const ty_attend_plan *plan) {
  return plan->batches[0] * plan->batches[1] * plan->batches[2];
}

/* In elements. */
static inline int64_t ty_batch_start(const ty_attend_plan *plan, const ty_batched *array, int64_t batch) {
  int64_t start = 0;
  for (int axis = 0; axis < TY_BATCH_AXES && batch > 0; batch /= plan->batches[axis++])
    start += batch % plan->batches[axis] * array->batch_steps[axis];
  return start;
}

static inline int64_t ty_batched_span(const ty_batched *matrices, const int64_t *batches, int64_t rows,
                                      int64_t columns) {
  int64_t span = (rows - 1) * matrices->row_step + (columns - 1) * matrices->column_step + 1;
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) span += (batches[axis] - 1) * matrices->batch_steps[axis];
  return span;
}

static inline void ty_list_batched(ty_operand_list *list, int access, const ty_attend_plan *plan, ty_batched *matrices,
                                   int64_t rows, int64_t columns) {
  ty_list_array(list, access, &matrices->data, matrices == &plan->mask ? plan->mask_dtype : plan->dtype,
                ty_batched_span(matrices, plan->batches, rows, columns));
}

/* `access` is to the result and the statistics. */
static inline void ty_list_attention(ty_operand_list *list, ty_attend_plan *plan, int access) {
  ty_list_batched(list, TY_READS, plan, &plan->q, plan->queries, plan->head_dim);
  ty_list_batched(list, TY_READS, plan, &plan->k, plan->keys, plan->head_dim);
  ty_list_batched(list, TY_READS, plan, &plan->v, plan->keys, plan->value_head_dim);
  ty_list_batched(list, TY_READS, plan, &plan->mask, plan->queries, plan->keys);
  ty_list_array(list, TY_READS, &plan->dropout.seed, TY_INT64, 1);
  ty_list_array(list, TY_READS, &plan->length.data, TY_INT64, ty_batched_span(&plan->length, plan->batches, 1, 1));
  list->can_fault = plan->blame != NULL;
  ty_list_batched(list, access, plan, &plan->result, plan->queries, plan->value_head_dim);
  ty_list_array(list, access, &plan->statistics, ty_math_dtype(plan->dtype),
                ty_attention_batches(plan) * plan->queries * TY_STATISTICS);
}

static inline void ty_list_attend(ty_operand_list *list, ty_attend_plan *plan) {
  ty_list_attention(list, plan, TY_WRITES);
}
