/* Keeping one side of a diagonal. Rows that lie wholly on one side are taken together. */
#include "base/threads.h"
#include "cpu/cpu.h"

#include <string.h>

static void write_side(const ty_triangle_plan *plan, bool is_upper, int64_t first, int64_t count) {
  int64_t size = ty_size_of(plan->dtype);
  if (is_upper != plan->keeps_upper)
    memset(plan->result + first * size, 0, (size_t)(count * size));
  else if (plan->data != plan->result)
    memcpy(plan->result + first * size, plan->data + first * size, (size_t)(count * size));
}

static void write_rows(void *context, int64_t begin, int64_t end) {
  const ty_triangle_plan *plan = context;
  for (int64_t row = begin % plan->rows, count; begin < end; begin += count) {
    int64_t cut = plan->first_cut + row, left = ty_min(plan->rows - row, end - begin);
    count = cut >= plan->columns ? left : cut <= 0 ? ty_min(1 - cut, left) : 1;
    int64_t lower = cut >= plan->columns ? count * plan->columns : ty_max(cut, 0);
    write_side(plan, false, begin * plan->columns, lower);
    write_side(plan, true, begin * plan->columns + lower, count * plan->columns - lower);
    row = row + count < plan->rows ? row + count : 0;
  }
}

ty_status ty_cpu_triangle(const ty_queue *queue, const ty_triangle_plan *plan) {
  (void)queue;
  ty_parallel(plan->matrices * plan->rows, TY_BYTES_PER_THREAD / (plan->columns * ty_size_of(plan->dtype)), write_rows,
              (void *)plan);
  return TY_OK;
}
