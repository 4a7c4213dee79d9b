/* A storage is the memory that tensors are views of. It counts its references. */
#pragma once

#include "base/lock.h"
#include "memory/arena.h"

/* The storage of an arena's block is that block's own descriptor, so it costs no allocation. */
typedef struct ty_storage {
  ty_block block; /* for other memory, only its usage counts */
  atomic_int references;
  ty_lock usage_lock;
  ty_stream *_Atomic last_user; /* this stream has waited for the last write, so it can read at once */
  ty_location location;
  bool holds_strings, revoked;
  char *data;
  size_t bytes;
  uint64_t version;           /* each write adds one */
  uint64_t first_alias_group; /* which all others on it were detached from */
  ty_synced *synced;          /* that it is a side of, or NULL */
  struct ty_storage *backing; /* whose memory a placeholder has been given, or NULL */

  /* Either from an arena... */
  ty_arena *arena;
  ty_site *site;
  ty_budget *budget;
  /* ...or the caller's. */
  void (*release)(void *context);
  void *context;
  atomic_int exports; /* through DLPack, whose pointers cannot be revoked */
} ty_storage;

ty_status ty_storage_new(ty_arena *arena, size_t bytes, ty_storage **storage);
ty_status ty_storage_wrap(const ty_external_memory *memory, ty_storage **storage);
/* A placeholder counts as revoked until it has been filled in, and has its values. */
ty_status ty_storage_without_memory(ty_location location, char *address, size_t bytes, ty_storage **storage);
ty_status ty_storage_fill_in(ty_storage *storage, ty_arena *arena);
/* Refuses it, unless it is a placeholder of this thread's recording. */
ty_status ty_check_revoked_storage(const ty_storage *storage);
void ty_storage_release(ty_storage *storage);
/* Gives external memory back to its owner, for good. */
void ty_storage_revoke(ty_storage *storage);

static inline void ty_storage_retain(ty_storage *storage) {
  atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
}

/* A GPU is done with pageable memory by the time a copy returns. */
static inline bool ty_storage_meets_gpus(const ty_storage *storage) {
  return storage->location.device.kind == TY_CUDA || storage->location.pinned;
}

ty_status ty_storage_await_usage(ty_storage *storage, ty_stream *stream, bool writes);

/* These two go before and after each access, by a stream or (NULL) by the host, which needs only the first. */
static inline ty_status ty_storage_await(ty_storage *storage, ty_stream *stream, bool writes) {
  if (!ty_storage_meets_gpus(storage)) return TY_OK;
  bool has_waited = stream && !writes && atomic_load_explicit(&storage->last_user, memory_order_relaxed) == stream;
  return has_waited ? TY_OK : ty_storage_await_usage(storage, stream, writes);
}

ty_status ty_storage_used(ty_storage *storage, ty_mark mark, bool writes);
