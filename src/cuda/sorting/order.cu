/* What sorting and selecting share. Elements move as their bits, and are compared by an unsigned key made from those,
 * in which the order that is asked for is ascending. */
#include "cuda/kernels/team.cu"
#include "cuda/sorting/sort_job.h"

typedef word_of<sizeof(RESULT::stored)>::word element;
typedef word_of<sizeof(element) == 8 ? 8 : 4>::word key_type;
typedef word_of<WIDE ? 8 : 4>::word position_type; /* from 0 */

constexpr int KEY_BITS = 8 * sizeof(element), TOP_SHIFT = KEY_BITS - GPU_DIGIT_BITS, TILE_ITEMS = LANES * STEPS;
constexpr key_type SIGN = (key_type)1 << (KEY_BITS - 1), LAST_KEY = SIGN + (SIGN - 1);

FORMULA key_type ascending_key(const gpu_sorting &job, key_type bits) {
  if (T_IS_BOOL) return bits != 0;
  if (!T_IS_FLOAT) return T_IS_SIGNED ? bits ^ SIGN : bits;
  key_type magnitude = bits & (SIGN - 1);
  return magnitude > (key_type)job.infinity ? LAST_KEY : bits & SIGN ? SIGN - magnitude : SIGN + magnitude;
}

FORMULA key_type key_of(const gpu_sorting &job, element x) { return ascending_key(job, x) ^ (key_type)job.reversal; }

FORMULA position_type position_of(const gpu_sorting &job, ty_int64 row, ty_int64 column) {
  return job.from.positions ? ((const position_type *)job.from.positions)[row * job.from.length + column] : column;
}

FORMULA void deliver(const gpu_sorting &job, ty_int64 row, position_type column, element x, position_type position) {
  if (column >= job.to.length) return;
  ty_int64 at = row * job.to.length + column;
  if (job.to.values) ((element *)job.to.values)[at] = x;
  if (!POSITIONS) return;
  if (job.is_last)
    ((ty_int64 *)job.to.positions)[at] = (ty_int64)position + 1;
  else
    ((position_type *)job.to.positions)[at] = position;
}

/* ---- Tiles, which take a block each, with a thread for each value of a digit ---- */

struct tile {
  ty_int64 row, index, start;
  int count;
};

FORMULA tile own_tile(const gpu_sorting &job) {
  ty_uint32 row = blockIdx.x;
  ty_int64 index = peel(row, job.tiles), start = index * TILE_ITEMS;
  return {row, index, start, (int)min(job.from.length - start, (ty_int64)TILE_ITEMS)};
}

template <class Item> FORMULA void load_tile(Item (&held)[STEPS], const char *rows, ty_int64 length, const tile &own) {
  const Item *items = (const Item *)rows + own.row * length + own.start + item_at(0);
  UNROLLED for (int step = 0; step < STEPS; step++) held[step] = item_at(step) < own.count ? items[step * GPU_WARP] : 0;
}

/* How many of the tile's items have this thread's digit. `digit_at` gives GPU_DIGITS or more to leave one out. */
template <class Digit> FORMULA int tally(const tile &own, Digit digit_at) {
  __shared__ int counts[GPU_DIGITS];
  counts[threadIdx.x] = 0;
  __syncthreads();
  UNROLLED for (int step = 0; step < STEPS; step++) {
    key_type digit = digit_at(step);
    if (item_at(step) < own.count && digit < GPU_DIGITS) atomicAdd(&counts[digit], 1);
  }
  __syncthreads();
  return counts[threadIdx.x];
}

/* A row's counts lie by digit and then by tile, so that their running sum tells where each tile's items go. */
FORMULA position_type *counts_of(const gpu_sorting &job, ty_int64 row) {
  return (position_type *)job.counts + row * GPU_DIGITS * job.tiles.value;
}

FORMULA position_type sum_before(const position_type *sums, ty_int64 index) { return index > 0 ? sums[index - 1] : 0; }

/* Counts the items of each tile by the digit that `digit_of` finds in a key. */
template <class Digit> FORMULA void count_tile(const gpu_sorting &job, const tile &own, Digit digit_of) {
  element held[STEPS];
  load_tile(held, job.from.values, job.from.length, own);
  int count = tally(own, [&](int step) { return digit_of(key_of(job, held[step])); });
  counts_of(job, own.row)[threadIdx.x * job.tiles.value + own.index] = count;
}
