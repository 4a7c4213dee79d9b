/* Which side of synced memory is up to date. Dispatch reports every write to a side, also one through a view. */
#pragma once

#include "core/tensor.h"

struct ty_synced {
  ty_synced_state state;
  ty_tensor *sides[2]; /* by ty_device_kind; NULL until first touched */
};

static inline ty_device_kind ty_other_side(ty_device_kind side) { return side == TY_CPU ? TY_CUDA : TY_CPU; }
static inline ty_head ty_head_at(ty_device_kind side) { return side == TY_CPU ? TY_HEAD_CPU : TY_HEAD_CUDA; }
static inline bool ty_is_stale(const ty_synced *synced, ty_device_kind side) {
  return synced->state.head == ty_head_at(ty_other_side(side));
}

/* Makes the side that `storage` is the head, or refuses the write if that side is stale. */
ty_status ty_synced_note_write(ty_synced *synced, const ty_storage *storage);
