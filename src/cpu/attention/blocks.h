/* The piece of attention that one thread does at a time: a block of one batch's queries, against all their keys. */
#pragma once

#include "plans/attention/attend_gradient.h"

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

/* Some rows of the block's batch, in one of the plan's arrays. */
typedef struct {
  const ty_batched *array;
  int64_t first, count, columns;
} ty_attention_rows;

char *ty_attention_row(const ty_attention_block *block, const ty_batched *array, int64_t row);
/* A buffer's rows get zeros up to the pitch. */
void ty_load_attention_rows(const ty_attention_block *block, void *buffer, ty_attention_rows from);
void ty_store_attention_rows(const ty_attention_block *block, ty_attention_rows to, void *buffer);
/* Transposes a buffer's rows of `count` queries into rows of TY_TURNED_PITCH, where the rest are zeros. */
void ty_turn_queries(const ty_attention_block *block, void *turned, void *rows, int64_t count, int64_t columns);
void ty_turn_queries_back(const ty_attention_block *block, void *rows, void *turned, int64_t count, int64_t columns);
