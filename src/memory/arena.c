#include "memory/arena.h"

#include "base/lock.h"
#include "memory/budget.h"
#include "memory/poison.h"

#include <stdlib.h>

/* A cache line; and what cuBLAS likes best. */
enum { HOST_ALIGNMENT = TY_GRAIN, GPU_ALIGNMENT = 256 };
/* Under AddressSanitizer, blocks up to this size are kept apart, so that it sees an access just past one. */
enum { LARGEST_WITH_RED_ZONE = 4096 };

struct ty_arena {
  ty_location location;
  bool is_default;
  int extra_owners; /* -1 once the last has let go */
  bool over_budget; /* the cause of the last failure, whose message is then set */
  ty_lock lock;
  atomic_size_t in_use; /* written under the lock, but read without */
  size_t limit, peak_in_use, peak_reserved;
  uint64_t allocs, frees;
  ty_budget *budget;
  size_t charged; /* of the bytes reserved */
  ty_arena *next;
  ty_heap heap;
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
/* This is made when the library loads, so that getting it cannot fail. */
static ty_arena cpu_arena;
static ty_arena *all_arenas;
/* By ty_device_kind; then pageable and pinned, or by GPU. */
static ty_arena *_Atomic default_arenas[2][TY_MAX_GPUS];
static atomic_int default_slots_used[2];
/* Bytes in use outside the default arenas. Those are left out, to save their allocations a second count. */
static atomic_size_t other_bytes[2];

static size_t in_use(const ty_arena *arena) { return atomic_load_explicit(&arena->in_use, memory_order_relaxed); }
static bool is_pageable(ty_location location) { return location.device.kind == TY_CPU && !location.pinned; }
static bool is_out_of_reach(const ty_arena *arena) { return !is_pageable(arena->location) && ty_gpu_is_out_of_reach(); }

/* ---- Budgets ---- */

bool ty_arena_has_budget(const ty_arena *arena) { return arena->budget != NULL; }

static ty_status charge_pages(ty_arena *arena, size_t size) {
  size_t bytes = ty_round_up(size, arena->heap.source.page_size);
  TY_TRY(ty_budget_charge(arena->budget, arena->location.device.kind, bytes));
  arena->charged += bytes;
  return TY_OK;
}

static void refund_pages(ty_arena *arena) {
  if (!arena->budget) return;
  ty_budget_refund(arena->budget, arena->location.device.kind, arena->charged - arena->heap.reserved);
  arena->charged = arena->heap.reserved;
}

static void trim(ty_arena *arena) {
  ty_heap_trim(&arena->heap);
  refund_pages(arena);
}

/* ---- Making and dropping ---- */

/* A child of fork has one thread, so no other may hold a lock at that moment. */
static void lock_all(void) {
  pthread_mutex_lock(&registry_lock);
  for (ty_arena *arena = all_arenas; arena; arena = arena->next) ty_acquire(&arena->lock);
}

static void unlock_all(void) {
  for (ty_arena *arena = all_arenas; arena; arena = arena->next) ty_release(&arena->lock);
  pthread_mutex_unlock(&registry_lock);
}

/* The caller holds the registry's lock. */
static void enrol(ty_arena *arena, ty_location location, ty_memory_source source, bool is_default) {
  arena->location = location;
  arena->is_default = is_default;
  arena->limit = TY_NO_LIMIT;
  arena->heap.source = source;
  arena->heap.device = location.device.index;
  arena->heap.serves_streams = location.device.kind == TY_CUDA;
  arena->heap.descriptor_size = TY_DESCRIPTOR_BYTES;
  ty_arena **end = &all_arenas;
  while (*end) end = &(*end)->next;
  *end = arena;
}

__attribute__((constructor)) static void start(void) {
  enrol(&cpu_arena, (ty_location){TY_CPU_DEVICE}, ty_host_pages, true);
  default_arenas[TY_CPU][0] = &cpu_arena;
  default_slots_used[TY_CPU] = 1;
  pthread_atfork(lock_all, unlock_all, unlock_all);
}

/* The caller holds the registry's lock. */
static ty_status make_arena(ty_location location, bool is_default, ty_arena **arena) {
  ty_memory_source source = ty_host_pages;
  if (!is_pageable(location)) TY_TRY(ty_gpu->memory_source(location.pinned ? TY_HOST : location.device.index, &source));
  *arena = calloc(1, sizeof **arena);
  if (!*arena) return TY_NO_HOST_MEMORY();
  enrol(*arena, location, source, is_default);
  return TY_OK;
}

ty_status ty_arena_new(ty_device device, bool pinned, ty_arena **arena) {
  ty_location location = {device, pinned};
  TY_TRY(ty_resolve_location(&location));
  ty_budget *budget = ty_budget_selected();
  if (budget) TY_TRY(ty_budget_hold(budget, TY_CPU, sizeof **arena));
  pthread_mutex_lock(&registry_lock);
  ty_status status = make_arena(location, false, arena);
  if (status == TY_OK) (*arena)->budget = budget;
  pthread_mutex_unlock(&registry_lock);
  if (status != TY_OK && budget) ty_budget_let_go(budget, TY_CPU, sizeof **arena);
  return status;
}

static ty_status make_default(ty_location location, int slot, ty_arena **arena) {
  ty_device_kind kind = location.device.kind;
  pthread_mutex_lock(&registry_lock);
  *arena = default_arenas[kind][slot];
  ty_status status = *arena ? TY_OK : make_arena(location, true, arena);
  default_arenas[kind][slot] = *arena;
  if (slot >= default_slots_used[kind]) default_slots_used[kind] = slot + 1;
  pthread_mutex_unlock(&registry_lock);
  return status;
}

ty_status ty_arena_default(ty_device device, bool pinned, ty_arena **arena) {
  ty_location location = {device, pinned};
  if (is_pageable(location)) {
    *arena = &cpu_arena;
    return TY_OK;
  }
  TY_TRY(ty_resolve_location(&location));
  int slot = pinned ? 1 : location.device.index;
  *arena = default_arenas[location.device.kind][slot];
  return *arena ? TY_OK : make_default(location, slot, arena);
}

static void destroy(ty_arena *arena) {
  pthread_mutex_lock(&registry_lock);
  ty_arena **link = &all_arenas;
  while (*link != arena) link = &(*link)->next;
  *link = arena->next;
  pthread_mutex_unlock(&registry_lock);
  trim(arena);
  if (arena->budget) ty_budget_let_go(arena->budget, TY_CPU, sizeof *arena);
  free(arena);
}

/* Unlocks the arena, and destroys it if its owner and its last block have both let go. */
static void unlock_and_leave(ty_arena *arena) {
  bool abandoned = arena->extra_owners < 0 && arena->allocs == arena->frees;
  ty_release(&arena->lock);
  if (abandoned && !is_out_of_reach(arena)) destroy(arena);
}

void ty_arena_retain(ty_arena *arena) {
  if (!arena || arena->is_default) return;
  ty_acquire(&arena->lock);
  arena->extra_owners++;
  ty_release(&arena->lock);
}

void ty_arena_release(ty_arena *arena) {
  if (!arena || arena->is_default) return;
  ty_acquire(&arena->lock);
  arena->extra_owners--;
  unlock_and_leave(arena);
}

/* ---- Taking and giving back ---- */

static ty_status grow(ty_arena *arena, size_t size, const ty_stream *stream, ty_block **block) {
  ty_heap *heap = &arena->heap;
  size_t ceiling = ty_round_up(arena->limit > SIZE_MAX / 2 ? SIZE_MAX / 2 : arena->limit, heap->source.page_size);
  arena->over_budget = arena->budget && charge_pages(arena, size) != TY_OK;
  if (arena->over_budget) return TY_OUT_OF_MEMORY;
  ty_status status = ty_heap_grow(heap, size, stream, ceiling > heap->reserved ? ceiling - heap->reserved : 0, block);
  refund_pages(arena);
  if (heap->reserved > arena->peak_reserved) arena->peak_reserved = heap->reserved;
  return status;
}

/* The slow path, for when no free block fits. It tries the cheapest remedy first. */
__attribute__((cold)) static ty_status make_room(ty_arena *arena, size_t size, const ty_stream *stream,
                                                 ty_block **block) {
  ty_heap *heap = &arena->heap;
  if (heap->unsettled) {
    ty_heap_settle(heap, false);
    TY_TRY(ty_heap_take(heap, size, stream, true, block));
    if (*block) return TY_OK;
  }

  ty_status status = grow(arena, size, stream, block);
  if (status != TY_OUT_OF_MEMORY) return status;

  ty_heap_settle(heap, true);
  TY_TRY(ty_heap_take(heap, size, stream, true, block));
  if (*block) return TY_OK;

  /* Idle pages that lie apart can be mapped again side by side. */
  trim(arena);
  return grow(arena, size, stream, block);
}

static ty_status find_block(ty_arena *arena, size_t bytes, const ty_stream *stream, ty_block **block) {
  if (in_use(arena) + bytes > arena->limit) return TY_OUT_OF_MEMORY;
  size_t red_zone = TY_SANITIZED && is_pageable(arena->location) && bytes <= LARGEST_WITH_RED_ZONE;
  size_t size = ty_round_up(bytes + red_zone, stream ? GPU_ALIGNMENT : HOST_ALIGNMENT);
  TY_TRY(ty_heap_take(&arena->heap, size, stream, false, block));
  return *block ? TY_OK : make_room(arena, size, stream, block);
}

__attribute__((cold, noinline)) static ty_status out_of_memory(const ty_arena *arena, size_t bytes) {
  const ty_heap *heap = &arena->heap;
  size_t limit = arena->limit;
  return TY_FAIL(
      TY_OUT_OF_MEMORY, "out of memory on %s: asked for %s, with %s in use, %s reserved and %s free; limit: %s",
      ty_location_name(arena->location), ty_bytes_text(bytes, true).text, ty_bytes_text(in_use(arena), true).text,
      ty_bytes_text(heap->reserved, true).text, ty_bytes_text(heap->source.available(heap->device), false).text,
      limit == TY_NO_LIMIT ? "none" : ty_bytes_text(limit, true).text);
}

static void count(ty_arena *arena, ptrdiff_t bytes) {
  size_t total = in_use(arena) + (size_t)bytes;
  atomic_store_explicit(&arena->in_use, total, memory_order_relaxed);
  if (total > arena->peak_in_use) arena->peak_in_use = total;
  if (!arena->is_default) ty_memory_count(arena->location.device.kind, bytes);
}

ty_status ty_arena_take(ty_arena *arena, size_t bytes, ty_block **block) {
  ty_stream *stream = NULL;
  if (arena->location.device.kind == TY_CUDA)
    TY_TRY(ty_cuda_current_stream(arena->location.device.index, &stream));
  else if (arena->location.pinned)
    TY_TRY(ty_check_gpu_in_reach());

  ty_acquire(&arena->lock);
  arena->over_budget = false;
  ty_status status = find_block(arena, bytes, stream, block);
  if (status == TY_OK) {
    arena->allocs++;
    count(arena, (ptrdiff_t)bytes);
  } else if (status == TY_OUT_OF_MEMORY && !arena->over_budget) {
    status = out_of_memory(arena, bytes);
  }
  ty_release(&arena->lock);
  if (status == TY_OK && is_pageable(arena->location)) {
    TY_POISON((*block)->address + bytes, (*block)->size - bytes);
    TY_UNPOISON((*block)->address, bytes);
  }
  return status;
}

void ty_arena_give_back(ty_arena *arena, ty_block *block, size_t bytes) {
  if (is_pageable(arena->location)) TY_POISON(block->address, block->size);
  ty_acquire(&arena->lock);
  ty_heap_give_back(&arena->heap, block);
  arena->frees++;
  count(arena, -(ptrdiff_t)bytes);
  unlock_and_leave(arena);
}

/* ---- One arena ---- */

ty_location ty_arena_location(const ty_arena *arena) { return arena ? arena->location : (ty_location){TY_CPU_DEVICE}; }

const char *ty_location_name(ty_location location) {
  return location.pinned ? "pinned" : ty_device_name(location.device);
}

static ty_arena *lock_or_default(ty_arena *arena) {
  if (!arena) arena = &cpu_arena;
  ty_acquire(&arena->lock);
  return arena;
}

ty_arena_stats ty_arena_get_stats(ty_arena *arena) {
  arena = lock_or_default(arena);
  ty_heap *heap = &arena->heap;
  ty_arena_stats stats = {
      in_use(arena), heap->reserved, arena->peak_in_use, arena->peak_reserved, ty_heap_largest_free(heap),
      arena->limit,  arena->allocs,  arena->frees,       heap->system_allocs};
  ty_release(&arena->lock);
  return stats;
}

void ty_arena_set_limit(ty_arena *arena, size_t limit) {
  arena = lock_or_default(arena);
  arena->limit = limit;
  if (arena->heap.reserved > limit && !is_out_of_reach(arena)) trim(arena);
  ty_release(&arena->lock);
}

void ty_arena_reset_peak(ty_arena *arena) {
  arena = lock_or_default(arena);
  arena->peak_in_use = in_use(arena);
  arena->peak_reserved = arena->heap.reserved;
  ty_release(&arena->lock);
}

void ty_arena_trim(ty_arena *arena) {
  arena = lock_or_default(arena);
  if (!is_out_of_reach(arena)) trim(arena);
  ty_release(&arena->lock);
}

/* ---- All arenas ---- */

void ty_visit_arenas(void (*visit)(ty_arena *arena, bool is_default, void *context), void *context) {
  pthread_mutex_lock(&registry_lock);
  for (ty_arena *arena = all_arenas; arena; arena = arena->next) visit(arena, arena->is_default, context);
  pthread_mutex_unlock(&registry_lock);
}

void ty_memory_count(ty_device_kind kind, ptrdiff_t bytes) {
  atomic_fetch_add_explicit(&other_bytes[kind], (size_t)bytes, memory_order_relaxed);
}

size_t ty_memory_in_use(ty_device_kind kind) {
  size_t total = atomic_load_explicit(&other_bytes[kind], memory_order_relaxed);
  for (int slot = default_slots_used[kind] - 1; slot >= 0; slot--) {
    const ty_arena *arena = default_arenas[kind][slot];
    if (arena) total += in_use(arena);
  }
  return total;
}

static size_t room_in(ty_arena *arena) {
  ty_acquire(&arena->lock);
  size_t idle = arena->heap.reserved - in_use(arena);
  ty_release(&arena->lock);
  return idle + arena->heap.source.available(arena->heap.device);
}

size_t ty_memory_room(ty_device_kind kind) {
  if (kind == TY_CPU) return room_in(&cpu_arena);
  size_t least = SIZE_MAX;
  for (int slot = 0; slot < TY_MAX_GPUS; slot++) {
    ty_arena *arena = default_arenas[TY_CUDA][slot];
    size_t room = arena && !is_out_of_reach(arena) ? room_in(arena) : SIZE_MAX;
    if (room < least) least = room;
  }
  return least;
}

static void trim_visited(ty_arena *arena, bool is_default, void *context) {
  (void)is_default, (void)context;
  ty_arena_trim(arena);
}

void ty_memory_trim(void) { ty_visit_arenas(trim_visited, NULL); }
