/* Attention for few queries, which memory bounds. A block takes one query and a run of the keys, and each of its
 * teams TILE keys at a time. */
#include "cuda/attention/scores.cu"

typedef pack<RESULT, WIDTH> elements;

constexpr int SLOTS = LANES * STEPS * WIDTH, KEYS_AHEAD = TILE;
constexpr int BLOCK_WARPS = BLOCK / GPU_WARP, PREFETCHING_BLOCKS = 128;

struct partial {
  T peak, sum, values[SLOTS];
};

struct row_part {
  elements packs[STEPS];
  __device__ T operator[](int i) const { return packs[i / WIDTH][i % WIDTH]; }
};

FORMULA int column_of(int i) { return (i / WIDTH * LANES + lane_in_team()) * WIDTH + i % WIDTH; }

/* From the thread's first pack of a row. Zeros past `length`, which only a RAGGED row has. */
FORMULA row_part load_part(const stored *first, int length) {
  row_part part = {};
  UNROLLED for (int step = 0; step < STEPS; step++) {
    if (!RAGGED || column_of(step * WIDTH) < length)
      part.packs[step].load((const char *)(in_global(first) + step * LANES * WIDTH));
  }
  return part;
}

/* A thread merges one column, into `whole` or else into that row of the result. */
FORMULA void merge(const gpu_attention &job, const partial *parts, int count, partial *whole, ty_uint32 row) {
  int column = threadIdx.x;
  if (column >= job.value_head_dim) return;
  T peak = T_LOWEST, sum = 0, value = 0;
  _Pragma("unroll 8") for (int i = 0; i < count; i++) peak = fmax(peak, parts[i].peak);
  _Pragma("unroll 8") for (int i = 0; i < count; i++) {
    T factor = exp(parts[i].peak - shift_for(peak));
    sum += factor * parts[i].sum, value += factor * parts[i].values[column];
  }
  if (whole) {
    whole->values[column] = value;
    if (column == 0) whole->peak = peak, whole->sum = sum;
    return;
  }
  ty_uint32 batch = row, query = peel(batch, job.queries_in_batch);
  matrix_of(job, job.result, batch)[query * job.result.row_step + column] =
      written(RESULT(), value * inverse_or_zero(sum));
  if (column == 0) store_statistics(job, row, peak, sum);
}

/* Over the same lane of each team in a warp. */
template <class Merge> FORMULA T across_teams(T own, Merge merge) {
  UNROLLED for (int distance = LANES; distance < GPU_WARP; distance *= 2) {
    own = merge(own, __shfl_xor_sync(WHOLE_WARP, own, distance));
  }
  return own;
}

/* The teams of a warp share their peak, so that in the end their sums are simply added. */
struct running_softmax {
  T peak = T_LOWEST, sum = 0, values[STEPS * WIDTH] = {};

  __device__ void add(const T (&scores)[KEYS_AHEAD], const row_part (&v)[KEYS_AHEAD]) {
    T risen = peak;
    UNROLLED for (int ahead = 0; ahead < KEYS_AHEAD; ahead++) risen = fmax(risen, scores[ahead]);
    risen = across_teams(risen, [](T a, T b) { return fmax(a, b); });
    T kept = exp(peak - shift_for(risen));
    peak = risen, sum *= kept;
    UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) values[i] *= kept;
    UNROLLED for (int ahead = 0; ahead < KEYS_AHEAD; ahead++) {
      T share = exp(scores[ahead] - shift_for(risen));
      sum += share;
      UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) values[i] = fma(share, v[ahead][i], values[i]);
    }
  }
};

struct run {
  const stored *q, *k, *v; /* at the thread's first pack */
  ty_int64 mask_row;
  ty_uint32 row, batch;
  int query, number, first, end;
};

FORMULA int key_at(int first, int ahead) { return first + ahead * TEAMS + threadIdx.x / LANES; }

/* The runs share out the keys that the query sees, so the later ones may have none. */
FORMULA int run_length_for(const gpu_attention &job, sight seen, int query) {
  ty_uint32 shortest_runs = max(seen.end(job, query) - seen.begin(job, query) - 1, 0) / GPU_SHORTEST_RUN;
  return (quotient(shortest_runs, job.runs) + 1) * GPU_SHORTEST_RUN;
}

