#include "memory/heap.h"

#include <stdlib.h>

/* How many blocks of one bin a quick search looks at. */
enum { QUICK_TRIES = 8 };
/* A new region has room for the heap to grow this many times, so that small arenas do not use up the addresses. */
enum { ROOM_TO_GROW = 128 };
/* Growing needs the most descriptors: one for a new region, one to split off the pages, and one to split off the
 * block. */
enum { SPARES_NEEDED = 3, SPARES_KEPT = 4096 };
/* Small blocks that live long would keep large free ones from merging, each in another place. So they lie together in
 * slabs, whose free blocks serve nothing else until a slab is empty or memory is short. */
enum { LARGEST_SMALL = 128 << 10, SLAB = 1 << 20 };

/* ---- Descriptors. They are allocated beforehand, so that nothing fails halfway. ---- */

static void retire(ty_heap *heap, ty_block *block) {
  if (heap->spare_count >= SPARES_KEPT) {
    free(block);
    return;
  }
  block->next = heap->spare;
  heap->spare = block;
  heap->spare_count++;
}

static ty_block *take_spare(ty_heap *heap) {
  ty_block *block = heap->spare;
  heap->spare = block->next;
  heap->spare_count--;
  return block;
}

static ty_status stock_up(ty_heap *heap) {
  while (heap->spare_count < SPARES_NEEDED) {
    ty_block *block = malloc(heap->descriptor_size);
    if (!block) return TY_NO_HOST_MEMORY();
    retire(heap, block);
  }
  return TY_OK;
}

/* ---- Splitting and merging blocks that are on no list ---- */

static void enlist(ty_heap *heap, ty_block *block) {
  if (block->state == TY_BLOCK_UNMAPPED)
    ty_list_push(&heap->unmapped, block);
  else
    ty_bins_add(&heap->free[block->is_in_slab], block);
}

static void delist(ty_heap *heap, const ty_block *block) {
  if (block->state == TY_BLOCK_UNMAPPED)
    ty_list_remove(&heap->unmapped, block);
  else
    ty_bins_remove(&heap->free[block->is_in_slab], block);
}

/* Leaves the first `size` bytes in `block`, and returns the rest. */
static ty_block *split(ty_heap *heap, ty_block *block, size_t size) {
  ty_block *rest = take_spare(heap);
  *rest = (ty_block){block->address + size, block->size - size,    block->state,     block,
                     block->after,          .usage = block->usage, block->is_in_slab};
  if (rest->after) rest->after->before = rest;
  block->size = size;
  block->after = rest;
  return rest;
}

static void absorb_following(ty_heap *heap, ty_block *block) {
  ty_block *following = block->after;
  block->size += following->size;
  block->after = following->after;
  if (block->after) block->after->before = block;
  retire(heap, following);
}

/* The host must wait for every stream that uses a block. So there, merging a busy block would make its idle neighbours
 * unusable. */
static bool join_usages(ty_heap *heap, ty_block *block, const ty_block *following) {
  bool joined = heap->serves_streams ? ty_usage_merge(&block->usage, &following->usage)
                                     : ty_usage_allows(&block->usage, NULL) && ty_usage_allows(&following->usage, NULL);
  heap->unsettled |= !joined;
  return joined;
}

/* These two take a listed neighbour into the block, if the work on both allows it. */
static bool merge_after(ty_heap *heap, ty_block *block) {
  if (!join_usages(heap, block, block->after)) return false;
  delist(heap, block->after);
  absorb_following(heap, block);
  return true;
}

static bool merge_before(ty_heap *heap, ty_block **block) {
  if (!join_usages(heap, (*block)->before, *block)) return false;
  *block = (*block)->before;
  delist(heap, *block);
  absorb_following(heap, *block);
  return true;
}

static bool is_like(const ty_block *other, const ty_block *block) {
  return other && other->state == block->state && other->is_in_slab == block->is_in_slab;
}

static ty_block *merge_with_neighbours(ty_heap *heap, ty_block *block) {
  while (is_like(block->after, block) && merge_after(heap, block)) continue;
  while (is_like(block->before, block) && merge_before(heap, &block)) continue;
  return block;
}

static bool is_whole_slab(const ty_block *block) {
  return block->is_in_slab && !(block->before && block->before->is_in_slab) &&
         !(block->after && block->after->is_in_slab);
}

static void set_free(ty_heap *heap, ty_block *block) {
  block->state = TY_BLOCK_FREE;
  block = merge_with_neighbours(heap, block);
  if (is_whole_slab(block)) {
    block->is_in_slab = false;
    block = merge_with_neighbours(heap, block);
  }
  enlist(heap, block);
}

/* ---- Taking and giving back ---- */

