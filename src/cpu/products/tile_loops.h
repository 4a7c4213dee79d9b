/* The product of matrices that fit in the nearest caches, with its sums in registers. */
#pragma once

#include "cpu/loops/common.h"

#ifdef __FMA__
#include <immintrin.h>
#endif

typedef T loose_vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));

/* As many sums as leave registers for the factors. */
enum { IN_VECTOR = VECTOR_BYTES / sizeof(T), SUM_ROWS = 6, SUM_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };

FORMULA loose_vector plus_product(loose_vector sum, T a, loose_vector b) {
#if T_IS_FLOAT && defined(__AVX512F__)
  return sizeof(T) == 4 ? (loose_vector)_mm512_fmadd_ps(_mm512_set1_ps(a), (__m512)b, (__m512)sum)
                        : (loose_vector)_mm512_fmadd_pd(_mm512_set1_pd(a), (__m512d)b, (__m512d)sum);
#elif T_IS_FLOAT && defined(__FMA__)
  return sizeof(T) == 4 ? (loose_vector)_mm256_fmadd_ps(_mm256_set1_ps(a), (__m256)b, (__m256)sum)
                        : (loose_vector)_mm256_fmadd_pd(_mm256_set1_pd(a), (__m256d)b, (__m256d)sum);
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

/* c = scale * a * b, plus c if it `adds`. The rows of b and c are whole vectors. */
typedef struct {
  T *c;
  any_matrix a;
  const T *b;
  int64_t pitch, rows, columns, depth;
  T scale;
  bool adds;
  int64_t c_pitch; /* or 0, if it is that of b */
} tile_product;

FORMULA void multiply_corner(const tile_product *p, int64_t row, int64_t column, int rows, int vectors) {
  loose_vector sums[SUM_ROWS][SUM_VECTORS] = {0}, zeros = {0};
  const T *a = p->a.data + row * p->a.row_step, *b = p->b + column;
  for (int64_t i = 0; i < p->depth; i++, a += p->a.column_step, b += p->pitch) {
    UNROLLED for (int y = 0; y < rows; y++) {
      UNROLLED for (int x = 0; x < vectors; x++) sums[y][x] =
          plus_product(sums[y][x], a[y * p->a.row_step], ((const loose_vector *)b)[x]);
    }
  }
  UNROLLED for (int y = 0; y < rows; y++) {
    loose_vector *c = (loose_vector *)(p->c + (row + y) * p->c_pitch + column);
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
  if (!p.c_pitch) p.c_pitch = p.pitch;
  int64_t column = 0, columns = ty_round_up(p.columns, IN_VECTOR);
  for (; column + SUM_VECTORS * IN_VECTOR <= columns; column += SUM_VECTORS * IN_VECTOR)
    multiply_columns(&p, column, SUM_VECTORS);
  if (SUM_VECTORS > 2 && column + 2L * IN_VECTOR <= columns) multiply_columns(&p, column, 2), column += 2L * IN_VECTOR;
  if (column < columns) multiply_columns(&p, column, 1);
}
