/* A product of halves on Hopper's tensor cores, with the chain AFTER it. b is dense along its COLUMNS, or else along
 * the inner axis. A block stays for many tiles, and its warps have three roles:
 *
 * - One fetches the factors into a ring of stages.
 * - Two warpgroups multiply, 64 rows each. They add the bias, and leave the rounded tile in shared memory.
 * - Seven run the chain on that tile and store its outputs, while the next is multiplied. So the chain takes no time of
 *   its own, and has the same code as in any other kernel. */
#include "cuda/kernels/hopper.cu"
#include "cuda/products/hopper_product_job.h"

typedef fused<gpu_hopper_product> product;

constexpr int ROWS = GPU_HOPPER_ROWS, LENGTH = GPU_HOPPER_COLUMNS, DEPTH = GPU_HOPPER_DEPTH, STAGES = 4;
constexpr int FINISHING_WARPS = 7, FIRST_MULTIPLIER = FINISHING_WARPS + 1, GROUP_ROWS = 64;
constexpr int PACK = GPU_HOPPER_WIDTH, PACKS = LENGTH / PACK;

typedef swizzled_tile<ROWS, DEPTH> tile_of_a;
typedef swizzled_tile<COLUMNS ? DEPTH : LENGTH, COLUMNS ? LENGTH : DEPTH> tile_of_b;

struct shared_memory {
  tile_of_a a[STAGES];
  tile_of_b b[STAGES];
  uint4 made[ROWS][PACKS]; /* pack p of row r is at p ^ r % 8, so that eight rows lie in different banks */
  float bias[ROWS / GROUP_ROWS][LENGTH];
  ring<STAGES> factors;
  ring<1> results;
};

FORMULA int rank_in_pair() { return blockIdx.x % GPU_PAIR; }

FORMULA void meet_the_pair() {
  __syncwarp();
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/* ---- The order of the tiles ---- */

struct corner {
  int row, column;
};

FORMULA int first_tile() { return blockIdx.x / GPU_PAIR; }
FORMULA int tile_after(int tile) { return tile + gridDim.x / GPU_PAIR; }

/* Past the last tile, it lies below the result. */
FORMULA corner corner_of(const product &job, int tile) {
  if (tile >= job.tiles) return {job.m, 0};
  ty_uint32 band = tile, within = peel(band, job.tiles_in_band);
  ty_uint32 height = min((int)GPU_HOPPER_BAND, job.tiles_down - (int)band * GPU_HOPPER_BAND);
  return {(int)((band * GPU_HOPPER_BAND + within % height) * GPU_PAIR + rank_in_pair()) * ROWS,
          (int)(within / height) * LENGTH};
}

/* ---- Fetching. Each block of a pair fetches half of b's part for both. ---- */

FORMULA void fetch_own(void *to, barrier &filled, const gpu_tensor_map &map, int column, int row) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%3, %4, 0, 0, 0}], [%2];" ::"r"(shared_address(to)),
               "l"(&map), "r"(shared_address(&filled)), "r"(column), "r"(row)
               : "memory");
}

FORMULA void fetch_for_both(void *to, barrier &filled, const gpu_tensor_map &map, int column, int row) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               " [%0], [%1, {%3, %4, 0, 0, 0}], [%2], %5;" ::"r"(shared_address(to)),
               "l"(&map), "r"(shared_address(&filled)), "r"(column), "r"(row), "h"((ty_uint16)3)
               : "memory");
}

FORMULA void fetch(const product &job, shared_memory &shared) {
  ty_uint32 turn = 0;
  int own_rows = rank_in_pair() * (COLUMNS ? DEPTH : LENGTH) / GPU_PAIR;
  for (int tile = first_tile(); tile < job.tiles; tile = tile_after(tile)) {
    corner at = corner_of(job, tile);
    for (int inner = 0; inner < job.k; inner += DEPTH, turn++) {
      barrier &filled = shared.factors.await_room(turn);
      filled.announce(sizeof(tile_of_a) + sizeof(tile_of_b));
      fetch_own(&shared.a[turn % STAGES], filled, job.a, inner, at.row);
      UNROLLED for (int panel = 0; panel < tile_of_b::PANELS; panel++) {
        fetch_for_both(shared.b[turn % STAGES].at[panel][own_rows], filled, job.b,
                       COLUMNS ? at.column + panel * GPU_PANEL : inner, (COLUMNS ? inner : at.column) + own_rows);
      }
    }
  }
}

