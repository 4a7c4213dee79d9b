/* Copying elements between layouts. */
#pragma once

#include "cpu/loops/squares.h"

#include <stdlib.h>

enum { SHORT_RUN = 8, LOOK_AHEAD = 64 };

FORMULA void read_run(T *to, const T *from, int apart, int64_t count) {
  VECTORISED for (int64_t i = 0; i < count; i++) to[i] = from[i * apart];
}

/* The last word overlaps the one before. */
FORMULA void move_words(char *to, const char *from, int64_t bytes, int word) {
#pragma GCC unroll 4
  for (int64_t at = 0; at + word < bytes; at += word) memmove(to + at, from + at, (size_t)word);
  memmove(to + bytes - word, from + bytes - word, (size_t)word);
}

/* For a few words a call would take longer than the copy. On AMD's processors, the C library's way with long rows is
 * ten times slower if the target lies a few bytes further into its page than the source, as after a small shift. */
FORMULA void move_bytes(char *to, const char *from, int64_t bytes) {
  enum { WORD = 16, FEW_WORDS = 8, PAGE = 4096, SMALL_SHIFT = 512 };
  if (bytes >= WORD && (bytes <= FEW_WORDS * WORD || ((uintptr_t)to - (uintptr_t)from - 1) % PAGE < SMALL_SHIFT))
    move_words(to, from, bytes, WORD);
  else
    memmove(to, from, (size_t)bytes);
}

FORMULA void move_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count) {
  if (to_step == SIZE && from_step == SIZE && count >= SHORT_RUN) {
    move_bytes(to, from, count * SIZE);
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) *(T *)(to + i * to_step) = *(const T *)(from + i * from_step);
  }
}

/* Vectors can also read a row that is repeated, reversed or interleaved with one other. */
FORMULA void move_row(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count) {
  if (to_step == SIZE && from_step == 0) {
    T value = *(const T *)from;
    VECTORISED for (int64_t i = 0; i < count; i++)((T *)to)[i] = value;
  } else if (to_step == SIZE && from_step == -SIZE) {
    read_run((T *)to, (const T *)from, -1, count);
  } else if (to_step == SIZE && from_step == 2 * SIZE) {
    read_run((T *)to, (const T *)from, 2, count);
  } else {
    move_run(to, to_step, from, from_step, count);
  }
}

/* ---- Short rows, for which a loop of their own would take longer than the copy ---- */

/* Two words cover each row, from either end. Gives false if words of that size do not suit the rows. */
FORMULA bool move_both_ends(ty_grid to, ty_grid from, ty_extent extent, int word) {
  int64_t last = extent.width * SIZE - word;
  if (word < 2 * SIZE || word > VECTOR_BYTES || last < 0 || last > word) return false;
  for (int64_t row = 0; row < extent.height; row++, to.data += to.pitch, from.data += from.pitch) {
    if (from.step == 0) {
      const T value = *(const T *)from.data;
      VECTORISED for (int i = 0; i < word / SIZE; i++)((T *)to.data)[i] = value;
      VECTORISED for (int i = 0; i < word / SIZE; i++)((T *)(to.data + last))[i] = value;
    } else {
      memcpy(to.data, from.data, (size_t)word), memcpy(to.data + last, from.data + last, (size_t)word);
    }
  }
  return true;
}

static bool move_short_rows(ty_grid to, ty_grid from, ty_extent extent) {
  if (to.step != SIZE || (from.step != SIZE && from.step != 0) || to.data == from.data) return false;
  return move_both_ends(to, from, extent, 4) || move_both_ends(to, from, extent, 8) ||
         move_both_ends(to, from, extent, 16) || move_both_ends(to, from, extent, 32) ||
         move_both_ends(to, from, extent, 64);
}

/* ---- Transposing ---- */

/* Rows that are a multiple of this apart share a few sets of the cache, so that they soon evict each other. */
FORMULA bool are_crowded(int64_t pitch) { return pitch % 1024 == 0; }

/* The last squares overlap the ones before them, to stay inside the tile. The hardware does not predict reads in this
 * order, so they are prefetched. */
