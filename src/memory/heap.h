/* An arena's books: which addresses are used, free or without memory behind them. They are kept on the host, apart
 * from the memory, so the same code serves a GPU. Free blocks sit in bins by size, with a bitmap over the bins, so
 * finding a good fit takes constant time (as in TLSF, by Masmano and others). The caller holds the lock. */
#pragma once

#include "core/usage.h"

typedef enum { TY_BLOCK_USED, TY_BLOCK_FREE, TY_BLOCK_UNMAPPED } ty_block_state;

typedef struct ty_block {
  char *address;
  size_t size;
  ty_block_state state;
  struct ty_block *before, *after;  /* its neighbours by address; NULL at the ends of a region */
  struct ty_block *previous, *next; /* in its bin, or among the unmapped or the spare */
  ty_usage usage;
} ty_block;

enum { TY_BINS_PER_DOUBLING = 16, TY_BINS = 64 * TY_BINS_PER_DOUBLING };

typedef struct {
  ty_memory_source source;
  int device;
  size_t reserved;
  uint64_t system_allocs;
  bool unsettled; /* a block was passed over or left unmerged, as a stream might still use it */
  ty_block *unmapped, *spare;
  int spare_count;
  uint64_t filled_words, filled_bins[TY_BINS / 64];
  ty_block *bins[TY_BINS];
} ty_heap;

/* The functions that split blocks need descriptors for the pieces: call this before each take or grow. */
ty_status ty_heap_stock_up(ty_heap *heap);
/* A block of `size` that `stream` can write at once, or NULL. Only a thorough search looks at every block. */
ty_block *ty_heap_take(ty_heap *heap, size_t size, const ty_stream *stream, bool thorough);
void ty_heap_give_back(ty_heap *heap, ty_block *block);
/* Gets memory from the source, no more than `allowance`, so that a thorough take of `size` succeeds. */
ty_status ty_heap_grow(ty_heap *heap, size_t size, const ty_stream *stream, size_t allowance);
/* Finds out which free blocks their streams are done with, or waits until all are, and merges them. */
void ty_heap_settle(ty_heap *heap, bool wait);
/* Returns to the source every whole page that is free and that no stream uses. */
void ty_heap_trim(ty_heap *heap);
size_t ty_heap_largest_free(const ty_heap *heap);
/* No block may be in use. */
void ty_heap_destroy(ty_heap *heap);
