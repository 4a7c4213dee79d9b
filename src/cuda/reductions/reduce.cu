/* Folding an axis away. In rows, a pack lies along that axis and feeds one output; in COLUMNS it lies across it and
 * feeds WIDTH outputs. A thread folds a batch of STEPS packs by itself before adding it to its total, and the host
 * keeps runs short, so no chain of roundings grows long. */
#include "cuda/reductions/deliver.cu"
#include "cuda/reductions/term.cu"

constexpr int UNITS = GPU_THREADS / LANES, OUTPUTS = COLUMNS ? WIDTH : 1, SIZE = sizeof(source_format::stored);

/* One thread's part of the work. */
struct share {
  const char *data; /* where the run starts */
  int length, lane;
  ty_int64 start, output;
  term terms[OUTPUTS];
};

FORMULA share share_of(const job_type &job) {
  ty_uint32 run = SPLIT ? blockIdx.x : 0, block = SPLIT ? peel(run, job.blocks_per_run) : blockIdx.x;
  ty_uint64 unit = (ty_uint64)block * UNITS + (COLUMNS ? threadIdx.x % UNITS : threadIdx.x / LANES);
  ty_uint64 outer = AXES > 1 ? unit : 0, inner = (AXES > 1 ? peel(outer, job.inner_units) : unit) * OUTPUTS;
  ty_int64 start = (ty_int64)run * job.run_length;
  int length = SPLIT ? (int)min(job.length - start, (ty_int64)job.run_length) : (int)job.length;
  share own = {job.data + outer * job.outer_stride + inner * job.inner_stride + start * job.along_stride,
               unit < job.units ? length : 0, (int)(COLUMNS ? threadIdx.x / UNITS : threadIdx.x % LANES), start,
               (ty_int64)(run * job.outputs + outer * job.outer_step + inner * job.inner_step)};
  UNROLLED for (int i = 0; i < OUTPUTS; i++) {
    if (unit < job.units) own.terms[i].load(job, outer, inner + i);
  }
  return own;
}

#if BEFORE

/* How many steps of a batch are taken at a time: fewer where the chain has much to load or to compute, which spares
 * registers and the compiler's time. */
template <int N> constexpr __device__ int group_size(int steps) {
  constexpr int MOST_BYTES = 256, MOST_LINKS = 160;
  while (steps > 1 && (steps * sizeof(before::inputs<N>) > MOST_BYTES || steps * N * before::CHAIN_LENGTH > MOST_LINKS))
    steps /= 2;
  return steps;
}

/* There is no data, so an address counts bytes from the start of the chain's array. */
template <int N, int GROUP>
FORMULA void get_packs(pack<source_format, N> (&held)[GROUP], const job_type &job, const char *address, ty_int64 leap,
                       int next, int count) {
  before::index_type start = (ty_uint64)address / SIZE, apart = (ty_uint64)leap / SIZE;
  before::inputs<N> given[GROUP];
  UNROLLED for (int step = 0; step < GROUP; step++) {
    if (next + step * LANES < count) before::load(given[step], job.before, start + step * apart);
  }
  UNROLLED for (int step = 0; step < GROUP; step++) {
    if (next + step * LANES < count) before::supply(held[step], given[step], job.before, start + step * apart);
  }
}

#else

template <int N> constexpr __device__ int group_size(int steps) { return steps; }

template <int N, int GROUP>
FORMULA void get_packs(pack<source_format, N> (&held)[GROUP], const job_type &, const char *address, ty_int64 leap,
                       int next, int count) {
  UNROLLED for (int step = 0; step < GROUP; step++) {
    if (next + step * LANES < count) held[step].load(address + step * leap);
  }
}

#endif

/* The first pass of a SPREAD has a term. A later one reads the sums of the squares, which the sums follow. */
FORMULA partial partial_of(const job_type &job, T term, position_type position, const char *address) {
#ifndef TERM
  if (SPREAD) return {term, position, *(const T *)(address + job.length * job.along_stride)};
#endif
  return PAIRS ? pair_of(term) : partial{term, position};
}

/* Folds those of GROUP packs that exist, from number `next` on, which is at `address`. */
template <int N, int GROUP>
FORMULA void fold_group(partial (&batch)[OUTPUTS], const job_type &job, const share &own, const char *address,
                        ty_int64 leap, int first, int next, int count) {
  pack<source_format, N> held[GROUP];
  get_packs(held, job, address, leap, next, count);
  UNROLLED for (int step = 0; step < GROUP; step++) {
    if (next + step * LANES >= count) continue;
    position_type position = GIVEN_POSITIONS ? job.given_positions[(address + step * leap - job.data) / SIZE]
                                             : first + (next + step * LANES) * (COLUMNS ? 1 : N);
    UNROLLED for (int i = 0; i < N; i++) {
      T term = own.terms[i % OUTPUTS].of(held[step][i]);
      partial added = partial_of(job, term, position + i / OUTPUTS, address + step * leap + i * SIZE);
      batch[i % OUTPUTS] = followed_by(batch[i % OUTPUTS], added);
    }
  }
}

/* Folds the thread's part of `count` packs of N, the first of which is at position `first` of the run. */
template <int N, int BATCH>
FORMULA void fold_packs(partial (&totals)[OUTPUTS], const job_type &job, const share &own, int first, int count) {
  constexpr int ADVANCE = COLUMNS ? 1 : N, GROUP = group_size<N>(BATCH);
  ty_int64 stride = !COLUMNS && WIDTH > 1 ? SIZE : job.along_stride, leap = LANES * ADVANCE * stride;
  const char *address = own.data + (first + own.lane * ADVANCE) * stride;
  _Pragma("unroll 1") for (int next = own.lane; next < count; next += BATCH * LANES, address += BATCH * leap) {
    partial batch[OUTPUTS];
    UNROLLED for (int i = 0; i < OUTPUTS; i++) batch[i] = nothing_folded();
    if constexpr (GROUP == BATCH) {
      fold_group<N, BATCH>(batch, job, own, address, leap, first, next, count);
    } else {
      _Pragma("unroll 1") for (int step = 0; step < BATCH; step += GROUP) {
        fold_group<N, GROUP>(batch, job, own, address + step * leap, leap, first, next + step * LANES, count);
      }
    }
    UNROLLED for (int i = 0; i < OUTPUTS; i++) totals[i] = followed_by(totals[i], batch[i]);
  }
}

/* A row may start and end anywhere, so single elements come before and after its aligned packs. */
FORMULA void fold_run(partial (&totals)[OUTPUTS], const job_type &job, const share &own) {
  if constexpr (RAGGED) {
    int head = min((int)(-(ty_uint64)own.data / SIZE % WIDTH), own.length), packs = (own.length - head) / WIDTH;
    fold_packs<1, 1>(totals, job, own, 0, head);
    fold_packs<WIDTH, STEPS>(totals, job, own, head, packs);
    fold_packs<1, 1>(totals, job, own, head + packs * WIDTH, (own.length - head) % WIDTH);
  } else {
    fold_packs<WIDTH, STEPS>(totals, job, own, 0, COLUMNS ? own.length : (unsigned)own.length / WIDTH);
  }
}

KERNEL(reduce, job_type, job) {
  share own = share_of(job);
  partial totals[OUTPUTS];
  UNROLLED for (int i = 0; i < OUTPUTS; i++) totals[i] = nothing_folded();
  fold_run(totals, job, own);
  merge_threads<COLUMNS ? UNITS : 1, COLUMNS ? GPU_THREADS : LANES>(totals);
  if (own.lane == 0 && own.length != 0) deliver(job, own.output, own.start, totals);
}
