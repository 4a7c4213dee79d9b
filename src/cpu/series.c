/* Ranges and random numbers. */
#include "cpu/cpu.h"
#include "cpu/staging.h"

enum { RANDOM_NUMBERS_PER_THREAD = 4096 };

static void fill_range(void *context, int64_t begin, int64_t end) {
  const ty_series_plan *plan = context;
  const ty_loops *loops = ty_loops_for(ty_math_dtype(plan->dtype));
  int64_t size = ty_size_of(plan->dtype), capacity = TY_TILE_BYTES / sizeof(float);
  ty_buffer buffer;
  for (; begin < end; begin += capacity) {
    ty_extent extent = {ty_min(capacity, end - begin), 1};
    ty_grid out = ty_packed(plan->data + begin * size, plan->dtype, extent);
    ty_grid computed = ty_is_half(plan->dtype) ? ty_packed(buffer.bytes, TY_FLOAT32, extent) : out;
    loops->series(plan->rule, &plan->series, begin, extent.width, computed.data);
    if (computed.data != out.data) ty_store_tile(&out, plan->dtype, &computed, extent);
  }
}

ty_status ty_cpu_series(const ty_queue *queue, const ty_series_plan *plan) {
  (void)queue;
  bool is_range = plan->rule == TY_INTEGER_STEPS || plan->rule == TY_REAL_STEPS || plan->rule == TY_EVEN_SPACING;
  int64_t grain = is_range ? TY_BYTES_PER_THREAD / ty_size_of(plan->dtype) : RANDOM_NUMBERS_PER_THREAD;
  ty_parallel(plan->series.count, grain, fill_range, (void *)plan);
  return TY_OK;
}
