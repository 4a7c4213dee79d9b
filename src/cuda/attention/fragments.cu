/* Masks, softmax and dropout on scores as tensor cores leave them. A warp has 16 rows, and a lane N scores of two of
 * them: in each eight columns, two neighbours of its upper row and then of its lower one. The rows are queries or, with
 * BY_KEYS, keys. */
#include "cuda/attention/scores.cu"
#include "cuda/kernels/factors.cu"
#include "plans/attention/dropout_formulas.h"

constexpr float LOG2_E = 1.4426950408889634F;
constexpr bool IS_HALF = is_half<RESULT>;

FORMULA int own_lane() { return threadIdx.x % GPU_WARP; }
FORMULA int own_row() { return own_lane() / 4; }
FORMULA int own_column() { return threadIdx.x % 4 * 2; }

/* Where a lane's score i is, from its first. */
constexpr __device__ int half_of(int i) { return i / 2 % 2; }
constexpr __device__ int column_of(int i) { return i / 4 * 8 + i % 2; }

FORMULA float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

/* Each four pairs are the left factor of a product with 16 rows. */
template <int N> FORMULA void round_to_pairs(ty_uint32 (&pairs)[N / 2], const float (&values)[N]) {
  UNROLLED for (int i = 0; i < N / 2; i++) pairs[i] = pair_of(values[2 * i], values[2 * i + 1]);
}

template <int N> FORMULA void scale_rows(float (&values)[N], const float (&factors)[2]) {
  UNROLLED for (int i = 0; i < N; i++) values[i] *= factors[half_of(i)];
}

/* A lane's upper row, and the first column of the warp. */
struct corner {
  int row, column;
};

/* ---- Masks ---- */

/* Keys past the length, and those in a causal query's future or before its window. */
template <bool BY_KEYS, int N>
FORMULA void hide_unseen(float (&scores)[N], const gpu_attention &job, sight seen, corner at) {
  int begins[2], ends[2], first = at.column + own_column();
  UNROLLED for (int half = 0; half < 2; half++) {
    int row = at.row + 8 * half, length = seen.length(job);
    begins[half] = (!BY_KEYS ? seen.begin(job, row) : row < length ? seen.first_to_see(job, row) : 0x7fffffff) - first;
    ends[half] = (BY_KEYS ? seen.end_of_seers(job, row) : min(seen.end(job, row), length)) - first;
  }
  UNROLLED for (int i = 0; i < N; i++) {
    if ((HAS_BOUNDS || BY_KEYS) && column_of(i) < begins[half_of(i)]) scores[i] = T_LOWEST;
    if ((HAS_BOUNDS || !BY_KEYS) && column_of(i) >= ends[half_of(i)]) scores[i] = T_LOWEST;
  }
}

/* The user's mask over a tile. One that all queries share is loaded ahead of the scores. Places past the end repeat the
 * last. */
