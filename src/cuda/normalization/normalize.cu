/* Scaling rows by their own statistics, by the rule OPERATION: see ty_normalize_plan. A row that fits a team is read
 * once. A SPLIT one takes three launches: its tiles are measured, their moments merged, and the tiles scaled. */
#include "cuda/kernels/rows.cu"
#include "cuda/normalization/extreme_row.cu"
#include "cuda/normalization/normalize_job.h"
#include "cuda/normalization/rules.cu"

typedef fused<gpu_normalization> normalization;

constexpr int REGISTERS = STEPS * ((WIDTH * SIZE + 3) / 4 + CHAIN_REGISTERS) + (SIZE == 8                ? 56
                                                                                : RAGGED && !EXPONENTIAL ? 36
                                                                                                         : 20);

/* Of the elements' distances from a center: their largest, the stored number nearest to their mean, or 0. */
struct moments {
  T center, sum, squares, count; /* `sum` is of the exponentials, if the rule has them */
};

template <class Pack> FORMULA T element_of(const Pack &held, int i) { return held[i]; }

/* One instruction, where the compiler would take two. */
FORMULA T element_of(const pack<bfloat16_format, 8> &held, int i) {
  ty_uint32 pairs[] = {held.whole.x, held.whole.y, held.whole.z, held.whole.w};
  return float_from_bits(i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16);
}

