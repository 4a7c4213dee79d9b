/* Ranges and random numbers. */
#include "cpu/cpu.h"
#include "cpu/staging.h"

/* Threads share out runs of elements, so that none starts within a group of random floats. */
enum { RUN = 64, RANDOM_NUMBERS_PER_THREAD = 8192 };

static void fill_runs(void *context, int64_t first_run, int64_t end_run) {
  const ty_fill_plan *plan = context;
  int64_t end = ty_min(end_run * RUN, plan->fill.count);
  const ty_loops *loops = ty_loops_for(ty_math_dtype(plan->dtype));
  int64_t size = ty_size_of(plan->dtype), capacity = TY_TILE_BYTES / sizeof(float);
  ty_buffer buffer;
  for (int64_t begin = first_run * RUN; begin < end; begin += capacity) {
    ty_extent extent = {ty_min(capacity, end - begin), 1};
    ty_grid out = ty_packed(plan->data + begin * size, plan->dtype, extent);
    ty_grid computed = ty_is_half(plan->dtype) ? ty_packed(buffer.bytes, TY_FLOAT32, extent) : out;
    loops->fill(plan->rule, &plan->fill, begin, extent.width, computed.data);
    if (computed.data != out.data) ty_store_tile(&out, plan->dtype, &computed, TY_FLOAT32, extent);
  }
}

ty_status ty_cpu_fill(const ty_queue *queue, const ty_fill_plan *plan) {
  (void)queue;
  bool is_range = plan->rule == TY_INTEGER_STEPS || plan->rule == TY_REAL_STEPS || plan->rule == TY_EVEN_SPACING;
  int64_t grain = is_range ? TY_BYTES_PER_THREAD / ty_size_of(plan->dtype) : RANDOM_NUMBERS_PER_THREAD;
  ty_parallel(ty_ceil_div(plan->fill.count, RUN), grain / RUN, fill_runs, (void *)plan);
  return TY_OK;
}
