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

/* What is read back after `x` has been written. */
template <class Format> FORMULA T rounded(Format format, T x) { return Format::read(written(format, x)); }

#if __CUDA_ARCH__ >= 800
/* The instruction that rounds a pair is several times as fast as that for one number, and leaves a float32. */
FORMULA T rounded(bfloat16_format, T x) {
  ty_uint32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(pair) : "f"(BEFORE_HALVING(x)));
  float value = float_from_bits(pair);
  return FROM_REAL(value);
}
#endif
