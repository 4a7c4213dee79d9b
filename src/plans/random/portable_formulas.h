/* Functions that give the same bits on every device. A library's logarithm can differ in its last bit, and where that
 * decides a rejection the whole draw would differ. These only add, multiply, divide and take roots, which IEEE 754
 * rounds one way, and nothing here is compiled to fused multiply-adds. Each is right to a few units in the last place,
 * and has no branch. */
#pragma once

#include "base/formulas/element.h"

#define FOR_WIDTH(for_float, for_double) (T_BITS == 32 ? (for_float) : (for_double))

#ifdef __CUDACC_RTC__
#define EACH_TERM(k, count) _Pragma("unroll") for (int k = (count); k > 0; k--)
#else
#define EACH_TERM(k, count) _Pragma("GCC unroll 16") for (int k = (count); k > 0; k--)
#endif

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

/* log(x) - less. `excess` is x - 1, which the caller may know to more digits than x has. */
FORMULA T portable_log_less(T x, T excess, T less) {
  ty_int32 exponent;
  T significand = centred_significand(x, &exponent), f = exponent == 0 ? excess : significand - 1;
  T s = f / (2 + f), square = s * s, series = 0; /* log(1 + f) is 2 atanh(s) */
  EACH_TERM(k, FOR_WIDTH(4, 10)) series = (series + (T)2 / (T)(2 * k + 1)) * square;
  return ((T)exponent * (T)0.6931471805599453 + (f - less)) + s * (series - f);
}

FORMULA T portable_log(T x) { return portable_log_less(x, x - 1, 0); }

/* log(1 + t) - t, with all its digits even for a tiny t. */
FORMULA T portable_log1p_remainder(T t) { return portable_log_less(1 + t, t, t); }

/* For x <= 0. It gives 0 where the result would be near the subnormals. */
FORMULA T portable_exp(T x) {
  const T rounder = (T)FOR_WIDTH(0x1.8p23 + 127, 0x1.8p52 + 1023), lowest = FOR_WIDTH(-87, -708);
  T biased = x * (T)1.4426950408889634 + rounder, n = biased - rounder, series = 1;
  T rest = (x - n * (T)FOR_WIDTH(0x1.62e4p-1, 0x1.62e42feep-1)) -
           n * (T)FOR_WIDTH(0x1.7f7d1cf79abcap-20, 0x1.a39ef35793c76p-33);
  EACH_TERM(k, FOR_WIDTH(7, 13)) series = 1 + series * (rest * ((T)1 / (T)k));
  T scale = T_BITS == 32 ? (T)float_from_bits(bits_of_float((float)biased) << 23)
                         : (T)double_from_bits(bits_of_double(biased) << 52);
  return x < lowest ? 0 : series * scale;
}

/* From -pi/2 to pi/2. */
FORMULA T portable_sin(T x) {
  T square = x * x, series = 1;
  EACH_TERM(k, FOR_WIDTH(6, 10)) series = 1 - series * (square * ((T)1 / (T)(2 * k * (2 * k + 1))));
  return x * series;
}
