/* Distances between rows, and their gradient. Both are laid out as a product of matrices, with another term: a block
 * takes a square tile of the result, and its operands pass through shared memory in pieces. */
#include "cuda/kernels/team.cu"
#include "cuda/products/cdist_job.h"
#include "plans/products/cdist_formulas.h"
#include "plans/products/cdist_gradient.h"

/* A thread has SQUARE rows and SQUARE columns of the tile, which lie APART. */
constexpr int NORM = OPERATION, SIDE = GPU_CDIST_SIDE, SQUARE = 4, APART = SIDE / SQUARE, DEPTH = 128 / sizeof(T);
constexpr int STAGED = DEPTH * SIDE / GPU_THREADS;
static_assert(APART * APART == GPU_THREADS);

#define EACH_OF_SQUARE(y, x) UNROLLED for (int y = 0; y < SQUARE; y++) UNROLLED for (int x = 0; x < SQUARE; x++)

/* ---- Tiles ---- */

struct tile {
  ty_int64 matrix, row, column;
};

FORMULA tile tile_of_block(ty_int64 rows, ty_int64 columns) {
  ty_uint32 across = (columns + SIDE - 1) / SIDE, down = (rows + SIDE - 1) / SIDE;
  return {blockIdx.x / across / down, (ty_int64)(blockIdx.x / across % down) * SIDE,
          (ty_int64)(blockIdx.x % across) * SIDE};
}

FORMULA int down() { return threadIdx.x / APART; }
FORMULA int across() { return threadIdx.x % APART; }

struct alignas(16) group {
  T at[SQUARE];
};

/* The lines of each thread are together. One more group spreads the steps over the banks. */
typedef group piece[DEPTH][APART + 1];

/* Reads `lines` of `depth` steps each, and puts zeros beyond them. Either the lines or the steps are `pitch` apart. */
template <bool LINES_ARE_DENSE>
FORMULA void stage(piece &to, const T *from, ty_int64 pitch, ty_int64 lines, int depth) {
  UNROLLED for (int i = 0; i < STAGED; i++) {
    int at = i * GPU_THREADS + threadIdx.x;
    int line = LINES_ARE_DENSE ? at / DEPTH : at % SIDE, step = LINES_ARE_DENSE ? at % DEPTH : at / SIDE;
    to[step][line % APART].at[line / APART] =
        line < lines && step < depth ? in_global(from)[LINES_ARE_DENSE ? line * pitch + step : step * pitch + line] : 0;
  }
}

/* ---- Distances ---- */

/* The whole warp works on one pair. */
static __device__ __noinline__ double scaled_distance(const ty_cdist_plan &plan, ty_int64 pair) {
  ty_int64 row = pair / plan.other_rows, other = row / plan.rows * plan.other_rows + pair % plan.other_rows;
  const T *a = (const T *)plan.a + row * plan.length, *b = (const T *)plan.b + other * plan.length;
  double largest = 0, total = 0, p = NORM == TY_NORM_2 ? 2 : plan.p;
  for (ty_int64 k = threadIdx.x % GPU_WARP; k < plan.length; k += GPU_WARP)
    largest = larger_total(largest, fabs((double)a[k] - b[k]));
  largest = across_lanes<GPU_WARP>(largest, larger_total);
  if (!can_scale_by(largest)) return largest;
  for (ty_int64 k = threadIdx.x % GPU_WARP; k < plan.length; k += GPU_WARP)
    total += power_of(((double)a[k] - b[k]) / largest, p);
  total = across_lanes<GPU_WARP>(total, adding());
  return largest * (NORM == TY_NORM_2 ? sqrt(total) : pow(total, 1 / p));
}

/* The whole warp must call it. */
FORMULA void deliver(const ty_cdist_plan &plan, bool exists, ty_int64 pair, T total) {
  T distance = distance_from(NORM, plan.p, total);
  unsigned lanes = __ballot_sync(WHOLE_WARP, exists && needs_scaling(NORM, plan.p, total));
  for (; lanes; lanes &= lanes - 1) {
    double scaled = scaled_distance(plan, __shfl_sync(WHOLE_WARP, pair, __ffs(lanes) - 1));
    if (threadIdx.x % GPU_WARP == __ffs(lanes) - 1) distance = scaled;
  }
  if (exists) ((T *)plan.distances)[pair] = distance;
}

/* The pieces are added up in double, so that a long row does not drift. */
BOUNDED_KERNEL(cdist, gpu_cdist_job, job, GPU_THREADS, 2) {
  __shared__ piece a_piece, b_piece;
  const ty_cdist_plan &plan = job.plan;
  tile own = tile_of_block(plan.rows, plan.other_rows);
  ty_int64 batch = SPLIT ? own.matrix % plan.batches : own.matrix, run = SPLIT ? own.matrix / plan.batches : 0;
  const T *a = (const T *)plan.a + (batch * plan.rows + own.row) * plan.length;
  const T *b = (const T *)plan.b + (batch * plan.other_rows + own.column) * plan.length;

  double totals[SQUARE][SQUARE] = {};
  for (ty_int64 k = run * job.run_length, end = min(k + job.run_length, plan.length); k < end; k += DEPTH) {
    int depth = min(end - k, (ty_int64)DEPTH);
    stage<true>(a_piece, a + k, plan.length, plan.rows - own.row, depth);
    stage<true>(b_piece, b + k, plan.length, plan.other_rows - own.column, depth);
    __syncthreads();
    T partial[SQUARE][SQUARE] = {};
#pragma unroll(NORM == TY_NORM_P ? 1 : 4)
    for (int step = 0; step < depth; step++) {
      group rows = a_piece[step][down()], others = b_piece[step][across()];
      EACH_OF_SQUARE(y, x) partial[y][x] = with_difference(NORM, plan.p, partial[y][x], rows.at[y] - others.at[x]);
    }
    EACH_OF_SQUARE(y, x) totals[y][x] = both_totals(NORM, totals[y][x], partial[y][x]);
    __syncthreads();
  }

  EACH_OF_SQUARE(y, x) {
    ty_int64 row = own.row + down() + y * APART, other = own.column + across() + x * APART;
    ty_int64 pair = (own.matrix * plan.rows + row) * plan.other_rows + other;
    bool exists = row < plan.rows && other < plan.other_rows;
    if (!SPLIT) deliver(plan, exists, pair, totals[y][x]);
    if (SPLIT && exists) job.totals[pair] = totals[y][x];
  }
}

