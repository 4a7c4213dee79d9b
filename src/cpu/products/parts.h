/* Cuts a batch of matrices into rectangles, for threads to share. */
#pragma once

#include "base/threads.h"
#include "cpu/loops.h"

typedef struct {
  ty_extent whole, extent; /* of a matrix, and of a part that is not at its edge */
  int64_t across, down, count;
} ty_parts;

/* Parts are smaller than `most` if some threads would otherwise have none. */
static inline ty_parts ty_cut_matrices(int64_t batches, ty_extent whole, ty_extent most) {
  enum { LEAST_SIDE = 32 };
  ty_parts parts = {whole, most};
  for (;;) {
    parts.across = ty_ceil_div(whole.width, parts.extent.width);
    parts.down = ty_ceil_div(whole.height, parts.extent.height);
    parts.count = batches * parts.down * parts.across;
    bool is_wider = ty_min(whole.width, parts.extent.width) >= ty_min(whole.height, parts.extent.height);
    int64_t *side = is_wider ? &parts.extent.width : &parts.extent.height;
    if (ty_min(*side, is_wider ? whole.width : whole.height) <= LEAST_SIDE || parts.count >= ty_threads()) return parts;
    *side /= 2;
  }
}

static inline ty_matrix_part ty_part_at(const ty_parts *parts, int64_t number) {
  if (parts->across * parts->down == 1) return (ty_matrix_part){number, 0, 0, parts->whole};
  int64_t row = number / parts->across % parts->down * parts->extent.height;
  int64_t column = number % parts->across * parts->extent.width;
  ty_extent extent = {ty_min(parts->extent.width, parts->whole.width - column),
                      ty_min(parts->extent.height, parts->whole.height - row)};
  return (ty_matrix_part){number / parts->across / parts->down, row, column, extent};
}

/* How many parts are worth a thread, if each of their elements takes `depth` terms. */
static inline int64_t ty_grain_of_parts(const ty_parts *parts, int64_t depth) {
  enum { TERMS_PER_THREAD = 1 << 17, CALL_COST = 256 };
  ty_extent extent = ty_part_at(parts, 0).extent;
  return TERMS_PER_THREAD / (extent.width * extent.height * ty_min(depth, TERMS_PER_THREAD) + CALL_COST);
}

static inline ty_grid ty_turned(ty_grid grid) { return (ty_grid){grid.data, grid.pitch, grid.step}; }

/* Taking a piece interrupts a stream of memory. So pieces have several times the `least` items that are worth a thread,
 * if each thread still gets two. */
static inline void ty_stream_in_parallel(int64_t count, int64_t least, ty_work *work, void *context) {
  ty_parallel(count, ty_max(least, ty_min(4 * least, count / (2 * ty_threads()))), work, context);
}
