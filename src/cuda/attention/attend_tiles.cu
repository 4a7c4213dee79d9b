/* Attention for halves, on tensor cores. A warp keeps 16 queries, their scores and their results in registers, while
 * the block brings the next tile of keys and values to shared memory. A lane has a part of two of those queries. */
#include "cuda/attention/scores.cu"
#include "cuda/attention/tensor_cores.cu"

constexpr int HEAD_DIM = 16 * STEPS, KEYS = HEAD_DIM <= 64 ? 64 : 32, WARP_QUERIES = 16, CHUNK = 8;
static_assert(GPU_TILE_QUERIES == GPU_THREADS / GPU_WARP * WARP_QUERIES);

/* Scores are scaled for exp2, unless a mask is added: the scaling would make its lowest numbers infinite. */
constexpr float LOG2_E = 1.4426950408889634F, SCALED_FIRST = ADDS_MASK ? 1 : LOG2_E;

FORMULA float exponential(float score) { return power_of_two(ADDS_MASK ? score * LOG2_E : score); }

/* The spare chunk puts eight rows in different banks. */
struct alignas(16) tile {
  stored at[KEYS][HEAD_DIM + CHUNK];
};

FORMULA int own_lane() { return threadIdx.x % GPU_WARP; }
FORMULA int own_column() { return threadIdx.x % 4 * 2; }

FORMULA void fetch(tile &to, const stored *matrix, ty_int64 row_step, int first, int rows, int head_dim) {
  constexpr int CHUNKS = HEAD_DIM / CHUNK;
  UNROLLED for (int done = 0; done < KEYS * CHUNKS; done += GPU_THREADS) {
    int row = (done + threadIdx.x) / CHUNKS, column = (done + threadIdx.x) % CHUNKS * CHUNK;
    bool exists = first + row < rows && column < head_dim;
    if (done + GPU_THREADS <= KEYS * CHUNKS || row < KEYS)
      copy_to_shared(&to.at[row][column], exists ? matrix + (first + row) * row_step + column : matrix, exists);
  }
}

struct queries {
  ty_uint32 q[STEPS][4];
  float results[2 * STEPS][4], peaks[2], sums[2];
  int keys_seen[2];
  ty_int64 mask_rows[2];
};

typedef float tile_scores[KEYS / 8][4];

/* Rows past the last query repeat it. */
FORMULA void load_queries(queries &own, const gpu_attention &job, ty_uint32 batch, int first) {
  UNROLLED for (int half = 0; half < 2; half++) {
    int query = min(first + own_lane() / 4 + 8 * half, job.queries - 1);
    const stored *row = matrix_of(job, job.q, batch) + query * job.q.row_step;
    UNROLLED for (int chunk = 0; chunk < 2 * STEPS; chunk++) {
      own.q[chunk / 2][chunk % 2 * 2 + half] =
          chunk * CHUNK < job.head_dim ? *(const ty_uint32 *)(row + chunk * CHUNK + own_column()) : 0;
    }
    own.peaks[half] = T_LOWEST;
    own.keys_seen[half] = keys_seen_by(job, query);
    own.mask_rows[half] = start_of(job, job.mask, batch) + query * job.mask.row_step;
  }
}

FORMULA void find_scores(tile_scores &scores, const queries &own, const tile &keys, float scale) {
  UNROLLED for (int step = 0; step < STEPS; step++) {
    UNROLLED for (int pair = 0; pair < KEYS / 16; pair++) {
      ty_uint32 k[4];
      load_matrices(k, &keys.at[16 * pair + own_lane() / 16 * 8 + own_lane() % 8][16 * step + own_lane() / 8 % 2 * 8]);
      multiply_add(RESULT(), scores[2 * pair], own.q[step], k[0], k[1]);
      multiply_add(RESULT(), scores[2 * pair + 1], own.q[step], k[2], k[3]);
    }
  }
  UNROLLED for (int i = 0; i < KEYS / 2; i++) scores[i / 4][i % 4] *= scale;
}

FORMULA void apply_masks(tile_scores &scores, const queries &own, const gpu_attention &job, int first_key) {
  UNROLLED for (int i = 0; i < KEYS / 2; i++) {
    int key = first_key + i / 4 * 8 + own_column() + i % 2, half = i / 2 % 2;
    float &score = scores[i / 4][i % 4];
    score = key < own.keys_seen[half] ? masked(job, own.mask_rows[half], key, score) : T_LOWEST;
  }
}

