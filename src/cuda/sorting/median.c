/* Medians, from the positions that a sort gives: see median.cu. */
#include "cuda/kernel.h"
#include "cuda/sorting/median_job.h"

ty_status gpu_median(const ty_queue *queue, const ty_median_plan *plan) {
  ty_sort_plan sort = {plan->dtype, false, plan->rows, plan->length, plan->length, plan->data};
  TY_TRY(ty_scratch(plan->rows * plan->length * (int64_t)sizeof *sort.positions, &sort.positions));
  TY_TRY(gpu_sort(queue, &sort));
  return gpu_launch(queue, gpu_key_of(GPU_KERNEL_pick_medians, 0, plan->dtype), ty_ceil_div(plan->rows, GPU_THREADS),
                    &(gpu_medians){*plan, sort.positions});
}
