/* How each dtype is stored, and its conversion from and to T. */
#include "base/formulas/element.h"

#define X(name, dtype, type, conversion)                                                                               \
  struct name##_format {                                                                                               \
    typedef type stored;                                                                                               \
    FORMULA T read(stored x) { return conversion; }                                                                    \
  };
TY_CONVERSIONS(X)
#undef X

template <class Format> constexpr bool is_half = false;
template <> constexpr bool is_half<float16_format> = true;
template <> constexpr bool is_half<bfloat16_format> = true;

template <class Format> FORMULA typename Format::stored written(Format, T x) { return (typename Format::stored)x; }
FORMULA ty_uint8 written(boolean_format, T x) { return x != 0; }
FORMULA ty_uint16 written(float16_format, T x) { return float16_from_float(BEFORE_HALVING(x)); }
FORMULA ty_uint16 written(bfloat16_format, T x) { return bfloat16_from_float(BEFORE_HALVING(x)); }
