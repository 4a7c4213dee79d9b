/* Blocks, and bins that sort the free ones by size. A bitmap over the bins finds a good fit in constant time (as in
 * TLSF, by Masmano and others). */
#pragma once

#include "devices/usage.h"

typedef enum { TY_BLOCK_USED, TY_BLOCK_FREE, TY_BLOCK_UNMAPPED } ty_block_state;

typedef struct ty_block {
  char *address;
  size_t size;
  ty_block_state state;
  struct ty_block *before, *after;  /* its neighbours by address; NULL at the ends of a region */
  struct ty_block *previous, *next; /* in the list that it is on */
  ty_usage usage;
  bool is_in_slab;
} ty_block;

static inline void ty_list_push(ty_block **list, ty_block *block) {
  block->previous = NULL;
  block->next = *list;
  if (*list) (*list)->previous = block;
  *list = block;
}

static inline void ty_list_remove(ty_block **list, const ty_block *block) {
  *(block->previous ? &block->previous->next : list) = block->next;
  if (block->next) block->next->previous = block->previous;
}

enum { TY_BINS_PER_DOUBLING = 16, TY_BINS = 64 * TY_BINS_PER_DOUBLING };

typedef struct {
  uint64_t filled_words, filled[TY_BINS / 64];
  ty_block *lists[TY_BINS];
} ty_bins;

static inline int ty_bin_of(size_t size) {
  int doubling = 63 - __builtin_clzll(size);
  return doubling * TY_BINS_PER_DOUBLING + (int)((size >> (doubling - 4)) % TY_BINS_PER_DOUBLING);
}

static inline void ty_bins_add(ty_bins *bins, ty_block *block) {
  unsigned bin = ty_bin_of(block->size);
  ty_list_push(&bins->lists[bin], block);
  bins->filled[bin / 64] |= 1ULL << (bin % 64);
  bins->filled_words |= 1ULL << (bin / 64);
}

static inline void ty_bins_remove(ty_bins *bins, const ty_block *block) {
  unsigned bin = ty_bin_of(block->size);
  ty_list_remove(&bins->lists[bin], block);
  if (!bins->lists[bin]) bins->filled[bin / 64] &= ~(1ULL << (bin % 64));
  if (!bins->filled[bin / 64]) bins->filled_words &= ~(1ULL << (bin / 64));
}

/* The first bin from `bin` on that holds a block, or TY_BINS. */
static inline int ty_bins_next(const ty_bins *bins, unsigned bin) {
  if (bin >= TY_BINS) return TY_BINS;
  unsigned word = bin / 64;
  uint64_t filled = bins->filled[word] & (~0ULL << (bin % 64));
  if (!filled) {
    uint64_t words = bins->filled_words & (~1ULL << word);
    if (!words) return TY_BINS;
    word = __builtin_ctzll(words);
    filled = bins->filled[word];
  }
  return (int)word * 64 + __builtin_ctzll(filled);
}

static inline size_t ty_bins_largest(const ty_bins *bins) {
  if (!bins->filled_words) return 0;
  int word = 63 - __builtin_clzll(bins->filled_words), bin = word * 64 + 63 - __builtin_clzll(bins->filled[word]);
  size_t largest = 0;
  for (const ty_block *block = bins->lists[bin]; block; block = block->next)
    if (block->size > largest) largest = block->size;
  return largest;
}
