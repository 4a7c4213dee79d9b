/* Tells GCC of the vector functions in glibc's libmvec, which its own headers do only under -ffast-math. Elsewhere
 * the loops call the scalar functions. */
#pragma once

#include <math.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)

#define HAS_VECTOR_FORM __attribute__((simd("notinbranch")))
#define UNARY(name)                                                                                                    \
  HAS_VECTOR_FORM double name(double);                                                                                 \
  HAS_VECTOR_FORM float name##f(float)
#define BINARY(name)                                                                                                   \
  HAS_VECTOR_FORM double name(double, double);                                                                         \
  HAS_VECTOR_FORM float name##f(float, float)

UNARY(exp);
UNARY(log);
UNARY(sin);
UNARY(cos);
BINARY(pow);

#if __GLIBC_PREREQ(2, 35)
UNARY(exp2);
UNARY(expm1);
UNARY(log1p);
UNARY(log2);
UNARY(log10);
UNARY(tan);
UNARY(asin);
UNARY(acos);
UNARY(atan);
UNARY(sinh);
UNARY(cosh);
UNARY(tanh);
UNARY(asinh);
UNARY(acosh);
UNARY(atanh);
UNARY(erf);
UNARY(erfc);
BINARY(atan2);
BINARY(hypot);
#endif

#endif
