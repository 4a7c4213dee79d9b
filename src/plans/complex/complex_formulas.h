/* The functions of a complex number whose parts are of type T. They are both C and CUDA C.
 *
 * Branch cuts, signed zeros and infinities are those of C99's Annex G. No step overflows where the result does not.
 * They choose between values and never branch, so that loops vectorise. The inverse functions and tanh follow Kahan,
 * "Branch Cuts for Complex Elementary Functions" (1987). */
#pragma once

#ifndef __CUDACC_RTC__
#include "base/formulas/arithmetic.h"
#endif

typedef struct {
  T re, im;
} Z;

#define Z_PI ((T)3.141592653589793)
#define Z_LN2 ((T)0.6931471805599453)
#define Z_LN10 ((T)2.302585092994046)
#define Z_EPSILON ((T)(T_BITS == 32 ? 0x1p-23 : 0x1p-52))
/* The exponential of anything more may overflow. */
#define Z_LARGE_EXPONENT ((T)(T_BITS == 32 ? 88 : 709))

/* ---- Parts ---- */

FORMULA Z z_of(T re, T im) {
  Z z = {re, im};
  return z;
}

FORMULA Z z_choose(bool condition, Z a, Z b) { return z_of(condition ? a.re : b.re, condition ? a.im : b.im); }
/* For an operand that was real. It reads both parts, as GCC does not vectorise a loop that skips one. */
FORMULA T z_real(Z a) { return a.re - a.im; }
FORMULA Z z_conj(Z a) { return z_of(a.re, -a.im); }
FORMULA Z z_swapped(Z a) { return z_of(a.im, a.re); }
FORMULA Z z_scaled(Z a, T factor) { return z_of(a.re * factor, a.im * factor); }

FORMULA bool z_equal(Z a, Z b) { return (a.re == b.re) & (a.im == b.im); }
FORMULA bool z_is_zero(Z a) { return (a.re == 0) & (a.im == 0); }
FORMULA bool z_is_nan(Z a) { return is_nan(a.re) | is_nan(a.im); }
FORMULA bool z_is_infinite(Z a) { return (fabs(a.re) == T_HIGHEST) | (fabs(a.im) == T_HIGHEST); }
FORMULA bool z_is_finite(Z a) { return (fabs(a.re) < T_HIGHEST) & (fabs(a.im) < T_HIGHEST); }

FORMULA T z_larger_part(Z a) { return larger(fabs(a.re), fabs(a.im)); }

/* An even power of two that moves the number away from overflow, and from the subnormals. */
FORMULA T z_balance(Z a) {
  T size = z_larger_part(a), up = size < (T)(T_BITS == 32 ? 0x1p-100 : 0x1p-960) ? (T)0x1p60 : 1;
  return size > (T)(T_BITS == 32 ? 0x1p125 : 0x1p1021) ? (T)0.25 : up;
}

/* The squares of floats fit a double, so they need none of the scaling that makes hypot slow. */
FORMULA T z_abs(Z a) {
#ifndef __CUDACC_RTC__
  if (T_BITS == 32) return z_is_infinite(a) ? T_HIGHEST : (T)sqrt((double)a.re * a.re + (double)a.im * a.im);
#endif
  T length = hypot(a.re, a.im), most = fabs(a.re) + fabs(a.im);
  return length > most ? most : length; /* CUDA's may round the largest number up to infinity */
}

FORMULA T z_angle(Z a) { return atan2(a.im, a.re); }

/* Beside an infinite part, a finite one counts as 0. */
FORMULA T z_share_of_infinity(T part) { return fabs(part) == T_HIGHEST ? copysign((T)1, part) : 0 * part; }

FORMULA Z z_sign(Z a) {
  a = z_choose(z_is_infinite(a), z_of(z_share_of_infinity(a.re), z_share_of_infinity(a.im)), z_scaled(a, z_balance(a)));
  T length = z_abs(a);
  return z_choose(z_is_zero(a), z_of(0, 0), z_of(a.re / length, a.im / length));
}

