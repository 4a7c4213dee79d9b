/* Attention and rope, which on a GPU carry on past a length or a place that is out of range. */
#include "mock.h"

ty_status mock_run_attend(const ty_queue *none, const ty_attend_plan *plan) {
  for (int64_t batch = 0; plan->blame && batch < ty_attention_batches(plan); batch++) {
    int64_t length = ((const int64_t *)plan->length.data)[ty_batch_start(plan, &plan->length, batch)];
    if (length != ty_usable_length(length, plan->keys))
      TY_TRY(mock_leave_fault((ty_fault){TY_FAULT_LENGTH, length, plan->keys, plan->blame}));
  }
  ty_attend_plan unchecked = *plan;
  unchecked.blame = NULL;
  return ty_cpu_backend.attend(none, &unchecked);
}

ty_status mock_run_rope(const ty_queue *none, const ty_rope_plan *plan) {
  for (int64_t row = 0; plan->blame && row < plan->batches * plan->tokens; row++)
    if (ty_place_of_token(plan, row) < 0)
      TY_TRY(mock_leave_fault((ty_fault){TY_FAULT_POSITION, plan->index[row], plan->places, plan->blame}));
  ty_rope_plan unchecked = *plan;
  unchecked.blame = NULL;
  return ty_cpu_backend.rope(none, &unchecked);
}
