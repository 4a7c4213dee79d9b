/* For code whose elements are of a type E, which is either T or its complex Z. */
#include "plans/complex/complex_formulas.h"

__device__ T real_of(T x) { return x; }
__device__ T imaginary_of(T) { return 0; }
__device__ T conjugate(T x) { return x; }

__device__ T real_of(Z z) { return z.re; }
__device__ T imaginary_of(Z z) { return z.im; }
__device__ Z conjugate(Z z) { return z_conj(z); }
__device__ Z operator+(Z a, Z b) { return z_add(a, b); }
__device__ Z operator-(Z a, Z b) { return z_sub(a, b); }
__device__ Z operator*(Z a, Z b) { return z_mul(a, b); }
__device__ Z operator/(Z a, Z b) { return z_div(a, b); }
__device__ Z operator/(Z a, T b) { return z_of(a.re / b, a.im / b); }

/* In a branch of ?:, NVRTC would leave the imaginary part of Z{x} unset. */
template <typename E> __device__ E from_real(T x) { return x; }
template <> __device__ Z from_real<Z>(T x) { return z_of(x, 0); }
