/* The norm of the one row of a product, which each block works out for itself. */
#include "cuda/normalization/extreme_row.cu"
#include "cuda/products/product_job.h"

typedef RESULT::stored stored;

constexpr int BLOCK_WARPS = BLOCK / GPU_WARP;
constexpr bool NORMALIZES = OPERATION != GPU_PLAIN_ROW, CENTERED = OPERATION == GPU_LAYER_NORMED_ROW;
constexpr int HELD = NORMALIZES ? NORM_STEPS : 1, NORMED_LENGTH = HELD * BLOCK * NORM_WIDTH;

typedef pack<RESULT, NORM_WIDTH> norm_pack;

/* Zeros stand for what lies past the row, and for a missing bias. */
struct norm_part {
  norm_pack values[HELD], weights[HELD], biases[HELD];
};

FORMULA int norm_inner(int step) { return (step * BLOCK + threadIdx.x) * NORM_WIDTH; }

FORMULA norm_part load_norm(const gpu_row_norm &norm, const stored *row) {
  norm_part part = {};
  UNROLLED for (int step = 0; step < NORM_STEPS; step++) {
    int inner = norm_inner(step), at = inner * sizeof(stored);
    if (inner < norm.length) part.values[step].load((const char *)row + at);
    if (inner < norm.length && norm.weight) part.weights[step].load(in_global(norm.weight) + at);
    if (inner < norm.length && norm.bias) part.biases[step].load(in_global(norm.bias) + at);
  }
  return part;
}

/* Each N has its own memory, which needs a barrier before it is used again. */
template <int N, class Merge> FORMULA void fold_over_block(T (&terms)[N], Merge merge) {
  __shared__ __align__(16) T of_warps[N][BLOCK_WARPS];
  UNROLLED for (int i = 0; i < N; i++) terms[i] = across_lanes<GPU_WARP>(terms[i], merge);
  UNROLLED for (int i = 0; i < N; i++) {
    if (threadIdx.x % GPU_WARP == 0) of_warps[i][threadIdx.x / GPU_WARP] = terms[i];
  }
  __syncthreads();
  UNROLLED for (int i = 0; i < N; i++) {
    terms[i] = of_warps[i][0];
    UNROLLED for (int warp = 1; warp < BLOCK_WARPS; warp++) terms[i] = merge(terms[i], of_warps[i][warp]);
  }
}

struct whole_block {
  enum { THREADS = BLOCK };
  static __device__ int own() { return threadIdx.x; }
  template <class Merge> static __device__ T fold(T x, Merge merge) {
    T terms[] = {x};
    __syncthreads();
    fold_over_block(terms, merge);
    return terms[0];
  }
};

FORMULA void redo_extreme(const gpu_row_norm &norm, const stored *given, stored *result) {
  extreme_row row = {(const stored *)norm.weight, (const stored *)norm.bias, norm.length, norm.epsilon};
  normalize_extreme<whole_block>(
      row, CENTERED, [&](ty_int64 i) { return RESULT::read(given[i]); },
      [&](ty_int64 i, T value) { result[i] = written(RESULT(), value); });
}

/* Writes the row to shared memory, and zeros after it, up to NORMED_LENGTH. Subtracting the mean distance from the
 * center corrects the rounding of the center. */
FORMULA void normalize(const gpu_row_norm &norm, const stored *given, const norm_part &part, stored *row) {
  T share_of_one = (T)norm.share_of_one, total[1] = {}, moments[1 + CENTERED] = {}, distances[HELD][NORM_WIDTH];
  if (CENTERED) {
    UNROLLED for (int i = 0; i < HELD * NORM_WIDTH; i++) total[0] += part.values[i / NORM_WIDTH][i];
    fold_over_block(total, adding());
  }
  T center = CENTERED ? total[0] * share_of_one : 0;
  UNROLLED for (int step = 0; step < HELD; step++) {
    UNROLLED for (int i = 0; i < NORM_WIDTH; i++) {
      T distance = !CENTERED                        ? part.values[step][i]
                   : norm_inner(step) < norm.length ? part.values[step][i] - center
                                                    : 0;
      if (CENTERED) moments[CENTERED] += distance;
      moments[0] = fma(distance, distance, moments[0]), distances[step][i] = distance;
    }
  }
  fold_over_block(moments, adding());
  T shift = CENTERED ? moments[CENTERED] * share_of_one : 0;
  T factor = rsqrt(larger(moments[0] * share_of_one - shift * shift, 0) + (T)norm.epsilon);
  UNROLLED for (int step = 0; step < HELD; step++) {
    norm_pack made;
    UNROLLED for (int i = 0; i < NORM_WIDTH; i++) {
      T value = (CENTERED ? distances[step][i] - shift : distances[step][i]) * factor;
      if (norm.weight) value *= part.weights[step][i];
      made.at[i] = written(RESULT(), value + part.biases[step][i]);
    }
    (norm_inner(step) < norm.length ? made : norm_pack{}).store((char *)(row + norm_inner(step)));
  }
  if (__builtin_expect(ty_needs_rescale(moments[0] + center * center + (T)norm.epsilon), false))
    redo_extreme(norm, given, row);
  __syncthreads();
}

FORMULA void prefetch_norm(const gpu_row_norm &norm) {
  UNROLLED for (int step = 0; step < NORM_STEPS; step++) {
    int inner = norm_inner(step);
    if (inner < norm.length && norm.weight) prefetch((const stored *)norm.weight + inner);
    if (inner < norm.length && norm.bias) prefetch((const stored *)norm.bias + inner);
  }
}
