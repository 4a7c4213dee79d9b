#include "base/dtype.h"

#include <string.h>

const ty_dtype_traits ty_dtypes[TY_DTYPE_COUNT] = {
    [TY_BOOL] = {"bool", 1, TY_CATEGORY_BOOL, true, 0},
    [TY_INT8] = {"int8", 1, TY_CATEGORY_INTEGER, false, 0},
    [TY_INT16] = {"int16", 2, TY_CATEGORY_INTEGER, false, 0},
    [TY_INT32] = {"int32", 4, TY_CATEGORY_INTEGER, false, 0},
    [TY_INT64] = {"int64", 8, TY_CATEGORY_INTEGER, false, 0},
    [TY_UINT8] = {"uint8", 1, TY_CATEGORY_INTEGER, true, 0},
    [TY_UINT16] = {"uint16", 2, TY_CATEGORY_INTEGER, true, 0},
    [TY_UINT32] = {"uint32", 4, TY_CATEGORY_INTEGER, true, 0},
    [TY_UINT64] = {"uint64", 8, TY_CATEGORY_INTEGER, true, 0},
    [TY_FLOAT16] = {"float16", 2, TY_CATEGORY_FLOAT, false, 11},
    [TY_BFLOAT16] = {"bfloat16", 2, TY_CATEGORY_FLOAT, false, 8},
    [TY_FLOAT32] = {"float32", 4, TY_CATEGORY_FLOAT, false, 24},
    [TY_FLOAT64] = {"float64", 8, TY_CATEGORY_FLOAT, false, 53},
    [TY_STRING] = {"string", sizeof(void *), TY_CATEGORY_STRING, false, 0},
};

static bool exists(ty_dtype dtype) { return dtype >= 0 && (int)dtype < TY_DTYPE_COUNT; }

const char *ty_dtype_name(ty_dtype dtype) { return exists(dtype) ? ty_dtypes[dtype].name : "no dtype"; }

size_t ty_dtype_size(ty_dtype dtype) { return exists(dtype) ? (size_t)ty_size_of(dtype) : 0; }

ty_status ty_check_dtype(ty_dtype dtype) { return exists(dtype) ? TY_OK : TY_REFUSE("%d is not a dtype", dtype); }

ty_status ty_dtype_parse(const char *name, ty_dtype *dtype) {
  for (int i = 0; i < TY_DTYPE_COUNT; i++) {
    if (strcmp(name, ty_dtypes[i].name) == 0) {
      *dtype = (ty_dtype)i;
      return TY_OK;
    }
  }
  return TY_REFUSE("unknown dtype '%.80s': expected bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, "
                   "float16, bfloat16, float32, float64 or string",
                   name);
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
