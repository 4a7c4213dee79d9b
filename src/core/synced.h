/* Synced memory hears of every write to its sides, also through a tensor that it gave out long ago. */
#pragma once

#include "core/storage.h"

/* Makes that side the head, or refuses if it is stale: the next copy would erase the write. */
ty_status ty_synced_note_write(ty_synced *synced, const ty_storage *storage);
