/* Tiles of q, k and v in shared memory, and a warp's two products with them. A block has rows of its own, 16 for each
 * warp, and the other side's rows pass by them, TILE at a time. */
#include "cuda/attention/fragments.cu"
#include "cuda/attention/tensor_cores.cu"

constexpr int HEAD_DIM = 16 * STEPS, CHUNK = 16 / sizeof(stored), OWN_ROWS = BLOCK_THREADS / GPU_WARP * GPU_WARP_ROWS;
constexpr int SCORES = TILE / 2;

/* The spare chunk puts eight rows in different banks. */
typedef stored tile_row[HEAD_DIM + CHUNK];

FORMULA int first_row_of_warp() { return threadIdx.x / GPU_WARP * GPU_WARP_ROWS; }

/* Zeros past the last row and column. RAGGED rows are not whole, aligned chunks. */
template <int ROWS>
FORMULA void fetch(tile_row (&to)[ROWS], const stored *matrix, ty_int64 row_step, int first, int rows, int columns) {
  constexpr int RUN = RAGGED ? 1 : CHUNK, RUNS = HEAD_DIM / RUN;
#pragma unroll(RAGGED ? 4 : 8)
  for (int done = 0; done < ROWS * RUNS; done += BLOCK_THREADS) {
    int row = (done + threadIdx.x) / RUNS, column = (done + threadIdx.x) % RUNS * RUN;
    bool exists = first + row < rows && column < columns;
    const stored *from = exists ? matrix + (first + row) * row_step + column : matrix;
    if (ROWS * RUNS % BLOCK_THREADS != 0 && row >= ROWS) break;
    if (RAGGED)
      to[row][column] = exists ? *from : stored();
    else
      copy_to_shared(&to[row][column], from, exists);
  }
}

FORMULA split_floats<4> split(const ty_uint32 (&four)[4]) {
  split_floats<4> parts;
  UNROLLED for (int i = 0; i < 4; i++) parts.set(i, float_from_bits(four[i]));
  return parts;
}

/* Each of the warp's own rows times each passing row. */
FORMULA void multiply_rows(float (&products)[SCORES], const tile_row *own, const tile_row *passing) {
  float small[SCORES] = {};
  UNROLLED for (int i = 0; i < SCORES; i++) products[i] = 0;
#pragma unroll(IS_HALF ? 8 : 4)
  for (int column = 0; column < HEAD_DIM; column += 2 * CHUNK) {
    ty_uint32 a[4], b[4];
    load_matrices(a, &own[first_row_of_warp() + own_lane() % 16][column + own_lane() / 16 * CHUNK]);
    UNROLLED for (int i = 0; i < SCORES; i += 8) {
      load_matrices(b, &passing[2 * i + own_lane() / 16 * 8 + own_lane() % 8][column + own_lane() / 8 % 2 * CHUNK]);
      UNROLLED for (int side = 0; side < 2; side++) {
        if constexpr (IS_HALF)
          multiply_add(products + i + 4 * side, a, b + 2 * side);
        else
          multiply_add(products + i + 4 * side, small + i + 4 * side, split(a), 0, split(b), 2 * side);
      }
    }
  }
  UNROLLED for (int i = 0; i < SCORES * !IS_HALF; i++) products[i] += small[i];
}

