/* Matrix products: exact ones of integers, and tiny ones of floats. */
#pragma once

#include "cpu/loops/moves.h"

/* A panel of b stays in the nearest cache while strips of a pass over it, with their sums in registers. */
enum { PANEL_WIDTH = 2 * VECTOR_BYTES / sizeof(T), PANEL_DEPTH = 128, STRIP_HEIGHT = 4, NARROW = 4 };

FORMULA T element_at(const ty_grid *grid, int64_t row, int64_t column) {
  return *(const T *)ty_grid_at(grid, row, column);
}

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

typedef struct {
  _Alignas(VECTOR_BYTES) T rows[PANEL_DEPTH][PANEL_WIDTH];
  int64_t first_row, first_column;
  ty_extent extent;
} panel;

/* Rows past the last repeat it, and are not stored. */
static void multiply_strip(const ty_product_block *block, const panel *b, int64_t first_row) {
  typedef T vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
  vector sums[STRIP_HEIGHT][2] = {0};
  for (int64_t i = 0; i < b->extent.height; i++) {
    UNROLLED for (int y = 0; y < STRIP_HEIGHT; y++) {
      T a = element_at(&block->a, ty_min(first_row + y, block->extent.height - 1), b->first_row + i);
      sums[y][0] += a * ((const vector *)b->rows[i])[0];
      sums[y][1] += a * ((const vector *)b->rows[i])[1];
    }
  }
  T elements[STRIP_HEIGHT][PANEL_WIDTH];
  memcpy(elements, sums, sizeof elements);
  T alpha = from_bytes(block->alpha), beta = b->first_row == 0 ? from_bytes(block->beta) : 1;
  for (int64_t y = 0; y < ty_min(STRIP_HEIGHT, block->extent.height - first_row); y++) {
    T *c = (T *)ty_grid_at(&block->c, first_row + y, b->first_column);
    if (beta == 0) memset(c, 0, (size_t)b->extent.width * sizeof(T));
    VECTORISED for (int64_t x = 0; x < b->extent.width; x++) c[x] =
        plus(times(alpha, elements[y][x]), times(beta, c[x]));
  }
}

static void multiply_by_panels(const ty_product_block *block) {
  panel b;
  for (b.first_row = 0; b.first_row < block->depth; b.first_row += PANEL_DEPTH) {
    for (b.first_column = 0; b.first_column < block->extent.width; b.first_column += PANEL_WIDTH) {
      b.extent.width = ty_min(PANEL_WIDTH, block->extent.width - b.first_column);
      b.extent.height = ty_min(PANEL_DEPTH, block->depth - b.first_row);
      if (b.extent.width < PANEL_WIDTH) memset(b.rows, 0, (size_t)b.extent.height * sizeof b.rows[0]);
      ty_grid source = {ty_grid_at(&block->b, b.first_row, b.first_column), block->b.step, block->b.pitch};
      move(&(ty_grid){(char *)b.rows, sizeof(T), sizeof b.rows[0]}, &source, b.extent);
      for (int64_t row = 0; row < block->extent.height; row += STRIP_HEIGHT) multiply_strip(block, &b, row);
    }
  }
}

static void multiply(const ty_product_block *block) {
  if (T_IS_FLOAT || block->extent.width <= NARROW)
    multiply_by_dots(*block);
  else
    multiply_by_panels(block);
}
