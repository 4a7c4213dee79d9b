/* Attention for few queries, which memory bounds. Vectors run along the columns, and each key is read once for all the
 * queries of a run. */
#pragma once

#include "cpu/attention/attend_loops.h"

#if T_IS_FLOAT

typedef T by_key[TY_RUN_KEYS] __attribute__((aligned(VECTOR_BYTES)));

/* The lanes of so many keys' products are added up together. */
enum { FOLDED_KEYS = 16, KEYS_AT_ONCE = 4 };

/* The place of one of a run's queries. */
static ty_attention_block block_of_query(const ty_attention_run *run, int64_t query) {
  ty_attention_block own = run->block;
  own.batch += (run->first + query) / own.plan->forward.queries;
  own.first_query = (run->first + query) % own.plan->forward.queries;
  return own;
}

FORMULA T *partial_of(const ty_attention_run *run, int64_t query) {
  return (T *)run->partials + query * (run->block.pitch + TY_ROW_ALIGNMENT);
}

/* Rows of whole vectors, in the buffer unless they are so already. */
static any_matrix rows_of_run(const ty_attention_run *run, T *buffer, const ty_batched *array, int64_t columns) {
  if (!ty_is_half(run->block.plan->forward.dtype) && columns % IN_VECTOR == 0)
    return (any_matrix){(const T *)ty_attention_row(&run->block, array, run->keys.begin), array->row_step, 1};
  ty_load_attention_rows(&run->block, buffer,
                         (ty_attention_rows){array, run->keys.begin, run->keys.end - run->keys.begin, columns});
  return (any_matrix){buffer, run->block.pitch, 1};
}

FORMULA void multiply_lanes(loose_vector *products, const T *q, const T *const *keys, int64_t columns) {
  loose_vector sums[KEYS_AT_ONCE] = {0};
  for (int64_t column = 0; column < columns; column += IN_VECTOR) {
    loose_vector factor = *(const loose_vector *)(q + column);
    UNROLLED for (int i = 0; i < KEYS_AT_ONCE; i++) sums[i] += factor * *(const loose_vector *)(keys[i] + column);
  }
  UNROLLED for (int i = 0; i < KEYS_AT_ONCE; i++) products[i] = sums[i];
}

FORMULA void add_up_lanes(T *scores, T *lanes, T scale) {
  T spare[FOLDED_KEYS * IN_VECTOR / 2], *from = lanes, *to = spare;
  UNROLLED for (int count = FOLDED_KEYS * IN_VECTOR / 2; count >= FOLDED_KEYS; count /= 2) {
    VECTORISED for (int i = 0; i < count; i++) to[i] = from[2 * i] + from[2 * i + 1];
    T *read = from;
    from = to, to = read;
  }
  VECTORISED for (int i = 0; i < FOLDED_KEYS; i++) scores[i] = from[i] * scale;
}

FORMULA void prefetch_row(const char *row, int64_t bytes, bool is_needed_soon) {
  for (int64_t at = 0; at < bytes; at += 64)
    is_needed_soon ? __builtin_prefetch(row + at, 0, 3) : __builtin_prefetch(row + at, 0, 2);
}

/* Keys past the end repeat the last. The values and the next keys are fetched meanwhile. */
static void score_run(const ty_attention_run *run, by_key *scores, const T *q, any_matrix k) {
  const ty_attend_plan *plan = &run->block.plan->forward;
  const char *values = ty_attention_row(&run->block, &plan->v, run->keys.begin);
  int64_t count = run->keys.end - run->keys.begin, size = ty_size_of(plan->dtype);
  loose_vector products[TY_RUN_QUERIES][FOLDED_KEYS] __attribute__((aligned(VECTOR_BYTES)));
  for (int64_t first = 0; first < count; first += FOLDED_KEYS) {
    for (int64_t done = 0; done < FOLDED_KEYS; done += KEYS_AT_ONCE) {
      const T *keys[KEYS_AT_ONCE];
      UNROLLED for (int i = 0; i < KEYS_AT_ONCE; i++) {
        int64_t key = ty_min(first + done + i, count - 1);
        keys[i] = k.data + key * k.row_step;
        prefetch_row(values + key * plan->v.row_step * size, plan->value_head_dim * size, false);
        prefetch_row((const char *)(keys[i] + FOLDED_KEYS * k.row_step), plan->head_dim * size, true);
      }
      for (int64_t query = 0; query < run->count; query++)
        multiply_lanes(products[query] + done, q + query * run->block.pitch, keys, plan->head_dim);
    }
    for (int64_t query = 0; query < run->count; query++)
      add_up_lanes(scores[query] + first, (T *)products[query], (T)plan->scale);
  }
}