/* The scores become their exponentials. Four lanes share a row's peak, but each has its own part of the sum. */
FORMULA void update_softmax(tile_scores &scores, queries &own) {
  UNROLLED for (int half = 0; half < 2; half++) {
    float peak = own.peaks[half];
    UNROLLED for (int i = 0; i < KEYS / 4; i++) peak = fmax(peak, scores[i / 2][2 * half + i % 2]);
    peak = across_lanes<4>(peak, [](float a, float b) { return fmax(a, b); });
    float shift = shift_for(peak), kept = exponential(own.peaks[half] - shift), sum = 0;
    UNROLLED for (int i = 0; i < KEYS / 4; i++) {
      float &score = scores[i / 2][2 * half + i % 2];
      sum += score = exponential(score - shift);
    }
    own.peaks[half] = peak, own.sums[half] = fma(own.sums[half], kept, sum);
    UNROLLED for (int i = 0; i < 4 * STEPS; i++) own.results[i / 2][2 * half + i % 2] *= kept;
  }
}

FORMULA void add_values(queries &own, const tile_scores &scores, const tile &values) {
  UNROLLED for (int pair = 0; pair < KEYS / 16; pair++) {
    ty_uint32 probabilities[4], v[4];
    UNROLLED for (int i = 0; i < 4; i++) {
      probabilities[i] =
          pair_of(RESULT(), scores[2 * pair + i / 2][i % 2 * 2], scores[2 * pair + i / 2][i % 2 * 2 + 1]);
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      load_transposed(v, &values.at[16 * pair + own_lane() % 16][16 * step + own_lane() / 16 * 8]);
      multiply_add(RESULT(), own.results[2 * step], probabilities, v[0], v[1]);
      multiply_add(RESULT(), own.results[2 * step + 1], probabilities, v[2], v[3]);
    }
  }
}

FORMULA void store_results(const queries &own, const gpu_attention &job, ty_uint32 batch, int first) {
  UNROLLED for (int half = 0; half < 2; half++) {
    int query = first + own_lane() / 4 + 8 * half;
    float scale = inverse_or_zero(across_lanes<4>(own.sums[half], adding()));
    stored *row = matrix_of(job, job.result, batch) + query * job.result.row_step + own_column();
    UNROLLED for (int chunk = 0; chunk < 2 * STEPS; chunk++) {
      ty_uint32 pair =
          pair_of(RESULT(), own.results[chunk][2 * half] * scale, own.results[chunk][2 * half + 1] * scale);
      if (query < job.queries && chunk * CHUNK < job.value_head_dim) *(ty_uint32 *)(row + chunk * CHUNK) = pair;
    }
  }
}

/* The last queries go first, as causal attention gives them the most to do. */
BOUNDED_KERNEL(attend_in_tiles, gpu_attention, job, GPU_THREADS, HEAD_DIM <= 64 ? 2 : 1) {
  __shared__ tile keys[2], values[2];
  ty_uint32 from_end = blockIdx.x, batch = peel(from_end, job.batches);
  int block_first = ((job.queries - 1) / GPU_TILE_QUERIES - from_end) * GPU_TILE_QUERIES;
  int first = block_first + threadIdx.x / GPU_WARP * WARP_QUERIES;
  int end = keys_seen_by(job, min(block_first + GPU_TILE_QUERIES, job.queries) - 1);
  int warp_end = first < job.queries ? keys_seen_by(job, first + WARP_QUERIES - 1) : 0;
  const stored *k = matrix_of(job, job.k, batch), *v = matrix_of(job, job.v, batch);
  auto fetch_from = [&](int key, int stage) {
    if (key >= end) return;
    fetch(keys[stage], k, job.k.row_step, key, end, job.head_dim);
    fetch(values[stage], v, job.v.row_step, key, end, job.value_head_dim);
  };
  fetch_from(0, 0);
  queries own = {};
  load_queries(own, job, batch, first);
  for (int key = 0, stage = 0; key < end; key += KEYS, stage ^= 1) {
    await_copies();
    __syncthreads();
    fetch_from(key + KEYS, stage ^ 1);
    if (key >= warp_end) continue;
    tile_scores scores = {};
    find_scores(scores, own, keys[stage], (float)job.scale * SCALED_FIRST);
    if (OPERATION != GPU_NO_MASK || key + KEYS > keys_seen_by(job, first)) apply_masks(scores, own, job, key);
    update_softmax(scores, own);
    add_values(own, scores, values[stage]);
  }
  store_results(own, job, batch, first);
}
