/* Rows that are rounded to bytes, times a quantised matrix. A lane belongs to one row of the weights, so one body
 * serves every format and width of vector. A result's terms are added in one order, whatever is computed beside it. */
#pragma once

#include "cpu/products/vectors.h"
#include "plans/quantized/tile_formulas.h"

/* As many sums as leave registers for the codes: each has one for integers and one for floats. */
enum { BAND_ROWS = VECTOR_BYTES == 64 ? 6 : 4, BAND_VECTORS = VECTOR_BYTES == 64 ? 2 : 1 };
/* A lone row takes one strip at a time, and so reads memory in order. */
enum { STRIP_VECTORS = TY_STRIP_ROWS / IN_VECTOR, MOST_VECTORS = 4, QUADS = TY_ROUNDED_COLUMNS / 4 };

/* ---- Reading a tile, as the plan's formulas do for one row ---- */

/* The rows of a tile that one vector holds. */
typedef struct {
  const char *tile;
  int first;
} tile_rows;

FORMULA words words_of(tile_rows w, int field_at, int word) {
  return *(const words *)(w.tile + field_at + word * TY_LINE_BYTES + (+IN_VECTOR < +TY_STRIP_ROWS ? 4 * w.first : 0));
}

FORMULA floats halves_of(tile_rows w, int which) {
  return load_floats(TY_FLOAT16, w.tile + 2 * (which * TY_STRIP_ROWS + (+IN_VECTOR < +TY_STRIP_ROWS ? w.first : 0)));
}

/* The quad is `first + i`. In a block of 256, eight quads from `first` on lie in as many lines, with one shift. */
FORMULA words codes_of(int format, tile_rows w, int first, int i) {
  bool is_wide = ty_block_of(format).columns > TY_ROUNDED_COLUMNS;
  ty_bits_place low = place_of_low_bits(format, is_wide ? first : i),
                high = place_of_high_bits(format, is_wide ? first : i);
  if (is_wide) low.word += i, high.word += i;
  words codes = words_of(w, ty_low_at(format), low.word) >> low.shift;
  if (format == TY_Q8_0) return codes ^ 0x80808080;
  codes &= 0x0f0f0f0f;
  if (ty_block_of(format).high_words == 0) return codes;
  words high_bits = words_of(w, ty_high_at(format), high.word);
#ifdef __AVX512F__
  high_bits = (words)_mm512_rorv_epi32((integers)high_bits, _mm512_set1_epi32(high.shift - 4));
#else
  high_bits = high_bits >> high.shift << 4;
#endif
  return codes | (high_bits & (format == TY_Q6_K ? 0x30303030 : 0x10101010));
}

/* `which` is 0 for the scale, and 1 for the minimum. */
FORMULA floats factor_of(int format, tile_rows w, int which, int group) {
  floats d = halves_of(w, which);
  int at = ty_scales_at(format), shift = group % 4 * 8;
  if (ty_block_of(format).scale_words == 0) return d;
  if (format == TY_Q6_K) return d * floats_from((signed_words)(words_of(w, at, group / 4) << (24 - shift)) >> 24);
  words own = words_of(w, at, which) >> shift, nibble = words_of(w, at, 2) >> (shift + 4 * which) & 15;
  return d * floats_from((signed_words)(group < 4 ? own & 63 : nibble | (own >> 2 & 0x30)));
}

/* ---- Sums of codes ---- */

#ifndef DOT_OF_BYTES

/* Adds each two unsigned codes times their two signed ones. The empty assembly keeps the compiler from regrouping the
 * sums, which would take more registers than there are. */
FORMULA shorts plus_two(shorts sums, words codes, words x) {
#ifdef WIDE
  sums += (shorts)WIDE(maddubs_epi16)((integers)codes, (integers)x);
  __asm__ volatile("" : "+v"(sums));
  return sums;
#else
  return sums + ((shorts)codes & 255) * (shorts)((signed_shorts)((shorts)x << 8) >> 8) +
         ((shorts)codes >> 8) * (shorts)((signed_shorts)x >> 8);
#endif
}

FORMULA signed_words sums_of_halves(shorts sums, short factor) {
#ifdef WIDE
  return (signed_words)WIDE(madd_epi16)((integers)sums, WIDE(set1_epi16)(factor));
#else
  return (((signed_words)((words)sums << 16) >> 16) + ((signed_words)sums >> 16)) * factor;
#endif
}

#endif

