#include "base/dtype.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

const ty_dtype_traits ty_dtypes[TY_DTYPE_COUNT] = {
    [TY_BOOL] = {"bool", 1, TY_CATEGORY_BOOL, TY_BOOL, true, 'b', 0, "b1", "BOOL"},
    [TY_INT8] = {"int8", 1, TY_CATEGORY_INTEGER, TY_INT8, false, 'i', 0, "i1", "I8"},
    [TY_INT16] = {"int16", 2, TY_CATEGORY_INTEGER, TY_INT16, false, 'i', 0, "i2", "I16"},
    [TY_INT32] = {"int32", 4, TY_CATEGORY_INTEGER, TY_INT32, false, 'i', 0, "i4", "I32"},
    [TY_INT64] = {"int64", 8, TY_CATEGORY_INTEGER, TY_INT64, false, 'i', 0, "i8", "I64"},
    [TY_UINT8] = {"uint8", 1, TY_CATEGORY_INTEGER, TY_UINT8, true, 'u', 0, "u1", "U8"},
    [TY_UINT16] = {"uint16", 2, TY_CATEGORY_INTEGER, TY_UINT16, true, 'u', 0, "u2", "U16"},
    [TY_UINT32] = {"uint32", 4, TY_CATEGORY_INTEGER, TY_UINT32, true, 'u', 0, "u4", "U32"},
    [TY_UINT64] = {"uint64", 8, TY_CATEGORY_INTEGER, TY_UINT64, true, 'u', 0, "u8", "U64"},
    [TY_FLOAT16] = {"float16", 2, TY_CATEGORY_FLOAT, TY_FLOAT32, false, 'f', 11, "f2", "F16", 0x1p-10, 0x1p-14, 65504},
    [TY_BFLOAT16] = {"bfloat16", 2, TY_CATEGORY_FLOAT, TY_FLOAT32, false, 'B', 8, NULL, "BF16", 0x1p-7, FLT_MIN,
                     0x1.fep127},
    [TY_FLOAT32] = {"float32", 4, TY_CATEGORY_FLOAT, TY_FLOAT32, false, 'f', 24, "f4", "F32", FLT_EPSILON, FLT_MIN,
                    FLT_MAX},
    [TY_FLOAT64] = {"float64", 8, TY_CATEGORY_FLOAT, TY_FLOAT64, false, 'f', 53, "f8", "F64", DBL_EPSILON, DBL_MIN,
                    DBL_MAX},
    [TY_STRING] = {"string", sizeof(void *), TY_CATEGORY_STRING, TY_STRING, false},
    [TY_COMPLEX64] = {"complex64", 8, TY_CATEGORY_COMPLEX, TY_COMPLEX64, false, 'c', 0, "c8", "C64"},
    [TY_COMPLEX128] = {"complex128", 16, TY_CATEGORY_COMPLEX, TY_COMPLEX128, false, 'c', 0, "c16"},
};

static _Thread_local ty_dtype default_float = TY_FLOAT32;

ty_dtype ty_default_float(void) { return default_float; }

ty_dtype ty_select_default_float(ty_dtype dtype) {
  ty_dtype before = default_float;
  default_float = dtype;
  return before;
}

static bool exists(ty_dtype dtype) { return dtype >= 0 && (int)dtype < TY_DTYPE_COUNT; }

const char *ty_dtype_name(ty_dtype dtype) { return exists(dtype) ? ty_dtypes[dtype].name : "no dtype"; }

size_t ty_dtype_size(ty_dtype dtype) { return exists(dtype) ? (size_t)ty_size_of(dtype) : 0; }

ty_status ty_check_dtype(ty_dtype dtype) { return exists(dtype) ? TY_OK : TY_REFUSE("%d is not a dtype", dtype); }

static ty_text list_names(void) {
  ty_text list;
  size_t length = 0;
  TY_EACH_DTYPE(dtype) {
    const char *before = dtype == 0 ? "" : dtype + 1 < TY_DTYPE_COUNT ? ", " : " or ";
    length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%s", before, ty_dtypes[dtype].name);
  }
  return list;
}

ty_status ty_dtype_parse(const char *name, ty_dtype *dtype) {
  TY_EACH_DTYPE(known) {
    if (strcmp(name, ty_dtypes[known].name) != 0) continue;
    *dtype = known;
    return TY_OK;
  }
  return TY_REFUSE("unknown dtype '%.80s': expected %s", name, list_names().text);
}

ty_dtype ty_integer_dtype(int size, bool is_unsigned) {
  return (ty_dtype)((is_unsigned ? TY_UINT8 : TY_INT8) + __builtin_ctz((unsigned)size));
}

static ty_status promote_mixed_signs(ty_dtype with_sign, ty_dtype without, ty_dtype *promoted) {
  if (without == TY_UINT64)
    return TY_REFUSE("no dtype holds both uint64 and %s: cast one of them with :to()", ty_dtype_name(with_sign));
  *promoted =
      ty_size_of(with_sign) > ty_size_of(without) ? with_sign : ty_integer_dtype(2 * ty_size_of(without), false);
  return TY_OK;
}

ty_status ty_promote(ty_dtype a, ty_dtype b, ty_dtype *promoted) {
  if (a == b) {
    *promoted = a;
  } else if (a == TY_STRING || b == TY_STRING) {
    return TY_REFUSE("cannot mix %s and %s", ty_dtype_name(a), ty_dtype_name(b));
  } else if (ty_is_complex(a) || ty_is_complex(b)) {
    *promoted = ty_complex_dtype(ty_real_dtype(a) == TY_FLOAT64 ? a : b);
  } else if (ty_category_of(a) != ty_category_of(b)) {
    *promoted = ty_category_of(a) > ty_category_of(b) ? a : b;
  } else if (ty_is_half(a) && ty_is_half(b)) {
    *promoted = TY_FLOAT32;
  } else if (ty_dtypes[a].is_unsigned != ty_dtypes[b].is_unsigned) {
    return ty_dtypes[a].is_unsigned ? promote_mixed_signs(b, a, promoted) : promote_mixed_signs(a, b, promoted);
  } else {
    *promoted = ty_size_of(a) > ty_size_of(b) ? a : b;
  }
  return TY_OK;
}

bool ty_can_store(ty_dtype result, ty_dtype target) {
  return (result == TY_STRING) == (target == TY_STRING) && ty_category_of(result) <= ty_category_of(target);
}
