/* Cross entropy, which on a GPU carries on past a bad label. */
#include "mock.h"

ty_status mock_run_cross_entropy(const ty_queue *none, const ty_cross_entropy_plan *plan) {
  ty_int64 *labels;
  TY_TRY(ty_scratch(plan->rows * (int64_t)sizeof *labels, &labels));
  TY_TRY(mock_convert((ty_walk){plan->rows, 1, .sizes = {plan->rows}},
                      (ty_plan_operand){(char *)labels, 0, TY_INT64, {sizeof *labels}},
                      (ty_plan_operand){(char *)plan->labels, 0, plan->label_dtype, {ty_size_of(plan->label_dtype)}}));
  for (const ty_int64 *label = labels; plan->blame && label < labels + plan->rows; label++)
    if (*label != plan->ignored_label && (*label < 1 || *label > plan->classes))
      TY_TRY(mock_leave_fault((ty_fault){TY_FAULT_LABEL, *label, plan->classes, plan->blame}));
  ty_cross_entropy_plan unchecked = *plan;
  unchecked.blame = NULL;
  return ty_cpu_backend.cross_entropy(none, &unchecked);
}
