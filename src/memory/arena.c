#include "memory/arena.h"

#include <stdio.h>
#include <stdlib.h>

/* So that AddressSanitizer sees an access past a tensor, or to a freed one. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

/* A cache line; and what cuBLAS likes best. */
enum { HOST_ALIGNMENT = 64, GPU_ALIGNMENT = 256 };

struct ty_arena {
  ty_location location;
  bool is_default, released;
  pthread_mutex_t lock;
  ty_arena_stats stats; /* but for what the heap knows */
  ty_arena *next;
  ty_heap heap;
};

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static ty_arena *all_arenas;
static ty_arena *_Atomic host_arenas[2], *_Atomic gpu_arenas[TY_MAX_GPUS];
static atomic_size_t bytes_in_use[2];

/* ---- Making and dropping ---- */

/* A child of fork has one thread, so no other may hold a lock at that moment. */
static void lock_all(void) {
  pthread_mutex_lock(&registry_lock);
  for (ty_arena *arena = all_arenas; arena; arena = arena->next) pthread_mutex_lock(&arena->lock);
}

static void unlock_all(void) {
  for (ty_arena *arena = all_arenas; arena; arena = arena->next) pthread_mutex_unlock(&arena->lock);
  pthread_mutex_unlock(&registry_lock);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock_all, unlock_all, unlock_all); }

static ty_status resolve_location(ty_location *location) {
  int count;
  if (!location->pinned) return ty_resolve_device(&location->device);
  if (location->device.kind != TY_CPU) return TY_REFUSE("only CPU memory can be pinned");
  location->device = TY_CPU_DEVICE;
  return ty_cuda_device_count(&count);
}

/* The caller holds the registry's lock. */
static ty_status make_arena(ty_location location, bool is_default, ty_arena **result) {
  ty_memory_source source = ty_host_pages;
  if (location.pinned || location.device.kind == TY_CUDA)
    TY_TRY(ty_gpu->memory_source(location.pinned ? TY_HOST : location.device.index, &source));
  ty_arena *arena = calloc(1, sizeof *arena);
  if (!arena) return TY_NO_HOST_MEMORY();
  arena->location = location;
  arena->is_default = is_default;
  arena->stats.limit = TY_NO_LIMIT;
  arena->heap.source = source;
  arena->heap.device = location.device.index;
  pthread_mutex_init(&arena->lock, NULL);
  ty_arena **end = &all_arenas;
  while (*end) end = &(*end)->next;
  *end = *result = arena;
  return TY_OK;
}

ty_status ty_arena_new(ty_device device, bool pinned, ty_arena **arena) {
  ty_location location = {device, pinned};
  TY_TRY(resolve_location(&location));
  pthread_mutex_lock(&registry_lock);
  ty_status status = make_arena(location, false, arena);
  pthread_mutex_unlock(&registry_lock);
  return status;
}

ty_status ty_arena_default(ty_device device, bool pinned, ty_arena **arena) {
  ty_location location = {device, pinned};
  TY_TRY(resolve_location(&location));
  ty_arena *_Atomic *slot = device.kind == TY_CUDA ? &gpu_arenas[location.device.index] : &host_arenas[pinned];
  *arena = *slot;
  if (*arena) return TY_OK;
  pthread_mutex_lock(&registry_lock);
  *arena = *slot;
  ty_status status = *arena ? TY_OK : make_arena(location, true, arena);
  *slot = *arena;
  pthread_mutex_unlock(&registry_lock);
  return status;
}

static bool is_out_of_reach(const ty_arena *arena) {
  return (arena->location.pinned || arena->location.device.kind == TY_CUDA) && ty_gpu_is_out_of_reach();
}

/* Unlocks the arena, and destroys it if its owner and its last block have both let go. */
static void unlock_and_leave(ty_arena *arena) {
  bool abandoned = arena->released && arena->stats.allocs == arena->stats.frees;
  pthread_mutex_unlock(&arena->lock);
  if (!abandoned || is_out_of_reach(arena)) return;
  pthread_mutex_lock(&registry_lock);
  ty_arena **link = &all_arenas;
  while (*link != arena) link = &(*link)->next;
  *link = arena->next;
  pthread_mutex_unlock(&registry_lock);
  ty_heap_destroy(&arena->heap);
  pthread_mutex_destroy(&arena->lock);
  free(arena);
}

