/* What every kernel builds on: its entry, wide accesses, and fast division. A kernel need not include this file. The
 * macros in capitals that no file defines come from the kernel's key: see source.c. */
#include "base/formulas/arithmetic.h"
#include "base/formulas/special.h"
#include "cuda/kernels/formats.cu"
#include "cuda/kernels/parameters.h"

#define UNROLLED _Pragma("unroll")

constexpr unsigned WHOLE_WARP = 0xffffffff;

/* ---- Entries ---- */

/* A graph may start a kernel while earlier ones still run. These two do nothing in a plain launch. */
FORMULA void let_later_kernels_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

FORMULA void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

constexpr __device__ bool is_same_text(const char *a, const char *b) {
  return *a == *b && (!*a || is_same_text(a + 1, b + 1));
}

/* Opens the body of a kernel, with the launch bounds that follow `prepare`. That function of the job runs before the
 * wait, and the body sees its result as `prepared`. It may prefetch anything, but may read only what no kernel of the
 * same graph writes. Kernels other than the ENTRY stay empty, which saves the compiler's time. */
#define PREPARED_KERNEL(name, type, job, prepare, ...) OPEN_ENTRY(false, name, type, job, prepare, __VA_ARGS__)
/* The same, but no later kernel starts until those before this one have ended. */
#define LATE_KERNEL(name, type, job, prepare, ...) OPEN_ENTRY(true, name, type, job, prepare, __VA_ARGS__)

#define OPEN_ENTRY(is_late, name, type, job, prepare, ...)                                                             \
  typedef decltype(prepare(*(const type *)0)) name##_prepared;                                                         \
  FORMULA void name##_body(const type &job, name##_prepared &prepared);                                                \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) name(const __grid_constant__ type job) {                   \
    if constexpr (is_same_text(#name, ENTRY)) {                                                                        \
      if (!is_late) let_later_kernels_start();                                                                         \
      name##_prepared prepared = prepare(job);                                                                         \
      wait_for_earlier_kernels();                                                                                      \
      if (is_late) let_later_kernels_start();                                                                          \
      name##_body(job, prepared);                                                                                      \
    }                                                                                                                  \
  }                                                                                                                    \
  FORMULA void name##_body(const type &job, name##_prepared &prepared)

template <class Job> FORMULA bool prepare_nothing(const Job &) { return false; }

#define BOUNDED_KERNEL(name, type, job, ...) PREPARED_KERNEL(name, type, job, prepare_nothing, __VA_ARGS__)
#define KERNEL(name, type, job) BOUNDED_KERNEL(name, type, job, GPU_THREADS)

/* ---- Bytes ---- */

template <class Type> FORMULA Type from_bytes(ty_uint64 bytes) {
  union {
    ty_uint64 bytes;
    Type value;
  } both = {bytes};
  return both.value;
}

template <class Type, class Other> FORMULA Type with_same_bytes(Other given) {
  static_assert(sizeof(Type) == sizeof(Other));
  union {
    Other given;
    Type value;
  } both = {given};
  return both.value;
}

template <class Format, class Other> FORMULA auto read_as(Other given) {
  return Format::read(with_same_bytes<typename Format::stored>(given));
}

/* ---- Packs ---- */

template <int BYTES> struct word_of {
  struct word {
    uint4 parts[BYTES / sizeof(uint4)];
  };
};

#define X(type)                                                                                                        \
  template <> struct word_of<sizeof(type)> { typedef type word; };
X(ty_uint8) X(ty_uint16) X(ty_uint32) X(ty_uint64) X(uint4);
#undef X

template <class Word> FORMULA void copy_word(Word &to, const Word &from) {
  if constexpr (sizeof(Word) <= sizeof(uint4))
    to = from;
  else
    UNROLLED for (int i = 0; i < sizeof(Word) / sizeof(uint4); i++) to.parts[i] = from.parts[i];
}

/* N neighbouring elements. They move as one word, or the compiler would split an access to small ones. */
template <class Format, int N> union pack {
  typedef typename Format::stored stored;
  typedef typename word_of<N * sizeof(stored)>::word word;
  word whole;
  stored at[N];

  __device__ void load(const char *address) { copy_word(whole, *(const word *)address); }
  __device__ void store(char *address) const { copy_word(*(word *)address, whole); }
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

/* After the wait, the compiler forgets that an address is in global memory, and would use slower loads. */
template <class Type> FORMULA const Type *in_global(const Type *address) {
  __builtin_assume(__isGlobal(address));
  return address;
}

/* Makes the compiler issue all the loads before it uses the first, so that they do not wait in turn. They go in a loop
 * with a barrier, and the compiler cannot know that the loop runs once. The whole block must call it. */
template <class Loads> FORMULA void load_together(int not_negative, Loads loads) {
  _Pragma("unroll 1") for (int i = not_negative;; i++) {
    loads();
    __syncthreads();
    if (i >= 0) break;
  }
}

/* Asks for a sector to be brought into the cache that all multiprocessors share. That is safe whoever writes it. */
FORMULA void prefetch(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}
