/* Many rows times a matrix of halves or bytes, which is copied a panel at a time. */
#pragma once

#include "cpu/products/shallow_loops.h"

/* Some rows of memory that will soon be read. Prefetches that come in a burst are dropped. So a corner takes its words
 * in runs, and during each it fetches one row, moving by `step` bytes with each word. */
typedef struct {
  const char *data;
  int64_t pitch, run, step;
  int64_t rows; /* for each corner */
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

FORMULA void multiply_corner_of(ty_word_kind kind, bool widens, const corner *p, int rows, int vectors) {
  words sums[SUM_ROWS][SUM_VECTORS] = {0};
  const char *a = p->a.data, *row = p->next.data;
  const words *b = p->b;
  int64_t run = p->next.run, step = p->next.step;
  for (int64_t left = p->depth; left > 0; left -= run, row += p->next.pitch) {
    const char *fetched = row;
    for (const char *end = a + 4 * ty_min(run, left); a < end; a += 4, b += SUM_VECTORS, fetched += step) {
      __builtin_prefetch(fetched, 0, 2);
      add_word(kind, widens, sums, (packed){(char *)a, p->a.pitch}, b, rows, vectors);
    }
  }
  words *kept = p->sums;
  bool adds = p->adds;
  UNROLLED for (int y = 0; y < rows; y++, kept += IN_ROW_OF_SUMS) {
    UNROLLED for (int x = 0; x < vectors; x++) kept[x] = adds ? joined_sums(kind, kept[x], sums[y][x]) : sums[y][x];
  }
}

FORMULA void multiply_rows_of(ty_word_kind kind, const corner *p, int vectors) {
  if (p->extent.height == corner_rows(kind)) {
    multiply_corner_of(kind, false, p, corner_rows(kind), vectors);
    return;
  }
  corner few = *p;
  for (; few.extent.height > 1; few.extent.height -= 2, few.a.data += 2 * few.a.pitch, few.sums += 2 * IN_ROW_OF_SUMS)
    multiply_corner_of(kind, false, &few, 2, vectors);
  if (few.extent.height > 0) multiply_corner_of(kind, false, &few, 1, vectors);
}

FORMULA void multiply_columns_of(ty_word_kind kind, const corner *p) {
  UNROLLED for (int vectors = 1; vectors <= SUM_VECTORS; vectors++) {
    if (ty_ceil_div(p->extent.width, IN_VECTOR) == vectors) multiply_rows_of(kind, p, vectors);
  }
}

__attribute__((noinline)) static void multiply_words(ty_word_kind kind, const corner *p) {
  if (kind == TY_ONE_FLOAT) multiply_columns_of(TY_ONE_FLOAT, p);
  if (takes_pairs(kind)) multiply_columns_of(TY_TWO_BFLOATS, p);
  if (kind == TY_FOUR_BYTES) multiply_columns_of(TY_FOUR_BYTES, p);
}

__attribute__((noinline)) static void multiply_widened(corner p) {
  for (words *end = p.sums + p.extent.height * IN_ROW_OF_SUMS; p.sums < end; p.sums += IN_ROW_OF_SUMS) {
    UNROLLED for (int vectors = 1; vectors <= SUM_VECTORS; vectors++) {
      if (ty_ceil_div(p.extent.width, IN_VECTOR) == vectors) multiply_corner_of(TY_TWO_BFLOATS, true, &p, 1, vectors);
    }
    p.a.data += p.a.pitch;
  }
}

/* Rows that meet only a panel or two are not worth a copy, if they are words already. */
FORMULA bool reads_rows_in_place(const ty_narrow_block *block) {
  int terms = ty_terms_in(block->kind);
  return block->a.is_dense && size_of(block->a.dtype) * terms == 4 && block->depth % terms == 0 &&
         block->extent.width <= 2 * TY_PANEL_COLUMNS;
}

static upcoming shared_out(ty_factor piece, ty_extent extent, int64_t corners, int64_t depth) {
  int64_t rows = ty_ceil_div(piece.is_dense ? extent.width : extent.height, corners), run = ty_ceil_div(depth, rows);
  int64_t bytes = (piece.is_dense ? extent.height : extent.width) * size_of(piece.dtype);
  return (upcoming){piece.data, piece.pitch, run, ty_min(ty_ceil_div(bytes, run), CACHE_LINE), rows};
}

/* What is read after that panel's corner of `depth` words: the next rows of a, or else the next panel. */
static upcoming what_follows(const ty_narrow_block *block, int64_t column, ty_span terms, int64_t depth) {
  enum { SHALLOW = 64 };
  int64_t rows = corner_rows(block->kind), length = terms.end - terms.begin;
  bool is_last = column + CORNER_COLUMNS >= block->extent.width;
  if (depth >= SHALLOW && column == 0 && reads_rows_in_place(block))
    return shared_out(factor_from(block->a, rows, terms.begin), (ty_extent){rows, length}, 1, depth);
  if (depth < SHALLOW || (is_last && terms.end == block->depth)) return (upcoming){block->b.data, .run = depth};
  ty_factor next = factor_from(block->b, is_last ? 0 : column + CORNER_COLUMNS, is_last ? terms.end : terms.begin);
  return shared_out(next, (ty_extent){CORNER_COLUMNS, length}, ty_ceil_div(block->extent.height, rows), depth);
}

static void multiply_panel_of(const ty_narrow_block *block, const ty_narrow_room *room, packed a, int unsafe,
                              int64_t column, ty_span terms) {
  _Alignas(64) words few_sums[SUM_ROWS * IN_ROW_OF_SUMS];
  ty_word_kind kind = block->kind;
  ty_extent of_b = {ty_min(CORNER_COLUMNS, block->extent.width - column), terms.end - terms.begin};
  pack(kind, (packed){room->panel, SUM_VECTORS * VECTOR_BYTES}, factor_from(block->b, column, terms.begin), of_b);

  int64_t height = block->extent.height, rows = corner_rows(kind), depth = ty_ceil_div(of_b.height, ty_terms_in(kind));
  corner p = {a, (const words *)room->panel, few_sums, {of_b.width}, depth, terms.begin > 0};
  bool widens =
      takes_pairs(kind) &&
      reaches_exponent(least_in(room->panel, SUM_VECTORS * VECTOR_BYTES, (ty_extent){depth, 2 * of_b.width}), unsafe);
  p.next = what_follows(block, column, terms, depth);
  int64_t first_sum = column / TY_PANEL_COLUMNS * height * TY_PANEL_COLUMNS + column % TY_PANEL_COLUMNS;
  ty_matrix_part part = {0, 0, column, p.extent};
  if (!room->sums && !widens) part.row = multiply_shallow(&(shallow_product){block, a, p.b, column, of_b.width, depth});
  p.a.data += part.row * p.a.pitch;
  for (; part.row < height; part.row += rows) {
    if (room->sums) p.sums = (words *)(room->sums + 4 * (first_sum + part.row * TY_PANEL_COLUMNS));
    p.extent.height = part.extent.height = ty_min(rows, height - part.row);
    widens ? multiply_widened(p) : multiply_words(kind, &p);
    if (terms.end == block->depth) store_sums(block, &part, p.sums);
    p.a.data += rows * p.a.pitch, p.next.data += p.next.rows * p.next.pitch;
  }
}

static void multiply_panels(const ty_narrow_block *block, const ty_narrow_room *room) {
  for (ty_span terms = {0}; terms.end < block->depth; terms.begin = terms.end) {
    terms.end = ty_min(terms.begin + room->depth * ty_terms_in(block->kind), block->depth);
    ty_factor rows = factor_from(block->a, 0, terms.begin);
    packed a = {room->rows, 4 * room->depth, true};
    ty_extent of_a = {block->extent.height, terms.end - terms.begin};
    if (reads_rows_in_place(block)) {
      a = (packed){(char *)rows.data, rows.pitch, true};
    } else {
      pack(block->kind, a, rows, of_a);
      of_a.height = (int64_t)ty_round_up((size_t)of_a.height, 2 * IN_VECTOR); /* the zeros may join the rows up */
    }
    int unsafe = takes_pairs(block->kind) ? unsafe_exponent(least_in(a.data, a.pitch, of_a)) : 0;
    for (int64_t column = 0; column < block->extent.width; column += CORNER_COLUMNS)
      multiply_panel_of(block, room, a, unsafe, column, terms);
  }
}
