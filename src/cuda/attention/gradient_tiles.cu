/* Attention's gradient on tensor cores, from compute capability 8.0. One kernel owns queries and another keys. Each
 * finds the probabilities again, so that no sum is shared among blocks, and the order of its terms is fixed. */
#include "cuda/attention/tiles.cu"

/* The two kernels may round a huge score differently, so a probability is held to what it can be. */
FORMULA float probability_of(float score, const gpu_query_terms &terms) {
  return power_of_two(fminf(score - terms.peak, 0) * LOG2_E) * terms.inverse_sum;
}

struct shared_tiles {
  tile_row own[OWN_ROWS], own_second[OWN_ROWS], passing[2][TILE], passing_second[2][TILE];
  gpu_query_terms terms[2][TILE];
};

/* ---- The gradient of q. This runs first, and leaves the terms of each query. ---- */

FORMULA gpu_query_terms find_terms(const gpu_attention_gradient &all, ty_uint32 batch, int query) {
  const gpu_attention &job = all.forward;
  int row = min(query, job.queries - 1);
  const stored *result = matrix_of(job, job.result, batch) + row * job.result.row_step;
  const stored *gradient = matrix_of(job, all.gradient, batch) + row * all.gradient.row_step;
  float expected = 0;
  _Pragma("unroll 8") for (int column = threadIdx.x % 4; column < job.value_head_dim; column += 4) {
    expected = fmaf(RESULT::read(result[column]), RESULT::read(gradient[column]), expected);
  }
  ty_int64 index = (ty_int64)batch * job.queries + row;
  const float *statistics = (const float *)job.statistics + index * TY_STATISTICS;
  gpu_query_terms terms = {statistics[TY_PEAK], inverse_or_zero(statistics[TY_SUM_OF_POWERS]),
                           across_lanes<4>(expected, adding())};
  if (own_column() == 0 && query == row) all.terms[index] = terms;
  return terms;
}

BOUNDED_KERNEL(attend_back_to_queries, gpu_attention_gradient, all, BLOCK_THREADS) {
  const gpu_attention &job = all.forward;
  shared_tiles &tiles = in_shared_memory<shared_tiles>();
  own_queries own(job);
  ty_int64 mask_start = start_of(job, job.mask, own.batch);
  fetch(tiles.own, matrix_of(job, job.q, own.batch), job.q.row_step, own.first, job.queries, job.head_dim);
  fetch(tiles.own_second, matrix_of(job, all.gradient, own.batch), all.gradient.row_step, own.first, job.queries,
        job.value_head_dim);
  gpu_query_terms terms[] = {find_terms(all, own.batch, own.row), find_terms(all, own.batch, own.row + 8)};
  float of_q[HEAD_DIM / 2] = {};
  pass_keys(
      job, own, tiles.passing, tiles.passing_second, [&](corner at, const tile_row *keys, const tile_row *values) {
        float scores[SCORES], by_weights[SCORES];
        find_scores<false>(scores, tiles.own, keys, job, mask_start, own.seen, at, own.has_unseen(at.column));
        multiply_rows(by_weights, tiles.own_second, values);
        kept_scores<false, SCORES> kept(job, own.batch, at);
        UNROLLED for (int i = 0; i < SCORES; i++) {
          const gpu_query_terms &query = terms[half_of(i)];
          scores[i] = kept.through_softmax(job, i, probability_of(scores[i], query), by_weights[i], query.expected);
        }
        add_weighted_rows(of_q, scores, keys);
      });
  store_rows(of_q, {job.float_scale, job.float_scale}, matrix_of(job, all.of_q, own.batch), all.of_q.row_step,
             {own.row, 0}, job.queries, job.head_dim);
}

/* ---- The gradients of k and v. A wide head takes two launches, for half of the columns each. ---- */

constexpr int OWN_COLUMNS = HEAD_DIM > GPU_MOST_GRADIENT_COLUMNS ? HEAD_DIM / 2 : HEAD_DIM;

