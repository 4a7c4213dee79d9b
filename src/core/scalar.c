#include "core/scalar.h"

#include "base/formulas/types.h"
#include "memory/strings.h"

#include <inttypes.h>
#include <string.h>

typedef union {
  int8_t int8;
  int16_t int16;
  int32_t int32;
  int64_t int64;
  uint8_t uint8;
  uint16_t uint16;
  uint32_t uint32;
  float float32;
  double float64;
  float complex64[2];
  double complex128[2];
} any_element;

/* A constant size makes each copy one instruction. */
static void copy_element(void *to, const void *from, ty_dtype dtype) {
  switch (ty_size_of(dtype)) {
  case 1: memcpy(to, from, 1); break;
  case 2: memcpy(to, from, 2); break;
  case 4: memcpy(to, from, 4); break;
  case 8: memcpy(to, from, 8); break;
  default: memcpy(to, from, 16);
  }
}

ty_dtype ty_scalar_dtype(ty_scalar scalar) {
  switch (scalar.kind) {
  case TY_SCALAR_BOOLEAN: return TY_BOOL;
  case TY_SCALAR_INTEGER: return TY_INT64;
  case TY_SCALAR_FLOAT: return ty_default_float();
  case TY_SCALAR_COMPLEX: return ty_complex_dtype(ty_default_float());
  default: return TY_STRING;
  }
}

bool ty_integer_fits(int64_t value, ty_dtype dtype) {
  if (dtype == TY_BOOL) return value == 0 || value == 1;
  if (ty_is_float(dtype) || ty_size_of(dtype) >= 8) return true;
  int64_t count = (int64_t)1 << (8 * ty_size_of(dtype));
  return ty_dtypes[dtype].is_unsigned ? value >= 0 && value < count : value >= -count / 2 && value < count / 2;
}

ty_scalar ty_load_scalar(const void *element, ty_dtype dtype) {
  any_element value = {.int64 = 0};
  copy_element(&value, element, dtype);
  switch (dtype) {
  case TY_BOOL: return ty_truth(value.uint8 != 0);
  case TY_INT8: return ty_integer(value.int8);
  case TY_INT16: return ty_integer(value.int16);
  case TY_INT32: return ty_integer(value.int32);
  case TY_UINT8: return ty_integer(value.uint8);
  case TY_UINT16: return ty_integer(value.uint16);
  case TY_UINT32: return ty_integer(value.uint32);
  case TY_FLOAT16: return ty_real(float_from_float16(value.uint16));
  case TY_BFLOAT16: return ty_real(float_from_bfloat16(value.uint16));
  case TY_FLOAT32: return ty_real(value.float32);
  case TY_FLOAT64: return ty_real(value.float64);
  case TY_COMPLEX64: return ty_complex_scalar(value.complex64[0], value.complex64[1]);
  case TY_COMPLEX128: return ty_complex_scalar(value.complex128[0], value.complex128[1]);
  case TY_STRING: return ty_string_scalar(*(ty_string *const *)element);
  default: return ty_integer(value.int64);
  }
}

static ty_status integer_of(ty_scalar scalar, ty_dtype dtype, int64_t *integer) {
  if (scalar.kind != TY_SCALAR_FLOAT) {
    *integer = scalar.integer;
    if (ty_integer_fits(*integer, dtype)) return TY_OK;
    return TY_REFUSE("%" PRId64 " does not fit %s", *integer, ty_dtype_name(dtype));
  }
  double real = scalar.real;
  if (dtype == TY_UINT64 ? real > -1 && real < 0x1p64 : real >= -0x1p63 && real < 0x1p63) {
    *integer = dtype == TY_UINT64 ? (int64_t)(uint64_t)real : (int64_t)real;
    if (ty_integer_fits(*integer, dtype)) return TY_OK;
  }
  return TY_REFUSE("%.14g does not fit %s", real, ty_dtype_name(dtype));
}

/* An integer goes straight to float32, as going through a double would round twice. */
static float float_of(ty_scalar scalar) {
  return scalar.kind == TY_SCALAR_INTEGER ? (float)scalar.integer : (float)ty_scalar_real(scalar);
}

static float before_halving(ty_scalar scalar) {
  return odd_float(scalar.kind == TY_SCALAR_FLOAT ? scalar.real : odd_double((ty_uint64)scalar.integer, true));
}

ty_status ty_refuse_dropping_imaginary(ty_dtype dtype) {
  return TY_REFUSE("a complex number would lose its imaginary part as %s: take real() or abs() first",
                   ty_dtype_name(dtype));
}

ty_status ty_store_scalar(void *element, ty_dtype dtype, ty_scalar scalar) {
  if ((dtype == TY_STRING) != (scalar.kind == TY_SCALAR_STRING))
    return TY_REFUSE("cannot store a %s in a tensor of dtype %s",
                     scalar.kind == TY_SCALAR_STRING    ? "string"
                     : scalar.kind == TY_SCALAR_BOOLEAN ? "boolean"
                                                        : "number",
                     ty_dtype_name(dtype));
  if (scalar.kind == TY_SCALAR_COMPLEX && !ty_is_complex(dtype)) return ty_refuse_dropping_imaginary(dtype);
  any_element value;
  switch (dtype) {
  case TY_STRING: return ty_string_store(element, scalar);
  case TY_BOOL: value.uint8 = ty_scalar_real(scalar) != 0; break;
  case TY_FLOAT16: value.uint16 = float16_from_float(before_halving(scalar)); break;
  case TY_BFLOAT16: value.uint16 = bfloat16_from_float(before_halving(scalar)); break;
  case TY_FLOAT32: value.float32 = float_of(scalar); break;
  case TY_FLOAT64: value.float64 = ty_scalar_real(scalar); break;
  case TY_COMPLEX64: value = (any_element){.complex64 = {float_of(scalar), (float)ty_scalar_imaginary(scalar)}}; break;
  case TY_COMPLEX128: value = (any_element){.complex128 = {ty_scalar_real(scalar), ty_scalar_imaginary(scalar)}}; break;
  default: TY_TRY(integer_of(scalar, dtype, &value.int64)); /* a narrower integer is the first bytes of this */
  }
  copy_element(element, &value, dtype);
  return TY_OK;
}

/* Flattened, as a call for each element would double the time that a table takes. */
__attribute__((flatten)) void ty_load_scalars(const char *elements, ty_dtype dtype, int64_t count, ty_scalar *scalars) {
  for (int64_t i = 0, size = ty_size_of(dtype); i < count; i++) scalars[i] = ty_load_scalar(elements + i * size, dtype);
}

__attribute__((flatten)) ty_status ty_store_scalars(char *elements, ty_dtype dtype, int64_t count,
                                                    const ty_scalar *scalars) {
  for (int64_t i = 0, size = ty_size_of(dtype); i < count; i++)
    TY_TRY(ty_store_scalar(elements + i * size, dtype, scalars[i]));
  return TY_OK;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Tycho needs a little-endian processor");
