#include "core/storage.h"

#include "core/recorder.h"
#include "memory/budget.h"
#include "memory/poison.h"
#include "memory/strings.h"
#include "memory/trace.h"

#include <stdlib.h>

_Static_assert(sizeof(ty_storage) <= TY_DESCRIPTOR_BYTES, "a storage lies in its block's descriptor");

enum { OWN_BYTES = sizeof(ty_storage) - sizeof(ty_block) };

static void start(ty_storage *storage, ty_location location, char *data, size_t bytes) {
  TY_UNPOISON(&storage->block + 1, OWN_BYTES);
  atomic_init(&storage->references, 1);
  atomic_init(&storage->usage_lock, false);
  atomic_init(&storage->last_user, NULL);
  storage->location = location;
  storage->holds_strings = storage->revoked = false;
  storage->data = data;
  storage->bytes = bytes;
  storage->version = 0;
  storage->synced = NULL;
  storage->backing = NULL;
}

static ty_status new_without_block(ty_location location, char *data, size_t bytes, ty_storage **storage) {
  *storage = calloc(1, sizeof **storage);
  if (!*storage) return TY_NO_HOST_MEMORY();
  start(*storage, location, data, bytes);
  return TY_OK;
}

static ty_status take_on_budget(ty_arena *arena, size_t bytes, ty_budget *budget, ty_block **block) {
  ty_device_kind kind = ty_arena_location(arena).device.kind;
  TY_TRY(ty_budget_hold(budget, kind, bytes));
  ty_status status = ty_arena_take(arena, bytes, block);
  if (status != TY_OK) ty_budget_let_go(budget, kind, bytes);
  return status;
}

ty_status ty_storage_new(ty_arena *arena, size_t bytes, ty_storage **result) {
  if (bytes == 0) return new_without_block(ty_arena_location(arena), NULL, 0, result);
  if (ty_is_compiling()) return ty_thread_recorder()->new_placeholder(arena, bytes, result);
  ty_block *block;
  ty_budget *budget = ty_budgets_exist() && !ty_arena_has_budget(arena) ? ty_budget_selected() : NULL;
  TY_TRY(budget ? take_on_budget(arena, bytes, budget, &block) : ty_arena_take(arena, bytes, &block));
  ty_storage *storage = *result = (ty_storage *)block;
  start(storage, ty_arena_location(arena), block->address, bytes);
  storage->arena = arena;
  storage->budget = budget;
  storage->site = ty_site_book(bytes);
  return TY_OK;
}

ty_status ty_storage_wrap(const ty_external_memory *memory, ty_storage **storage) {
  ty_location location = {memory->device, memory->pinned, .external = true};
  TY_TRY(ty_resolve_location(&location));
  TY_TRY(new_without_block(location, memory->data, memory->bytes, storage));
  (*storage)->release = memory->release;
  (*storage)->context = memory->context;
  return TY_OK;
}

ty_status ty_storage_without_memory(ty_location location, char *address, size_t bytes, ty_storage **storage) {
  TY_TRY(new_without_block(location, address, bytes, storage));
  (*storage)->revoked = true;
  return TY_OK;
}

ty_status ty_storage_fill_in(ty_storage *storage, ty_arena *arena) {
  TY_TRY(ty_storage_new(arena, storage->bytes, &storage->backing));
  storage->data = storage->backing->data;
  storage->block.usage = storage->backing->block.usage;
  storage->last_user = NULL;
  return TY_OK;
}

ty_status ty_check_revoked_storage(const ty_storage *storage) {
  if (storage->location.external) return TY_REFUSE("the tensor's memory has been revoked by its owner");
  if (ty_is_compiling() && ty_thread_recorder()->owns_placeholder(storage)) return TY_OK;
  return TY_REFUSE("the tensor has no values: it was made in a function that was being compiled, and has not run");
}

static void give_back(ty_storage *storage) {
  ty_arena *arena = storage->arena;
  size_t bytes = storage->bytes;
  if (storage->holds_strings)
    for (size_t i = 0; i < bytes / sizeof(ty_string *); i++) ty_string_assign((ty_string **)storage->data + i, NULL);
  if (storage->site) ty_site_unbook(storage->site, bytes);
  if (storage->budget) ty_budget_let_go(storage->budget, storage->location.device.kind, bytes);
  TY_POISON(&storage->block + 1, OWN_BYTES);
  ty_arena_give_back(arena, &storage->block, bytes);
}

void ty_storage_revoke(ty_storage *storage) {
  if (storage->revoked) return;
  /* The owner knows nothing of our streams. A failed wait means a lost GPU, which uses nothing any more. */
  (void)ty_usage_await(&storage->block.usage, NULL, true);
  storage->revoked = true;
  storage->data = NULL;
  if (storage->release) storage->release(storage->context);
}

void ty_storage_release(ty_storage *storage) {
  /* If this is the only reference, no other thread can race with it, so the atomic write is skipped. */
  bool is_last = atomic_load_explicit(&storage->references, memory_order_acquire) == 1 ||
                 atomic_fetch_sub_explicit(&storage->references, 1, memory_order_acq_rel) == 1;
  if (!is_last) return;
  if (storage->arena) {
    give_back(storage);
    return;
  }
  if (storage->location.external) ty_storage_revoke(storage);
  if (storage->backing) {
    storage->backing->block.usage = storage->block.usage;
    give_back(storage->backing);
  }
  free(storage);
}

/* Threads that only read a tensor still write its usage, hence the lock. */
ty_status ty_storage_await_usage(ty_storage *storage, ty_stream *stream, bool writes) {
  ty_acquire(&storage->usage_lock);
  ty_usage usage = storage->block.usage;
  ty_release(&storage->usage_lock);
  TY_TRY(ty_usage_await(&usage, stream, writes));
  /* What the host is about to read may have come from a kernel that failed. */
  return !stream && usage.marks[0].stream ? ty_report_late_fault() : TY_OK;
}

ty_status ty_storage_used(ty_storage *storage, ty_mark mark, bool writes) {
  if (!ty_storage_meets_gpus(storage)) return TY_OK;
  ty_acquire(&storage->usage_lock);
  ty_status status = ty_usage_add(&storage->block.usage, mark, writes);
  atomic_store_explicit(&storage->last_user, mark.stream, memory_order_relaxed);
  ty_release(&storage->usage_lock);
  return status;
}
