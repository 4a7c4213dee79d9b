/* Copying elements between layouts. */
#pragma once

#include "cpu/loops/common.h"

enum { SIZE = sizeof(T), SHORT_RUN = 8, LOOK_AHEAD = 64 };
/* A square is transposed in registers, of which there may be only 16. */
enum { SIDE = VECTOR_BYTES / SIZE < 16 ? VECTOR_BYTES / SIZE : 16 };

FORMULA void read_run(T *to, const T *from, int apart, int64_t count) {
  VECTORISED for (int64_t i = 0; i < count; i++) to[i] = from[i * apart];
}

/* For a few words a call would take longer than the copy. The last word overlaps the one before. */
FORMULA void move_bytes(char *to, const char *from, int64_t bytes) {
  enum { WORD = 16, FEW_WORDS = 8 };
  if (bytes < WORD || bytes > FEW_WORDS * WORD) {
    memmove(to, from, (size_t)bytes);
    return;
  }
  UNROLLED for (int at = 0; at < (FEW_WORDS - 1) * WORD; at += WORD) {
    if (at + WORD >= bytes) break;
    memmove(to + at, from + at, WORD);
  }
  memmove(to + bytes - WORD, from + bytes - WORD, WORD);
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

/* ---- Transposing ---- */

typedef same_width line __attribute__((vector_size(SIDE * SIZE)));

/* Elements move within a lane of 16 bytes, and whole lanes within a line, in one quick instruction each. */
enum { IN_LANE = 16 / SIZE };

/* In each `span` of elements, alternates units of `a` and `b`, from the first or the second half of that span. */
FORMULA void interleave(line *mixed, const line *a, const line *b, int span, int unit, bool second_half) {
#ifndef __clang__
  line order = {0};
#endif
  UNROLLED for (int i = 0; i < SIDE; i++) {
    int turn = i % span / unit, source = i / span * span + second_half * span / 2 + turn / 2 * unit + i % unit;
#ifdef __clang__
    (*mixed)[i] = (turn % 2 ? *b : *a)[source];
#else
    order[i] = (same_width)(source + turn % 2 * SIDE);
#endif
  }
#ifndef __clang__
  *mixed = __builtin_shuffle(*a, *b, order);
#endif
}

/* Transposes squares of span / unit units a side. Each round rotates the bits of a unit's index by one, until its row
 * and column have swapped. */
FORMULA void transpose_units(line *lines, int span, int unit) {
  line mixed[SIDE];
  int rounds = __builtin_ctz((unsigned)(span / unit));
  UNROLLED for (int round = 0; round < rounds; round++) {
    UNROLLED for (int i = 0; i < SIDE; i++) {
      int turn = i % span / unit, first = i / span * span + turn / 2 * unit + i % unit;
      interleave(&mixed[i], &lines[first], &lines[first + span / 2], span, unit, turn % 2);
    }
    UNROLLED for (int i = 0; i < SIDE; i++) lines[i] = mixed[i];
  }
}

FORMULA void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch) {
  line lines[SIDE];
  UNROLLED for (int i = 0; i < SIDE; i++) memcpy(&lines[i], from + i * from_pitch, sizeof(line));
  transpose_units(lines, IN_LANE, 1);
  transpose_units(lines, SIDE, IN_LANE);
  UNROLLED for (int i = 0; i < SIDE; i++) memcpy(to + i * to_pitch, &lines[i], sizeof(line));
}

/* The last squares overlap the ones before them, to stay inside the tile. The hardware does not predict reads in this
 * order, so they are prefetched. */
static void transpose(ty_grid to, ty_grid from, ty_extent extent) {
  for (int64_t x = 0; x < extent.width; x += SIDE) {
    for (int64_t y = 0; y < extent.height; y += SIDE) {
      int64_t column = ty_min(x, extent.width - SIDE), row = ty_min(y, extent.height - SIDE);
      if (y % LANES == 0 && extent.width >= LOOK_AHEAD) {
        UNROLLED for (int i = 0; i < SIDE; i++)
            __builtin_prefetch(ty_grid_at(&from, row, column + i + LOOK_AHEAD), 0, 2);
      }
      transpose_square(ty_grid_at(&to, row, column), to.pitch, ty_grid_at(&from, row, column), from.step);
    }
  }
}

static ty_grid upside_down(ty_grid grid, ty_extent extent) {
  return (ty_grid){ty_grid_at(&grid, extent.height - 1, 0), grid.step, -grid.pitch};
}

static void move(const ty_grid *target, const ty_grid *source, ty_extent extent) {
  ty_grid to = *target, from = *source;
  if (extent.width < SHORT_RUN && extent.height > extent.width) {
    to = (ty_grid){to.data, to.pitch, to.step};
    from = (ty_grid){from.data, from.pitch, from.step};
    extent = (ty_extent){extent.height, extent.width};
  }
  if (from.pitch == -SIZE) to = upside_down(to, extent), from = upside_down(from, extent);
  bool is_across = from.pitch == SIZE && (from.step > SIZE || from.step < -SIZE);
  if (to.step == SIZE && is_across && extent.width >= SIDE && extent.height >= SIDE) {
    transpose(to, from, extent);
    return;
  }
  if (to.pitch == extent.width * to.step && from.pitch == extent.width * from.step)
    extent = (ty_extent){extent.width * extent.height, 1};
  for (int64_t row = 0; row < extent.height; row++)
    move_row(ty_grid_at(&to, row, 0), to.step, ty_grid_at(&from, row, 0), from.step, extent.width);
}