/* GCC would join a sine and a cosine of one value into a call that it cannot vectorise. */
FORMULA Z z_turn(T angle) {
#ifdef __CUDACC_RTC__
  Z turn;
  sincos(angle, &turn.im, &turn.re);
  return turn;
#else
  return z_of(cos(angle), sin(fabs(angle)) * copysign((T)1, angle));
#endif
}

/* ---- Arithmetic ---- */

FORMULA Z z_neg(Z a) { return z_of(-a.re, -a.im); }
FORMULA Z z_add(Z a, Z b) { return z_of(a.re + b.re, a.im + b.im); }
FORMULA Z z_sub(Z a, Z b) { return z_of(a.re - b.re, a.im - b.im); }
FORMULA Z z_mul(Z a, Z b) { return z_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }

/* Smith's method, on balanced operands. If the imaginary part of b is the larger, both are first turned by -i. */
FORMULA Z z_div(Z a, Z b) {
  T up = z_balance(a), down = z_balance(b);
  bool turns = fabs(b.re) < fabs(b.im);
  Z top = z_scaled(z_choose(turns, z_of(a.im, -a.re), a), up);
  Z bottom = z_scaled(z_choose(turns, z_of(b.im, -b.re), b), down);
  T slope = bottom.im / bottom.re;
  slope = fabs(bottom.im) == T_HIGHEST ? copysign((T)1, bottom.im) * copysign((T)1, bottom.re) : slope;
  slope = z_is_zero(b) ? 0 : slope;
  T divisor = bottom.re + bottom.im * slope;
  return z_scaled(z_of((top.re + top.im * slope) / divisor, (top.im - top.re * slope) / divisor), down / up);
}

FORMULA Z z_reciprocal(Z a) {
  Z inverse = z_div(z_of(1, 0), a);
  return z_of(copysign(inverse.re, a.re), copysign(inverse.im, -a.im));
}

/* From the nearer end, so that both are met exactly. */
FORMULA Z z_lerp(Z a, Z b, Z weight) {
  bool is_near_a = weight.re < (T)0.5;
  return z_add(z_choose(is_near_a, a, b), z_mul(z_of(is_near_a ? weight.re : weight.re - 1, weight.im), z_sub(b, a)));
}

FORMULA Z z_sqrt(Z a) {
  T balance = z_balance(a), back = balance < 1 ? 2 : balance > 1 ? (T)0x1p-30 : 1;
  Z scaled = z_scaled(a, balance);
  T large = sqrt((fabs(scaled.re) + z_abs(scaled)) * (T)0.5) * back, small = fabs(a.im) / (large == 0 ? 1 : 2 * large);
  Z root = z_of(a.re < 0 ? small : large, copysign(a.re < 0 ? large : small, a.im));
  return z_choose(fabs(a.im) == T_HIGHEST, z_of(T_HIGHEST, a.im), root);
}

/* ---- Exponentials and logarithms ---- */

/* A part that is exactly zero stays so beside an infinity or a NaN. */
FORMULA T z_part_times(T part, T factor) { return part == 0 ? part * copysign((T)1, factor) : part * factor; }

/* The number of that angle whose length is `length`, or its square if that could overflow. */
FORMULA Z z_grown(T exponent, T length, bool is_root, T angle) {
  Z turn = z_turn(angle);
  T again = is_root ? length : 1;
  Z grown = z_of(turn.re * length * again, angle == 0 ? angle : turn.im * length * again);
  bool has_no_angle = (fabs(exponent) == T_HIGHEST) & is_nan(turn.re);
  return z_choose(has_no_angle, z_of(length, exponent < 0 ? 0 : turn.im), grown);
}

FORMULA Z z_exp(Z a) {
  bool is_large = a.re > Z_LARGE_EXPONENT;
  return z_grown(a.re, exp(a.re * (is_large ? (T)0.5 : 1)), is_large, a.im);
}

