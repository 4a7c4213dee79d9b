/* A few rows times up to three large weights, which memory bounds. A block takes a range of strips. TILE warps share a
 * strip, and each has a ring of STEPS slots that it keeps filled with stages.
 *
 * The blocks of the next product start as these end, and fill their rings before they wait, so memory stays busy. They
 * fill the card: with one block for each multiprocessor, some would get two and others none. */
#include "cuda/products/normed_row.cu"
#include "cuda/products/stages.cu"

typedef fused<gpu_projections_job> projections;

#define X(operand, name, format, access) access,
constexpr int FORMATS[] = {INPUTS(X)}, PARTS = sizeof FORMATS / sizeof(int);
#undef X
constexpr int FIRST_FORMAT = FORMATS[0], SECOND_FORMAT = FORMATS[1 % PARTS], THIRD_FORMAT = FORMATS[2 % PARTS];

/* A *unit* is a strip, or the two whose results a chain takes together. Those of a *round* are delivered at once. */
constexpr int UNIT = AFTER ? PARTS : 1, CREWS = BLOCK_WARPS / TILE, UNIT_OUTPUTS = TILE_ROWS * TY_STRIP_ROWS;
constexpr int ROUND = TILE_ROWS == 1 ? BLOCK / TY_STRIP_ROWS : 2 * CREWS;

FORMULA int format_of(int part) { return part == 0 ? FIRST_FORMAT : part == 1 ? SECOND_FORMAT : THIRD_FORMAT; }
FORMULA int own_warp() { return threadIdx.x / GPU_WARP; }

/* Calls the function for the part's kind of stage. NVRTC has no generic lambdas. */
#define WITH_STAGE_OF(part, function, ...)                                                                             \
  (SECOND_FORMAT != FIRST_FORMAT && part == 1  ? function<stage_of<SECOND_FORMAT>::type>(__VA_ARGS__)                  \
   : THIRD_FORMAT != FIRST_FORMAT && part == 2 ? function<stage_of<THIRD_FORMAT>::type>(__VA_ARGS__)                   \
                                               : function<stage_of<FIRST_FORMAT>::type>(__VA_ARGS__))

struct strip_place {
  int part, strip;
};

FORMULA strip_place locate(const projections &job, unsigned item) {
  if (AFTER) return {(int)(item % PARTS), (int)(item / PARTS)};
  int part = (PARTS > 1 && item >= job.parts[1].first_strip) + (PARTS > 2 && item >= job.parts[2].first_strip);
  return {part, (int)item - job.parts[part].first_strip};
}

/* ---- Shared memory ---- */

/* The slots follow this, and then the rows of x. */
struct partial_sums {
  float at[ROUND][TILE][TILE_ROWS][TY_STRIP_ROWS];
};

FORMULA partial_sums &shared_sums() { return in_shared_memory<partial_sums>(); }

FORMULA char *slot_at(const projections &job, int warp, int slot) {
  return (char *)(&shared_sums() + 1) + (warp * STEPS + slot) * (job.slot_bytes & -CHUNK);
}

/* ---- Requesting weights ---- */

/* The next stage that a warp will ask for. */
struct reader {
  int begin, end; /* the block's strips */
  int item, stage;

  template <class Stage> __device__ void request_stage(const projections &job, strip_place at, int slot) {
    Stage::request(slot_at(job, own_warp(), slot), job.parts[at.part], at.strip, stage, job.k);
    stage += TILE;
    if (stage * Stage::COLUMN_COUNT >= job.k) item += CREWS, stage = own_warp() % TILE;
  }