/* Adds up the passing rows, by those weights, from that column on. */
template <int N>
FORMULA void add_weighted_rows(float (&sums)[N], const float (&weights)[SCORES], const tile_row *passing,
                               int first = 0) {
  if constexpr (IS_HALF) {
    ty_uint32 a[SCORES / 2], b[4];
    round_to_pairs(a, weights);
    UNROLLED for (int step = 0; step < TILE / 16; step++) {
      UNROLLED for (int i = 0; i < N; i += 8) {
        load_transposed(b, &passing[16 * step + own_lane() % 16][first + 2 * i + own_lane() / 16 * 8]);
        multiply_add(sums + i, a + 4 * step, b);
        multiply_add(sums + i + 4, a + 4 * step, b + 2);
      }
    }
  } else {
    /* The depth goes in the order in which the lanes have the weights. Each tile is summed afresh, and then added with
     * rounding, or the cuts would pile up over a long sequence. */
    split_floats<SCORES> a;
    UNROLLED for (int i = 0; i < SCORES; i++) a.set(i, weights[i / 4 * 4 + i % 2 * 2 + half_of(i)]);
    UNROLLED for (int i = 0; i < N; i += 4) {
      float large[4] = {}, small[4] = {};
      UNROLLED for (int step = 0; step < TILE / 8; step++) {
        split_floats<2> b;
        UNROLLED for (int j = 0; j < 2; j++) b.set(j, passing[8 * step + own_column() + j][first + 2 * i + own_row()]);
        multiply_add(large, small, a, 4 * step, b, 0);
      }
      UNROLLED for (int j = 0; j < 4; j++) sums[i + j] += large[j] + small[j];
    }
  }
}

/* Scaled and masked. `has_unseen` says whether hide_unseen may find anything. */
template <bool BY_KEYS>
FORMULA void find_scores(float (&scores)[SCORES], const tile_row *own, const tile_row *passing,
                         const gpu_attention &job, ty_int64 mask_start, sight seen, corner at, bool has_unseen) {
  tile_mask<BY_KEYS, SCORES> mask(job, mask_start, at);
  multiply_rows(scores, own, passing);
  mask.template apply<true>(scores, job, mask_start, at);
  if (has_unseen) hide_unseen<BY_KEYS>(scores, job, seen, at);
}

/* A block's own queries, and which keys it and the warp see. The last queries go first, as causal
 * attention gives them the most to do. */
struct own_queries {
  ty_uint32 batch;
  sight seen;
  int first, row, begin, end, warp_begin, warp_end;
  int begin_for_all, end_for_all; /* of the keys that every query of the warp sees */

  __device__ own_queries(const gpu_attention &job) {
    ty_uint32 from_end = blockIdx.x;
    batch = peel(from_end, job.batches);
    first = ((job.queries - 1) / OWN_ROWS - from_end) * OWN_ROWS;
    int warp_first = first + first_row_of_warp();
    row = warp_first + own_row();
    seen = sight_of(job, batch);
    begin = seen.begin(job, first) / TILE * TILE, end = seen.end(job, min(first + OWN_ROWS, job.queries) - 1);
    warp_begin = seen.begin(job, warp_first) / TILE * TILE;
    warp_end = warp_first < job.queries ? seen.end(job, warp_first + GPU_WARP_ROWS - 1) : 0;
    begin_for_all = seen.begin(job, warp_first + GPU_WARP_ROWS - 1), end_for_all = seen.end(job, warp_first);
  }

  __device__ bool has_unseen(int key) const { return key + TILE > end_for_all || (HAS_BOUNDS && key < begin_for_all); }
};

/* Calls `use` on each tile of keys that the warp sees, while the next is on its way. */
template <class Use>
FORMULA void pass_keys(const gpu_attention &job, const own_queries &own, tile_row (&keys)[2][TILE],
                       tile_row (&values)[2][TILE], Use use) {
  const stored *k = matrix_of(job, job.k, own.batch), *v = matrix_of(job, job.v, own.batch);
  for (int key = own.begin - TILE, stage = 1; key < own.end; key += TILE, stage ^= 1) {
    if (key >= own.begin) await_copies(), __syncthreads();
    if (key + TILE < own.end) {
      fetch(keys[stage ^ 1], k, job.k.row_step, key + TILE, own.end, job.head_dim);
      fetch(values[stage ^ 1], v, job.v.row_step, key + TILE, own.end, job.value_head_dim);
    }
    if (key >= own.warp_begin && key < own.warp_end) use(corner{own.row, key}, keys[stage], values[stage]);
  }
  await_copies();
}
