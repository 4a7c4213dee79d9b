/* Runs before attend_on_hopper, whose blocks take their work by ticket. It also checks the lengths, as that kernel's
 * warps move their registers about, and so cannot call a function. */
#include "cuda/attention/scores.cu"

KERNEL(clear_tickets, gpu_hopper_attention, all) {
  const gpu_attention &job = all.attention;
  if (threadIdx.x == 0) *all.tickets = 0;
  for (ty_uint32 batch = threadIdx.x; job.blame && batch < job.batches.value; batch += GPU_THREADS)
    sight_of(job, batch);
}
