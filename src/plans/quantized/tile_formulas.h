/* Reading one row of a tile, whose `row` is from 0 to 15. A *quad* is four neighbouring columns. */
#pragma once

#include "plans/quantized/formats.h"

FORMULA ty_uint32 word_in_tile(const char *tile, int field_at, int word, int row) {
  return ((const ty_uint32 *)(tile + field_at))[word * TY_STRIP_ROWS + row];
}

/* `which` is 0 for d, and 1 for dmin. */
FORMULA float half_in_tile(const char *tile, int which, int row) {
  return float_from_float16(((const ty_uint16 *)tile)[which * TY_STRIP_ROWS + row]);
}

/* ---- Codes ---- */

/* Some bits of a quad's codes: they start at that bit of each byte of that word of their field. */
typedef struct {
  int word, shift;
} ty_bits_place;

FORMULA ty_bits_place place_of_low_bits(int format, int quad) {
  int run = format == TY_Q6_K ? 16 : format == TY_Q4_K || format == TY_Q5_K ? 8 : 4; /* words before the high nibbles */
  ty_bits_place nibbles = {quad / (2 * run) * run + quad % run, quad / run % 2 * 4}, bytes = {quad, 0};
  return format == TY_Q8_0 ? bytes : nibbles;
}

FORMULA ty_bits_place place_of_high_bits(int format, int quad) {
  ty_bits_place q5_0 = {0, quad}, q5_k = {quad % 8, quad / 8}, q6_k = {quad / 32 * 8 + quad % 8, quad / 8 % 4 * 2};
  return format == TY_Q5_0 ? q5_0 : format == TY_Q5_K ? q5_k : q6_k;
}

/* An unsigned code in each byte, the first column's lowest. q8_0 stores code - 128 as a signed byte. */
FORMULA ty_uint32 codes_of_quad(int format, const char *tile, int row, int quad) {
  ty_bits_place low = place_of_low_bits(format, quad), high = place_of_high_bits(format, quad);
  ty_uint32 codes = word_in_tile(tile, ty_low_at(format), low.word, row) >> low.shift;
  if (format == TY_Q8_0) return codes ^ 0x80808080;
  codes &= 0x0f0f0f0f;
  if (ty_block_of(format).high_words == 0) return codes;
  ty_uint32 high_bits = word_in_tile(tile, ty_high_at(format), high.word, row) >> high.shift;
  return codes | (high_bits & (format == TY_Q6_K ? 0x03030303 : 0x01010101)) << 4;
}

/* ---- Scales ---- */

/* In q4_k and q5_k, a group has six bits that multiply d (`which` is 0), and six that multiply dmin (1). This gives
 * those of groups 0 to 3, or of the `later` four, one in each byte. */
FORMULA ty_uint32 six_bit_factors(const char *tile, int row, int which, bool later) {
  ty_uint32 own = word_in_tile(tile, ty_scales_at(TY_Q4_K), which, row);
  ty_uint32 nibbles = word_in_tile(tile, ty_scales_at(TY_Q4_K), 2, row) >> 4 * which;
  return later ? (nibbles & 0x0f0f0f0f) | (own >> 2 & 0x30303030) : own & 0x3f3f3f3f;
}

FORMULA int byte_of(ty_uint32 word, int byte) { return (int)(word >> 8 * byte & 0xff); }

FORMULA float scale_of_group(int format, const char *tile, int row, int group) {
  float d = half_in_tile(tile, 0, row);
  if (ty_block_of(format).scale_words == 0) return d;
  if (format != TY_Q6_K) return d * (float)byte_of(six_bit_factors(tile, row, 0, group >= 4), group % 4);
  return d * (float)((byte_of(word_in_tile(tile, ty_scales_at(format), group / 4, row), group % 4) ^ 128) - 128);
}

FORMULA float minimum_of_group(int format, const char *tile, int row, int group) {
  if (ty_block_of(format).halves == 1) return 0;
  return half_in_tile(tile, 1, row) * (float)byte_of(six_bit_factors(tile, row, 1, group >= 4), group % 4);
}

/* The product is exact in float32, so the value is the same with a fused multiply-add as without. */
FORMULA float value_of_code(int format, int code, float scale, float minimum) {
  return scale * (float)(code - ty_block_of(format).zero) - minimum;
}
