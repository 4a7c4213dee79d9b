/* Adding elements to the targets that indices name, or folding them by OPERATION: see ty_accumulate_plan. */
#include "cuda/indexing/accumulate_job.h"
#include "cuda/kernels/fault.cu"

#define X(index, name, format, access) typedef format TERM;
INPUTS(X)
#undef X

typedef word_of<WIDE ? 8 : 4>::word key_type;

/* As an element of the whole target, or -1. */
FORMULA ty_int64 target_of(const gpu_accumulation &job, ty_uint64 element) {
  ty_uint64 outer = element, inner = peel(outer, job.inner), along = peel(outer, job.along);
  ty_int64 given = job.indices[job.index_per_element ? element : along];
  ty_int64 index = ty_place_of(job.locator.fault, job.locator.size, given);
  if (index < 0 && job.locator.blame)
    report(job.fault, job.locator.blame, (int)job.locator.fault, given, job.locator.size);
  return index < 0 ? -1 : (ty_int64)((outer * job.locator.size + index) * job.inner.value + inner);
}

/* ---- Extremes, and sums of integers, which are the same in any order. They have 4 or 8 bytes. ---- */

typedef word_of<sizeof(T) == 8 ? 8 : 4>::word bits;

template <class Add> FORMULA void add_span(const gpu_accumulation &job, Add add) {
  ty_int64 start = blockIdx.x * job.span, end = min(start + job.span, job.count);
  for (ty_int64 next = start + threadIdx.x; next < end; next += STEPS * GPU_THREADS) {
    ty_int64 targets[STEPS];
    bits terms[STEPS];
    UNROLLED for (int step = 0; step < STEPS; step++) {
      ty_int64 element = min(next + step * GPU_THREADS, end - 1);
      targets[step] = target_of(job, element);
      terms[step] = job.source ? ((const bits *)job.source)[element] : 1;
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      if (next + step * GPU_THREADS < end && targets[step] >= 0) add(targets[step], terms[step]);
    }
  }
}

/* Of two zeros or two NaNs the one with the higher bits stays, so that the order does not matter for them either. */
FORMULA bool replaces(bits term, bits held) {
  T a = from_bytes<T>(term), b = from_bytes<T>(held);
  return beats(OPERATION, a, b) || (!beats(OPERATION, b, a) && term > held);
}

/* Most terms are no new extreme, and only read their target. */
KERNEL(keep_extremes, gpu_accumulation, job) {
  add_span(job, [&](ty_int64 target, bits term) {
    bits *address = (bits *)job.target + target;
    for (bits held = *(volatile bits *)address, expected; replaces(term, held);) {
      held = atomicCAS(address, expected = held, term);
      if (held == expected) break;
    }
  });
}

#if !T_IS_FLOAT

KERNEL(add_atomically, gpu_accumulation, job) {
  add_span(job, [&](ty_int64 target, bits term) { atomicAdd((bits *)job.target + target, term); });
}

/* With few targets, all blocks would contend for them, so each first adds up its own terms in shared memory. An atomic
 * add there has only 32 bits. */
KERNEL(add_to_few, gpu_accumulation, job) {
  __shared__ ty_uint32 lows[GPU_FEW_TARGETS], highs[GPU_FEW_TARGETS];
  for (int i = threadIdx.x; i < job.targets; i += GPU_THREADS) lows[i] = highs[i] = 0;
  __syncthreads();
  add_span(job, [&](ty_int64 target, ty_uint64 term) {
    ty_uint32 low = (ty_uint32)term, carry = atomicAdd(&lows[target], low) + low < low, high = (term >> 32) + carry;
    if (sizeof(T) == 8 && high != 0) atomicAdd(&highs[target], high);
  });
  __syncthreads();
  for (int i = threadIdx.x; i < job.targets; i += GPU_THREADS) {
    bits sum = (bits)((ty_uint64)highs[i] << 32 | lows[i]);
    if (sum != 0) atomicAdd((bits *)job.target + i, sum);
  }
}

#endif

/* ---- Any type, with few terms along the axis ---- */

/* Each term looks at the others of its line. The first that goes to a place adds all that do, in their order. */
KERNEL(add_few_terms, gpu_accumulation, job) {
  ty_uint64 element = (ty_uint64)blockIdx.x * GPU_THREADS + threadIdx.x, rest = element;
  ty_int64 target = element < job.count ? target_of(job, element) : -1;
  if (target < 0) return;
  peel(rest, job.inner);
  int own = (int)peel(rest, job.along), count = (int)job.along.value;
  ty_int64 inner = job.inner.value, first = element - own * inner, apart = job.index_per_element ? inner : 1;
  const ty_int64 *line = job.indices + (job.index_per_element ? first : 0);
  /* A position has two spellings. */
  ty_int64 given = line[own * apart], size = job.locator.size;
  ty_int64 other = job.locator.fault != TY_FAULT_POSITION ? given : given < 0 ? given + size + 1 : given - size - 1;
  ty_uint32 alike = 0;
  _Pragma("unroll 4") for (int i = 0; i < count; i++) alike |=
      (ty_uint32)((line[i * apart] == given) | (line[i * apart] == other)) << i;
  if (__ffs(alike) - 1 != own) return;

  auto term = [&](int i) { return TERM::read(((const TERM::stored *)job.source)[first + i * inner]); };
  T sum = term(own);
  for (alike &= alike - 1; alike; alike &= alike - 1) sum = fold_pair(OPERATION, sum, term(__ffs(alike) - 1));
  RESULT::stored *total = (RESULT::stored *)job.target + target;
  *total = written(RESULT(), fold_pair(OPERATION, sum, RESULT::read(*total)));
}

