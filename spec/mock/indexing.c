/* As on a GPU, a bad position is passed over, and reported at the next wait. */
#include "mock.h"

/* Leaves the locator with nothing for the CPU to check. */
static ty_status note_faults(ty_locator *locator, const int64_t *index) {
  for (int64_t i = 0; locator->blame && i < locator->count; i++)
    if (ty_place_of(locator->fault, locator->size, index[i]) < 0)
      TY_TRY(mock_leave_fault((ty_fault){locator->fault, index[i], locator->size, locator->blame}));
  locator->blame = NULL;
  return TY_OK;
}

ty_status mock_run_index(const ty_queue *none, const ty_index_plan *plan) {
  ty_index_plan unchecked = *plan;
  TY_TRY(note_faults(&unchecked.locator, (const int64_t *)plan->walk.operands[TY_DISPLACEMENTS].data));
  return ty_cpu_backend.index(none, &unchecked);
}

ty_status mock_run_dequantize(const ty_queue *none, const ty_dequantize_plan *plan) {
  ty_dequantize_plan unchecked = *plan;
  TY_TRY(note_faults(&unchecked.locator, plan->index));
  return ty_cpu_backend.dequantize(none, &unchecked);
}

ty_status mock_run_accumulate(const ty_queue *none, const ty_accumulate_plan *plan) {
  ty_accumulate_plan unchecked = *plan;
  TY_TRY(note_faults(&unchecked.locator, plan->indices));
  return ty_cpu_backend.accumulate(none, &unchecked);
}
