/* Queues each plan, to run on the host later. Its operands are checked both when it is queued and when it runs. */
#include "mock.h"

/* Replaces each address by where the bytes really are. */
static ty_status reach_operands(int device, const ty_operand_list *list) {
  for (const ty_listed_operand *operand = list->items; operand < list->items + list->count; operand++) {
    if ((uintptr_t)*operand->address % (uintptr_t)operand->alignment != 0)
      return TY_FAIL(TY_DEVICE_ERROR, "mock GPU %d was given a misaligned address", device);
    TY_TRY(mock_reach(device, operand->address, operand->bytes));
  }
  return TY_OK;
}

/* The two weak functions leave a plan to the CPU's backend, unless another file defines them. */
#define X(name)                                                                                                        \
  __attribute__((weak)) ty_status mock_run_##name(const ty_queue *none, const ty_##name##_plan *plan) {                \
    return ty_cpu_backend.name(none, plan);                                                                            \
  }                                                                                                                    \
  __attribute__((weak)) bool mock_supports_##name(const ty_##name##_plan *plan) {                                      \
    return ty_cpu_backend.supports((ty_device){TY_CPU}, TY_PLAN_##name, plan);                                         \
  }                                                                                                                    \
  static ty_status reach_##name(int device, ty_##name##_plan *plan) {                                                  \
    ty_operand_list list;                                                                                              \
    ty_start_list(&list);                                                                                              \
    ty_list_##name(&list, plan);                                                                                       \
    return reach_operands(device, &list);                                                                              \
  }                                                                                                                    \
  static ty_status run_##name(int device, void *plan) {                                                                \
    TY_TRY(reach_##name(device, plan));                                                                                \
    return mock_run_##name(NULL, plan);                                                                                \
  }                                                                                                                    \
  ty_status mock_queue_##name(const ty_queue *queue, const ty_##name##_plan *plan) {                                   \
    ty_##name##_plan trial = *plan;                                                                                    \
    TY_TRY(reach_##name(queue->device, &trial));                                                                       \
    return mock_enqueue(queue, run_##name, plan, sizeof *plan);                                                        \
  }
TY_PLANS(X)
#undef X

bool mock_supports(ty_device device, ty_plan_kind kind, const void *plan) {
  (void)device;
#define X(name)                                                                                                        \
  if (kind == TY_PLAN_##name) return mock_supports_##name(plan);
  TY_PLANS(X)
#undef X
  return false;
}

bool mock_is_library_call(mock_action *action) { return action == run_product; }
