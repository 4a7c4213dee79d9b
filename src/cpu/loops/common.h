/* What all loops share. The compiler vectorises those that are marked, for the instruction set that it is given. */
#pragma once

#include "cpu/loops.h"

/* Before the formulas, which call its functions. */
#include "cpu/loops/exponential.h"

#include "base/formulas/arithmetic.h"

#include <string.h>

#define VECTORISED _Pragma("omp simd")
#define UNROLLED _Pragma("GCC unroll 16")
#ifdef __clang__
#define INDEPENDENT VECTORISED
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Elements in the widest vector of any instruction set: grouping by it gives the same sums on all of them. */
enum { LANES = 64 / sizeof(T) };

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

#define T_IS_UNSIGNED (!T_IS_FLOAT && !T_IS_SIGNED && !T_IS_BOOL)

/* Any byte but 0 is a true bool. */
FORMULA T canonical(T value) { return T_IS_BOOL ? (T)(value != 0) : value; }
