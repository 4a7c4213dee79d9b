/* Special functions: the logarithm of the gamma function, its derivatives, and the inverse of erf. The fractions are
 * minimax fits of the relative error. Their coefficients are all positive, so nothing cancels in them. */
#ifndef TY_FORMULAS_SPECIAL_H
#define TY_FORMULAS_SPECIAL_H

#ifndef __CUDACC_RTC__
#include "base/formulas/arithmetic.h"
#endif

#if T_IS_FLOAT

/* A GPU skips the cases that an element does not have. The CPU computes all, as a branch would keep it from vectors. */
#ifdef __CUDACC_RTC__
#define MAY_SKIP true
#define EACH_COEFFICIENT(i, list) _Pragma("unroll") for (int i = sizeof(list) / sizeof *(list); i-- > 0;)
#else
#define MAY_SKIP false
#define EACH_COEFFICIENT(i, list) _Pragma("GCC unroll 16") for (int i = sizeof(list) / sizeof *(list); i-- > 0;)
#endif

#if defined(__CUDACC_RTC__) || defined(__FP_FAST_FMA)
#define HORNER_STEP(sum, x, coefficient) fma(sum, x, coefficient)
#else
#define HORNER_STEP(sum, x, coefficient) ((sum) * (x) + (coefficient))
#endif

