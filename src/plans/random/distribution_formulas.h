/* Draws from distributions. Like any random element, each comes from the counter that its index gives. If it needs more
 * bits, as after a rejection, it takes the same counter in a further stream. */
#pragma once

#include "plans/creation/fill_formulas.h"
#include "plans/random/distribution.h"
#include "plans/random/portable_formulas.h"

/* An attempt at a beta draw takes a stream for each of its two gamma draws, and they share one for their boosts. */
enum { STREAM_OF_A, STREAM_OF_B, STREAM_OF_BOOSTS, STREAMS_OF_AN_ATTEMPT };

/* Streams differ in the high bits of the draw's number, which no generator counts up to. */
FORMULA ty_uint64 draw_of_stream(const ty_fill_parameters *fill, int stream) {
  return fill->draw ^ (ty_uint64)stream << 52;
}

FORMULA random_bits bits_of_stream(const ty_fill_parameters *fill, int stream, ty_int64 counter) {
  return philox(fill->seed, draw_of_stream(fill, stream), (ty_uint64)counter);
}

/* The share of one in a group of two or four elements. A single word goes in the high half. */
FORMULA ty_uint64 bits_of_member(random_bits bits, int member, int size) {
  if (size == 2) return member == 0 ? joined(bits.x, bits.y) : joined(bits.z, bits.w);
  return joined(member == 0 ? bits.x : member == 1 ? bits.y : member == 2 ? bits.z : bits.w, 0);
}

/* ---- From bits ---- */

/* Neither 0 nor, in float64, 1. */
FORMULA T open_unit(ty_uint64 bits) {
  if (T_BITS == 64) return (T)(double_from_bits(0x3ffULL << 52 | bits >> 12) - (1 - 0x1p-53));
  return fma((T)(ty_int32)(bits >> 33), (T)0x1p-31, (T)0x1p-32);
}

/* In float32 the uniform number is measured from its nearer end, so that small draws have all their digits too. */
FORMULA T unit_exponential(ty_uint64 bits) {
  if (T_BITS == 64) return -portable_log(open_unit(bits));
  ty_int32 word = (ty_int32)(bits >> 32);
  T from_end = fma((T)(word ^ word >> 31), (T)0x1p-32, (T)0x1p-33);
  return -portable_log_less(word < 0 ? 1 - from_end : from_end, -from_end, 0);
}

/* One of the two that Box and Muller's transform gives. */
FORMULA T unit_normal(ty_uint64 for_radius, ty_uint32 for_angle) {
  T angle = fma((T)(ty_int32)for_angle, (T)(TY_PI * 0x1p-32), (T)(TY_PI * 0x1p-33));
  return sqrt(2 * unit_exponential(for_radius)) * portable_sin(angle);
}

FORMULA T clamped(T x, T least, T most) {
  T raised = x < least ? least : x;
  return raised > most ? most : raised;
}

/* ---- Bernoulli ---- */

/* How far p lies above the uniform number that starts with the high word, in units of its last bit. */
FORMULA T bernoulli_margin(T p, ty_uint64 bits) {
  return p * (T)0x1p32 - (T)(double_from_bits(0x433ULL << 52 | bits >> 32) - 0x1p52);
}

FORMULA bool is_undecided(T margin) { return (margin > 0) & (margin < 1); }

/* Further bits decide a tie, so that a tiny p is as exact as any. */
FORMULA T bernoulli_draw(T p, ty_uint64 bits, const ty_fill_parameters *fill, ty_int64 index) {
  T margin = bernoulli_margin(p, bits);
  if (!is_undecided(margin)) return margin > 0;
  random_bits more = bits_of_stream(fill, 1, index);
  return open_unit(joined(more.x, more.y)) < margin;
}

/* ---- Exponential ---- */

FORMULA T exponential_draw(T rate, ty_uint64 bits) { return unit_exponential(bits) * (1 / rate); }

/* ---- Gamma and beta (Marsaglia and Tsang, 2000) ----
 *
 * For a concentration a below 1, the draw is made for a + 1, and then boosted: multiplied by exp(-time / a), where the
 * time is exponential. */

/* Gives 0 if it is rejected. The test is rearranged so that nothing of the size of `a` cancels. */
FORMULA T gamma_attempt(T a, random_bits bits) {
  T d = a < 1 ? a + (T)2 / 3 : a - (T)1 / 3, spread = 1 / (3 * sqrt(d));
  T t = unit_normal(joined(bits.x, bits.y), bits.z) * spread, root = 1 + t;
  T chance = portable_exp(d * fma((T)3, portable_log1p_remainder(t), t * t * ((T)1.5 - t)));
  T draw = t > (T)-0.25 ? fma(d, t * fma(t, 3 + t, (T)3), d) : d * (root * root * root);
  return ((root > 0) & (open_unit(joined(bits.w, 0)) < chance)) ? draw : 0;
}

