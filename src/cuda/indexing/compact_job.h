/* What the host passes to the kernels of a compaction. */
#pragma once

#include "cuda/kernels/parameters.h"

enum { GPU_COMPACTION_STEPS = 8 };

typedef struct {
  const char *mask;
  ty_int64 count, span; /* a block takes `span` elements */
  ty_int64 *block_counts, *indices;
  ty_int64 capacity;
} gpu_compaction;
