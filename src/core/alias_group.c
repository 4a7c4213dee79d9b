/* Alias groups tell which tensors are views of which. */
#include "core/gradients.h"
#include "core/tensor.h"

/* Each thread reserves a block of numbers at a time, so that making a tensor writes nothing that threads share. */
uint64_t ty_new_alias_group(void) {
  enum { BLOCK = 1 << 20 };
  static _Atomic uint64_t next_block;
  static _Thread_local uint64_t thread_next;
  uint64_t *next = ty_found_once(&thread_next);
  if (*next % BLOCK == 0) *next = atomic_fetch_add_explicit(&next_block, BLOCK, memory_order_relaxed);
  return (*next)++;
}

ty_origin ty_tensor_origin(const ty_tensor *tensor) {
  const ty_storage *storage = tensor->storage;
  return (ty_origin){tensor->alias_group, storage->version, (int64_t)storage->bytes, storage->first_alias_group};
}

ty_status ty_detach(const ty_tensor *tensor, ty_tensor **result) {
  TY_TRY(ty_share(tensor, result));
  (*result)->alias_group = ty_new_alias_group();
  return TY_OK;
}
