/* Sharing rows among teams of threads, which hold them in registers: see kernels/rows.cu. */
#pragma once

#include "cuda/kernel.h"

/* In packs for each thread. */
typedef struct {
  int usual; /* a team grows rather than hold much more */
  int most;  /* for the largest team; a longer row is split into tiles */
} gpu_row_steps;

/* The most elements that one access can move in both arrays of `key`, if they start at these addresses. */
int gpu_pack_width(const gpu_key *key, const void *data, const void *result);
/* Completes `key`, which has its width, and `rows`. Returns the number of blocks. */
int64_t gpu_arrange_rows(gpu_key *key, gpu_rows *rows, gpu_row_steps steps);
