/* A vector times a matrix of floats. Memory is the limit, so the matrix is read once, in several streams. */
#pragma once

#include "cpu/products/product_loops.h"

/* A run of this many terms is summed in T, and the runs in a double, so that a long sum does not drift. */
enum { STREAMS = 4, RUN_TERMS = 256, WIDEST_STRIP = 2048, BYTES_AHEAD = 8 << 10 };

/* Lines of fewer elements are transposed, as adding up the lanes would cost more. */
enum { SHORT_LINE = 3 * IN_VECTOR };
enum { PARTS = 64 / VECTOR_BYTES };

/* How far to prefetch, in bytes: as far as the same place in lines that are read later. */
FORMULA int64_t distance_ahead(int64_t line_step, int64_t line_length) {
  return ty_ceil_div(BYTES_AHEAD, STREAMS * line_length * (int64_t)sizeof(T)) * STREAMS * line_step;
}

FORMULA void prefetch(const T *element, int64_t ahead) { __builtin_prefetch((const char *)element + ahead, 0, 2); }

FORMULA T sum_lanes(T *lanes) {
  UNROLLED for (int half = LANES / 2; half > 0; half /= 2) {
    VECTORISED for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

/* Columns past the last repeat it, and are not stored. */
FORMULA void dot_columns(const ty_product_block *block, bool shares_row, int64_t first, int64_t ahead) {
  const T *a[STREAMS], *columns[STREAMS];
  UNROLLED for (int x = 0; x < STREAMS; x++) {
    int64_t column = ty_min(first + x, block->extent.width - 1);
    a[x] = (const T *)ty_grid_at(&block->a, shares_row ? 0 : column, 0);
    columns[x] = (const T *)ty_grid_at(&block->b, 0, column);
  }
  int64_t whole = block->depth / LANES * LANES;
  double totals[STREAMS] = {0};
  for (int64_t i = 0; i < whole;) {
    loose_vector sums[STREAMS][PARTS] = {0};
    for (int64_t end = ty_min(i + RUN_TERMS * LANES, whole); i < end; i += LANES) {
      UNROLLED for (int x = 0; x < STREAMS; x++) {
        prefetch(columns[x] + i, ahead);
        if (!shares_row) prefetch(a[x] + i, ahead);
        UNROLLED for (int part = 0; part < PARTS; part++) sums[x][part] +=
            ((const loose_vector *)(a[x] + i))[part] * ((const loose_vector *)(columns[x] + i))[part];
      }
    }
    T lanes[STREAMS][LANES];
    memcpy(lanes, sums, sizeof lanes);
    UNROLLED for (int x = 0; x < STREAMS; x++) totals[x] += sum_lanes(lanes[x]);
  }
  for (int x = 0; x < ty_min(STREAMS, block->extent.width - first); x++) {
    for (int64_t i = whole; i < block->depth; i++) totals[x] += a[x][i] * columns[x][i];
    update((T *)ty_grid_at(&block->c, 0, first + x), from_bytes(block->alpha), (T)totals[x], from_bytes(block->beta));
  }
}

FORMULA void add_rows(T *restrict sums, const ty_product_block *block, int64_t row, int count, ty_span strip,
                      int64_t ahead) {
  const T *rows[STREAMS];
  T a[STREAMS];
  UNROLLED for (int y = 0; y < count; y++) {
    rows[y] = (const T *)ty_grid_at(&block->b, row + y, strip.begin);
    a[y] = element_at(&block->a, 0, row + y);
  }
  int64_t x = 0, width = strip.end - strip.begin;
  for (; x + LANES <= width; x += LANES) {
    UNROLLED for (int y = 0; y < count; y++) prefetch(rows[y] + x, ahead);
    UNROLLED for (int part = 0; part < PARTS; part++) {
      loose_vector sum = ((loose_vector *)(sums + x))[part];
      UNROLLED for (int y = 0; y < count; y++) sum += a[y] * ((const loose_vector *)(rows[y] + x))[part];
      ((loose_vector *)(sums + x))[part] = sum;
    }
  }
  for (; x < width; x++)
    for (int y = 0; y < count; y++) sums[x] += a[y] * rows[y][x];
}

static void weigh_rows(const ty_product_block *block, ty_span strip) {
  int64_t width = strip.end - strip.begin, ahead = distance_ahead(block->b.pitch, width);
  _Alignas(64) T sums[WIDEST_STRIP];
  _Alignas(64) double totals[WIDEST_STRIP];
  memset(totals, 0, (size_t)width * sizeof *totals);
  for (int64_t row = 0; row < block->depth;) {
    int64_t end = ty_min(row + RUN_TERMS, block->depth);
    memset(sums, 0, (size_t)width * sizeof *sums);
    for (; row + STREAMS <= end; row += STREAMS) add_rows(sums, block, row, STREAMS, strip, ahead);
    for (; row < end; row++) add_rows(sums, block, row, 1, strip, ahead);
    VECTORISED for (int64_t x = 0; x < width; x++) totals[x] += sums[x];
  }
  T *c = (T *)ty_grid_at(&block->c, 0, strip.begin), alpha = from_bytes(block->alpha), beta = from_bytes(block->beta);
  if (block->c.step == sizeof(T) && beta == 0) {
    VECTORISED for (int64_t x = 0; x < width; x++) c[x] = times(alpha, (T)totals[x]);
  } else {
    for (int64_t x = 0; x < width; x++) update((T *)((char *)c + x * block->c.step), alpha, (T)totals[x], beta);
  }
}

static void multiply_vector(const ty_product_block *given) {
  ty_product_block block = *given;
  if (block.b.step == sizeof(T)) {
    for (int64_t first = 0; first < block.extent.width; first += WIDEST_STRIP)
      weigh_rows(&block, (ty_span){first, ty_min(first + WIDEST_STRIP, block.extent.width)});
  } else if (block.depth < SHORT_LINE && block.a.pitch == 0 && block.c.step == sizeof(T)) {
    multiply_by_panels(&block);
  } else {
    bool are_long = block.depth * (int64_t)sizeof(T) > 2 * BYTES_AHEAD;
    int64_t ahead = are_long ? BYTES_AHEAD / STREAMS : distance_ahead(block.b.step, block.depth);
    for (int64_t first = 0; first < block.extent.width; first += STREAMS)
      if (block.a.pitch == 0)
        dot_columns(&block, true, first, ahead);
      else
        dot_columns(&block, false, first, ahead);
  }
}
