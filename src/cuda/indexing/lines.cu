/* Taking the terms of lines to their places, with the same bits on every run. The terms first meet in tallies, by
 * atomic operations on integers, whose order cannot matter. Each place is then finished from its tally.
 *
 * A tally is a mark, which is the largest of its terms' marks, and a sum of WIDTH words. A tile is the lines of one
 * block, and LANES threads share each line. With SHARED_BYTES, the block keeps tallies of its own. */
#include "cuda/indexing/lines_job.h"
#include "cuda/kernels/fault.cu"

#define X(index, name, format, access) typedef format TERM;
INPUTS(X)
#undef X

constexpr int TILE_LINES = BLOCK_THREADS / LANES;

/* ---- Tallies ---- */

template <bool IS_SHARED> struct tallies {
  char *data;
  int count; /* even, to align the words */

  __device__ ty_uint32 &mark(int slot) const { return ((ty_uint32 *)data)[slot]; }
  __device__ ty_uint64 &word(int slot, int i) const {
    return ((ty_uint64 *)data + count / 2 + slot)[(ty_int64)i * count];
  }

  /* An atomic addition in shared memory has only 32 bits. */
  __device__ void add(int slot, int i, ty_uint64 term) const {
    if (term == 0) return;
    if (!IS_SHARED) return (void)atomicAdd(&word(slot, i), term);
    ty_uint32 *halves = (ty_uint32 *)&word(slot, i), low = (ty_uint32)term;
    ty_uint32 carry = atomicAdd(&halves[0], low) + low < low;
    atomicAdd(&halves[1], (ty_uint32)(term >> 32) + carry);
  }
};

FORMULA int tallies_of_tile(const gpu_lines &job) {
  return TILE_LINES * (int)(job.locator.size + job.locator.size % 2);
}

FORMULA tallies<false> tallies_in_memory(const gpu_lines &job) {
  int count = tallies_of_tile(job);
  ty_int64 tile = quotient((ty_uint32)blockIdx.x, job.runs);
  return {(char *)in_global(job.tallies) + tile * count * (4 + 8 * WIDTH), count};
}

/* Where this block's terms go. */
FORMULA tallies<SHARED_BYTES != 0> start_tallies(const gpu_lines &job) {
#if SHARED_BYTES
  extern __shared__ __align__(8) char of_block[];
  int count = tallies_of_tile(job);
  for (int i = threadIdx.x; i < count / 2 + WIDTH * count; i += BLOCK_THREADS) ((ty_uint64 *)of_block)[i] = 0;
  __syncthreads();
  return {of_block, count};
#else
  return tallies_in_memory(job);
#endif
}

template <bool IS_SHARED> FORMULA void pass_on(const gpu_lines &job, const tallies<IS_SHARED> &own) {
  if (!IS_SHARED) return;
  tallies<false> all = tallies_in_memory(job);
  for (int slot = threadIdx.x; slot < own.count; slot += BLOCK_THREADS) {
    if (OPERATION == GPU_MARKING && own.mark(slot) != 0) atomicMax(&all.mark(slot), own.mark(slot));
    UNROLLED for (int i = 0; i < (OPERATION == GPU_SUMMING ? WIDTH : 0); i++) all.add(slot, i, own.word(slot, i));
  }
}

/* ---- A thread's share ---- */

struct line_share {
  const char *terms, *indices;
  char *places;
  int first_slot, first, end; /* it takes every LANES-th term or place between the last two */

  __device__ int slot(int place) const { return first_slot + place * (COLUMNS ? TILE_LINES : 1); }
};

