/* Functions that give the same bits on every device. A library's logarithm can differ in its last bit, and where that
 * decides a rejection the whole draw would differ. These use only what IEEE 754 rounds one way: arithmetic, roots and
 * fma, which the compilers are told never to choose by themselves. Each is right to a few units in the last place, and
 * has no branch. */
#pragma once

#include "base/formulas/special.h"

#define FOR_WIDTH(for_float, for_double) (T_BITS == 32 ? (for_float) : (for_double))

/* Declares `name` as the first `count` terms of a polynomial in x, whose coefficients follow from the constant up. */
#define PORTABLE_POLYNOMIAL(name, x, count, ...)                                                                       \
  const T name##_coefficients[] = {__VA_ARGS__};                                                                       \
  T name = name##_coefficients[(count)-1];                                                                             \
  EACH_COEFFICIENT(i, name##_coefficients) name = i < (count)-1 ? fma(name, x, name##_coefficients[i]) : name

/* x is 2^exponent times what this gives, which is from sqrt(1/2) to sqrt(2). x is positive and normal. */
FORMULA T centred_significand(T x, ty_int32 *exponent) {
  if (T_BITS == 32) {
    ty_uint32 bits = bits_of_float((float)x);
    *exponent = (ty_int32)(bits - 0x3f3504f3) >> 23;
    return float_from_bits(bits - ((ty_uint32)*exponent << 23));
  }
  ty_uint64 bits = bits_of_double(x), above = bits - 0x3fe6a09e667f3bcdULL;
  *exponent = (ty_int32)(above >> 32) >> 20;
  return (T)double_from_bits(bits - (above & 0xfffULL << 52));
}

/* log(1 + f) - f, for such a significand 1 + f. Float32 has a minimax fit, and float64 the series of 2 atanh(s). */
FORMULA T log_remainder_near_one(T f) {
  if (T_BITS == 32) {
    PORTABLE_POLYNOMIAL(fit, f, 9, -0.5, 0.333333281, -0.250005636, 0.200013596, -0.166318793, 0.142035366,
                        -0.130829044, 0.127222684, -0.0778679921);
    return f * f * fit;
  }
  T s = f / (2 + f), square = s * s;
  PORTABLE_POLYNOMIAL(series, square, 10, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19,
                      2. / 21);
  return s * fma(series, square, -f);
}

/* log(x) - less. `excess` is x - 1, which the caller may know to more digits than x has. */
FORMULA T portable_log_less(T x, T excess, T less) {
  ty_int32 exponent;
  T significand = centred_significand(x, &exponent), f = exponent == 0 ? excess : significand - 1;
  return fma((T)exponent, (T)0.6931471805599453, f - less) + log_remainder_near_one(f);
}

FORMULA T portable_log(T x) { return portable_log_less(x, x - 1, 0); }

/* log(1 + t) - t, with all its digits even for a tiny t. */
FORMULA T portable_log1p_remainder(T t) { return portable_log_less(1 + t, t, t); }

/* For x below 1. It gives 0 where the result would be near the subnormals. */
FORMULA T portable_exp(T x) {
  const T rounder = (T)FOR_WIDTH(0x1.8p23 + 127, 0x1.8p52 + 1023), ln2 = (T)0.6931471805599453;
  const T rest_of_ln2 = (T)FOR_WIDTH(-1.904654299957768e-9, 2.3190468138462996e-17);
  T biased = fma(x, (T)1.4426950408889634, rounder), n = biased - rounder, rest = fma(-n, rest_of_ln2, fma(-n, ln2, x));
  PORTABLE_POLYNOMIAL(series, rest, FOR_WIDTH(8, 14), 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
                      1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800);
  T scale = T_BITS == 32 ? (T)float_from_bits(bits_of_float((float)biased) << 23)
                         : (T)double_from_bits(bits_of_double(biased) << 52);
  return x < FOR_WIDTH(-87, -708) ? 0 : series * scale;
}

/* From -pi/2 to pi/2. */
FORMULA T portable_sin(T x) {
  T square = -x * x;
  PORTABLE_POLYNOMIAL(series, square, FOR_WIDTH(7, 10), 1, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800,
                      1. / 6227020800, 1. / 1307674368000, 1. / 355687428096000, 1 / 121645100408832000.);
  return x * series;
}
