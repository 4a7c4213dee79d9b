/* A fold in progress, and how the threads of a block combine theirs. The order is fixed, so every run of a kernel
 * gives the same bits. */

constexpr int FOLD = OPERATION;
constexpr bool SPREAD = FOLD == TY_FOLD_SPREAD, LENGTH = FOLD == TY_FOLD_LENGTH, PAIRS = SPREAD || LENGTH;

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
  T second; /* of PAIRS, whose value is a sum of squares: the sum for a SPREAD, and for a LENGTH the scale of the terms
             */
};

#if T_IS_FLOAT

FORMULA partial pair_of(T term) {
  T scale = LENGTH ? scale_for_squares(fabs(term)) : 1;
  return {square_of(term * scale), NO_POSITION, LENGTH ? scale : term};
}

/* Of three scales, the one for the largest terms wins. Two steps away, the other sum is too small to count anyway. */
FORMULA partial merged_pairs(partial a, partial b) {
  if (SPREAD) return {a.value + b.value, NO_POSITION, a.second + b.second};
  T step = scale_for_squares(T_HIGHEST);
  partial large = a.second < b.second ? a : b, small = a.second < b.second ? b : a;
  return {large.value + (a.second == b.second ? small.value : small.value * step * step), NO_POSITION, large.second};
}

#else

FORMULA partial pair_of(T) { return {}; }
FORMULA partial merged_pairs(partial, partial) { return {}; }

#endif

FORMULA partial nothing_folded() { return PAIRS ? pair_of(0) : partial{fold_identity(FOLD), NO_POSITION}; }

FORMULA partial merged(partial a, partial b) {
  if (PAIRS) return merged_pairs(a, b);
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
          PAIRS ? (T)__shfl_down_sync(WHOLE_WARP, own.second, distance) : (T)0};
}

/* Within each EXTENT threads, merges those that lie GAP apart into the first GAP. Both are powers of two, and the
 * whole block must call. */
template <int GAP, int EXTENT, int N> FORMULA void merge_threads(partial (&own)[N]) {
  UNROLLED for (int distance = GAP; distance < EXTENT && distance < GPU_WARP; distance *= 2) {
    UNROLLED for (int i = 0; i < N; i++) own[i] = merged(own[i], from_lane_above(own[i], distance));
  }
  constexpr int WARP_GAP = GAP > GPU_WARP ? GAP : GPU_WARP;
  if constexpr (WARP_GAP < EXTENT) {
    __shared__ T values[N][GPU_THREADS], seconds[PAIRS ? N : 1][GPU_THREADS];
    __shared__ position_type positions[POSITIONS ? N : 1][GPU_THREADS];
    UNROLLED for (int i = 0; i < N; i++) {
      values[i][threadIdx.x] = own[i].value;
      if (POSITIONS) positions[i][threadIdx.x] = own[i].position;
      if (PAIRS) seconds[i][threadIdx.x] = own[i].second;
    }
    __syncthreads();
    if (threadIdx.x % EXTENT >= GAP) return;
    _Pragma("unroll 1") for (int other = threadIdx.x + WARP_GAP; other < threadIdx.x + EXTENT; other += WARP_GAP) {
      UNROLLED for (int i = 0; i < N; i++) {
        own[i] = merged(own[i], {values[i][other], POSITIONS ? positions[i][other] : NO_POSITION,
                                 PAIRS ? seconds[i][other] : (T)0});
      }
    }
  }
}
