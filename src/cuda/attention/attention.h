/* What the launchers of attention share. */
#pragma once

#include "cuda/attention/attend_job.h"
#include "cuda/kernel.h"

/* Queries and keys are counted in ints. */
enum { GPU_LONGEST_ATTENTION = 1 << 30 };

static inline int64_t gpu_head_dim_of(const ty_attend_plan *plan) {
  return ty_max(plan->head_dim, plan->value_head_dim);
}

/* That one query can see. */
static inline int64_t gpu_most_keys(const ty_attend_plan *plan) { return plan->window ? plan->window : plan->keys; }

/* ---- job.c ---- */

ty_status gpu_attention_job(int device, const ty_attend_plan *plan, gpu_attention *job);
/* With the dtype, the mask, dropout and the bounds. */
gpu_key gpu_attention_key(gpu_kernel_id kernel, const ty_attend_plan *plan);
/* Whether each row of the plan's arrays is aligned words of GPU_WORD bytes. `backward` is NULL, or holds `plan`. */
bool gpu_has_whole_words(const ty_attend_plan *plan, const ty_attend_gradient_plan *backward);

/* ---- groups.c: from compute capability 8.0, for few queries ---- */

bool gpu_groups_suit(int device, const ty_attend_plan *plan);
ty_status gpu_attend_by_group(const ty_queue *queue, const ty_attend_plan *plan);

/* ---- tiles.c: from compute capability 8.0 ---- */

bool gpu_tiles_suit(int device, const ty_attend_plan *plan);
ty_status gpu_attend_in_tiles(const ty_queue *queue, const ty_attend_plan *plan);
ty_status gpu_attend_back_in_tiles(const ty_queue *queue, const ty_attend_gradient_plan *plan,
                                   gpu_attention_gradient *job);

/* ---- hopper.c ---- */

bool gpu_hopper_suits(int device, const ty_attend_plan *plan, const ty_attend_gradient_plan *backward);
ty_status gpu_attend_on_hopper(const ty_queue *queue, const ty_attend_plan *plan);
ty_status gpu_attend_back_on_hopper(const ty_queue *queue, const ty_attend_gradient_plan *plan,
                                    const gpu_attention_gradient *job);
