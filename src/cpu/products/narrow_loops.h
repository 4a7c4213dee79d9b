/* Products of halves, summed in float32, and of bytes, which wrap. */
#pragma once

#include "cpu/products/packing_loops.h"

/* Only the low byte of a sum of bytes is kept, so their signs do not matter. Without an instruction for them, each half
 * of a lane sums two of the terms. */
FORMULA words plus_words(ty_word_kind kind, words sums, words a, words b) {
  if (kind == TY_ONE_FLOAT) return (words)plus_products((floats)sums, (floats)a, (floats)b);
#ifdef DOT_OF_BFLOATS
  if (kind == TY_TWO_BFLOATS) __asm__(DOT_OF_BFLOATS : "+v"(sums) : "v"(a), "v"(b));
#endif
#ifdef DOT_OF_BYTES
  if (kind == TY_FOUR_BYTES) __asm__(DOT_OF_BYTES : "+v"(sums) : "v"(a), "v"(b));
  return sums;
#else
  return (words)((shorts)sums + (shorts)a * (shorts)b + ((shorts)a >> 8) * ((shorts)b >> 8));
#endif
}

FORMULA words joined_sums(ty_word_kind kind, words a, words b) {
  if (kind != TY_FOUR_BYTES) return (words)((floats)a + (floats)b);
  return (words)((shorts)a + (shorts)b);
}

/* ---- From sums to c ---- */

FORMULA void store_bytes(const ty_narrow_block *block, char *c, const char *addend, words sums, int64_t count) {
  typedef uint8_t bytes __attribute__((vector_size(IN_VECTOR)));
  edge buffer;
#ifndef DOT_OF_BYTES
  sums += sums >> 16;
#endif
  sums *= (uint32_t)block->alpha;
  if (addend) sums += load_spread(1, padded(&buffer, addend, count, IN_VECTOR)) * (uint32_t)block->beta;
  bytes low = __builtin_convertvector(sums, bytes);
  if (count >= IN_VECTOR)
    memcpy(c, &low, IN_VECTOR);
  else
    memcpy(c, &low, (size_t)count);
}

FORMULA void store_as(ty_dtype dtype, ty_narrow_block block, const ty_matrix_part *part, const words *sums) {
  floats alpha = (floats)repeated_word(&block.alpha), beta = (floats)repeated_word(&block.beta);
  int64_t width = part->extent.width, size = size_of(dtype);
  for (int64_t y = part->row; y < part->row + part->extent.height; y++, sums += TY_PANEL_COLUMNS / IN_VECTOR) {
    char *c = ty_grid_at(&block.c, y, part->column);
    const char *addend = block.addend.data ? ty_grid_at(&block.addend, y, part->column) : NULL;
    for (int64_t x = 0; x < width; x += IN_VECTOR) {
      if (dtype == TY_UINT8) {
        store_bytes(&block, c + x, addend ? addend + x : NULL, sums[x / IN_VECTOR], width - x);
        continue;
      }
      floats values = alpha * (floats)sums[x / IN_VECTOR];
      if (addend) values = plus_products(values, beta, load_some_floats(dtype, addend + x * size, width - x));
      store_some_floats(dtype, c + x * size, values, width - x);
    }
  }
}

/* The sums have TY_PANEL_COLUMNS to a row. */
static void store_sums(const ty_narrow_block *block, const ty_matrix_part *part, const words *sums) {
  switch (block->dtype) {
  case TY_FLOAT32: store_as(TY_FLOAT32, *block, part, sums); break;
  case TY_FLOAT16: store_as(TY_FLOAT16, *block, part, sums); break;
  case TY_BFLOAT16: store_as(TY_BFLOAT16, *block, part, sums); break;
  default: store_as(TY_UINT8, *block, part, sums);
  }
}

/* ---- Panels ---- */

/* As many sums as leave registers for the factors. */
enum { SUM_ROWS = 6, SUM_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };
enum { CORNER_COLUMNS = SUM_VECTORS * IN_VECTOR, IN_ROW_OF_SUMS = TY_PANEL_COLUMNS / IN_VECTOR };

/* Some rows of a times a panel. Their sums stay in registers. */
typedef struct {
  packed a;
  const words *b;
  words *sums;
  ty_extent extent;
  int64_t depth; /* in words */
  bool adds;
} corner;

FORMULA void multiply_corner_of(ty_word_kind kind, const corner *p, int rows, int vectors) {
  words sums[SUM_ROWS][SUM_VECTORS] = {0};
  const char *a = p->a.data;
  for (const words *b = p->b, *end = b + p->depth * SUM_VECTORS; b < end; b += SUM_VECTORS, a += 4) {
    UNROLLED for (int y = 0; y < rows; y++) {
      words of_a = repeated_word(a + y * p->a.pitch);
      UNROLLED for (int x = 0; x < vectors; x++) sums[y][x] = plus_words(kind, sums[y][x], of_a, b[x]);
    }
  }
  words *kept = p->sums;
  bool adds = p->adds;
  UNROLLED for (int y = 0; y < rows; y++, kept += IN_ROW_OF_SUMS) {
    UNROLLED for (int x = 0; x < vectors; x++) kept[x] = adds ? joined_sums(kind, kept[x], sums[y][x]) : sums[y][x];
  }
}

