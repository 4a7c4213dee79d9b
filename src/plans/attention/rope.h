/* Rotary position embedding: pairs of columns are turned, by angles that grow with the position of their token. */
#pragma once

#include "plans/indexing/locator.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

/* A row of adjacent columns for each batch, head and token. Steps are in elements, and 0 along a size of 1. */
typedef struct {
  char *data;
  int64_t batch_step, head_step, token_step;
} ty_head_rows;

/* The target of an indexed part has the plan's `places` where others have tokens, and no batches. */
typedef struct {
  ty_head_rows from, to;
  int64_t heads;
  int32_t is_turned, is_indexed;
} ty_rope_part;

/* An operation plans one part, which is turned and not indexed. A compiled program joins those of q and k, and the
 * writes of k and v to their caches. */
enum { TY_ROPE_PARTS = 3 };

typedef struct {
  ty_dtype dtype, frequency_dtype; /* the second is float32 or float64 */
  int32_t interleaved, is_inverse;
  int64_t batches, tokens, head_dim, pairs;
  ty_head_rows positions;  /* an int64 for each batch and token */
  const char *frequencies; /* contiguous, or NULL for the powers of `base` */
  double base;
  const int64_t *index; /* the place, from 1, of each token of each batch; NULL if no part is indexed */
  int64_t places;
  const char *blame; /* for a place that is out of range */
  int64_t part_count;
  ty_rope_part parts[TY_ROPE_PARTS];
} ty_rope_plan;

#define TY_WHOLE_TURN 6.283185307179586

/* In whole turns, from -0.5 to 0.5. Only a double has the digits to find that at a far position. */
FORMULA double ty_turn_at(int64_t position, double frequency) {
  double turns = ((double)position - 1) * frequency * (1 / TY_WHOLE_TURN);
  return turns - rint(turns);
}

FORMULA int64_t ty_row_start(const ty_head_rows *rows, int64_t batch, int64_t head, int64_t token) {
  return batch * rows->batch_step + head * rows->head_step + token * rows->token_step;
}

/* From 0, or -1 if it is out of range. `row` counts the tokens of all batches. */
FORMULA int64_t ty_place_of_token(const ty_rope_plan *plan, int64_t row) {
  return ty_place_of(TY_FAULT_POSITION, plan->places, plan->index[row]);
}

static inline void ty_list_rope(ty_operand_list *list, ty_rope_plan *plan) {
  int64_t batch = plan->batches - 1, token = plan->tokens - 1;
  for (ty_rope_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
    ty_list_array(list, TY_READS, &part->from.data, plan->dtype,
                  ty_row_start(&part->from, batch, part->heads - 1, token) + plan->head_dim);
    ty_list_array(list, part->is_indexed ? TY_UPDATES : TY_WRITES, &part->to.data, plan->dtype,
                  ty_row_start(&part->to, batch, part->heads - 1, part->is_indexed ? plan->places - 1 : token) +
                      plan->head_dim);
  }
  ty_list_array(list, TY_READS, &plan->positions.data, TY_INT64, ty_row_start(&plan->positions, batch, 0, token) + 1);
  ty_list_array(list, TY_READS, &plan->frequencies, plan->frequency_dtype, plan->pairs);
  ty_list_array(list, TY_READS, &plan->index, TY_INT64, plan->batches * plan->tokens);
  list->can_fault = plan->blame != NULL;
}
