/* What the launchers of reductions share. */
#pragma once

#include "cuda/kernel.h"
#include "cuda/reductions/reduce_job.h"

/* The key of the kernel, but for how it shares the work. */
gpu_key gpu_reduction_key(gpu_kernel_id kernel, const ty_reduce_plan *plan);
/* Gives the job the plan's results, and launches one pass. */
ty_status gpu_launch_reduction(const ty_queue *queue, const ty_reduce_plan *plan, gpu_key key, gpu_reduction *job,
                               int64_t runs, gpu_fusion fusion);
/* Either chain may be NULL. */
ty_status gpu_reduce_between(const ty_queue *queue, const ty_reduce_plan *plan, const ty_chain *before,
                             const ty_chain *after);
