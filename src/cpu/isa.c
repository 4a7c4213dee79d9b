/* Chooses the widest loops that the processor runs. TYCHO_ISA can ask for narrower ones. */
#include "cpu/complex/loops.h"
#include "cpu/convolution/weighted_rows.h"
#include "cpu/fft/kernels.h"
#include "cpu/loops.h"
#include "cpu/products/kernels.h"
#include "cpu/random/loops.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* clang-format off */
#define ELEMENTS(X, isa) \
  X(isa, boolean, BOOL)  X(isa, float32, FLOAT32) X(isa, float64, FLOAT64) \
  X(isa, int8, INT8)     X(isa, int16, INT16)     X(isa, int32, INT32)     X(isa, int64, INT64) \
  X(isa, uint8, UINT8)   X(isa, uint16, UINT16)   X(isa, uint32, UINT32)   X(isa, uint64, UINT64)
/* clang-format on */
#define DECLARATION(isa, element, dtype) extern const ty_loops ty_loops_##isa##_##element;
#define ENTRY(isa, element, dtype) [TY_##dtype] = &ty_loops_##isa##_##element,

ELEMENTS(DECLARATION, baseline)
ELEMENTS(DECLARATION, avx2)
ELEMENTS(DECLARATION, avx512)

extern const ty_complex_loops ty_complex_loops_baseline_float32, ty_complex_loops_baseline_float64,
    ty_complex_loops_avx2_float32, ty_complex_loops_avx2_float64, ty_complex_loops_avx512_float32,
    ty_complex_loops_avx512_float64;

extern const ty_product_kernels ty_product_kernels_baseline, ty_product_kernels_avx2, ty_product_kernels_avx2_vnni,
    ty_product_kernels_avx512, ty_product_kernels_avx512_vnni, ty_product_kernels_avx512_bf16;

enum { AVX_VNNI = 1, AVX512_VNNI = 2, AVX512_BF16 = 4 };

/* From the slowest to the fastest. */
static const struct {
  const char *name;
  const ty_loops *loops[TY_DTYPE_COUNT];
  const ty_complex_loops *complex64, *complex128;
  const ty_product_kernels *kernels;
  ty_isa vectors;
  int extensions;
} isas[] = {
#define ROW(name, loops, ...)                                                                                          \
  {                                                                                                                    \
#name, {ELEMENTS(ENTRY, loops) }, &ty_complex_loops_##loops##_float32, &ty_complex_loops_##loops##_float64,        \
            &ty_product_kernels_##name, __VA_ARGS__                                                                    \
  }
    ROW(baseline, baseline, TY_BASELINE),
#ifdef TY_WIDE_LOOPS
    ROW(avx2, avx2, TY_AVX2),
    ROW(avx2_vnni, avx2, TY_AVX2, AVX_VNNI),
    ROW(avx512, avx512, TY_AVX512),
    ROW(avx512_vnni, avx512, TY_AVX512, AVX512_VNNI),
    ROW(avx512_bf16, avx512, TY_AVX512, AVX512_VNNI | AVX512_BF16),
#endif
};

ty_isa ty_processor_isa(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return TY_AVX512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return TY_AVX2;
#endif
  return TY_BASELINE;
}

/* Not every compiler has a name for AVX-VNNI. */
static int processor_extensions(void) {
#ifdef __x86_64__
  unsigned features, unused;
  bool has_avx_vnni = __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && (features >> 4 & 1);
  return (has_avx_vnni ? AVX_VNNI : 0) | (__builtin_cpu_supports("avx512vnni") ? AVX512_VNNI : 0) |
         (__builtin_cpu_supports("avx512bf16") ? AVX512_BF16 : 0);
#else
  return 0;
#endif
}

static int choose(void) {
  const char *asked = getenv("TYCHO_ISA");
  int best = 0, extensions = processor_extensions();
  for (int isa = 0; isa < TY_COUNT_OF(isas); isa++) {
    if (isas[isa].vectors <= ty_processor_isa() && (isas[isa].extensions & ~extensions) == 0) best = isa;
    if (asked && strcmp(asked, isas[isa].name) == 0) break;
  }
  return best;
}

static int in_use(void) {
  static atomic_int chosen = -1;
  if (chosen < 0) chosen = choose();
  return chosen;
}

const ty_loops *ty_loops_for(ty_dtype dtype) { return isas[in_use()].loops[dtype]; }

const ty_loops *ty_baseline_loops_for(ty_dtype dtype) { return isas[0].loops[dtype]; }

const ty_complex_loops *ty_complex_loops_for(ty_dtype dtype) {
  return dtype == TY_COMPLEX64 ? isas[in_use()].complex64 : isas[in_use()].complex128;
}

ty_weighing_loop ty_weigh_rows_baseline_float32, ty_weigh_rows_avx2_float32, ty_weigh_rows_avx512_float32,
    ty_weigh_rows_baseline_float64, ty_weigh_rows_avx2_float64, ty_weigh_rows_avx512_float64;

ty_weighing_loop *ty_weighing_loop_for(ty_dtype dtype) {
  static ty_weighing_loop *const loops[][2] = {
      [TY_BASELINE] = {ty_weigh_rows_baseline_float32, ty_weigh_rows_baseline_float64},
#ifdef TY_WIDE_LOOPS
      [TY_AVX2] = {ty_weigh_rows_avx2_float32, ty_weigh_rows_avx2_float64},
      [TY_AVX512] = {ty_weigh_rows_avx512_float32, ty_weigh_rows_avx512_float64},
#endif
  };
  return loops[isas[in_use()].vectors][dtype == TY_FLOAT64];
}

const ty_product_kernels *ty_product_kernels_in_use(void) { return isas[in_use()].kernels; }

extern const ty_fft_kernels ty_fft_kernels_baseline_32, ty_fft_kernels_baseline_64, ty_fft_kernels_avx2_32,
    ty_fft_kernels_avx2_64, ty_fft_kernels_avx512_32, ty_fft_kernels_avx512_64;

const ty_fft_kernels *ty_fft_kernels_for(ty_dtype dtype) {
  static const ty_fft_kernels *const kernels[][2] = {
      [TY_BASELINE] = {&ty_fft_kernels_baseline_32, &ty_fft_kernels_baseline_64},
#ifdef TY_WIDE_LOOPS
      [TY_AVX2] = {&ty_fft_kernels_avx2_32, &ty_fft_kernels_avx2_64},
      [TY_AVX512] = {&ty_fft_kernels_avx512_32, &ty_fft_kernels_avx512_64},
#endif
  };
  return kernels[isas[in_use()].vectors][dtype == TY_FLOAT64];
}

extern const ty_distribution_loops ty_distribution_loops_baseline_float32, ty_distribution_loops_baseline_float64,
    ty_distribution_loops_avx2_float32, ty_distribution_loops_avx2_float64, ty_distribution_loops_avx512_float32,
    ty_distribution_loops_avx512_float64;

const ty_distribution_loops *ty_distribution_loops_for(ty_dtype math) {
  static const ty_distribution_loops *const by_vectors[][2] = {
      [TY_BASELINE] = {&ty_distribution_loops_baseline_float32, &ty_distribution_loops_baseline_float64},
#ifdef TY_WIDE_LOOPS
      [TY_AVX2] = {&ty_distribution_loops_avx2_float32, &ty_distribution_loops_avx2_float64},
      [TY_AVX512] = {&ty_distribution_loops_avx512_float32, &ty_distribution_loops_avx512_float64},
#endif
  };
  return by_vectors[isas[in_use()].vectors][math == TY_FLOAT64];
}

const char *ty_cpu_isa(void) { return isas[in_use()].name; }
