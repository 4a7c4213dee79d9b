/* Single elements: between a ty_scalar and the bytes of a dtype. */
#pragma once

#include "base/dtype.h"

static inline ty_scalar ty_integer(int64_t value) { return (ty_scalar){TY_SCALAR_INTEGER, .integer = value}; }
static inline ty_scalar ty_real(double value) { return (ty_scalar){TY_SCALAR_FLOAT, .real = value}; }
static inline ty_scalar ty_truth(bool value) { return (ty_scalar){TY_SCALAR_BOOLEAN, .integer = value}; }

static inline ty_scalar ty_complex_scalar(double real, double imaginary) {
  return (ty_scalar){TY_SCALAR_COMPLEX, .real = real, .imaginary = imaginary};
}

/* Of a number or a boolean. */
static inline double ty_scalar_real(ty_scalar scalar) {
  return scalar.kind == TY_SCALAR_FLOAT || scalar.kind == TY_SCALAR_COMPLEX ? scalar.real : (double)scalar.integer;
}

static inline double ty_scalar_imaginary(ty_scalar scalar) {
  return scalar.kind == TY_SCALAR_COMPLEX ? scalar.imaginary : 0;
}

/* Room for an element of any dtype. */
typedef struct {
  uint64_t words[2];
} ty_element_bytes;

/* For a complex number that was to become one of `dtype`. */
ty_status ty_refuse_dropping_imaginary(ty_dtype dtype);

/* The dtype of a tensor made from it. */
ty_dtype ty_scalar_dtype(ty_scalar scalar);
/* Any integer fits uint64, which takes it bit for bit. */
bool ty_integer_fits(int64_t value, ty_dtype dtype);

/* `element` need not be aligned. */
ty_scalar ty_load_scalar(const void *element, ty_dtype dtype);
/* Truncates a float for an integer dtype, and refuses what is out of range. A string replaces the one there. */
ty_status ty_store_scalar(void *element, ty_dtype dtype, ty_scalar scalar);

/* The same for a run of elements. Storing stops at the first that is refused. */
void ty_load_scalars(const char *elements, ty_dtype dtype, int64_t count, ty_scalar *scalars);
ty_status ty_store_scalars(char *elements, ty_dtype dtype, int64_t count, const ty_scalar *scalars);
