/* An arena's bookkeeping: which addresses are used, free or unmapped. It is kept on the host, apart from the memory, so
 * the same code serves a GPU. The caller holds the lock. */
#pragma once

#include "memory/bins.h"

/* Sizes are multiples of the grain. A small block is parked when it is freed: it waits, unmerged, for the next request
 * of its size, or until the room is needed. */
enum { TY_GRAIN = 64, TY_LARGEST_PARKED = 1024 };

typedef struct {
  ty_memory_source source;
  int device;
  bool serves_streams;    /* a stream may take a block that its own work still uses; the host never may */
  size_t descriptor_size; /* whoever takes a block may use its descriptor past the ty_block */

  size_t reserved;
  uint64_t system_allocs;
  bool unsettled; /* a block was passed over or left unmerged, as a stream might still use it */
  int spare_count;
  ty_block *unmapped, *spare, *parked[TY_LARGEST_PARKED / TY_GRAIN + 1];
  ty_bins free[2]; /* by `is_in_slab` */
} ty_heap;

/* A block of `size` that `stream` can write at once, or NULL. Only a thorough search looks at every block. */
ty_status ty_heap_take(ty_heap *heap, size_t size, const ty_stream *stream, bool thorough, ty_block **block);
/* Such a block, made with no more than `allowance` of new memory from the source. */
ty_status ty_heap_grow(ty_heap *heap, size_t size, const ty_stream *stream, size_t allowance, ty_block **block);
void ty_heap_give_back(ty_heap *heap, ty_block *block);
/* Finds out which free blocks their streams are done with, and merges them. If it waits until all are, it
 * also gives up the free parts of slabs. */
void ty_heap_settle(ty_heap *heap, bool wait);
/* Waits for the streams that use free blocks, and returns to the source every whole page that is free. If no block is
 * in use, the heap then holds nothing. */
void ty_heap_trim(ty_heap *heap);
size_t ty_heap_largest_free(ty_heap *heap);