/* ---- Multiplying ---- */

#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < vectors; v++)
#define EACH_SUM(y, v) UNROLLED for (int y = 0; y < rows; y++) EACH_VECTOR(v)

typedef floats band_sums[BAND_ROWS][MOST_VECTORS];

/* The `number`th 32 columns of a tile, and the same of some rows of x. */
typedef struct {
  int format, rows, vectors;
  const tile_rows *weights;
  int number;
  const ty_rounded_block *x;
} block_pair;

/* Adds the products of the codes of some quads. Without an instruction for it, the sums are kept in 16 bits for as long
 * as they fit, and codes of 8 bits are taken a nibble at a time. */
FORMULA void add_quads(block_pair p, signed_words totals[][MOST_VECTORS], int first, int end) {
  int rows = p.rows, vectors = p.vectors;
#ifdef DOT_OF_BYTES
  UNROLLED for (int i = first; i < end; i++) EACH_SUM(y, v) {
    words codes = codes_of(p.format, p.weights[v], p.number * QUADS, i), x = repeated_word(p.x[y].codes + 4 * i);
    __asm__ volatile(DOT_OF_BYTES : "+v"(totals[y][v]) : "v"(codes), "v"(x));
  }
#else
  int bits = ty_block_of(p.format).bits, nibbles = bits == 8 ? 2 : 1, run = QUADS >> (bits / nibbles - 4);
  UNROLLED for (; first < end; first += run) {
    shorts narrow[BAND_ROWS][MOST_VECTORS][2] = {0};
    UNROLLED for (int i = first; i < first + run; i++) EACH_SUM(y, v) {
      words codes = codes_of(p.format, p.weights[v], p.number * QUADS, i), x = repeated_word(p.x[y].codes + 4 * i);
      UNROLLED for (int n = 0; n < nibbles; n++) {
        narrow[y][v][n] = plus_two(narrow[y][v][n], codes >> 4 * n & (nibbles == 1 ? ~0U : 0x0f0f0f0f), x);
      }
    }
    EACH_SUM(y, v)
    UNROLLED for (int n = 0; n < nibbles; n++) totals[y][v] += sums_of_halves(narrow[y][v][n], 1 << 4 * n);
  }
#endif
}

/* The scale of x comes last, so that a row overflows or underflows only if its result does. */
FORMULA void add_block(block_pair p, band_sums sums) {
  ty_block_traits traits = ty_block_of(p.format);
  int rows = p.rows, vectors = p.vectors, groups = TY_ROUNDED_COLUMNS / traits.group_columns;
  band_sums terms;
  UNROLLED for (int group = 0; group < groups; group++) {
    signed_words totals[BAND_ROWS][MOST_VECTORS] = {0};
    if (traits.zero) EACH_SUM(y, v) totals[y][v] = (signed_words)repeated_word(&p.x[y].offsets[group]);
    add_quads(p, totals, group * QUADS / groups, (group + 1) * QUADS / groups);
    EACH_SUM(y, v) {
      floats total = floats_from(totals[y][v]), scale = factor_of(p.format, p.weights[v], 0, p.number * groups + group);
      terms[y][v] = group == 0 ? (floats)(total * scale) : plus_products(terms[y][v], total, scale);
      if (group + 1 < groups) continue;
      if (traits.halves > 1)
        terms[y][v] = plus_products(terms[y][v], -factor_of(p.format, p.weights[v], 1, p.number),
                                    (floats)repeated_word(&p.x[y].total));
      sums[y][v] = plus_products(sums[y][v], terms[y][v], (floats)repeated_word(&p.x[y].scale));
    }
  }
}

/* Some rows of x, from one band, by some vectors of rows of the weights. */
typedef struct {
  const ty_rounded_block *x;
  int64_t band_rows, tiles;
  const char *fetched; /* later weights, `pace` bytes of which are fetched with each 32 columns */
  int64_t pace;
  tile_rows weights[MOST_VECTORS];
} band;

FORMULA void multiply_band_as(int format, int rows, int vectors, const band *given, int64_t first, band_sums results) {
  band b = *given;
  band_sums sums = {0};
  for (int64_t tile = 0; tile < b.tiles; tile++) {
    for (int number = 0; number < ty_block_of(format).columns / TY_ROUNDED_COLUMNS; number++) {
      for (int64_t at = 0; at < b.pace; at += CACHE_LINE) __builtin_prefetch(b.fetched + at);
      add_block((block_pair){format, rows, vectors, b.weights, number, b.x + first}, sums);
      b.fetched += b.pace, b.x += b.band_rows;
    }
    EACH_VECTOR(v) b.weights[v].tile += ty_tile_bytes(format);
  }
  EACH_SUM(y, v) results[first + y][v] = sums[y][v];
}

