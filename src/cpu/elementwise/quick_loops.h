/* Operations whose formula has no vector form or a slow one, though a simpler one is right for most elements. Each
 * function here says whether its result is, and the formula then does the others one by one. */
#pragma once

#include "cpu/elementwise/map_loops.h"

#if T_IS_FLOAT && defined(__FP_FAST_FMA)

/* The rounded quotient is the right one or one too many, and either way a fused product leaves the rest exactly. */
FORMULA bool quick_fmod(T a, T b, T *result) {
  T x = fabs(a), y = fabs(b), quotient = trunc(x / y), rest = fma(-quotient, y, x);
  *result = copysign(rest < 0 ? rest + y : rest, a);
  return (quotient < (T)(sizeof(T) == 4 ? 0x1p23 : 0x1p52)) & (y < T_HIGHEST);
}

FORMULA bool quick_remainder(T a, T b, T *result) {
  T rest;
  bool is_right = quick_fmod(a, b, &rest);
  *result = (rest != 0) & ((rest < 0) != (b < 0)) ? rest + b : rest;
  return is_right;
}

/* For float32, from Stirling's series at x + 8 and the reflection. Near a root, too many digits cancel. */
FORMULA bool quick_lgamma(T a, T unused, T *result) {
  const double pi = 3.141592653589793;
  double x = a < 0 ? 1 - (double)a : a, z = x + 8, r = 1 / z, s = r * r;
  double product = x * (x + 1) * ((x + 2) * (x + 3)) * ((x + 4) * (x + 5) * ((x + 6) * (x + 7)));
  double tail = 1.0 / 1680 - s * (1.0 / 1188 - s * (691.0 / 360360 - s / 156));
  double series = r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * tail)));
  double stirling = (z - 0.5) * log(z) - z + 0.9189385332046728 + series;
  double sine = fabs(sin(pi * ((double)a - rint((double)a)))) / pi;
  double value = stirling - log(product / (a < 0 ? sine : 1));
  *result = (T)(a < 0 ? -value : value);
  return (void)unused, (fabs(value) > 1e-5) & (fabs(value) < 1e37);
}

/* For float32, and right for every element. The slopes at a and -a add up to 1, and the one at the left is a multiple
 * of the normal density. The fraction is a minimax fit to erfc(x) exp(x^2), with a relative error of 2e-8. */
FORMULA bool quick_gelu_by_input(T g, T a, T *result) {
  static const T above[] = {1, 1.23645437, 0.729452193, 0.228150651, 0.0325544812};
  static const T below[] = {1, 2.36483383, 2.39787388, 1.32133257, 0.404413432, 0.0577006005};
  const T flat_from = 15, peak_density = (T)0.3989422804014327;
  T size = flat_from < fabs(a) ? flat_from : fabs(a), x = size * (T)M_SQRT1_2, top = above[4], bottom = below[5];
  UNROLLED for (int i = 3; i >= 0; i--) top = fma(top, x, above[i]);
  UNROLLED for (int i = 4; i >= 0; i--) bottom = fma(bottom, x, below[i]);
  T multiple = fma(size, -peak_density, top / (2 * bottom));
  T exponent = size * (-size / 2), rounded_off = fma(size, -size / 2, -exponent);
  T at_left = fma(multiple, rounded_off, multiple) * exp_of_negative(exponent);
  *result = g * (a < 0 ? at_left : 1 - at_left);
  return true;
}

/* The gradient of gelu leaves no element over, and so needs no formula. */
#define QUICK_FOR_FLOAT32(X, op) X(op, lgamma, T_BITS == 32, log_gamma(a)) X(op, gelu_by_input, T_BITS == 32, (T)NAN)
#define QUICK_OPS(X, op)                                                                                               \
  X(op, fmod, true, fmod(a, b)) X(op, remainder, true, floor_remainder(a, b)) QUICK_FOR_FLOAT32(X, op)

#elif !T_IS_FLOAT && defined(__AVX512DQ__)

/* A double divides these exactly, once its quotient is truncated. */
FORMULA bool quick_trunc_divide(T a, T b, T *result) {
  double x = (double)a, y = (double)b;
  bool is_right = (fabs(x) < 0x1p52) & (fabs(y) < 0x1p52) & (y != 0);
  *result = (T)(is_right ? x / y : 0);
  return is_right;
}

FORMULA bool quick_fmod(T a, T b, T *result) {
  bool is_right = quick_trunc_divide(a, b, result);
  *result = minus(a, times(*result, b));
  return is_right;
}

FORMULA bool quick_floor_divide(T a, T b, T *result) {
  bool is_right = quick_trunc_divide(a, b, result);
  *result = minus(*result, (times(*result, b) != a) & (is_negative(a) != is_negative(b)));
  return is_right;
}

FORMULA bool quick_remainder(T a, T b, T *result) {
  bool is_right = quick_floor_divide(a, b, result);
  *result = minus(a, times(*result, b));
  return is_right;
}

#define T_IS_INT64 (T_IS_SIGNED && T_BITS == 64)
#define QUICK_OPS(X, op)                                                                                               \
  X(op, trunc_divide, T_IS_INT64, whole_quotient(a, b))                                                                \
  X(op, fmod, T_IS_INT64, truncated_remainder(a, b))                                                                   \
  X(op, floor_divide, T_IS_INT64, floor_quotient(a, b)) X(op, remainder, T_IS_INT64, floor_remainder(a, b))

#else

#define QUICK_OPS(X, op)

#endif

/* The result may be an operand, so a block is kept aside until all of it is known. */
#define X(op, name, applies, formula)                                                                                  \
  FORMULA T formula_of_##name(T a, T b) { return (void)a, (void)b, formula; }                                          \
  static void quickly_##name(int64_t count, void *out, const void *as, const void *bs, const void *cs,                 \
                             const void *ds) {                                                                         \
    const T *a = as, *b = TY_OP_##name == TY_OP_lgamma ? as : bs;                                                      \
    int64_t first = 0;                                                                                                 \
    for (; first + LANES <= count; first += LANES) {                                                                   \
      T results[LANES];                                                                                                \
      same_width are_wrong[LANES], any = 0;                                                                            \
      VECTORISED for (int i = 0; i < LANES; i++) are_wrong[i] =                                                        \
          !quick_##name(a[first + i], b[first + i], &results[i]);                                                      \
      for (int i = 0; i < LANES; i++) any |= are_wrong[i];                                                             \
      for (int i = 0; any && i < LANES; i++)                                                                           \
        if (are_wrong[i]) results[i] = formula_of_##name(a[first + i], b[first + i]);                                  \
      memcpy((T *)out + first, results, sizeof results);                                                               \
    }                                                                                                                  \
    if (first < count) map_padded(quickly_##name, 2, first, count, out, (const T *[]){a, b, cs, ds});                  \
  }
QUICK_OPS(X, )
#undef X

#define QUICK_OR(op, name, applies, ...) op == TY_OP_##name && (applies) ? quickly_##name:
#define MAP_ENTRY(name, arity, rule, ...)                                                                              \
  [TY_OP_##name] = QUICK_OPS(QUICK_OR, TY_OP_##name) TAKES_##rule ? map_##name : NULL,
