/* The stable sort of one row. Elements move with their own bits, and their keys are made anew wherever needed. */
#pragma once

#include "cpu/loops.h"

enum { TY_RADIX = 256, TY_KEYS_AT_ONCE = 1024, TY_MAX_RANKED = 128 };

/* Makes the size of an element a constant, so that moving one is an instruction. */
#define TY_FOR_SIZE(function, size, ...)                                                                               \
  ((size) == 1   ? function(1, __VA_ARGS__)                                                                            \
   : (size) == 2 ? function(2, __VA_ARGS__)                                                                            \
   : (size) == 4 ? function(4, __VA_ARGS__)                                                                            \
                 : function(8, __VA_ARGS__))

typedef struct {
  char *values;
  int64_t *positions; /* NULL: in a source they count from 1, and in a target they are not wanted */
} ty_items;

typedef struct {
  int64_t places[TY_RADIX]; /* how many elements have each digit, and then where the next of them goes */
  uint64_t varying_bits;
  bool is_sorted;
} ty_radix_piece;

/* What a sort works in. It uses up to a thread for each piece. */
typedef struct {
  ty_items spare;
  ty_radix_piece *pieces;
  int64_t piece_count;
} ty_sort_space;

static inline void ty_make_keys(ty_order order, int64_t count, uint64_t *keys, const char *values, int64_t first) {
  ty_loops_for_bits(order.dtype)->make_keys(order, count, keys, values + first * ty_size_of(order.dtype));
}

void ty_sort_items(ty_order order, int64_t count, ty_items to, ty_items from, const ty_sort_space *space);
/* For adjacent rows of up to TY_MAX_RANKED, of which the first `kept` are written. `to` may lack values. */
void ty_sort_short_rows(ty_order order, ty_extent extent, int64_t kept, ty_items to, ty_items from);