void ty_heap_give_back(ty_heap *heap, ty_block *block) {
  if (block->size > TY_LARGEST_PARKED) {
    set_free(heap, block);
    return;
  }
  block->next = heap->parked[block->size / TY_GRAIN];
  heap->parked[block->size / TY_GRAIN] = block;
}

static ty_block *take_parked(ty_block **list) {
  ty_block *block = *list;
  *list = block->next;
  __builtin_prefetch(*list);
  return block;
}

static void free_parked(ty_heap *heap) {
  for (int i = 0; i < TY_COUNT_OF(heap->parked); i++)
    while (heap->parked[i]) set_free(heap, take_parked(&heap->parked[i]));
}

static ty_block *find(ty_heap *heap, const ty_bins *bins, size_t size, const ty_stream *stream, bool thorough) {
  for (int bin = ty_bins_next(bins, ty_bin_of(size)); bin < TY_BINS; bin = ty_bins_next(bins, bin + 1)) {
    int tries = 0;
    for (ty_block *block = bins->lists[bin]; block && (thorough || tries < QUICK_TRIES); block = block->next, tries++) {
      if (block->size < size) continue;
      if (ty_usage_allows(&block->usage, stream)) return block;
      heap->unsettled = true;
    }
  }
  return NULL;
}

static ty_block *find_after_unparking(ty_heap *heap, const ty_bins *bins, size_t size, const ty_stream *stream,
                                      bool thorough) {
  ty_block *block = find(heap, bins, size, stream, thorough);
  if (block) return block;
  free_parked(heap);
  return find(heap, bins, size, stream, thorough);
}

static void cut_down(ty_heap *heap, ty_block *block, size_t size) {
  if (block->size > size) enlist(heap, split(heap, block, size));
}

static ty_status take_free(ty_heap *heap, size_t size, const ty_stream *stream, bool thorough, ty_block **result) {
  TY_TRY(stock_up(heap));
  bool is_small = size <= LARGEST_SMALL;
  ty_block *block = find_after_unparking(heap, &heap->free[is_small], size, stream, thorough);
  if (!block && is_small) block = find(heap, &heap->free[false], SLAB, stream, thorough);
  if (!block && is_small) block = find(heap, &heap->free[false], size, stream, thorough);
  *result = block;
  if (!block) return TY_OK;
  delist(heap, block);
  if (is_small && !block->is_in_slab) {
    cut_down(heap, block, SLAB);
    block->is_in_slab = true;
  }
  cut_down(heap, block, size);
  block->state = TY_BLOCK_USED;
  return TY_OK;
}

ty_status ty_heap_take(ty_heap *heap, size_t size, const ty_stream *stream, bool thorough, ty_block **block) {
  const ty_block *parked = size <= TY_LARGEST_PARKED ? heap->parked[size / TY_GRAIN] : NULL;
  if (!parked || !ty_usage_allows(&parked->usage, stream)) return take_free(heap, size, stream, thorough, block);
  *block = take_parked(&heap->parked[size / TY_GRAIN]);
  return TY_OK;
}

/* Empties the bins into one list, whose blocks count as used until they are set free, so that nothing merges with a
 * block that is still to be visited. */
static ty_block *take_all_free(ty_heap *heap) {
  ty_block *list = NULL;
  free_parked(heap);
  for (const ty_bins *bins = heap->free; bins < heap->free + TY_COUNT_OF(heap->free); bins++)
    for (int bin = ty_bins_next(bins, 0); bin < TY_BINS; bin = ty_bins_next(bins, bin)) {
      ty_block *block = bins->lists[bin];
      delist(heap, block);
      block->state = TY_BLOCK_USED;
      ty_list_push(&list, block);
    }
  return list;
}

void ty_heap_settle(ty_heap *heap, bool wait) {
  ty_block *block = take_all_free(heap);
  heap->unsettled = false;
  for (ty_block *next; block; block = next) {
    next = block->next;
    if (!wait)
      ty_usage_poll(&block->usage);
    else if (ty_usage_await(&block->usage, NULL, true) != TY_OK)
      block->usage = (ty_usage){0}; /* a lost GPU uses nothing */
    if (wait) block->is_in_slab = false;
    set_free(heap, block);
  }
}

size_t ty_heap_largest_free(ty_heap *heap) {
  free_parked(heap);
  size_t largest = ty_bins_largest(&heap->free[false]), in_slab = ty_bins_largest(&heap->free[true]);
  return largest > in_slab ? largest : in_slab;
}

/* ---- Growing ---- */

static ty_status reserve_region(ty_heap *heap, size_t size, ty_block **region) {
  char *address;
  TY_TRY(heap->source.reserve(heap->device, size, &address));
  *region = take_spare(heap);
  **region = (ty_block){address, size, TY_BLOCK_UNMAPPED};
  return TY_OK;
}

