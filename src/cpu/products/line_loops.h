/* A few dense rows times dense columns, of halves or bytes. Memory is the limit, so b is read once, where it lies. */
#pragma once

#include "cpu/products/narrow_loops.h"

enum { STREAMS = 4, LINE_ROWS = VECTOR_BYTES == 64 ? 4 : 2, MOST_LINE_ROWS = 16, BYTES_AHEAD = 8 << 10 };

typedef uint32_t of_streams __attribute__((vector_size(4 * STREAMS)));

/* Adds up the lanes of each vector. */
FORMULA of_streams totals_of(ty_word_kind kind, const words vectors[STREAMS]) {
  _Static_assert(+STREAMS == +IN_LANE, "the vectors are transposed within each 16 bytes");
  line turned[SIDE] = {0};
  memcpy(turned, vectors, STREAMS * sizeof *vectors);
  transpose_units(turned, IN_LANE, 1);
  union {
    words whole;
    of_streams parts[IN_VECTOR / STREAMS];
  } sums = {joined_sums(kind, joined_sums(kind, (words)turned[0], (words)turned[1]),
                        joined_sums(kind, (words)turned[2], (words)turned[3]))};
  typedef float four_floats __attribute__((vector_size(sizeof(of_streams))));
  typedef uint16_t eight_shorts __attribute__((vector_size(sizeof(of_streams))));
  of_streams totals = sums.parts[0];
  UNROLLED for (int i = 1; i < IN_VECTOR / STREAMS; i++) {
    totals = kind == TY_FOUR_BYTES ? (of_streams)((eight_shorts)totals + (eight_shorts)sums.parts[i])
                                   : (of_streams)((four_floats)totals + (four_floats)sums.parts[i]);
  }
  return totals;
}

/* What is known when a loop is compiled. */
typedef struct {
  ty_word_kind kind;
  ty_dtype of_a, of_b;
} line_types;

typedef struct {
  ty_factor a;
  const char *columns[STREAMS];
  int64_t depth, ahead;
  uint32_t *totals; /* with TY_PANEL_COLUMNS to a row */
} line_group;

FORMULA void add_terms(line_types t, const line_group *g, int rows, words sums[][STREAMS], int64_t first, int64_t left) {
  words a[LINE_ROWS];
  UNROLLED for (int y = 0; y < rows; y++) a[y] =
      load_along(t.kind, t.of_a, g->a.data + y * g->a.pitch + first * size_of(t.of_a), left);
  UNROLLED for (int x = 0; x < STREAMS; x++) {
    words b = load_along(t.kind, t.of_b, g->columns[x] + first * size_of(t.of_b), left);
    UNROLLED for (int y = 0; y < rows; y++) sums[y][x] = plus_words(t.kind, sums[y][x], a[y], b);
  }
}

FORMULA void multiply_group(line_types t, line_group *g, int rows) {
  words sums[LINE_ROWS][STREAMS] = {0};
  int64_t size = size_of(t.of_b), step = IN_VECTOR * ty_terms_in(t.kind), i = 0;
  for (; i + CACHE_LINE / size <= g->depth; i += CACHE_LINE / size) {
    UNROLLED for (int x = 0; x < STREAMS; x++) __builtin_prefetch(g->columns[x] + i * size + g->ahead, 0, 2);
    UNROLLED for (int part = 0; part < CACHE_LINE / size; part += step) add_terms(t, g, rows, sums, i + part, step);
  }
  for (; i < g->depth; i += step) add_terms(t, g, rows, sums, i, g->depth - i);
  UNROLLED for (int y = 0; y < rows; y++, g->totals += TY_PANEL_COLUMNS, g->a.data += g->a.pitch) {
    of_streams totals = totals_of(t.kind, sums[y]);
    memcpy(g->totals, &totals, sizeof totals);
  }
}

/* Prefetches go to the same place in later columns, or further along in long ones. Columns past the last repeat it. */
FORMULA void multiply_lines_as(line_types t, const ty_narrow_block *block, const ty_matrix_part *part, uint32_t *totals) {
  int64_t bytes = block->depth * size_of(t.of_b), pitch = block->b.pitch, width = part->extent.width;
  int64_t ahead = bytes > 2 * BYTES_AHEAD ? BYTES_AHEAD / STREAMS
                                          : ty_ceil_div(BYTES_AHEAD, STREAMS * bytes) * STREAMS * pitch;
  for (int64_t first = 0; first < width; first += STREAMS) {
    line_group g = {factor_from(block->a, part->row, 0), {0}, block->depth, ahead, totals + first};
    UNROLLED for (int x = 0; x < STREAMS; x++) g.columns[x] =
        block->b.data + (part->column + ty_min(first + x, width - 1)) * pitch;
    int64_t rows = part->extent.height;
    for (; rows >= LINE_ROWS; rows -= LINE_ROWS) multiply_group(t, &g, LINE_ROWS);
    for (; rows > 0; rows--) multiply_group(t, &g, 1);
  }
}

static void find_totals(const ty_narrow_block *block, const ty_matrix_part *part, uint32_t *totals) {
#define CASE(wanted_kind, of_a, of_b)                                                                                  \
  if (block->kind == wanted_kind && block->a.dtype == of_a && block->b.dtype == of_b)                                  \
    multiply_lines_as((line_types){wanted_kind, of_a, of_b}, block, part, totals);
  CASE(TY_ONE_FLOAT, TY_FLOAT32, TY_FLOAT16) CASE(TY_ONE_FLOAT, TY_FLOAT32, TY_BFLOAT16)
  CASE(TY_ONE_FLOAT, TY_FLOAT16, TY_FLOAT16) CASE(TY_FOUR_BYTES, TY_UINT8, TY_UINT8)
  CASE((MULTIPLIES_BFLOATS ? TY_TWO_BFLOATS : TY_ONE_FLOAT), TY_BFLOAT16, TY_BFLOAT16)
#undef CASE
}

static void multiply_lines(const ty_narrow_block *block) {
  _Alignas(64) uint32_t totals[MOST_LINE_ROWS][TY_PANEL_COLUMNS];
  ty_extent whole = block->extent;
  for (int64_t row = 0; row < whole.height; row += MOST_LINE_ROWS) {
    for (int64_t column = 0; column < whole.width; column += TY_PANEL_COLUMNS) {
      ty_extent extent = {ty_min(TY_PANEL_COLUMNS, whole.width - column), ty_min(MOST_LINE_ROWS, whole.height - row)};
      ty_matrix_part part = {0, row, column, extent};
      find_totals(block, &part, *totals);
      store_sums(block, &part, (const words *)totals);
    }
  }
}
