/* The piece of attention that one thread does at a time: a block of one batch's queries, against all their keys. */
#pragma once

#include "cpu/row_loops.h"
#include "plans/attention/attend_gradient.h"
#include "plans/attention/rope.h"

enum { TY_BLOCK_QUERIES = 64, TY_TILE_KEYS = 96, TY_ROW_ALIGNMENT = 16 };
/* Rows of buffers take an odd number of cache lines, so that a column does not crowd into a few sets of the cache. */
enum { TY_TURNED_PITCH = TY_BLOCK_QUERIES + TY_ROW_ALIGNMENT };

/* The buffers are the thread's own, of the math dtype, and aligned for any vector. */
typedef struct {
  const ty_attend_gradient_plan *plan; /* the forward pass has only its `forward` */
  int64_t batch, first_query;
  int64_t pitch; /* the elements in a buffer's row of q, k or v */
  char *buffers;
  char *of_k, *of_v; /* a row for each key, which the backward pass adds to */
} ty_attention_block;

/* In elements: five copies of the queries' rows, two of the keys', and two tiles of scores. */
static inline int64_t ty_attention_buffer_size(int64_t pitch) {
  return pitch * (5 * TY_TURNED_PITCH + 2 * TY_TILE_KEYS) + 2 * (int64_t)TY_TURNED_PITCH * TY_TILE_KEYS;
}

/* Few queries go in runs instead: some queries of a group of batches, against some of the keys that they share. */
enum { TY_RUN_QUERIES = 8, TY_RUN_KEYS = 128 };

typedef struct {
  ty_attention_block block; /* of the group's first batch */
  int64_t first, count;     /* among the queries of the whole group */
  ty_span keys;
  char
      *partials; /* for each query, a row of the pitch with its weighted values, then TY_ROW_ALIGNMENT for statistics */
} ty_attention_run;

/* Some rows of the block's batch, in one of the plan's arrays. */
typedef struct {
  const ty_batched *array;
  int64_t first, count, columns;
} ty_attention_rows;

char *ty_attention_row(const ty_attention_block *block, const ty_batched *array, int64_t row);
/* Of the batch's keys that are in use. */
int64_t ty_attention_length(const ty_attention_block *block);

/* It may start below 0, or even end there. */
static inline ty_span ty_keys_seen_by(const ty_attend_plan *plan, int64_t length, int64_t query) {
  int64_t end = plan->causal ? length - plan->queries + query + 1 : length;
  return (ty_span){plan->window ? end - plan->window : 0, end};
}

/* A buffer's rows get zeros up to the pitch. */
void ty_load_attention_rows(const ty_attention_block *block, void *buffer, ty_attention_rows from);
void ty_store_attention_rows(const ty_attention_block *block, ty_attention_rows to, void *buffer);
/* Transposes a buffer's rows of `count` queries into rows of TY_TURNED_PITCH, where the rest are zeros. */
void ty_turn_queries(const ty_attention_block *block, void *turned, void *rows, int64_t count, int64_t columns);
void ty_turn_queries_back(const ty_attention_block *block, void *rows, void *turned, int64_t count, int64_t columns);