/* Makes the compiler convert half types anew for each pass, as keeping the floats would take twice the registers. */
FORMULA void keep_packed(source_pack (&held)[STEPS]) {
  if constexpr (is_half<RESULT> && WIDTH > 1) {
    UNROLLED for (int step = 0; step < STEPS; step++) {
      ty_uint32 *words = (ty_uint32 *)&held[step];
      UNROLLED for (int i = 0; i < WIDTH / 2; i++) asm volatile("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(words[i]));
    }
  }
}

template <class Merge, class Term> FORMULA T fold_piece(T start, Merge merge, Term term) {
  UNROLLED for (int step = 0; step < STEPS; step++) {
    T of_pack = term(step, 0);
    UNROLLED for (int i = 1; i < WIDTH; i++) of_pack = merge(of_pack, term(step, i));
    start = merge(start, of_pack);
  }
  return start;
}

FORMULA moments measure(source_pack (&held)[STEPS], const piece &own) {
  moments found = {0, 0, 0, (T)max(own.end - own.first, 0)};
  auto element = [&](int step, int i) { return element_of(held[step], i); };
  auto distance = [&](int step, int i) { return element(step, i) - found.center; };
  auto square = [&](int step, int i) { return distance(step, i) * distance(step, i); };
  auto power = [&](int step, int i) { return exponential<0>(distance(step, i)); };

  keep_packed(held);
  if (EXPONENTIAL) found.center = across_team(fold_piece(LOWEST_CENTER, maximum(), element), maximum());
  if (CENTERED) {
    source_pack mean = pack_of(across_team(fold_piece(0, adding(), element), adding()) / fmax(found.count, (T)1));
    found.center = mean[0];
    fill_outside(held, own, mean);
  }
  keep_packed(held);
  if (EXPONENTIAL) found.sum = fold_piece(0, adding(), power);
  if (CENTERED) found.sum = fold_piece(0, adding(), distance);
  if (!EXPONENTIAL) found.squares = across_team(fold_piece(0, adding(), square), adding());
  if (EXPONENTIAL || CENTERED) found.sum = across_team(found.sum, adding());
  keep_packed(held);
  return found;
}

/* ---- Scaling ---- */

/* A pack that starts `skipped` bytes into two neighbouring words. */
template <class Word> FORMULA Word straddling(Word low, Word high, int skipped) {
  ty_uint32 parts[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  UNROLLED for (int i = 0; i < 6; i++) parts[i] = skipped & 8 ? parts[i + 2] : parts[i];
  UNROLLED for (int i = 0; i < 5; i++) parts[i] = skipped & 4 ? parts[i + 1] : parts[i];
  UNROLLED for (int i = 0; SIZE == 2 && i < 4; i++) parts[i] = __funnelshift_r(parts[i], parts[i + 1], 8 * skipped);
  return {parts[0], parts[1], parts[2], parts[3]};
}

/* The weights or biases of a pack. They are aligned with the start of the row, which a RAGGED row's packs are not. */
template <class Pack> FORMULA Pack parameters_at(const char *row, const gpu_rows &rows, const piece &own, int step) {
  int lag = RAGGED ? own.column & (WIDTH - 1) : 0;
  ty_int64 column = own.column - lag + slot_at(step);
  Pack low = {}, high = {};
  if (!RAGGED || column >= 0) low.load(row + column * SIZE);
  if constexpr (RAGGED) {
    if (column + WIDTH < rows.length) high.load(row + (column + WIDTH) * SIZE);
    low.whole = straddling(low.whole, high.whole, lag * SIZE);
  }
  return low;
}

/* What is the same for all of a row. */
struct scaling {
  T center, shift, factor;
};

FORMULA scaling scaling_for(moments row, T epsilon) {
  if (EXPONENTIAL) return {row.center, log(row.sum), (T)1 / (1 << SOFTMAX_LIFT) / row.sum};
  T shift = CENTERED ? row.sum / row.count : 0;
  return {row.center, shift, rsqrt(larger(row.squares / row.count - shift * shift, 0) + epsilon)};
}

FORMULA T scaled(T x, scaling by) {
  if (OPERATION == SOFTMAX) return exponential<SOFTMAX_LIFT>(x - by.center) * by.factor;
  return OPERATION == LOG_SOFTMAX ? x - by.center - by.shift : (x - by.center - by.shift) * by.factor;
}

FORMULA void scale_piece(const normalization &job, const piece &own, source_pack (&held)[STEPS], scaling by) {
  outgoing<WIDTH> out[STEPS];
  UNROLLED for (int step = 0; AFTER && step < STEPS; step++) {
    if (has_pack(own, step)) out[step].load(job, own.element + slot_at(step));
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    if (!has_pack(own, step)) return;
    T values[WIDTH];
    UNROLLED for (int i = 0; i < WIDTH; i++) values[i] = scaled(element_of(held[step], i), by);
    if (!EXPONENTIAL && job.weight) {
      source_pack weights = parameters_at<source_pack>(job.weight, job.rows, own, step);
      UNROLLED for (int i = 0; i < WIDTH; i++) values[i] *= element_of(weights, i);
    }
    if (!EXPONENTIAL && job.bias) {
      source_pack biases = parameters_at<source_pack>(job.bias, job.rows, own, step);
      UNROLLED for (int i = 0; i < WIDTH; i++) values[i] += element_of(biases, i);
    }
    AFTER ? out[step].store(job, own.element + slot_at(step), values) : store_pack(job.rows, own, step, values);
  }
}

struct one_team {
  enum { THREADS = LANES };
  static __device__ int own() { return lane_in_team(); }
  template <class Merge> static __device__ T fold(T x, Merge merge) { return across_team(x, merge); }
};

/* The team of a row's first tile redoes the whole row. Teams with other rows only take part in the barriers. */
FORMULA void redo_extreme(const normalization &job, bool is_extreme) {
  typedef RESULT::stored stored;
  piece own = piece_of(job.rows, blockIdx.x);
  ty_int64 first = own.row * job.rows.length;
  bool has_row = is_extreme && own.tile == 0 && own.row < job.rows.count;
  auto read = [&](ty_int64 i) {
    incoming<1> in;
    in.load(job, job.rows.data, first + i);
    return in.take(job, first + i)[0];
  };
  auto write = [&](ty_int64 i, T value) {
    outgoing<1> out;
    out.load(job, first + i);
    out.store(job, first + i, {value});
  };
  extreme_row row = {(const stored *)job.weight, (const stored *)job.bias, has_row ? job.rows.length : 0, job.epsilon};
  normalize_extreme<one_team>(row, CENTERED, read, write);
}

FORMULA void receive_piece(source_pack (&held)[STEPS], const normalization &job, const piece &own, T filler) {
  if (!BEFORE) return load_piece(held, job.rows, own, filler);
  incoming<WIDTH> in[STEPS];
  UNROLLED for (int step = 0; step < STEPS; step++) {
    if (has_pack(own, step)) in[step].load(job, job.rows.data, own.element + slot_at(step));
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    held[step].whole = pack_of(filler).whole;
    if (has_pack(own, step)) held[step].whole = in[step].take(job, own.element + slot_at(step)).whole;
  }
}

TEAM_KERNEL(normalize_rows, normalization, job, REGISTERS) {
  piece own = piece_of(job.rows, blockIdx.x);
  source_pack held[STEPS];
  receive_piece(held, job, own, EXPONENTIAL ? T_LOWEST : 0);
  moments row = SPLIT ? ((const moments *)job.of_rows)[own.row] : measure(held, own);
  bool is_extreme = !EXPONENTIAL && ty_needs_rescale(row.squares + row.center * row.center + (T)job.epsilon);
  bool has_extremes = !EXPONENTIAL && in_any_team(is_extreme);
  if (!is_extreme) scale_piece(job, own, held, scaling_for(row, (T)job.epsilon));
  if (has_extremes) redo_extreme(job, is_extreme);
}

/* ---- The first two launches for a SPLIT row ---- */

#if SPLIT

TEAM_KERNEL(measure_tiles, gpu_normalization, job, REGISTERS) {
  piece own = piece_of(job.rows, blockIdx.x);
  source_pack held[STEPS];
  load_piece(held, job.rows, own, EXPONENTIAL ? T_LOWEST : 0);
  moments found = measure(held, own);
  if (threadIdx.x == 0) ((moments *)job.of_tiles)[blockIdx.x] = found;
}

/* A block for each row. It adds in double, as a thread may get thousands of tiles. */
KERNEL(merge_moments, gpu_normalization, job) {
  ty_int64 count = job.rows.tiles.value;
  const moments *tiles = (const moments *)job.of_tiles + blockIdx.x * count;
  T center = LOWEST_CENTER;
  double total = 0, sum = 0, squares = 0;
  for (ty_int64 i = threadIdx.x; i < count; i += LANES) {
    center = fmax(center, tiles[i].center);
    total += (double)tiles[i].center * tiles[i].count;
  }
  center = EXPONENTIAL ? across_team(center, maximum()) : (T)(across_team(total, adding()) / job.rows.length);
  for (ty_int64 i = threadIdx.x; i < count; i += LANES) {
    moments tile = tiles[i];
    double moved = (double)tile.center - center;
    sum += EXPONENTIAL ? tile.sum * exp(moved) : tile.sum + tile.count * moved;
    squares += tile.squares + moved * (2 * tile.sum + tile.count * moved);
  }
  moments row = {center, (T)across_team(sum, adding()), (T)across_team(squares, adding()), (T)job.rows.length};
  if (threadIdx.x == 0) ((moments *)job.of_rows)[blockIdx.x] = row;
}

#endif
