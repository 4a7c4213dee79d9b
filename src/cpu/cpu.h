/* The CPU's side of the backend interface. Each function is done when it returns, and ignores its queue. */
#pragma once

#include "plans/backend.h"

/* Every plan needs ty_cpu_NAME, or TY_CPU_LACKS(NAME). Without a ty_cpu_supports_NAME, all plans of that kind run. */
#define X(name)                                                                                                        \
  ty_status ty_cpu_##name(const ty_queue *queue, const ty_##name##_plan *plan);                                        \
  bool ty_cpu_supports_##name(const ty_##name##_plan *plan);
TY_PLANS(X)
#undef X

#define TY_CPU_LACKS(name)                                                                                             \
  bool ty_cpu_supports_##name(const ty_##name##_plan *plan) { return (void)plan, false; }                              \
  ty_status ty_cpu_##name(const ty_queue *queue, const ty_##name##_plan *plan) {                                       \
    return (void)queue, (void)plan, TY_REFUSE("the CPU cannot run the plan " #name);                                   \
  }

void ty_map_strings(const ty_map_plan *plan);
void ty_index_strings(const ty_index_plan *plan);