FORMULA void transpose_strips(ty_grid to, ty_grid from, ty_extent extent, int64_t squares) {
  bool prefetches = extent.width >= LOOK_AHEAD && !are_crowded(from.step) && from.step > LANES * SIZE;
  for (int64_t x = 0; x < extent.width; x += squares * SIDE) {
    for (int64_t y = 0; y < extent.height; y += SIDE) {
      for (int64_t square = 0; square < squares; square++) {
        int64_t column = ty_min(x + square * SIDE, extent.width - SIDE), row = ty_min(y, extent.height - SIDE);
        if (prefetches && y % LANES == 0) {
          UNROLLED for (int i = 0; i < SIDE; i++)
              __builtin_prefetch(ty_grid_at(&from, row, column + i + LOOK_AHEAD), 0, 2);
        }
        transpose_square(ty_grid_at(&to, row, column), to.pitch, ty_grid_at(&from, row, column), from.step);
      }
    }
  }
}

/* Crowded rows are written a whole cache line at a time. */
static void transpose(ty_grid to, ty_grid from, ty_extent extent) {
  if (are_crowded(to.pitch) && extent.width >= LANES)
    transpose_strips(to, from, extent, LANES / SIDE);
  else
    transpose_strips(to, from, extent, 1);
}

/* Columns with gaps are packed first, a few at a time. */
static void transpose_spaced(ty_grid to, ty_grid from, ty_extent extent) {
  enum { TALLEST = 64 };
  T packed[LANES][TALLEST];
  for (int64_t y = 0; y < extent.height; y += TALLEST) {
    for (int64_t x = 0; x < extent.width; x += LANES) {
      int64_t row = ty_min(y, extent.height - SIDE), column = ty_min(x, extent.width - SIDE);
      ty_extent part = {ty_min(LANES, extent.width - column), ty_min(TALLEST, extent.height - row)};
      for (int64_t i = 0; i < part.width; i++)
        move_row((char *)packed[i], SIZE, ty_grid_at(&from, row, column + i), from.pitch, part.height);
      transpose((ty_grid){ty_grid_at(&to, row, column), SIZE, to.pitch},
                (ty_grid){(char *)packed, sizeof packed[0], SIZE}, part);
    }
  }
}

static ty_grid upside_down(ty_grid grid, ty_extent extent) {
  return (ty_grid){ty_grid_at(&grid, extent.height - 1, 0), grid.step, -grid.pitch};
}

static void move(const ty_grid *target, const ty_grid *source, ty_extent extent) {
  ty_grid to = *target, from = *source;
  bool is_one_row = to.pitch == extent.width * to.step && from.pitch == extent.width * from.step;
  if (!is_one_row && move_short_rows(to, from, extent)) return;
  if (extent.width < SHORT_RUN && extent.height > extent.width) {
    to = (ty_grid){to.data, to.pitch, to.step};
    from = (ty_grid){from.data, from.pitch, from.step};
    extent = (ty_extent){extent.height, extent.width};
  }
  if (from.pitch == -SIZE) to = upside_down(to, extent), from = upside_down(from, extent);
  bool is_across = from.pitch != 0 && llabs(from.pitch) < llabs(from.step) && llabs(from.pitch) <= LANES / 2 * SIZE;
  if (to.step == SIZE && is_across && extent.width >= SIDE && extent.height >= SIDE) {
    (from.pitch == SIZE ? transpose : transpose_spaced)(to, from, extent);
    return;
  }
  /* The baseline's squares are a lane wide, and so fit tiles that wider ones do not. */
  if (to.step == SIZE && is_across && extent.width >= IN_LANE && extent.height >= IN_LANE) {
    ty_baseline_loops_for(ty_integer_dtype(SIZE, true))->move(&to, &from, extent);
    return;
  }
  if (to.pitch == extent.width * to.step && from.pitch == extent.width * from.step)
    extent = (ty_extent){extent.width * extent.height, 1};
  for (int64_t row = 0; row < extent.height; row++)
    move_row(ty_grid_at(&to, row, 0), to.step, ty_grid_at(&from, row, 0), from.step, extent.width);
}
