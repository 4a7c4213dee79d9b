/* Keeping the items that a sort would put first, in the order in which they lie. The last key to keep is found a
 * digit at a time, from the highest: by each block for its own tile, or if SPLIT by launches over the whole row. */
#include "cuda/sorting/order.cu"

/* GPU_DIGITS or more if the higher digits are not the cut's. */
FORMULA key_type candidate_digit(key_type key, const gpu_cut &cut, int shift) {
  return (key ^ (key_type)cut.key) >> shift;
}

/* The candidates with this thread's digit have the ranks from `first` to before `end`. One thread writes. */
FORMULA void narrow(gpu_cut cut, int shift, ty_int64 first, ty_int64 end, gpu_cut *narrowed) {
  if (first < cut.wanted && cut.wanted <= end)
    *narrowed = {cut.key | (ty_uint64)threadIdx.x << shift, cut.wanted - first};
}

/* Counts of items below the cut and on it, in the halves of one number. */
constexpr int BELOW = 1, TIED = 1 << 16;

FORMULA int side_of(const gpu_sorting &job, const tile &own, const element (&held)[STEPS], int step, key_type cut) {
  key_type key = key_of(job, held[step]);
  return item_at(step) >= own.count ? 0 : key < cut ? BELOW : key == cut ? TIED : 0;
}

FORMULA prefix<int> count_by_warp(const gpu_sorting &job, const tile &own, const element (&held)[STEPS], key_type cut) {
  int sides = 0;
  UNROLLED for (int step = 0; step < STEPS; step++) sides += side_of(job, own, held, step, cut);
  return scan_warps(across_lanes<GPU_WARP>(sides, adding()), 0, adding());
}

/* Delivers, from `column` on, the items below the cut and the first `ties` of those on it. */
FORMULA void keep(const gpu_sorting &job, const tile &own, const element (&held)[STEPS], key_type cut, int ties,
                  position_type column) {
  int earlier = count_by_warp(job, own, held, cut).before;
  UNROLLED for (int step = 0; step < STEPS; step++) {
    int side = side_of(job, own, held, step, cut);
    unsigned below = __ballot_sync(WHOLE_WARP, side == BELOW), tied = __ballot_sync(WHOLE_WARP, side == TIED);
    if (!(below | tied)) continue;
    int below_before = earlier % TIED + count_earlier_lanes(below);
    int tied_before = earlier / TIED + count_earlier_lanes(tied);
    if (side == BELOW || (side == TIED && tied_before < ties)) {
      deliver(job, own.row, column + below_before + min(tied_before, ties), held[step],
              POSITIONS ? position_of(job, own.row, own.start + item_at(step)) : 0);
    }
    earlier += __popc(below) * BELOW + __popc(tied) * TIED;
  }
}

#if !SPLIT

TEAM_KERNEL(select_in_tiles, gpu_sorting, job, STEPS * sizeof(key_type) / 2 + 32) {
  __shared__ gpu_cut narrowed;
  tile own = own_tile(job);
  element held[STEPS];
  load_tile(held, job.from.values, job.from.length, own);
  gpu_cut cut = {0, min(job.wanted, (ty_int64)own.count)};
  _Pragma("unroll 1") for (int shift = TOP_SHIFT; shift >= 0; shift -= GPU_DIGIT_BITS) {
    int count = tally(own, [&](int step) { return candidate_digit(key_of(job, held[step]), cut, shift); });
    int first = sum_of_earlier_lanes(count);
    narrow(cut, shift, first, first + count, &narrowed);
    __syncthreads();
    cut = narrowed;
  }
  keep(job, own, held, cut.key, cut.wanted, own.index * job.wanted);
}

#else

FORMULA gpu_cut cut_so_far(const gpu_sorting &job, ty_int64 row) {
  return job.shift == TOP_SHIFT ? gpu_cut{0, job.wanted} : job.cuts[row];
}

KERNEL(count_candidates, gpu_sorting, job) {
  tile own = own_tile(job);
  gpu_cut cut = cut_so_far(job, own.row);
  count_tile(job, own, [&](key_type key) { return candidate_digit(key, cut, job.shift); });
}

/* A block for each row, once its counts are scanned. */
KERNEL(narrow_cuts, gpu_sorting, job) {
  gpu_cut cut = cut_so_far(job, blockIdx.x);
  const position_type *sums = counts_of(job, blockIdx.x);
  __syncthreads();
  narrow(cut, job.shift, sum_before(sums, threadIdx.x * job.tiles.value),
         sum_before(sums, (threadIdx.x + 1) * job.tiles.value), &job.cuts[blockIdx.x]);
}

/* Each row has two lines of counts by tile: of the items below its cut, and of those on it. */
FORMULA position_type *sides_of(const gpu_sorting &job, ty_int64 row, int side) {
  return (position_type *)job.counts + (2 * row + (side == TIED)) * job.tiles.value;
}

KERNEL(count_sides, gpu_sorting, job) {
  tile own = own_tile(job);
  element held[STEPS];
  load_tile(held, job.from.values, job.from.length, own);
  int sides = count_by_warp(job, own, held, job.cuts[own.row].key).total;
  if (threadIdx.x != 0) return;
  sides_of(job, own.row, BELOW)[own.index] = sides % TIED;
  sides_of(job, own.row, TIED)[own.index] = sides / TIED;
}

KERNEL(keep_to_cuts, gpu_sorting, job) {
  tile own = own_tile(job);
  element held[STEPS];
  load_tile(held, job.from.values, job.from.length, own);
  gpu_cut cut = job.cuts[own.row];
  ty_int64 ties_taken = min((ty_int64)sum_before(sides_of(job, own.row, TIED), own.index), cut.wanted);
  keep(job, own, held, cut.key, (int)min(cut.wanted - ties_taken, (ty_int64)TILE_ITEMS),
       sum_before(sides_of(job, own.row, BELOW), own.index) + ties_taken);
}

#endif
