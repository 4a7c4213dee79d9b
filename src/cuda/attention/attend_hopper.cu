/* Attention for halves on Hopper. A block stays on its multiprocessor, and takes one tile of queries after another. One
 * warp copies tiles, and the warpgroups before its own compute, with 64 of the queries each. */
#include "cuda/attention/hopper.cu"

constexpr int GROUPS = BLOCK_THREADS / WARPGROUP - 1, COMPUTING_WARPS = 4 * GROUPS, QUERIES = GROUPS * GPU_GROUP_ROWS;
constexpr int HEAD_DIM = 16 * STEPS, KEYS = TILE, SCORES = KEYS / 2, STAGES = 32768 / (HEAD_DIM * KEYS);

/* Three warpgroups gain by taking turns at the tensor cores. Two or four fall out of step by themselves. */
constexpr bool TAKE_TURNS = GROUPS == 3;

/* The tiles are counted from the last query, so that the one that is not full has the least to do. It starts below 0.
 * With bounds, tiles of keys are counted from the end too. The copy engine then reads none past the length, and gives
 * zeros for those below 0. */
struct query_tile {
  int batch, first;
  int begin, end; /* of the keys, of which there is always a tile */
  sight seen;
};

/* A mask that all queries share, over a tile of keys: what to add, or else a bit for each key that is seen. */
struct alignas(16) key_mask {
  static constexpr int RUNS = KEYS / GPU_WARP;
  ty_uint32 seen[RUNS];
  float added[KEYS];

  __device__ void apply(float (&scores)[SCORES], float scale) const {
    ty_uint32 all_seen = WHOLE_WARP;
    UNROLLED for (int run = 0; run < RUNS * !ADDS_MASK; run++) all_seen &= seen[run];
    if (!ADDS_MASK && all_seen == WHOLE_WARP) return;
    UNROLLED for (int i = 0; i < SCORES; i++) {
      if (ADDS_MASK) {
        float2 pair = *(const float2 *)&added[column_of(i & ~3) + own_column()];
        scores[i] = fmaf(scores[i], scale, i % 2 ? pair.y : pair.x);
      } else if (!(seen[column_of(i) / GPU_WARP] >> own_column() >> column_of(i) % GPU_WARP & 1)) {
        scores[i] = T_LOWEST;
      }
    }
  }
};

/* A turn takes its keys, their mask, and the values of the turn before. These arrive together, but values are freed
 * later. */
struct shared_state {
  swizzled_tile<QUERIES, HEAD_DIM> q[2];
  swizzled_tile<KEYS, HEAD_DIM> k[STAGES], v[STAGES];
  key_mask masks[STAGES];
  query_tile taken[2];
  ring<2> of_q;
  ring<STAGES> of_k, of_v;
};

/* ---- Copying ---- */

template <class Tile>
FORMULA void copy_as_warp(Tile &to, barrier &filled, const gpu_tensor_map &map, const ty_batched &array,
                          const batch_place &batch, int row) {
  if (own_lane() > 0) return;
  filled.expect(sizeof to);
  copy_tile(to, filled, map, array, batch, row);
}

struct late_values {
  batch_place batch;
  int key;

  __device__ void copy(const gpu_hopper_attention &all, shared_state &shared, ty_uint32 turn, barrier &filled) const {
    shared.of_v.await_room(turn);
    copy_as_warp(shared.v[turn % STAGES], filled, all.v, all.attention.v, batch, key);
  }
};

/* Leaves out the keys at the end that the mask hides, as it does those of padding. */
FORMULA int without_padding(const gpu_attention &job, int batch, int end) {
  constexpr int RUNS = 4;
  ty_int64 start = start_of(job, job.mask, batch);
  _Pragma("unroll 1") for (; end > KEYS; end -= RUNS * GPU_WARP) {
    int last_seen = -1;
    UNROLLED for (int run = RUNS; run > 0; run--) {
      int key = max(end - run * GPU_WARP + own_lane(), 0);
      if (masked(load_mask(job, start + key * job.mask.column_step), 0) != T_LOWEST) last_seen = key;
    }
    last_seen = __reduce_max_sync(WHOLE_WARP, last_seen);
    if (last_seen >= 0) return last_seen + 1;
  }
  return end;
}

FORMULA query_tile query_tile_at(const gpu_hopper_attention &all, ty_uint32 index) {
  const gpu_attention &job = all.attention;
  tile_of_batch own = tile_at(all.order, index);
  int last = ((job.queries - 1) | (GPU_GROUP_ROWS - 1)) - own.rank * QUERIES;
  sight seen = unchecked_sight(job, own.batch);
  int first = last + 1 - QUERIES, end = seen.end(job, min(last, job.queries - 1));
  if (!HAS_BOUNDS) return {own.batch, first, 0, max(MASKS_KEYS ? without_padding(job, own.batch, end) : end, 1)};
  int tiles = max(end - seen.begin(job, max(first, 0)) - 1, 0) / KEYS + 1;
  return {own.batch, first, end - tiles * KEYS, end, seen};
}

