/* Attention and its gradient for a block of queries, a tile of keys at a time. Vectors run along the queries, so a
 * tile of scores has a row for each key. Keys and values are then read where they lie, and a softmax never combines the
 * lanes of a vector. */
#pragma once

#include "cpu/attention/blocks.h"
#include "cpu/floats.h"
#include "cpu/normalization/normalize_loops.h"
#include "cpu/products/tile_loops.h"
#include "plans/attention/dropout_formulas.h"

#if T_IS_FLOAT

typedef T by_query[TY_TURNED_PITCH] __attribute__((aligned(VECTOR_BYTES)));

/* A block at one of its tiles. */
typedef struct {
  const ty_attention_block *block;
  const ty_attend_plan *plan;
  int64_t queries, width; /* the second is rounded up to whole vectors */
  int64_t first_key, keys, end;
  ty_span seen; /* by the first query */
  any_matrix k, v;
  T *q_rows, *gradient_rows, *k_rows, *v_rows;
  by_query *q, *gradient, *sums, *scores, *by_weights;
} attention_tile;

#define EACH_QUERY(tile) VECTORISED for (int64_t query = 0; query < (tile)->width; query++)

FORMULA void *take_buffer(T **next, int64_t size) { return (*next += size) - size; }

FORMULA ty_attention_rows queries_in(const attention_tile *tile, const ty_batched *array, int64_t columns) {
  return (ty_attention_rows){array, tile->block->first_query, tile->queries, columns};
}

static void load_queries(const attention_tile *tile, by_query *turned, T *rows, const ty_batched *array,
                         int64_t columns) {
  ty_load_attention_rows(tile->block, rows, queries_in(tile, array, columns));
  ty_turn_queries(tile->block, turned, rows, tile->queries, columns);
}

static void store_sums(const attention_tile *tile, const ty_batched *array, int64_t columns) {
  ty_turn_queries_back(tile->block, tile->q_rows, tile->sums, tile->queries, columns);
  ty_store_attention_rows(tile->block, queries_in(tile, array, columns), tile->q_rows);
}

/* Only halves need the buffer. */
static any_matrix read_keys(const attention_tile *tile, T *buffer, const ty_batched *array, int64_t columns) {
  if (!ty_is_half(tile->plan->dtype))
    return (any_matrix){(const T *)ty_attention_row(tile->block, array, tile->first_key), array->row_step, 1};
  ty_load_attention_rows(tile->block, buffer, (ty_attention_rows){array, tile->first_key, tile->keys, columns});
  return (any_matrix){buffer, tile->block->pitch, 1};
}

static attention_tile begin_tiles(const ty_attention_block *block) {
  const ty_attend_plan *plan = &block->plan->forward;
  int64_t queries = ty_min(TY_BLOCK_QUERIES, plan->queries - block->first_query), size = block->pitch * TY_TURNED_PITCH;
  attention_tile tile = {block, plan, queries, ty_round_up(queries, IN_VECTOR),
                         .seen = ty_keys_seen_by(plan, ty_attention_length(block), block->first_query)};
  tile.first_key = ty_max(tile.seen.begin, 0) / TY_DROPOUT_SQUARE * TY_DROPOUT_SQUARE;
  tile.end = tile.seen.end + (plan->causal ? queries - 1 : 0);
  T *next = (T *)block->buffers;
  tile.q_rows = take_buffer(&next, size), tile.gradient_rows = take_buffer(&next, size);
  tile.q = take_buffer(&next, size), tile.gradient = take_buffer(&next, size), tile.sums = take_buffer(&next, size);
  tile.k_rows = take_buffer(&next, block->pitch * TY_TILE_KEYS),
  tile.v_rows = take_buffer(&next, block->pitch * TY_TILE_KEYS);
  tile.scores = (by_query *)next, tile.by_weights = tile.scores + TY_TILE_KEYS;
  load_queries(&tile, tile.q, tile.q_rows, &plan->q, plan->head_dim);
  memset(tile.sums, 0, (size_t)size * sizeof(T));
  return tile;
}

/* ---- Scores ---- */

