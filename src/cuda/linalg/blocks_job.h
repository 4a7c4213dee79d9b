/* What the host passes to the kernel that finds irreducible blocks. */
#pragma once

#include "plans/linalg/blocks.h"

typedef struct {
  ty_blocks_plan plan;
  int32_t *room; /* for a search of each matrix */
} gpu_block_search;