template <bool BY_KEYS, int N> struct tile_mask {
  static constexpr int ENTRIES = BY_KEYS ? 2 : (2 * N + GPU_WARP - 1) / GPU_WARP;
  mask_entry entries[ENTRIES];

  __device__ tile_mask(const gpu_attention &job, ty_int64 start, corner at) {
    UNROLLED for (int i = 0; i < ENTRIES * MASKS_KEYS; i++) {
      int key = BY_KEYS ? at.row + 8 * i : at.column + GPU_WARP * i + own_lane();
      entries[i] = load_mask(job, start + min(key, job.keys - 1) * job.mask.column_step);
    }
  }

  /* Scores must be scaled before a mask is added. That is done here if SCALES, as it then costs nothing. */
  template <bool SCALES> static __device__ float with(mask_entry entry, float score, float scale) {
    return ADDS_MASK ? fmaf(score, scale, masked(entry, 0)) : masked(entry, SCALES ? score * scale : score);
  }

  template <bool SCALES>
  __device__ void apply(float (&scores)[N], const gpu_attention &job, ty_int64 start, corner at) {
    if constexpr (MASKS_KEYS && !BY_KEYS && SCALES) return apply_to_columns(scores, job.float_scale);
    UNROLLED for (int i = 0; i < N; i++) {
      int row = at.row + 8 * half_of(i), column = at.column + own_column() + column_of(i);
      int query = min((ty_uint32)(BY_KEYS ? column : row), job.queries - 1),
          key = min(BY_KEYS ? row : column, job.keys - 1);
      mask_entry entry = MASKS_KEYS ? entries[half_of(i) % ENTRIES]
                                    : load_mask(job, start + query * job.mask.row_step + key * job.mask.column_step);
      scores[i] = with<SCALES>(entry, scores[i], job.float_scale);
    }
  }

  __device__ void apply_to_columns(float (&scores)[N], float scale) {
    UNROLLED for (int run = 0; run < ENTRIES; run++) {
      ty_uint32 seen = ADDS_MASK ? 0 : __ballot_sync(WHOLE_WARP, entries[run].is_seen);
      seen >>= own_column();
      UNROLLED for (int i = 16 * run; i < 16 * run + 16 && i < N; i += i % 2 ? 3 : 1) {
        int place = column_of(i) % GPU_WARP;
        float bias = ADDS_MASK ? __shfl_sync(WHOLE_WARP, masked(entries[run], 0), own_column() + place) : 0;
        UNROLLED for (int j = i; j <= i + 2; j += 2) {
          scores[j] = ADDS_MASK ? fmaf(scores[j], scale, bias) : with<true>({seen >> place & 1}, scores[j], scale);
        }
      }
    }
  }
};

/* ---- Dropout ---- */

/* Which of a lane's scores are kept. */
template <bool BY_KEYS, int N> struct kept_scores {
  ty_uint64 bits = 0;

  /* By keys, a group's scores are in two lanes, four apart. Each draws the groups of every other query. */
  __device__ kept_scores(const gpu_attention &job, ty_uint32 batch, corner at) {
    if (!DROPS) return;
    ty_uint64 seed = *(const ty_uint64 *)job.seed;
    int odd = at.row % 2;
    _Pragma("unroll 2") for (int group = 0; group < N / 8; group++) {
      int column = at.column + own_column() + 16 * group;
      ty_uint32 query = BY_KEYS ? column + odd : at.row, key = BY_KEYS ? at.row : column;
      bits |= (ty_uint64)kept_in_group(seed, job.threshold, batch, query, key) << 8 * group;
    }
    if (!BY_KEYS) return;
    constexpr ty_uint64 EVEN = 0x5555555555555555;
    ty_uint64 other = __shfl_xor_sync(WHOLE_WARP, bits, 4);
    bits = odd ? (bits & ~EVEN) | (other >> 1 & EVEN) : (bits & EVEN) | (other & EVEN) << 1;
  }

  __device__ float operator()(int i, float value) const {
    int place = BY_KEYS ? i / 8 * 8 + place_in_group(column_of(i) & 8, 8 * half_of(i) + i % 2) : i;
    return !DROPS || bits >> place & 1 ? value : 0;
  }

  __device__ void drop(float (&values)[N]) const {
    UNROLLED for (int i = 0; i < N * DROPS; i++) values[i] = (*this)(i, values[i]);
  }

  /* The gradient of a score. `by_weight` is that of its probability after dropout. */
  __device__ float through_softmax(const gpu_attention &job, int i, float probability, float by_weight,
                                   float expected) const {
    return probability * (DROPS ? fmaf((*this)(i, by_weight), job.kept_factor, -expected) : by_weight - expected);
  }
};

/* ---- Softmax ---- */

/* Four lanes share a row's peak, but each has its own part of the sum. */
struct softmax_rows {
  float peaks[2] = {T_LOWEST, T_LOWEST}, sums[2] = {};

