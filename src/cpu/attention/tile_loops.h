/* The tiles of attention, and their product. Vectors run along the queries, so a tile of scores has a row for each key.
 * Keys and values are then read where they lie, and a softmax never combines the lanes of a vector. */
#pragma once

#include "cpu/attention/blocks.h"
#include "cpu/loops/common.h"

#ifdef __FMA__
#include <immintrin.h>
#endif

#if T_IS_FLOAT

typedef T tile_vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef T by_query[TY_TURNED_PITCH] __attribute__((aligned(VECTOR_BYTES)));

/* As many sums as leave registers for the factors. */
enum { IN_VECTOR = VECTOR_BYTES / sizeof(T), SUM_ROWS = 6, SUM_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };

FORMULA tile_vector plus_product(tile_vector sum, T a, tile_vector b) {
#if defined(__AVX512F__)
  return sizeof(T) == 4 ? (tile_vector)_mm512_fmadd_ps(_mm512_set1_ps(a), (__m512)b, (__m512)sum)
                        : (tile_vector)_mm512_fmadd_pd(_mm512_set1_pd(a), (__m512d)b, (__m512d)sum);
#elif defined(__FMA__)
  return sizeof(T) == 4 ? (tile_vector)_mm256_fmadd_ps(_mm256_set1_ps(a), (__m256)b, (__m256)sum)
                        : (tile_vector)_mm256_fmadd_pd(_mm256_set1_pd(a), (__m256d)b, (__m256d)sum);
#else
  return sum + a * b;
#endif
}

/* Steps are in elements. */
typedef struct {
  const T *data;
  int64_t row_step, column_step;
} any_matrix;

FORMULA any_matrix transposed(any_matrix a) { return (any_matrix){a.data, a.column_step, a.row_step}; }

/* c = scale * a * b, plus c if it `adds`. The rows of b and c have one pitch, and are whole vectors. */
typedef struct {
  T *c;
  any_matrix a;
  const T *b;
  int64_t pitch, rows, columns, depth;
  T scale;
  bool adds;
} tile_product;

FORMULA void multiply_corner(const tile_product *p, int64_t row, int64_t column, int rows, int vectors) {
  tile_vector sums[SUM_ROWS][SUM_VECTORS] = {0}, zeros = {0};
  const T *a = p->a.data + row * p->a.row_step, *b = p->b + column;
  _Pragma("GCC unroll 2") for (int64_t i = 0; i < p->depth; i++, a += p->a.column_step, b += p->pitch) {
    UNROLLED for (int y = 0; y < rows; y++) {
      UNROLLED for (int x = 0; x < vectors; x++) sums[y][x] =
          plus_product(sums[y][x], a[y * p->a.row_step], ((const tile_vector *)b)[x]);
    }
  }
  UNROLLED for (int y = 0; y < rows; y++) {
    tile_vector *c = (tile_vector *)(p->c + (row + y) * p->pitch + column);
    UNROLLED for (int x = 0; x < vectors; x++) c[x] = plus_product(p->adds ? c[x] : zeros, p->scale, sums[y][x]);
  }
}

FORMULA void multiply_columns(const tile_product *p, int64_t column, int vectors) {
  int64_t row = 0;
  for (; row + SUM_ROWS <= p->rows; row += SUM_ROWS) multiply_corner(p, row, column, SUM_ROWS, vectors);
  for (; row + 4 <= p->rows; row += 4) multiply_corner(p, row, column, 4, vectors);
  for (; row + 2 <= p->rows; row += 2) multiply_corner(p, row, column, 2, vectors);
  if (row < p->rows) multiply_corner(p, row, column, 1, vectors);
}

__attribute__((noinline)) static void multiply_tiles(tile_product p) {
  int64_t column = 0, columns = ty_round_up(p.columns, IN_VECTOR);
  for (; column + SUM_VECTORS * IN_VECTOR <= columns; column += SUM_VECTORS * IN_VECTOR)
    multiply_columns(&p, column, SUM_VECTORS);
  for (; column < columns; column += IN_VECTOR) multiply_columns(&p, column, 1);
}

#endif
