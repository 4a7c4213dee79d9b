/* Attention for few queries in halves, as in decoding, from compute capability 8.0. Each key is read once for all the
 * heads of its group.
 *
 * The warps of a unit take tiles of keys in turn, so all have work whatever the length is. Their sums are merged within
 * each block, then within each cluster, and then by a second launch if the unit has several clusters. */
#include "cuda/attention/groups.cu"
#include "cuda/attention/tensor_cores.cu"
#include "cuda/kernels/hopper.cu"

constexpr int TILES = WIDTH, CLUSTER = TILE, BLOCK_WARPS = BLOCK_THREADS / GPU_WARP;
/* How many of its first tiles a warp prefetches. */
constexpr int PREFETCHED = 2;

/* ---- Clusters. Each block gets a share of the parts from all, and merges those. ---- */

constexpr int OWN_PARTS = PARTS / CLUSTER;

struct inbox {
  part parts[CLUSTER][CLUSTER > 1 ? OWN_PARTS : 1];
  barrier filled;

  /* No block goes on until every inbox is open. */
  __device__ void open() {
    if (threadIdx.x == 0) filled.start(1);
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    if (threadIdx.x == 0) filled.announce(sizeof parts);
  }

  __device__ void send(int number, part sent) {
    asm volatile(
        "{ .reg .b32 place, filled; mapa.shared::cluster.u32 place, %0, %2; mapa.shared::cluster.u32 filled, %1, %2;"
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [place], {%3, %4, %5, %6}, [filled]; }" ::"r"(
            shared_address(&parts[blockIdx.x % CLUSTER][number % OWN_PARTS])),
        "r"(shared_address(&filled)), "r"(number / OWN_PARTS), "f"(sent.peak), "f"(sent.sum), "f"(sent.first),
        "f"(sent.second)
        : "memory");
  }
};

__shared__ inbox own_inbox;

/* ---- A warp's tiles ---- */

constexpr int CHUNK = 8, CHUNKS = HEAD_DIM / CHUNK;

/* Of k or v. Neighbouring rows have their chunks in different banks. */
struct tile {
  uint4 chunks[GPU_WARP_KEYS][CHUNKS];

  __device__ uint4 &at(int row, int chunk) { return chunks[row][chunk ^ (row % 2 * 4 + row / 2 % 4)]; }

  /* Given the lane's first chunk. Rows from `count` on are zeros, and are not read. */
  __device__ void fetch(const stored *from, ty_int64 row_step, int count, int columns) {
    int chunk = own_lane() % CHUNKS, first = own_lane() / CHUNKS;
    int left = RAGGED && chunk * CHUNK >= columns ? 0 : count - first;
    UNROLLED for (int row = 0; row < GPU_WARP_KEYS; row += GPU_WARP / CHUNKS) {
      copy_to_shared(&at(first + row, chunk), from + row * row_step, row < left);
    }
  }
};

/* Keys and values are fetched in turn, and this waits for the earlier of the two. */
FORMULA void await_tiles() {
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  __syncwarp();
}

union memory_of_warp {
  struct {
    tile k[TILES], v[TILES];
  };
  struct {
    float2 statistics[HEADS];
    float results[HEADS][HEAD_DIM + 8];
  };
};

/* A row of q or k is in four lanes, by chunks, as a sum of products does not depend on which columns each has. A
 * product has 16 rows for the 8 heads: so the upper ones take half of each chunk of q, and the lower ones the rest.
 * Only the upper scores are set. */
FORMULA void find_scores(float *scores, const uint4 (&q)[CHUNKS / 4], tile &keys) {
  float upper[8] = {}, lower[8] = {};
  UNROLLED for (int i = 0; i < CHUNKS / 4; i++) {
    ty_uint32 heads[] = {q[i].x, q[i].z, q[i].y, q[i].w};
    UNROLLED for (int side = 0; side < 2; side++) {
      uint4 chunk = keys.at(8 * side + own_row(), 4 * i + own_lane() % 4);
      ty_uint32 words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
      multiply_add(upper + 4 * side, heads, words);
      multiply_add(lower + 4 * side, heads, words + 2);
    }
  }
  UNROLLED for (int i = 0; i < 8; i++) scores[i] = half_of(i) ? 0 : upper[i] + lower[i | 2];
}

