/* Sorting short rows by a bitonic network, in the registers of a team that is at most a warp. An entry's column breaks
 * ties, which makes the sort stable and puts the padding last. */
#include "cuda/sorting/order.cu"

struct entry {
  key_type key;
  ty_uint32 column;
};

FORMULA bool precedes(entry a, entry b) {
  if (sizeof(key_type) == 4) return ((ty_uint64)a.key << 32 | a.column) < ((ty_uint64)b.key << 32 | b.column);
  return (a.key < b.key) | ((a.key == b.key) & (a.column < b.column));
}

/* Orders each pair of entries whose ranks differ by the bits of MASK, the highest of which is TOP. A lane has STEPS
 * neighbouring ranks. */
template <int MASK, int TOP> FORMULA void order_pairs(entry (&held)[STEPS]) {
  entry others[STEPS];
  UNROLLED for (int step = 0; step < STEPS; step++) {
    entry other = held[step ^ MASK % STEPS];
    if (TOP >= STEPS) {
      other = {__shfl_xor_sync(WHOLE_WARP, other.key, MASK / STEPS),
               __shfl_xor_sync(WHOLE_WARP, other.column, MASK / STEPS)};
    }
    others[step] = other;
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    entry own = held[step], other = others[step];
    bool swaps = TOP >= STEPS ? precedes(other, own) == !(threadIdx.x & TOP / STEPS)
                 : step & TOP ? precedes(own, other)
                              : precedes(other, own);
    held[step] = {swaps ? other.key : own.key, swaps ? other.column : own.column};
  }
}

template <int DISTANCE> FORMULA void finish_merge(entry (&held)[STEPS]) {
  if constexpr (DISTANCE > 0) {
    order_pairs<DISTANCE, DISTANCE>(held);
    finish_merge<DISTANCE / 2>(held);
  }
}

template <int RUN> FORMULA void sort_runs(entry (&held)[STEPS]) {
  if constexpr (RUN > 1) {
    sort_runs<RUN / 2>(held);
    order_pairs<RUN - 1, RUN / 2>(held);
    finish_merge<RUN / 4>(held);
  }
}

KERNEL(sort_short_rows, gpu_sorting, job) {
  __shared__ ty_uint16 columns[TEAMS][TILE_ITEMS];
  ty_int64 row = team_in_grid(blockIdx.x);
  const element *values = (const element *)job.from.values + row * job.from.length;
  int length = row < job.rows ? job.from.length : 0, kept = min(length, (int)job.to.length);

  element loaded[STEPS];
  entry held[STEPS];
  UNROLLED for (int step = 0; step < STEPS; step++) loaded[step] = item_at(step) < length ? values[item_at(step)] : 0;
  UNROLLED for (int step = 0; step < STEPS; step++) {
    held[step] = {item_at(step) < length ? key_of(job, loaded[step]) : LAST_KEY, (ty_uint32)item_at(step)};
  }
  sort_runs<TILE_ITEMS>(held);

  /* Neighbouring lanes are to write neighbouring ranks. */
  ty_uint16 *by_rank = columns[threadIdx.x / LANES];
  UNROLLED for (int step = 0; step < STEPS; step++) by_rank[lane_in_team() * STEPS + step] = held[step].column;
  __syncwarp();
  UNROLLED for (int step = 0; step < STEPS; step++) {
    if (item_at(step) < kept) loaded[step] = values[by_rank[item_at(step)]];
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    int rank = item_at(step);
    if (rank < kept) deliver(job, row, rank, loaded[step], POSITIONS ? position_of(job, row, by_rank[rank]) : 0);
  }
}
