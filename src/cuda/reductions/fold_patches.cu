/* Folding a chain whose inputs are all broadcast, such as a function of each pair of points. Arithmetic is the limit
 * then, so a thread keeps a patch of totals, and uses what it loads for all of them.
 *
 * The walk's axis 0 is folded, by LANES threads for each patch. The strides of its operand 0 count outputs. */
#include "cuda/reductions/deliver.cu"
#include "cuda/reductions/term.cu"

constexpr int UNITS = GPU_THREADS / LANES, ROWS = before::PATCH_ROWS, PLANES = before::PATCH_PLANES;

FORMULA void fold_patch(partial (&totals)[PLANES][ROWS], const job_type &job, const before::place &corner,
                        int position) {
  UNROLLED for (int plane = 0; plane < PLANES; plane++) {
    UNROLLED for (int row = 0; row < ROWS; row++) {
      before::inputs<WIDTH> given;
      pack<source_format, WIDTH> made;
      before::load_in_patch(given, job.before, corner, row, plane);
      before::pass_on(made, before::compute(job.before, given));
      partial &total = totals[plane][row];
      UNROLLED for (int i = 0; i < WIDTH; i++) total = followed_by(total, {term().of(made[i]), position + i});
    }
  }
}

/* The lanes meet here. Other threads then take their totals, so that neighbouring threads store neighbouring ones. */
struct exchange {
  static constexpr int PITCH = GPU_THREADS + GPU_THREADS / GPU_WARP + 1;
  T values[PLANES * ROWS][PITCH];
  position_type positions[POSITIONS ? PLANES * ROWS : 1][PITCH];
  ty_int64 first_outputs[UNITS];
  unsigned char skipped[UNITS][2];
};

FORMULA int slot_of(int thread) { return thread + thread / GPU_WARP; }

FORMULA void deliver_patches(const job_type &job, const exchange &shared, ty_int64 start) {
  _Pragma("unroll 1") for (unsigned item = threadIdx.x; item < UNITS * ROWS * PLANES; item += GPU_THREADS) {
    int row = item % ROWS, unit = item / ROWS % UNITS, plane = item / (ROWS * UNITS), at = plane * ROWS + row;
    if (row < shared.skipped[unit][0] || plane < shared.skipped[unit][1]) continue;
    partial total[] = {nothing_folded()};
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
      int slot = slot_of(unit * LANES) + lane;
      total[0] = merged(total[0], {shared.values[at][slot], POSITIONS ? shared.positions[at][slot] : NO_POSITION});
    }
    ty_int64 within = row * job.before.axes[1].strides[0] + plane * job.before.axes[2].strides[0];
    deliver(job, shared.first_outputs[unit] + within, start, total);
  }
}

KERNEL(fold_patches, job_type, job) {
  ty_uint32 run = blockIdx.x, unit = threadIdx.x / LANES, lane = threadIdx.x % LANES;
  before::index_type number = (before::index_type)peel(run, job.blocks_per_run) * UNITS + unit;
  bool exists = number < (before::index_type)job.before.count;
  before::patch own = before::patch_at(job.before, exists ? number : 0);
  ty_int64 start = (ty_int64)run * job.run_length, first_output = run * job.outputs;
  int length = (int)min(job.length - start, (ty_int64)job.run_length);

  partial totals[PLANES][ROWS];
  UNROLLED for (int i = 0; i < PLANES * ROWS; i++) totals[i / ROWS][i % ROWS] = nothing_folded();
  _Pragma("unroll 1") for (int position = lane * WIDTH; position < length; position += LANES * WIDTH) {
    own.corner.at[0] = start + position;
    fold_patch(totals, job, own.corner, position);
  }

  __shared__ exchange shared;
  UNROLLED for (int i = 0; i < PLANES * ROWS; i++) {
    shared.values[i][slot_of(threadIdx.x)] = totals[i / ROWS][i % ROWS].value;
    if (POSITIONS) shared.positions[i][slot_of(threadIdx.x)] = totals[i / ROWS][i % ROWS].position;
  }
  UNROLLED for (int axis = 1; axis < before::WALK_AXES; axis++) {
    first_output += own.corner.at[axis] * job.before.axes[axis].strides[0];
  }
  if (lane == 0) {
    shared.first_outputs[unit] = first_output;
    shared.skipped[unit][0] = exists ? own.skipped[0] : ROWS;
    shared.skipped[unit][1] = own.skipped[1];
  }
  __syncthreads();
  deliver_patches(job, shared, start);
}