void ty_arena_release(ty_arena *arena) {
  if (!arena || arena->is_default) return;
  pthread_mutex_lock(&arena->lock);
  arena->released = true;
  unlock_and_leave(arena);
}

/* ---- Taking and giving back ---- */

static ty_status grow_and_take(ty_arena *arena, size_t size, const ty_stream *stream, ty_block **block) {
  ty_heap *heap = &arena->heap;
  size_t ceiling =
      ty_round_up(arena->stats.limit > SIZE_MAX / 2 ? SIZE_MAX / 2 : arena->stats.limit, heap->source.page_size);
  TY_TRY(ty_heap_stock_up(heap));
  TY_TRY(ty_heap_grow(heap, size, stream, ceiling > heap->reserved ? ceiling - heap->reserved : 0));
  if (heap->reserved > arena->stats.peak_reserved) arena->stats.peak_reserved = heap->reserved;
  *block = ty_heap_take(heap, size, stream, true);
  return TY_OK;
}

/* From the cheapest way to the dearest. */
static ty_status find_block(ty_arena *arena, size_t size, const ty_stream *stream, ty_block **block) {
  ty_heap *heap = &arena->heap;
  TY_TRY(ty_heap_stock_up(heap));
  *block = ty_heap_take(heap, size, stream, false);
  if (!*block && heap->unsettled) {
    ty_heap_settle(heap, false);
    *block = ty_heap_take(heap, size, stream, true);
  }
  if (*block) return TY_OK;

  ty_status status = grow_and_take(arena, size, stream, block);
  if (status != TY_OUT_OF_MEMORY) return status;

  ty_heap_settle(heap, true);
  TY_TRY(ty_heap_stock_up(heap));
  *block = ty_heap_take(heap, size, stream, true);
  if (*block) return TY_OK;

  /* Idle pages that lie apart can be mapped again side by side. */
  ty_heap_trim(heap);
  return grow_and_take(arena, size, stream, block);
}

static ty_status out_of_memory(const ty_arena *arena, size_t bytes) {
  const ty_heap *heap = &arena->heap;
  size_t limit = arena->stats.limit;
  return TY_FAIL(
      TY_OUT_OF_MEMORY, "out of memory on %s: asked for %s, with %s in use, %s reserved and %s free; limit: %s",
      ty_location_name(arena->location), ty_bytes_text(bytes, true).text, ty_bytes_text(arena->stats.in_use, true).text,
      ty_bytes_text(heap->reserved, true).text, ty_bytes_text(heap->source.available(heap->device), false).text,
      limit == TY_NO_LIMIT ? "none" : ty_bytes_text(limit, true).text);
}

ty_status ty_arena_take(ty_arena *arena, size_t bytes, ty_block **block) {
  ty_device device = arena->location.device;
  ty_stream *stream = NULL;
  if (device.kind == TY_CUDA) TY_TRY(ty_cuda_current_stream(device.index, &stream));
  if (is_out_of_reach(arena)) return TY_FAIL(TY_DEVICE_ERROR, "pinned memory cannot be had in a forked process");

  pthread_mutex_lock(&arena->lock);
  ty_arena_stats *stats = &arena->stats;
  ty_status status = TY_OUT_OF_MEMORY;
  if (stats->in_use + bytes <= stats->limit)
    status = find_block(arena, ty_round_up(bytes, stream ? GPU_ALIGNMENT : HOST_ALIGNMENT), stream, block);
  if (status == TY_OUT_OF_MEMORY) status = out_of_memory(arena, bytes);
  if (status == TY_OK) {
    stats->allocs++;
    stats->in_use += bytes;
    if (stats->in_use > stats->peak_in_use) stats->peak_in_use = stats->in_use;
    if (!stream && !arena->location.pinned) ASAN_UNPOISON_MEMORY_REGION((*block)->address, bytes);
    ty_memory_count(device.kind, (ptrdiff_t)bytes);
  }
  pthread_mutex_unlock(&arena->lock);
  return status;
}

