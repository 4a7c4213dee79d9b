/* Single elements of any float dtype, for loops that are bound by their bookkeeping and not by arithmetic. */
#pragma once

#include "base/dtype.h"
#include "base/formulas/types.h"

FORMULA double ty_load_float(ty_dtype dtype, const char *array, int64_t index) {
  if (dtype == TY_FLOAT32) return ((const float *)array)[index];
  if (dtype == TY_FLOAT64) return ((const double *)array)[index];
  ty_uint16 half = ((const ty_uint16 *)array)[index];
  return dtype == TY_FLOAT16 ? float_from_float16(half) : float_from_bfloat16(half);
}

FORMULA void ty_store_float(ty_dtype dtype, char *array, int64_t index, double value) {
  if (dtype == TY_FLOAT32)
    ((float *)array)[index] = (float)value;
  else if (dtype == TY_FLOAT64)
    ((double *)array)[index] = value;
  else if (dtype == TY_FLOAT16)
    ((ty_uint16 *)array)[index] = float16_from_float((float)value);
  else
    ((ty_uint16 *)array)[index] = bfloat16_from_float((float)value);
}
