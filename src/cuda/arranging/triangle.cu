/* Keeping one side of a diagonal. A pack that lies wholly on the other side is not read. */
#include "cuda/arranging/triangle_job.h"

KERNEL(keep_triangle, gpu_cutting, job) {
  constexpr bool KEEPS_UPPER = OPERATION;
  ty_int64 first = (ty_int64)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x, lower[STEPS];
  pack<RESULT, WIDTH> held[STEPS] = {};
  UNROLLED for (int step = 0; step < STEPS; step++) {
    ty_uint64 item = first + step * GPU_THREADS, rest = item, column = peel(rest, job.packs) * WIDTH;
    lower[step] = job.first_cut + (ty_int64)peel(rest, job.rows) - (ty_int64)column;
    bool keeps_some = KEEPS_UPPER ? lower[step] < WIDTH : lower[step] > 0;
    if (item < job.count && keeps_some) held[step].load(job.data + item * sizeof held[0]);
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    ty_int64 item = first + step * GPU_THREADS;
    UNROLLED for (int i = 0; i < WIDTH; i++) held[step].at[i] = (i < lower[step]) == KEEPS_UPPER ? 0 : held[step].at[i];
    if (item < job.count) held[step].store(job.result + item * sizeof held[0]);
  }
}