/* ---- Multiplying ---- */

#define SUMS_96(X) SUMS_64(X), EIGHT(X, 64), EIGHT(X, 72), EIGHT(X, 80), EIGHT(X, 88)
#define NAMES_96                                                                                                       \
  NAMES_64 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "                        \
           "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"

/* Adds a stage's product to the sums, or else sets them to it. */
FORMULA void multiply_stage(float (&sums)[LENGTH / 2], const shared_memory &shared, int stage, int group, bool adds) {
  factor<tile_of_a, false> a = along_rows(shared.a[stage], group * GROUP_ROWS);
  factor<tile_of_b, COLUMNS> b = shared.b[stage];
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  UNROLLED for (int step = 0; step < DEPTH / 16; step++) {
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %98, 0; " WGMMA(192, NAMES_96) "%96, %97, adds, 1, 1, 0, %99; }"
                 : SUMS_96(UPDATED)
                 : "l"(a.descriptor(step)), "l"(b.descriptor(step)), "r"((int)(adds || step > 0)), "n"(COLUMNS));
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  await_product<0>(sums);
}

FORMULA void arrive_in_block(barrier &own, int rank) {
  asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
               " mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(shared_address(&own)),
               "r"(rank)
               : "memory");
}

/* A thread has two neighbouring columns of every eight, in two rows that are eight apart. */
FORMULA void add_bias(float (&sums)[LENGTH / 2], float *bias, int group, const T (&own)[2]) {
  int thread = threadIdx.x % WARPGROUP;
  if (2 * thread < LENGTH) ((float2 *)bias)[thread] = {own[0], own[1]};
  asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(WARPGROUP) : "memory");
  UNROLLED for (int pack = 0; pack < PACKS; pack++) {
    float2 pair = ((const float2 *)bias)[4 * pack + thread % 4];
    sums[4 * pack] += pair.x, sums[4 * pack + 1] += pair.y, sums[4 * pack + 2] += pair.x, sums[4 * pack + 3] += pair.y;
  }
}

FORMULA void leave_tile(const float (&sums)[LENGTH / 2], shared_memory &shared, int warp) {
  int lane = threadIdx.x % GPU_WARP, row = 16 * warp + lane % 16;
  UNROLLED for (int pack = 0; pack < PACKS; pack += 2) {
    const float *own = sums + 4 * pack;
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(&shared.made[row][(pack + lane / 16) ^ lane % 8])),
                 "r"(pair_of(own[0], own[1])), "r"(pair_of(own[2], own[3])), "r"(pair_of(own[4], own[5])),
                 "r"(pair_of(own[6], own[7]))
                 : "memory");
  }
}

FORMULA void multiply(const product &job, shared_memory &shared, int warp) {
  int group = warp / 4, thread = threadIdx.x % WARPGROUP;
  ty_uint32 turn = 0, results = 0;
  float sums[LENGTH / 2];
  for (int tile = first_tile(); tile < job.tiles; tile = tile_after(tile), results++) {
    int column = corner_of(job, tile).column + 2 * thread;
    RESULT::stored bias[2] = {};
    UNROLLED for (int i = 0; i < 2; i++) {
      if (job.bias && column < job.n) bias[i] = in_global((const RESULT::stored *)job.bias)[column + i];
    }
    for (int inner = 0; inner < job.k; inner += DEPTH, turn++) {
      shared.factors.await_filled(turn);
      multiply_stage(sums, shared, turn % STAGES, group, inner > 0);
      if (thread < GPU_PAIR) arrive_in_block(shared.factors.freed[turn % STAGES], thread);
    }
    if (job.bias) add_bias(sums, shared.bias[group], group, {RESULT::read(bias[0]), RESULT::read(bias[1])});
    barrier &filled = shared.results.await_room(results);
    leave_tile(sums, shared, warp);
    filled.arrive_as_warp();
  }
}

