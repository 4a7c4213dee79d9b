/* Moving elements to and from the places that an index names. */
#pragma once

#include "cpu/loops/moves.h"

/* Most elements are in range as they stand, and need no second look. */
FORMULA int64_t place_in(ty_locator locator, int64_t element) {
  uint64_t place = (uint64_t)element - (locator.fault != TY_FAULT_NONE);
  if (locator.size < 0) __builtin_unreachable();
  if (__builtin_expect(place < (uint64_t)locator.size, 1)) return (int64_t)place;
  return ty_place_of(locator.fault, locator.size, element);
}

static bool are_in_range(const ty_locator *locator, int64_t count, const int64_t *index) {
  int64_t lowest = locator->fault == TY_FAULT_POSITION ? -locator->size : 1, highest = locator->size, are_bad = 0;
  for (int64_t i = 0; i < count; i++) are_bad |= (index[i] < lowest) | (index[i] > highest) | (index[i] == 0);
  return !are_bad;
}

/* One element of the index for each row. The hardware cannot predict where the next rows are. */
FORMULA bool index_rows(bool scatters, const ty_walk_tile *tile, ty_locator locator) {
  enum { ROWS_AHEAD = 16 };
  static const T zero = 0;
  ty_grid plain = tile->operands[TY_PLAIN], displaced = tile->operands[TY_DISPLACED];
  ty_grid index = tile->operands[TY_DISPLACEMENTS];
  ty_extent extent = tile->extent;
  bool are_good = true;
  for (int64_t y = 0; y < extent.height; y++) {
    int64_t ahead = ty_min(y + ROWS_AHEAD, extent.height - 1);
    int64_t coming = place_in(locator, *(const int64_t *)ty_grid_at(&index, ahead, 0));
    if (coming >= 0) __builtin_prefetch(ty_grid_at(&displaced, ahead, 0) + coming * locator.stride);
    int64_t place = place_in(locator, *(const int64_t *)ty_grid_at(&index, y, 0));
    char *own = ty_grid_at(&plain, y, 0), *start = ty_grid_at(&displaced, y, 0);
    are_good &= place >= 0;
    if (place >= 0 && scatters) move_run(start + place * locator.stride, displaced.step, own, plain.step, extent.width);
    if (scatters) continue;
    move_run(own, plain.step, place < 0 ? (const char *)&zero : start + place * locator.stride,
             place < 0 ? 0 : displaced.step, extent.width);
  }
  return are_good;
}

/* With `is_within_rows` the steps are constants: each row is contiguous, and so is the one that it picks from. */
FORMULA bool index_elements(bool scatters, bool is_within_rows, const ty_walk_tile *tile, ty_locator locator) {
  ty_grid plain = tile->operands[TY_PLAIN], displaced = tile->operands[TY_DISPLACED];
  ty_grid index = tile->operands[TY_DISPLACEMENTS];
  if (is_within_rows) plain.step = locator.stride = SIZE, displaced.step = 0, index.step = sizeof(int64_t);
  ty_extent extent = tile->extent;
  bool are_good = true;
  for (int64_t y = 0; y < extent.height; y++) {
    char *own = ty_grid_at(&plain, y, 0), *start = ty_grid_at(&displaced, y, 0), *element = ty_grid_at(&index, y, 0);
#pragma GCC unroll 4
    for (int64_t x = 0; x < extent.width; x++, own += plain.step, start += displaced.step, element += index.step) {
      int64_t place = place_in(locator, *(const int64_t *)element);
      if (__builtin_expect(place < 0, 0)) {
        are_good = false;
        if (!scatters) *(T *)own = 0;
      } else if (scatters) {
        *(T *)(start + place * locator.stride) = *(const T *)own;
      } else {
        *(T *)own = *(const T *)(start + place * locator.stride);
      }
    }
  }
  return are_good;
}

FORMULA bool index_tile(bool scatters, const ty_walk_tile *tile, const ty_locator *locator) {
  const ty_grid *grids = tile->operands;
  if (grids[TY_DISPLACEMENTS].step == 0) return index_rows(scatters, tile, *locator);
  bool is_within_rows = grids[TY_PLAIN].step == SIZE && locator->stride == SIZE && grids[TY_DISPLACED].step == 0 &&
                        grids[TY_DISPLACEMENTS].step == sizeof(int64_t);
  return is_within_rows ? index_elements(scatters, true, tile, *locator)
                        : index_elements(scatters, false, tile, *locator);
}

static bool gather(const ty_walk_tile *tile, const ty_locator *locator) { return index_tile(false, tile, locator); }
static bool scatter(const ty_walk_tile *tile, const ty_locator *locator) { return index_tile(true, tile, locator); }
