/* Families tell which tensors are views of which, and a fence keeps operations away from some of them. */
#include "core/dispatch.h"

#include <stdlib.h>

/* Each thread takes its numbers by the block, so that making a tensor writes nothing that threads share. */
uint64_t ty_new_family(void) {
  enum { BLOCK = 1 << 20 };
  static _Atomic uint64_t next_block;
  static _Thread_local uint64_t thread_next;
  uint64_t *next = ty_found_once(&thread_next);
  if (*next % BLOCK == 0) *next = atomic_fetch_add_explicit(&next_block, BLOCK, memory_order_relaxed);
  return (*next)++;
}

ty_origin ty_tensor_origin(const ty_tensor *tensor) {
  const ty_storage *storage = tensor->storage;
  return (ty_origin){tensor->family, storage->version, (int64_t)storage->bytes, storage->first_family};
}

ty_status ty_detach(const ty_tensor *tensor, ty_tensor **result) {
  TY_TRY(ty_share(tensor, result));
  (*result)->family = ty_new_family();
  return TY_OK;
}

/* ---- Fences ---- */

struct ty_fence {
  ty_recorder recorder;
  ty_recorder *outer;
  bool (*is_tracked)(void *context, uint64_t family);
  void *context;
};

static bool keeps_out(const ty_fence *fence, const ty_tensor *tensor) {
  return tensor && fence->is_tracked(fence->context, tensor->family);
}

static ty_status check_call(ty_recorder *recorder, const ty_call *call, ty_tensor **result,
                            ty_status (*proceed)(const ty_call *call, ty_tensor **result)) {
  ty_fence *fence = (ty_fence *)recorder;
  bool is_refused = keeps_out(fence, call->out);
  for (int i = 0; i < call->operand_count; i++) is_refused |= keeps_out(fence, call->operands[i].tensor);
  if (is_refused)
    return TY_REFUSE("a tensor that depends on the parameters reached '%s' by a way that has no derivative: "
                     "use detach() to leave it out of the gradient",
                     call->op->name);
  return fence->outer ? fence->outer->around(fence->outer, call, result, proceed) : proceed(call, result);
}

ty_status ty_fence_start(bool (*is_tracked)(void *context, uint64_t family), void *context, ty_fence **result) {
  ty_fence *fence = *result = malloc(sizeof *fence);
  if (!fence) return TY_NO_HOST_MEMORY();
  *fence = (ty_fence){{check_call}, .is_tracked = is_tracked, .context = context};
  fence->outer = ty_set_recorder(&fence->recorder);
  return TY_OK;
}

void ty_fence_free(ty_fence *fence) {
  if (fence) ty_set_recorder(fence->outer);
  free(fence);
}
