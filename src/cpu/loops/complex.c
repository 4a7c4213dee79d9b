/* The loops of complex plans for one ISA and ELEMENT, the type of the parts, which the build defines. */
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
  if (dtype == TY_BOOL && step == 1) {
    VECTORISED for (int64_t i = 0; i < count; i++) parts[2 * i] = from[i] != 0 ? (T)1 : 0, parts[2 * i + 1] = 0;
  } else if (dtype == TY_BOOL) {
    for (int64_t i = 0; i < count; i++) parts[2 * i] = from[i * step] != 0, parts[2 * i + 1] = 0;
  } else if (step == 0) {
    T re = *(const T *)from, im = ty_is_complex(dtype) ? ((const T *)from)[1] : 0;
    VECTORISED for (int64_t i = 0; i < count; i++) parts[2 * i] = re, parts[2 * i + 1] = im;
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

FORMULA void multiply_columns(const ty_complex_factors *factors, int64_t width, bool is_running, double *restrict re,
                              double *restrict im) {
  const T *row = (const T *)factors->data;
  T *running = (T *)factors->running;
  VECTORISED for (int64_t i = 0; i < width; i++) re[i] = row[2 * i], im[i] = row[2 * i + 1];
  if (is_running) memcpy(running, row, (size_t)width * sizeof(Z));
  for (int64_t y = 1, height = factors->extent.height, apart = 2 * factors->pitch; y < height; y++) {
    row += apart;
    if (is_running) running += apart;
    VECTORISED for (int64_t i = 0; i < width; i++) {
      ty_multiply_wide(&re[i], &im[i], row[2 * i], row[2 * i + 1]);
      if (is_running) running[2 * i] = (T)re[i], running[2 * i + 1] = (T)im[i];
    }
  }
}

/* A single column has loops of its own, which keep its product in registers. */
static void multiply_down(const ty_complex_factors *factors, double *re, double *im) {
  int64_t width = factors->extent.width;
  if (width > 1) {
    factors->running ? multiply_columns(factors, width, true, re, im) : multiply_columns(factors, width, false, re, im);
    return;
  }
  double own_re, own_im;
  factors->running ? multiply_columns(factors, 1, true, &own_re, &own_im)
                   : multiply_columns(factors, 1, false, &own_re, &own_im);
  *re = own_re, *im = own_im;
}

#define X(name, ...) [TY_OP_##name] = map_##name,
const ty_complex_loops JOIN(JOIN(ty_complex_loops_, ISA),
                            JOIN(_, ELEMENT)) = {load_row, store_row, {TY_COMPLEX_OPS(X)}, multiply_down};
#undef X
