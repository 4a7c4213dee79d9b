/* Cuts a walk into tiles: rectangles along axis 0 and one other, small enough to stay in the nearest cache. */
#pragma once

#include "base/threads.h"
#include "cpu/loops.h"

/* No tile of one operand is larger. */
enum { TY_TILE_BYTES = 16 << 10 };

/* What tiles need of a walk or a chain. */
typedef struct {
  int64_t numel;
  int ndim, operand_count;
  const int64_t *sizes;
  const ty_plan_operand *operands;
} ty_walk_view;

#define TY_VIEW_OF(walk)                                                                                               \
  (&(ty_walk_view){(walk)->numel, (walk)->ndim, (walk)->operand_count, (walk)->sizes, (walk)->operands})

typedef struct {
  const ty_walk_view *walk;
  int row_axis;     /* the one that a tile's rows are stacked along; 0 if there is no other */
  ty_extent extent; /* of a whole tile */
  int64_t count;
  int64_t grain;       /* how many tiles are worth a thread */
  bool has_short_rows; /* the first operand is written in pieces that the hardware does not foresee */
} ty_tiling;

/* The tiles that are quickest to visit, for elements of up to `element_size` bytes. */
ty_tiling ty_tile_for_speed(const ty_walk_view *walk, int element_size);
/* Tiles whose rows, taken in turn, visit the elements in the walk's own order. */
ty_tiling ty_tile_in_order(const ty_walk_view *walk, int element_size);

typedef struct {
  ty_walk_tile tile;
  const ty_tiling *tiling;
  int64_t remaining;
  int64_t corner[TY_PLAN_AXES]; /* of the next tile */
} ty_tile_cursor;

void ty_tiles_start(ty_tile_cursor *cursor, const ty_tiling *tiling, int64_t begin, int64_t end);
/* Sets the cursor's tile, unless none is left. */
bool ty_tiles_next(ty_tile_cursor *cursor);
