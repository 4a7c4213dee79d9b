/* Ranges and random numbers, by the rule OPERATION. A thread makes WIDTH neighbours at a time: one, or a group of
 * random floats. */
#include "plans/creation/fill_formulas.h"

FORMULA void make_elements(const ty_fill_parameters &fill, ty_int64 item, T *out) {
#if WIDTH > 1
  static_assert(WIDTH == RANDOM_GROUP);
  random_group(OPERATION, &fill, item, out);
#else
  *out = fill_element(OPERATION, &fill, item);
#endif
}

KERNEL(fill, ty_fill_plan, job) {
  ty_int64 item = (ty_int64)blockIdx.x * (GPU_THREADS * STEPS) + threadIdx.x;
  _Pragma("unroll 1") for (int step = 0; step < STEPS && item * WIDTH < job.fill.count; step++, item += GPU_THREADS) {
    T values[WIDTH];
    pack<RESULT, WIDTH> result;
    make_elements(job.fill, item, values);
    UNROLLED for (int i = 0; i < WIDTH; i++) result.at[i] = written(RESULT(), values[i]);

    RESULT::stored *out = (RESULT::stored *)job.data + item * WIDTH;
    ty_int64 left = job.fill.count - item * WIDTH;
    if (left >= WIDTH && (ty_uint64)job.data % sizeof result == 0) {
      result.store((char *)out);
    } else {
      UNROLLED for (int i = 0; i < WIDTH; i++) if (i < left) out[i] = result.at[i];
    }
  }
}
