/* Running folds: see ty_scan_plan. Every result is made by a shallow tree of fixed shape, so sums neither drift nor
 * differ between runs. */
#include "cuda/kernels/rows.cu"
#include "cuda/reductions/scan_job.h"

struct folding {
  __device__ T operator()(T a, T b) const { return fold_pair(OPERATION, a, b); }
};

FORMULA T folded(T a, T b) { return folding()(a, b); }
FORMULA T nothing() { return fold_identity(OPERATION); }

#if !COLUMNS

/* ---- What the tiles of a SPLIT row tell each other ---- */

/* Each word of a notice has 32 bits of a total, and a bit for ready. They are written together, so need no fence. */
constexpr int NOTICE_WORDS = sizeof(T) == 8 ? 2 : 1;
constexpr ty_uint64 POSTED = 1ULL << 32;

FORMULA void post(volatile ty_uint64 *notice, T total) {
  union {
    ty_uint32 halves[2];
    T value;
  } both = {};
  both.value = total;
  UNROLLED for (int i = 0; i < NOTICE_WORDS; i++) notice[i] = POSTED | both.halves[i];
}

FORMULA T wait_for(const volatile ty_uint64 *notice) {
  ty_uint64 low, high;
  do {
    low = notice[0];
    high = NOTICE_WORDS == 2 ? notice[1] : POSTED;
  } while (!(low & high & POSTED));
  return from_bytes<T>(high << 32 | (ty_uint32)low);
}

/* Blocks take tiles in the order in which they start, so none waits for one that is not running. */
FORMULA ty_uint32 take_turn(ty_uint64 *turns) {
  __shared__ ty_uint32 turn;
  if (threadIdx.x == 0) turn = (ty_uint32)atomicAdd(turns, 1ULL);
  __syncthreads();
  return turn;
}

/* The fold of all earlier tiles, for one warp to find. The board has a level for tiles, one for groups of GPU_WARP
 * tiles, one for groups of those, and so on. A group's last tile posts its total. */
FORMULA T look_back(ty_uint64 *level, ty_uint32 count, ty_uint32 index, T total) {
  T before = nothing();
  for (bool is_last = true;; level += (ty_int64)count * NOTICE_WORDS, count /= GPU_WARP, index /= GPU_WARP) {
    if (is_last && threadIdx.x == 0) post(level + (ty_int64)index * NOTICE_WORDS, total);
    __syncwarp();
    if (index == 0) return before;
    ty_uint32 place = index % GPU_WARP;
    T earlier =
        threadIdx.x < place ? wait_for(level + (ty_int64)(index - place + threadIdx.x) * NOTICE_WORDS) : nothing();
    earlier = across_lanes<GPU_WARP>(earlier, folding());
    before = folded(earlier, before);
    total = folded(earlier, total);
    is_last = is_last && place == GPU_WARP - 1;
  }
}

FORMULA T before_tile(const gpu_row_scan &job, const piece &own, T total) {
  __shared__ T before;
  if (threadIdx.x < GPU_WARP) {
    T found = look_back(job.boards + own.row * job.board_words, job.rows.tiles.value, own.tile, total);
    if (threadIdx.x == 0) before = found;
  }
  __syncthreads();
  return before;
}

/* ---- Along rows ---- */

/* The identity of an extreme may not fit the source's dtype, so the slots outside a row cannot be trusted to hold it.
 */
FORMULA T term_at(const source_pack (&held)[STEPS], const piece &own, int step, int i) {
  constexpr bool FILLER_FITS = T_IS_FLOAT || OPERATION == TY_FOLD_SUM || OPERATION == TY_FOLD_PRODUCT;
  return FILLER_FITS || has_element(own, step, i) ? held[step][i] : nothing();
}

