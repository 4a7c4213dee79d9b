/* The files in this folder are compiled both as C, for the CPU, and by NVRTC, for the GPU, so that the two cannot
 * disagree. So are the formulas of each family, in src/plans. NVRTC has no system headers.
 *
 * This one names the C type of each dtype, and converts the half types. */
#ifndef TY_FORMULAS_TYPES_H
#define TY_FORMULAS_TYPES_H

typedef unsigned char ty_boolean; /* `bool` is a macro in C */
typedef signed char ty_int8;
typedef short ty_int16;
typedef int ty_int32;
typedef long long ty_int64;
typedef unsigned char ty_uint8;
typedef unsigned short ty_uint16;
typedef unsigned int ty_uint32;
typedef unsigned long long ty_uint64;
typedef float ty_float32;
typedef double ty_float64;

#ifdef __CUDACC_RTC__

#define FORMULA static __device__ __forceinline__
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

FORMULA float float_from_bits(ty_uint32 bits) { return __uint_as_float(bits); }
FORMULA ty_uint32 bits_of_float(float value) { return __float_as_uint(value); }
FORMULA double double_from_bits(ty_uint64 bits) { return __longlong_as_double((ty_int64)bits); }
FORMULA ty_uint64 bits_of_double(double value) { return (ty_uint64)__double_as_longlong(value); }
FORMULA ty_uint64 multiply_high(ty_uint64 a, ty_uint64 b) { return __umul64hi(a, b); }
FORMULA int lowest_bit(ty_uint32 bits) { return __ffs(bits) - 1; }

FORMULA float float_from_float16(ty_uint16 half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

FORMULA ty_uint16 float16_from_float(float value) {
  ty_uint16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

#else

#include <stdbool.h>

#define FORMULA static inline __attribute__((always_inline, unused))

typedef union {
  float value;
  ty_uint32 bits;
} float_bits;

typedef union {
  double value;
  ty_uint64 bits;
} double_bits;

FORMULA float float_from_bits(ty_uint32 bits) { return (float_bits){.bits = bits}.value; }
FORMULA ty_uint32 bits_of_float(float value) { return (float_bits){.value = value}.bits; }
FORMULA double double_from_bits(ty_uint64 bits) { return (double_bits){.bits = bits}.value; }
FORMULA ty_uint64 bits_of_double(double value) { return (double_bits){.value = value}.bits; }
FORMULA ty_uint64 multiply_high(ty_uint64 a, ty_uint64 b) { return (ty_uint64)((__uint128_t)a * b >> 64); }
FORMULA int lowest_bit(ty_uint32 bits) { return __builtin_ctz(bits); }

/* A multiplication moves the exponent to float32's bias, and normalises a subnormal on the way. */
FORMULA float float_from_float16(ty_uint16 half) {
  ty_uint32 magnitude = (ty_uint32)(half & 0x7fff) << 13;
  ty_uint32 finite = bits_of_float(float_from_bits(magnitude) * 0x1p112F);
  ty_uint32 bits = magnitude >= 0x7c00U << 13 ? magnitude | 0x7f800000 : finite;
  return float_from_bits(bits | (ty_uint32)(half & 0x8000) << 16);
}

/* Adding 0.5 makes the hardware round a subnormal; the rest is rounded to even in integers. */
FORMULA ty_uint16 float16_from_float(float value) {
  ty_uint32 magnitude = bits_of_float(value) & 0x7fffffff;
  ty_uint32 subnormal = bits_of_float(float_from_bits(magnitude) + 0.5F) - bits_of_float(0.5F);
  ty_uint32 normal = (magnitude - (112U << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  ty_uint32 finite = magnitude < bits_of_float(0x1p-14F) ? subnormal : normal;
  ty_uint32 beyond = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  return (ty_uint16)((magnitude >= bits_of_float(65536.0F) ? beyond : finite) |
                     ((bits_of_float(value) >> 16) & 0x8000));
}

#endif

FORMULA float float_from_bfloat16(ty_uint16 half) { return float_from_bits((ty_uint32)half << 16); }

FORMULA ty_uint16 bfloat16_from_float(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  ty_uint16 half;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
#else
  ty_uint32 bits = bits_of_float(value);
  return (ty_uint16)(value != value ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
#endif
}

/* Rounds to odd: the lowest bit that is kept is set if any dropped bit was. The result then never looks like a tie when
 * it is rounded again, to at least two bits fewer. So the two roundings give the same as one would. */
FORMULA ty_uint64 odd_without(ty_uint64 bits, int dropped) {
  ty_uint64 low = (1ULL << dropped) - 1;
  return (bits | ((bits & low) + low)) & ~low;
}

/* Keeps 13 bits, which suit both half types, and which a float holds even among the subnormals of bfloat16. */
FORMULA float odd_float(double value) { return (float)double_from_bits(odd_without(bits_of_double(value), 40)); }

FORMULA double odd_double(ty_uint64 bits, bool is_signed) {
  bool fits = is_signed ? (bits + (1ULL << 53)) >> 54 == 0 : bits >> 53 == 0;
  ty_uint64 kept = fits ? bits : odd_without(bits, 11);
  return is_signed ? (double)(ty_int64)kept : (double)kept;
}

/* A fault is what a kernel found wrong with its data. A kernel cannot stop, so it leaves this for the next wait to
 * report. */
enum {
  TY_FAULT_NONE,
  TY_FAULT_DIVISION,
  TY_FAULT_POSITION,
  TY_FAULT_LABEL,
  TY_FAULT_RATE,
  TY_FAULT_LENGTH,
  TY_FAULT_ORDER,
  TY_FAULT_RANGE
};

/* Of a distribution's parameter. The value and the bound of these are the bits of doubles. */
enum { TY_FAULT_PROBABILITY = 32, TY_FAULT_POISSON_RATE, TY_FAULT_POSITIVE_RATE, TY_FAULT_CONCENTRATION };

typedef struct {
  ty_int64 kind;
  ty_int64 value, bound;
  const char *operation;
} ty_fault;

/* Only reductions have a spread or a length: see ty_reduce_plan. Only scans have the logarithm of a sum of
 * exponentials. */
enum { TY_FOLD_SUM, TY_FOLD_MIN, TY_FOLD_MAX, TY_FOLD_PRODUCT, TY_FOLD_SPREAD, TY_FOLD_LENGTH, TY_FOLD_LOG_SUM };

#endif