static void mask_run(const ty_attention_run *run, const ty_attention_block *own, by_key scores) {
  const ty_attend_plan *plan = &own->plan->forward;
  const char *mask = plan->mask.data ? ty_attention_row(own, &plan->mask, own->first_query) : NULL;
  ty_span seen = ty_keys_seen_by(plan, ty_attention_length(own), own->first_query);
  int64_t begin = ty_min(seen.begin - run->keys.begin, TY_RUN_KEYS);
  int64_t end = ty_max(ty_min(seen.end, run->keys.end) - run->keys.begin, 0);
  for (int64_t key = 0; mask && key < end; key++) {
    int64_t at = (run->keys.begin + key) * plan->mask.column_step;
    if (plan->mask_dtype == TY_BOOL)
      scores[key] = mask[at] ? scores[key] : T_LOWEST;
    else
      scores[key] += (T)ty_load_float(plan->mask_dtype, mask, at);
  }
  for (int64_t key = 0; key < begin; key++) scores[key] = T_LOWEST;
  for (int64_t key = end; key < TY_RUN_KEYS; key++) scores[key] = T_LOWEST;
}

static void weigh_scores(by_key scores, int64_t count, T *statistics) {
  T peaks[FOLDED_KEYS], sums[FOLDED_KEYS] = {0}, peak = T_LOWEST, sum = 0;
  VECTORISED for (int i = 0; i < FOLDED_KEYS; i++) peaks[i] = T_LOWEST;
  for (const T *some = scores; some < scores + count; some += FOLDED_KEYS) {
    VECTORISED for (int i = 0; i < FOLDED_KEYS; i++) peaks[i] = some[i] > peaks[i] ? some[i] : peaks[i];
  }
  for (int i = 0; i < FOLDED_KEYS; i++) peak = peaks[i] > peak ? peaks[i] : peak;
  T shift = shift_for(peak);
  for (T *some = scores; some < scores + count; some += FOLDED_KEYS) {
    VECTORISED for (int i = 0; i < FOLDED_KEYS; i++) sums[i] += some[i] = exp_of_negative(some[i] - shift);
  }
  for (int i = 0; i < FOLDED_KEYS; i++) sum += sums[i];
  statistics[TY_PEAK] = peak, statistics[TY_SUM_OF_POWERS] = sum;
}

static void attend_run(const ty_attention_run *run) {
  const ty_attend_plan *plan = &run->block.plan->forward;
  int64_t pitch = run->block.pitch, keys = run->keys.end - run->keys.begin;
  T *q = (T *)run->block.buffers, *staged = q + TY_RUN_QUERIES * pitch;
  ty_attention_block places[TY_RUN_QUERIES];
  by_key scores[TY_RUN_QUERIES];
  for (int64_t query = 0; query < run->count; query++) {
    places[query] = block_of_query(run, query);
    ty_load_attention_rows(&places[query], q + query * pitch,
                           (ty_attention_rows){&plan->q, places[query].first_query, 1, plan->head_dim});
  }
  score_run(run, scores, q, rows_of_run(run, staged, &plan->k, plan->head_dim));
  for (int64_t query = 0; query < run->count; query++) {
    mask_run(run, &places[query], scores[query]);
    weigh_scores(scores[query], keys, partial_of(run, query) + pitch);
  }
  any_matrix v = rows_of_run(run, staged, &plan->v, plan->value_head_dim);
  multiply_tiles((tile_product){partial_of(run, 0),
                                {*scores, TY_RUN_KEYS, 1},
                                v.data,
                                v.row_step,
                                run->count,
                                plan->value_head_dim,
                                keys,
                                1,
                                false,
                                pitch + TY_ROW_ALIGNMENT});
}

static void merge_runs(const ty_attention_run *first, int64_t count, int64_t step) {
  const ty_attend_plan *plan = &first->block.plan->forward;
  int64_t pitch = first->block.pitch, columns = plan->value_head_dim, apart = step / (int64_t)sizeof(T);
  T *sums = (T *)first->block.buffers;
  for (int64_t query = 0; query < first->count; query++) {
    const T *partials = partial_of(first, query), *end = partials + count * apart;
    T peak = T_LOWEST, total = 0;
    for (const T *own = partials; own < end; own += apart) peak = fmax(peak, own[pitch + TY_PEAK]);
    memset(sums, 0, (size_t)columns * sizeof(T));
    for (const T *own = partials; own < end; own += apart) {
      T factor = exp_of_negative(own[pitch + TY_PEAK] - shift_for(peak));
      total += factor * own[pitch + TY_SUM_OF_POWERS];
      VECTORISED for (int64_t column = 0; column < columns; column++) sums[column] += factor * own[column];
    }
    T inverse = inverse_or_zero(total);
    VECTORISED for (int64_t column = 0; column < columns; column++) sums[column] *= inverse;
    ty_attention_block place = block_of_query(first, query);
    ty_store_attention_rows(&place, (ty_attention_rows){&plan->result, place.first_query, 1, columns}, sums);
    if (!plan->statistics) continue;
    T *statistics = (T *)plan->statistics + (place.batch * plan->queries + place.first_query) * TY_STATISTICS;
    statistics[TY_PEAK] = shift_for(peak), statistics[TY_SUM_OF_POWERS] = total;
  }
}

#endif
