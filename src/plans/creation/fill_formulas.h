/* Ranges and random numbers. An element depends on its index alone, never on the one before, so every device and
 * every number of threads gives the same values. */
#pragma once

#include "base/formulas/element.h"
#include "plans/creation/fill.h"

typedef struct {
  ty_uint32 x, y, z, w;
} random_bits;

#define PHILOX_ROUNDS 10
#define PHILOX_OF_X 0xD2511F53U
#define PHILOX_OF_Z 0xCD9E8D57U
#define PHILOX_LOW_STEP 0x9E3779B9U
#define PHILOX_HIGH_STEP 0xBB67AE85U

/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), keyed by the seed, at the counter (index, draw). */
FORMULA random_bits philox(ty_uint64 seed, ty_uint64 draw, ty_uint64 index) {
  ty_uint32 x = (ty_uint32)index, y = (ty_uint32)(index >> 32), z = (ty_uint32)draw, w = (ty_uint32)(draw >> 32);
  ty_uint32 key_low = (ty_uint32)seed, key_high = (ty_uint32)(seed >> 32);
#ifndef __CUDACC_RTC__
#pragma GCC unroll 10
#endif
  for (int i = 0; i < PHILOX_ROUNDS; i++) {
    ty_uint64 first = (ty_uint64)PHILOX_OF_X * x, second = (ty_uint64)PHILOX_OF_Z * z;
    x = (ty_uint32)(second >> 32) ^ y ^ key_low;
    y = (ty_uint32)second;
    z = (ty_uint32)(first >> 32) ^ w ^ key_high;
    w = (ty_uint32)first;
    key_low += PHILOX_LOW_STEP;
    key_high += PHILOX_HIGH_STEP;
  }
  random_bits bits = {x, y, z, w};
  return bits;
}

FORMULA ty_uint64 joined(ty_uint32 high, ty_uint32 low) { return (ty_uint64)high << 32 | low; }

#if T_IS_FLOAT

/* In [0, 1), with `precision` bits: no more than the dtype holds, or rounding could give 1. */
FORMULA T unit_interval(ty_uint64 bits, int precision) {
  if (sizeof(T) == 8) return (T)((double)(ty_int64)(bits >> 11) * 0x1p-53);
  return (T)(ty_int32)((ty_uint32)(bits >> 32) >> (32 - precision) << (24 - precision)) * (T)0x1p-24;
}

/* For the CPU the sine is written as a cosine, or GCC would join the two in a call that it cannot vectorise. */
FORMULA void on_unit_circle(T turns, T *x, T *y) {
#ifdef __CUDACC_RTC__
  sincospi(2 * turns, y, x);
#else
  const T turn = (T)6.283185307179586;
  *x = cos(turn * turns);
  *y = cos(turn * (turns - (T)0.25));
#endif
}

/* Box and Muller's transform, which gives two. The radius takes 31 bits or more, so that the tails reach past 6
 * deviations. */
FORMULA void two_normals(ty_uint64 for_radius, ty_uint64 for_angle, T *out) {
  T positive = sizeof(T) == 8 ? 1 - unit_interval(for_radius, 53) : ((T)(ty_int32)(for_radius >> 33) + 1) * (T)0x1p-31;
  T radius = sqrt(-2 * log(positive)), x, y;
  on_unit_circle(unit_interval(for_angle, 24), &x, &y);
  out[0] = radius * x;
  out[1] = radius * y;
}

FORMULA void two_floats(int rule, const ty_fill_parameters *fill, ty_uint64 first, ty_uint64 second, T *out) {
  if (rule == TY_NORMAL) {
    two_normals(first, second, out);
  } else if (rule == TY_DROPOUT) {
    out[0] = (ty_uint32)(first >> 32) < (ty_uint32)fill->start ? 0 : (T)fill->last;
    out[1] = (ty_uint32)(second >> 32) < (ty_uint32)fill->start ? 0 : (T)fill->last;
  } else {
    out[0] = unit_interval(first, fill->precision);
    out[1] = unit_interval(second, fill->precision);
  }
}

/* The 128 bits of one counter make a group of neighbouring floats: four of float32, or two of float64. */
enum { RANDOM_GROUP = sizeof(random_bits) / sizeof(T) };

FORMULA void group_of_floats(int rule, const ty_fill_parameters *fill, random_bits bits, T *out) {
  if (sizeof(T) == 8) {
    two_floats(rule, fill, joined(bits.x, bits.y), joined(bits.z, bits.w), out);
  } else {
    two_floats(rule, fill, joined(bits.x, 0), joined(bits.y, 0), out);
    two_floats(rule, fill, joined(bits.z, 0), joined(bits.w, 0), out + 2);
  }
}