/* Declares `name` as a polynomial in x, whose coefficients follow from the constant up. */
#define POLYNOMIAL(type, name, x, ...)                                                                                 \
  const type name##_coefficients[] = {__VA_ARGS__};                                                                    \
  type name = 0;                                                                                                       \
  EACH_COEFFICIENT(i, name##_coefficients) name = HORNER_STEP(name, x, name##_coefficients[i])

#define TY_PI 3.141592653589793

/* ---- The logarithm of gamma, and its derivatives. They are computed in double, as reflections cancel. ---- */

/* C's lgamma writes a global variable, which threads would race for. */
FORMULA T log_gamma(T a) {
#ifdef __CUDACC_RTC__
  return lgamma(a);
#else
  return (T)lgamma_r((double)a, &(int){0});
#endif
}

/* From 0 to 10. The root is a factor, in two parts, so the result keeps its digits near there. */
FORMULA double digamma_of_small(double x) {
  POLYNOMIAL(double, above, x, 0.6841666717870696, 2.436511523598305, 2.7695142428088966, 1.4191615446266777,
             0.3654246178366542, 0.04800090881463758, 0.0030494794960896653, 8.131902892656462e-05,
             6.464936769282104e-07, 2.5842567446264633e-10);
  POLYNOMIAL(double, below, x, 1, 2.2999012277885527, 1.9288945700801556, 0.7725187047584249, 0.159660401379063,
             0.016986649504829966, 0.0008697914276532931, 1.826267392332451e-05, 1.0618358873331324e-07);
  return (x - 1.4616321449683622 - 9.549995429965697e-17) * above / (x * below);
}

/* From 10 on, by the asymptotic series. */
FORMULA double digamma_of_large(double x) {
  double r = 1 / x, s = r * r;
  POLYNOMIAL(double, series, s, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12);
  return log(x) - (r / 2 + s * series);
}

FORMULA double positive_digamma(double x) {
  if (MAY_SKIP) return x < 10 ? digamma_of_small(x) : digamma_of_large(x);
  double of_small = digamma_of_small(x), of_large = digamma_of_large(x < 10 ? 10 : x);
  return x < 10 ? of_small : of_large;
}

FORMULA T digamma(T a) {
  double x = a, value = positive_digamma(x < 0 ? 1 - x : x);
  if (MAY_SKIP && !(x < 0)) return (T)value;
  double from_pole = x - rint(x), periodic = TY_PI / tan(TY_PI * from_pole);
  return (T)(x < 0 ? (from_pole == 0 ? NAN : value - (fabs(from_pole) == 0.5 ? 0 : periodic)) : value);
}

/* The fraction is trigamma(x + 1), which goes to 1 / x. */
FORMULA double positive_trigamma(double x) {
  POLYNOMIAL(double, above, x, 1.6449340668482264, 5.566659223328821, 8.3698485700356, 7.286189901301542,
             4.019757368353438, 1.4432963776337988, 0.33087742212660937, 0.04456985202408363, 0.0027256337634401244);
  POLYNOMIAL(double, below, x, 1, 4.845648947450157, 10.196378530952071, 12.28832231958554, 9.402557284818819,
             4.767117812888247, 1.6123356749594915, 0.3533894842855982, 0.04593266890580372, 0.0027256337634401244);
  double r = 1 / x;
  return x > 1e20 ? r : r * r + above / below;
}

FORMULA T trigamma(T a) {
  double x = a, value = positive_trigamma(x < 0 ? 1 - x : x);
  if (MAY_SKIP && !(x < 0)) return (T)value;
  double root = TY_PI / sin(TY_PI * (x - rint(x)));
  return (T)(x < 0 ? root * root - value : value);
}

FORMULA double whole_power(double x, int exponent) {
  double power = 1;
  for (; exponent > 0; exponent /= 2, x *= x) power *= exponent % 2 ? x : 1;
  return power;
}

/* The sum of order! / (x + k)^(order + 1) over k from 0, for x > 0. It is taken relative to the first term, one by one
 * until the asymptotic series is exact for the rest. That has Bernoulli's numbers. */
FORMULA double polygamma_magnitude(int order, double x) {
  const double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  const double exact_from = 16 + 2 * order, negligible = 1e-18;
  double sum = 0, term = 1, z = x, factorial = 1;
  for (int k = 1; z < exact_from && term > negligible; k++) {
    sum += term;
    z = x + k;
    term = whole_power(x / z, order + 1);
  }
  double series = z / order + 0.5, factor = (order + 1) / (2 * z), step = 1 / (z * z);
  for (int k = 1; k <= 7; k++) {
    series += bernoulli[k - 1] * factor;
    factor *= step * ((2 * k + order) * (2 * k + order + 1)) * (1.0 / ((2 * k + 1) * (2 * k + 2)));
  }
  for (int i = 2; i <= order; i++) factorial *= i;
  /* The power is applied in halves, as it may be out of range where the result is not. */
  double half = pow(x, -0.5 * order);
  return x == 0          ? INFINITY
         : x == INFINITY ? 0
                         : factorial * half * ((z < exact_from ? sum : sum + term * series) / x) * half;
}

/* Derivative number `order` of digamma, from 1 to 170. The reflection's periodic term comes from the distances to the
 * two nearest poles. If both of those terms overflow, the nearer pole decides. */
FORMULA T polygamma(T order, T a) {
  if (!(order >= 1 && order <= 170)) return (T)NAN;
  int n = (int)order;
  double x = a, sign = n % 2 ? 1 : -1;
  if (!(x < 0)) return (T)(sign * polygamma_magnitude(n, x));
  if (x == floor(x)) return n % 2 && x > T_LOWEST ? T_HIGHEST : (T)NAN;
  double below = x - floor(x), above = ceil(x) - x;
  double periodic = sign * polygamma_magnitude(n, below) + polygamma_magnitude(n, above);
  if (periodic != periodic) periodic = below == above ? 0 : copysign((double)INFINITY, below - above);
  return (T)(periodic - polygamma_magnitude(n, 1 - x));
}

/* ---- The inverse of erf. Over its argument, it is a smooth function of w = -log(1 - a^2). ---- */

/* For float32, where w is at most 16. */
FORMULA T short_erfinv_ratio(T w) {
  POLYNOMIAL(T, above, w, 0.886226937F, 0.306513547F, 0.0595811034F, 0.00776429809F, 0.000643765372F, 2.43203322e-05F);
  POLYNOMIAL(T, below, w, 1, 0.0840644775F, 0.0321883879F, 0.00187620735F, 0.000179554716F, 1.29145275e-06F);
  return above / below;
}

/* For float64, where w is at most 36.1. */
FORMULA double long_erfinv_ratio(double w) {
  POLYNOMIAL(double, above, w, 0.886226925452758, 0.36739245329556697, 0.10591947610218727, 0.022115999121169582,
             0.0035502338131767493, 0.00045559149500324514, 4.726151141932517e-05, 3.9959443079512655e-06,
             2.793107269457141e-07, 1.64018485386993e-08, 7.993882956032827e-10, 2.8193954959338008e-11,
             1.1295864216296417e-12, 1.5304492296226538e-14, 3.610966581753062e-17);
  POLYNOMIAL(double, below, w, 1, 0.15275860264768623, 0.06649318461938561, 0.008191481934000327, 0.0015419252545364266,
             0.00014833013947351085, 1.5278613987075976e-05, 1.119411244657689e-06, 7.081902672777462e-08,
             3.985667722286141e-09, 1.5045715411276823e-10, 6.169137160952063e-12, 1.5947793990410305e-13,
             9.695013692344513e-16, 6.042052848422931e-19);
  return above / below;
}

FORMULA T inverse_erf(T a) {
  T w = -log((1 - a) * (1 + a)), ratio = T_BITS == 32 ? short_erfinv_ratio(w) : (T)long_erfinv_ratio(w);
  return a * (fabs(a) == 1 ? T_HIGHEST : ratio);
}

#endif

#endif
