/* Cross products. A thread takes a vector. */
#include "plans/products/cross.h"

KERNEL(cross, ty_cross_plan, plan) {
  typedef RESULT::stored stored;
  ty_int64 vector = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x, outer = vector / plan.inner,
           inner = vector % plan.inner;
  if (outer >= plan.outer) return;
  auto read = [&](const char *data, ty_around_axis strides, int i) {
    return RESULT::read(((const stored *)data)[outer * strides.outer + i * strides.along + inner * strides.inner]);
  };
  T a[3], b[3];
  UNROLLED for (int i = 0; i < 3; i++) a[i] = read(plan.a, plan.a_strides, i), b[i] = read(plan.b, plan.b_strides, i);
  UNROLLED for (int i = 0; i < 3; i++) {
    T product = plus(times(a[(i + 1) % 3], b[(i + 2) % 3]), times((T)-1, times(a[(i + 2) % 3], b[(i + 1) % 3])));
    ((stored *)plan.result)[(outer * 3 + i) * plan.inner + inner] = written(RESULT(), product);
  }
}
