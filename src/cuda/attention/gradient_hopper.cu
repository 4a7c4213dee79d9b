/* Attention's gradient for halves on Hopper, in one pass. A block takes a tile of keys, and keeps their gradients in
 * registers while the queries pass by, from the last. Two warpgroups compute, with 64 of the keys each.
 *
 * Each tile of keys adds to the gradient of q, in the order of the keys, so every run gives the same bits. The first
 * stores its terms, and the last writes the result. Blocks take their tiles by ticket, and so wait only for blocks that
 * are running. */
#include "cuda/attention/hopper.cu"

constexpr int HEAD_DIM = 16 * STEPS, KEYS = GPU_HOPPER_TILE, QUERIES = TILE, SCORES = QUERIES / 2;
constexpr int QUERY_BLOCKS = QUERIES / GPU_GROUP_ROWS, COMPUTING_WARPS = 8;
/* A tile of the gradient of q has a part for each warpgroup: half of its queries, or else of its columns. */
constexpr int PART = GPU_GROUP_ROWS * GPU_PANEL, PART_SUMS = PART / WARPGROUP;
static_assert(QUERIES * HEAD_DIM == 2 * PART && !HAS_BOUNDS);

/* A part on its way to global memory. Its sums are in the order of the threads' registers, there too. */
struct outbox {
  float4 sums[PART_SUMS / 4][WARPGROUP];
  int part, turn;
};

struct shared_state {
  swizzled_tile<KEYS, HEAD_DIM> k[2], v;
  swizzled_tile<QUERIES, HEAD_DIM> q[2], gradient[2];
  swizzled_tile<KEYS, QUERIES> by_scores[2];
  outbox outboxes[2];
  gpu_query_block blocks[2][QUERY_BLOCKS];
  tile_of_batch taken[2];
  ring<2> of_k, of_q, of_gradient, of_scores;
  ring<1> of_v, of_outboxes[2];
};

/* The first keys take all the queries, so that those that see no key get their zeros. */
FORMULA int first_query_tile(const gpu_attention &job, int rank) {
  return rank ? sight().first_to_see(job, rank * KEYS) / QUERIES : 0;
}

/* ---- The thread that copies tiles in ---- */

FORMULA void copy_tiles(const gpu_hopper_gradient &whole, shared_state &shared) {
  const gpu_attention &job = whole.all.forward;
  for (ty_uint32 round = 0, turn = 0;; round++) {
    barrier &has_keys = shared.of_k.await_room(round);
    int ticket = atomicAdd(whole.tickets, 1);
    tile_of_batch own = tile_at(whole.order, ticket);
    shared.taken[round % 2] = {ticket < whole.order.count ? own.batch : NO_MORE, own.rank};
    if (ticket >= whole.order.count) return has_keys.arrive();
    batch_place batch(job, own.batch);
    has_keys.announce(sizeof shared.v);
    copy_tile(shared.k[round % 2], has_keys, whole.k, job.k, batch, own.rank * KEYS);
    prefetch_tile(shared.v, whole.v, job.v, batch, own.rank * KEYS);
    _Pragma("unroll 1") for (int tile = whole.query_tiles - 1, first = first_query_tile(job, own.rank); tile >= first;
                             tile--, turn++) {
      if (own.rank == 0 && tile > first) {
        prefetch_tile(shared.q[0], whole.q, job.q, batch, (tile - 1) * QUERIES);
        prefetch_tile(shared.q[0], whole.gradient, whole.all.gradient, batch, (tile - 1) * QUERIES);
      }
      barrier &has_queries = shared.of_q.await_room(turn);
      has_queries.announce(sizeof shared.q[0] + sizeof shared.blocks[0]);
      copy_tile(shared.q[turn % 2], has_queries, whole.q, job.q, batch, tile * QUERIES);
      copy_bytes(shared.blocks[turn % 2], has_queries,
                 whole.blocks + (own.batch * whole.query_tiles + tile) * QUERY_BLOCKS, sizeof shared.blocks[0]);
      barrier &has_gradient = shared.of_gradient.await_room(turn);
      has_gradient.announce(sizeof shared.gradient[0]);
      copy_tile(shared.gradient[turn % 2], has_gradient, whole.gradient, whole.all.gradient, batch, tile * QUERIES);
      if (tile < whole.query_tiles - 1) continue;
      barrier &has_values = shared.of_v.await_room(round);
      has_values.announce(sizeof shared.v);
      copy_tile(shared.v, has_values, whole.v, job.v, batch, own.rank * KEYS);
    }
  }
}

