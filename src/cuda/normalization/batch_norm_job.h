/* What the host passes to the kernels of batch normalization. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/normalization/channels.h"

/* The most packs of a row that a block takes. */
enum { GPU_CHANNEL_PACKS = 16 };

/* The packs form a matrix. In COLUMNS each of its rows is an image. Otherwise each column is a channel, with all its
 * planes one below the other. A block takes a tile of `across` columns and, `down` rows at a time, one of `runs` shares
 * of the rows. */
typedef struct {
  ty_channels all;
  ty_channel_sums *sums; /* `parts` for each channel */
  ty_channel_map *maps;  /* halved; NULL if they need no sums */
  ty_int64 rows, packs;  /* of that matrix */
  ty_int64 parts;
  int runs, down;
  gpu_divisor tiles, across;
  gpu_divisor area; /* in COLUMNS in elements, and otherwise in packs */
} gpu_channels;