FORMULA void store_mask(key_mask &to, const tile_mask<false, SCORES> &mask) {
  UNROLLED for (int run = 0; run < key_mask::RUNS; run++) {
    if (ADDS_MASK)
      to.added[run * GPU_WARP + own_lane()] = masked(mask.entries[run], 0);
    else
      to.seen[run] = __ballot_sync(WHOLE_WARP, mask.entries[run].is_seen);
  }
}

FORMULA void copy_tiles(const gpu_hopper_attention &all, shared_state &shared) {
  const gpu_attention &job = all.attention;
  late_values late = {{job, 0}};
  ty_uint32 round = 0, turn = 0;
  for (ty_uint32 index = blockIdx.x; index < all.order.count; round++) {
    query_tile tile = query_tile_at(all, index);
    batch_place batch(job, tile.batch);
    barrier &has_queries = shared.of_q.await_room(round);
    shared.taken[round % 2] = tile;
    copy_as_warp(shared.q[round % 2], has_queries, all.q, job.q, batch, tile.first);
    has_queries.arrive_as_warp();
    _Pragma("unroll 1") for (int key = tile.begin; key < tile.end; key += KEYS, turn++) {
      tile_mask<false, SCORES> mask(job, start_of(job, job.mask, tile.batch), {0, key});
      barrier &has_turn = shared.of_k.await_room(turn);
      copy_as_warp(shared.k[turn % STAGES], has_turn, all.k, job.k, batch, key);
      if (turn > 0) late.copy(all, shared, turn - 1, has_turn);
      if (MASKS_KEYS) store_mask(shared.masks[turn % STAGES], mask);
      has_turn.arrive_as_warp();
      late = {batch, key};
    }
    if (all.tickets && own_lane() == 0) index = atomicAdd(all.tickets, 1);
    index = gridDim.x + __shfl_sync(WHOLE_WARP, index, 0);
  }
  barrier &has_turn = shared.of_k.await_room(turn);
  late.copy(all, shared, turn - 1, has_turn);
  has_turn.arrive_as_warp();
  barrier &has_queries = shared.of_q.await_room(round);
  shared.taken[round % 2].batch = NO_MORE;
  has_queries.arrive_as_warp();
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
  if (TAKE_TURNS && group == GROUPS - 1) pass_turn(0);
  for (ty_uint32 round = 0;; round++) {
    shared.of_q.await_filled(round);
    query_tile tile = shared.taken[round % 2];
    if (tile.batch == NO_MORE) break;
    int row = tile.first + threadIdx.x / GPU_WARP * GPU_WARP_ROWS + own_row();
    int first = tile.first + group * GPU_GROUP_ROWS, begin = HAS_BOUNDS ? tile.begin : 0;
    int begin_for_all = tile.seen.begin(job, first + GPU_GROUP_ROWS - 1);
    int end_for_all = min(tile.seen.end(job, first), tile.seen.length(job));
    ty_int64 mask_start = start_of(job, job.mask, tile.batch);
    softmax_rows softmax;
    _Pragma("unroll 1") for (corner at = {row, begin}; at.column < tile.end; at.column += KEYS, turn++) {
      float scores[SCORES], kept[2];
      kept_scores<false, SCORES> dropout(job, tile.batch, at);
      shared.of_k.await_filled(turn);
      pin(results), pin(weights);
      if (TAKE_TURNS) await_turn(group);
      start_product<HEAD_DIM>(scores, along_rows(shared.q[round % 2], group * GPU_GROUP_ROWS),
                              along_rows(shared.k[turn % STAGES]));
      start_adding(results, weights, down_rows(shared.v[(turn - 1) % STAGES]));
      if (TAKE_TURNS) pass_turn(group == GROUPS - 1 ? 0 : group + 1);

      await_product<1>(scores);
      if (MASKS_KEYS)
        shared.masks[turn % STAGES].apply(scores, job.float_scale);
      else
        tile_mask<false, SCORES>(job, mask_start, at).apply<false>(scores, job, mask_start, at);
      shared.of_k.free_as_warp(turn);
      if (at.column + KEYS > end_for_all || (HAS_BOUNDS && at.column < begin_for_all))
        hide_unseen<false>(scores, job, tile.seen, at);
      softmax.add(scores, unit * LOG2_E, kept);
      dropout.drop(scores);

      await_product<0>(results);
      pin(weights);
      if (turn > 0) shared.of_v.free_as_warp(turn - 1);
      round_to_pairs(weights, scores);
      if (at.column > begin) {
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
  shared.of_k.await_filled(turn);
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

PREPARED_KERNEL(attend_on_hopper, gpu_hopper_attention, all, start_barriers, BLOCK_THREADS, 1) {
  shared_state &shared = at_kept_address<shared_state>();
  int warp = __shfl_sync(WHOLE_WARP, threadIdx.x / GPU_WARP, 0);
  if (warp >= COMPUTING_WARPS) {
    keep_registers<GROUPS == 2 ? 40 : 32>();
    if (warp == COMPUTING_WARPS) copy_tiles(all, shared);
  } else {
    take_registers<GROUPS == 2 ? 232 : GROUPS == 3 ? 160 : 112>();
    compute(all, shared, warp / 4);
  }
}