/* Makes the attempts from `first` on, until one is accepted. */
FORMULA T unboosted_gamma(T a, const ty_fill_parameters *fill, int stream, ty_int64 index, int first) {
  T draw = 0;
  for (int attempt = first; draw == 0; attempt++)
    draw = gamma_attempt(a, bits_of_stream(fill, stream + attempt * STREAMS_OF_AN_ATTEMPT, index));
  return draw;
}

FORMULA T boost_time(T a, ty_uint64 bits) { return a < 1 ? unit_exponential(bits) : 0; }

/* In two factors, as a small rate may bring back a boost that would underflow. */
FORMULA T boosted_gamma(T draw, T a, T rate, random_bits bits) {
  T root_of_boost = portable_exp(boost_time(a, joined(bits.x, bits.y)) / (-2 * a));
  return draw * root_of_boost / rate * root_of_boost;
}

FORMULA T share_of(T own, T other) { return own / 2 / (own / 2 + other / 2); }

/* Both boosts can underflow, and their logarithms can overflow. So only their ratio is formed. */
FORMULA T boosted_beta(T draw_of_a, T draw_of_b, T a, T b, random_bits bits) {
  T least = a < b ? a : b, time_of_a = boost_time(a, joined(bits.x, bits.y));
  T log_ratio = (boost_time(b, joined(bits.z, bits.w)) * (least / b) - time_of_a * (least / a)) / least;
  T ratio = portable_exp(-fabs(log_ratio));
  return share_of(log_ratio < 0 ? draw_of_a * ratio : draw_of_a, log_ratio < 0 ? draw_of_b : draw_of_b * ratio);
}

/* ---- Poisson. An attempt gives -1 if it is rejected. ---- */

enum { LEAST_LARGE_RATE = 10, MOST_SMALL_COUNT = 64, LEAST_STIRLING_COUNT = 16 };

/* Inverts the distribution function. Both sides are multiplied by the count's factorial, which saves dividing. */
FORMULA T small_poisson_attempt(T rate, T chance_of_zero, random_bits bits) {
  T rest = open_unit(joined(bits.x, bits.y)), chance = chance_of_zero, count = 0;
  while (rest > chance && count < MOST_SMALL_COUNT) {
    count += 1;
    rest = (rest - chance) * count;
    chance *= rate;
  }
  return rest > chance ? -1 : count;
}

/* Whether `height` is at most the probability of the count, which is `deviation` above the rate. Stirling's series is
 * arranged so that nothing of the size of the rate cancels. */
FORMULA bool is_under_poisson(T height, T rate, T count, T deviation) {
  if (count < LEAST_STIRLING_COUNT) {
    T power = 1, factorial = 1;
    for (int k = 1; k <= (int)count; k++) power *= rate, factorial *= (T)k;
    return portable_log(height * factorial / power) <= -rate;
  }
  T t = deviation / rate, r = 1 / count, s = r * r;
  T stirling = r * ((T)1 / 12 - s * ((T)1 / 360 - s * ((T)1 / 1260 - s * ((T)1 / 1680))));
  T deviance = rate * ((1 + t) * portable_log1p_remainder(t) + t * t);
  return portable_log(height * sqrt(count) * (T)2.5066282746310007) <= -(deviance + stirling);
}

/* Transformed rejection with a squeeze (Hörmann, 1993), whose constants these are. */
FORMULA T large_poisson_attempt(T rate, random_bits bits) {
  T b = (T)0.931 + (T)2.53 * sqrt(rate), a = (T)0.02483 * b - (T)0.059;
  T u = open_unit(joined(bits.x, bits.y)) - (T)0.5, v = open_unit(joined(bits.z, bits.w)), edge = (T)0.5 - fabs(u);
  T whole = floor(rate), fraction = rate - whole, above = floor((2 * a / edge + b) * u + fraction + (T)0.43);
  T count = whole + above;
  if (edge >= (T)0.07 && ((T)0.9277 - v) * (b - 2) >= (T)3.6224) return count;
  if (count < 0 || (edge < (T)0.013 && v > edge)) return -1;
  T height = v * ((T)1.1239 + (T)1.1328 / (b - (T)3.4)) / (a / (edge * edge) + b);
  return is_under_poisson(height, rate, count, above - fraction) ? count : -1;
}

/* `bits` are those of the first attempt, and `chance_of_zero` is exp(-rate). */
FORMULA T poisson_draw(T rate, T chance_of_zero, random_bits bits, const ty_fill_parameters *fill, ty_int64 index) {
  for (int attempt = 1;; attempt++) {
    T count =
        rate < LEAST_LARGE_RATE ? small_poisson_attempt(rate, chance_of_zero, bits) : large_poisson_attempt(rate, bits);
    if (count >= 0) return count;
    bits = bits_of_stream(fill, attempt, index);
  }
}