FORMULA void multiply_rows_as(int format, const band *b, int64_t rows, band_sums results) {
  if (b->band_rows == 1) {
    multiply_band_as(format, 1, STRIP_VECTORS, b, 0, results);
  } else if (rows == BAND_ROWS) {
    multiply_band_as(format, BAND_ROWS, BAND_VECTORS, b, 0, results);
  } else {
    for (int64_t y = 0; y + 2 <= rows; y += 2) multiply_band_as(format, 2, BAND_VECTORS, b, y, results);
    if (rows % 2) multiply_band_as(format, 1, BAND_VECTORS, b, rows - 1, results);
  }
}

#define X(name, format, ...)                                                                                           \
  static void multiply_##name(const band *b, int64_t rows, band_sums results) {                                        \
    multiply_rows_as(format, b, rows, results);                                                                        \
  }
TY_QUANTIZED_FORMATS(X)
#undef X

static void (*const multiply_band[])(const band *b, int64_t rows, band_sums results) = {
#define X(name, ...) multiply_##name,
    TY_QUANTIZED_FORMATS(X)
#undef X
};

FORMULA void store_band(ty_dtype dtype, const ty_quantized_product_plan *plan, ty_matrix_part part, band_sums results) {
  int64_t size = size_of(dtype), pitch = plan->n * size;
  for (int64_t x = 0, left = part.extent.width; left > 0; x += IN_VECTOR, left -= IN_VECTOR) {
    char *to = plan->result + part.row * pitch + (part.column + x) * size;
    floats bias = {0};
    if (plan->bias) bias = load_some_floats(dtype, plan->bias + (part.column + x) * size, left);
    for (int64_t y = 0; y < part.extent.height; y++, to += pitch)
      store_some_floats(dtype, to, results[y][x / IN_VECTOR] + bias, left);
  }
}

/* A vector past the last row of the weights repeats the one before. The next weights are fetched at an even pace, in
 * the order of memory. */
static void multiply_strips(const ty_rounded_rows *x, const ty_matrix_part *part) {
  const ty_quantized_product_plan *plan = x->plan;
  enum { LEAST_AHEAD = 8 << 10 };
  int format = plan->weights.format, vectors = plan->m == 1 ? STRIP_VECTORS : BAND_VECTORS, width = vectors * IN_VECTOR;
  int64_t strip_bytes = ty_strip_bytes(format, plan->k), row_bytes = strip_bytes / TY_STRIP_ROWS;
  int64_t last_column = part->column + part->extent.width - 1, end_row = part->row + part->extent.height;
  int64_t ahead = ty_max(plan->m == 1 ? 0 : ty_max(width, TY_STRIP_ROWS) * row_bytes, LEAST_AHEAD);
  int64_t blocks = plan->k / TY_ROUNDED_COLUMNS, bands = ty_ceil_div(part->extent.height, BAND_ROWS);
  band b = {NULL, x->band_rows, plan->k / ty_block_of(format).columns,
            .pace = ty_ceil_div(width * row_bytes, blocks * bands)};
  band_sums results;
  for (int64_t column = part->column; column <= last_column; column += width) {
    for (int v = 0; v < vectors; v++) {
      int64_t first = ty_min(column + v * IN_VECTOR, last_column / IN_VECTOR * IN_VECTOR);
      b.weights[v] =
          (tile_rows){plan->weights.data + first / TY_STRIP_ROWS * strip_bytes, (int)(first % TY_STRIP_ROWS)};
    }
    b.fetched = plan->weights.data + column * row_bytes + ahead;
    for (int64_t row = part->row; row < end_row; row += BAND_ROWS, b.fetched += blocks * b.pace) {
      ty_extent extent = {ty_min(width, last_column + 1 - column), ty_min(BAND_ROWS, end_row - row)};
      b.x = x->blocks + row * blocks;
      multiply_band[format](&b, extent.height, results);
      ty_matrix_part done = {0, row, column, extent};
      plan->dtype == TY_FLOAT32 ? store_band(TY_FLOAT32, plan, done, results)
                                : store_band(plan->dtype, plan, done, results);
    }
  }
}
