/* The loops of complex maps for one ISA and ELEMENT, the type of the parts, which the build defines. */
#ifndef ELEMENT /* for tools that read this file by itself */
#define ISA baseline
#define ELEMENT float32
#endif

/* First, as <tgmath.h> turns the names that it declares into macros. */
#include "cpu/loops/vector_math.h"

#include "cpu/complex/loops.h"
#include "cpu/loops/common.h"
#include "plans/complex/complex_formulas.h"

_Static_assert(TY_COMPLEX_LANES % LANES == 0, "a loop takes whole vectors");

#define STORE_COMPLEX(value)                                                                                           \
  Z result = value;                                                                                                    \
  ((T *)out)[2 * i] = result.re, ((T *)out)[2 * i + 1] = result.im
#define STORE_REAL(value) ((T *)out)[i] = value
#define STORE_BOOL(value) ((ty_boolean *)out)[i] = value

FORMULA Z element_of(const void *numbers, int64_t i) {
  return z_of(((const T *)numbers)[2 * i], ((const T *)numbers)[2 * i + 1]);
}

#define X(name, arity, gives, expression)                                                                              \
  FORMULA void apply_##name(int64_t i, void *out, const void *as, const void *bs, const void *cs) {                    \
    __attribute__((unused)) Z a = element_of(as, i), b = element_of(arity > 1 ? bs : as, i),                           \
                              c = element_of(arity > 2 ? cs : as, i);                                                  \
    STORE_##gives(expression);                                                                                         \
  }                                                                                                                    \
  static void map_##name(int64_t count, void *out, const void *as, const void *bs, const void *cs) {                   \
    VECTORISED for (int64_t i = 0; i < (count & -TY_COMPLEX_LANES); i++) apply_##name(i, out, as, bs, cs);             \
  }
TY_COMPLEX_OPS(X)
#undef X

static void load_row(int64_t count, void *to, const char *from, int64_t step, ty_dtype dtype) {
  T *parts = to;
  if (step == 0 || dtype == TY_BOOL) {
    T re = 0, im = ty_is_complex(dtype) ? ((const T *)from)[1] : 0;
    if (dtype != TY_BOOL) re = *(const T *)from;
    VECTORISED for (int64_t i = 0; i < count; i++) parts[2 * i] = re, parts[2 * i + 1] = im;
    for (int64_t i = 0; dtype == TY_BOOL && i < count; i++) parts[2 * i] = from[i * step] != 0;
  } else if (ty_is_complex(dtype) && step == sizeof(Z)) {
    memcpy(to, from, (size_t)count * sizeof(Z));
  } else if (ty_is_complex(dtype)) {
    for (int64_t i = 0; i < count; i++) memcpy(parts + 2 * i, from + i * step, sizeof(Z));
  } else if (step == sizeof(T)) {
    VECTORISED for (int64_t i = 0; i < count; i++) parts[2 * i] = ((const T *)from)[i], parts[2 * i + 1] = 0;
  } else {
    for (int64_t i = 0; i < count; i++) parts[2 * i] = *(const T *)(from + i * step), parts[2 * i + 1] = 0;
  }
}

static void store_row(int64_t count, char *to, int64_t step, const char *from, int64_t size) {
  if (step == size)
    memcpy(to, from, (size_t)(count * size));
  else if (size == sizeof(Z))
    for (int64_t i = 0; i < count; i++) memcpy(to + i * step, from + i * size, sizeof(Z));
  else if (size == sizeof(T))
    for (int64_t i = 0; i < count; i++) memcpy(to + i * step, from + i * size, sizeof(T));
  else
    for (int64_t i = 0; i < count; i++) to[i * step] = from[i];
}

#define X(name, ...) [TY_OP_##name] = map_##name,
const ty_complex_loops JOIN(JOIN(ty_complex_loops_, ISA),
                            JOIN(_, ELEMENT)) = {load_row, store_row, {TY_COMPLEX_OPS(X)}};
#undef X
