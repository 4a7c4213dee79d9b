/* The irreducible blocks of a batch of matrices, a thread to each. */
#include "cuda/linalg/blocks_job.h"
#include "plans/linalg/blocks_formulas.h"

KERNEL(search_blocks, gpu_block_search, job) {
  int64_t index = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (index < job.plan.batches) find_blocks(&job.plan, index, job.room + index * room_to_find_blocks(job.plan.n));
}
