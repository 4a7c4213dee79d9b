/* A team is the LANES threads that share a row, or a tile of one. They combine values in a fixed order, so every run
 * gives the same bits. The whole block must call each function that combines. */

constexpr int BLOCK = LANES > GPU_THREADS ? LANES : GPU_THREADS, TEAMS = BLOCK / LANES;
constexpr int WARP_LANES = LANES < GPU_WARP ? LANES : GPU_WARP, WARPS = LANES / WARP_LANES;

/* Keeps the compiler to about that many registers a thread, so that other blocks load while one computes. */
#define TEAM_BOUNDS(registers)                                                                                         \
  BLOCK, BLOCK *(registers) > 32768 ? 1 : (registers) < 64 ? 1024 / BLOCK : 65536 / (BLOCK * (registers))
#define TEAM_KERNEL(name, type, job, registers) BOUNDED_KERNEL(name, type, job, TEAM_BOUNDS(registers))

FORMULA int lane_in_team() { return threadIdx.x % LANES; }
FORMULA int lane_in_warp() { return threadIdx.x % WARP_LANES; }
FORMULA int warp_in_team() { return threadIdx.x % LANES / WARP_LANES; }
FORMULA ty_int64 team_in_grid(ty_uint32 block) { return (ty_int64)block * TEAMS + threadIdx.x / LANES; }

/* Each warp takes a run of the team's items, and neighbouring ones at each step. */
FORMULA int item_at(int step) { return (warp_in_team() * STEPS + step) * WARP_LANES + lane_in_warp(); }

struct adding {
  template <class Value> __device__ Value operator()(Value a, Value b) const { return a + b; }
};

/* Passes over NaN. */
struct maximum {
  template <class Value> __device__ Value operator()(Value a, Value b) const { return fmax(a, b); }
};

/* Whether a condition holds in any of the teams that combine values together. All lanes of a team must give the
 * same. */
FORMULA bool in_any_team(bool holds) {
  return TEAMS == 1 ? holds : WARPS == 1 ? __any_sync(WHOLE_WARP, holds) : __syncthreads_or(holds);
}

/* `merge` must commute, for all N lanes to get the same. */
template <int N, class Value, class Merge> FORMULA Value across_lanes(Value own, Merge merge) {
  UNROLLED for (int distance = 1; distance < N; distance *= 2) {
    own = merge(own, (Value)__shfl_xor_sync(WHOLE_WARP, own, distance));
  }
  return own;
}

/* Lane i gets what the last lane of the team's warp i % WARPS gave. */
template <class Value> FORMULA Value from_each_warp(Value own) {
  if constexpr (WARPS == 1) return own;
  __shared__ Value given[BLOCK / GPU_WARP];
  if (lane_in_warp() == GPU_WARP - 1) given[threadIdx.x / GPU_WARP] = own;
  __syncthreads();
  own = given[threadIdx.x / LANES * WARPS + threadIdx.x % WARPS];
  __syncthreads();
  return own;
}

template <class Value, class Merge> FORMULA Value across_team(Value own, Merge merge) {
  return across_lanes<WARPS>(from_each_warp(across_lanes<WARP_LANES>(own, merge)), merge);
}

template <class Value> struct prefix { Value before, total; };

/* Within each N lanes. */
template <int N, class Value, class Merge> FORMULA prefix<Value> scan_lanes(Value own, Value nothing, Merge merge) {
  if constexpr (N == 1) return {nothing, own};
  UNROLLED for (int distance = 1; distance < N; distance *= 2) {
    Value below = (Value)__shfl_up_sync(WHOLE_WARP, own, distance, N);
    if (threadIdx.x % N >= distance) own = merge(below, own);
  }
  Value before = (Value)__shfl_up_sync(WHOLE_WARP, own, 1, N);
  return {threadIdx.x % N == 0 ? nothing : before, (Value)__shfl_sync(WHOLE_WARP, own, N - 1, N)};
}

/* Over the warps of a team, each of which gives one value. */
template <class Value, class Merge> FORMULA prefix<Value> scan_warps(Value of_warp, Value nothing, Merge merge) {
  if constexpr (WARPS == 1) return {nothing, of_warp};
  prefix<Value> all = scan_lanes<WARPS>(from_each_warp(of_warp), nothing, merge);
  return {(Value)__shfl_sync(WHOLE_WARP, all.before, warp_in_team()), all.total};
}

FORMULA int sum_of_earlier_lanes(int own) {
  prefix<int> in_warp = scan_lanes<WARP_LANES>(own, 0, adding());
  return scan_warps(in_warp.total, 0, adding()).before + in_warp.before;
}

FORMULA int count_earlier_lanes(unsigned ballot) { return __popc(ballot & ((1U << threadIdx.x % GPU_WARP) - 1)); }
