/* The checked operands of attention, and the two ways to run it. */
#pragma once

#include "ops/compose.h"

/* The batch dimensions of q, k and v broadcast to `batch`. For that, grouped heads are split into two dimensions: the
 * groups, and the heads in each. The mask has the shape of the scores, and the lengths are int64 matrices of 1 by 1. */
typedef struct {
  ty_attention_options options;
  ty_attention_dropout dropout;
  ty_shape batch;
  int64_t queries, keys;
  ty_tensor q, k, v, mask, length;
  bool is_masked, has_length;
  int64_t window;
  int64_t group_size; /* 1 if the heads are not split */
} ty_attention_operands;

/* These have the whole batch. */
typedef struct {
  ty_tensor *of_q, *of_k, *of_v;
} ty_attention_gradients;

static inline int64_t rows_of(const ty_tensor *matrices) { return matrices->shape.sizes[ty_ndim(matrices) - 2]; }
static inline int64_t columns_of(const ty_tensor *matrices) { return matrices->shape.sizes[ty_ndim(matrices) - 1]; }

static inline ty_shape matrices_of(ty_shape batch, int64_t rows, int64_t columns) {
  batch.sizes[batch.ndim++] = rows;
  batch.sizes[batch.ndim++] = columns;
  return batch;
}

static inline ty_shape shape_over_batch(const ty_attention_operands *all, const ty_tensor *matrices) {
  return matrices_of(all->batch, rows_of(matrices), columns_of(matrices));
}

/* ---- fused.c. These do nothing where the backend lacks the plan. ---- */

/* `statistics` is NULL if they are not wanted. */
ty_status ty_attend_fused(const ty_job *job, const ty_attention_operands *all, const ty_tensor *result,
                          ty_tensor **statistics, bool *done);
ty_status ty_attend_backward_fused(const ty_job *job, const ty_attention_operands *all, const ty_tensor *result,
                                   const ty_tensor *statistics, const ty_tensor *gradient,
                                   ty_attention_gradients *found);

/* ---- composed.c ---- */

ty_status ty_attend_composed(const ty_job *job, ty_attention_operands all, ty_tensor *result);
/* This waits for the GPU. */
ty_status ty_check_lengths(const ty_attention_operands *all);
/* The gradients have the math dtype. */
ty_status ty_attend_backward_composed(const ty_job *job, ty_attention_operands all, ty_tensor gradient,
                                      ty_attention_gradients *found);
/* For scores of that shape, whose first row is that query. */
ty_status ty_mark_kept(const ty_job *job, ty_attention_dropout dropout, const ty_shape *scores, int64_t first_query,
                       ty_tensor **is_kept);
