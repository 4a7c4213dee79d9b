/* A row times a matrix, which memory bounds if it is large, and latency if not. A block makes a few outputs, and has
 * all the loads of a round in flight at once. Only a SPLIT row takes more than one round.
 *
 * If the matrix is dense along its COLUMNS, a team lies across the outputs, and the teams share the inner axis.
 * Otherwise a team lies along that axis, and makes TILE outputs. The elements of a TRANSPOSED row lie apart. */
#include "cuda/products/deliver.cu"
#include "cuda/products/normed_row.cu"

constexpr int SHARERS = COLUMNS ? TEAMS : LANES, SUMS = COLUMNS ? WIDTH : TILE, OUTPUTS = BLOCK / SHARERS * SUMS;
constexpr int INNER_WIDTH = COLUMNS ? 1 : WIDTH, LINES = COLUMNS ? 1 : TILE, ROUND = STEPS * SHARERS * INNER_WIDTH;
/* These two limits keep the prefetched weights well within the cache. */
constexpr int PREFETCHING_BLOCKS = 256, PREFETCHED_ROUNDS = SPLIT ? 3 : 1;

typedef pack<RESULT, WIDTH> matrix_pack;
typedef pack<RESULT, INNER_WIDTH> row_pack;

FORMULA int sharer() { return COLUMNS ? threadIdx.x / LANES : lane_in_team(); }
FORMULA int first_output() { return (COLUMNS ? lane_in_team() : threadIdx.x / LANES) * SUMS; }
FORMULA int inner_at(int start, int step) { return start + (step * SHARERS + sharer()) * INNER_WIDTH; }

/* ---- The matrix ---- */

struct share {
  piece own;
  spot output; /* all threads have one, as a branch among the loads would hold some of them back */
  bool delivers;
  const stored *lines[LINES];
};

/* Lines past the last output repeat it. */
FORMULA share share_of(const product &job) {
  piece own = own_piece(job, 1, OUTPUTS);
  int count = (int)min(job.n - own.column, (ty_int64)OUTPUTS), last = count - (COLUMNS ? WIDTH : 1);
  share found = {own, {own.batch, own.row, own.column + min((int)threadIdx.x, count - 1)}, threadIdx.x < count};
  UNROLLED for (int line = 0; line < LINES; line++) {
    found.lines[line] = own.b + min(first_output() + line, last) * (COLUMNS ? 1 : job.b.column_step);
  }
  return found;
}

template <class Visit> FORMULA void for_each_pack(const product &job, const share &mine, int start, Visit visit) {
  UNROLLED for (int step = 0; step < STEPS; step++) {
    int inner = inner_at(start, step);
    UNROLLED for (int line = 0; line < LINES; line++) {
      if (inner < (int)job.k) visit(step, line, mine.lines[line] + inner * (COLUMNS ? job.b.row_step : 1));
    }
  }
}

struct matrix_part {
  matrix_pack packs[STEPS][LINES];
};

FORMULA matrix_part load_round(const product &job, const share &mine, int start) {
  matrix_part part = {};
  for_each_pack(job, mine, start, [&](int step, int line, const stored *at) {
    part.packs[step][line].load((const char *)in_global(at));
  });
  return part;
}

/* ---- The product ---- */

struct row_part {
  row_pack packs[STEPS];
};

FORMULA row_part load_row(const product &job, const stored *row, int start) {
  row_part part = {};
  UNROLLED for (int step = 0; step < STEPS; step++) {
    int inner = inner_at(start, step);
    if (inner < (int)job.k) part.packs[step].load((const char *)(row + inner * (TRANSPOSED ? job.a.column_step : 1)));
  }
  return part;
}

FORMULA void add_round(T (&sums)[SUMS], const row_part &factors, const matrix_part &part) {
  UNROLLED for (int step = 0; step < STEPS; step++) {
    UNROLLED for (int i = 0; i < LINES * WIDTH; i++) {
      T &sum = sums[COLUMNS ? i : i % LINES];
      sum = fma(factors.packs[step][i / LINES], part.packs[step][i % LINES][i / LINES], sum);
    }
  }
}

/* Thread i gets output i. */
FORMULA T total_of(T (&sums)[SUMS]) {
  constexpr int PARTS = COLUMNS ? BLOCK_WARPS : WARPS;
  __shared__ T of_warps[PARTS][OUTPUTS];
  UNROLLED for (int distance = COLUMNS ? LANES : 1; distance < (COLUMNS ? GPU_WARP : WARP_LANES); distance *= 2) {
    UNROLLED for (int i = 0; i < SUMS; i++) sums[i] += __shfl_xor_sync(WHOLE_WARP, sums[i], distance);
  }
  if (sharer() % (SHARERS / PARTS) == 0) {
    UNROLLED for (int i = 0; i < SUMS; i++) of_warps[sharer() / (SHARERS / PARTS)][first_output() + i] = sums[i];
  }
  __syncthreads();
  T total = of_warps[0][threadIdx.x % OUTPUTS];
  UNROLLED for (int part = 1; part < PARTS; part++) total += of_warps[part][threadIdx.x % OUTPUTS];
  return total;
}

/* Weights seldom stay in the cache from one use to the next. */
FORMULA share prefetch_weights(const product &job) {
  share mine = share_of(job);
  if (blockIdx.x >= PREFETCHING_BLOCKS) return mine;
  _Pragma("unroll 1") for (int round = 0; round < PREFETCHED_ROUNDS; round++) {
    for_each_pack(job, mine, round * ROUND, [](int, int, const stored *at) { prefetch(at); });
  }
  if (job.bias) prefetch(bias_at(job, mine.output));
  prefetch_norm(job.norm);
  return mine;
}

struct head_start {
  share mine;
  matrix_part part; /* the first round of a STEADY matrix */
};

FORMULA head_start start_early(const product &job) {
  share mine = prefetch_weights(job);
  return {mine, STEADY ? load_round(job, mine, 0) : matrix_part{}};
}

PREPARED_KERNEL(multiply_row, product, job, start_early, BLOCK, 2) {
  const share &mine = prepared.mine;
  matrix_part &part = prepared.part;
  const stored *row = in_global(mine.own.a);
  norm_part norm;
  row_part factors;
  addends given;
  load_together(job.batches.shift, [&] {
    if (NORMALIZES) norm = load_norm(job.norm, row);
    if (!STEADY) part = load_round(job, mine, 0);
    if (!NORMALIZES) factors = load_row(job, row, 0);
    given = load_addends(job, mine.output);
  });
  if constexpr (NORMALIZES) {
    __shared__ __align__(16) stored normed[NORMED_LENGTH];
    normalize(job.norm, row, norm, normed);
    row = normed;
    factors = load_row(job, row, 0);
  }

  T sums[SUMS] = {};
  _Pragma("unroll 1") for (int next = ROUND;; next += ROUND) {
    add_round(sums, factors, part);
    if (!SPLIT || next >= (int)job.k) break;
    part = load_round(job, mine, next);
    factors = load_row(job, row, next);
  }
  T total = total_of(sums);
  if (mine.delivers) deliver(job, mine.output, given, total);
}