KERNEL(cdist_of_runs, gpu_cdist_job, job) {
  ty_int64 pairs = job.plan.batches * job.plan.rows * job.plan.other_rows;
  ty_int64 pair = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x;
  double total = 0;
#pragma unroll 16
  for (int run = 0; run < job.runs; run++)
    total = both_totals(NORM, total, job.totals[run * pairs + min(pair, pairs - 1)]);
  deliver(job.plan, pair < pairs, pair, total);
}

/* ---- Gradients ---- */

struct slope_pieces {
  piece factors, distances, others;
};

/* Puts the weights in the place of the gradient, if all are sound. */
FORMULA bool weigh(slope_pieces &staged) {
  auto element = [](piece &of, int i) -> T & {
    int at = i * GPU_THREADS + threadIdx.x;
    return of[at / SIDE][at % SIDE / SQUARE].at[at % SQUARE];
  };
  T weights[STAGED];
  bool are_sound = true;
  UNROLLED for (int i = 0; i < STAGED; i++) {
    weights[i] = weight_of(element(staged.factors, i), element(staged.distances, i));
    are_sound &= is_sound(weights[i], element(staged.distances, i));
  }
  if (!__syncthreads_and(are_sound)) return false;
  UNROLLED for (int i = 0; i < STAGED; i++) element(staged.factors, i) = weights[i];
  __syncthreads();
  return true;
}

template <slope_rule RULE>
FORMULA void add_slopes(T (&totals)[SQUARE][SQUARE], const T (&a)[SQUARE][SQUARE], const slope_pieces &staged,
                        int depth, T p) {
  T partial[SQUARE][SQUARE] = {};
#pragma unroll(RULE == BY_SIGN || RULE == BY_WEIGHT ? 4 : 1)
  for (int step = 0; step < depth; step++) {
    group factors = staged.factors[step][down()], distances = staged.distances[step][down()],
          b = staged.others[step][across()];
    EACH_OF_SQUARE(y, x)
    partial[y][x] = with_slope(RULE, p, partial[y][x], factors.at[y], distances.at[y], a[y][x] - b.at[x]);
  }
  EACH_OF_SQUARE(y, x) totals[y][x] += partial[y][x];
}

BOUNDED_KERNEL(cdist_gradient, ty_cdist_gradient_plan, plan, GPU_THREADS, T_BITS == 32 ? 2 : 1) {
  __shared__ slope_pieces staged;
  const ty_cdist_plan &of = plan.of;
  tile own = tile_of_block(of.rows, of.length);
  ty_int64 batch = own.matrix / plan.runs, start = own.matrix % plan.runs * plan.run_length;
  auto exists = [&](int y, int x) {
    return own.row + down() + y * APART < of.rows && own.column + across() + x * APART < of.length;
  };
  auto place = [&](ty_int64 matrix, int y, int x) {
    return (matrix * of.rows + own.row + down() + y * APART) * of.length + own.column + across() + x * APART;
  };

  T a[SQUARE][SQUARE], totals[SQUARE][SQUARE] = {};
  EACH_OF_SQUARE(y, x) a[y][x] = exists(y, x) ? ((const T *)of.a)[place(batch, y, x)] : 0;
  for (ty_int64 other = start, end = min(start + plan.run_length, of.other_rows); other < end; other += DEPTH) {
    int depth = min(end - other, (ty_int64)DEPTH);
    ty_int64 pitch = TRANSPOSED ? of.rows : of.other_rows, rows = of.rows - own.row;
    ty_int64 pair = batch * of.rows * of.other_rows + (TRANSPOSED ? other * pitch + own.row : own.row * pitch + other);
    const T *b = (const T *)of.b + (batch * of.other_rows + other) * of.length + own.column;
    stage<!TRANSPOSED>(staged.factors, (const T *)plan.gradient + pair, pitch, rows, depth);
    if (NORM != TY_NORM_1) stage<!TRANSPOSED>(staged.distances, (const T *)of.distances + pair, pitch, rows, depth);
    stage<false>(staged.others, b, of.length, of.length - own.column, depth);
    __syncthreads();
    if (NORM == TY_NORM_2 && weigh(staged))
      add_slopes<BY_WEIGHT>(totals, a, staged, depth, of.p);
    else
      add_slopes<NORM == TY_NORM_1 ? BY_SIGN : NORM == TY_NORM_2 ? BY_RATIO : BY_POWER>(totals, a, staged, depth, of.p);
    __syncthreads();
  }
  EACH_OF_SQUARE(y, x) if (exists(y, x))((T *)plan.result)[place(own.matrix, y, x)] = totals[y][x];
}
