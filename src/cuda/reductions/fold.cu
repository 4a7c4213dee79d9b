/* A fold in progress, and how the threads of a block combine theirs. The order is fixed, so every run of a kernel
 * gives the same bits. */

constexpr int FOLD = OPERATION;
constexpr bool SPREAD = FOLD == TY_FOLD_SPREAD;

/* Counts from 0 within the block's run, unless positions are given. */
#if GIVEN_POSITIONS
typedef ty_int64 position_type;
#else
typedef int position_type;
#endif

constexpr position_type NO_POSITION = ~0ULL >> (65 - 8 * sizeof(position_type));

struct partial {
  T value;
  position_type position;
  T sum; /* for a SPREAD, whose value is the sum of the squares */
};

FORMULA partial nothing_folded() { return {fold_identity(SPREAD ? TY_FOLD_SUM : FOLD), NO_POSITION}; }

FORMULA partial merged(partial a, partial b) {
  if (SPREAD) return {plus(a.value, b.value), NO_POSITION, plus(a.sum, b.sum)};
  if (!POSITIONS) return {FROM_INTEGER(fold_pair(FOLD, a.value, b.value)), NO_POSITION};
  return beats(FOLD, b.value, a.value) | (!beats(FOLD, a.value, b.value) & (b.position < a.position)) ? b : a;
}

/* Cheaper, for a `later` that cannot win a tie. If no element beats the identity, there stays NO_POSITION. */
FORMULA partial followed_by(partial earlier, partial later) {
  if (!POSITIONS || GIVEN_POSITIONS) return merged(earlier, later);
  return beats(FOLD, later.value, earlier.value) ? later : earlier;
}

FORMULA partial from_lane_above(partial own, int distance) {
  return {(T)__shfl_down_sync(WHOLE_WARP, own.value, distance),
          POSITIONS ? __shfl_down_sync(WHOLE_WARP, own.position, distance) : NO_POSITION,
          SPREAD ? (T)__shfl_down_sync(WHOLE_WARP, own.sum, distance) : (T)0};
}

/* Within each EXTENT threads, merges those that lie GAP apart into the first GAP. Both are powers of two, and the
 * whole block must call. */
template <int GAP, int EXTENT, int N> FORMULA void merge_threads(partial (&own)[N]) {
  UNROLLED for (int distance = GAP; distance < EXTENT && distance < GPU_WARP; distance *= 2) {
    UNROLLED for (int i = 0; i < N; i++) own[i] = merged(own[i], from_lane_above(own[i], distance));
  }
  constexpr int WARP_GAP = GAP > GPU_WARP ? GAP : GPU_WARP;
  if constexpr (WARP_GAP < EXTENT) {
    __shared__ T values[N][GPU_THREADS], sums[SPREAD ? N : 1][GPU_THREADS];
    __shared__ position_type positions[POSITIONS ? N : 1][GPU_THREADS];
    UNROLLED for (int i = 0; i < N; i++) {
      values[i][threadIdx.x] = own[i].value;
      if (POSITIONS) positions[i][threadIdx.x] = own[i].position;
      if (SPREAD) sums[i][threadIdx.x] = own[i].sum;
    }
    __syncthreads();
    if (threadIdx.x % EXTENT >= GAP) return;
    _Pragma("unroll 1") for (int other = threadIdx.x + WARP_GAP; other < threadIdx.x + EXTENT; other += WARP_GAP) {
      UNROLLED for (int i = 0; i < N; i++) {
        own[i] = merged(
            own[i], {values[i][other], POSITIONS ? positions[i][other] : NO_POSITION, SPREAD ? sums[i][other] : (T)0});
      }
    }
  }
}
