/* Rows that are rounded to bytes, times a quantised matrix. A lane belongs to one row of the weights, so one body
 * serves every format and width of vector. A result's terms are added in one order, whatever is computed beside it. */
#pragma once

#include "cpu/products/vectors.h"
#include "plans/quantized/tile_formulas.h"

#include <float.h>

/* As many sums as leave registers for the codes: each has one for integers and one for floats. */
enum { BAND_ROWS = VECTOR_BYTES == 64 ? 6 : 4, BAND_VECTORS = VECTOR_BYTES == 64 ? 2 : 1 };
enum { BAND_COLUMNS = BAND_VECTORS * IN_VECTOR, QUADS = TY_ROUNDED_COLUMNS / 4, LEAST_AHEAD = 8 << 10 };

/* ---- Rounding x ---- */

FORMULA ty_rounded_block *first_block_of(const ty_rounded_rows *x, int64_t row) {
  int64_t in_band = row % x->band_rows;
  return x->blocks + (row - in_band) * (x->plan->k / TY_ROUNDED_COLUMNS) + in_band;
}

/* The bits of magnitudes have their order, with NaN last. A subnormal scale is rounded up, so that no code passes 127.
 */
FORMULA float scale_for(const float *values) {
  int32_t largest = 0;
#pragma omp simd reduction(max : largest)
  for (int i = 0; i < TY_ROUNDED_COLUMNS; i++) {
    int32_t magnitude = (int32_t)(bits_of_float(values[i]) & 0x7fffffff);
    largest = magnitude > largest ? magnitude : largest;
  }
  float scale = float_from_bits((uint32_t)largest) / 127;
  return float_from_bits(bits_of_float(scale) + (scale < FLT_MIN && largest > 0));
}

/* An infinity gets a code of 1 or -1, times an infinite scale. Adding 1.5 * 2^23 rounds to the nearest integer. */
FORMULA void round_block(ty_block_traits weights, ty_rounded_block *block, const float *values) {
  float scale = scale_for(values);
  int32_t first_half = 0, total = 0;
#pragma omp simd reduction(+ : first_half, total)
  for (int i = 0; i < TY_ROUNDED_COLUMNS; i++) {
    float ratio = values[i] / scale;
    int32_t code =
        (int32_t)(bits_of_float((ratio == ratio ? ratio : copysignf(1, values[i])) + 0x1.8p23F) - 0x4b400000);
    block->codes[i] = (int8_t)code;
    first_half += i < TY_ROUNDED_COLUMNS / 2 ? code : 0, total += code;
  }
  if (weights.group_columns == TY_ROUNDED_COLUMNS) first_half = total;
  block->scale = scale;
  block->offsets[0] = -weights.zero * first_half, block->offsets[1] = -weights.zero * (total - first_half);
  if (weights.halves > 1) block->total = (float)total;
}

static void round_row(const ty_rounded_rows *x, int64_t row) {
  const ty_quantized_product_plan *plan = x->plan;
  ty_block_traits weights = ty_block_of(plan->weights.format);
  ty_rounded_block *block = first_block_of(x, row);
  int64_t size = size_of(plan->dtype);
  const char *from = plan->x + row * plan->x_step * size;
  for (int64_t column = 0; column < plan->k; column += TY_ROUNDED_COLUMNS, block += x->band_rows) {
    _Alignas(64) float values[TY_ROUNDED_COLUMNS];
    UNROLLED for (int i = 0; i < TY_ROUNDED_COLUMNS; i += IN_VECTOR) * (floats *)&values[i] =
        load_floats(plan->dtype, from + (column + i) * size);
    round_block(weights, block, values);
  }
}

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