  /* Each score becomes exp2((score - peak) * factor), and `kept` gets what to scale the earlier ones by. One fused
   * instruction does that well enough for halves, unless the peak is huge. */
  template <int N> __device__ void add(float (&scores)[N], float factor, float (&kept)[2]) {
    constexpr float HUGE_EXPONENT = 1024;
    float shifts[2];
    UNROLLED for (int half = 0; half < 2; half++) {
      float even = peaks[half], odd = scores[2 * half + 1]; /* two chains, as each step waits for the last */
      UNROLLED for (int i = 2 * half; i < N; i += 4) even = fmaxf(even, scores[i]),
                                                     odd = i < 4 ? odd : fmaxf(odd, scores[i + 1]);
      float peak = across_lanes<4>(fmaxf(even, odd), maximum());
      shifts[half] = shift_for(peak);
      kept[half] = power_of_two((peaks[half] - shifts[half]) * factor);
      peaks[half] = peak, sums[half] *= kept[half];
    }
    if (!IS_HALF || __any_sync(WHOLE_WARP, fmaxf(fabsf(shifts[0]), fabsf(shifts[1])) * factor > HUGE_EXPONENT)) {
      UNROLLED for (int i = 0; i < N; i++) scores[i] -= shifts[half_of(i)];
      shifts[0] = shifts[1] = 0;
    }
    float added[2] = {};
    UNROLLED for (int i = 0; i < N; i++) {
      scores[i] = power_of_two(fmaf(scores[i], factor, -shifts[half_of(i)] * factor));
      added[half_of(i)] += scores[i];
    }
    sums[0] += added[0], sums[1] += added[1];
  }

  /* Stores the statistics, and gives what to scale the results by. The peaks times `unit` are scaled scores. */
  __device__ void finish(const gpu_attention &job, ty_uint32 batch, int row, float unit, float (&factors)[2]) const {
    UNROLLED for (int half = 0; half < 2; half++) {
      float sum = across_lanes<4>(sums[half], adding());
      factors[half] = (sum == 0 ? 0 : __fdividef(1, sum)) * job.kept_factor;
      if (own_column() == 0 && (ty_uint32)(row + 8 * half) < job.queries)
        store_statistics(job, (ty_int64)batch * job.queries + row + 8 * half, peaks[half] * unit, sum);
    }
  }
};

/* ---- Results ---- */

/* Neighbouring lanes swap halves, so that four of them write a whole sector. */
template <int N>
FORMULA void store_rows(const float (&values)[N], const float (&factors)[2], stored *matrix, ty_int64 row_step,
                        corner at, int rows, int columns) {
  UNROLLED for (int half = 0; half < 2; half++) {
    int row = at.row + 8 * half, odd = threadIdx.x % 2;
    int first = at.column + own_column() + (IS_HALF && !RAGGED ? 6 * odd : 0),
        left = (ty_uint32)row < rows ? columns - first : 0;
    stored *to = matrix + row * row_step + first;
    UNROLLED for (int i = 2 * half; i < N; i += 8) {
      float scaled[4];
      UNROLLED for (int j = 0; j < 4; j++) scaled[j] = values[i + j / 2 * 4 + j % 2] * factors[half];
      if constexpr (IS_HALF && !RAGGED) {
        ty_uint32 near = pair_of(scaled[0], scaled[1]), far = pair_of(scaled[2], scaled[3]);
        ty_uint32 got = __shfl_xor_sync(WHOLE_WARP, odd ? near : far, 1);
        if (column_of(i) < left) *(uint2 *)(to + column_of(i)) = {odd ? got : near, odd ? far : got};
      } else {
        UNROLLED for (int j = 0; j < 4; j += RAGGED ? 1 : 2) {
          int column = column_of(i) + j / 2 * 8 + j % 2;
          if (column < left && RAGGED) to[column] = written(RESULT(), scaled[j]);
          if (column < left && !RAGGED) *(float2 *)(to + column) = {scaled[j], scaled[j | 1]};
        }
      }
    }
  }
}
