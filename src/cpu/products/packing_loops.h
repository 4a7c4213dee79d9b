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

FORMULA bool takes_pairs(ty_word_kind kind) { return MULTIPLIES_BFLOATS && kind == TY_TWO_BFLOATS; }

/* The next words of a dense line, which has `terms` left. */
FORMULA words load_along(ty_word_kind kind, ty_dtype dtype, const char *from, int64_t terms) {
  words buffer;
  from = padded(&buffer, from, terms * size_of(dtype), IN_VECTOR * ty_terms_in(kind) * size_of(dtype));
  if (kind == TY_ONE_FLOAT) return (words)load_floats(dtype, from);
  return *(const words *)from;
}

/* A word of each of the next adjacent lines. `left` is how many lines (its width) and terms there are. */
FORMULA words load_across(ty_word_kind kind, ty_dtype dtype, const char *from, int64_t pitch, ty_extent left) {
  if (kind == TY_ONE_FLOAT) return load_along(kind, dtype, from, left.width);
  int size = 4 / ty_terms_in(kind);
  words joined = {0};
  words buffer;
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
    UNROLLED for (int y = 0; y < IN_VECTOR; y++) {
      *(words *)(to + y * pitch) = row_of_square(kind, dtype, from, y, whole);
    }
  }
}

FORMULA void copy_lines(ty_word_kind kind, ty_dtype dtype, packed to, ty_factor from, ty_extent extent) {
  enum { LINES_AHEAD = 2 };
  int64_t step = IN_VECTOR * ty_terms_in(kind), size = size_of(dtype);
  for (int64_t y = 0; y < extent.width; y++, from.data += from.pitch, to.data += to.pitch) {
    words *next = (words *)to.data;
    for (int64_t x = 0; x < extent.height; x += step) {
      for (int64_t at = 0; at < step * size; at += CACHE_LINE)
        __builtin_prefetch(from.data + LINES_AHEAD * from.pitch + x * size + at);
      *next++ = load_along(kind, dtype, from.data + x * size, extent.height - x);
    }
  }
}

/* The squares are taken in the order of the factor's memory. */
FORMULA void copy_squares(ty_word_kind kind, ty_dtype dtype, bool is_dense, packed to, ty_factor from,
                          ty_extent extent) {
  _Alignas(64) words square[IN_VECTOR];
  from.dtype = dtype, from.is_dense = is_dense; /* as constants */
  bool turns = is_dense || to.is_dense;
  int64_t terms = ty_terms_in(kind), down = ty_ceil_div(extent.width, IN_VECTOR);
  int64_t across = ty_ceil_div(extent.height, IN_VECTOR * terms);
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

FORMULA void pack_as(ty_word_kind kind, ty_dtype dtype, packed to, ty_factor from, ty_extent extent) {
  if (from.is_dense && to.is_dense)
    copy_lines(kind, dtype, to, from, extent);
  else
    from.is_dense ? copy_squares(kind, dtype, true, to, from, extent)
                  : copy_squares(kind, dtype, false, to, from, extent);
}

/* The extent's width is in lines, and its height in terms. */
static void pack(ty_word_kind kind, packed to, ty_factor from, ty_extent extent) {
  switch (from.dtype) {
  case TY_FLOAT32: pack_as(TY_ONE_FLOAT, TY_FLOAT32, to, from, extent); break;
  case TY_BFLOAT16:
    takes_pairs(kind) ? pack_as(TY_TWO_BFLOATS, TY_BFLOAT16, to, from, extent)
                      : pack_as(TY_ONE_FLOAT, TY_BFLOAT16, to, from, extent);
    break;
  case TY_FLOAT16: pack_as(TY_ONE_FLOAT, TY_FLOAT16, to, from, extent); break;
  default: pack_as(TY_FOUR_BYTES, TY_UINT8, to, from, extent);
  }
}
