/* Writes out which probabilities attention's dropout keeps. */
#include "plans/attention/dropout_formulas.h"

KERNEL(mark_kept_scores, ty_attention_dropout_plan, job) {
  ty_int64 index = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x;
  if (index < job.batches * job.queries * job.keys) job.is_kept[index] = is_kept_at(&job, index);
}
