/* Many rows times a panel of few words. A corner is then little work, so one call takes them all, and each goes from
 * its registers to c. */
#pragma once

#include "cpu/products/sum_loops.h"

typedef struct {
  const ty_narrow_block *block;
  packed a;
  const words *b;
  int64_t column, width, depth;
} shallow_product;

/* Sums of pairs that were not widened are never subnormal, so the instruction that rounds suits them as they are. */
FORMULA void store_sums_of_pairs(char *c, const words *sums, int vectors, int64_t width) {
#ifdef DOT_OF_BFLOATS
  UNROLLED for (int x = 0; x < vectors; x += 2, c += VECTOR_BYTES, width -= 2 * IN_VECTOR) {
    __mmask32 mask = x + 2 < vectors ? ~0U : (__mmask32)((1ULL << width) - 1);
    if (x + 1 < vectors)
      _mm512_mask_storeu_epi16(c, mask, (integers)_mm512_cvtne2ps_pbh((floats)sums[x + 1], (floats)sums[x]));
    else
      _mm256_mask_storeu_epi16(c, (__mmask16)mask, (__m256i)_mm512_cvtneps_pbh((floats)sums[x]));
  }
#endif
  (void)c, (void)sums, (void)vectors, (void)width;
}

FORMULA int64_t multiply_shallow_as(ty_word_kind kind, ty_dtype dtype, shallow_product p, int vectors) {
  const ty_narrow_block block = *p.block;
  const words scales[2] = {repeated_word(&block.alpha), repeated_word(&block.beta)};
  bool only_rounds = takes_pairs(kind) && !block.addend.data && block.alpha == bits_of_float(1);
  /* One vector of columns takes twice the rows, or each sum would wait for its last term. */
  int rows = corner_rows(kind) * (vectors == 1 ? 2 : 1), size = size_of(dtype);
  int64_t row = 0, next_part = block.extent.height * p.a.pitch;
  for (char *c = ty_grid_at(&block.c, 0, p.column); row + rows <= block.extent.height; p.a.data += rows * p.a.pitch) {
    words sums[2 * SUM_ROWS][SUM_VECTORS] = {0};
    for (int64_t i = 0; i < p.depth; i++) {
      if (vectors == 1) __builtin_prefetch(p.a.data + next_part + 4 * i * rows, 0, 2);
      add_word(kind, false, sums, (packed){p.a.data + 4 * i, p.a.pitch}, p.b + i * SUM_VECTORS, rows, vectors);
    }
    UNROLLED for (int y = 0; y < rows; y++, row++, c += block.c.pitch) {
      UNROLLED for (int at = 0; at < VECTOR_BYTES * SUM_VECTORS * size / 4; at += CACHE_LINE) {
        if (vectors == SUM_VECTORS) __builtin_prefetch(c + ROWS_AHEAD * block.c.pitch + at, 1);
      }
      if (only_rounds) {
        store_sums_of_pairs(c, sums[y], vectors, p.width);
        continue;
      }
      UNROLLED for (int x = 0; x < vectors; x++) {
        const char *addend = block.addend.data ? ty_grid_at(&block.addend, row, p.column + x * IN_VECTOR) : NULL;
        store_vector(dtype, c + x * IN_VECTOR * size, addend, sums[y][x], scales,
                     x + 1 < vectors ? IN_VECTOR : p.width - x * IN_VECTOR);
      }
    }
  }
  return row;
}

FORMULA int64_t multiply_shallow_of(ty_word_kind kind, ty_dtype dtype, const shallow_product *p) {
  int64_t rows = 0;
  UNROLLED for (int vectors = 1; vectors <= SUM_VECTORS; vectors++) {
    if (ty_ceil_div(p->width, IN_VECTOR) == vectors) rows = multiply_shallow_as(kind, dtype, *p, vectors);
  }
  return rows;
}

/* Gives the number of rows that it took. The general loops take the rest, and are as quick for floats or more terms. */
__attribute__((noinline)) static int64_t multiply_shallow(const shallow_product *p) {
  enum { MOST_STEPS = 120 };
  const ty_narrow_block *block = p->block;
  if (p->depth * ty_ceil_div(p->width, IN_VECTOR) > MOST_STEPS || !has_contiguous_rows(block)) return 0;
  if (takes_pairs(block->kind) && block->dtype == TY_BFLOAT16)
    return multiply_shallow_of(TY_TWO_BFLOATS, TY_BFLOAT16, p);
  return block->kind == TY_FOUR_BYTES ? multiply_shallow_of(TY_FOUR_BYTES, TY_UINT8, p) : 0;
}
