/* Sorting by one digit after another, from the lowest: in shared memory if a row is one tile, and otherwise with a
 * count, a scan and a move for each digit. */
#include "cuda/sorting/order.cu"

constexpr int REGISTERS = STEPS * (sizeof(key_type) / 4 + 1 + POSITIONS * sizeof(position_type) / 4) + 32;

FORMULA int digit_in(key_type key, int shift) { return key >> shift & (GPU_DIGITS - 1); }

/* The lanes whose digit agrees in that bit. Written out, as the compiler would take twice the instructions. */
FORMULA unsigned lanes_agreeing(int digit, int bit) {
  unsigned lanes;
  asm volatile("{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.b32 set, %0, 0;"
               "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
               : "=&r"(lanes)
               : "r"(digit), "r"(bit));
  return lanes;
}

/* A vote on each bit is quicker than the instruction that matches whole values. */
FORMULA unsigned peers_with(int digit) {
  unsigned peers = WHOLE_WARP;
  UNROLLED for (int bit = 1; bit < GPU_DIGITS; bit *= 2) peers &= lanes_agreeing(digit, bit);
  return peers;
}

/* Ranks the tile's items stably by a digit, with the padding last. Returns the first rank of this thread's digit. */
FORMULA int rank_tile(const gpu_sorting &job, const tile &own, const element (&held)[STEPS], int shift,
                      int (&ranks)[STEPS]) {
  __shared__ ty_uint16 counts[WARPS][GPU_DIGITS];
  ty_uint16 *of_warp = counts[warp_in_team()];
  UNROLLED for (int i = 0; i < GPU_DIGITS; i += GPU_WARP) of_warp[i + lane_in_warp()] = 0;
  UNROLLED for (int step = 0; step < STEPS; step++) {
    int digit = digit_in(key_of(job, held[step]), shift) | (item_at(step) < own.count ? 0 : GPU_DIGITS - 1);
    unsigned peers = peers_with(digit);
    __syncwarp();
    int earlier = of_warp[digit], beside = count_earlier_lanes(peers);
    __syncwarp();
    if (beside == 0) of_warp[digit] = earlier + __popc(peers);
    ranks[step] = (earlier + beside) * GPU_DIGITS + digit; /* in one register */
  }
  __syncthreads();

  int total = 0;
  UNROLLED for (int warp = 0; warp < WARPS; warp++) total += counts[warp][threadIdx.x];
  int first = sum_of_earlier_lanes(total), next = first;
  UNROLLED for (int warp = 0; warp < WARPS; warp++) {
    int count = counts[warp][threadIdx.x];
    counts[warp][threadIdx.x] = next;
    next += count;
  }
  __syncthreads();
  UNROLLED for (int step = 0; step < STEPS; step++) {
    ranks[step] = (ranks[step] >> GPU_DIGIT_BITS) + of_warp[ranks[step] & (GPU_DIGITS - 1)];
  }
  return first;
}

/* A tile in shared memory, in the order of its ranks. */
template <class Position> struct ranked_tile {
  element values[TILE_ITEMS];
  Position positions[POSITIONS ? TILE_ITEMS : 1];

  __device__ void fill(const int (&ranks)[STEPS], const element (&held)[STEPS], const Position (&origins)[STEPS]) {
    UNROLLED for (int step = 0; step < STEPS; step++) {
      values[ranks[step]] = held[step];
      if (POSITIONS) positions[ranks[step]] = origins[step];
    }
    __syncthreads();
  }

  __device__ Position position(int rank) const { return POSITIONS ? positions[rank] : 0; }
};

#if !SPLIT

TEAM_KERNEL(sort_tiles, gpu_sorting, job, REGISTERS) {
  __shared__ ranked_tile<ty_uint16> ranked;
  tile own = own_tile(job);
  element held[STEPS];
  ty_uint16 columns[STEPS];
  load_tile(held, job.from.values, job.from.length, own);
  UNROLLED for (int step = 0; step < STEPS; step++) columns[step] = item_at(step);

  _Pragma("unroll 1") for (int shift = 0; shift < job.key_bits; shift += GPU_DIGIT_BITS) {
    int ranks[STEPS];
    rank_tile(job, own, held, shift, ranks);
    ranked.fill(ranks, held, columns);
    UNROLLED for (int step = 0; step < STEPS; step++) {
      held[step] = ranked.values[item_at(step)];
      columns[step] = ranked.position(item_at(step));
    }
  }
  _Pragma("unroll 4") for (int rank = threadIdx.x; rank < job.to.length; rank += LANES) {
    deliver(job, own.row, rank, ranked.values[rank], POSITIONS ? position_of(job, own.row, ranked.position(rank)) : 0);
  }
}

#else

KERNEL(count_digits, gpu_sorting, job) {
  count_tile(job, own_tile(job), [&](key_type key) { return digit_in(key, job.shift); });
}

/* Ranking the tile first makes neighbouring threads write neighbouring items. */
TEAM_KERNEL(move_by_digit, gpu_sorting, job, REGISTERS) {
  __shared__ ranked_tile<position_type> ranked;
  __shared__ position_type rank_to_column[GPU_DIGITS];
  tile own = own_tile(job);
  element held[STEPS];
  position_type positions[STEPS];
  int ranks[STEPS];
  load_tile(held, job.from.values, job.from.length, own);
  position_type first_column = sum_before(counts_of(job, own.row), threadIdx.x * job.tiles.value + own.index);
  rank_to_column[threadIdx.x] = first_column - rank_tile(job, own, held, job.shift, ranks);

  /* The positions are loaded late, as there were no registers for them before. */
  UNROLLED for (int step = 0; step < STEPS; step++) positions[step] = own.start + item_at(step);
  if (POSITIONS && job.from.positions) load_tile(positions, job.from.positions, job.from.length, own);
  ranked.fill(ranks, held, positions);
  _Pragma("unroll 4") for (int rank = threadIdx.x; rank < own.count; rank += LANES) {
    element x = ranked.values[rank];
    deliver(job, own.row, rank_to_column[digit_in(key_of(job, x), job.shift)] + rank, x, ranked.position(rank));
  }
}

#endif
