/* The loops' own exp. The library's vector form leaves each result near the ends of the range to scalar code, which is
 * forty times slower, and masked or far-off elements have such results. */
#pragma once

#include "cpu/loops/bits.h"

#if T_IS_FLOAT

#ifdef __FP_FAST_FMA
#define MULTIPLY_ADD(a, b, c) fma(a, b, c)
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

/* exp(x) is 2^n times what this gives. The low bits of `exponent` get n + bias. */
FORMULA T split_exp(T x, int bias, float_fields *exponent) {
  static const double inverse_factorials[] = {
      1,          1,           1. / 2,       1. / 6,        1. / 24,        1. / 120,        1. / 720,
      1. / 5040., 1. / 40320., 1. / 362880., 1. / 3628800., 1. / 39916800., 1. / 479001600., 1. / 6227020800.};
  enum { DEGREE = BY_WIDTH(7, 13) };
  const T rounder = (T)(BY_WIDTH(0x1.8p23, 0x1.8p52) + bias), ln2_high = (T)BY_WIDTH(0x1.62e4p-1, 0x1.62e42feep-1);
  const T ln2_low = (T)BY_WIDTH(0x1.7f7d1cf79abcap-20, 0x1.a39ef35793c76p-33);
  exponent->value = MULTIPLY_ADD(x, (T)M_LOG2E, rounder);
  T n = exponent->value - rounder, rest = MULTIPLY_ADD(n, -ln2_low, MULTIPLY_ADD(n, -ln2_high, x));
  /* The odd and even terms are summed apart, as one long chain would keep the processor waiting. */
  T square = rest * rest, sum = 0;
#pragma GCC unroll 16
  for (int i = DEGREE; i > 1; i -= 2) {
    T pair = MULTIPLY_ADD(rest, (T)inverse_factorials[i], (T)inverse_factorials[i - 1]);
    sum = i == DEGREE ? pair : MULTIPLY_ADD(sum, square, pair);
  }
  return 1 + MULTIPLY_ADD(sum, square, rest);
}

FORMULA T power_from(float_fields exponent) { return (float_fields){.bits = exponent.bits << FRACTION_BITS}.value; }

/* 64 more in the exponent keep the power of a subnormal result normal. */
FORMULA T exp_of_negative(T x) {
  float_fields exponent;
  T fraction = split_exp(x, EXPONENT_BIAS + 64, &exponent), raised = fraction * power_from(exponent);
  return (x < (T)BY_WIDTH(-104, -746) ? 0 : raised) * (T)0x1p-64;
}

/* The power is applied in two halves. At the limits, their exponents are the least and the greatest that a T has. */
FORMULA T exp_of_any(T x) {
  const T limit = (T)BY_WIDTH(176, 1418.2);
  float_fields exponent;
  T fraction = split_exp(copysign(limit < fabs(x) ? limit : fabs(x), x), 2 * EXPONENT_BIAS, &exponent);
  float_fields half = {.bits = exponent.bits / 2}, rest = {.bits = exponent.bits - half.bits};
  return fraction * power_from(half) * power_from(rest);
}

#ifdef __FP_FAST_FMA /* without it, the library's is twice as fast on ordinary elements */
#undef exp
#define exp(a) _Generic((a), T : exp_of_any, default : (exp))(a)
#endif

#endif
