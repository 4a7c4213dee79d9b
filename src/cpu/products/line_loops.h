/* A few rows times a matrix of halves or bytes. Memory is the limit, so b is read once, where it lies. */
#pragma once

#include "cpu/products/sum_loops.h"

enum { STREAMS = 4, LINE_ROWS = VECTOR_BYTES == 64 ? 4 : 2, BYTES_AHEAD = 8 << 10 };

/* ---- Dense rows times dense columns ---- */

typedef uint32_t of_streams __attribute__((vector_size(4 * STREAMS), aligned(4), may_alias));

FORMULA of_streams joined_totals(ty_word_kind kind, of_streams a, of_streams b) {
  typedef float as_floats __attribute__((vector_size(sizeof a)));
  typedef uint16_t as_shorts __attribute__((vector_size(sizeof a)));
  if (kind != TY_FOUR_BYTES) return (of_streams)((as_floats)a + (as_floats)b);
  return (of_streams)((as_shorts)a + (as_shorts)b);
}

/* Adds up the lanes of each vector. */
FORMULA of_streams totals_of(ty_word_kind kind, const words vectors[STREAMS]) {
  _Static_assert(+STREAMS == +IN_LANE, "the vectors are transposed within each 16 bytes");
  line turned[SIDE] = {0};
  UNROLLED for (int x = 0; x < STREAMS; x++) turned[x] = (line)vectors[x];
  transpose_units(turned, IN_LANE, 1);
  union {
    words whole;
    of_streams parts[IN_VECTOR / STREAMS];
  } sums = {joined_sums(kind, joined_sums(kind, (words)turned[0], (words)turned[1]),
                        joined_sums(kind, (words)turned[2], (words)turned[3]))};
  of_streams totals = sums.parts[0];
  UNROLLED for (int i = 1; i < IN_VECTOR / STREAMS; i++) totals = joined_totals(kind, totals, sums.parts[i]);
  return totals;
}

/* What is known when a loop is compiled. */
typedef struct {
  ty_word_kind kind;
  ty_dtype of_a, of_b;
  bool widens;
} line_types;

typedef struct {
  ty_factor a;
  const char *columns[STREAMS];
  int64_t depth;
  const char *fetched; /* for each cache line of a column, STREAMS are fetched, `apart`, and this moves by `pace` */
  int64_t apart, pace;
  uint32_t *totals; /* with TY_PANEL_COLUMNS to a row */
  bool adds;
} line_group;

FORMULA void add_terms(line_types t, const line_group *g, int rows, words sums[][STREAMS], int64_t first,
                       int64_t left) {
  words a[LINE_ROWS];
  UNROLLED for (int y = 0; y < rows; y++) {
    a[y] = load_along(t.kind, t.of_a, g->a.data + y * g->a.pitch + first * size_of(t.of_a), left);
  }
  UNROLLED for (int x = 0; x < STREAMS; x++) {
    words b = load_along(t.kind, t.of_b, g->columns[x] + first * size_of(t.of_b), left);
    UNROLLED for (int y = 0; y < rows; y++) sums[y][x] = plus_terms(t.kind, t.widens, sums[y][x], a[y], b);
  }
}

FORMULA void multiply_group(line_types t, line_group *g, int rows) {
  words sums[LINE_ROWS][STREAMS] = {0};
  int64_t in_line = CACHE_LINE / size_of(t.of_b), step = IN_VECTOR * ty_terms_in(t.kind), i = 0;
  for (; i + in_line <= g->depth; i += in_line) {
    UNROLLED for (int x = 0; x < STREAMS; x++) __builtin_prefetch(g->fetched + x * g->apart);
    g->fetched += g->pace;
    UNROLLED for (int64_t part = 0; part < in_line; part += step) add_terms(t, g, rows, sums, i + part, step);
  }
  for (; i < g->depth; i += step) add_terms(t, g, rows, sums, i, g->depth - i);
  UNROLLED for (int y = 0; y < rows; y++, g->totals += TY_PANEL_COLUMNS, g->a.data += g->a.pitch) {
    of_streams totals = totals_of(t.kind, sums[y]), *kept = (of_streams *)g->totals;
    *kept = g->adds ? joined_totals(t.kind, *kept, totals) : totals;
  }
}

FORMULA void multiply_groups(line_types t, line_group *g, int64_t rows) {
  for (; rows >= LINE_ROWS; rows -= LINE_ROWS) multiply_group(t, g, LINE_ROWS);
  for (; rows >= 2; rows -= 2) multiply_group(t, g, 2);
  if (rows > 0) multiply_group(t, g, 1);
}

FORMULA bool is_unsafe(const line_group *g, int exponent) {
  UNROLLED for (int x = 0; x < STREAMS; x++) {
    if (reaches_exponent(least_in(g->columns[x], 0, (ty_extent){1, g->depth}), exponent)) return true;
  }
  return false;
}

