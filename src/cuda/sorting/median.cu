/* Picks the middle of each sorted row. NaN is sorted last, so a binary search finds the first. */
#include "cuda/sorting/median_job.h"

KERNEL(pick_medians, gpu_medians, job) {
  const ty_median_plan &plan = job.plan;
  ty_int64 y = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x, rank = (plan.length - 1) / 2;
  if (y >= plan.rows) return;
  const RESULT::stored *row = (const RESULT::stored *)plan.data + y * plan.length;
  const ty_int64 *order = job.order + y * plan.length;
  auto has_nan_at = [&](ty_int64 at) { return is_nan(RESULT::read(row[order[at] - 1])); };
  if (has_nan_at(plan.length - 1)) {
    rank = 0;
    for (ty_int64 open = plan.length - 1, half; open > 0; open -= half) {
      half = (open + 1) / 2;
      rank += has_nan_at(rank + half - 1) ? 0 : half;
    }
  }
  ((RESULT::stored *)plan.values)[y] = row[order[rank] - 1];
  plan.positions[y] = order[rank];
}
