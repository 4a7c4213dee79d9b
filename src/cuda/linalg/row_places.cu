/* Each thread follows one row through the swaps of its matrix. */
#include "plans/linalg/row_places.h"

KERNEL(follow_rows, ty_row_places_plan, plan) {
  int64_t index = (int64_t)blockIdx.x * GPU_THREADS + threadIdx.x;
  if (index >= plan.batches * plan.rows) return;
  const int32_t *pivots = plan.pivots + index / plan.rows * plan.swaps;
  int place = (int)(index % plan.rows) + 1;
  for (int row = 1; row <= plan.swaps; row++) {
    int other = pivots[row - 1];
    place = place == row ? other : place == other ? row : place;
  }
  plan.places[index] = place;
}