/* A few rows are widened more quickly than the columns could be looked over.
 *
 * Later columns are fetched at an even pace, and in the order of memory if they have no gaps, as one stream is a fifth
 * quicker than four. Columns past the last repeat it. */
FORMULA void multiply_lines_as(line_types t, const ty_narrow_block *block, uint32_t *totals, bool adds) {
  enum { LONG_LINE = 32 << 10 };
  int64_t bytes = block->depth * size_of(t.of_b), pitch = block->b.pitch, width = block->extent.width;
  int64_t ahead =
      bytes > LONG_LINE ? BYTES_AHEAD / STREAMS : ty_ceil_div(BYTES_AHEAD, STREAMS * bytes) * STREAMS * pitch;
  int64_t passes = block->extent.height / LINE_ROWS + __builtin_popcountll(block->extent.height % LINE_ROWS);
  int64_t pace = ty_ceil_div(CACHE_LINE, passes);
  bool is_one_stream = pitch == bytes && bytes <= LONG_LINE;
  bool is_checked = takes_pairs(t.kind) && block->extent.height > LINE_ROWS;
  int unsafe =
      is_checked
          ? unsafe_exponent(least_in(block->a.data, block->a.pitch, (ty_extent){block->extent.height, block->depth}))
          : 0;
  for (int64_t first = 0; first < width; first += STREAMS) {
    line_group g = {.a = block->a,
                    .depth = block->depth,
                    .fetched = block->b.data + first * pitch + ahead,
                    .apart = is_one_stream ? pace : pitch,
                    .pace = is_one_stream ? STREAMS * pace : pace,
                    .totals = totals + first,
                    .adds = adds};
    UNROLLED for (int x = 0; x < STREAMS; x++) g.columns[x] = block->b.data + ty_min(first + x, width - 1) * pitch;
    if (takes_pairs(t.kind) && (!is_checked || is_unsafe(&g, unsafe)))
      multiply_groups((line_types){t.kind, t.of_a, t.of_b, true}, &g, block->extent.height);
    else
      multiply_groups(t, &g, block->extent.height);
  }
}

static void find_totals(const ty_narrow_block *block, uint32_t *totals, bool adds) {
#define CASE(wanted_kind, of_a, of_b)                                                                                  \
  if (block->kind == wanted_kind && block->a.dtype == of_a && block->b.dtype == of_b)                                  \
    multiply_lines_as((line_types){wanted_kind, of_a, of_b}, block, totals, adds);
  CASE(TY_ONE_FLOAT, TY_FLOAT32, TY_FLOAT16)
  CASE(TY_ONE_FLOAT, TY_FLOAT32, TY_BFLOAT16)
  CASE(TY_ONE_FLOAT, TY_FLOAT16, TY_FLOAT16)
  CASE(TY_FOUR_BYTES, TY_UINT8, TY_UINT8)
  CASE(TY_ONE_FLOAT, TY_FLOAT16, TY_FLOAT32)
  CASE(TY_ONE_FLOAT, TY_BFLOAT16, TY_FLOAT32)
  CASE((MULTIPLIES_BFLOATS ? TY_TWO_BFLOATS : TY_ONE_FLOAT), TY_BFLOAT16, TY_BFLOAT16)
#undef CASE
}

/* Several rows take the terms in runs, so that their part of a stays in the nearest cache. */
static void multiply_lines(const ty_narrow_block *block) {
  enum { BYTES_OF_A = 24 << 10, SHORTEST_RUN = 512 };
  _Alignas(64) uint32_t totals[TY_FEW_ROWS][TY_PANEL_COLUMNS];
  int64_t height = block->extent.height, longest = ty_max(BYTES_OF_A / height / size_of(block->a.dtype), SHORTEST_RUN);
  int64_t length = height <= LINE_ROWS ? block->depth : ty_even_piece(block->depth, longest, CACHE_LINE);
  for (int64_t column = 0; column < block->extent.width; column += TY_PANEL_COLUMNS) {
    ty_matrix_part part = {0, 0, column, {ty_min(TY_PANEL_COLUMNS, block->extent.width - column), height}};
    for (int64_t first = 0; first < block->depth; first += length) {
      ty_narrow_block run = {block->kind, .a = factor_from(block->a, 0, first),
                             .b = factor_from(block->b, column, first), .extent = part.extent,
                             .depth = ty_min(length, block->depth - first)};
      find_totals(&run, *totals, first > 0);
    }
    store_sums(block, &part, (const words *)totals);
  }
}

/* ---- A b whose rows are contiguous, a few of which are added to the sums at a time ---- */

enum { MOST_SUMS = 8 << 10, WORDS_OF_A = 64 };

/* The sums lie by panels, as store_sums takes them. */
typedef struct {
  ty_factor b;
  ty_extent extent;
  int64_t ahead;
  words *sums;
  int unsafe; /* see unsafe_exponent */
} weighing;