static void mask_scores(const attention_tile *tile) {
  const ty_attend_plan *plan = tile->plan;
  const char *mask = ty_attention_row(tile->block, &plan->mask, tile->block->first_query);
  int64_t step = plan->mask.row_step, queries = tile->queries;
  for (int64_t key = 0; key < tile->keys; key++) {
    int64_t first = (tile->first_key + key) * plan->mask.column_step;
    T *scores = tile->scores[key];
    if (plan->mask_dtype == TY_BOOL && step == 0) {
      for (int64_t query = 0; !mask[first] && query < queries; query++) scores[query] = T_LOWEST;
    } else if (plan->mask_dtype == TY_BOOL) {
      ty_uint8 is_seen[TY_BLOCK_QUERIES];
      for (int64_t query = 0; query < queries; query++) is_seen[query] = (ty_uint8)mask[first + query * step];
      VECTORISED for (int64_t query = 0; query < queries; query++) scores[query] =
          is_seen[query] ? scores[query] : T_LOWEST;
    } else if (step == 0) {
      T added = (T)ty_load_float(plan->mask_dtype, mask, first);
      EACH_QUERY(tile) scores[query] += added;
    } else {
      for (int64_t query = 0; query < queries; query++)
        scores[query] += (T)ty_load_float(plan->mask_dtype, mask, first + query * step);
    }
  }
}

/* Moves to the next tile of keys, if there is one, and finds its scores. */
static bool next_tile(attention_tile *tile) {
  const ty_attend_plan *plan = tile->plan;
  tile->first_key += tile->keys;
  tile->keys = ty_min(TY_TILE_KEYS, tile->end - tile->first_key);
  if (tile->keys <= 0) return false;
  tile->k = read_keys(tile, tile->k_rows, &plan->k, plan->head_dim);
  tile->v = read_keys(tile, tile->v_rows, &plan->v, plan->value_head_dim);
  multiply_tiles((tile_product){*tile->scores, tile->k, *tile->q, TY_TURNED_PITCH, tile->keys, tile->width,
                                plan->head_dim, (T)plan->scale});
  if (plan->mask.data) mask_scores(tile);
  int64_t seen_by_all = tile->seen.end - tile->first_key, begin = tile->seen.begin - tile->first_key;
  for (int64_t key = ty_max(seen_by_all, 0); key < tile->keys; key++)
    for (int64_t query = 0; query <= key - seen_by_all; query++) tile->scores[key][query] = T_LOWEST;
  for (int64_t key = 0; plan->window && key < ty_min(begin + tile->queries, tile->keys); key++)
    for (int64_t query = ty_max(key - begin + 1, 0); query < tile->queries; query++)
      tile->scores[key][query] = T_LOWEST;
  return true;
}

/* Multiplies a tile by the factors of dropout. */
static void drop_weights(const attention_tile *tile, by_query *weights) {
  const ty_attention_dropout *dropout = &tile->plan->dropout;
  ty_uint64 seed = *(const ty_uint64 *)dropout->seed, batch = (ty_uint64)tile->block->batch;
  ty_uint32 first_query = (ty_uint32)tile->block->first_query, threshold = dropout->threshold, kept[TY_BLOCK_QUERIES];
  T factor = (T)dropout->factor;
  for (int64_t pair = 0; pair < tile->keys; pair += pair % 8 == 6 ? 10 : 2) {
    ty_uint32 first_key = (ty_uint32)(tile->first_key + pair), drawn[TY_BLOCK_QUERIES / 2];
    VECTORISED for (ty_uint32 group = 0; group < TY_BLOCK_QUERIES / 2; group++) {
      drawn[group] = kept_in_group(seed, threshold, batch, first_query + group + (group & ~7U), first_key);
    }
    for (ty_uint32 query = 0; query < TY_BLOCK_QUERIES; query++)
      kept[query] = drawn[query / 16 * 8 + query % 8] >> place_in_group(query, 0);
    for (int64_t key = pair; key < ty_min(pair + 10, tile->keys); key += key % 2 ? 7 : 1) {
      ty_uint32 bit = 1U << place_in_group(0, (ty_uint32)key);
      EACH_QUERY(tile) weights[key][query] *= kept[query] & bit ? factor : 0;
    }
  }
}

/* The sums get the rows of k or v, by those weights. */
FORMULA void add_weighted_rows(const attention_tile *tile, any_matrix rows, int64_t columns, by_query *weights,
                               T scale) {
  multiply_tiles((tile_product){*tile->sums, transposed(rows), *weights, TY_TURNED_PITCH, columns, tile->width,
                                tile->keys, scale, true});
}

FORMULA T *statistics_of(const attention_tile *tile, int64_t query) {
  return (T *)tile->plan->statistics +
         (tile->block->batch * tile->plan->queries + tile->block->first_query + query) * TY_STATISTICS;
}

/* ---- Forward. The sums so far are scaled down whenever a query's peak rises. ---- */

FORMULA T shift_for(T peak) { return peak == T_LOWEST ? 0 : peak; }
FORMULA T inverse_or_zero(T sum) { return sum == 0 ? 0 : 1 / sum; }

