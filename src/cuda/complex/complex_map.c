/* Complex maps: see complex_map.cu. */
#include "cuda/complex/complex_job.h"
#include "cuda/walk.h"

static uint8_t contents_of(const ty_plan_operand *operand) {
  if (!operand->data) return GPU_COMPLEX_VALUE;
  if (ty_is_complex(operand->dtype)) return GPU_COMPLEX_PAIRS;
  return operand->dtype == TY_BOOL ? GPU_COMPLEX_BOOLS : GPU_COMPLEX_REALS;
}

ty_status gpu_complex_map(const ty_queue *queue, const ty_complex_map_plan *plan) {
  enum { BYTES_PER_THREAD = 32 };
  struct {
    gpu_complex_values values;
    gpu_walk walk;
  } job;
  _Static_assert(sizeof job.values == sizeof plan->values, "each input has a value");
  memcpy(&job.values, plan->values, sizeof job.values);
  gpu_layout layout = gpu_layout_of_walk(&plan->walk);
  gpu_describe_walk(&layout, &job.walk);

  gpu_key key = gpu_key_of(GPU_KERNEL_complex_map, plan->op, ty_real_dtype(plan->dtype));
  key.operand_count = (uint8_t)layout.operand_count;
  key.axes = (uint8_t)layout.ndim;
  key.steps = BYTES_PER_THREAD / ty_size_of(plan->dtype);
  key.wide = gpu_is_wide(&layout);
  for (int i = 0; i < layout.operand_count; i++) {
    key.dtypes[i] = key.math;
    key.accesses[i] = contents_of(&layout.operands[i]);
  }
  return gpu_launch(queue, key, ty_ceil_div(layout.numel, (int64_t)GPU_THREADS * key.steps), &job);
}
