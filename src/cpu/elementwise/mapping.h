/* What a map and a chain of maps both do with a tile. */
#pragma once

#include "cpu/staging.h"

/* A buffer remembers what it holds, so that a scalar or a broadcast row is not loaded for every tile. */
typedef struct {
  const char *source;
  ty_extent extent;
} ty_held_tile;

/* Whether the buffer lacks this tile. From then on it counts as holding it. */
static inline bool ty_must_load(ty_held_tile *held, const ty_grid *grid, ty_extent extent) {
  bool fits = extent.height == 1 ? held->extent.width >= extent.width : held->extent.width == extent.width;
  if (held->source == grid->data && held->extent.height >= extent.height && fits) return false;
  *held = (ty_held_tile){grid->data, extent};
  return true;
}

/* The first grid is written. All have contiguous rows. */
static inline void ty_run_loop(ty_map_loop *loop, const ty_grid *grids, int count, ty_extent extent) {
  bool packed = true;
  for (int i = 0; i < count; i++) packed &= ty_is_packed(&grids[i], extent);
  if (packed) extent = (ty_extent){extent.width * extent.height, 1};
  char *rows[TY_PLAN_OPERANDS] = {NULL};
  for (int64_t row = 0; row < extent.height; row++) {
    for (int i = 0; i < count; i++) rows[i] = ty_grid_at(&grids[i], row, 0);
    loop(extent.width, rows[0], rows[1], rows[2], rows[3], rows[4]);
  }
}

/* A square is computed as a product, which is much faster. */
static inline bool ty_is_squaring(ty_op_id op, const ty_plan_operand *exponent) {
  if (op != TY_OP_pow || exponent->data) return false;
  double value;
  ty_loops_for(TY_FLOAT64)->from[exponent->dtype](1, &value, &exponent->value);
  return value == 2;
}

/* About how many times longer it takes than a sum. */
static inline int ty_cost_of(ty_op_id op) {
  enum { SLOW = 8 };
  const ty_op_row *row = &ty_op_rows[op];
  return row->rule == TY_RULE_REAL || row->fault == TY_FAULT_DIVISION || op == TY_OP_pow ? SLOW : 1;
}
