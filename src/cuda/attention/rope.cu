/* rope, and the writes to caches that are joined to it. The warps of a block do the same share of one part, each for
 * another token. A thread has a slot of two packs in the rows of STEPS heads, which all turn by the same WIDTH angles.
 */
#include "cuda/attention/rope_job.h"
#include "cuda/kernels/fault.cu"

typedef RESULT::stored stored;
typedef pack<RESULT, WIDTH> elements;

constexpr bool INTERLEAVED = OPERATION;
constexpr int BLOCK_TOKENS = BLOCK_THREADS / GPU_WARP;

struct share {
  ty_int64 row, batch, token, head, first_pair;
  ty_int64 columns[2];
  int part;
  bool turns;
  double frequencies[WIDTH];
};

FORMULA share find_share(const gpu_rope_job &job) {
  const ty_rope_plan &plan = job.plan;
  share own = {};
  ty_uint32 block = blockIdx.x, warp = peel(block, job.warps);
  ty_uint64 row = (ty_uint64)block * BLOCK_TOKENS + threadIdx.x / GPU_WARP;
  UNROLLED for (int part = 1; part < TY_ROPE_PARTS; part++) own.part += warp >= job.first_warps[part];
  ty_uint64 batch = row, item = (warp - job.first_warps[own.part]) * GPU_WARP + threadIdx.x % GPU_WARP;
  own.token = peel(batch, job.tokens), own.first_pair = peel(item, job.slots) * WIDTH;
  own.row = row, own.batch = batch, own.head = item * STEPS;
  own.turns = plan.parts[own.part].is_turned && own.first_pair < plan.pairs;
  bool is_apart = !INTERLEAVED && own.first_pair < plan.pairs;
  own.columns[0] = is_apart ? own.first_pair : 2 * own.first_pair;
  own.columns[1] = own.columns[0] + (is_apart ? plan.pairs : WIDTH);
  if (!own.turns || plan.frequencies) return own;
  own.frequencies[0] = exp2(own.first_pair * job.log2_ratio);
  UNROLLED for (int i = 1; i < WIDTH; i++) own.frequencies[i] = own.frequencies[i - 1] * job.ratio;
  return own;
}

/* The end of the tokens that may have the same place as this one. Places mostly ascend, and then the block can tell
 * together that none after its own do. */
FORMULA int end_of_rivals(const ty_rope_plan &plan, int row, ty_int64 element) {
  constexpr int AT_ONCE = 8;
  int rows = plan.batches * plan.tokens, end = min((row / BLOCK_TOKENS + 1) * BLOCK_TOKENS, rows);
  if (rows - end <= GPU_WARP) return rows;
  ty_int64 bound = plan.index[end - 1];
  bool ascend = true;
  _Pragma("unroll 1") for (int first = end + threadIdx.x; first < rows; first += AT_ONCE * BLOCK_THREADS) {
    UNROLLED for (int i = 0; i < AT_ONCE; i++) ascend &= plan.index[min(first + i * BLOCK_THREADS, rows - 1)] > bound;
  }
  return __syncthreads_and(ascend) && element > 0 && element <= bound ? end : rows;
}

/* -1 also if a later token has the same place, as the last write stays. */
FORMULA ty_int64 place_to_write(const gpu_rope_job &job, int row) {
  const ty_rope_plan &plan = job.plan;
  int last = plan.batches * plan.tokens - 1, lane = threadIdx.x % GPU_WARP;
  ty_int64 element = plan.index[row], other = plan.index[min(row + 1 + lane, last)];
  ty_int64 place = ty_place_of(TY_FAULT_POSITION, plan.places, element);
  _Pragma("unroll 1") for (int first = row + 1, end = end_of_rivals(plan, row, element); first < end;) {
    if (__any_sync(WHOLE_WARP, place >= 0 && ty_place_of(TY_FAULT_POSITION, plan.places, other) == place)) return -1;
    if ((first += GPU_WARP) < end) other = plan.index[min(first + lane, last)];
  }
  if (place < 0 && plan.blame) report(job.fault, plan.blame, TY_FAULT_POSITION, element, plan.places);
  return place;
}

FORMULA void turn(elements (&rows)[STEPS][2], const ty_rope_plan &plan, const share &own, ty_int64 position) {
  UNROLLED for (int i = 0; i < WIDTH; i++) {
    T half_turns = (T)((plan.is_inverse ? -2 : 2) * ty_turn_at(position, own.frequencies[i])), sine, cosine;
    if constexpr (is_half<RESULT>)
      __sincosf(half_turns * (T)(TY_WHOLE_TURN / 2), (float *)&sine, (float *)&cosine);
    else if constexpr (sizeof(T) == sizeof(float))
      sincospif(half_turns, (float *)&sine, (float *)&cosine);
    else
      sincospi(half_turns, (double *)&sine, (double *)&cosine);
    int first = INTERLEAVED ? 2 * i : i, second = INTERLEAVED ? first + 1 : i + WIDTH;
    UNROLLED for (int step = 0; step < STEPS; step++) {
      stored &a = rows[step][first / WIDTH].at[first % WIDTH], &b = rows[step][second / WIDTH].at[second % WIDTH];
      T x = RESULT::read(a), y = RESULT::read(b);
      a = written(RESULT(), x * cosine - y * sine), b = written(RESULT(), y * cosine + x * sine);
    }
  }
}

PREPARED_KERNEL(rope, gpu_rope_job, job, find_share, BLOCK_THREADS, sizeof(T) == sizeof(float) ? 8 : 4) {
  const ty_rope_plan &plan = job.plan;
  share &own = prepared;
  const ty_rope_part &part = plan.parts[own.part];
  if (own.batch >= plan.batches) return;
  auto exists = [&](int step, int side) { return own.head + step < part.heads && own.columns[side] < plan.head_dim; };
  const stored *from = (const stored *)part.from.data + ty_row_start(&part.from, own.batch, own.head, own.token);
  elements rows[STEPS][2] = {};
  UNROLLED for (int i = 0; i < 2 * STEPS; i++) {
    if (exists(i / 2, i % 2))
      rows[i / 2][i % 2].load((const char *)in_global(from + i / 2 * part.from.head_step + own.columns[i % 2]));
  }
  ty_int64 position = ((const ty_int64 *)plan.positions.data)[ty_row_start(&plan.positions, own.batch, 0, own.token)];
  UNROLLED for (int i = 0; i < WIDTH; i++) {
    if (!own.turns || !plan.frequencies) continue;
    own.frequencies[i] = job.has_float32_frequencies ? ((const float *)plan.frequencies)[own.first_pair + i]
                                                     : ((const double *)plan.frequencies)[own.first_pair + i];
  }
  ty_int64 place = part.is_indexed ? place_to_write(job, own.row) : own.token;
  if (place < 0) return;
  if (own.turns) turn(rows, plan, own, position);
  stored *to = (stored *)part.to.data + ty_row_start(&part.to, own.batch, own.head, place);
  UNROLLED for (int i = 0; i < 2 * STEPS; i++) {
    if (exists(i / 2, i % 2)) rows[i / 2][i % 2].store((char *)(to + i / 2 * part.to.head_step + own.columns[i % 2]));
  }
}
