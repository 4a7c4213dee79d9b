/* Synced memory: one array on the host and on a GPU, copied when the side that is asked for is stale. */
#include "core/synced.h"
#include "core/recorder.h"

#include <stdlib.h>

ty_status ty_synced_new(const ty_shape *shape, ty_dtype dtype, ty_device gpu, ty_synced **synced) {
  int64_t numel;
  TY_TRY(ty_shape_numel(shape, &numel));
  TY_TRY(ty_check_dtype(dtype));
  if (dtype == TY_STRING) return TY_REFUSE("string tensors live on the CPU only");
  if (gpu.kind != TY_CUDA) return TY_REFUSE("the device must be a GPU, got %s", ty_device_name(gpu));
  if (ty_check_gpu_in_reach() == TY_OK) TY_TRY(ty_resolve_device(&gpu)); /* the host side works without one */
  *synced = calloc(1, sizeof **synced);
  if (!*synced) return TY_NO_HOST_MEMORY();
  (*synced)->state = (ty_synced_state){*shape, dtype, gpu, TY_HEAD_UNINITIALIZED, numel * ty_size_of(dtype)};
  return TY_OK;
}

static void set_side(ty_synced *synced, ty_device_kind side, ty_tensor *tensor) {
  if (synced->sides[side]) synced->sides[side]->storage->synced = NULL;
  ty_free(&synced->sides[side]);
  synced->sides[side] = tensor;
  if (tensor) tensor->storage->synced = synced;
}

void ty_synced_free(ty_synced *synced) {
  if (!synced) return;
  set_side(synced, TY_CPU, NULL);
  set_side(synced, TY_CUDA, NULL);
  free(synced);
}

ty_synced_state ty_synced_get_state(const ty_synced *synced) { return synced->state; }

static ty_status make_side(ty_synced *synced, ty_device_kind side) {
  bool pinned = side == TY_CPU && ty_check_gpu_in_reach() == TY_OK;
  bool first = synced->state.head == TY_HEAD_UNINITIALIZED;
  ty_arena *arena;
  ty_tensor *tensor;
  TY_TRY(ty_arena_default(side == TY_CPU ? TY_CPU_DEVICE : synced->state.gpu, pinned, &arena));
  TY_TRY((first ? ty_zeros : ty_empty)(&synced->state.shape, synced->state.dtype, arena, &tensor));
  set_side(synced, side, tensor);
  if (first) synced->state.head = ty_head_at(side);
  return TY_OK;
}

static ty_status check_not_compiling(void) {
  return ty_is_compiling() ? TY_REFUSE("which side is stale cannot be compiled: pass the side as an argument") : TY_OK;
}

static ty_status bring_up_to_date(ty_synced *synced, ty_device_kind side, bool non_blocking) {
  TY_TRY(check_not_compiling());
  if (!synced->sides[side]) TY_TRY(make_side(synced, side));
  TY_TRY(ty_check_not_revoked(synced->sides[side]));
  if (!ty_is_stale(synced, side)) return TY_OK;
  ty_storage *storage = synced->sides[side]->storage;
  storage->synced = NULL; /* this is the one write that a stale side takes */
  ty_status status = ty_copy(synced->sides[side], synced->sides[ty_other_side(side)], non_blocking);
  storage->synced = synced;
  TY_TRY(status);
  synced->state.head = TY_HEAD_SYNCED;
  ++*(side == TY_CUDA ? &synced->state.copies_to_gpu : &synced->state.copies_to_host);
  return TY_OK;
}

ty_status ty_synced_side(ty_synced *synced, ty_device_kind side, bool writable, ty_tensor **result) {
  TY_TRY(bring_up_to_date(synced, side, false));
  TY_TRY(ty_share(synced->sides[side], result));
  (*result)->read_only = !writable;
  if (writable) synced->state.head = ty_head_at(side);
  return TY_OK;
}

ty_status ty_synced_adopt(ty_synced *synced, ty_device_kind side, const ty_tensor *tensor) {
  const ty_synced_state *state = &synced->state;
  ty_device device = side == TY_CPU ? TY_CPU_DEVICE : state->gpu;
  TY_TRY(check_not_compiling());
  if (!tensor) return TY_REFUSE("the tensor has been freed");
  TY_TRY(ty_check_not_revoked(tensor));
  TY_TRY(ty_resolve_device(&device));
  if (!ty_same_shape(&tensor->shape, &state->shape) || tensor->dtype != state->dtype ||
      !ty_same_device(ty_device_of(tensor), device))
    return TY_REFUSE("expected a %s %s tensor on %s, got a %s %s one on %s", ty_shape_text(&state->shape).text,
                     ty_dtype_name(state->dtype), ty_device_name(device), ty_shape_text(&tensor->shape).text,
                     ty_dtype_name(tensor->dtype), ty_device_name(ty_device_of(tensor)));
  if (!ty_tensor_is_contiguous(tensor)) return TY_REFUSE("the tensor must be contiguous");
  if (tensor->read_only) return TY_REFUSE("the tensor is read-only");
  if (tensor->storage->synced && tensor->storage->synced != synced)
    return TY_REFUSE("the tensor's memory already belongs to other synced memory");
  ty_tensor *handle;
  TY_TRY(ty_share(tensor, &handle));
  set_side(synced, side, handle);
  synced->state.head = ty_head_at(side);
  return TY_OK;
}

ty_status ty_synced_push(ty_synced *synced, ty_stream *stream) {
  ty_device gpu = synced->state.gpu;
  TY_TRY(ty_resolve_device(&gpu));
  if (stream && ty_stream_device(stream) != gpu.index)
    return TY_REFUSE("the stream is on cuda:%d, but the memory on %s", ty_stream_device(stream), ty_device_name(gpu));
  ty_cuda_selection before = ty_cuda_selected();
  if (stream) TY_TRY(ty_cuda_select((ty_cuda_selection){before.device, stream}));
  ty_status status = bring_up_to_date(synced, TY_CUDA, true);
  TY_TRY(ty_cuda_select(before));
  return status;
}