FORMULA Z z_exp2(Z a) {
  bool is_large = a.re > Z_LARGE_EXPONENT;
  return z_grown(a.re, exp2(a.re * (is_large ? (T)0.5 : 1)), is_large, a.im * Z_LN2);
}

FORMULA Z z_expm1(Z a) {
  Z power = z_exp(a);
  T half_sine = sin(a.im * (T)0.5), fall = 2 * half_sine * half_sine, near = expm1(a.re) * (1 - fall) - fall;
  return z_of(fabs(a.re) < 1 ? near : power.re - 1, power.im);
}

FORMULA Z z_sigmoid(Z a) {
  Z small = z_exp(z_choose(a.re < 0, a, z_neg(a)));
  return z_div(z_choose(a.re < 0, small, z_of(1, 0)), z_of(1 + small.re, small.im));
}

/* |a|^2 is the square of the larger part, times 1 plus this. */
FORMULA T z_squared_slope(Z a) {
  T large = z_larger_part(a), small = smaller(fabs(a.re), fabs(a.im)), slope = small == large ? 1 : small / large;
  return slope * slope;
}

FORMULA T z_log_abs(Z a) {
  T logarithm = log(z_larger_part(a)) + (T)0.5 * log1p(z_squared_slope(a));
  return z_is_infinite(a) ? T_HIGHEST : logarithm;
}

FORMULA Z z_log(Z a) { return z_of(z_log_abs(a), z_angle(a)); }

FORMULA Z z_log_over(Z a, T log_of_base) {
  Z logarithm = z_log(a);
  return z_of(logarithm.re / log_of_base, logarithm.im / log_of_base);
}

FORMULA Z z_log1p(Z a) {
  Z logarithm = z_log(z_of(1 + a.re, a.im));
  T near = (T)0.5 * log1p(a.re * (2 + a.re) + a.im * a.im);
  return z_of(z_larger_part(a) < (T)0.5 ? near : logarithm.re, logarithm.im);
}

FORMULA Z z_pow(Z a, Z b) {
  Z power = z_choose(z_is_zero(a) & (b.re > 0), z_of(0, 0), z_exp(z_mul(b, z_log(a))));
  return z_choose(z_is_zero(b), z_of(1, 0), power);
}

/* By squaring, which keeps powers of whole numbers exact. `exponent` is whole, and of a magnitude under 128. */
FORMULA Z z_whole_power(Z a, T exponent) {
  Z power = z_of(1, 0), square = z_choose(exponent < 0, z_reciprocal(a), a);
  int bits = (int)fabs(exponent);
#ifndef __CUDACC_RTC__
#pragma GCC unroll 7
#endif
  for (int i = 0; i < 7; i++) {
    bool is_first = (bits & ((1 << i) - 1)) == 0;
    power = z_choose((bits >> i & 1) != 0, z_choose(is_first, square, z_mul(power, square)), power);
    square = z_mul(square, square);
  }
  return power;
}

/* ---- Hyperbolic functions. The circular ones are these with the parts swapped. ---- */

/* Gives sinh or cosh. For a large x, both of sinh(x) and cosh(x) are those of x / 2 times 2 cosh(x / 2). */
FORMULA Z z_hyperbolic(Z a, bool is_odd) {
  bool is_large = fabs(a.re) > Z_LARGE_EXPONENT;
  T x = a.re * (is_large ? (T)0.5 : 1), odd = sinh(x), even = cosh(x), again = is_large ? 2 * even : 1;
  Z turn = z_turn(a.im);
  turn.re = ((fabs(x) == T_HIGHEST) & is_nan(turn.re)) ? 1 : turn.re;
  T re = is_odd ? z_part_times(odd, turn.re) : even * turn.re;
  T im = ((x == 0) & !is_odd) ? z_part_times(odd, turn.im) : z_part_times(turn.im, is_odd ? even : odd);
  return z_of(re * again, z_part_times(im, again));
}

