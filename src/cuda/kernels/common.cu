/* What every kernel builds on: how dtypes are stored, wide accesses, and fast division. The macros in capitals that
 * are defined nowhere in this folder come from the kernel's key: see source.c. */

#define KERNEL extern "C" __global__ void __launch_bounds__(GPU_THREADS)
#define PARAMETERS(type) const __grid_constant__ type
#define UNROLLED _Pragma("unroll")

constexpr unsigned WHOLE_WARP = 0xffffffff;

/* ---- Formats ---- */

#define X(name, dtype, type, conversion)                                                                               \
  struct name##_format {                                                                                               \
    typedef type stored;                                                                                               \
    FORMULA T read(stored x) { return conversion; }                                                                    \
  };
TY_CONVERSIONS(X)
#undef X

template <class Format> FORMULA typename Format::stored written(Format, T x) { return (typename Format::stored)x; }
FORMULA ty_uint8 written(boolean_format, T x) { return x != 0; }
FORMULA ty_uint16 written(float16_format, T x) { return float16_from_float((float)x); }
FORMULA ty_uint16 written(bfloat16_format, T x) { return bfloat16_from_float((float)x); }

template <class Type> FORMULA Type from_bytes(ty_uint64 bytes) {
  union {
    ty_uint64 bytes;
    Type value;
  } both = {bytes};
  return both.value;
}

/* ---- Packs ---- */

template <int BYTES> struct word_of;
#define X(type)                                                                                                        \
  template <> struct word_of<sizeof(type)> { typedef type word; };
X(ty_uint8) X(ty_uint16) X(ty_uint32) X(ty_uint64) X(uint4);
#undef X

/* N neighbouring elements. They move as one word, or the compiler would split an access to small ones. */
template <class Format, int N> union pack {
  typedef typename Format::stored stored;
  typedef typename word_of<N * sizeof(stored)>::word word;
  word whole;
  stored at[N];

  __device__ void load(const char *address) { whole = *(const word *)address; }
  __device__ void store(char *address) const { *(word *)address = whole; }
  /* A pack of one stands for any number. */
  __device__ T operator[](int i) const { return Format::read(at[i % N]); }
};

/* ---- Division. The dividend's top bit must be clear. ---- */

FORMULA ty_uint32 quotient(ty_uint32 n, const gpu_divisor &by) {
  return (__umulhi(n, (ty_uint32)(by.fraction >> 32) + 1) + n) >> by.shift;
}

FORMULA ty_uint64 quotient(ty_uint64 n, const gpu_divisor &by) {
  return (multiply_high(n, by.fraction + 1) + n) >> by.shift;
}

/* Divides `n` in place, and returns the remainder. */
template <class Index> FORMULA Index peel(Index &n, const gpu_divisor &by) {
  Index whole = n;
  n = quotient(whole, by);
  return whole - n * (Index)by.value;
}
