/* Scattering along lines. A term's mark is its position, so each place gets the last of its terms. */
#include "cuda/indexing/lines.cu"

BOUNDED_KERNEL(scatter_along_lines, gpu_lines, job, BLOCK_THREADS) {
  line_share own = share_of(job);
  auto met = start_tallies(job);
  if (takes(GPU_MARKING)) mark_places(job, own, met, [](int at) { return (ty_uint32)at + 1; });
  if (SHARED_BYTES) __syncthreads();
  if (!takes(GPU_FINISHING)) return pass_on(job, met);
  finish_places(job, own, met, [&](ty_uint32 mark, int, RESULT::stored *) { return term_at(job, own, mark - 1); });
}
