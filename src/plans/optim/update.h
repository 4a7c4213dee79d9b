/* An optimiser's step, or a part of clipping, over a list of arrays. */
#pragma once

#include "plans/optim/update_list.h"
#include "plans/plan.h"

typedef struct {
  int rule;
  ty_dtype dtype; /* a float */
  ty_update_list list;
  bool has_wide_gradients; /* they are float32, beside values of a half type */
} ty_update_plan;

_Static_assert(4 + TY_UPDATE_ARRAYS * (3 + TY_MOST_MOMENTS) <= TY_MOST_LISTED, "an operand list holds them all");

static inline ty_dtype ty_gradient_dtype(const ty_update_plan *plan) {
  return plan->has_wide_gradients ? TY_FLOAT32 : plan->dtype;
}

static inline void ty_list_update(ty_operand_list *list, ty_update_plan *plan) {
  ty_update_list *all = &plan->list;
  bool writes_squares = plan->rule == TY_UPDATE_SQUARES;
  ty_list_array(list, TY_READS, &all->rate, TY_FLOAT64, 1);
  ty_list_array(list, TY_READS, &all->loss_scale, TY_FLOAT64, 1);
  ty_list_array(list, plan->rule == TY_UPDATE_COUNT ? TY_UPDATES : TY_READS, &all->steps, TY_INT64, 1);
  ty_list_array(list, writes_squares ? TY_WRITES : TY_READS, &all->squares, TY_FLOAT64,
                writes_squares ? all->chunks : 1);
  for (ty_update_array *array = all->arrays; array < all->arrays + all->count; array++) {
    ty_list_array(list, TY_READS, &array->gradients, ty_gradient_dtype(plan), array->count);
    ty_list_array(list, TY_IS_STEP(plan->rule) ? TY_UPDATES : TY_WRITES, &array->values, plan->dtype, array->count);
    for (int i = 0; i < TY_MOST_MOMENTS; i++)
      ty_list_array(list, TY_UPDATES, &array->moments[i], ty_math_dtype(plan->dtype), array->count);
    ty_list_array(list, TY_UPDATES, &array->master, TY_FLOAT32, array->count);
  }
}
