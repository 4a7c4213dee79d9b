/* Distances between rows. A block takes a square tile of them, and its rows pass through shared memory in pieces. */
#include "plans/products/cdist.h"

constexpr int SIDE = 16;

KERNEL(cdist, ty_cdist_plan, plan) {
  __shared__ double a_piece[SIDE][SIDE + 1], b_piece[SIDE][SIDE + 1];
  int down = threadIdx.x / SIDE, across = threadIdx.x % SIDE;
  ty_int64 tiles_across = (plan.other_rows + SIDE - 1) / SIDE, tiles_down = (plan.rows + SIDE - 1) / SIDE;
  ty_int64 batch = blockIdx.x / (tiles_across * tiles_down);
  ty_int64 row = blockIdx.x / tiles_across % tiles_down * SIDE + down, first_other = blockIdx.x % tiles_across * SIDE;
  const T *a = (const T *)plan.a + (batch * plan.rows + row) * plan.length;
  const T *b = (const T *)plan.b + (batch * plan.other_rows + first_other) * plan.length;

  ty_differences found = {0, 0};
  for (ty_int64 k = across; k - across < plan.length; k += SIDE) {
    a_piece[down][across] = k < plan.length && row < plan.rows ? a[k] : 0;
    b_piece[down][across] = k < plan.length && first_other + down < plan.other_rows ? b[down * plan.length + k] : 0;
    __syncthreads();
    UNROLLED for (int i = 0; i < SIDE; i++) add_difference(&found, plan.p, a_piece[down][i] - b_piece[across][i]);
    __syncthreads();
  }
  if (row >= plan.rows || first_other + across >= plan.other_rows) return;

  double distance = distance_of(found, plan.p);
  if (needs_scaling(found, plan.p)) {
    double sum = 0;
    for (ty_int64 k = 0; k < plan.length; k++)
      sum += pow(fabs((double)a[k] - b[across * plan.length + k]) / found.largest, plan.p);
    distance = found.largest * pow(sum, 1 / plan.p);
  }
  ((T *)plan.result)[(batch * plan.rows + row) * plan.other_rows + first_other + across] = (T)distance;
}
