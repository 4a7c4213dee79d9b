#include "core/storage.h"

#include "core/strings.h"
#include "memory/trace.h"

#include <sched.h>
#include <stdlib.h>

static ty_storage *new_header(ty_location location, size_t bytes) {
  ty_storage *storage = malloc(sizeof *storage);
  if (storage)
    *storage = (ty_storage){.references = 1, .usage_lock = ATOMIC_FLAG_INIT, .location = location, .bytes = bytes};
  return storage;
}

ty_status ty_storage_new(ty_arena *arena, size_t bytes, ty_storage **result) {
  ty_storage *storage = new_header(ty_arena_location(arena), bytes);
  if (!storage) return TY_NO_HOST_MEMORY();
  if (bytes > 0) {
    ty_status status = ty_arena_take(arena, bytes, &storage->block);
    if (status != TY_OK) {
      free(storage);
      return status;
    }
    storage->arena = arena;
    storage->data = storage->block->address;
    storage->usage = storage->block->usage;
    storage->site = ty_site_book(bytes);
  }
  *result = storage;
  return TY_OK;
}

ty_status ty_storage_wrap(const ty_external_memory *memory, ty_storage **result) {
  ty_device device = memory->device;
  TY_TRY(ty_resolve_device(&device));
  ty_storage *storage = new_header((ty_location){device, memory->pinned, .external = true}, memory->bytes);
  if (!storage) return TY_NO_HOST_MEMORY();
  storage->data = memory->data;
  storage->release = memory->release;
  storage->context = memory->context;
  *result = storage;
  return TY_OK;
}

void ty_storage_release(ty_storage *storage) {
  if (atomic_fetch_sub_explicit(&storage->references, 1, memory_order_acq_rel) != 1) return;
  if (storage->holds_strings)
    for (size_t i = 0; i < storage->bytes / sizeof(ty_string *); i++)
      ty_string_assign((ty_string **)storage->data + i, NULL);
  if (storage->block) {
    ty_site_unbook(storage->site, storage->bytes);
    ty_arena_give_back(storage->arena, storage->block, storage->bytes, &storage->usage);
  } else if (storage->location.external) {
    /* The owner knows nothing of our streams. A failed wait means a lost GPU, which uses nothing any more. */
    (void)ty_usage_await(&storage->usage, NULL, true);
    if (storage->release) storage->release(storage->context);
  }
  free(storage);
}

/* Threads that only read a tensor still write its usage. */
static void lock_usage(ty_storage *storage) {
  while (atomic_flag_test_and_set_explicit(&storage->usage_lock, memory_order_acquire)) sched_yield();
}

static void unlock_usage(ty_storage *storage) {
  atomic_flag_clear_explicit(&storage->usage_lock, memory_order_release);
}

ty_status ty_storage_await(ty_storage *storage, ty_stream *stream, bool writes) {
  if (!ty_storage_meets_gpus(storage)) return TY_OK;
  lock_usage(storage);
  ty_usage usage = storage->usage;
  unlock_usage(storage);
  TY_TRY(ty_usage_await(&usage, stream, writes));
  /* What the host is about to read may have come from a kernel that failed. */
  return !stream && usage.marks[0].stream ? ty_report_late_fault() : TY_OK;
}

ty_status ty_storage_used(ty_storage *storage, ty_mark mark, bool writes) {
  if (!ty_storage_meets_gpus(storage)) return TY_OK;
  lock_usage(storage);
  ty_status status = ty_usage_add(&storage->usage, mark, writes);
  unlock_usage(storage);
  return status;
}