/* ---- The threads that add parts to global memory, one for each warpgroup ---- */

FORMULA void await_earlier_keys(const int *turns, int turn) {
  for (int reached = 0; reached != turn;)
    asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(reached) : "l"(turns) : "memory");
}

FORMULA void send_parts(const gpu_hopper_gradient &whole, outbox &box, ring<1> &of_box) {
  for (ty_uint32 sent = 0;; sent++) {
    of_box.await_filled(sent);
    int part = box.part, turn = box.turn;
    if (part == NO_MORE) return;
    float *to = whole.sums + (ty_int64)part * PART;
    await_earlier_keys(whole.turns + part, turn);
    asm volatile("fence.proxy.async.global;" ::: "memory");
    if (turn == 0)
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to),
                   "r"(shared_address(box.sums)), "n"(sizeof box.sums)
                   : "memory");
    else
      asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" ::"l"(to),
                   "r"(shared_address(box.sums)), "n"(sizeof box.sums)
                   : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
    of_box.freed[0].arrive();
    asm volatile("cp.async.bulk.wait_group 0; fence.proxy.async.global;" ::: "memory");
    asm volatile("st.release.gpu.global.s32 [%0], %1;" ::"l"(whole.turns + part), "r"(turn + 1) : "memory");
  }
}

/* ---- Computing ---- */

/* The gradient of q needs the scores of both warpgroups. It is made a turn late, so that neither waits for the other.
 */
struct late_product {
  int batch, rank, tile;
  ty_uint32 round, sent;

  __device__ void start(float (&sums)[PART_SUMS], shared_state &shared, int group, ty_uint32 turn) const {
    start_product<KEYS>(sums, down_rows(shared.by_scores[turn % 2], QUERY_BLOCKS > 1 ? group : 0),
                        down_rows(shared.k[round % 2], QUERY_BLOCKS > 1 ? 0 : group));
  }

  __device__ void send(const float (&sums)[PART_SUMS], shared_state &shared, int group, int part) {
    outbox &box = shared.outboxes[group];
    barrier &filled = shared.of_outboxes[group].await_room(sent++);
    UNROLLED for (int i = 0; i < PART_SUMS; i += 4) {
      box.sums[i / 4][threadIdx.x % WARPGROUP] = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
    }
    if (threadIdx.x % WARPGROUP == 0) box.part = part, box.turn = rank;
    publish_shared_writes();
    filled.arrive_as_warp();
  }

  __device__ void finish(float (&sums)[PART_SUMS], const gpu_hopper_gradient &whole, shared_state &shared, int group) {
    const gpu_attention &job = whole.all.forward;
    int part = 2 * (batch * whole.query_tiles + tile) + group;
    if (sight().end(job, min((tile + 1) * QUERIES, job.queries) - 1) > (rank + 1) * KEYS)
      return send(sums, shared, group, part);
    if (rank > 0) {
      await_earlier_keys(whole.turns + part, rank);
      const float4 *earlier = (const float4 *)(whole.sums + (ty_int64)part * PART) + threadIdx.x % WARPGROUP;
      UNROLLED for (int i = 0; i < PART_SUMS; i += 4) {
        float4 four = __ldcg(earlier + i / 4 * WARPGROUP);
        sums[i] += four.x, sums[i + 1] += four.y, sums[i + 2] += four.z, sums[i + 3] += four.w;
      }
    }
    int row = tile * QUERIES + threadIdx.x / GPU_WARP * GPU_WARP_ROWS % QUERIES + own_row();
    store_rows(sums, {job.float_scale, job.float_scale}, matrix_of(job, whole.all.of_q, batch), whole.all.of_q.row_step,
               {row, QUERY_BLOCKS > 1 ? 0 : group * GPU_PANEL}, job.queries, job.head_dim);
  }
};

