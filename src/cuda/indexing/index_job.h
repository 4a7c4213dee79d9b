/* What the host passes to the kernels of a gather or a scatter, before their walk. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/indexing/locator.h"

/* Where places may repeat, the walk has two more operands. One is displaced as the target is, and has a word for each
 * place: the number of its last writer. The address of the other is the number of a writer. */
enum { GPU_CLAIMS = 3, GPU_WRITERS };

enum { GPU_GATHER, GPU_SCATTER, GPU_REVERSE, GPU_CLAIM };

typedef struct {
  ty_locator locator;
  ty_int64 claim_stride; /* in bytes, from one position to the next */
} gpu_indexing_head;