/* Falls back to a region of just the size needed, as addresses can run short too, as under `ulimit -v`. */
static ty_status reserve_roomy_region(ty_heap *heap, size_t bytes, ty_block **region) {
  size_t most = heap->source.region_size, held = heap->reserved + bytes;
  size_t roomy = held < most / ROOM_TO_GROW ? held * ROOM_TO_GROW : most;
  return roomy > bytes && reserve_region(heap, roomy, region) == TY_OK ? TY_OK : reserve_region(heap, bytes, region);
}

static void release_region(ty_heap *heap, ty_block *region) {
  heap->source.release(heap->device, region->address, region->size);
  retire(heap, region);
}

static bool is_whole_region(const ty_block *block) { return !block->before && !block->after; }

/* Takes a gap that is on no list. */
static void put_back_gap(ty_heap *heap, ty_block *gap) {
  gap->state = TY_BLOCK_UNMAPPED;
  gap = merge_with_neighbours(heap, gap);
  if (is_whole_region(gap))
    release_region(heap, gap);
  else
    enlist(heap, gap);
}

static size_t usable_size(const ty_block *block, const ty_stream *stream) {
  bool is_free = block && block->state == TY_BLOCK_FREE && !block->is_in_slab;
  return is_free && ty_usage_allows(&block->usage, stream) ? block->size : 0;
}

/* The gap where the fewest new pages make a block of `size`, with the free blocks beside it; or NULL. */
static ty_block *best_gap(const ty_heap *heap, size_t size, const ty_stream *stream, size_t *bytes) {
  ty_block *best = NULL;
  for (ty_block *gap = heap->unmapped; gap; gap = gap->next) {
    size_t before = usable_size(gap->before, stream);
    if (before + gap->size + usable_size(gap->after, stream) < size) continue;
    size_t missing = ty_round_up(before < size ? size - before : 1, heap->source.page_size);
    if (missing > gap->size) missing = gap->size;
    if (!best || missing < *bytes || (missing == *bytes && gap->size < best->size)) {
      best = gap;
      *bytes = missing;
    }
  }
  return best;
}

/* Joins new pages with the neighbours that `stream` can use, and with no others, and cuts a block from that. */
static ty_block *cut_from_pages(ty_heap *heap, ty_block *block, size_t size, const ty_stream *stream) {
  block->usage = (ty_usage){0};
  if (usable_size(block->after, stream)) merge_after(heap, block);
  if (usable_size(block->before, stream)) merge_before(heap, &block);
  block->state = TY_BLOCK_USED;
  if (block->size > size) set_free(heap, split(heap, block, size));
  return block;
}

ty_status ty_heap_grow(ty_heap *heap, size_t size, const ty_stream *stream, size_t allowance, ty_block **block) {
  TY_TRY(stock_up(heap));
  size_t bytes = ty_round_up(size, heap->source.page_size);
  ty_block *gap = best_gap(heap, size, stream, &bytes);
  if (bytes > allowance) return TY_FAIL(TY_OUT_OF_MEMORY, "the arena's limit is reached");
  if (gap)
    delist(heap, gap);
  else
    TY_TRY(reserve_roomy_region(heap, bytes, &gap));
  ty_status status = heap->source.map ? heap->source.map(heap->device, gap->address, bytes) : TY_OK;
  if (status != TY_OK) {
    put_back_gap(heap, gap);
    return status;
  }
  if (gap->size > bytes) enlist(heap, split(heap, gap, bytes));
  heap->reserved += bytes;
  heap->system_allocs++;
  *block = cut_from_pages(heap, gap, size, stream);
  return TY_OK;
}

/* ---- Shrinking ---- */

static void trim_segment(ty_heap *heap, ty_block *block) {
  if (!is_whole_region(block)) {
    set_free(heap, block);
    return;
  }
  heap->reserved -= block->size;
  release_region(heap, block);
}

static void trim_pages(ty_heap *heap, ty_block *block) {
  size_t page = heap->source.page_size;
  size_t lead = ty_round_up((uintptr_t)block->address, page) - (uintptr_t)block->address;
  size_t bytes = block->size > lead ? (block->size - lead) / page * page : 0;
  if (bytes == 0 || (bytes < block->size && stock_up(heap) != TY_OK)) {
    set_free(heap, block);
    return;
  }
  ty_block *pages = lead > 0 ? split(heap, block, lead) : block;
  if (pages->size > bytes) set_free(heap, split(heap, pages, bytes));
  if (lead > 0) set_free(heap, block);
  heap->source.unmap(heap->device, pages->address, bytes);
  heap->reserved -= bytes;
  put_back_gap(heap, pages);
}

void ty_heap_trim(ty_heap *heap) {
  ty_heap_settle(heap, true);
  for (ty_block *block = take_all_free(heap), *next; block; block = next) {
    next = block->next;
    (heap->source.map ? trim_pages : trim_segment)(heap, block);
  }
  while (heap->spare) free(take_spare(heap));
}