void ty_arena_give_back(ty_arena *arena, ty_block *block, size_t bytes, const ty_usage *usage) {
  ty_location location = arena->location;
  if (location.device.kind == TY_CPU && !location.pinned) ASAN_POISON_MEMORY_REGION(block->address, block->size);
  ty_memory_count(location.device.kind, -(ptrdiff_t)bytes);
  pthread_mutex_lock(&arena->lock);
  block->usage = *usage;
  ty_heap_give_back(&arena->heap, block);
  arena->stats.frees++;
  arena->stats.in_use -= bytes;
  unlock_and_leave(arena);
}

/* ---- One arena ---- */

ty_location ty_arena_location(const ty_arena *arena) { return arena ? arena->location : (ty_location){TY_CPU_DEVICE}; }

const char *ty_location_name(ty_location location) {
  return location.pinned ? "pinned" : ty_device_name(location.device);
}

ty_arena_stats ty_arena_get_stats(ty_arena *arena) {
  pthread_mutex_lock(&arena->lock);
  ty_arena_stats stats = arena->stats;
  stats.reserved = arena->heap.reserved;
  stats.system_allocs = arena->heap.system_allocs;
  stats.largest_free = ty_heap_largest_free(&arena->heap);
  pthread_mutex_unlock(&arena->lock);
  return stats;
}

void ty_arena_set_limit(ty_arena *arena, size_t limit) {
  pthread_mutex_lock(&arena->lock);
  arena->stats.limit = limit;
  bool holds_too_much = arena->heap.reserved > limit;
  pthread_mutex_unlock(&arena->lock);
  if (holds_too_much) ty_arena_trim(arena);
}

void ty_arena_reset_peak(ty_arena *arena) {
  pthread_mutex_lock(&arena->lock);
  arena->stats.peak_in_use = arena->stats.in_use;
  arena->stats.peak_reserved = arena->heap.reserved;
  pthread_mutex_unlock(&arena->lock);
}

void ty_arena_trim(ty_arena *arena) {
  if (is_out_of_reach(arena)) return;
  pthread_mutex_lock(&arena->lock);
  ty_heap_settle(&arena->heap, true);
  ty_heap_trim(&arena->heap);
  pthread_mutex_unlock(&arena->lock);
}

/* ---- All arenas ---- */

void ty_visit_arenas(void (*visit)(ty_arena *arena, bool is_default, void *context), void *context) {
  pthread_mutex_lock(&registry_lock);
  for (ty_arena *arena = all_arenas; arena; arena = arena->next) visit(arena, arena->is_default, context);
  pthread_mutex_unlock(&registry_lock);
}

void ty_memory_count(ty_device_kind kind, ptrdiff_t bytes) {
  atomic_fetch_add_explicit(&bytes_in_use[kind], (size_t)bytes, memory_order_relaxed);
}

size_t ty_memory_in_use(ty_device_kind kind) { return atomic_load_explicit(&bytes_in_use[kind], memory_order_relaxed); }

size_t ty_memory_room(ty_device_kind kind) {
  size_t least = kind == TY_CPU && !host_arenas[0] ? ty_host_pages.available(0) : SIZE_MAX;
  for (int index = 0; index < (kind == TY_CPU ? 1 : TY_MAX_GPUS); index++) {
    ty_arena *arena = kind == TY_CPU ? host_arenas[0] : gpu_arenas[index];
    if (!arena || is_out_of_reach(arena)) continue;
    ty_arena_stats stats = ty_arena_get_stats(arena);
    size_t room = arena->heap.source.available(index) + stats.reserved - stats.in_use;
    if (room < least) least = room;
  }
  return least;
}

static void trim_visited(ty_arena *arena, bool is_default, void *context) {
  (void)is_default, (void)context;
  ty_arena_trim(arena);
}

void ty_memory_trim(void) { ty_visit_arenas(trim_visited, NULL); }
