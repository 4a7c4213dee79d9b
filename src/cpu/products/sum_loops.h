/* The sums of products of halves, which are float32, and of bytes, which wrap: adding to them, and storing them. */
#pragma once

#include "cpu/products/underflow_loops.h"

/* A *corner* of c has as many sums as leave registers for the factors. */
enum { SUM_ROWS = 6, SUM_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };
enum { CORNER_COLUMNS = SUM_VECTORS * IN_VECTOR };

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

/* Pairs of bfloat16 may have to be widened: see underflow_loops.h. */
FORMULA words plus_terms(ty_word_kind kind, bool widens, words sums, words a, words b) {
  return widens ? plus_widened_pairs(sums, a, b) : plus_words(kind, sums, a, b);
}

/* One word of each row and of each column. */
FORMULA void add_word(ty_word_kind kind, bool widens, words sums[][SUM_VECTORS], packed a, const words *b, int rows,
                      int vectors) {
  UNROLLED for (int y = 0; y < rows; y++) {
    words of_a = repeated_word(a.data + y * a.pitch);
    UNROLLED for (int x = 0; x < vectors; x++) sums[y][x] = plus_terms(kind, widens, sums[y][x], of_a, b[x]);
  }
}

/* Bytes take more registers where they have no instruction. */
FORMULA int corner_rows(ty_word_kind kind) {
#ifndef DOT_OF_BYTES
  if (kind == TY_FOUR_BYTES) return 4;
#endif
  return (void)kind, SUM_ROWS;
}

FORMULA words joined_sums(ty_word_kind kind, words a, words b) {
  if (kind != TY_FOUR_BYTES) return (words)((floats)a + (floats)b);
  return (words)((shorts)a + (shorts)b);
}

/* ---- From sums to c ---- */

enum { IN_ROW_OF_SUMS = TY_PANEL_COLUMNS / IN_VECTOR, ROWS_AHEAD = 12 };

/* `addend` may be NULL. */
FORMULA void store_vector(ty_dtype dtype, char *c, const char *addend, words sums, const words scales[2],
                          int64_t count) {
  if (dtype == TY_UINT8) {
    words buffer;
#ifndef DOT_OF_BYTES
    sums += sums >> 16;
#endif
    sums *= scales[0];
    if (addend) sums += load_spread(1, padded(&buffer, addend, count, IN_VECTOR)) * scales[1];
    store_low_bytes(1, c, sums, count);
    return;
  }
  floats values = (floats)scales[0] * (floats)sums;
  if (addend) values = plus_products(values, (floats)scales[1], load_some_floats(dtype, addend, count));
#ifdef DOT_OF_BFLOATS
  enum { SUBNORMAL = 0x20 }; /* which the instruction that rounds would take as zero */
  if (dtype == TY_BFLOAT16 && !_mm512_fpclass_ps_mask(values, SUBNORMAL)) {
    _mm256_mask_storeu_epi16(c, count >= IN_VECTOR ? 0xffff : (1 << count) - 1, (__m256i)_mm512_cvtneps_pbh(values));
    return;
  }
#endif
  store_some_floats(dtype, c, values, count);
}

/* Later rows of c are fetched, as the hardware does not predict them. */
FORMULA void store_rows_of(ty_dtype dtype, const ty_narrow_block *block, ty_matrix_part part, bool adds,
                           const words *sums) {
  const words scales[2] = {repeated_word(&block->alpha), repeated_word(&block->beta)};
  int64_t size = size_of(dtype), width = part.extent.width, pitch = block->c.pitch, addend_pitch = block->addend.pitch;
  char *c = ty_grid_at(&block->c, part.row, part.column);
  const char *addend = adds ? ty_grid_at(&block->addend, part.row, part.column) : NULL;
  for (int64_t y = 0; y < part.extent.height; y++, sums += IN_ROW_OF_SUMS, c += pitch) {
    UNROLLED for (int64_t x = 0; x < TY_PANEL_COLUMNS; x += IN_VECTOR) {
      if (x >= width) break;
      if (x * size % CACHE_LINE == 0) __builtin_prefetch(c + ROWS_AHEAD * pitch + x * size, 1);
      store_vector(dtype, c + x * size, adds ? addend + y * addend_pitch + x * size : NULL, sums[x / IN_VECTOR], scales,
                   width - x);
    }
  }
}

/* The usual case gets a loop of its own, as it may take as long as a shallow product. */
FORMULA void store_as(ty_dtype dtype, const ty_narrow_block *block, ty_matrix_part part, const words *sums) {
  if (part.extent.width == CORNER_COLUMNS && !block->addend.data)
    store_rows_of(dtype, block, (ty_matrix_part){0, part.row, part.column, {CORNER_COLUMNS, part.extent.height}}, false,
                  sums);
  else
    store_rows_of(dtype, block, part, block->addend.data != NULL, sums);
}

static void store_rows(const ty_narrow_block *block, const ty_matrix_part *part, const words *sums) {
  switch (block->dtype) {
  case TY_FLOAT32: store_as(TY_FLOAT32, block, *part, sums); break;
  case TY_FLOAT16: store_as(TY_FLOAT16, block, *part, sums); break;
  case TY_BFLOAT16: store_as(TY_BFLOAT16, block, *part, sums); break;
  default: store_as(TY_UINT8, block, *part, sums);
  }
}

FORMULA void copy_elements(ty_grid to, ty_grid from, int size, int64_t count) {
  for (int64_t x = 0; x < count; x++) {
    char *target = to.data + x * to.step, *source = from.data + x * from.step;
    size == 4 ? memcpy(target, source, 4) : size == 2 ? memcpy(target, source, 2) : memcpy(target, source, 1);
  }
}

FORMULA bool has_contiguous_rows(const ty_narrow_block *block) {
  int size = size_of(block->dtype);
  return block->c.step == size && (!block->addend.data || block->addend.step == size);
}

/* The sums have TY_PANEL_COLUMNS to a row. A row of c that is not contiguous passes through a buffer. */
static void store_sums(const ty_narrow_block *block, const ty_matrix_part *part, const words *sums) {
  int size = size_of(block->dtype);
  if (has_contiguous_rows(block)) {
    store_rows(block, part, sums);
    return;
  }
  uint32_t buffer[TY_PANEL_COLUMNS];
  ty_narrow_block row = *block;
  row.c = (ty_grid){(char *)buffer, size};
  if (block->addend.data) row.addend = row.c;
  for (int64_t y = part->row; y < part->row + part->extent.height; y++, sums += IN_ROW_OF_SUMS) {
    if (row.addend.data)
      copy_elements(row.c, (ty_grid){ty_grid_at(&block->addend, y, part->column), block->addend.step}, size,
                    part->extent.width);
    store_rows(&row, &(ty_matrix_part){.extent = {part->extent.width, 1}}, sums);
    copy_elements((ty_grid){ty_grid_at(&block->c, y, part->column), block->c.step}, row.c, size, part->extent.width);
  }
}