/* The results are transposed, with a column for each head, so that they take half as many registers. */
FORMULA void add_values(float (&results)[HEAD_DIM / 4], const float *scores, tile &values) {
  ty_uint32 weights[] = {pair_of(scores[0], scores[1]), pair_of(scores[4], scores[5])}, transposed[4];
  UNROLLED for (int i = 0; i < CHUNKS / 2; i++) {
    load_transposed(transposed, &values.at(own_lane() / 16 * 8 + own_lane() % 8, 2 * i + own_lane() / 8 % 2));
    multiply_add(results + 4 * i, transposed, weights);
  }
}

/* Into the L2 cache, given the lane's first chunks. It takes one instruction if the rows are adjacent. */
FORMULA void prefetch_tile(const gpu_attention &job, const stored *k, const stored *v, int count) {
#if __CUDA_ARCH__ >= 900
  if (own_lane() > 0 || count <= 0 || job.k.row_step != job.head_dim || job.v.row_step != job.value_head_dim) return;
  int bytes = min(count, GPU_WARP_KEYS) * sizeof(stored);
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1; cp.async.bulk.prefetch.L2.global [%2], %3;" ::"l"(
                   __cvta_generic_to_global(k)),
               "r"(bytes * job.head_dim), "l"(__cvta_generic_to_global(v)), "r"(bytes * job.value_head_dim));
#endif
}

struct walk {
  unit own;
  const stored *q, *k, *v; /* at the lane's first chunk */
  int offset;              /* of the warp's first tile */
};

FORMULA int stride_of(const gpu_attention &job) { return (int)job.runs.value * CLUSTER * BLOCK_WARPS * GPU_WARP_KEYS; }

/* The keys of a cache are seldom still in the L2 cache, so the first are prefetched while earlier kernels run. */
FORMULA walk start_walk(const gpu_grouped_attention &all) {
  const gpu_attention &job = all.attention;
  ty_uint32 number = blockIdx.x / CLUSTER, block = peel(number, job.runs) * CLUSTER + blockIdx.x % CLUSTER;
  unit own(all, number);
  int row = own_lane() / CHUNKS, column = own_lane() % CHUNKS * CHUNK;
  walk way = {own,
              matrix_of(job, job.q, own.batch + min(own_row(), own.heads - 1)) + own.query * job.q.row_step +
                  own_lane() % 4 * CHUNK,
              matrix_of(job, job.k, own.batch) + row * job.k.row_step + column,
              matrix_of(job, job.v, own.batch) + row * job.v.row_step + column,
              (int)(block * BLOCK_WARPS + threadIdx.x / GPU_WARP) * GPU_WARP_KEYS};
  sight seen = unchecked_sight(job, own.batch);
  UNROLLED for (int turn = 0; turn < PREFETCHED; turn++) {
    int first = seen.begin(job, own.query) + way.offset + turn * stride_of(job);
    prefetch_tile(job, way.k + first * job.k.row_step, way.v + first * job.v.row_step,
                  seen.end(job, own.query) - first);
  }
  if constexpr (CLUSTER > 1) own_inbox.open();
  return way;
}

/* A turn takes TILES tiles, and the next are fetched as soon as their place is free. The warp's sums then take the
 * place of the tiles. */