FORMULA void scale_sums(const attention_tile *tile, const by_query factors) {
  for (int64_t column = 0; column < tile->plan->value_head_dim; column++) {
    EACH_QUERY(tile) tile->sums[column][query] *= factors[query];
  }
}

static void attend_block(const ty_attention_block *block) {
  attention_tile own = begin_tiles(block), *tile = &own;
  by_query peaks, totals = {0}, risen, factors, added;
  EACH_QUERY(tile) risen[query] = peaks[query] = T_LOWEST;
  while (next_tile(tile)) {
    for (by_query *row = tile->scores; row < tile->scores + tile->keys; row++) {
      EACH_QUERY(tile) risen[query] = (*row)[query] > risen[query] ? (*row)[query] : risen[query];
    }
    by_query shifts;
    EACH_QUERY(tile) {
      shifts[query] = shift_for(risen[query]), added[query] = 0;
      factors[query] = exp_of_negative(peaks[query] - shifts[query]), peaks[query] = risen[query];
    }
    for (by_query *row = tile->scores; row < tile->scores + tile->keys; row++) {
      EACH_QUERY(tile) added[query] += (*row)[query] = exp_of_negative((*row)[query] - shifts[query]);
    }
    EACH_QUERY(tile) totals[query] = totals[query] * factors[query] + added[query];
    scale_sums(tile, factors);
    if (tile->plan->dropout.seed) drop_weights(tile, tile->scores);
    add_weighted_rows(tile, tile->v, tile->plan->value_head_dim, tile->scores, 1);
  }
  EACH_QUERY(tile) factors[query] = inverse_or_zero(totals[query]);
  scale_sums(tile, factors);
  store_sums(tile, &tile->plan->result, tile->plan->value_head_dim);
  for (int64_t query = 0; tile->plan->statistics && query < tile->queries; query++) {
    statistics_of(tile, query)[TY_PEAK] = shift_for(peaks[query]);
    statistics_of(tile, query)[TY_SUM_OF_POWERS] = totals[query];
  }
}

/* ---- Backward ---- */

FORMULA void add_to_keys(const attention_tile *tile, char *totals, by_query *weights, const T *rows, int64_t columns,
                         T scale) {
  int64_t pitch = tile->block->pitch;
  multiply_tiles((tile_product){(T *)totals + tile->first_key * pitch,
                                {*weights, TY_TURNED_PITCH, 1},
                                rows,
                                pitch,
                                tile->keys,
                                columns,
                                tile->queries,
                                scale,
                                true});
}

/* The gradient of a score is its probability times how far that probability's gradient is above their mean. The mean,
 * `expected`, is also the result times its gradient. */
static void attend_block_backward(const ty_attention_block *block) {
  attention_tile own = begin_tiles(block), *tile = &own;
  const ty_attend_plan *plan = tile->plan;
  int64_t columns = plan->value_head_dim;
  by_query peaks = {0}, inverses = {0}, expected = {0};
  load_queries(tile, tile->gradient, tile->gradient_rows, &block->plan->gradient, columns);
  load_queries(tile, tile->sums, tile->v_rows, &plan->result, columns);
  for (int64_t column = 0; column < columns; column++) {
    EACH_QUERY(tile) {
      expected[query] = MULTIPLY_ADD(tile->sums[column][query], tile->gradient[column][query], expected[query]);
      tile->sums[column][query] = 0;
    }
  }
  for (int64_t query = 0; query < tile->queries; query++) {
    peaks[query] = statistics_of(tile, query)[TY_PEAK];
    inverses[query] = inverse_or_zero(statistics_of(tile, query)[TY_SUM_OF_POWERS]);
  }
  while (next_tile(tile)) {
    by_query *scores = tile->scores, *by_weights = tile->by_weights;
    multiply_tiles(
        (tile_product){*by_weights, tile->v, *tile->gradient, TY_TURNED_PITCH, tile->keys, tile->width, columns, 1});
    if (plan->dropout.seed) drop_weights(tile, by_weights);
    for (int64_t key = 0; key < tile->keys; key++) {
      EACH_QUERY(tile) {
        scores[key][query] = exp_of_negative(scores[key][query] - peaks[query]) * inverses[query];
        by_weights[key][query] = scores[key][query] * (by_weights[key][query] - expected[query]);
      }
    }
    if (plan->dropout.seed) drop_weights(tile, scores);
    add_to_keys(tile, block->of_v, scores, tile->gradient_rows, columns, 1);
    add_to_keys(tile, block->of_k, by_weights, tile->q_rows, plan->head_dim, (T)plan->scale);
    add_weighted_rows(tile, tile->k, plan->head_dim, by_weights, (T)plan->scale);
  }
  store_sums(tile, &block->plan->of_q, plan->head_dim);
}

#endif
