#include "core/synced.h"

ty_status ty_synced_note_write(ty_synced *synced, const ty_storage *storage) {
  ty_device_kind side = storage->location.device.kind;
  if (ty_is_stale(synced, side))
    return TY_REFUSE("this tensor is the stale side of synced memory, and the write would be lost: call mutable_%s() "
                     "again first",
                     side == TY_CPU ? "cpu" : "cuda");
  synced->state.head = ty_head_at(side);
  return TY_OK;
}