FORMULA void attend_to_tiles(const gpu_attention &job, const walk &way, memory_of_warp &memory) {
  sight seen = unchecked_sight(job, way.own.batch);
  uint4 q[CHUNKS / 4] = {};
  UNROLLED for (int i = 0; i < CHUNKS / 4; i++) {
    if (!RAGGED || (4 * i + own_lane() % 4) * CHUNK < job.head_dim) q[i] = __ldcg((const uint4 *)way.q + 4 * i);
  }
  int first = seen.begin(job, way.own.query) + way.offset, end = seen.end(job, way.own.query), stride = stride_of(job);
  auto fetch = [&](tile(&to)[TILES], const stored *from, ty_int64 row_step, int columns, int key) {
    __syncwarp();
    if (key < end) {
      UNROLLED for (int i = 0; i < TILES; i++, key += stride) to[i].fetch(from + key * row_step, row_step, end - key,
                                                                          columns);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  fetch(memory.k, way.k, job.k.row_step, job.head_dim, first);
  fetch(memory.v, way.v, job.v.row_step, job.value_head_dim, first);
  softmax_rows softmax;
  float results[HEAD_DIM / 4] = {};
  _Pragma("unroll 1") for (; first < end; first += TILES * stride) {
    float scores[8 * TILES], kept[2];
    await_tiles();
    UNROLLED for (int i = 0; i < TILES; i++) find_scores(scores + 8 * i, q, memory.k[i]);
    fetch(memory.k, way.k, job.k.row_step, job.head_dim, first + TILES * stride);
    UNROLLED for (int i = 0; i < 8 * TILES; i++) {
      int key = first + i / 8 * stride + own_column() + column_of(i % 8);
      if (!half_of(i)) scores[i] = key < end ? scores[i] * job.float_scale : T_LOWEST;
    }
    softmax.add(scores, LOG2_E, kept);
    float factors[] = {__shfl_sync(WHOLE_WARP, kept[0], 4 * own_column()),
                       __shfl_sync(WHOLE_WARP, kept[0], 4 * own_column() + 4)};
    UNROLLED for (int i = 0; i < HEAD_DIM / 4; i++) results[i] *= factors[i % 2];
    await_tiles();
    UNROLLED for (int i = 0; i < TILES; i++) add_values(results, scores + 8 * i, memory.v[i]);
    fetch(memory.v, way.v, job.v.row_step, job.value_head_dim, first + TILES * stride);
  }
  float sum = across_lanes<4>(softmax.sums[0], adding());
  if (own_column() == 0 && own_row() < HEADS) memory.statistics[own_row()] = {softmax.peaks[0], sum};
  UNROLLED for (int i = 0; i < HEAD_DIM / 4; i++) {
    if (own_column() + i % 2 < HEADS) memory.results[own_column() + i % 2][i / 2 * 8 + own_row()] = results[i];
  }
}

/* ---- The kernel ---- */

#if TILE > 1
extern "C" __global__ void __cluster_dims__(CLUSTER, 1, 1)
    attend_by_group(const __grid_constant__ gpu_grouped_attention all);
#endif

/* A product that started earlier would find room on only some multiprocessors, and put two of its blocks on those. */
LATE_KERNEL(attend_by_group, gpu_grouped_attention, all, start_walk, BLOCK_THREADS, 2) {
  const gpu_attention &job = all.attention;
  auto &of_warps = in_shared_memory<memory_of_warp[BLOCK_WARPS]>();
  attend_to_tiles(job, prepared, of_warps[threadIdx.x / GPU_WARP]);
  __syncthreads();
  auto of_block = [&](int number) {
    return merged<BLOCK_WARPS>([&](int warp) {
      float2 statistics = of_warps[warp].statistics[number / (HEAD_DIM / 2)];
      float2 results = ((const float2 *)of_warps[warp].results[number / (HEAD_DIM / 2)])[number % (HEAD_DIM / 2)];
      return part{statistics.x, statistics.y, results.x, results.y};
    });
  };
  if constexpr (CLUSTER > 1) {
    for (int number = threadIdx.x; number < PARTS; number += BLOCK_THREADS) own_inbox.send(number, of_block(number));
  }
  for (int own = threadIdx.x; own < OWN_PARTS; own += BLOCK_THREADS) {
    int number = blockIdx.x % CLUSTER * OWN_PARTS + own;
    target to(job, prepared.own, number);
    if constexpr (CLUSTER > 1) own_inbox.filled.await(0);
    part whole = CLUSTER > 1 ? merged<CLUSTER>([&](int block) { return own_inbox.parts[block][own]; }) : of_block(own);
    if (job.partials)
      ((part *)job.partials)[(ty_int64)(blockIdx.x / CLUSTER) * PARTS + number] = whole;
    else
      to.store(job, whole);
  }
  if (threadIdx.x == BLOCK_THREADS - 1) sight_of(job, prepared.own.batch); /* for its check */
}
