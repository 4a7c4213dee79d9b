#include "cpu/cpu.h"

/* These are weak, so that a plan's own file can define one. */
#define X(name)                                                                                                        \
  __attribute__((weak)) bool ty_cpu_supports_##name(const ty_##name##_plan *plan) { return (void)plan, true; }
TY_PLANS(X)
#undef X

static bool supports(ty_device device, ty_plan_kind kind, const void *plan) {
  (void)device;
#define X(name)                                                                                                        \
  if (kind == TY_PLAN_##name) return ty_cpu_supports_##name(plan);
  TY_PLANS(X)
#undef X
  return false;
}

#define X(name) .name = ty_cpu_##name,
const ty_backend ty_cpu_backend = {.supports = supports, TY_PLANS(X)};
#undef X