TEAM_KERNEL(scan_rows, gpu_row_scan, job, STEPS *WIDTH *(sizeof(T) == 8 ? 2 : 1) + 24) {
  piece own = piece_of(job.rows, SPLIT ? take_turn(job.turns) : blockIdx.x);
  source_pack held[STEPS];
  load_piece(held, job.rows, own, nothing());

  T values[STEPS][WIDTH], of_warp = nothing();
  UNROLLED for (int step = 0; step < STEPS; step++) {
    T of_pack = nothing();
    UNROLLED for (int i = 0; i < WIDTH; i++) values[step][i] = of_pack = folded(of_pack, term_at(held, own, step, i));
    prefix<T> packs = scan_lanes<WARP_LANES>(of_pack, nothing(), folding());
    T before = folded(of_warp, packs.before);
    UNROLLED for (int i = 0; i < WIDTH; i++) values[step][i] = folded(before, values[step][i]);
    of_warp = folded(of_warp, packs.total);
  }

  prefix<T> warps = scan_warps(of_warp, nothing(), folding());
  T before = SPLIT ? folded(before_tile(job, own, warps.total), warps.before) : warps.before;
  UNROLLED for (int step = 0; step < STEPS; step++) {
    UNROLLED for (int i = 0; i < WIDTH; i++) values[step][i] = folded(before, values[step][i]);
    store_pack(job.rows, own, step, values[step]);
  }
}

#else

/* ---- Down columns. A thread takes one run of a pack of them. ---- */

struct run {
  ty_int64 element, total; /* where it starts, and where its total goes */
  int length;
  bool is_first;
};

FORMULA run run_of(const gpu_column_scan &job) {
  ty_uint64 unit = (ty_uint64)blockIdx.x * GPU_THREADS + threadIdx.x, outer = unit;
  ty_int64 column = peel(outer, job.packs) * WIDTH, start = peel(outer, job.runs) * job.run_length;
  int length = unit < job.units ? (int)min(job.along - start, (ty_int64)job.run_length) : 0;
  return {(ty_int64)(outer * job.along + start) * job.inner + column, (ty_int64)unit * WIDTH, length, start == 0};
}

/* Folds the run into `totals`, a batch of STEPS at a time. */
template <bool WRITES> FORMULA void fold_run(const gpu_column_scan &job, const run &own, T (&totals)[WIDTH]) {
  const source_format::stored *source = (const source_format::stored *)job.data + own.element;
  RESULT::stored *result = (RESULT::stored *)job.result + own.element;
  _Pragma("unroll 1") for (int next = 0; next < own.length; next += STEPS) {
    source_pack held[STEPS];
    T batch[WIDTH];
    UNROLLED for (int i = 0; i < WIDTH; i++) batch[i] = nothing();
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (next + step < own.length) held[step].load((const char *)(source + (next + step) * job.inner));
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (next + step >= own.length) continue;
      result_pack results;
      UNROLLED for (int i = 0; i < WIDTH; i++) {
        batch[i] = folded(batch[i], held[step][i]);
        results.at[i] = written(RESULT(), folded(totals[i], batch[i]));
      }
      if (WRITES) results.store((char *)(result + (next + step) * job.inner));
    }
    UNROLLED for (int i = 0; i < WIDTH; i++) totals[i] = folded(totals[i], batch[i]);
  }
}

KERNEL(total_runs, gpu_column_scan, job) {
  run own = run_of(job);
  if (own.length == 0) return;
  T totals[WIDTH];
  UNROLLED for (int i = 0; i < WIDTH; i++) totals[i] = nothing();
  fold_run<false>(job, own, totals);
  UNROLLED for (int i = 0; i < WIDTH; i++)((T *)job.totals)[own.total + i] = totals[i];
}

/* By now the totals of the runs have been scanned. */
KERNEL(scan_columns, gpu_column_scan, job) {
  run own = run_of(job);
  if (own.length == 0) return;
  T totals[WIDTH];
  UNROLLED for (int i = 0; i < WIDTH; i++) {
    totals[i] = own.is_first ? nothing() : ((const T *)job.totals)[own.total - job.inner + i];
  }
  fold_run<true>(job, own, totals);
}

/* For whole, single columns. The position moves on to each element that is the extreme so far, as every NaN is. */
KERNEL(scan_extremes, gpu_column_scan, job) {
  run own = run_of(job);
  T extreme = nothing();
  int position = 0;
  _Pragma("unroll 1") for (int next = 0; next < own.length; next += STEPS) {
    ty_int64 first = own.element + next * job.inner;
    T held[STEPS];
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (next + step < own.length)
        held[step] = source_format::read(((const source_format::stored *)job.data)[first + step * job.inner]);
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (next + step >= own.length) continue;
      extreme = folded(extreme, held[step]);
      if (held[step] == extreme || is_nan(held[step])) position = next + step + 1;
      ((RESULT::stored *)job.result)[first + step * job.inner] = written(RESULT(), extreme);
      job.positions[first + step * job.inner] = position;
    }
  }
}

#endif
