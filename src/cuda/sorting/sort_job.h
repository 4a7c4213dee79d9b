/* What the host passes to the kernels of sorting. */
#pragma once

#include "cuda/kernels/parameters.h"

enum { GPU_DIGIT_BITS = 8, GPU_DIGITS = 1 << GPU_DIGIT_BITS };

/* Rows of elements, and where in its first row each one was. */
typedef struct {
  char *values, *positions;
  ty_int64 length;
} gpu_items;

/* The digits so far of the last key to keep, and how many of the items that have them are kept. */
typedef struct {
  ty_uint64 key;
  ty_int64 wanted;
} gpu_cut;

typedef struct {
  gpu_items from, to; /* `from` has no positions while no item has moved */
  char *counts;
  gpu_cut *cuts;
  ty_int64 rows, wanted;
  ty_uint64 infinity; /* the bits of that float */
  ty_uint64 reversal; /* all bits of a key for descending order, or none */
  gpu_divisor tiles;  /* in a row */
  int key_bits, shift;
  bool is_last; /* `to` takes positions as int64, from 1 */
} gpu_sorting;
