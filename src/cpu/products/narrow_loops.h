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

enum { IN_ROW_OF_SUMS = TY_PANEL_COLUMNS / IN_VECTOR, ROWS_AHEAD = 12 };

/* `addend` may be NULL. The instruction that rounds to bfloat16 flushes subnormals, as the one for products does. */
FORMULA void store_vector(ty_dtype dtype, char *c, const char *addend, words sums, const words scales[2],
                          int64_t count) {
  if (dtype == TY_UINT8) {
    edge buffer;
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
  if (dtype == TY_BFLOAT16 && !addend) {
    _mm256_mask_storeu_epi16(c, count >= IN_VECTOR ? 0xffff : (1 << count) - 1, (__m256i)_mm512_cvtneps_pbh(values));
    return;
  }
#endif
  store_some_floats(dtype, c, values, count);
}

FORMULA void store_as(ty_dtype dtype, const ty_narrow_block *block, ty_matrix_part part, const words *sums) {
  const words scales[2] = {repeated_word(&block->alpha), repeated_word(&block->beta)};
  ty_grid c = block->c, addend = block->addend;
  int64_t size = size_of(dtype), width = part.extent.width, x;
  c.data = ty_grid_at(&c, part.row, part.column);
  if (addend.data) addend.data = ty_grid_at(&addend, part.row, part.column);
  for (int64_t y = 0; y < part.extent.height; y++, sums += IN_ROW_OF_SUMS, c.data += c.pitch) {
#define STORE(count)                                                                                                   \
  store_vector(dtype, c.data + x * size, addend.data ? addend.data + y * addend.pitch + x * size : NULL,               \
               sums[x / IN_VECTOR], scales, count)
    for (x = 0; x < width * size; x += CACHE_LINE) __builtin_prefetch(c.data + ROWS_AHEAD * c.pitch + x, 1);
    for (x = 0; x + IN_VECTOR <= width; x += IN_VECTOR) STORE(IN_VECTOR);
    if (x < width) STORE(width - x);
#undef STORE
  }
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

/* The sums have TY_PANEL_COLUMNS to a row. A row of c that is not contiguous passes through a buffer. */
static void store_sums(const ty_narrow_block *block, const ty_matrix_part *part, const words *sums) {
  int size = size_of(block->dtype);
  if (block->c.step == size && (!block->addend.data || block->addend.step == size)) {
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

/* ---- Panels ---- */

/* As many sums as leave registers for the factors. */
enum { SUM_ROWS = 6, SUM_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };
enum { CORNER_COLUMNS = SUM_VECTORS * IN_VECTOR };

/* Some rows of memory that will soon be read. Prefetches that come in a burst are dropped. So a corner takes its words
 * in runs, and during each it fetches one row, moving by `step` bytes with each word. */
typedef struct {
  const char *data;
  int64_t pitch, run, step;
} upcoming;

/* Some rows of a times a panel. Their sums stay in registers. */
typedef struct {
  packed a;
  const words *b;
  words *sums;
  ty_extent extent;
  int64_t depth; /* in words */
  bool adds;
  upcoming next;
} corner;

FORMULA void multiply_corner_of(ty_word_kind kind, const corner *p, int rows, int vectors) {
  words sums[SUM_ROWS][SUM_VECTORS] = {0};
  const char *a = p->a.data, *row = p->next.data;
  const words *b = p->b;
  int64_t run = p->next.run, step = p->next.step;
  for (int64_t left = p->depth; left > 0; left -= run, row += p->next.pitch) {
    const char *fetched = row;
    for (const char *end = a + 4 * ty_min(run, left); a < end; a += 4, b += SUM_VECTORS, fetched += step) {
      __builtin_prefetch(fetched, 0, 2);
      UNROLLED for (int y = 0; y < rows; y++) {
        words of_a = repeated_word(a + y * p->a.pitch);
        UNROLLED for (int x = 0; x < vectors; x++) sums[y][x] = plus_words(kind, sums[y][x], of_a, b[x]);
      }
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

FORMULA void multiply_rows_of(ty_word_kind kind, const corner *p, int vectors) {
  if (p->extent.height == corner_rows(kind)) {
    multiply_corner_of(kind, p, corner_rows(kind), vectors);
    return;
  }
  corner few = *p;
  for (; few.extent.height > 1; few.extent.height -= 2, few.a.data += 2 * few.a.pitch, few.sums += 2 * IN_ROW_OF_SUMS)
    multiply_corner_of(kind, &few, 2, vectors);
  if (few.extent.height > 0) multiply_corner_of(kind, &few, 1, vectors);
}

FORMULA void multiply_columns_of(ty_word_kind kind, const corner *p) {
  UNROLLED for (int vectors = 1; vectors <= SUM_VECTORS; vectors++) {
    if (ty_ceil_div(p->extent.width, IN_VECTOR) == vectors) multiply_rows_of(kind, p, vectors);
  }
}

__attribute__((noinline)) static void multiply_words(ty_word_kind kind, const corner *p) {
  if (kind == TY_ONE_FLOAT) multiply_columns_of(TY_ONE_FLOAT, p);
  if (kind == TY_TWO_BFLOATS && MULTIPLIES_BFLOATS) multiply_columns_of(TY_TWO_BFLOATS, p);
  if (kind == TY_FOUR_BYTES) multiply_columns_of(TY_FOUR_BYTES, p);
}

/* Has each of `corners` of `depth` words fetch a share of a piece of a factor, and gives the rows of one share. */
FORMULA int64_t plan_fetches(upcoming *next, ty_factor piece, ty_extent extent, int64_t corners, int64_t depth) {
  int64_t share = ty_ceil_div(piece.is_dense ? extent.width : extent.height, corners), run = ty_ceil_div(depth, share);
  int64_t bytes = (piece.is_dense ? extent.height : extent.width) * size_of(piece.dtype);
  *next = (upcoming){piece.data, piece.pitch, run, ty_min(ty_ceil_div(bytes, run), CACHE_LINE)};
  return share;
}

/* Rows that meet only a panel or two are not worth a copy, if they are words already. */
FORMULA bool reads_rows_in_place(const ty_narrow_block *block) {
  int terms = ty_terms_in(block->kind);
  return block->a.is_dense && size_of(block->a.dtype) * terms == 4 && block->depth % terms == 0 &&
         block->extent.width <= 2 * TY_PANEL_COLUMNS;
}

/* While the rows of a pass over one panel, what is read next is fetched: the next rows, or else the next panel. */
static void multiply_panel_of(const ty_narrow_block *block, const ty_narrow_room *room, packed a, int64_t column,
                              ty_span terms) {
  enum { SHALLOW = 64 };
  _Alignas(64) words few_sums[SUM_ROWS * IN_ROW_OF_SUMS];
  ty_word_kind kind = block->kind;
  int64_t height = block->extent.height, left = block->extent.width - column, depth = terms.end - terms.begin;
  int64_t rows = corner_rows(kind), corners = ty_ceil_div(height, rows),
          words_deep = ty_ceil_div(depth, ty_terms_in(kind));
  corner p = {a,
              (const words *)room->panel,
              few_sums,
              {ty_min(CORNER_COLUMNS, left)},
              words_deep,
              terms.begin > 0,
              {room->panel, .run = words_deep}};
  pack(kind, (packed){room->panel, SUM_VECTORS * VECTOR_BYTES}, factor_from(block->b, column, terms.begin),
       (ty_extent){p.extent.width, depth});

  int64_t share = 0;
  if (column == 0 && a.data != room->rows && words_deep >= SHALLOW)
    share = plan_fetches(&p.next, factor_from(block->a, rows, terms.begin), (ty_extent){rows, depth}, 1, words_deep);
  else if (left > CORNER_COLUMNS && words_deep >= SHALLOW)
    share = plan_fetches(&p.next, factor_from(block->b, column + CORNER_COLUMNS, terms.begin),
                         (ty_extent){CORNER_COLUMNS, depth}, corners, words_deep);
  else if (terms.end < block->depth)
    share = plan_fetches(&p.next, factor_from(block->b, 0, terms.end), (ty_extent){CORNER_COLUMNS, depth}, corners,
                         words_deep);

  int64_t first_sum = column / TY_PANEL_COLUMNS * height * TY_PANEL_COLUMNS + column % TY_PANEL_COLUMNS;
  for (ty_matrix_part part = {0, 0, column, p.extent}; part.row < height; part.row += rows) {
    if (room->sums) p.sums = (words *)(room->sums + 4 * (first_sum + part.row * TY_PANEL_COLUMNS));
    p.extent.height = part.extent.height = ty_min(rows, height - part.row);
    multiply_words(kind, &p);
    if (terms.end == block->depth) store_sums(block, &part, p.sums);
    p.a.data += rows * p.a.pitch, p.next.data += share * p.next.pitch;
  }
}

static void multiply_panels(const ty_narrow_block *block, const ty_narrow_room *room) {
  for (ty_span terms = {0}; terms.end < block->depth; terms.begin = terms.end) {
    terms.end = ty_min(terms.begin + room->depth * ty_terms_in(block->kind), block->depth);
    ty_factor rows = factor_from(block->a, 0, terms.begin);
    packed a = {room->rows, 4 * room->depth, true};
    if (reads_rows_in_place(block))
      a = (packed){(char *)rows.data, rows.pitch, true};
    else
      pack(block->kind, a, rows, (ty_extent){block->extent.height, terms.end - terms.begin});
    for (int64_t column = 0; column < block->extent.width; column += CORNER_COLUMNS)
      multiply_panel_of(block, room, a, column, terms);
  }
}
