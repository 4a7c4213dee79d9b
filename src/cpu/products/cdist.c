/* Distances between rows. Each row meets several others at once, whose sums do not wait for each other. */
#include "base/threads.h"
#include "cpu/cpu.h"

#include <string.h>

enum { AT_ONCE = 4, LANES = 4, LONGEST_FLOAT_SUM = 64 * LANES };

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));

static inline double element(const ty_cdist_plan *plan, const char *data, int64_t index) {
  return plan->dtype == TY_FLOAT64 ? ((const double *)data)[index] : ((const float *)data)[index];
}

/* `a` and `b` are where the two rows start. */
static double distance_between(const ty_cdist_plan *plan, int64_t a, int64_t b) {
  ty_differences found = {0};
  for (int64_t k = 0; k < plan->length; k++)
    add_difference(&found, plan->p, element(plan, plan->a, a + k) - element(plan, plan->b, b + k));
  if (!needs_scaling(found, plan->p)) return distance_of(found, plan->p);
  double sum = 0;
  for (int64_t k = 0; k < plan->length; k++)
    sum += pow(fabs(element(plan, plan->a, a + k) - element(plan, plan->b, b + k)) / found.largest, plan->p);
  return found.largest * pow(sum, 1 / plan->p);
}

/* The usual case, in float32's own vectors. */
static void add_squares(const ty_cdist_plan *plan, int64_t a, const int64_t *b, double *sums) {
  const float *own = (const float *)plan->a + a, *others = (const float *)plan->b;
  int64_t whole = plan->length / LANES * LANES;
  for (int64_t start = 0; start < whole; start += LONGEST_FLOAT_SUM) {
    floats partial[AT_ONCE] = {{0}}, x, y;
    for (int64_t k = start, end = ty_min(whole, start + LONGEST_FLOAT_SUM); k < end; k += LANES) {
      memcpy(&x, own + k, sizeof x);
#pragma GCC unroll 4
      for (int i = 0; i < AT_ONCE; i++) memcpy(&y, others + b[i] + k, sizeof y), partial[i] += (x - y) * (x - y);
    }
    for (int i = 0; i < AT_ONCE; i++)
      for (int lane = 0; lane < LANES; lane++) sums[i] += partial[i][lane];
  }
  for (int64_t k = whole; k < plan->length; k++)
    for (int i = 0; i < AT_ONCE; i++) sums[i] += (own[k] - others[b[i] + k]) * (own[k] - others[b[i] + k]);
}

/* Outside this range, a square in float32 may have overflowed, or vanished where it counts. */
static bool is_trusted(double sum) { return sum > 1e-25 && sum < 1e37; }

static void measure_rows(void *context, int64_t begin, int64_t end) {
  const ty_cdist_plan *plan = context;
  for (int64_t row = begin; row < end; row++) {
    int64_t a = row * plan->length, first_other = row / plan->rows * plan->other_rows, b[AT_ONCE];
    for (int64_t first = 0; first < plan->other_rows; first += AT_ONCE) {
      double sums[AT_ONCE] = {0};
      for (int i = 0; i < AT_ONCE; i++) b[i] = (first_other + ty_min(first + i, plan->other_rows - 1)) * plan->length;
      if (plan->dtype == TY_FLOAT32 && plan->p == 2) add_squares(plan, a, b, sums);
      for (int i = 0; i < AT_ONCE && first + i < plan->other_rows; i++) {
        double distance = is_trusted(sums[i]) ? sqrt(sums[i]) : distance_between(plan, a, b[i]);
        int64_t index = row * plan->other_rows + first + i;
        if (plan->dtype == TY_FLOAT64)
          ((double *)plan->result)[index] = distance;
        else
          ((float *)plan->result)[index] = (float)distance;
      }
    }
  }
}

ty_status ty_cpu_cdist(const ty_queue *queue, const ty_cdist_plan *plan) {
  enum { DIFFERENCES_PER_THREAD = 1 << 15 };
  (void)queue;
  int64_t grain = ty_ceil_div(DIFFERENCES_PER_THREAD, plan->other_rows * plan->length);
  ty_parallel(plan->batches * plan->rows, grain, measure_rows, (void *)plan);
  return TY_OK;
}