/* ---- Running the chain. A thread keeps to one pack of the rows. It takes STEPS rows in a round, and has the inputs of
 * the next round on their way. ---- */

constexpr int ROWS_AT_ONCE = FINISHING_WARPS * GPU_WARP / PACKS, ROUND = STEPS * ROWS_AT_ONCE;

/* A thread's part of a tile. It has the rows that are a multiple of ROWS_AT_ONCE below its first. */
struct strip {
  after::index_type element;
  int rows_left;

  __device__ strip(const product &job, int tile) {
    corner at = corner_of(job, tile);
    int row = threadIdx.x / PACKS, column = at.column + threadIdx.x % PACKS * PACK;
    element = (after::index_type)(at.row + row) * job.n + column;
    rows_left = row < ROWS_AT_ONCE && column < job.n ? min(job.m - at.row, ROWS) - row : 0;
  }
  __device__ after::index_type at(const product &job, int below) const {
    return element + (after::index_type)below * job.n;
  }
  __device__ void load(after::inputs<PACK> (&given)[STEPS], const product &job, int start) const {
    UNROLLED for (int step = 0; step < STEPS; step++) {
      int below = start + step * ROWS_AT_ONCE;
      if (below < rows_left) after::load(given[step], job.after, at(job, below));
    }
  }
};

FORMULA void finish_tiles(const product &job, shared_memory &shared) {
  after::inputs<PACK> coming[STEPS];
  strip own(job, first_tile());
  own.load(coming, job, 0);
  ty_uint32 results = 0;
  for (int tile = first_tile(); tile < job.tiles; tile = tile_after(tile), results++) {
    strip next(job, tile_after(tile));
    shared.results.await_filled(results);
    _Pragma("unroll 1") for (int start = 0; start < ROWS; start += ROUND) {
      after::inputs<PACK> given[STEPS];
      UNROLLED for (int step = 0; step < STEPS; step++) {
        int row = min((int)threadIdx.x / PACKS + start + step * ROWS_AT_ONCE, ROWS - 1);
        given[step] = coming[step];
        copy_word(*(uint4 *)&given[step].CHAIN_PASSED, shared.made[row][threadIdx.x % PACKS ^ row % 8]);
      }
      bool is_last = start + ROUND >= ROWS;
      if (is_last) shared.results.free_as_warp(results);
      (is_last ? strip(next) : strip(own)).load(coming, job, is_last ? 0 : start + ROUND);
      UNROLLED for (int step = 0; step < STEPS; step++) {
        int below = start + step * ROWS_AT_ONCE;
        if (below < own.rows_left)
          after::compute_and_store(job.after, given[step], after::span_at<PACK>(job.after, own.at(job, below)));
      }
    }
    own = next;
  }
}

/* ---- The kernel ---- */

extern "C" __global__ void __cluster_dims__(GPU_PAIR, 1, 1) multiply_on_hopper(const __grid_constant__ product job);

BOUNDED_KERNEL(multiply_on_hopper, product, job, BLOCK_THREADS, 1) {
  shared_memory &shared = in_shared_memory<shared_memory>();
  int warp = __shfl_sync(WHOLE_WARP, threadIdx.x / GPU_WARP, 0);
  if (threadIdx.x == 0) {
    shared.factors.start(1, GPU_PAIR * ROWS / GROUP_ROWS);
    shared.results.start(GPU_HOPPER_WARPS - FIRST_MULTIPLIER, FINISHING_WARPS);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  meet_the_pair();
  if (warp >= FIRST_MULTIPLIER)
    multiply(job, shared, warp - FIRST_MULTIPLIER);
  else if (warp < FINISHING_WARPS)
    finish_tiles(job, shared);
  else if (threadIdx.x % GPU_WARP == 0)
    fetch(job, shared);
  meet_the_pair(); /* the other block may yet signal this one */
}
