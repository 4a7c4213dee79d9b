/* Memory that a C host works on too: ordering the two against each other, and handing it back. */
#include "core/dispatch.h"

ty_status ty_revoke(ty_tensor *tensor) {
  if (!tensor) return ty_check_alive(tensor);
  ty_storage *storage = tensor->storage;
  if (!storage->location.external) return TY_REFUSE("the memory is an arena's: only external memory can be revoked");
  if (storage->exports > 0) return TY_REFUSE("the memory is exported through DLPack, until that deleter is called");
  ty_storage_revoke(storage);
  return TY_OK;
}

static int gpu_for(const ty_tensor *tensor) {
  return ty_is_on_cpu(tensor) ? ty_cuda_selected().device : ty_device_of(tensor).index;
}

ty_status ty_begin_access(const ty_tensor *tensor, void *stream) {
  TY_TRY(ty_check_alive(tensor));
  ty_storage *storage = tensor->storage;
  if (!stream) return ty_storage_await(storage, NULL, true);
  ty_acquire(&storage->usage_lock);
  ty_usage usage = storage->block.usage;
  ty_release(&storage->usage_lock);
  for (int i = 0; ty_storage_meets_gpus(storage) && i < TY_USAGE_MARKS; i++)
    TY_TRY(ty_mark_await_foreign(usage.marks[i], &(ty_queue){gpu_for(tensor), stream}));
  return TY_OK;
}

/* One of Tycho's streams waits for the caller's, and is then remembered as the writer. */
ty_status ty_end_access(const ty_tensor *tensor, void *stream) {
  TY_TRY(ty_check_alive(tensor));
  if (!ty_storage_meets_gpus(tensor->storage)) return TY_OK;
  ty_stream *own;
  TY_TRY(ty_cuda_current_stream(gpu_for(tensor), &own));
  TY_TRY(ty_storage_await(tensor->storage, own, true));
  TY_TRY(ty_stream_wait_foreign(own, stream));
  return ty_storage_used(tensor->storage, ty_stream_mark(own), true);
}