FORMULA words codes_of(int format, tile_rows w, int quad) {
  ty_bits_place low = place_of_low_bits(format, quad), high = place_of_high_bits(format, quad);
  words codes = words_of(w, ty_low_at(format), low.word) >> low.shift;
  if (format == TY_Q8_0) return codes ^ 0x80808080;
  codes &= 0x0f0f0f0f;
  if (ty_block_of(format).high_words == 0) return codes;
  words high_bits = words_of(w, ty_high_at(format), high.word);
  high_bits = high.shift < 4 ? high_bits << (4 - high.shift) : high_bits >> (high.shift - 4);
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

/* Each two unsigned codes times their two signed ones. */
FORMULA shorts sums_of_two(words codes, words x) {
#ifdef WIDE
  return (shorts)WIDE(maddubs_epi16)((integers)codes, (integers)x);
#else
  return ((shorts)codes & 255) * (shorts)((signed_shorts)((shorts)x << 8) >> 8) +
         ((shorts)codes >> 8) * (shorts)((signed_shorts)x >> 8);
#endif
}

FORMULA signed_words sums_of_halves(shorts sums) {
#ifdef WIDE
  return (signed_words)WIDE(madd_epi16)((integers)sums, WIDE(set1_epi16)(1));
#else
  return ((signed_words)((words)sums << 16) >> 16) + ((signed_words)sums >> 16);
#endif
}

#endif

/* Adds a group's codes times those of one row of x. Without an instruction for it, the sums are kept in 16 bits for as
 * long as they fit, and codes of 8 bits are taken a nibble at a time. */
FORMULA signed_words plus_group(ty_block_traits traits, signed_words sums, const words *codes, const words *x) {
  int quads = traits.group_columns / 4;
#ifdef DOT_OF_BYTES
  UNROLLED for (int i = 0; i < quads; i++) __asm__(DOT_OF_BYTES : "+v"(sums) : "v"(codes[i]), "v"(x[i]));
#else
  int nibbles = traits.bits == 8 ? 2 : 1, run = QUADS >> (traits.bits / nibbles - 4);
  UNROLLED for (int first = 0; first < quads; first += run) {
    UNROLLED for (int nibble = 0; nibble < nibbles; nibble++) {
      shorts narrow = {0};
      UNROLLED for (int i = first; i < first + run; i++) narrow +=
          sums_of_two(codes[i] >> 4 * nibble & (nibbles == 1 ? ~0U : 0x0f0f0f0f), x[i]);
      sums += (signed_words)((words)sums_of_halves(narrow) << 4 * nibble);
    }
  }
#endif
  return sums;
}

/* ---- Multiplying ---- */

typedef floats band_sums[BAND_ROWS][BAND_VECTORS];

/* The scale of x comes last, so that a row overflows or underflows only if its result does. */
FORMULA void add_group(int format, int rows, band_sums sums, const tile_rows *w, int group, const ty_rounded_block *x) {
  ty_block_traits traits = ty_block_of(format);
  int quads = traits.group_columns / 4, part = group % (QUADS / quads);
  words codes[BAND_VECTORS][QUADS];
  floats scales[BAND_VECTORS], minima[BAND_VECTORS];
  UNROLLED for (int v = 0; v < BAND_VECTORS; v++) {
    UNROLLED for (int i = 0; i < quads; i++) codes[v][i] = codes_of(format, w[v], group * quads + i);
    scales[v] = factor_of(format, w[v], 0, group);
    if (traits.halves > 1) minima[v] = factor_of(format, w[v], 1, group);
  }
  UNROLLED for (int y = 0; y < rows; y++) {
    words of_x[QUADS];
    UNROLLED for (int i = 0; i < quads; i++) of_x[i] = repeated_word(x[y].codes + 4 * (part * quads + i));
    signed_words start = traits.zero ? (signed_words)repeated_word(&x[y].offsets[part]) : (signed_words){0};
    UNROLLED for (int v = 0; v < BAND_VECTORS; v++) {
      floats terms = floats_from(plus_group(traits, start, codes[v], of_x)) * scales[v];
      if (traits.halves > 1) terms = plus_products(terms, -minima[v], (floats)repeated_word(&x[y].total));
      sums[y][v] = plus_products(sums[y][v], terms, (floats)repeated_word(&x[y].scale));
    }
  }
}

/* Some rows of x, from one band, by BAND_VECTORS vectors of rows of the weights. */
typedef struct {
  const ty_rounded_block *x;
  int64_t band_rows, tiles;
  const char *fetched; /* later weights, `pace` bytes of which are fetched with each group */
  int64_t pace;
  tile_rows weights[BAND_VECTORS];
} band;

FORMULA void multiply_band_as(int format, int rows, const band *given, floats (*results)[BAND_VECTORS]) {
  ty_block_traits traits = ty_block_of(format);
  int groups = traits.columns / traits.group_columns;
  band b = *given;
  band_sums sums = {0};
  for (int64_t tile = 0; tile < b.tiles; tile++) {
    for (int group = 0; group < groups; group++) {
      for (int64_t at = 0; at < b.pace; at += CACHE_LINE) __builtin_prefetch(b.fetched + at);
      b.fetched += b.pace;
      add_group(format, rows, sums, b.weights, group, b.x);
      if ((group + 1) * traits.group_columns % TY_ROUNDED_COLUMNS == 0) b.x += b.band_rows;
    }
    UNROLLED for (int v = 0; v < BAND_VECTORS; v++) b.weights[v].tile += ty_tile_bytes(format);
  }
  UNROLLED for (int y = 0; y < rows; y++) {
    UNROLLED for (int v = 0; v < BAND_VECTORS; v++) results[y][v] = sums[y][v];
  }
}

#define X(name, format, ...)                                                                                           \
  static void multiply_##name(band b, int64_t rows, band_sums results) {                                               \
    int64_t y = 0;                                                                                                     \
    if (rows == BAND_ROWS) multiply_band_as(format, BAND_ROWS, &b, results), y = rows;                                 \
    for (; y + 2 <= rows; y += 2, b.x += 2) multiply_band_as(format, 2, &b, results + y);                              \
    if (y < rows) multiply_band_as(format, 1, &b, results + y);                                                        \
  }
