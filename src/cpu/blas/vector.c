/* BLAS on vectors, in blocks: the library counts in ints, and a long sum would drift. */
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "cpu/openblas.h"

#include <limits.h>
#include <math.h>

enum { SUMMED_BLOCK = 1 << 12 };

static void run_blocks(void *context) {
  const ty_vector_plan *plan = context;
  int64_t size = ty_size_of(plan->dtype), block = ty_max(1, INT_MAX / ty_max(plan->x_step, plan->y_step));
  int x_step = block > 1 ? (int)plan->x_step : 1, y_step = block > 1 ? (int)plan->y_step : 1;
  double total = 0;
  if (plan->routine != TY_AXPY) block = ty_min(block, SUMMED_BLOCK);
  for (int64_t done = 0; done < plan->count; done += block) {
    int count = (int)ty_min(block, plan->count - done);
    const char *x = plan->x + done * plan->x_step * size;
    if (plan->routine == TY_AXPY) {
      TY_ROUTINE(plan, cblas_, axpy, count, plan->alpha, x, x_step, plan->y + done * plan->y_step * size, y_step);
    } else if (plan->routine == TY_ASUM) {
      total += TY_ROUTINE(plan, cblas_, asum, count, x, x_step);
    } else {
      double length = TY_ROUTINE(plan, cblas_, nrm2, count, x, x_step);
      total = isnan(total + length) ? NAN : hypot(total, length); /* for hypot, infinity beats NaN */
    }
  }
  if (plan->routine != TY_AXPY) ty_loops_for(plan->dtype)->from[TY_FLOAT64](1, plan->y, &total);
}

ty_status ty_cpu_vector(const ty_queue *queue, const ty_vector_plan *plan) {
  (void)queue;
  return ty_with_openblas(true, run_blocks, (void *)plan);
}
