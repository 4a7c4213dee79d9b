/* The functions on T that the op table's expressions and the reductions use. Each is defined for every input. */
#ifndef TY_FORMULAS_ARITHMETIC_H
#define TY_FORMULAS_ARITHMETIC_H

#ifndef __CUDACC_RTC__
#include "base/formulas/element.h"
#endif

#if T_IS_FLOAT
FORMULA bool is_nan(T a) { return a != a; }
#else
FORMULA bool is_nan(T a) { return (void)a, false; }
#endif

/* NaN wins, on whichever side it is. In two steps, each of which is one vector instruction. */
FORMULA T nan_or(T a, T otherwise) { return is_nan(a) ? a : otherwise; }
FORMULA T smaller(T a, T b) { return nan_or(a, a < b ? a : b); }
FORMULA T larger(T a, T b) { return nan_or(a, a > b ? a : b); }

#if T_IS_FLOAT

FORMULA T plus(T a, T b) { return a + b; }
FORMULA T times(T a, T b) { return a * b; }
/* Rounds once where the processor can. */
#if defined(__CUDACC_RTC__) || defined(__FMA__) || defined(__FP_FAST_FMA)
FORMULA T multiply_add(T a, T b, T c) { return fma(a, b, c); }
#else
FORMULA T multiply_add(T a, T b, T c) { return a * b + c; }
#endif

/* In double, so that the result is what Lua gives for the same two numbers. */
FORMULA T floor_quotient(T a, T b) { return (T)floor((double)a / (double)b); }
FORMULA T whole_quotient(T a, T b) { return (T)trunc((double)a / (double)b); }