/* ---- Any type, in the order of the sorted targets ---- */

/* An element that adds nothing gets a key past all targets. */
KERNEL(list_targets, gpu_accumulation, job) {
  ty_int64 element = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x;
  if (element >= job.count) return;
  ty_int64 target = target_of(job, element);
  ((key_type *)job.keys)[element] = target < 0 ? job.targets : target;
}

typedef pack<JOIN(ELEMENT, _format), WIDTH> terms;

constexpr key_type NO_KEY = ~(key_type)0;

/* Folding these in changes nothing, not even the sign of a zero. */
FORMULA terms no_terms() {
  terms all;
  UNROLLED for (int i = 0; i < WIDTH; i++) all.at[i] = OPERATION == TY_FOLD_PRODUCT ? (T)1 : (T)-0.0;
  return all;
}

template <class Pack> FORMULA terms sum_of(terms a, Pack b) {
  UNROLLED for (int i = 0; i < WIDTH; i++) a.at[i] = fold_pair(OPERATION, a.at[i], b[i]);
  return a;
}

FORMULA pack<RESULT, WIDTH> rounded(terms sums) {
  pack<RESULT, WIDTH> result;
  UNROLLED for (int i = 0; i < WIDTH; i++) result.at[i] = written(RESULT(), sums.at[i]);
  return result;
}

/* One thread's part: a chunk of the sorted keys, for a pack of columns. */
struct chunk {
  ty_int64 outer, index, column;

  __device__ ty_int64 pack_at(const gpu_segments &job, ty_int64 slices, ty_int64 slice) const {
    return (outer * slices + slice) * job.packs.value + column;
  }
  __device__ char *target(const gpu_segments &job, key_type key) const {
    return job.target + pack_at(job, job.target_along, key) * sizeof(pack<RESULT, WIDTH>);
  }
  __device__ char *edge(const gpu_segments &job, bool last) const {
    return job.edge_sums + pack_at(job, 2 * job.chunks.value, 2 * index + last) * sizeof(terms);
  }
};

/* A run of equal keys that lies inside a chunk is added to its target, which no other thread touches. The chunk's
 * first and last runs may go on in its neighbours, so their sums are left as the terms of the next launch. */
KERNEL(add_segments, gpu_segments, job) {
  ty_uint64 unit = (ty_uint64)blockIdx.x * GPU_THREADS + threadIdx.x;
  if (unit >= job.units) return;
  ty_int64 column = peel(unit, job.packs), index = peel(unit, job.chunks);
  chunk own = {(ty_int64)unit, index, column};
  ty_int64 start = index * GPU_CHUNK_KEYS;
  int count = (int)min(job.count - start, (ty_int64)GPU_CHUNK_KEYS);
  const key_type *keys = (const key_type *)job.keys + start;
  key_type head = job.edge_keys ? keys[0] : NO_KEY, tail = job.edge_keys ? keys[count - 1] : NO_KEY;

  terms sum = no_terms();
  _Pragma("unroll 1") for (int next = 0; next < count; next += STEPS) {
    key_type batch[STEPS + 1];
    ty_int64 slices[STEPS];
    pack<TERM, WIDTH> held[STEPS];
    pack<RESULT, WIDTH> targets[STEPS];
    auto completes = [&](int step) {
      key_type key = batch[step];
      return key != batch[step + 1] && key != head && key != tail && key < job.target_along;
    };
    UNROLLED for (int step = 0; step <= STEPS; step++) batch[step] = next + step < count ? keys[next + step] : NO_KEY;
    UNROLLED for (int step = 0; step < STEPS; step++) {
      ty_int64 at = start + min(next + step, count - 1);
      slices[step] = job.order ? job.order[at] - 1 : at;
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      held[step].load(job.terms + own.pack_at(job, job.count, slices[step]) * sizeof held[0]);
      if (completes(step)) targets[step].load(own.target(job, batch[step]));
    }
    UNROLLED for (int step = 0; step < STEPS; step++) {
      key_type key = batch[step];
      sum = sum_of(sum, held[step]);
      if (key == batch[step + 1]) continue;
      if (completes(step)) rounded(sum_of(sum, targets[step])).store(own.target(job, key));
      if (key == head || key == tail) sum.store(own.edge(job, key != head));
      sum = no_terms();
    }
  }

  if (!job.edge_keys) return;
  if (head == tail) no_terms().store(own.edge(job, true));
  if (own.outer != 0 || column != 0) return;
  ((key_type *)job.edge_keys)[2 * index] = head;
  ((key_type *)job.edge_keys)[2 * index + 1] = tail;
}
