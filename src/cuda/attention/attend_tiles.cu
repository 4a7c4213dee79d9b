/* Attention on tensor cores, from compute capability 8.0. A warp keeps the scores and results of 16 queries in
 * registers, while the keys and values pass through shared memory. */
#include "cuda/attention/tiles.cu"

struct shared_tiles {
  tile_row q[OWN_ROWS], k[2][TILE], v[2][TILE];
};

BOUNDED_KERNEL(attend_in_tiles, gpu_attention, job, BLOCK_THREADS, IS_HALF &&HEAD_DIM <= 64 ? 2 : 1) {
  shared_tiles &tiles = in_shared_memory<shared_tiles>();
  own_queries own(job);
  ty_int64 mask_start = start_of(job, job.mask, own.batch);
  fetch(tiles.q, matrix_of(job, job.q, own.batch), job.q.row_step, own.first, job.queries, job.head_dim);
  softmax_rows softmax;
  float results[HEAD_DIM / 2] = {}, factors[2];
  pass_keys(job, own, tiles.k, tiles.v, [&](corner at, const tile_row *keys, const tile_row *values) {
    float scores[SCORES];
    find_scores<false>(scores, tiles.q, keys, job, mask_start, own.seen, at, own.has_unseen(at.column));
    softmax.add(scores, LOG2_E, factors);
    scale_rows(results, factors);
    kept_scores<false, SCORES>(job, own.batch, at).drop(scores);
    add_weighted_rows(results, scores, values);
  });
  softmax.finish(job, own.batch, own.row, 1, factors);
  store_rows(results, factors, matrix_of(job, job.result, own.batch), job.result.row_step, {own.row, 0}, job.queries,
             job.value_head_dim);
}
