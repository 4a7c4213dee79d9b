/* The dtypes, and how they combine. */
#pragma once

#include "base/base.h"

enum { TY_DTYPE_COUNT = 16 };

#define TY_EACH_DTYPE(dtype) for (ty_dtype dtype = 0; (int)dtype < TY_DTYPE_COUNT; dtype++)

/* In the order of promotion: a later category wins over an earlier one. */
typedef enum {
  TY_CATEGORY_BOOL,
  TY_CATEGORY_INTEGER,
  TY_CATEGORY_FLOAT,
  TY_CATEGORY_COMPLEX,
  TY_CATEGORY_STRING
} ty_category;

typedef struct {
  const char *name;
  int size;
  ty_category category;
  ty_dtype math; /* what it is computed in: float32 for a half type, which is only stored */
  bool is_unsigned;
  char kind;     /* with `size`, names a C type: 'b'ool, 'i'nteger, 'u'nsigned, 'f'loat, 'B'float, 'c'omplex or 0 */
  int precision; /* bits of a float's significand, or 0 */
  const char *npy, *safetensors; /* its code in those formats, or NULL */
  /* These are 0 unless it is a float. */
  double epsilon; /* from 1 to the next value */
  double smallest_normal, largest;
} ty_dtype_traits;

TY_FOR_BACKENDS extern const ty_dtype_traits ty_dtypes[TY_DTYPE_COUNT];

static inline int ty_size_of(ty_dtype dtype) { return ty_dtypes[dtype].size; }
static inline ty_category ty_category_of(ty_dtype dtype) { return ty_dtypes[dtype].category; }
static inline bool ty_is_float(ty_dtype dtype) { return ty_category_of(dtype) == TY_CATEGORY_FLOAT; }
static inline bool ty_is_complex(ty_dtype dtype) { return ty_category_of(dtype) == TY_CATEGORY_COMPLEX; }
static inline bool ty_is_integer(ty_dtype dtype) { return ty_category_of(dtype) == TY_CATEGORY_INTEGER; }
static inline bool ty_is_half(ty_dtype dtype) { return ty_dtypes[dtype].math != dtype; }
static inline bool ty_is_numeric(ty_dtype dtype) { return ty_category_of(dtype) != TY_CATEGORY_STRING; }
static inline ty_dtype ty_math_dtype(ty_dtype dtype) { return ty_dtypes[dtype].math; }

/* The dtype of a complex number's parts. Any other stays as it is. */
static inline ty_dtype ty_real_dtype(ty_dtype dtype) {
  return dtype == TY_COMPLEX64 ? TY_FLOAT32 : dtype == TY_COMPLEX128 ? TY_FLOAT64 : dtype;
}

static inline ty_dtype ty_complex_dtype(ty_dtype dtype) {
  return ty_real_dtype(dtype) == TY_FLOAT64 ? TY_COMPLEX128 : TY_COMPLEX64;
}

/* Floats and complex numbers. */
static inline bool ty_is_inexact(ty_dtype dtype) { return ty_is_float(ty_real_dtype(dtype)); }

static inline ty_dtype ty_dtype_or(ty_dtype dtype, ty_dtype fallback) {
  return dtype == TY_DEFAULT_DTYPE ? fallback : dtype;
}

/* The dtype of floats that have no other to follow. It is float32, unless the binding has selected float64 on this
 * thread for the length of a script's call. Selecting gives the one that was selected before. */
__attribute__((visibility("default"))) ty_dtype ty_default_float(void);
__attribute__((visibility("default"))) ty_dtype ty_select_default_float(ty_dtype dtype);

ty_status ty_check_dtype(ty_dtype dtype);
ty_dtype ty_integer_dtype(int size, bool is_unsigned);
/* The dtype that an operation on these two works in. */
ty_status ty_promote(ty_dtype a, ty_dtype b, ty_dtype *promoted);
/* Whether a result may go into `out` or in place: its category must not be lost. */
bool ty_can_store(ty_dtype result, ty_dtype target);
