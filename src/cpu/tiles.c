#include "cpu/tiles.h"

#include <stdlib.h>

enum { CACHE_LINE = 64, TRANSPOSED_BYTES = 512, FEW_ELEMENTS = 32 };

static ty_tiling tile(const ty_walk_view *walk, int element_size, int row_axis, int64_t width, int64_t capacity) {
  ty_tiling tiling = {walk, row_axis, {width, 1}, 1, 1};
  if (row_axis > 0) tiling.extent.height = walk->sizes[row_axis];
  if (width == walk->numel || (walk->numel <= capacity && width * tiling.extent.height == walk->numel)) return tiling;

  tiling.extent.height = ty_min(tiling.extent.height, capacity / width);
  tiling.count = ty_ceil_div(walk->sizes[0], width);
  for (int axis = 1; axis < walk->ndim; axis++)
    tiling.count *= axis == row_axis ? ty_ceil_div(walk->sizes[axis], tiling.extent.height) : walk->sizes[axis];
  tiling.grain = TY_BYTES_PER_THREAD / (width * tiling.extent.height * element_size);
  return tiling;
}

/* Half the largest tile, so that the tiles of all operands fit in the cache together. */
static int64_t usual_capacity(int element_size) { return TY_TILE_BYTES / 2 >> __builtin_ctz((unsigned)element_size); }

static ty_tiling whole_rows(const ty_walk_view *walk, int element_size, int row_axis) {
  int64_t capacity = usual_capacity(element_size);
  return tile(walk, element_size, row_axis, ty_min(walk->sizes[0], capacity), capacity);
}

ty_tiling ty_tile_in_order(const ty_walk_view *walk, int element_size) {
  return whole_rows(walk, element_size, walk->ndim > 1);
}

/* The axis along which some operand lies closer together than along axis 0, or 0. */
static int transposed_axis(const ty_walk_view *walk) {
  for (const ty_plan_operand *operand = walk->operands; operand < walk->operands + walk->operand_count; operand++) {
    int nearest = 0;
    for (int axis = 1; axis < walk->ndim; axis++)
      if (operand->strides[axis] != 0 && llabs(operand->strides[axis]) < llabs(operand->strides[nearest]))
        nearest = axis;
    if (nearest > 0) return nearest;
  }
  return 0;
}

static int longest_other_axis(const ty_walk_view *walk) {
  int longest = 1;
  for (int axis = 2; axis < walk->ndim; axis++)
    if (walk->sizes[axis] > walk->sizes[longest]) longest = axis;
  return longest;
}

ty_tiling ty_tile_for_speed(const ty_walk_view *walk, int element_size) {
  if (walk->ndim == 1) return whole_rows(walk, element_size, 0);
  int across = transposed_axis(walk), row_axis = across ? across : 1;
  if (walk->sizes[0] * walk->sizes[row_axis] < FEW_ELEMENTS)
    return whole_rows(walk, element_size, longest_other_axis(walk));
  if (!across) return whole_rows(walk, element_size, row_axis);

  int64_t capacity = 2 * usual_capacity(element_size);
  int64_t width = ty_max(ty_min(TRANSPOSED_BYTES / element_size, 2 * CACHE_LINE),
                         capacity / walk->sizes[across] / CACHE_LINE * CACHE_LINE);
  ty_tiling tiling = tile(walk, element_size, across, ty_min(walk->sizes[0], ty_min(width, capacity)), capacity);
  tiling.has_short_rows = tiling.extent.width < walk->sizes[0];
  return tiling;
}

static int64_t tile_size_along(const ty_tiling *tiling, int axis) {
  return axis == 0 ? tiling->extent.width : axis == tiling->row_axis ? tiling->extent.height : 1;
}

void ty_tiles_start(ty_tile_cursor *cursor, const ty_tiling *tiling, int64_t begin, int64_t end) {
  cursor->tiling = tiling;
  cursor->remaining = end - begin;
  for (int axis = 0; axis < tiling->walk->ndim; axis++) {
    int64_t size = tile_size_along(tiling, axis), tiles = begin ? ty_ceil_div(tiling->walk->sizes[axis], size) : 1;
    cursor->corner[axis] = begin ? begin % tiles * size : 0;
    if (begin) begin /= tiles;
  }
}

static ty_grid grid_of(const ty_plan_operand *operand, const ty_tile_cursor *cursor) {
  if (!operand->data) return (ty_grid){(char *)&operand->value, 0, 0};
  char *data = operand->data;
  for (int axis = 0; axis < cursor->tiling->walk->ndim; axis++) data += cursor->corner[axis] * operand->strides[axis];
  return (ty_grid){data, operand->strides[0], operand->strides[cursor->tiling->row_axis]};
}

static void prefetch(const ty_grid *grid, ty_extent extent) {
  if (grid->step > CACHE_LINE) return;
  for (int64_t row = 0; row < extent.height; row++)
    for (int64_t at = 0; at < extent.width * grid->step; at += CACHE_LINE)
      __builtin_prefetch(ty_grid_at(grid, row, 0) + at, 0, 2);
}

bool ty_tiles_next(ty_tile_cursor *cursor) {
  if (cursor->remaining-- == 0) return false;
  const ty_tiling *tiling = cursor->tiling;
  const ty_walk_view *walk = tiling->walk;
  int64_t *corner = cursor->corner;
  cursor->tile.extent.width = ty_min(tiling->extent.width, walk->sizes[0] - corner[0]);
  cursor->tile.extent.height = ty_min(tiling->extent.height, walk->sizes[tiling->row_axis] - corner[tiling->row_axis]);
  for (int i = 0; i < walk->operand_count; i++) cursor->tile.operands[i] = grid_of(&walk->operands[i], cursor);
  if (tiling->has_short_rows) prefetch(&cursor->tile.operands[0], cursor->tile.extent);

  for (int axis = 0; axis < walk->ndim; corner[axis++] = 0)
    if ((corner[axis] += tile_size_along(tiling, axis)) < walk->sizes[axis]) break;
  return true;
}
