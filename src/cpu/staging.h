/* Loops take contiguous rows of the dtype that they compute in. These bring a tile of any layout and dtype to that
 * form, and back. */
#pragma once

#include "cpu/tiles.h"

typedef struct {
  _Alignas(64) char bytes[TY_TILE_BYTES];
} ty_buffer;

static inline ty_grid ty_packed(void *data, ty_dtype dtype, ty_extent extent) {
  return (ty_grid){data, ty_size_of(dtype), extent.width * ty_size_of(dtype)};
}

static inline bool ty_is_packed(const ty_grid *grid, ty_extent extent) {
  return extent.height == 1 || grid->pitch == extent.width * grid->step;
}

/* Whether loops can work on the grid where it is: its rows are contiguous, and either adjacent or long. */
static inline bool ty_suits_loops(const ty_grid *grid, ty_dtype dtype, ty_extent extent) {
  enum { LONG_ROW = 64 };
  return grid->step == ty_size_of(dtype) && (extent.width >= LONG_ROW || ty_is_packed(grid, extent));
}

/* Converts `from` into the contiguous rows of `to`, which are of `math`. */
void ty_load_tile(const ty_grid *to, ty_dtype math, const ty_grid *from, ty_dtype dtype, ty_extent extent);
/* Writes the contiguous rows of `from`, which are of `math`. That is `dtype`, unless it is a narrower float. */
void ty_store_tile(const ty_grid *to, ty_dtype dtype, const ty_grid *from, ty_dtype math, ty_extent extent);