FORMULA T floor_remainder(T a, T b) {
  T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Equal infinities are no distance apart. */
FORMULA T log_add_exp(T a, T b) { return larger(a, b) + log1p(exp(-fabs(a == b ? 0 : a - b))); }

/* From the nearer end, so that both are met exactly. */
FORMULA T interpolated(T a, T b, T weight) {
  bool is_near_a = fabs(weight) < (T)0.5;
  return (is_near_a ? a : b) + (is_near_a ? weight : weight - 1) * (b - a);
}

/* With no call inside a branch, which would keep a loop from vectorising. */
FORMULA T exponential_unit(T a, T alpha) { return larger(a, 0) + alpha * expm1(smaller(a, 0)); }

/* The exponential never overflows, so the negative tail goes on through the subnormals. */
FORMULA T logistic(T a) {
  T small = exp(-fabs(a));
  return (a < 0 ? small : 1) / (1 + small);
}

/* value * (scale * sech(scale * a))^2, which has the slope of tanh for a scale of 1, and of the sigmoid for a half. */
FORMULA T times_sech_squared(T value, T a, T scale) {
  T small = exp(-fabs(scale * a)), root = 2 * scale * small / (1 + small * small);
  return value * root * root;
}

/* (1 + tanh(u)) / 2 is the sigmoid of 2u, which keeps its precision in the negative tail. */
FORMULA T gelu_by_tanh(T a) { return a / (1 + exp((T)-1.5957691216057308 * (a + (T)0.044715 * a * a * a))); }

FORMULA T square_of(T a) { return a * a; }

/* For float64: a power of two that keeps in range the sum of the squares of numbers up to `largest`. */
FORMULA T scale_for_squares(T largest) {
  return (T)((double)largest > 0x1p400 ? 0x1p-600 : (double)largest < 0x1p-400 ? 0x1p600 : 1);
}

FORMULA T usable_divisor(T a) { return ((a > 0) & (a < T_HIGHEST)) ? a : 1; }

/* Edge `i`, from 0, of equal bins, rounded as NumPy's linspace does. An empty range is widened by a half each way. */
FORMULA T even_edge(T i, T bins, T low, T high) {
  T margin = low == high ? (T)0.5 : 0, first = low - margin, last = high + margin;
  T plain = i * ((last - first) / bins) + first, from_halves = 2 * (i * ((last / 2 - first / 2) / bins) + first / 2);
  return i == bins ? last : smaller(last - first < T_HIGHEST ? plain : from_halves, last);
}

/* That of the power of two next below the magnitude. The exponent of 0 is far below any other. */
FORMULA T exponent_of(T a) {
  bool is_small = fabs((double)a) < 0x1p-900;
  int biased = (int)(bits_of_double((double)a * (is_small ? 0x1p200 : 1)) >> 52 & 0x7ff);
  return a == 0 ? (T)-10000 : (T)(biased - (is_small ? 1223 : 1023));
}

FORMULA double power_of_two(int exponent) { return double_from_bits((ty_uint64)(exponent + 1023) << 52); }

/* a * 2^exponent, in three steps that go the same way, so that none leaves the range before the last. */
FORMULA T rescaled(T a, T exponent) {
  int whole = (int)(exponent < -3000 ? -3000 : exponent < 3000 ? exponent : 3000), third = whole / 3;
  return (T)((double)a * power_of_two(third) * power_of_two(third) * power_of_two(whole - 2 * third));
}

FORMULA int fault_in(int kind, T a, T b) { return (void)kind, (void)a, (void)b, TY_FAULT_NONE; }

#else

/* Signed overflow is undefined in C, and so is that of small unsigned types, which promote to int. */
#define WRAPPING(x) (sizeof(T) == 8 ? (ty_uint64)(x) : (ty_uint32)(x))

FORMULA bool is_negative(T a) { return T_IS_SIGNED && a < 1 && a != 0; }
FORMULA T plus(T a, T b) { return (T)(WRAPPING(a) + WRAPPING(b)); }
FORMULA T minus(T a, T b) { return (T)(WRAPPING(a) - WRAPPING(b)); }
FORMULA T times(T a, T b) { return (T)(WRAPPING(a) * WRAPPING(b)); }

/* The processor traps on a divisor of 0, and on the lowest value over -1. */
FORMULA bool traps(T divisor) { return divisor == 0 || (T_IS_SIGNED && divisor == (T)-1); }

/* For a divisor that does not trap. CPUs have vector division only for floats, where a double is exact for 32 bits. */
FORMULA T truncated_quotient(T a, T b) {
#ifndef __CUDACC_RTC__
  if (sizeof(T) <= 4) return (T)((double)a / (double)b);
#endif
  return (T)(a / b);
}

FORMULA T harmless(T divisor) { return traps(divisor) ? (T)1 : divisor; }
FORMULA T truncated_remainder(T a, T b) { return minus(a, times(truncated_quotient(a, harmless(b)), harmless(b))); }

FORMULA T whole_quotient(T a, T b) { return traps(b) ? times(a, b) : truncated_quotient(a, harmless(b)); }

FORMULA T floor_quotient(T a, T b) {
  bool rounded_up = (truncated_remainder(a, b) != 0) & (is_negative(a) != is_negative(b));
  T quotient = minus(truncated_quotient(a, harmless(b)), rounded_up);
  return traps(b) ? times(a, b) : quotient;
}

FORMULA T floor_remainder(T a, T b) {
  T rest = truncated_remainder(a, b);
  return rest != 0 && is_negative(rest) != is_negative(b) ? plus(rest, b) : rest;
}

FORMULA T integer_power(T base, T exponent) {
  if (is_negative(exponent)) return base == 1 || base == (T)-1 ? ((exponent & 1) ? base : (T)1) : (T)0;
  T power = 1;
  for (; exponent != 0; exponent >>= 1, base = times(base, base))
    if (exponent & 1) power = times(power, base);
  return power;
}

FORMULA bool shifts_all_out(T count) { return is_negative(count) || count >= (T)T_BITS; }
FORMULA T shifted_left(T a, T count) { return shifts_all_out(count) ? (T)0 : (T)(WRAPPING(a) << count); }
FORMULA T shifted_right(T a, T count) { return shifts_all_out(count) ? (T)-is_negative(a) : (T)(a >> count); }

FORMULA bool is_position(T position, T size) {
  return is_negative(position) ? position >= minus(0, size) : position != 0 && position <= size;
}

/* A bad position gives an offset that stays negative when those of the other dimensions are added. */
FORMULA T offset_of(T position, T size, T stride) {
  if (!is_position(position, size)) return (T)(-(1LL << 58));
  return times(is_negative(position) ? plus(position, size) : minus(position, 1), stride);
}

/* For an index below 2^52, whose quotients a double does not round up to whole numbers. */
FORMULA T unravelled(T index, T inner, T size) {
  double outer = trunc((double)index / (double)inner),
         position = outer - trunc(outer / (double)size) * (double)size + 1;
  return FROM_REAL(position);
}

FORMULA bool is_fault_of_zero(int kind) {
  return kind == TY_FAULT_DIVISION || kind == TY_FAULT_RATE || kind == TY_FAULT_ORDER || kind == TY_FAULT_RANGE;
}

/* `kind` if an operation that can meet that fault does so on these operands. */
FORMULA int fault_in(int kind, T a, T b) {
  bool met = (is_fault_of_zero(kind) && b == 0) || (kind == TY_FAULT_POSITION && !is_position(a, b)) ||
             (kind == TY_FAULT_LABEL && (is_negative(a) || !is_position(a, b)));
  return met ? kind : TY_FAULT_NONE;
}

#endif

/* Each fold is associative, so a backend may group its elements as it likes. */
FORMULA T fold_identity(int fold) {
  if (fold == TY_FOLD_SUM || fold == TY_FOLD_PRODUCT) return fold == TY_FOLD_SUM ? (T)0 : (T)1;
  return fold == TY_FOLD_MIN ? T_HIGHEST : T_LOWEST;
}

FORMULA T fold_pair(int fold, T a, T b) {
#if T_IS_FLOAT
  if (fold == TY_FOLD_LOG_SUM) return log_add_exp(a, b);
#endif
  if (fold == TY_FOLD_SUM || fold == TY_FOLD_PRODUCT) return fold == TY_FOLD_SUM ? plus(a, b) : times(a, b);
  return fold == TY_FOLD_MIN ? smaller(a, b) : larger(a, b);
}

/* In the order of a sort, where NaN is the largest. */
FORMULA bool goes_before(T a, T b, bool or_equals) {
  return or_equals ? (a <= b) | is_nan(b) : !((a >= b) | is_nan(a));
}

/* Whether `a` is strictly a better minimum or maximum than `b`. NaN beats every number. */
FORMULA bool beats(int fold, T a, T b) { return !((fold == TY_FOLD_MIN ? a >= b : a <= b) | is_nan(b)); }

#endif
