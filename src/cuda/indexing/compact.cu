/* The indices of a mask's true elements, in order. Each block counts those of its span; in a second launch it knows
 * from the counts before it where its own indices go. */
#include "cuda/indexing/compact_job.h"
#include "cuda/reductions/fold.cu"

constexpr int WARPS = GPU_THREADS / GPU_WARP, CHUNK = GPU_THREADS * GPU_COMPACTION_STEPS;

FORMULA ty_int64 block_total(ty_int64 own) {
  __shared__ ty_int64 total;
  partial sums[] = {{own, NO_POSITION}};
  merge_threads<1, GPU_THREADS>(sums);
  if (threadIdx.x == 0) total = sums[0].value;
  __syncthreads();
  return total;
}

/* A warp reads neighbouring elements of a chunk, GPU_WARP at each step. */
FORMULA ty_int64 index_in(ty_int64 chunk, int step) {
  return chunk + (threadIdx.x / GPU_WARP * GPU_COMPACTION_STEPS + step) * GPU_WARP + threadIdx.x % GPU_WARP;
}

FORMULA bool is_true(const gpu_compaction &job, ty_int64 index) { return index < job.count && job.mask[index]; }

KERNEL(count_true, gpu_compaction, job) {
  ty_int64 start = blockIdx.x * job.span, found = 0;
  for (ty_int64 chunk = start; chunk < start + job.span; chunk += CHUNK) {
    UNROLLED for (int step = 0; step < GPU_COMPACTION_STEPS; step++) found += is_true(job, index_in(chunk, step));
  }
  found = block_total(found);
  if (threadIdx.x == 0) job.block_counts[blockIdx.x] = found;
}

/* Lists a chunk from `slot` on, and returns the slot after its last. */
FORMULA ty_int64 list_chunk(const gpu_compaction &job, ty_int64 chunk, ty_int64 slot) {
  __shared__ int warp_counts[WARPS];
  unsigned ballots[GPU_COMPACTION_STEPS], lane_bit = 1U << threadIdx.x % GPU_WARP;
  int warp = threadIdx.x / GPU_WARP, found = 0;
  UNROLLED for (int step = 0; step < GPU_COMPACTION_STEPS; step++) ballots[step] = is_true(job, index_in(chunk, step));
  UNROLLED for (int step = 0; step < GPU_COMPACTION_STEPS; step++) {
    ballots[step] = __ballot_sync(WHOLE_WARP, ballots[step]);
    found += __popc(ballots[step]);
  }
  if (lane_bit == 1) warp_counts[warp] = found;
  __syncthreads();
  ty_int64 end = slot;
  UNROLLED for (int other = 0; other < WARPS; other++) {
    if (other == warp) slot = end;
    end += warp_counts[other];
  }
  __syncthreads();
  UNROLLED for (int step = 0; step < GPU_COMPACTION_STEPS; step++) {
    ty_int64 own = slot + __popc(ballots[step] & (lane_bit - 1));
    if ((ballots[step] & lane_bit) && own < job.capacity) job.indices[own] = index_in(chunk, step);
    slot += __popc(ballots[step]);
  }
  return end;
}

KERNEL(list_true, gpu_compaction, job) {
  ty_int64 start = blockIdx.x * job.span, before = 0;
  for (int block = threadIdx.x; block < blockIdx.x; block += GPU_THREADS) before += job.block_counts[block];
  ty_int64 slot = block_total(before);
  for (ty_int64 chunk = start; chunk < start + job.span; chunk += CHUNK) slot = list_chunk(job, chunk, slot);
}
