/* Matrix products: exact ones of integers, and small or thin ones of floats. */
#pragma once

#include "cpu/products/panels.h"

FORMULA T from_bytes(uint64_t bytes) {
  T value;
  memcpy(&value, &bytes, sizeof value);
  return value;
}

FORMULA void update(T *c, T alpha, T sum, T beta) {
  *c = beta == 0 ? times(alpha, sum) : plus(times(alpha, sum), times(beta, *c));
}

FORMULA T dot(const ty_product_block *block, int64_t row, int64_t column) {
  T sum = 0;
  if (!T_IS_FLOAT && block->a.step == sizeof(T) && block->b.pitch == sizeof(T)) {
    const T *a = (const T *)ty_grid_at(&block->a, row, 0), *b = (const T *)ty_grid_at(&block->b, 0, column);
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < block->depth; i++) sum += times(a[i], b[i]);
    return sum;
  }
  for (int64_t i = 0; i < block->depth; i++)
    sum = plus(sum, times(element_at(&block->a, row, i), element_at(&block->b, i, column)));
  return sum;
}

static void multiply_by_dots(ty_product_block block) {
  for (int64_t row = 0; row < block.extent.height; row++)
    for (int64_t column = 0; column < block.extent.width; column++)
      update((T *)ty_grid_at(&block.c, row, column), from_bytes(block.alpha), dot(&block, row, column),
             from_bytes(block.beta));
}

/* The columns that do not fill a vector pass through a buffer. */
static void multiply_edge(tile_product p, ty_grid c) {
  _Alignas(64) T edge[TY_PRODUCT_ROWS][IN_VECTOR];
  ty_grid buffer = {(char *)edge, sizeof(T), sizeof edge[0]};
  ty_extent extent = {p.columns, p.rows};
  if (p.adds) memset(edge, 0, (size_t)p.rows * sizeof edge[0]), move(&buffer, &c, extent);
  p.c = *edge, p.c_pitch = IN_VECTOR;
  multiply_tiles(p);
  move(&c, &buffer, extent);
}

/* A wide panel meets a few rows at a time, so that c is written along its rows. */
static void multiply_panel(const ty_product_block *block, const panel *b, bool adds) {
  int64_t size = sizeof(T), height = block->extent.height, whole = b->extent.width / IN_VECTOR * IN_VECTOR;
  int64_t at_once = whole > SUM_VECTORS * IN_VECTOR ? SUM_ROWS : height;
  ty_grid c = grid_from(&block->c, 0, b->first_column);
  any_matrix a = {(const T *)ty_grid_at(&block->a, 0, b->first_row), block->a.pitch / size, block->a.step / size};
  tile_product all = {
      (T *)c.data,   a, b->elements, b->pitch, height, whole, b->extent.height, from_bytes(block->alpha), adds,
      c.pitch / size};
  for (int64_t row = 0; row < height && whole > 0; row += at_once) {
    tile_product some = all;
    some.c += row * all.c_pitch, some.a.data += row * a.row_step, some.rows = ty_min(at_once, height - row);
    multiply_tiles(some);
  }
  all.b += whole, all.columns = b->extent.width - whole;
  if (all.columns > 0) multiply_edge(all, grid_from(&c, 0, whole));
}

/* The shallower a panel is, the wider. */
static void multiply_by_panels(const ty_product_block *block) {
  enum { CORNER = SUM_VECTORS * IN_VECTOR, WORTH_FILLING = (16 << 10) / sizeof(T) };
  _Static_assert(WORTH_FILLING <= +PANEL_ELEMENTS && CORNER * PANEL_DEPTH <= PANEL_ELEMENTS, "a panel must hold these");
  ty_extent of_b = {block->extent.width, block->depth};
  int64_t widest = ty_max(WORTH_FILLING / CORNER / (int)ty_min(block->depth, PANEL_DEPTH), 1) * CORNER;
  T beta = from_bytes(block->beta);
  for (int64_t y = 0; y < block->extent.height && beta != 0 && beta != 1; y++) {
    T *c = (T *)ty_grid_at(&block->c, y, 0);
    VECTORISED for (int64_t x = 0; x < of_b.width; x++) c[x] = times(beta, c[x]);
  }
  panel b;
  for (int64_t row = 0; row < of_b.height; row += PANEL_DEPTH) {
    for (int64_t column = 0; column < of_b.width; column += widest) {
      fill_panel(&b, &block->b, of_b, row, column,
                 ty_min(widest, ty_ceil_div(of_b.width - column, IN_VECTOR) * IN_VECTOR));
      multiply_panel(block, &b, row > 0 || beta != 0);
    }
  }
}

/* With one term there is no sum, so a zero keeps its sign. */
static void multiply_outer(ty_product_block block) {
  const T *b = (const T *)block.b.data;
  int64_t width = block.extent.width, whole = width / IN_VECTOR * IN_VECTOR;
  for (int64_t y = 0; y < block.extent.height; y++) {
    T a = element_at(&block.a, y, 0), *c = (T *)ty_grid_at(&block.c, y, 0);
    for (int64_t x = 0; x < whole; x += IN_VECTOR) *(loose_vector *)(c + x) = a * *(const loose_vector *)(b + x);
    for (int64_t x = whole; x < width; x++) c[x] = times(a, b[x]);
  }
}

static void multiply(const ty_product_block *block) {
  enum { NARROW = 4, FEW_TERMS = 128 };
  ty_extent extent = block->extent;
  if (block->depth == 1 && block->b.step == sizeof(T) && from_bytes(block->alpha) == 1 && from_bytes(block->beta) == 0)
    multiply_outer(*block);
  else if (T_IS_FLOAT ? extent.width * extent.height * block->depth <= FEW_TERMS : extent.width <= NARROW)
    multiply_by_dots(*block);
  else
    multiply_by_panels(block);
}