FORMULA void add_weighed(ty_word_kind kind, bool widens, words *sums, const uint32_t *a, const words *b, int64_t rows) {
  for (int64_t y = 0; y < rows; y++, sums += IN_ROW_OF_SUMS, a += WORDS_OF_A) {
    words sum = *sums;
    UNROLLED for (int i = 0; i < STREAMS; i++) sum = plus_terms(kind, widens, sum, repeated_word(a + i), b[i]);
    *sums = sum;
  }
}

FORMULA void weigh_vector(line_types t, const weighing *w, const uint32_t *a, int64_t x, ty_extent left) {
  int terms = ty_terms_in(t.kind);
  const char *from = w->b.data + x * size_of(t.of_b);
  words b[STREAMS] = {0};
  UNROLLED for (int i = 0; i < STREAMS; i++, left.height -= terms) {
    if (left.height > 0) b[i] = load_across(t.kind, t.of_b, from + i * terms * w->b.pitch, w->b.pitch, left);
  }
  words *sums = w->sums + (size_t)x / TY_PANEL_COLUMNS * w->extent.height * IN_ROW_OF_SUMS +
                (size_t)x % TY_PANEL_COLUMNS / IN_VECTOR;
  shorts least = ~(shorts){0};
  UNROLLED for (int i = 0; i < STREAMS; i++) least = least_so_far(least, b[i]);
  if (takes_pairs(t.kind) && reaches_exponent(least, w->unsafe))
    add_weighed(t.kind, true, sums, a, b, w->extent.height);
  else
    add_weighed(t.kind, false, sums, a, b, w->extent.height);
}

FORMULA void weigh_rows_as(line_types t, weighing w, const uint32_t *a, int64_t depth) {
  int at_once = STREAMS * ty_terms_in(t.kind), size = size_of(t.of_b), in_line = CACHE_LINE / size;
  for (; depth > 0; depth -= at_once, a += STREAMS, w.b.data += at_once * w.b.pitch) {
    int64_t x = 0;
    for (; depth >= at_once && x + in_line <= w.extent.width; x += in_line) {
      UNROLLED for (int i = 0; i < at_once; i++)
          __builtin_prefetch(w.b.data + i * w.b.pitch + x * size + w.ahead, 0, 2);
      for (int part = 0; part < in_line; part += IN_VECTOR)
        weigh_vector(t, &w, a, x + part, (ty_extent){IN_VECTOR, at_once});
    }
    for (; x < w.extent.width; x += IN_VECTOR) weigh_vector(t, &w, a, x, (ty_extent){w.extent.width - x, depth});
  }
}

static void weigh_strip(const ty_narrow_block *block, int64_t column, int64_t width) {
  _Alignas(64) uint32_t sums[MOST_SUMS], a[TY_FEW_ROWS][WORDS_OF_A];
  ty_word_kind kind = block->kind;
  int64_t height = block->extent.height, terms = ty_terms_in(kind), bytes = width * size_of(block->b.dtype);
  weighing w = {.extent = {width, height}, .sums = (words *)sums};
  w.ahead = ty_ceil_div(BYTES_AHEAD, STREAMS * terms * bytes) * STREAMS * terms * block->b.pitch;
  memset(sums, 0, (size_t)height * ty_round_up((size_t)width, TY_PANEL_COLUMNS) * sizeof *sums);
  for (int64_t first = 0; first < block->depth; first += WORDS_OF_A * terms) {
    int64_t depth = ty_min(WORDS_OF_A * terms, block->depth - first);
    pack(kind, (packed){(char *)a, sizeof *a, true}, factor_from(block->a, 0, first), (ty_extent){height, depth});
    w.b = factor_from(block->b, column, first);
    if (takes_pairs(kind)) w.unsafe = unsafe_exponent(least_in((const char *)a, sizeof *a, (ty_extent){height, depth}));
    if (kind == TY_FOUR_BYTES)
      weigh_rows_as((line_types){TY_FOUR_BYTES, .of_b = TY_UINT8}, w, *a, depth);
    else if (takes_pairs(kind))
      weigh_rows_as((line_types){TY_TWO_BFLOATS, .of_b = TY_BFLOAT16}, w, *a, depth);
    else if (w.b.dtype == TY_BFLOAT16)
      weigh_rows_as((line_types){TY_ONE_FLOAT, .of_b = TY_BFLOAT16}, w, *a, depth);
    else
      weigh_rows_as((line_types){TY_ONE_FLOAT, .of_b = TY_FLOAT16}, w, *a, depth);
  }
  for (int64_t x = 0; x < width; x += TY_PANEL_COLUMNS)
    store_sums(block, &(ty_matrix_part){0, 0, column + x, {ty_min(TY_PANEL_COLUMNS, width - x), height}},
               (const words *)(sums + x * height));
}

static void weigh_rows(const ty_narrow_block *block) {
  int64_t widest = MOST_SUMS / block->extent.height / TY_PANEL_COLUMNS * TY_PANEL_COLUMNS;
  for (int64_t column = 0; column < block->extent.width; column += widest)
    weigh_strip(block, column, ty_min(widest, block->extent.width - column));
}
