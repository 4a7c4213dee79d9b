#include "memory/heap.h"

#include <stdlib.h>

/* How many blocks of one bin a quick search looks at. */
enum { QUICK_TRIES = 8 };
/* Growing may need one for a new region and one for a split, and the take after it one more. */
enum { SPARES_NEEDED = 3, SPARES_KEPT = 4096 };

/* ---- Descriptors and lists ---- */

static void push(ty_block **list, ty_block *block) {
  block->previous = NULL;
  block->next = *list;
  if (*list) (*list)->previous = block;
  *list = block;
}

static void unlink_from(ty_block **list, const ty_block *block) {
  *(block->previous ? &block->previous->next : list) = block->next;
  if (block->next) block->next->previous = block->previous;
}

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

ty_status ty_heap_stock_up(ty_heap *heap) {
  while (heap->spare_count < SPARES_NEEDED) {
    ty_block *block = malloc(sizeof *block);
    if (!block) return TY_NO_HOST_MEMORY();
    retire(heap, block);
  }
  return TY_OK;
}

/* ---- Bins ---- */

static int bin_of(size_t size) {
  int doubling = 63 - __builtin_clzll(size);
  return doubling * TY_BINS_PER_DOUBLING + (int)(size >> (doubling - 4)) % TY_BINS_PER_DOUBLING;
}

/* The first bin from `bin` on that holds a block, or TY_BINS. */
static int filled_from(const ty_heap *heap, int bin) {
  if (bin >= TY_BINS) return TY_BINS;
  int word = bin / 64;
  uint64_t bins = heap->filled_bins[word] & (~0ULL << (bin % 64));
  if (!bins) {
    uint64_t words = heap->filled_words & (~1ULL << word);
    if (!words) return TY_BINS;
    word = __builtin_ctzll(words);
    bins = heap->filled_bins[word];
  }
  return word * 64 + __builtin_ctzll(bins);
}

static void enlist(ty_heap *heap, ty_block *block) {
  if (block->state == TY_BLOCK_UNMAPPED) {
    push(&heap->unmapped, block);
    return;
  }
  int bin = bin_of(block->size);
  push(&heap->bins[bin], block);
  heap->filled_bins[bin / 64] |= 1ULL << (bin % 64);
  heap->filled_words |= 1ULL << (bin / 64);
}

static void delist(ty_heap *heap, const ty_block *block) {
  if (block->state == TY_BLOCK_UNMAPPED) {
    unlink_from(&heap->unmapped, block);
    return;
  }
  int bin = bin_of(block->size);
  unlink_from(&heap->bins[bin], block);
  if (!heap->bins[bin]) heap->filled_bins[bin / 64] &= ~(1ULL << (bin % 64));
  if (!heap->filled_bins[bin / 64]) heap->filled_words &= ~(1ULL << (bin / 64));
}

/* Empties the bins into one list, whose blocks count as used until they are given back, so that nothing merges with
 * a block that is still to be visited. */
static ty_block *take_all_free(ty_heap *heap) {
  ty_block *list = NULL;
  for (int bin = filled_from(heap, 0); bin < TY_BINS; bin = filled_from(heap, bin)) {
    ty_block *block = heap->bins[bin];
    delist(heap, block);
    block->state = TY_BLOCK_USED;
    push(&list, block);
  }
  return list;
}

/* ---- Splitting and merging blocks that are in no list ---- */

