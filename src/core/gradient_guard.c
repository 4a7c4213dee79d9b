/* Fails an operation that reaches a tracked tensor without passing the tape, which would silently lose a gradient. */
#include "core/dispatch.h"
#include "core/gradients.h"

#include <stdlib.h>

struct ty_gradient_guard {
  ty_interceptor interceptor;
  ty_interceptor *outer;
  bool (*is_tracked)(void *context, uint64_t alias_group);
  void *context;
};

static bool keeps_out(const ty_gradient_guard *guard, const ty_tensor *tensor) {
  return tensor && guard->is_tracked(guard->context, tensor->alias_group);
}

static ty_status check_call(ty_interceptor *interceptor, const ty_call *call, ty_tensor **result,
                            ty_status (*proceed)(const ty_call *call, ty_tensor **result)) {
  ty_gradient_guard *guard = (ty_gradient_guard *)interceptor;
  bool is_refused = keeps_out(guard, call->out);
  for (int i = 0; i < call->operand_count; i++) is_refused |= keeps_out(guard, call->operands[i].tensor);
  if (is_refused)
    return TY_REFUSE("a tensor that depends on the parameters reached '%s' by a way that has no derivative: "
                     "use detach() to leave it out of the gradient",
                     call->op->name);
  return guard->outer ? guard->outer->around(guard->outer, call, result, proceed) : proceed(call, result);
}

ty_status ty_gradient_guard_start(bool (*is_tracked)(void *context, uint64_t alias_group), void *context,
                                  ty_gradient_guard **result) {
  ty_gradient_guard *guard = *result = malloc(sizeof *guard);
  if (!guard) return TY_NO_HOST_MEMORY();
  *guard = (ty_gradient_guard){{check_call}, .is_tracked = is_tracked, .context = context};
  guard->outer = ty_set_interceptor(&guard->interceptor);
  return TY_OK;
}

void ty_gradient_guard_free(ty_gradient_guard *guard) {
  if (guard) ty_set_interceptor(guard->outer);
  free(guard);
}
