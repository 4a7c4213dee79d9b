/* Chooses the widest loops that the processor runs. TYCHO_ISA can ask for narrower ones. */
#include "cpu/loops.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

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

static const struct {
  const char *name;
  const ty_loops *loops[TY_DTYPE_COUNT];
} isas[] = {
    [TY_BASELINE] = {"baseline", {ELEMENTS(ENTRY, baseline)}},
#ifdef TY_WIDE_LOOPS
    [TY_AVX2] = {"avx2", {ELEMENTS(ENTRY, avx2)}},
    [TY_AVX512] = {"avx512", {ELEMENTS(ENTRY, avx512)}},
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

static int choose(void) {
  const char *asked = getenv("TYCHO_ISA");
  int widest = (int)ty_min(ty_processor_isa(), TY_COUNT_OF(isas) - 1);
  for (int isa = 0; asked && isa < widest; isa++)
    if (strcmp(asked, isas[isa].name) == 0) return isa;
  return widest;
}

static int in_use(void) {
  static atomic_int chosen = -1;
  if (chosen < 0) chosen = choose();
  return chosen;
}

const ty_loops *ty_loops_for(ty_dtype dtype) { return isas[in_use()].loops[dtype]; }

const ty_loops *ty_baseline_loops_for(ty_dtype dtype) { return isas[TY_BASELINE].loops[dtype]; }

const char *ty_cpu_isa(void) { return isas[in_use()].name; }