/* Leaves the first `size` bytes in `block`, and returns the rest. */
static ty_block *split(ty_heap *heap, ty_block *block, size_t size) {
  ty_block *rest = take_spare(heap);
  *rest = *block;
  rest->address += size;
  rest->size -= size;
  rest->before = block;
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

static bool takes_in(ty_heap *heap, ty_block *block, const ty_block *neighbour) {
  if (!neighbour || neighbour->state != block->state) return false;
  if (!ty_usage_merge(&block->usage, &neighbour->usage)) {
    heap->unsettled = true;
    return false;
  }
  delist(heap, neighbour);
  return true;
}

static ty_block *merge_with_neighbours(ty_heap *heap, ty_block *block) {
  while (takes_in(heap, block, block->after)) absorb_following(heap, block);
  while (takes_in(heap, block, block->before)) {
    block->before->usage = block->usage;
    block = block->before;
    absorb_following(heap, block);
  }
  return block;
}

/* ---- Taking and giving back ---- */

static ty_block *find(ty_heap *heap, size_t size, const ty_stream *stream, bool thorough) {
  for (int bin = filled_from(heap, bin_of(size)); bin < TY_BINS; bin = filled_from(heap, bin + 1)) {
    int tries = 0;
    for (ty_block *block = heap->bins[bin]; block && (thorough || tries < QUICK_TRIES); block = block->next, tries++) {
      if (block->size < size) continue;
      if (ty_usage_allows(&block->usage, stream)) return block;
      heap->unsettled = true;
    }
  }
  return NULL;
}

ty_block *ty_heap_take(ty_heap *heap, size_t size, const ty_stream *stream, bool thorough) {
  ty_block *block = find(heap, size, stream, thorough);
  if (!block) return NULL;
  delist(heap, block);
  if (block->size > size) enlist(heap, split(heap, block, size));
  block->state = TY_BLOCK_USED;
  return block;
}

void ty_heap_give_back(ty_heap *heap, ty_block *block) {
  block->state = TY_BLOCK_FREE;
  enlist(heap, merge_with_neighbours(heap, block));
}

void ty_heap_settle(ty_heap *heap, bool wait) {
  heap->unsettled = false;
  for (ty_block *block = take_all_free(heap), *next; block; block = next) {
    next = block->next;
    if (!wait)
      ty_usage_poll(&block->usage);
    else if (ty_usage_await(&block->usage, NULL, true) != TY_OK)
      block->usage = (ty_usage){0}; /* a lost GPU uses nothing */
    ty_heap_give_back(heap, block);
  }
}

size_t ty_heap_largest_free(const ty_heap *heap) {
  if (!heap->filled_words) return 0;
  int word = 63 - __builtin_clzll(heap->filled_words);
  size_t largest = 0;
  for (ty_block *block = heap->bins[word * 64 + 63 - __builtin_clzll(heap->filled_bins[word])]; block;
       block = block->next)
    if (block->size > largest) largest = block->size;
  return largest;
}

/* ---- Growing ---- */

static ty_status over_allowance(void) { return TY_FAIL(TY_OUT_OF_MEMORY, "the arena's limit is reached"); }

static ty_status reserve_region(ty_heap *heap, size_t size, ty_block **region) {
  char *address;
  TY_TRY(heap->source.reserve(heap->device, size, &address));
  *region = take_spare(heap);
  **region = (ty_block){address, size, TY_BLOCK_UNMAPPED};
  return TY_OK;
}

static void release_region(ty_heap *heap, ty_block *region) {
  heap->source.release(heap->device, region->address, region->size);
  retire(heap, region);
}

static bool is_whole_region(const ty_block *block) { return !block->before && !block->after; }

static void add_memory(ty_heap *heap, ty_block *block) {
  heap->reserved += block->size;
  heap->system_allocs++;
  block->usage = (ty_usage){0};
  ty_heap_give_back(heap, block);
}

/* Takes a gap that is in no list. */
static void put_back_gap(ty_heap *heap, ty_block *gap) {
  gap->state = TY_BLOCK_UNMAPPED;
  gap = merge_with_neighbours(heap, gap);
  if (is_whole_region(gap))
    release_region(heap, gap);
  else
    enlist(heap, gap);
}

static ty_status map_start_of(ty_heap *heap, ty_block *gap, size_t bytes) {
  ty_status status = heap->source.map(heap->device, gap->address, bytes);
  if (status != TY_OK) {
    put_back_gap(heap, gap);
    return status;
  }
  if (gap->size > bytes) enlist(heap, split(heap, gap, bytes));
  add_memory(heap, gap);
  return TY_OK;
}

static size_t usable_size(const ty_block *block, const ty_stream *stream) {
  return block && block->state == TY_BLOCK_FREE && ty_usage_allows(&block->usage, stream) ? block->size : 0;
}

/* The gap where the fewest new pages make a block of `size`, with the free block before it; or NULL. */
static ty_block *best_gap(const ty_heap *heap, size_t size, const ty_stream *stream, size_t *bytes) {
  ty_block *best = NULL;
  for (ty_block *gap = heap->unmapped; gap; gap = gap->next) {
    size_t usable = usable_size(gap->before, stream);
    size_t missing = ty_round_up(usable < size ? size - usable : 1, heap->source.page_size);
    /* Beside a block that another stream still uses, new pages would merge with it and be of no use. */
    bool tainted =
        (gap->before && gap->before->state == TY_BLOCK_FREE && !usable) ||
        (missing == gap->size && gap->after && gap->after->state == TY_BLOCK_FREE && !usable_size(gap->after, stream));
    if (missing > gap->size || tainted) continue;
    if (!best || missing < *bytes || (missing == *bytes && gap->size < best->size)) {
      best = gap;
      *bytes = missing;
    }
  }
  return best;
}

ty_status ty_heap_grow(ty_heap *heap, size_t size, const ty_stream *stream, size_t allowance) {
  size_t bytes = ty_round_up(size, heap->source.page_size), region_size = heap->source.region_size;
  ty_block *gap = best_gap(heap, size, stream, &bytes);
  if (bytes > allowance) return over_allowance();
  if (gap) {
    delist(heap, gap);
  } else if (region_size <= bytes || reserve_region(heap, region_size, &gap) != TY_OK) {
    TY_TRY(reserve_region(heap, bytes, &gap)); /* addresses can run short too, as under `ulimit -v` */
  }
  if (heap->source.map) return map_start_of(heap, gap, bytes);
  add_memory(heap, gap);
  return TY_OK;
}

/* ---- Shrinking ---- */

static void trim_segment(ty_heap *heap, ty_block *block) {
  if (!is_whole_region(block)) {
    ty_heap_give_back(heap, block);
    return;
  }
  heap->reserved -= block->size;
  release_region(heap, block);
}

static void trim_pages(ty_heap *heap, ty_block *block) {
  size_t page = heap->source.page_size;
  size_t lead = ty_round_up((uintptr_t)block->address, page) - (uintptr_t)block->address;
  size_t bytes = block->size > lead ? (block->size - lead) / page * page : 0;
  if (bytes == 0 || (bytes < block->size && ty_heap_stock_up(heap) != TY_OK)) {
    ty_heap_give_back(heap, block);
    return;
  }
  ty_block *pages = lead > 0 ? split(heap, block, lead) : block;
  if (pages->size > bytes) ty_heap_give_back(heap, split(heap, pages, bytes));
  if (lead > 0) ty_heap_give_back(heap, block);
  heap->source.unmap(heap->device, pages->address, bytes);
  heap->reserved -= bytes;
  put_back_gap(heap, pages);
}

void ty_heap_trim(ty_heap *heap) {
  for (ty_block *block = take_all_free(heap), *next; block; block = next) {
    next = block->next;
    if (!ty_usage_allows(&block->usage, NULL))
      ty_heap_give_back(heap, block);
    else if (heap->source.map)
      trim_pages(heap, block);
    else
      trim_segment(heap, block);
  }
}

void ty_heap_destroy(ty_heap *heap) {
  ty_heap_settle(heap, true);
  ty_heap_trim(heap);
  while (heap->spare) free(take_spare(heap));
}
