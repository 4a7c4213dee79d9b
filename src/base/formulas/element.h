/* The type T that a loop or kernel computes in, chosen by defining ELEMENT as a dtype's name, and conversion to it. */
#ifndef TY_FORMULAS_ELEMENT_H
#define TY_FORMULAS_ELEMENT_H

#ifndef __CUDACC_RTC__
#include "base/formulas/types.h"

#include <tgmath.h>
#endif

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

typedef JOIN(ty_, ELEMENT) T;

#define KIND_boolean 'b'
#define KIND_int8 'i'
#define KIND_int16 'i'
#define KIND_int32 'i'
#define KIND_int64 'i'
#define KIND_uint8 'u'
#define KIND_uint16 'u'
#define KIND_uint32 'u'
#define KIND_uint64 'u'
#define KIND_float32 'f'
#define KIND_float64 'f'
#define T_IS_FLOAT (JOIN(KIND_, ELEMENT) == 'f')
#define T_IS_BOOL (JOIN(KIND_, ELEMENT) == 'b')
#define T_IS_SIGNED (JOIN(KIND_, ELEMENT) == 'i')
#define T_BITS (8 * (int)sizeof(T))

#if T_IS_FLOAT
#define T_HIGHEST ((T)INFINITY)
#define T_LOWEST (-T_HIGHEST)
#elif T_IS_BOOL
#define T_HIGHEST ((T)1)
#define T_LOWEST ((T)0)
#elif T_IS_SIGNED
#define T_HIGHEST ((T)(~0ULL >> (65 - T_BITS)))
#define T_LOWEST ((T)(-T_HIGHEST - 1))
#else
#define T_HIGHEST ((T)~0ULL)
#define T_LOWEST ((T)0)
#endif

/* Integers wrap. Floats are truncated and saturate, and NaN gives 0, where C would leave the result undefined. */
#if T_IS_BOOL
#define FROM_INTEGER(x) ((T)((x) != 0))
#define FROM_REAL(x) ((T)((x) != 0))
#elif T_IS_FLOAT
#define FROM_INTEGER(x) ((T)(x))
#define FROM_REAL(x) ((T)(x))
#else
#define FROM_INTEGER(x) ((T)(x))
#define FROM_REAL(x) ((x) != (x) ? (T)0 : (x) <= T_LOWEST ? T_LOWEST : (x) >= T_HIGHEST ? T_HIGHEST : (T)(x))
#endif

/* A T as the float from which a half type is rounded. */
#define T_FITS_FLOAT (T_IS_FLOAT ? T_BITS == 32 : T_BITS < 32)
#define T_FITS_DOUBLE (T_IS_FLOAT || T_BITS < 64)
#define BEFORE_HALVING(x)                                                                                              \
  (T_FITS_FLOAT ? (float)(x) : odd_float(T_FITS_DOUBLE ? (double)(x) : odd_double((ty_uint64)(x), T_IS_SIGNED)))

/* A row for each dtype that can be read: its name, its enum, how it is stored, and `x` of that type as a T. */
#define TY_CONVERSIONS(X)                                                                                              \
  X(boolean, TY_BOOL, ty_uint8, (T)(x != 0))                                                                           \
  X(int8, TY_INT8, ty_int8, FROM_INTEGER(x))                                                                           \
  X(int16, TY_INT16, ty_int16, FROM_INTEGER(x))                                                                        \
  X(int32, TY_INT32, ty_int32, FROM_INTEGER(x))                                                                        \
  X(int64, TY_INT64, ty_int64, FROM_INTEGER(x))                                                                        \
  X(uint8, TY_UINT8, ty_uint8, FROM_INTEGER(x))                                                                        \
  X(uint16, TY_UINT16, ty_uint16, FROM_INTEGER(x))                                                                     \
  X(uint32, TY_UINT32, ty_uint32, FROM_INTEGER(x))                                                                     \
  X(uint64, TY_UINT64, ty_uint64, FROM_INTEGER(x))                                                                     \
  X(float16, TY_FLOAT16, ty_uint16, FROM_REAL(float_from_float16(x)))                                                  \
  X(bfloat16, TY_BFLOAT16, ty_uint16, FROM_REAL(float_from_bfloat16(x)))                                               \
  X(float32, TY_FLOAT32, ty_float32, FROM_REAL(x))                                                                     \
  X(float64, TY_FLOAT64, ty_float64, FROM_REAL(x))

#endif
