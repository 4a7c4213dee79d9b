/* Attention in one pass, on floats. */
#pragma once

#include "plans/plan.h"

enum { TY_BATCH_AXES = 3 };

/* Matrices of attention. Steps are in elements. */
typedef struct {
  const char *data;
  ty_int64 batch_steps[TY_BATCH_AXES], row_step, column_step;
} ty_batched;

/* `rows` of the mask are queries, and its `columns` keys. The other arrays have adjacent columns. */
typedef struct {
  ty_dtype dtype;
  bool causal;
  ty_dtype mask_dtype;            /* bool, `dtype`, or float32 beside a half type */
  int64_t batches[TY_BATCH_AXES]; /* the fastest first */
  int64_t queries, keys, head_dim, value_head_dim;
  ty_batched q, k, v, mask; /* the mask has no data if there is none */
  double scale;
  char *result;
} ty_attend_plan;

static inline int64_t ty_batched_span(const ty_batched *matrices, const int64_t *batches, int64_t rows,
                                      int64_t columns) {
  int64_t span = (rows - 1) * matrices->row_step + (columns - 1) * matrices->column_step + 1;
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) span += (batches[axis] - 1) * matrices->batch_steps[axis];
  return span;
}

static inline void ty_list_attend(ty_operand_list *list, ty_attend_plan *plan) {
  int64_t rows = plan->batches[0] * plan->batches[1] * plan->batches[2] * plan->queries;
  ty_list_array(list, TY_READS, &plan->q.data, plan->dtype,
                ty_batched_span(&plan->q, plan->batches, plan->queries, plan->head_dim));
  ty_list_array(list, TY_READS, &plan->k.data, plan->dtype,
                ty_batched_span(&plan->k, plan->batches, plan->keys, plan->head_dim));
  ty_list_array(list, TY_READS, &plan->v.data, plan->dtype,
                ty_batched_span(&plan->v, plan->batches, plan->keys, plan->value_head_dim));
  ty_list_array(list, TY_READS, &plan->mask.data, plan->mask_dtype,
                ty_batched_span(&plan->mask, plan->batches, plan->queries, plan->keys));
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, rows * plan->value_head_dim);
}