  __device__ void request(const projections &job, int slot) {
    strip_place at = locate(job, item);
    if (item < end) WITH_STAGE_OF(at.part, request_stage, job, at, slot);
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  __device__ void fill_ring(const projections &job) {
    _Pragma("unroll 1") for (int slot = 0; slot < STEPS; slot++) request(job, slot);
  }
};

FORMULA reader start_reading(const projections &job) {
  int block = blockIdx.x, first = block * job.units_each + min(block, job.units_left);
  reader made = {first * UNIT, (first + job.units_each + (block < job.units_left)) * UNIT};
  made.item = made.begin + own_warp() / TILE, made.stage = own_warp() % TILE;
  prefetch_norm(job.norm);
  if (STEADY) made.fill_ring(job);
  return made;
}

/* ---- The rows of x ---- */

FORMULA void hold_rows(const projections &job, const stored *x, stored *held) {
  int padded = job.k + TY_WIDEST_BLOCK - 1 & -TY_WIDEST_BLOCK, readers = TILE_ROWS == 1 ? BLOCK : GPU_WARP;
  for (int row = threadIdx.x / readers; row < job.m; row += BLOCK / readers) {
    for (int column = threadIdx.x % readers * 8; column < padded; column += readers * 8)
      copy_to_shared(held + row * job.held_step + column, x + row * job.x_step + column, column < job.k);
  }
  await_copies();
  __syncthreads();
}

FORMULA const stored *row_of_x(const projections &job, int row) {
  if (WIDE) return in_global((const stored *)job.x) + row * job.x_step;
  return (const stored *)slot_at(job, BLOCK_WARPS, 0) + (TILE_ROWS == 1 ? 0 : row * job.held_step);
}

FORMULA own_rows gather_rows(const projections &job) {
  const stored *x = in_global((const stored *)job.x);
  stored *held = (stored *)slot_at(job, BLOCK_WARPS, 0);
  if constexpr (NORMALIZES)
    normalize(job.norm, x, load_norm(job.norm, x), held);
  else if constexpr (!WIDE)
    hold_rows(job, x, held);
  own_rows rows = {{}, job.k};
  UNROLLED for (int i = 0; i < EIGHTS; i++) rows.starts[i] = row_of_x(job, min(8 * i + own_pair(), job.m - 1));
  return rows;
}

/* ---- Multiplying ---- */

FORMULA void store_sums(own_sums &sums, float (&to)[TILE_ROWS][TY_STRIP_ROWS]) {
  if constexpr (TILE_ROWS == 1) {
    float2 pair = {across_lanes<4>(sums[0][0], adding()), across_lanes<4>(sums[0][2], adding())};
    if (own_quarter() == 0) *(float2 *)&to[0][2 * own_pair()] = pair;
  } else {
    UNROLLED for (int i = 0; i < 2 * EIGHTS; i++) {
      *(float2 *)&to[i / 2 * 8 + 2 * own_quarter() + i % 2][2 * own_pair()] = {sums[i / 2][i % 2],
                                                                               sums[i / 2][2 + i % 2]};
    }
  }
}

template <class Stage>
FORMULA void multiply_strip(const projections &job, const own_rows &rows, reader &ahead, int &slot, own_sums &sums) {
  _Pragma("unroll 1") for (int number = own_warp() % TILE; number * Stage::COLUMN_COUNT < job.k; number += TILE) {
    Stage stage;
    stage.load(rows, number);
    asm volatile("cp.async.wait_group %0;" ::"n"(STEPS - 1) : "memory");
    __syncwarp();
    stage.multiply(slot_at(job, own_warp(), slot), sums);
    __syncwarp();
    ahead.request(job, slot);
    slot = slot + 1 == STEPS ? 0 : slot + 1;
  }
}

/* ---- Delivering ---- */

/* One of a round's outputs. What is added to it is loaded early, so that no round ends by waiting for memory. */
struct output {
  bool exists;
  int part;
  ty_uint32 index; /* in the result */
  stored biases[UNIT];
#if AFTER
  after::inputs<1> of_chain;
#endif
};

FORMULA output find_output(const projections &job, int first, int end, unsigned number) {
  int item = first + number / UNIT_OUTPUTS * UNIT, row = number % UNIT_OUTPUTS / TY_STRIP_ROWS;
  strip_place at = locate(job, item);
  int column = at.strip * TY_STRIP_ROWS + number % TY_STRIP_ROWS, n = job.parts[at.part].n;
  output found = {item < end && row < job.m && column < n, at.part, (ty_uint32)(row * n + column)};
  if (!found.exists) return found;
  UNROLLED for (int i = 0; i < UNIT; i++) {
    if (job.parts[at.part + i].bias) found.biases[i] = ((const stored *)job.parts[at.part + i].bias)[column];
  }
#if AFTER
  after::load(found.of_chain, job.after, found.index);
#endif
  return found;
}

/* The sums of codes overflow before those of the weights would, and make NaN of an infinite x. */
FORMULA T multiply_plainly(const projections &job, int part, ty_uint32 index) {
  const gpu_projection &own = job.parts[part];
  int format = format_of(part), column = index % own.n;
  const stored *x = row_of_x(job, index / own.n);
  T sum = 0;
  _Pragma("unroll 1") for (int i = 0; i < job.k; i++) {
    T weight =
        value_in_strip(format, own.weights + column / TY_STRIP_ROWS * own.strip_bytes, column % TY_STRIP_ROWS, i);
    sum = fma(weight, RESULT::read(x[i]), sum);
  }
  return sum;
}

FORMULA void deliver(const projections &job, output &own, unsigned number) {
  T values[UNIT] = {};
  UNROLLED for (int i = 0; i < UNIT; i++) {
    UNROLLED for (int warp = 0; warp < TILE; warp++) {
      values[i] += (&shared_sums().at[number / UNIT_OUTPUTS * UNIT + i][warp][0][0])[number % UNIT_OUTPUTS];
    }
    if (format_of(own.part + i) != GPU_DENSE && __builtin_expect(!(fabsf(values[i]) < INFINITY), false))
      values[i] = multiply_plainly(job, own.part + i, own.index);
    values[i] += RESULT::read(own.biases[i]);
  }
#if AFTER
  if (UNIT > 1) after::pass_second(own.of_chain, values[UNIT - 1]);
  after::finish(own.of_chain, job.after, own.index, values[0]);
#else
  ((stored *)job.parts[own.part].result)[own.index] = written(RESULT(), values[0]);
#endif
}

PREPARED_KERNEL(project_rows, projections, job, start_reading, BLOCK, 2) {
  reader &ahead = prepared;
  if (!STEADY) ahead.fill_ring(job);
  output own = find_output(job, ahead.begin, min(ahead.begin + ROUND, ahead.end), threadIdx.x);
  own_rows rows = gather_rows(job);
  int slot = 0;
  _Pragma("unroll 1") for (int first = ahead.begin;;) {
    int end = min(first + ROUND, ahead.end);
    _Pragma("unroll 1") for (int item = first + own_warp() / TILE; item < end; item += CREWS) {
      own_sums sums = {};
      WITH_STAGE_OF(locate(job, item).part, multiply_strip, job, rows, ahead, slot, sums);
      store_sums(sums, shared_sums().at[item - first][own_warp() % TILE]);
    }
    __syncthreads();
    _Pragma("unroll 1") for (int number = threadIdx.x;;) {
      if (own.exists) deliver(job, own, number);
      if (TILE_ROWS == 1 || (number += BLOCK) >= ROUND / UNIT * UNIT_OUTPUTS) break;
      own = find_output(job, first, end, number);
    }
    if ((first = end) == ahead.end) return;
    own = find_output(job, first, min(first + ROUND, ahead.end), threadIdx.x);
    __syncthreads();
  }
}
