/* Runs before attention's gradient on Hopper. A block fills one gpu_query_block, with four lanes for each query, and
 * clears its share of the counters. */
#include "cuda/attention/fragments.cu"

static_assert(GPU_THREADS == 4 * GPU_GROUP_ROWS);

KERNEL(find_query_terms, gpu_hopper_gradient, whole) {
  constexpr float HUGE_PEAK = 512;
  const gpu_attention &job = whole.all.forward;
  ty_uint32 batch = blockIdx.x;
  int place = threadIdx.x / 4, query = peel(batch, whole.blocks_in_batch) * GPU_GROUP_ROWS + place;
  int row = min(query, job.queries - 1);
  const stored *result = matrix_of(job, job.result, batch) + row * job.result.row_step;
  const stored *gradient = matrix_of(job, whole.all.gradient, batch) + row * whole.all.gradient.row_step;
  const float *statistics = (const float *)job.statistics + ((ty_int64)batch * job.queries + row) * TY_STATISTICS;
  float peak = statistics[TY_PEAK], sum = query == row ? statistics[TY_SUM_OF_POWERS] : 0, expected = 0;
  pack<RESULT, 8> results[STEPS / 2] = {}, gradients[STEPS / 2] = {};
  UNROLLED for (int step = 0; step < STEPS / 2; step++) {
    int column = 32 * step + threadIdx.x % 4 * 8;
    if (column >= job.value_head_dim) continue;
    results[step].load((const char *)in_global(result + column));
    gradients[step].load((const char *)in_global(gradient + column));
  }
  UNROLLED for (int i = 0; i < 4 * STEPS; i++) expected =
      fmaf(results[i / 8][i % 8], gradients[i / 8][i % 8], expected);
  expected = across_lanes<4>(expected, adding());

  bool is_huge = fabsf(peak) > HUGE_PEAK, has_peaks = __syncthreads_or(is_huge);
  gpu_query_block &block = whole.blocks[blockIdx.x];
  if (threadIdx.x % 4 == 0) {
    block.offsets[place] = sum == 0 ? INFINITY : fmaf(is_huge ? 0 : peak, LOG2_E, log2f(sum));
    block.expected[place] = query == row ? expected : 0;
    block.peaks[place] = is_huge ? peak : 0;
  }
  if (threadIdx.x == 0) block.has_peaks = has_peaks;
  if (threadIdx.x < 2) whole.turns[2 * blockIdx.x + threadIdx.x] = 0;
  if (threadIdx.x == 0 && blockIdx.x == 0) *whole.tickets = 0;
}
