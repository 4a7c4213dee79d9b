/* A loop for each row of the op table. */
#pragma once

#include "cpu/loops/hypot.h"
#include "cpu/loops/power.h"

#include "base/formulas/special.h"

#if T_IS_FLOAT
#define EVALUATE(steps, for_floats, for_integers) steps T result = (T)(for_floats)
#else
#define EVALUATE(steps, for_floats, for_integers) T result = (T)(for_integers)
#endif

#define TAKES_ANY true
#define TAKES_NUMERIC (!T_IS_BOOL)
#define TAKES_REAL T_IS_FLOAT
#define TAKES_BITS (!T_IS_FLOAT)
#define TAKES_SHIFT (!T_IS_FLOAT && !T_IS_BOOL)
#define TAKES_TEST true
#define TAKES_LOGIC T_IS_BOOL
#define TAKES_SELECT true
#define TAKES_HIDDEN true

/* A vector function may round otherwise than the scalar one, so its loops take whole vectors only. */
#define IN_WHOLE_VECTORS(name, rule)                                                                                   \
  (T_IS_FLOAT && (TY_RULE_##rule == TY_RULE_REAL || TY_OP_##name == TY_OP_pow || TY_RULE_##rule == TY_RULE_HIDDEN))

/* Pads with copies of an element, as other values could send the function down its slow path. */
static __attribute__((noinline, unused)) void map_padded(ty_map_loop *loop, int arity, int64_t first, int64_t count,
                                                         T *out, const T *const *inputs) {
  T padded[TY_PLAN_OPERANDS][LANES];
  for (int input = 0; input < arity; input++)
    for (int i = 0; i < LANES; i++) padded[input + 1][i] = inputs[input][ty_min(first + i, count - 1)];
  loop(LANES, padded[0], padded[1], padded[2], padded[3], padded[4]);
  memcpy(out + first, padded[0], (size_t)(count - first) * sizeof(T));
}

#define APPLY(arity, rule, i, ...)                                                                                     \
  {                                                                                                                    \
    T a = canonical(((const T *)as)[i]);                                                                               \
    __attribute__((unused)) T b = arity > 1 ? canonical(((const T *)bs)[i]) : 0;                                       \
    __attribute__((unused)) T c = arity > 2 ? canonical(((const T *)cs)[i]) : 0;                                       \
    __attribute__((unused)) T d = arity > 3 ? canonical(((const T *)ds)[i]) : 0;                                       \
    EVALUATE(__VA_ARGS__);                                                                                             \
    if (TY_RULE_##rule == TY_RULE_TEST)                                                                                \
      ((ty_boolean *)out)[i] = result != 0;                                                                            \
    else                                                                                                               \
      ((T *)out)[i] = canonical(result);                                                                               \
    (void)a;                                                                                                           \
  }

#define X(name, arity, rule, fault, ...)                                                                               \
  static void map_##name(int64_t count, void *out, const void *as, const void *bs, const void *cs, const void *ds) {   \
    if (IN_WHOLE_VECTORS(name, rule)) {                                                                                \
      int64_t whole = count & -LANES;                                                                                  \
      VECTORISED for (int64_t i = 0; i < whole; i++) { APPLY(arity, rule, i, __VA_ARGS__) }                            \
      if (whole < count) map_padded(map_##name, arity, whole, count, out, (const T *[]){as, bs, cs, ds});              \
    } else {                                                                                                           \
      VECTORISED for (int64_t i = 0; i < count; i++) APPLY(arity, rule, i, __VA_ARGS__)                                \
    }                                                                                                                  \
  }
TY_ELEMENTWISE_OPS(X)
#undef X

FORMULA int64_t first_fault(int kind, int64_t count, const T *a, const T *b) {
  int met = 0;
#pragma omp simd reduction(| : met)
  for (int64_t i = 0; i < count; i++) met |= fault_in(kind, a[i], b[i]);
  for (int64_t i = 0; met && i < count; i++)
    if (fault_in(kind, a[i], b[i])) return i;
  return -1;
}

static int64_t find_fault(int kind, int64_t count, const void *a, const void *b) {
  if (kind == TY_FAULT_POSITION) return first_fault(TY_FAULT_POSITION, count, a, b);
  if (kind == TY_FAULT_LABEL) return first_fault(TY_FAULT_LABEL, count, a, b);
  return first_fault(TY_FAULT_DIVISION, count, a, b); /* the others are a b of 0 too */
}