FORMULA Z z_tanh(Z a) {
  T tangent = tan(a.im), secant_squared = 1 + tangent * tangent, odd = sinh(smaller(fabs(a.re), (T)22));
  T divisor = 1 + secant_squared * odd * odd, small = exp(-fabs(a.re));
  Z near = z_of(secant_squared * sqrt(1 + odd * odd) * odd / divisor, tangent / divisor);
  Z far = z_of(1, 4 * tangent / secant_squared * small * small);
  far.im = ((fabs(a.re) == T_HIGHEST) & is_nan(tangent)) ? 0 : far.im;
  Z result = z_choose((fabs(a.re) > (T_BITS == 32 ? 11 : 21)) & !is_nan(far.im), far, near);
  return z_of(a.re == 0 ? a.re : copysign(result.re, a.re), a.im == 0 ? a.im : result.im);
}

/* With w = exp(-|x|), cosh(a) is ((1 + w^2) cos y + i (1 - w^2) sin y) / 2w, but for the sign of the second part. */
FORMULA Z z_sech_squared(Z a) {
  T small = exp(-fabs(a.re)), gap = -expm1(-2 * fabs(a.re));
  Z turn = z_turn(a.im), divisor = z_of((2 - gap) * turn.re, copysign(gap, a.re) * turn.im);
  Z secant = z_scaled(z_conj(divisor), 2 * small / (divisor.re * divisor.re + divisor.im * divisor.im));
  return z_mul(secant, secant);
}

/* ---- Inverse functions ---- */

/* Beside so large a number, 1 is lost. */
FORMULA bool z_is_far(Z a) { return (z_larger_part(a) > 1 / Z_EPSILON) | z_is_infinite(a); }

/* The magnitude of the imaginary part of asin and acos, given the roots of 1 - a and 1 + a. */
FORMULA T z_height_of_arc(Z a, Z below, Z above) {
  T near = asinh(fabs(below.re * above.im - below.im * above.re)), far = z_log_abs(a) + Z_LN2;
  return z_is_far(a) ? far : near;
}

FORMULA Z z_asin(Z a) {
  Z below = z_sqrt(z_of(1 - a.re, -a.im)), above = z_sqrt(z_of(1 + a.re, a.im));
  T angle = atan2(a.re, z_is_far(a) ? fabs(a.im) : below.re * above.re - below.im * above.im);
  return z_of(a.re == 0 ? a.re : angle, copysign(z_height_of_arc(a, below, above), a.im));
}

FORMULA Z z_acos(Z a) {
  Z below = z_sqrt(z_of(1 - a.re, -a.im)), above = z_sqrt(z_of(1 + a.re, a.im));
  bool is_far = z_is_far(a);
  T angle = atan2(is_far ? fabs(a.im) : below.re, is_far ? a.re : above.re) * (is_far ? 1 : 2);
  return z_of(a.re == 0 ? Z_PI / 2 : angle, copysign(z_height_of_arc(a, below, above), -a.im));
}

FORMULA Z z_acosh(Z a) {
  Z arc = z_acos(a);
  return z_of(fabs(arc.im), copysign(arc.re, a.im));
}

/* It is odd in each part, so it is found in the first quadrant. Beside the pole, the square of y may underflow. */
FORMULA Z z_atanh(Z a) {
  T x = fabs(a.re), y = fabs(a.im), length = z_abs(a);
  T usual = log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4, at_pole = (Z_LN2 - log(y)) / 2;
  Z near = z_of(((x == 1) & (y < Z_EPSILON)) ? at_pole : usual, atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
  Z far = z_of(length == T_HIGHEST ? 0 : x / length / length, is_nan(y) ? y : Z_PI / 2);
  Z result = z_choose(z_is_far(a), far, near);
  return z_of(x == 0 ? a.re : copysign(result.re, a.re), copysign(result.im, a.im));
}