FORMULA void find_keys(const gpu_attention &job, sight seen, run &own) {
  int length = run_length_for(job, seen, own.query);
  own.first = seen.begin(job, own.query) + own.number * length;
  own.end = min(own.first + length, seen.end(job, own.query));
}

/* The keys of a KV cache are seldom still in the GPU's L2 cache, so they are prefetched. */
FORMULA run prefetch_run(const gpu_attention &job) {
  ty_uint32 row = blockIdx.x;
  int number = peel(row, job.runs);
  ty_uint32 batch = row;
  int query = peel(batch, job.queries_in_batch);
  run own = {matrix_of(job, job.q, batch) + query * job.q.row_step + column_of(0),
             matrix_of(job, job.k, batch) + column_of(0),
             matrix_of(job, job.v, batch) + column_of(0),
             start_of(job, job.mask, batch) + query * job.mask.row_step,
             row,
             batch,
             query,
             number};
  find_keys(job, unchecked_sight(job, batch), own);
  int end = blockIdx.x < PREFETCHING_BLOCKS ? min(own.end, own.first + KEYS_AHEAD * TEAMS) : 0;
  _Pragma("unroll 1") for (int key = key_at(own.first, 0); key < end; key += TEAMS) {
    if (column_of(0) < job.head_dim) prefetch(own.k + key * job.k.row_step);
    if (column_of(0) < job.value_head_dim) prefetch(own.v + key * job.v.row_step);
  }
  return own;
}

/* Keys past the end repeat the last, as conditions would keep the loads from being in flight together. */
FORMULA running_softmax attend_to_run(const gpu_attention &job, const run &own) {
  running_softmax found;
  for (int first = own.first; first < own.end; first += KEYS_AHEAD * TEAMS) {
    row_part q, keys[KEYS_AHEAD], values[KEYS_AHEAD];
    mask_entry masks[KEYS_AHEAD];
    T scores[KEYS_AHEAD];
    load_together(job.keys, [&] {
      q = load_part(own.q, job.head_dim);
      UNROLLED for (int ahead = 0; ahead < KEYS_AHEAD; ahead++) {
        ty_uint32 key = min(key_at(first, ahead), own.end - 1);
        keys[ahead] = load_part(own.k + key * job.k.row_step, job.head_dim);
        values[ahead] = load_part(own.v + key * job.v.row_step, job.value_head_dim);
        masks[ahead] = load_mask(job, own.mask_row + key * job.mask.column_step);
      }
    });
    UNROLLED for (int ahead = 0; ahead < KEYS_AHEAD; ahead++) {
      T dot = 0;
      UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) dot = fma(q[i], keys[ahead][i], dot);
      scores[ahead] = masked(masks[ahead], across_lanes<LANES>(dot, adding()) * (T)job.scale);
      if (key_at(first, ahead) >= own.end) scores[ahead] = T_LOWEST, values[ahead] = {};
    }
    found.add(scores, values);
  }
  return found;
}

PREPARED_KERNEL(attend_by_query, gpu_attention, job, prefetch_run, BLOCK,
                KEYS_AHEAD *STEPS > 4 || sizeof(T) == 8 ? 1 : 2) {
  __shared__ partial of_warps[BLOCK_WARPS];
  if (HAS_BOUNDS) find_keys(job, sight_of(job, prepared.batch), prepared);
  if (prepared.number > 0 && prepared.first >= prepared.end) return;
  running_softmax own = attend_to_run(job, prepared);
  own.sum = across_teams(own.sum, adding());
  UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) own.values[i] = across_teams(own.values[i], adding());
  partial &warp = of_warps[threadIdx.x / GPU_WARP];
  if (threadIdx.x % GPU_WARP == 0) warp.peak = own.peak, warp.sum = own.sum;
  if (threadIdx.x % GPU_WARP < LANES) {
    UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) warp.values[column_of(i)] = own.values[i];
  }
  __syncthreads();
  merge(job, of_warps, BLOCK_WARPS, job.partials ? (partial *)job.partials + blockIdx.x : nullptr, prepared.row);
}

KERNEL(merge_attention, gpu_attention, job) {
  ty_uint32 batch = blockIdx.x;
  int query = peel(batch, job.queries_in_batch);
  sight seen = sight_of(job, batch);
  int used = max(seen.end(job, query) - seen.begin(job, query) - 1, 0) / run_length_for(job, seen, query) + 1;
  merge(job, (const partial *)job.partials + blockIdx.x * job.runs.value, used, nullptr, blockIdx.x);
}
