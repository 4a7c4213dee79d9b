/* Attention for halves on Hopper. A block stays on its multiprocessor, and takes one tile of queries after another. Two
 * of its warps only copy tiles. Two warpgroups compute, with 64 of the queries each. */
#include "cuda/attention/fragments.cu"
#include "cuda/attention/hopper.cu"

constexpr int HEAD_DIM = 16 * STEPS, QUERIES = GPU_HOPPER_TILE, KEYS = GPU_HOPPER_TILE, SCORES = KEYS / 2;
constexpr int STAGES = HEAD_DIM > 64 ? 2 : 4, COMPUTING_WARPS = 8;

struct shared_state {
  swizzled_tile<QUERIES, HEAD_DIM> q[2];
  swizzled_tile<KEYS, HEAD_DIM> k[STAGES], v[STAGES];
  ring<2> of_q;
  ring<STAGES> of_k, of_v;
};

/* The block's tile in that round. The rounds go back and forth over the blocks, which evens out their work. */
struct query_tile {
  bool exists;
  int batch, first, end; /* `end` is that of the keys, of which there is always a tile */

  __device__ query_tile(const gpu_hopper_attention &all, ty_uint32 round) {
    const gpu_attention &job = all.attention;
    ty_uint32 index = round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    tile_of_batch tile = tile_at(all.order, index);
    exists = index < all.order.count, batch = tile.batch, first = (all.order.tiles - 1 - tile.rank) * QUERIES;
    end = max(keys_seen_by(job, min(first + QUERIES, job.queries) - 1), 1);
  }
};

/* ---- Copying. Values are freed later than keys, so they have a thread of their own. ---- */

FORMULA void copy_tiles(const gpu_hopper_attention &all, shared_state &shared, bool copies_values) {
  const gpu_attention &job = all.attention;
  for (ty_uint32 round = 0, turn = 0;; round++) {
    query_tile tile(all, round);
    if (!tile.exists) return;
    batch_place batch(job, tile.batch);
    if (!copies_values) {
      barrier &filled = shared.of_q.await_room(round);
      filled.announce(sizeof shared.q[0]);
      copy_tile(shared.q[round % 2], filled, all.q, job.q, batch, tile.first);
    }
    _Pragma("unroll 1") for (int key = 0; key < tile.end; key += KEYS, turn++) {
      barrier &filled = (copies_values ? shared.of_v : shared.of_k).await_room(turn);
      filled.announce(sizeof shared.k[0]);
      if (copies_values)
        copy_tile(shared.v[turn % STAGES], filled, all.v, job.v, batch, key);
      else
        copy_tile(shared.k[turn % STAGES], filled, all.k, job.k, batch, key);
    }
  }
}

/* ---- Computing ---- */

/* Queries whose softmax is complete, and whose last product is not. */
struct ending_rows {
  int batch, row;
  float factors[2];

  __device__ void store(const gpu_attention &job, const float (&results)[HEAD_DIM / 2]) const {
    store_rows(results, factors, matrix_of(job, job.result, batch), job.result.row_step, {row, 0}, job.queries,
               job.value_head_dim);
  }
};

/* The values of one turn are added up during the softmax of the next, even if that is for other queries. So the first
 * turn adds up nothing, for rows that do not exist. */
FORMULA void compute(const gpu_hopper_attention &all, shared_state &shared, int group) {
  const gpu_attention &job = all.attention;
  /* Scores are scaled in their exponents, unless a mask is added to them. */
  float unit = ADDS_MASK ? 1 : job.float_scale, results[HEAD_DIM / 2] = {};
  ty_uint32 weights[SCORES / 2] = {}, turn = 0;
  ending_rows ending = {0, job.queries};
  if (group == 1) pass_turn(group);
  for (ty_uint32 round = 0;; round++) {
    query_tile tile(all, round);
    if (!tile.exists) break;
    int row = tile.first + threadIdx.x / GPU_WARP * GPU_WARP_ROWS + own_row();
    int seen_by_all = min(keys_seen_by(job, tile.first + group * GPU_GROUP_ROWS), job.keys);
    ty_int64 mask_start = start_of(job, job.mask, tile.batch);
    softmax_rows softmax;
    shared.of_q.await_filled(round);
    _Pragma("unroll 1") for (corner at = {row, 0}; at.column < tile.end; at.column += KEYS, turn++) {
      float scores[SCORES], kept[2];
      tile_mask<false, SCORES> mask(job, mask_start, at);
      kept_scores<false, SCORES> dropout(job, tile.batch, at);
      shared.of_k.await_filled(turn);
      if (turn > 0) shared.of_v.await_filled(turn - 1);
      pin(results), pin(weights);
      await_turn(group);
      start_product<HEAD_DIM>(scores, along_rows(shared.q[round % 2], group * GPU_GROUP_ROWS),
                              along_rows(shared.k[turn % STAGES]));
      start_adding(results, weights, down_rows(shared.v[(turn - 1) % STAGES]));
      pass_turn(group);

      await_product<1>(scores);
      shared.of_k.free_as_warp(turn);
      mask.apply<false>(scores, job, mask_start, at);
      if (at.column + KEYS > seen_by_all) hide_unseen<false>(scores, job, at);
      softmax.add(scores, unit * LOG2_E, kept);
      dropout.drop(scores);
      pin(scores);
      /* This has long ended, but it keeps the assembler from moving the next wait ahead of the softmax. */
      shared.of_q.await_filled(round);

      await_product<0>(results);
      pin(weights);
      if (turn > 0) shared.of_v.free_as_warp(turn - 1);
      round_to_pairs(weights, scores);
      if (at.column > 0) {
        scale_rows(results, kept);
      } else {
        ending.store(job, results);
        UNROLLED for (int i = 0; i < HEAD_DIM / 2; i++) results[i] = 0;
      }
    }
    shared.of_q.free_as_warp(round);
    ending = {tile.batch, row};
    softmax.finish(job, tile.batch, row, unit, ending.factors);
  }
  shared.of_v.await_filled(turn - 1);
  pin(results), pin(weights);
  start_adding(results, weights, down_rows(shared.v[(turn - 1) % STAGES]));
  await_product<0>(results);
  ending.store(job, results);
}

FORMULA bool start_barriers(const gpu_hopper_attention &) {
  shared_state &shared = in_shared_memory<shared_state>();
  if (threadIdx.x == 0) {
    shared.of_q.start(1, COMPUTING_WARPS), shared.of_k.start(1, COMPUTING_WARPS), shared.of_v.start(1, COMPUTING_WARPS);
    publish_shared_writes();
  }
  __syncthreads();
  return true;
}

PREPARED_KERNEL(attend_on_hopper, gpu_hopper_attention, all, start_barriers, 3 * WARPGROUP, 1) {
  shared_state &shared = in_shared_memory<shared_state>();
  int warp = __shfl_sync(WHOLE_WARP, threadIdx.x / GPU_WARP, 0);
  if (warp >= COMPUTING_WARPS) {
    keep_registers<40>();
    if (warp < COMPUTING_WARPS + 2 && own_lane() == 0) copy_tiles(all, shared, warp > COMPUTING_WARPS);
  } else {
    take_registers<232>();
    compute(all, shared, warp / 4);
  }
}
