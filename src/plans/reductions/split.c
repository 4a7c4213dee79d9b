/* Splitting a reduction in two, which every backend does to share a long axis among its workers. */
#include "plans/reductions/reduce.h"
#include "plans/scratch.h"

ty_status ty_split_reduction(const ty_reduce_plan *plan, int64_t runs, ty_reduce_plan *first, ty_reduce_plan *second) {
  int64_t outputs = plan->outer.size * plan->inner.size, size = ty_size_of(plan->math);
  *first = *plan;
  first->values_dtype = plan->math;
  if (plan->fold != TY_FOLD_LENGTH) first->divisor = 0;
  first->takes_root = false;
  first->outer.out_step = plan->inner.size;
  first->inner.out_step = 1;
  TY_TRY(ty_scratch(runs * outputs * size * (plan->fold == TY_FOLD_SPREAD ? 2 : 1), &first->values));
  if (plan->positions) TY_TRY(ty_scratch(runs * outputs * (int64_t)sizeof(int64_t), &first->positions));

  *second = *plan;
  if (plan->fold == TY_FOLD_LENGTH) second->divisor = 0; /* undivided, a piece might overflow */
  second->term = (ty_reduce_term){0};
  second->dtype = plan->math;
  second->data = first->values;
  second->given_positions = first->positions;
  second->along = (ty_reduce_axis){runs, outputs * size};
  second->outer.stride = plan->inner.size * size;
  second->inner.stride = size;
  return TY_OK;
}