FORMULA void random_group(int rule, const ty_fill_parameters *fill, ty_int64 group, T *out) {
  group_of_floats(rule, fill, philox(fill->seed, fill->draw, (ty_uint64)group), out);
}

#endif

/* Scales all 128 bits to the range, so that even a range near 2^64 is even. */
FORMULA ty_uint64 integer_below(random_bits bits, ty_uint64 range) {
  ty_uint64 high = joined(bits.x, bits.y), carried = multiply_high(joined(bits.z, bits.w), range);
  return range == 0 ? high : multiply_high(high, range) + (high * range + carried < carried);
}

FORMULA T random_integer(const ty_fill_parameters *fill, random_bits bits) {
  return FROM_INTEGER((ty_int64)(fill->start + integer_below(bits, fill->increment)));
}

FORMULA ty_uint64 scrambled(ty_uint64 bits) {
  bits = (bits ^ (bits >> 32)) * 0xD2511F53CD9E8D57ULL;
  return (bits ^ (bits >> 29)) * 0x9E3779B97F4A7C15ULL;
}

enum { FEISTEL_ROUNDS = 12 };

/* A Feistel network, which is a bijection on `precision` bits. */
FORMULA ty_uint64 enciphered(int precision, ty_uint64 round_key, ty_uint64 key_step, ty_uint64 index) {
  int half = precision / 2;
  ty_uint64 left = index >> half, right = index - (left << half);
#ifndef __CUDACC_RTC__
#pragma GCC unroll FEISTEL_ROUNDS
#endif
  for (int i = 0; i < FEISTEL_ROUNDS; i++, round_key += key_step | 1) {
    ty_uint64 mixed = left ^ (scrambled(right + round_key) >> (64 - half));
    left = right;
    right = mixed;
  }
  return left << half | right;
}

/* Applied again until the value is below the count, that is a bijection on the indices. */
FORMULA ty_uint64 permuted(const ty_fill_parameters *fill, ty_uint64 index) {
  random_bits key = philox(fill->seed, fill->draw, 0);
  do index = enciphered(fill->precision, joined(key.x, key.y), joined(key.z, key.w), index);
  while (index >= (ty_uint64)fill->count);
  return index;
}

FORMULA double stepped(const ty_fill_parameters *fill, ty_int64 index) {
  return index == fill->count - 1 ? fill->last : fill->first + fill->step * (double)index;
}

/* The second half is measured from the end, so that the last value is exact. */
FORMULA double evenly_spaced(const ty_fill_parameters *fill, ty_int64 index) {
  ty_int64 from_end = fill->count - 1 - index;
  return index <= from_end ? fill->first + fill->step * (double)index : fill->last - fill->step * (double)from_end;
}

/* Exact, and then truncated as a cast is. `step` has just the direction, and the count is at most 2^32. */
FORMULA ty_uint64 integer_spaced(const ty_fill_parameters *fill, ty_uint64 index) {
  ty_uint64 gaps = fill->count > 1 ? (ty_uint64)fill->count - 1 : 1, rest = fill->increment % gaps * index;
  ty_uint64 distance = fill->increment / gaps * index + rest / gaps, has_fraction = rest % gaps != 0;
  ty_uint64 below = fill->step > 0 ? fill->start + distance : fill->start - distance - has_fraction;
  return below + (T_IS_SIGNED && (ty_int64)below < 0 ? has_fraction : 0);
}

/* For every rule but those of random floats. */
FORMULA T fill_element(int rule, const ty_fill_parameters *fill, ty_int64 index) {
  ty_uint64 counter = (ty_uint64)index;
  if (rule == TY_INTEGER_STEPS) return FROM_INTEGER((ty_int64)(fill->start + fill->increment * counter));
  if (rule == TY_INTEGER_SPACING) return FROM_INTEGER((ty_int64)integer_spaced(fill, counter));
  if (rule == TY_PERMUTATION) return FROM_INTEGER((ty_int64)permuted(fill, counter) + 1);
  if (rule == TY_REAL_STEPS || rule == TY_EVEN_SPACING) {
    double value = rule == TY_REAL_STEPS ? stepped(fill, index) : evenly_spaced(fill, index);
    return FROM_REAL(value);
  }
  return random_integer(fill, philox(fill->seed, fill->draw, counter));
}
