/* What the host passes to the kernels of an accumulation. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/indexing/locator.h"

enum { GPU_FEW_TARGETS = 4096, GPU_CHUNK_KEYS = 32 };

typedef struct {
  const char *source;
  const ty_int64 *indices;
  char *target, *keys;
  ty_int64 count, targets, span; /* a block takes `span` elements */
  ty_locator locator;
  gpu_fault_sink *fault;
  gpu_divisor along, inner;
  bool index_per_element;
} gpu_accumulation;

/* Slices of terms, to be added to the slices of `target` that their sorted keys name. */
typedef struct {
  const char *keys, *terms;
  const ty_int64 *order; /* which slice each key belongs to, from 1; or NULL if they lie alike */
  char *target;
  char *edge_keys, *edge_sums; /* NULL if there is one chunk */
  ty_int64 count, target_along, units;
  gpu_divisor packs, chunks;
} gpu_segments;
