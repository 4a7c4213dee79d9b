/* A panel is a copy of a piece of a matrix, in whole vectors. It stays in the nearest cache while the rows of another
 * matrix pass over it. */
#pragma once

#include "cpu/loops/moves.h"
#include "cpu/products/tile_loops.h"

enum { PANEL_DEPTH = 128, PANEL_ELEMENTS = (32 << 10) / sizeof(T) };

#define EACH_LANE(lane) VECTORISED for (int lane = 0; lane < IN_VECTOR; lane++)

FORMULA T element_at(const ty_grid *grid, int64_t row, int64_t column) {
  return *(const T *)ty_grid_at(grid, row, column);
}

FORMULA ty_grid grid_from(const ty_grid *grid, int64_t row, int64_t column) {
  return (ty_grid){ty_grid_at(grid, row, column), grid->step, grid->pitch};
}

/* The first `count` lanes, which may be none or all. The others are 0. */
FORMULA loose_vector load_lanes(const T *from, int64_t count) {
  if (count >= IN_VECTOR) return *(const loose_vector *)from;
  loose_vector lanes = {0};
  EACH_LANE(lane) lanes[lane] = lane < (int)count ? from[lane] : 0;
  return lanes;
}

typedef struct {
  _Alignas(64) T elements[PANEL_ELEMENTS];
  int64_t first_row, first_column, pitch;
  ty_extent extent;
} panel;

/* From that row and column on, with as many rows as fit and with `pitch` columns. Those past the last are 0. */
static void fill_panel(panel *filled, const ty_grid *matrix, ty_extent whole, int64_t row, int64_t column,
                       int64_t pitch) {
  ty_extent extent = {ty_min(pitch, whole.width - column), ty_min(PANEL_DEPTH, whole.height - row)};
  ty_grid source = grid_from(matrix, row, column);
  filled->first_row = row, filled->first_column = column, filled->pitch = pitch, filled->extent = extent;
  if (source.step == sizeof(T)) {
    for (int64_t y = 0; y < extent.height; y++)
      for (int64_t x = 0; x < pitch; x += IN_VECTOR)
        *(loose_vector *)&filled->elements[y * pitch + x] =
            load_lanes((const T *)(source.data + y * source.pitch) + x, extent.width - x);
    return;
  }
  if (extent.width < pitch) memset(filled->elements, 0, (size_t)(extent.height * pitch) * sizeof(T));
  move(&(ty_grid){(char *)filled->elements, sizeof(T), pitch * (int64_t)sizeof(T)}, &source, extent);
}