/* The entries for a lane's scores i and i + 1. */
FORMULA float2 pair_at(const gpu_query_block *blocks, const float (gpu_query_block::*array)[GPU_GROUP_ROWS], int i) {
  return *(const float2 *)&(blocks[column_of(i) / GPU_GROUP_ROWS].*array)[column_of(i) % GPU_GROUP_ROWS + own_column()];
}

/* The scores times `unit` are scaled. */
FORMULA void to_probabilities(float (&scores)[SCORES], const gpu_query_block *blocks, bool has_peaks, float unit) {
  if (has_peaks) {
    UNROLLED for (int i = 0; i < SCORES; i++) {
      float2 peaks = pair_at(blocks, &gpu_query_block::peaks, i & ~3);
      float peak = i % 2 ? peaks.y : peaks.x;
      scores[i] = peak == 0 ? scores[i] * unit : fminf(scores[i] * unit - peak, 0);
    }
    unit = 1;
  }
  UNROLLED for (int i = 0; i < SCORES; i++) {
    float2 offsets = pair_at(blocks, &gpu_query_block::offsets, i & ~3);
    scores[i] = power_of_two(fmaf(scores[i], unit * LOG2_E, i % 2 ? -offsets.y : -offsets.x));
  }
}

FORMULA void store_scores(swizzled_tile<KEYS, QUERIES> &to, const ty_uint32 (&pairs)[SCORES / 2]) {
  int row = threadIdx.x / GPU_WARP * GPU_WARP_ROWS + own_lane() % 16;
  ty_uint32 first = shared_address(&to.at[0][row][(own_lane() / 16 ^ row % 8) * 8]);
  UNROLLED for (int i = 0; i < SCORES / 2; i += 4) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"((first ^ i % 16 * 8) +
                                                                                          i / 16 * to.PANEL_BYTES),
                 "r"(pairs[i]), "r"(pairs[i + 1]), "r"(pairs[i + 2]), "r"(pairs[i + 3])
                 : "memory");
  }
  publish_shared_writes();
}

