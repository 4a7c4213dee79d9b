/* Complex products, which are running if OPERATION is 1. A thread takes one line. The factors' parts are of type T. */
#include "plans/complex/complex_product.h"

template <class Part> struct alignas(2 * sizeof(Part)) parts { Part re, im; };

KERNEL(multiply_complex_lines, ty_complex_product_plan, plan) {
  typedef RESULT::stored result_part;
  ty_int64 line = (ty_int64)blockIdx.x * GPU_THREADS + threadIdx.x, inner = plan.sizes.inner;
  if (line >= plan.sizes.outer * inner) return;
  ty_int64 at = line / inner * plan.sizes.along * inner + line % inner;
  parts<result_part> *results = (parts<result_part> *)plan.result;
  double re = 0, im = 0;
  for (ty_int64 i = 0; i < plan.sizes.along; i++, at += inner) {
    parts<T> factor = ((const parts<T> *)plan.factors)[at];
    double next_re = re * factor.re - im * factor.im, next_im = re * factor.im + im * factor.re;
    re = i == 0 ? factor.re : next_re;
    im = i == 0 ? factor.im : next_im;
    if (OPERATION) results[at] = {(result_part)re, (result_part)im};
  }
  if (!OPERATION) results[line] = {(result_part)re, (result_part)im};
}
