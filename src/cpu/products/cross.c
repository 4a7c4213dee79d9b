/* Cross products, a vector at a time. Integers are taken as unsigned, so that they wrap. */
#include "base/threads.h"
#include "cpu/cpu.h"

#define DEFINE_CROSS(name, stored, math, read, write)                                                                  \
  static void cross_##name(void *context, int64_t begin, int64_t end) {                                                \
    const ty_cross_plan plan = *(const ty_cross_plan *)context;                                                        \
    for (int64_t outer = begin / plan.inner, inner = begin % plan.inner; begin < end; begin++) {                       \
      const stored *a = (const stored *)plan.a + outer * plan.a_strides.outer + inner * plan.a_strides.inner;          \
      const stored *b = (const stored *)plan.b + outer * plan.b_strides.outer + inner * plan.b_strides.inner;          \
      math a0 = read(a[0]), a1 = read(a[plan.a_strides.along]), a2 = read(a[2 * plan.a_strides.along]);                \
      math b0 = read(b[0]), b1 = read(b[plan.b_strides.along]), b2 = read(b[2 * plan.b_strides.along]);                \
      int64_t at = outer * 3 * plan.inner + inner;                                                                     \
      ((stored *)plan.result)[at] = (stored)write(a1 * b2 - a2 * b1);                                                  \
      ((stored *)plan.result)[at + plan.inner] = (stored)write(a2 * b0 - a0 * b2);                                     \
      ((stored *)plan.result)[at + 2 * plan.inner] = (stored)write(a0 * b1 - a1 * b0);                                 \
      if (++inner == plan.inner) inner = 0, outer++;                                                                   \
    }                                                                                                                  \
  }

DEFINE_CROSS(uint8, uint8_t, uint32_t, , )
DEFINE_CROSS(uint16, uint16_t, uint32_t, , )
DEFINE_CROSS(uint32, uint32_t, uint32_t, , )
DEFINE_CROSS(uint64, uint64_t, uint64_t, , )
DEFINE_CROSS(float16, uint16_t, float, float_from_float16, float16_from_float)
DEFINE_CROSS(bfloat16, uint16_t, float, float_from_bfloat16, bfloat16_from_float)
DEFINE_CROSS(float32, float, float, , )
DEFINE_CROSS(float64, double, double, , )

ty_status ty_cpu_cross(const ty_queue *queue, const ty_cross_plan *plan) {
  static ty_work *const loops[TY_DTYPE_COUNT] = {
      [TY_UINT8] = cross_uint8,     [TY_UINT16] = cross_uint16,   [TY_UINT32] = cross_uint32,
      [TY_UINT64] = cross_uint64,   [TY_FLOAT16] = cross_float16, [TY_BFLOAT16] = cross_bfloat16,
      [TY_FLOAT32] = cross_float32, [TY_FLOAT64] = cross_float64,
  };
  enum { VECTORS_PER_THREAD = 1 << 12 };
  (void)queue;
  ty_dtype dtype = ty_is_float(plan->dtype) ? plan->dtype : ty_integer_dtype(ty_size_of(plan->dtype), true);
  ty_parallel(plan->outer * plan->inner, VECTORS_PER_THREAD, loops[dtype], (void *)plan);
  return TY_OK;
}
