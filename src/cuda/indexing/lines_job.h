/* What the host passes to the kernels that scatter or add along lines. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/indexing/locator.h"

/* A launch takes one stage, or all of them if each tile has one block. */
enum { GPU_ALL_STAGES, GPU_MARKING, GPU_SUMMING, GPU_FINISHING };

typedef struct {
  char *data;
  ty_int64 along, inner, outer; /* strides, in bytes */
} gpu_line_operand;

/* A line has `along` terms, each of which goes to the one of its `locator.size` places that its index names. */
typedef struct {
  gpu_line_operand terms, indices, places;
  ty_int64 count, along;
  gpu_divisor inner; /* how many lines have the same outer position */
  ty_locator locator;
  int word_bits; /* of a term in fixed point */

  /* The launcher fills in the rest. */
  gpu_fault_sink *fault;
  ty_int64 first_tile; /* of this launch */
  char *tallies;       /* of its tiles, if they pass from one launch to the next */
  gpu_divisor runs;    /* the blocks that share a tile */
  int span;            /* the terms or places of a line that a block takes */
} gpu_lines;
