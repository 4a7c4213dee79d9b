/* Making the swaps in reverse gives the inverse of their order, which is the place of each row. */
#include "cpu/cpu.h"

ty_status ty_cpu_row_places(const ty_queue *queue, const ty_row_places_plan *plan) {
  (void)queue;
  for (int64_t index = 0; index < plan->batches; index++) {
    const int32_t *pivots = plan->pivots + index * plan->swaps;
    int32_t *places = plan->places + index * plan->rows;
    for (int row = 0; row < plan->rows; row++) places[row] = row + 1;
    for (int row = plan->swaps - 1; row >= 0; row--) {
      int32_t kept = places[row];
      places[row] = places[pivots[row] - 1];
      places[pivots[row] - 1] = kept;
    }
  }
  return TY_OK;
}
