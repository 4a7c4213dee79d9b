/* Copying elements between layouts. */
#pragma once

#include "cpu/loops/common.h"

enum { SIZE = sizeof(T), SHORT_RUN = 8, LOOK_AHEAD = 64 };
/* A square is transposed in registers, of which there may be only 16. */
enum { SIDE = VECTOR_BYTES / SIZE < 16 ? VECTOR_BYTES / SIZE : 16 };

FORMULA void move_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count) {
  if (to_step == SIZE && from_step == SIZE && count >= SHORT_RUN) {
    memmove(to, from, (size_t)count * SIZE);
  } else if (to_step == SIZE && from_step == 0) {
    T value = *(const T *)from;
    VECTORISED for (int64_t i = 0; i < count; i++)((T *)to)[i] = value;
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) *(T *)(to + i * to_step) = *(const T *)(from + i * from_step);
  }
}

/* ---- Transposing ---- */

typedef same_width line __attribute__((vector_size(SIDE * SIZE)));

/* Alternates the elements of `a` and `b`, from `first` on. */
FORMULA void interleave(line *mixed, const line *a, const line *b, int first) {
#ifdef __clang__
  UNROLLED for (int i = 0; i < SIDE; i++)(*mixed)[i] = (i % 2 ? *b : *a)[first + i / 2];
#else
  line order = {0};
  UNROLLED for (int i = 0; i < SIDE; i++) order[i] = (same_width)(first + i / 2 + i % 2 * SIDE);
  *mixed = __builtin_shuffle(*a, *b, order);
#endif
}

/* Each round rotates the bits of an element's index by one, until its row and column have swapped. */
FORMULA void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch) {
  line lines[SIDE], mixed[SIDE];
  UNROLLED for (int i = 0; i < SIDE; i++) memcpy(&lines[i], from + i * from_pitch, sizeof(line));
  UNROLLED for (int round = 0; round < __builtin_ctz(SIDE); round++) {
    UNROLLED for (int i = 0; i < SIDE; i++)
        interleave(&mixed[i], &lines[i / 2], &lines[i / 2 + SIDE / 2], i % 2 * SIDE / 2);
    UNROLLED for (int i = 0; i < SIDE; i++) lines[i] = mixed[i];
  }
  UNROLLED for (int i = 0; i < SIDE; i++) memcpy(to + i * to_pitch, &lines[i], sizeof(line));
}

/* The last squares overlap the ones before them, to stay inside the tile. The hardware does not predict reads in this
 * order, so they are prefetched. */
static void transpose(ty_grid to, ty_grid from, ty_extent extent) {
  for (int64_t x = 0; x < extent.width; x += SIDE) {
    for (int64_t y = 0; y < extent.height; y += SIDE) {
      int64_t column = ty_min(x, extent.width - SIDE), row = ty_min(y, extent.height - SIDE);
      UNROLLED for (int i = 0; i < SIDE; i++) __builtin_prefetch(ty_grid_at(&from, row, column + i + LOOK_AHEAD), 0, 2);
      transpose_square(ty_grid_at(&to, row, column), to.pitch, ty_grid_at(&from, row, column), from.step);
    }
  }
}

static void move(const ty_grid *target, const ty_grid *source, ty_extent extent) {
  ty_grid to = *target, from = *source;
  if (extent.width < SHORT_RUN && extent.height > extent.width) {
    to = (ty_grid){to.data, to.pitch, to.step};
    from = (ty_grid){from.data, from.pitch, from.step};
    extent = (ty_extent){extent.height, extent.width};
  }
  if (to.step == SIZE && from.pitch == SIZE && from.step > SIZE && extent.width >= SIDE && extent.height >= SIDE) {
    transpose(to, from, extent);
    return;
  }
  if (to.pitch == extent.width * to.step && from.pitch == extent.width * from.step)
    extent = (ty_extent){extent.width * extent.height, 1};
  for (int64_t row = 0; row < extent.height; row++)
    move_run(ty_grid_at(&to, row, 0), to.step, ty_grid_at(&from, row, 0), from.step, extent.width);
}

/* ---- Indexing ---- */

FORMULA void index_run(bool scatters, char *plain, int64_t plain_step, char *displaced, int64_t displaced_step,
                       int64_t displacement, int64_t count) {
  static const T zero = 0;
  if (displacement < 0) {
    if (!scatters) move_run(plain, plain_step, (const char *)&zero, 0, count);
  } else if (scatters) {
    move_run(displaced + displacement, displaced_step, plain, plain_step, count);
  } else {
    move_run(plain, plain_step, displaced + displacement, displaced_step, count);
  }
}

FORMULA void index_tile(bool scatters, const ty_walk_tile *tile) {
  ty_grid plain = tile->operands[TY_PLAIN], displaced = tile->operands[TY_DISPLACED];
  ty_grid displacements = tile->operands[TY_DISPLACEMENTS];
  ty_extent extent = tile->extent;
  for (int64_t y = 0; y < extent.height; y++) {
    if (displacements.step == 0) {
      index_run(scatters, ty_grid_at(&plain, y, 0), plain.step, ty_grid_at(&displaced, y, 0), displaced.step,
                *(const int64_t *)ty_grid_at(&displacements, y, 0), extent.width);
      continue;
    }
    for (int64_t x = 0; x < extent.width; x++)
      index_run(scatters, ty_grid_at(&plain, y, x), 0, ty_grid_at(&displaced, y, x), 0,
                *(const int64_t *)ty_grid_at(&displacements, y, x), 1);
  }
}

static void gather(const ty_walk_tile *tile) { index_tile(false, tile); }
static void scatter(const ty_walk_tile *tile) { index_tile(true, tile); }