TY_QUANTIZED_FORMATS(X)
#undef X

static void (*const multiply_band[])(band b, int64_t rows, band_sums results) = {
#define X(name, ...) multiply_##name,
    TY_QUANTIZED_FORMATS(X)
#undef X
};

static void store_band(const ty_quantized_product_plan *plan, const ty_matrix_part *part, band_sums results) {
  ty_dtype dtype = plan->dtype;
  int64_t size = size_of(dtype), width = part->extent.width;
  for (int64_t x = 0; x < width; x += IN_VECTOR) {
    char *to = plan->result + (part->row * plan->n + part->column + x) * size;
    floats bias = plan->bias ? load_some_floats(dtype, plan->bias + (part->column + x) * size, width - x) : (floats){0};
    for (int64_t y = 0; y < part->extent.height; y++)
      store_some_floats(dtype, to + y * plan->n * size, results[y][x / IN_VECTOR] + bias, width - x);
  }
}

/* A vector past the last row of the weights repeats the one before. The next weights are fetched at an even pace, in
 * the order of memory. */
static void multiply_strips(const ty_rounded_rows *x, const ty_matrix_part *part) {
  const ty_quantized_product_plan *plan = x->plan;
  int format = plan->weights.format;
  int64_t strip_bytes = ty_strip_bytes(format, plan->k);
  int64_t last_column = part->column + part->extent.width - 1, end_row = part->row + part->extent.height;
  int64_t row_bytes = strip_bytes / TY_STRIP_ROWS, groups = plan->k / ty_block_of(format).group_columns;
  int64_t ahead = ty_max(ty_max(BAND_COLUMNS, TY_STRIP_ROWS) * row_bytes, LEAST_AHEAD);
  band b = {NULL, x->band_rows, plan->k / ty_block_of(format).columns,
            .pace = ty_ceil_div(BAND_COLUMNS * row_bytes, groups * ty_ceil_div(part->extent.height, BAND_ROWS))};
  band_sums results;
  for (int64_t column = part->column; column <= last_column; column += BAND_COLUMNS) {
    for (int v = 0; v < BAND_VECTORS; v++) {
      int64_t first = ty_min(column + v * IN_VECTOR, last_column / IN_VECTOR * IN_VECTOR);
      b.weights[v] =
          (tile_rows){plan->weights.data + first / TY_STRIP_ROWS * strip_bytes, (int)(first % TY_STRIP_ROWS)};
    }
    b.fetched = plan->weights.data + column * row_bytes + ahead;
    for (int64_t row = part->row; row < end_row; row += BAND_ROWS, b.fetched += groups * b.pace) {
      ty_extent extent = {ty_min(BAND_COLUMNS, last_column + 1 - column), ty_min(BAND_ROWS, end_row - row)};
      b.x = x->blocks + row * (plan->k / TY_ROUNDED_COLUMNS);
      multiply_band[format](b, extent.height, results);
      store_band(plan, &(ty_matrix_part){0, row, column, extent}, results);
    }
  }
}
