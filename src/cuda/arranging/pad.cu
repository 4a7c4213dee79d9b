/* Padding or rolling, with the edge OPERATION. Each element finds its own source, so every sector is written once. */
#include "cuda/arranging/pad_job.h"

FORMULA int within(int position, int size) {
  if (OPERATION == TY_EDGE_REFLECT) return position < size ? abs(position) : 2 * (size - 1) - position;
  if (OPERATION == TY_EDGE_CIRCULAR)
    return position < 0 ? position + size : position < size ? position : position - size;
  return min(max(position, 0), size - 1);
}

FORMULA RESULT::stored padded_element(const gpu_padding &job, ty_uint32 rest) {
  const char *source = in_global(job.plan.data);
  bool is_inside = true;
  UNROLLED for (int i = 0; i < AXES; i++) {
    const ty_padded_axis &axis = job.plan.axes[i];
    int position = (int)(i < AXES - 1 ? peel(rest, job.padded_sizes[i]) : rest) - (int)axis.before;
    int nearest = within(position, (int)axis.size);
    is_inside &= nearest == position;
    source += nearest * axis.stride;
  }
  RESULT::stored element = *(const RESULT::stored *)source;
  return OPERATION != TY_EDGE_CONSTANT || is_inside ? element : from_bytes<RESULT::stored>(job.plan.constant);
}

KERNEL(pad, gpu_padding, job) {
  ty_uint32 count = (ty_uint32)job.plan.count, first = (blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x) * WIDTH;
  pack<RESULT, WIDTH> held[STEPS];
  UNROLLED for (int step = 0; step < STEPS; step++) {
    UNROLLED for (int i = 0; i < WIDTH; i++) {
      held[step].at[i] = padded_element(job, min(first + step * GPU_THREADS * WIDTH + i, count - 1));
    }
  }
  UNROLLED for (int step = 0; step < STEPS; step++) {
    ty_uint32 element = first + step * GPU_THREADS * WIDTH;
    RESULT::stored *out = (RESULT::stored *)job.plan.result + element;
    if (element + WIDTH <= count) {
      held[step].store((char *)out);
    } else {
      UNROLLED for (int i = 0; i < WIDTH; i++) if (element + i < count) out[i] = held[step].at[i];
    }
  }
}