FORMULA line_share share_of(const gpu_lines &job) {
  ty_uint32 tile = blockIdx.x, run = peel(tile, job.runs);
  int in_tile = COLUMNS ? threadIdx.x % TILE_LINES : threadIdx.x / LANES;
  int lane = COLUMNS ? threadIdx.x / TILE_LINES : threadIdx.x % LANES;
  ty_uint64 line = (job.first_tile + tile) * TILE_LINES + in_tile, outer = line, inner = peel(outer, job.inner);
  auto start = [&](const gpu_line_operand &of) {
    return (char *)in_global(of.data) + outer * of.outer + inner * of.inner;
  };
  int first = run * job.span;
  return {start(job.terms),  start(job.indices),
          start(job.places), COLUMNS ? in_tile : in_tile * (int)job.locator.size,
          first + lane,      line < job.count ? first + job.span : 0};
}

FORMULA TERM::stored term_at(const gpu_lines &job, const line_share &own, int at) {
  return *(const TERM::stored *)(own.terms + at * job.terms.along);
}

/* Calls `deliver` with a slot and what `value_of` makes of its terms. Those that come in a row are merged first, as
 * atomic operations on one address wait for each other. */
template <bool REPORTS, class Find, class Merge, class Deliver>
FORMULA void for_each_term(const gpu_lines &job, const line_share &own, Find value_of, Merge merge, Deliver deliver) {
  typedef decltype(value_of(0, 0)) value;
  int end = min(own.end, (int)job.along), waiting = -1;
  value merged = {};
  _Pragma("unroll 1") for (int next = own.first; next < end; next += STEPS * LANES) {
    ty_int64 given[STEPS];
    int places[STEPS];
    value values[STEPS];
    auto at = [&](int step) { return min(next + step * LANES, end - 1); };
    UNROLLED for (int step = 0; step < STEPS; step++) {
      given[step] = *(const ty_int64 *)(own.indices + at(step) * job.indices.along);
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      places[step] = (int)ty_place_of(job.locator.fault, job.locator.size, given[step]);
      values[step] = value_of(at(step), own.slot(max(places[step], 0)));
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (REPORTS && places[step] < 0 && job.locator.blame)
        report(job.fault, job.locator.blame, (int)job.locator.fault, given[step], job.locator.size);
      if (places[step] < 0 || next + step * LANES >= end) continue;
      if (places[step] != waiting && waiting >= 0) deliver(own.slot(waiting), merged);
      merged = places[step] == waiting ? merge(merged, values[step]) : values[step];
      waiting = places[step];
    }
  }
  if (waiting >= 0) deliver(own.slot(waiting), merged);
}

/* ---- The stages ---- */

constexpr __device__ bool takes(int stage) { return OPERATION == stage || OPERATION == GPU_ALL_STAGES; }

template <class Tallies, class Mark>
FORMULA void mark_places(const gpu_lines &job, const line_share &own, const Tallies &into, Mark mark_of) {
  for_each_term<true>(
      job, own, [&](int at, int) { return mark_of(at); }, [](ty_uint32 a, ty_uint32 b) { return max(a, b); },
      [&](int slot, ty_uint32 mark) { atomicMax(&into.mark(slot), mark); });
}

/* `outcome_of` gets a place's mark, slot and address. A place with no mark is left as it is. */
template <class Tallies, class Outcome>
FORMULA void finish_places(const gpu_lines &job, const line_share &own, const Tallies &from, Outcome outcome_of) {
  int end = min(own.end, (int)job.locator.size);
  auto address = [&](int place) { return (RESULT::stored *)(own.places + place * job.places.along); };
  _Pragma("unroll 1") for (int next = own.first; next < end; next += STEPS * LANES) {
    ty_uint32 marks[STEPS];
    RESULT::stored outcomes[STEPS];
    auto at = [&](int step) { return min(next + step * LANES, end - 1); };
    UNROLLED for (int step = 0; step < STEPS; step++) marks[step] = from.mark(own.slot(at(step)));
    UNROLLED for (int step = 0; step < STEPS; step++) {
      outcomes[step] = outcome_of(max(marks[step], 1U), own.slot(at(step)), address(at(step)));
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (marks[step] != 0 && next + step * LANES < end) *address(at(step)) = outcomes[step];
    }
  }
}
