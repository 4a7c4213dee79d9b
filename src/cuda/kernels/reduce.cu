/* Folding an axis away. In rows, a pack lies along that axis and feeds one output; in COLUMNS it lies across it and
 * feeds WIDTH outputs. A thread folds a batch of STEPS packs by itself before adding it to its total, and the host
 * keeps runs short, so no chain of roundings grows long. */

#define X(operand, name, format, access) typedef format source_format;
INPUTS(X)
#undef X

constexpr int UNITS = GPU_THREADS / LANES, OUTPUTS = COLUMNS ? WIDTH : 1, SIZE = sizeof(source_format::stored);

/* One thread's part of the work. */
struct share {
  const char *data; /* where the run starts */
  int length, lane;
  ty_int64 start, output;
};

FORMULA share share_of(const gpu_reduction &job) {
  ty_uint32 run = SPLIT ? blockIdx.x : 0, block = SPLIT ? peel(run, job.blocks_per_run) : blockIdx.x;
  ty_uint64 unit = (ty_uint64)block * UNITS + (COLUMNS ? threadIdx.x % UNITS : threadIdx.x / LANES);
  ty_uint64 outer = AXES > 1 ? unit : 0, inner = (AXES > 1 ? peel(outer, job.inner_units) : unit) * OUTPUTS;
  ty_int64 start = (ty_int64)run * job.run_length;
  int length = SPLIT ? (int)min(job.length - start, (ty_int64)job.run_length) : (int)job.length;
  return {job.data + outer * job.outer_stride + inner * job.inner_stride + start * job.along_stride,
          unit < job.units ? length : 0, (int)(COLUMNS ? threadIdx.x / UNITS : threadIdx.x % LANES), start,
          (ty_int64)(run * job.outputs + outer * job.outer_step + inner * job.inner_step)};
}

/* Folds the thread's part of `count` packs of N, the first of which is at position `first` of the run. */
template <int N, int BATCH>
FORMULA void fold_packs(partial (&totals)[OUTPUTS], const gpu_reduction &job, const share &own, int first, int count) {
  constexpr int ADVANCE = COLUMNS ? 1 : N;
  ty_int64 stride = !COLUMNS && WIDTH > 1 ? SIZE : job.along_stride, leap = LANES * ADVANCE * stride;
  const char *address = own.data + (first + own.lane * ADVANCE) * stride;
  _Pragma("unroll 1") for (int next = own.lane; next < count; next += BATCH * LANES, address += BATCH * leap) {
    pack<source_format, N> held[BATCH];
    UNROLLED for (int step = 0; step < BATCH; step++) {
      if (next + step * LANES < count) held[step].load(address + step * leap);
    }
    partial batch[OUTPUTS];
    UNROLLED for (int i = 0; i < OUTPUTS; i++) batch[i] = nothing_folded();
    UNROLLED for (int step = 0; step < BATCH; step++) {
      if (next + step * LANES >= count) continue;
      position_type position = GIVEN_POSITIONS ? job.given_positions[(address + step * leap - job.data) / SIZE]
                                               : first + (next + step * LANES) * ADVANCE;
      UNROLLED for (int i = 0; i < N; i++) {
        batch[i % OUTPUTS] = followed_by(batch[i % OUTPUTS], {held[step][i], position + i / OUTPUTS});
      }
    }
    UNROLLED for (int i = 0; i < OUTPUTS; i++) totals[i] = followed_by(totals[i], batch[i]);
  }
}

/* A row may start and end anywhere, so single elements come before and after its aligned packs. */
FORMULA void fold_run(partial (&totals)[OUTPUTS], const gpu_reduction &job, const share &own) {
  if constexpr (RAGGED) {
    int head = min((int)(-(ty_uint64)own.data / SIZE % WIDTH), own.length), packs = (own.length - head) / WIDTH;
    fold_packs<1, 1>(totals, job, own, 0, head);
    fold_packs<WIDTH, STEPS>(totals, job, own, head, packs);
    fold_packs<1, 1>(totals, job, own, head + packs * WIDTH, (own.length - head) % WIDTH);
  } else {
    fold_packs<WIDTH, STEPS>(totals, job, own, 0, COLUMNS ? own.length : (unsigned)own.length / WIDTH);
  }
}

FORMULA void deliver(const gpu_reduction &job, const share &own, partial total, ty_int64 output) {
  if (job.divisor != 0) total.value = (T)(total.value / job.divisor);
  if (job.values) ((RESULT::stored *)job.values)[output] = written(RESULT(), total.value);
  if (GIVEN_POSITIONS)
    job.positions[output] = total.position;
  else if (POSITIONS)
    job.positions[output] = own.start + (total.position == NO_POSITION ? 0 : total.position) + 1;
}

KERNEL(reduce, gpu_reduction, job) {
  share own = share_of(job);
  partial totals[OUTPUTS];
  UNROLLED for (int i = 0; i < OUTPUTS; i++) totals[i] = nothing_folded();
  fold_run(totals, job, own);
  merge_threads<COLUMNS ? UNITS : 1, COLUMNS ? GPU_THREADS : LANES>(totals);
  if (own.lane != 0 || own.length == 0) return;
  UNROLLED for (int i = 0; i < OUTPUTS; i++) deliver(job, own, totals[i], own.output + i * job.inner_step);
}