FORMULA void compute(const gpu_hopper_gradient &whole, shared_state &shared, int group) {
  const gpu_attention &job = whole.all.forward;
  late_product late = {};
  float of_q[PART_SUMS];
  ty_uint32 turn = 0;
  for (ty_uint32 round = 0;; round++) {
    shared.of_k.await_filled(round);
    tile_of_batch own = shared.taken[round % 2];
    if (own.batch == NO_MORE) break;
    int row = own.rank * KEYS + threadIdx.x / GPU_WARP * GPU_WARP_ROWS + own_row();
    int last_key = own.rank * KEYS + (group + 1) * GPU_GROUP_ROWS - 1, first = first_query_tile(job, own.rank);
    int sees_all = last_key < job.keys ? sight().first_to_see(job, last_key) : job.queries;
    ty_int64 mask_start = start_of(job, job.mask, own.batch);
    tile_mask<true, SCORES> mask(job, mask_start, {row});
    float of_k[HEAD_DIM / 2] = {}, of_v[HEAD_DIM / 2] = {};
    shared.of_v.await_filled(round);
    _Pragma("unroll 1") for (int tile = whole.query_tiles - 1; tile >= first; tile--, turn++) {
      const gpu_query_block *blocks = shared.blocks[turn % 2];
      corner at = {row, tile * QUERIES};
      kept_scores<true, SCORES> kept(job, own.batch, at);
      float scores[SCORES], by_weights[SCORES];
      shared.of_q.await_filled(turn);
      start_product<HEAD_DIM>(scores, along_rows(shared.k[round % 2], group * GPU_GROUP_ROWS),
                              along_rows(shared.q[turn % 2]));
      shared.of_gradient.await_filled(turn);
      start_product<HEAD_DIM>(by_weights, along_rows(shared.v, group * GPU_GROUP_ROWS),
                              along_rows(shared.gradient[turn % 2]));
      bool has_peaks = blocks[0].has_peaks | blocks[QUERY_BLOCKS - 1].has_peaks;

      await_product<1>(scores);
      mask.apply<false>(scores, job, mask_start, at);
      if (at.column < sees_all) hide_unseen<true>(scores, job, sight(), at);
      to_probabilities(scores, blocks, has_peaks, ADDS_MASK ? 1 : job.float_scale);
      pin(scores);
      await_product<0>(by_weights);
      if (tile == first) shared.of_v.free_as_warp(round);
      UNROLLED for (int i = 0; i < SCORES; i++) {
        float2 expected = pair_at(blocks, &gpu_query_block::expected, i & ~3);
        by_weights[i] = kept.through_softmax(job, i, scores[i], by_weights[i], i % 2 ? expected.y : expected.x);
      }
      kept.drop(scores);
      ty_uint32 weights[SCORES / 2], by_scores[SCORES / 2];
      round_to_pairs(weights, scores), round_to_pairs(by_scores, by_weights);
      barrier &has_scores = shared.of_scores.await_room(turn);
      store_scores(shared.by_scores[turn % 2], by_scores);
      has_scores.arrive_as_warp();

      if (turn > 0) shared.of_scores.await_filled(turn - 1);
      pin(of_k), pin(of_v), pin(weights), pin(by_scores);
      late.start(of_q, shared, group, turn - 1);
      start_adding(of_k, by_scores, down_rows(shared.q[turn % 2]));
      start_adding(of_v, weights, down_rows(shared.gradient[turn % 2]));
      await_product<2>(of_q);
      if (turn > 0) {
        shared.of_scores.free_as_warp(turn - 1);
        if (late.round != round) shared.of_k.free_as_warp(late.round);
        late.finish(of_q, whole, shared, group);
      }
      late = {own.batch, own.rank, tile, round, late.sent};
      await_product<1>(of_k);
      shared.of_q.free_as_warp(turn);
      await_product<0>(of_v);
      pin(weights), pin(by_scores);
      shared.of_gradient.free_as_warp(turn);
    }
    store_rows(of_k, {job.float_scale, job.float_scale}, matrix_of(job, whole.all.of_k, own.batch),
               whole.all.of_k.row_step, {row, 0}, job.keys, job.head_dim);
    store_rows(of_v, {job.kept_factor, job.kept_factor}, matrix_of(job, whole.all.of_v, own.batch),
               whole.all.of_v.row_step, {row, 0}, job.keys, job.value_head_dim);
  }
  if (turn > 0) {
    shared.of_scores.await_filled(turn - 1);
    late.start(of_q, shared, group, turn - 1);
    await_product<0>(of_q);
    late.finish(of_q, whole, shared, group);
  }
  barrier &filled = shared.of_outboxes[group].await_room(late.sent);
  shared.outboxes[group].part = NO_MORE;
  filled.arrive_as_warp();
}

FORMULA bool start_barriers(const gpu_hopper_gradient &) {
  shared_state &shared = in_shared_memory<shared_state>();
  if (threadIdx.x == 0) {
    shared.of_k.start(1, COMPUTING_WARPS), shared.of_v.start(1, COMPUTING_WARPS);
    shared.of_q.start(1, COMPUTING_WARPS), shared.of_gradient.start(1, COMPUTING_WARPS);
    shared.of_scores.start(COMPUTING_WARPS, COMPUTING_WARPS);
    shared.of_outboxes[0].start(COMPUTING_WARPS / 2, 1), shared.of_outboxes[1].start(COMPUTING_WARPS / 2, 1);
    publish_shared_writes();
  }
  __syncthreads();
  return true;
}

PREPARED_KERNEL(attend_back_on_hopper, gpu_hopper_gradient, whole, start_barriers, 3 * WARPGROUP, 1) {
  shared_state &shared = at_kept_address<shared_state>();
  int warp = __shfl_sync(WHOLE_WARP, threadIdx.x / GPU_WARP, 0), spare = warp - COMPUTING_WARPS;
  if (spare >= 0) {
    keep_registers<24>();
    if (own_lane() == 0 && spare < 2) send_parts(whole, shared.outboxes[spare], shared.of_outboxes[spare]);
    if (own_lane() == 0 && spare == 2) copy_tiles(whole, shared);
  } else {
    take_registers<240>();
    compute(whole, shared, warp / 4);
  }
}
