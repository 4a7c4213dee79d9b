/* Runs after attend_by_group, where a unit has several clusters. A block is one warp, and a thread takes one part. */
#include "cuda/attention/groups.cu"

KERNEL(merge_groups, gpu_grouped_attention, all) {
  constexpr int AT_ONCE = 16;
  const gpu_attention &job = all.attention;
  int own = blockIdx.x / (PARTS / GPU_WARP), number = blockIdx.x % (PARTS / GPU_WARP) * GPU_WARP + threadIdx.x;
  int runs = (int)job.runs.value;
  const part *of_runs = (const part *)job.partials + (ty_int64)own * runs * PARTS + number;
  target to(job, unit(all, own), number);
  part parts[AT_ONCE + 1];
  parts[AT_ONCE] = {T_LOWEST};
  for (int first = 0; first < runs; first += AT_ONCE) {
    UNROLLED for (int i = 0; i < AT_ONCE; i++) parts[i] =
        first + i < runs ? of_runs[(first + i) * PARTS] : part{T_LOWEST};
    parts[AT_ONCE] = merged<AT_ONCE + 1>([&](int i) { return parts[i]; });
  }
  to.store(job, parts[AT_ONCE]);
}
