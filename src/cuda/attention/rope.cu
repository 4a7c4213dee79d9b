/* rope, and the writes to caches that are joined to it. A warp works on one token of one part. A thread has a slot of
 * two packs in the rows of STEPS heads, which all turn by the same WIDTH angles. */
#include "cuda/attention/rope_job.h"
#include "cuda/kernels/fault.cu"

typedef RESULT::stored stored;
typedef pack<RESULT, WIDTH> elements;

constexpr bool INTERLEAVED = OPERATION;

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
  ty_uint64 row = (ty_uint64)blockIdx.x * (BLOCK_THREADS / GPU_WARP) + threadIdx.x / GPU_WARP,
            warp = peel(row, job.warps);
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

/* -1 also if a later token has the same place, as the last write stays. The whole warp must call it. */
FORMULA ty_int64 place_to_write(const gpu_rope_job &job, ty_int64 row) {
  const ty_rope_plan &plan = job.plan;
  constexpr int AT_ONCE = 16;
  ty_int64 place = ty_place_of_token(&plan, row);
  int rows = plan.batches * plan.tokens, lane = threadIdx.x % GPU_WARP;
  bool comes_again = false;
  _Pragma("unroll 1") for (int first = row + 1; first < rows; first += AT_ONCE * GPU_WARP) {
    ty_int64 later[AT_ONCE];
    UNROLLED for (int i = 0; i < AT_ONCE; i++) later[i] = plan.index[min(first + i * GPU_WARP + lane, rows - 1)];
    UNROLLED for (int i = 0; i < AT_ONCE; i++) comes_again |= later[i] == place + 1 | later[i] == place - plan.places;
  }
  if (place < 0 && plan.blame) report(job.fault, plan.blame, TY_FAULT_POSITION, plan.index[row], plan.places);
  return __any_sync(WHOLE_WARP, comes_again) ? -1 : place;
}

FORMULA void turn(elements (&rows)[STEPS][2], const ty_rope_plan &plan, const share &own, ty_int64 position) {
  UNROLLED for (int i = 0; i < WIDTH; i++) {
    T half_turns = (T)((plan.is_inverse ? -2 : 2) * ty_turn_at(position, own.frequencies[i])), sine, cosine;
    if constexpr (sizeof(T) == sizeof(float))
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

PREPARED_KERNEL(rope, gpu_rope_job, job, find_share, BLOCK_THREADS, 6) {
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
