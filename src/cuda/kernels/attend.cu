/* Attention for few queries, which memory bounds. A block takes one query and a run of the keys, and each of its
 * teams one key at a time. */

typedef pack<RESULT, WIDTH> elements;

constexpr int SLOTS = LANES * STEPS * WIDTH, KEYS_AHEAD = STEPS > 2 ? 1 : 4;

struct partial {
  T peak, sum, values[SLOTS];
};

struct row_part {
  elements packs[STEPS];
  __device__ T operator[](int i) const { return packs[i / WIDTH][i % WIDTH]; }
};

FORMULA int column_of(int i) { return (i / WIDTH * LANES + lane_in_team()) * WIDTH + i % WIDTH; }

/* Zeros past `length`. */
FORMULA row_part load_part(const stored *row, int length) {
  row_part part = {};
  UNROLLED for (int step = 0; step < STEPS; step++) {
    if (column_of(step * WIDTH) < length) part.packs[step].load((const char *)(row + column_of(step * WIDTH)));
  }
  return part;
}

/* A thread merges one column, into `whole` or else into that row of the result. */
FORMULA void merge(const gpu_attention &job, const partial *parts, int count, partial *whole, ty_int64 row) {
  int column = threadIdx.x;
  if (column >= job.value_depth) return;
  T peak = T_LOWEST, sum = 0, value = 0;
  for (int i = 0; i < count; i++) peak = fmax(peak, parts[i].peak);
  for (int i = 0; i < count; i++) {
    T factor = exp(parts[i].peak - shift_for(peak));
    sum += factor * parts[i].sum, value += factor * parts[i].values[column];
  }
  if (!whole) ((stored *)job.result)[row * job.value_depth + column] = written(RESULT(), value * inverse_or_zero(sum));
  if (whole) whole->values[column] = value;
  if (whole && column == 0) whole->peak = peak, whole->sum = sum;
}

struct running_softmax {
  T peak = T_LOWEST, sum = 0, values[STEPS * WIDTH] = {};

  __device__ void add(T score, const row_part &v) {
    T risen = fmax(peak, score), kept = exp(peak - shift_for(risen)), share = exp(score - shift_for(risen));
    peak = risen, sum = fma(sum, kept, share);
    UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) values[i] = fma(share, v[i], values[i] * kept);
  }
};

FORMULA running_softmax attend_to_run(const gpu_attention &job, ty_uint32 batch, int query, int first, int end) {
  const stored *k = matrix_of(job, job.k, batch), *v = matrix_of(job, job.v, batch);
  row_part q = load_part(matrix_of(job, job.q, batch) + query * job.q.row_step, job.depth);
  ty_int64 mask_row = start_of(job, job.mask, batch) + query * job.mask.row_step;
  running_softmax own;
  for (; first < end; first += KEYS_AHEAD * TEAMS) {
    row_part keys[KEYS_AHEAD], values[KEYS_AHEAD];
    UNROLLED for (int ahead = 0; ahead < KEYS_AHEAD; ahead++) {
      int key = first + ahead * TEAMS + threadIdx.x / LANES;
      keys[ahead] = load_part(k + key * job.k.row_step, key < end ? job.depth : 0);
      values[ahead] = load_part(v + key * job.v.row_step, key < end ? job.value_depth : 0);
    }
    UNROLLED for (int ahead = 0; ahead < KEYS_AHEAD; ahead++) {
      int key = first + ahead * TEAMS + threadIdx.x / LANES;
      T dot = 0;
      UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) dot = fma(q[i], keys[ahead][i], dot);
      dot = across_lanes<LANES>(dot, adding());
      own.add(key < end ? masked(job, mask_row, key, dot * (T)job.scale) : T_LOWEST, values[ahead]);
    }
  }
  return own;
}

KERNEL(attend_by_query, gpu_attention, job) {
  __shared__ partial of_teams[TEAMS];
  ty_uint32 row = blockIdx.x;
  int first = peel(row, job.runs) * job.run_length, query = row % job.queries;
  running_softmax own =
      attend_to_run(job, row / job.queries, query, first, min(first + job.run_length, keys_seen_by(job, query)));
  partial &team = of_teams[threadIdx.x / LANES];
  if (lane_in_team() == 0) team.peak = own.peak, team.sum = own.sum;
  UNROLLED for (int i = 0; i < STEPS * WIDTH; i++) team.values[column_of(i)] = own.values[i];
  __syncthreads();
  merge(job, of_teams, TEAMS, job.partials ? (partial *)job.partials + blockIdx.x : nullptr, row);
}

KERNEL(merge_attention, gpu_attention, job) {
  merge(job, (const partial *)job.partials + blockIdx.x * job.runs.value, (int)job.runs.value, nullptr, blockIdx.x);
}
