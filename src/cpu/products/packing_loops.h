/* Copies pieces of a factor into words, in the order in which a micro-kernel reads them. */
#pragma once

#include "cpu/products/vectors.h"

#ifdef DOT_OF_BFLOATS
enum { MULTIPLIES_BFLOATS = true };
#else
enum { MULTIPLIES_BFLOATS = false };
#endif

FORMULA ty_factor factor_from(ty_factor factor, int64_t line_number, int64_t term) {
  int64_t size = size_of(factor.dtype);
  factor.data += factor.is_dense ? line_number * factor.pitch + term * size : term * factor.pitch + line_number * size;
  return factor;
}

/* The next words of a dense line, which has `terms` left. */
FORMULA words load_along(ty_word_kind kind, ty_dtype dtype, const char *from, int64_t terms) {
  edge buffer;
  from = padded(&buffer, from, terms * size_of(dtype), IN_VECTOR * ty_terms_in(kind) * size_of(dtype));
  if (kind == TY_ONE_FLOAT) return (words)load_floats(dtype, from);
#ifdef DOT_OF_BFLOATS
  if (dtype == TY_FLOAT32) return (words)_mm512_cvtne2ps_pbh(((const floats *)from)[1], *(const floats *)from);
#endif
  return *(const words *)from;
}

/* A word of each of the next adjacent lines. `left` is how many lines (its width) and terms there are. */
FORMULA words load_across(ty_word_kind kind, ty_dtype dtype, const char *from, int64_t pitch, ty_extent left) {
  if (kind == TY_ONE_FLOAT) return load_along(kind, dtype, from, left.width);
  int size = 4 / ty_terms_in(kind);
  words joined = {0};
  edge buffer;
  UNROLLED for (int term = 0; term < ty_terms_in(kind); term++) {
    if (term >= left.height) break;
    joined |= load_spread(size, padded(&buffer, from + term * pitch, left.width * size, IN_VECTOR * size))
              << 8 * size * term;
  }
  return joined;
}

/* Words, with `pitch` bytes from one row of them to the next. */
typedef struct {
  char *data;
  int64_t pitch;
  bool is_dense; /* a row is a line, as for a. Or else it has a word of each line, as for b */
} packed;

/* A row of a square of IN_VECTOR lines by as many words, as it lies in the factor. Past the edge it has zeros. */
FORMULA words row_of_square(ty_word_kind kind, ty_dtype dtype, ty_factor from, int y, ty_extent left) {
  if (from.is_dense)
    return y < left.width ? load_along(kind, dtype, from.data + y * from.pitch, left.height) : (words){0};
  int skipped = y * ty_terms_in(kind);
  left.height -= skipped;
  return left.height > 0 ? load_across(kind, dtype, from.data + skipped * from.pitch, from.pitch, left) : (words){0};
}

FORMULA void copy_square(ty_word_kind kind, ty_dtype dtype, char *to, int64_t pitch, ty_factor from, ty_extent left) {
  ty_extent whole = {IN_VECTOR, IN_VECTOR * ty_terms_in(kind)};
  if (left.width < whole.width || left.height < whole.height) {
    for (int y = 0; y < IN_VECTOR; y++) *(words *)(to + y * pitch) = row_of_square(kind, dtype, from, y, left);
  } else {
    int64_t step = from.is_dense ? from.pitch : ty_terms_in(kind) * from.pitch;
    for (int y = 0; y < IN_VECTOR; y++, to += pitch, from.data += step)
      *(words *)to = row_of_square(kind, dtype, from, 0, whole);
  }
}

/* The squares are taken in the order of the factor's memory. */
FORMULA void pack_as(ty_word_kind kind, ty_dtype dtype, packed to, ty_factor from, ty_extent extent) {
  _Alignas(64) words square[IN_VECTOR];
  bool turns = from.is_dense != to.is_dense;
  int64_t terms = ty_terms_in(kind), down = ty_ceil_div(extent.width, IN_VECTOR);
  int64_t across = ty_ceil_div(extent.height, IN_VECTOR * terms);
  from.dtype = dtype;
  for (int64_t outer = 0; outer < (from.is_dense ? down : across); outer++) {
    for (int64_t inner = 0; inner < (from.is_dense ? across : down); inner++) {
      int64_t first = (from.is_dense ? outer : inner) * IN_VECTOR, word = (from.is_dense ? inner : outer) * IN_VECTOR;
      char *place = to.data + (to.is_dense ? first * to.pitch + 4 * word : word * to.pitch + 4 * first);
      copy_square(kind, dtype, turns ? (char *)square : place, turns ? VECTOR_BYTES : to.pitch,
                  factor_from(from, first, word * terms),
                  (ty_extent){extent.width - first, extent.height - word * terms});
      if (turns) transpose_square(place, to.pitch, (const char *)square, VECTOR_BYTES);
    }
  }
}

/* The extent's width is in lines, and its height in terms. Only dense float32 can be rounded to bfloat16. */
static void pack(ty_word_kind kind, packed to, ty_factor from, ty_extent extent) {
#define CASE(wanted_kind, wanted_dtype)                                                                                \
  if (kind == wanted_kind && from.dtype == wanted_dtype) pack_as(wanted_kind, wanted_dtype, to, from, extent);
  CASE(TY_ONE_FLOAT, TY_FLOAT32)
  CASE(TY_ONE_FLOAT, TY_FLOAT16)
  CASE(TY_ONE_FLOAT, TY_BFLOAT16) CASE(TY_FOUR_BYTES, TY_UINT8) if (!MULTIPLIES_BFLOATS) return;
  CASE(TY_TWO_BFLOATS, TY_FLOAT32) CASE(TY_TWO_BFLOATS, TY_BFLOAT16)
#undef CASE
}
