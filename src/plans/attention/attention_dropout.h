/* Which probabilities attention's dropout keeps, written out for attention that is composed of products. */
#pragma once

#include "plans/plan.h"

enum { TY_DROPOUT_BITS = 16 };
/* Tiles of scores must start at multiples of this, as random numbers are drawn for such squares. */
enum { TY_DROPOUT_SQUARE = 16 };

/* The seed is in the device's memory. So a replay and a gradient get it as they get any other tensor. */
typedef struct {
  const char *seed;    /* an int64, or NULL for no dropout */
  ty_uint32 threshold; /* a probability is dropped if its TY_DROPOUT_BITS random bits are below this */
  double factor;       /* for those that are kept */
} ty_attention_dropout;

typedef struct {
  ty_attention_dropout dropout;
  int64_t batches, first_query, queries, keys;
  char *is_kept; /* contiguous bools */
} ty_attention_dropout_plan;

static inline void ty_list_attention_dropout(ty_operand_list *list, ty_attention_dropout_plan *plan) {
  ty_list_array(list, TY_READS, &plan->dropout.seed, TY_INT64, 1);
  ty_list_array(list, TY_WRITES, &plan->is_kept, TY_BOOL, plan->batches * plan->queries * plan->keys);
}