/* Queries past the end get terms of 0, and so no probability. */
FORMULA void fetch_queries(shared_tiles &tiles, int stage, const gpu_attention_gradient &all, ty_uint32 batch,
                           int first) {
  const gpu_attention &job = all.forward;
  fetch(tiles.passing[stage], matrix_of(job, job.q, batch), job.q.row_step, first, job.queries, job.head_dim);
  fetch(tiles.passing_second[stage], matrix_of(job, all.gradient, batch), all.gradient.row_step, first, job.queries,
        job.value_head_dim);
  for (int i = threadIdx.x; i < TILE; i += BLOCK_THREADS) {
    copy_to_shared(&tiles.terms[stage][i], all.terms + (ty_int64)batch * job.queries + min(first + i, job.queries - 1),
                   first + i < job.queries);
  }
}

BOUNDED_KERNEL(attend_back_to_keys, gpu_attention_gradient, all, BLOCK_THREADS) {
  const gpu_attention &job = all.forward;
  shared_tiles &tiles = in_shared_memory<shared_tiles>();
  ty_uint32 rank = blockIdx.x, batch = peel(rank, job.batches);
  int first = rank * OWN_ROWS, warp_first = first + first_row_of_warp(), warp_last = warp_first + GPU_WARP_ROWS - 1;
  sight seen = sight_of(job, batch);
  int length = seen.length(job), start = seen.first_to_see(job, first) / TILE * TILE, row = warp_first + own_row();
  int end = first < length ? seen.end_of_seers(job, first + OWN_ROWS - 1) : 0;
  int first_column = OWN_COLUMNS < HEAD_DIM ? all.first_column : 0;
  ty_int64 mask_start = start_of(job, job.mask, batch);
  fetch(tiles.own, matrix_of(job, job.k, batch), job.k.row_step, first, length, job.head_dim);
  fetch(tiles.own_second, matrix_of(job, job.v, batch), job.v.row_step, first, length, job.value_head_dim);
  float of_k[OWN_COLUMNS / 2] = {}, of_v[OWN_COLUMNS / 2] = {};
  for (int query = start - TILE, stage = 1; query < end; query += TILE, stage ^= 1) {
    if (query >= start) await_copies(), __syncthreads();
    if (query + TILE < end) fetch_queries(tiles, stage ^ 1, all, batch, query + TILE);
    if (query < start || warp_first >= length || query + TILE <= seen.first_to_see(job, warp_first)) continue;
    float scores[SCORES], by_weights[SCORES];
    corner at = {row, query};
    find_scores<true>(scores, tiles.own, tiles.passing[stage], job, mask_start, seen, at,
                      HAS_BOUNDS || query < seen.first_to_see(job, warp_last));
    multiply_rows(by_weights, tiles.own_second, tiles.passing_second[stage]);
    kept_scores<true, SCORES> kept(job, batch, at);
    UNROLLED for (int i = 0; i < SCORES; i++) {
      const gpu_query_terms &terms = tiles.terms[stage][own_column() + column_of(i)];
      scores[i] = probability_of(scores[i], terms);
      by_weights[i] = kept.through_softmax(job, i, scores[i], by_weights[i], terms.expected);
    }
    kept.drop(scores);
    add_weighted_rows(of_v, scores, tiles.passing_second[stage], first_column);
    add_weighted_rows(of_k, by_weights, tiles.passing[stage], first_column);
  }
  await_copies();
  store_rows(of_k, {job.float_scale, job.float_scale}, matrix_of(job, all.of_k, batch), all.of_k.row_step,
             {row, first_column}, job.keys, job.head_dim);
  store_rows(of_v, {job.kept_factor, job.kept_factor}, matrix_of(job, all.of_v, batch), all.of_v.row_step,
             {row, first_column}, job.keys, job.value_head_dim);
}