/* Bytes take more registers where they have no instruction. */
FORMULA int corner_rows(ty_word_kind kind) {
#ifndef DOT_OF_BYTES
  if (kind == TY_FOUR_BYTES) return 4;
#endif
  return (void)kind, SUM_ROWS;
}

FORMULA void multiply_rows_of(ty_word_kind kind, corner p, int vectors) {
  if (p.extent.height == corner_rows(kind)) {
    multiply_corner_of(kind, &p, corner_rows(kind), vectors);
    return;
  }
  for (; p.extent.height > 1; p.extent.height -= 2, p.a.data += 2 * p.a.pitch, p.sums += 2 * IN_ROW_OF_SUMS)
    multiply_corner_of(kind, &p, 2, vectors);
  if (p.extent.height > 0) multiply_corner_of(kind, &p, 1, vectors);
}

FORMULA void multiply_columns_of(ty_word_kind kind, const corner *p) {
  if (p->extent.width <= IN_VECTOR)
    multiply_rows_of(kind, *p, 1);
  else if (p->extent.width <= CORNER_COLUMNS / 2)
    multiply_rows_of(kind, *p, SUM_VECTORS / 2);
  else
    multiply_rows_of(kind, *p, SUM_VECTORS);
}

__attribute__((noinline)) static void multiply_words(ty_word_kind kind, const corner *p) {
  if (kind == TY_ONE_FLOAT) multiply_columns_of(TY_ONE_FLOAT, p);
  if (kind == TY_TWO_BFLOATS && MULTIPLIES_BFLOATS) multiply_columns_of(TY_TWO_BFLOATS, p);
  if (kind == TY_FOUR_BYTES) multiply_columns_of(TY_FOUR_BYTES, p);
}

/* Fetches the `share`th of `shares` of a piece of a factor, whose extent is as for `pack`. */
FORMULA void prefetch_share(ty_factor piece, ty_extent extent, int64_t share, int64_t shares) {
  int64_t rows = piece.is_dense ? extent.width : extent.height, each = ty_ceil_div(rows, shares);
  int64_t bytes = (piece.is_dense ? extent.height : extent.width) * size_of(piece.dtype);
  for (int64_t y = share * each; y < ty_min(share * each + each, rows); y++)
    for (int64_t x = 0; x < bytes; x += CACHE_LINE) __builtin_prefetch(piece.data + y * piece.pitch + x, 0, 2);
}

/* While the rows of a pass over one panel, the next is fetched. */
static void multiply_panel_of(const ty_narrow_block *block, const ty_narrow_room *room, int64_t column, ty_span terms) {
  _Alignas(64) words few_sums[SUM_ROWS * IN_ROW_OF_SUMS];
  ty_word_kind kind = block->kind;
  int64_t height = block->extent.height, left = block->extent.width - column, depth = terms.end - terms.begin;
  int64_t rows = corner_rows(kind), shares = ty_ceil_div(height, rows);
  corner p = {{room->rows, 4 * room->depth},  (const words *)room->panel,           few_sums,
              {ty_min(CORNER_COLUMNS, left)}, ty_ceil_div(depth, ty_terms_in(kind)), terms.begin > 0};
  ty_factor b = factor_from(block->b, column, terms.begin);
  pack(kind, (packed){room->panel, SUM_VECTORS * VECTOR_BYTES}, b, (ty_extent){p.extent.width, depth});
  ty_extent of_next = {ty_min(CORNER_COLUMNS, left - p.extent.width), depth};
  int64_t first_sum = column / TY_PANEL_COLUMNS * height * TY_PANEL_COLUMNS + column % TY_PANEL_COLUMNS;
  for (int64_t share = 0, row = 0; row < height; share++, row += rows, p.a.data += rows * p.a.pitch) {
    if (of_next.width > 0) prefetch_share(factor_from(b, CORNER_COLUMNS, 0), of_next, share, shares);
    if (room->sums) p.sums = (words *)(room->sums + 4 * (first_sum + row * TY_PANEL_COLUMNS));
    p.extent.height = ty_min(rows, height - row);
    multiply_words(kind, &p);
    if (terms.end == block->depth) store_sums(block, &(ty_matrix_part){0, row, column, p.extent}, p.sums);
  }
}

static void multiply_panels(const ty_narrow_block *block, const ty_narrow_room *room) {
  for (ty_span terms = {0}; terms.end < block->depth; terms.begin = terms.end) {
    terms.end = ty_min(terms.begin + room->depth * ty_terms_in(block->kind), block->depth);
    pack(block->kind, (packed){room->rows, 4 * room->depth, true}, factor_from(block->a, 0, terms.begin),
         (ty_extent){block->extent.height, terms.end - terms.begin});
    for (int64_t column = 0; column < block->extent.width; column += CORNER_COLUMNS)
      multiply_panel_of(block, room, column, terms);
  }
}
