/* QR by Householder's reflections, for matrices that fit in the cache. A band of a few columns meets all the
 * reflections in turn, and so stays in the nearest one. The signs are those that LAPACK gives. */
#pragma once

#include "cpu/products/panels.h"

#if T_IS_FLOAT

#define EACH_OF_BAND(x) UNROLLED for (int x = 0; x < TY_BAND_COLUMNS; x++)

/* Reflection k is I - tau v v', where v is 0 above row k and 1 in it. Columns end in zeros, up to a whole vector. */
typedef struct {
  int64_t rows, height; /* in elements, and in vectors */
  loose_vector *band, *normals;
  T *taus;
} reflections;

FORMULA T *band_column(const reflections *h, int64_t x) { return (T *)(h->band + x * h->height); }

FORMULA T total_of_lanes(loose_vector vector) {
  T lanes[IN_VECTOR];
  memcpy(lanes, &vector, sizeof lanes);
  UNROLLED for (int half = IN_VECTOR / 2; half > 0; half /= 2) {
    VECTORISED for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

/* ---- Applying reflections ---- */

/* Applies the reflection `current`, whose `weights` are tau v' times the band. The same pass finds those of `next`. */
FORMULA void sweep_band(const reflections *h, bool applies, int64_t current, bool weighs, int64_t next, T *weights) {
  int64_t height = h->height;
  const loose_vector *normal = h->normals + current * height, *next_normal = h->normals + next * height;
  loose_vector *band = h->band, sums[TY_BAND_COLUMNS] = {0};
  for (int64_t y = ty_min(current, next) / IN_VECTOR; y < height; y++) {
    loose_vector row[TY_BAND_COLUMNS], v = normal[y], next_v = next_normal[y];
    EACH_OF_BAND(x) row[x] = band[x * height + y];
    EACH_OF_BAND(x) {
      if (applies) band[x * height + y] = row[x] = plus_product(row[x], -weights[x], v);
      if (weighs) sums[x] += row[x] * next_v;
    }
  }
  if (weighs) EACH_OF_BAND(x) weights[x] = h->taus[next] * total_of_lanes(sums[x]);
}

static void reflect_band(const reflections *h, int64_t first, int64_t last) {
  T weights[TY_BAND_COLUMNS] = {0};
  int64_t step = first < last ? 1 : -1;
  sweep_band(h, false, first, true, first, weights);
  for (int64_t k = first; k != last; k += step) sweep_band(h, true, k, true, k + step, weights);
  sweep_band(h, true, last, false, last, weights);
}

/* ---- Finding one ---- */

FORMULA T squared_length(const loose_vector *v, int64_t begin, int64_t end) {
  loose_vector sums[2] = {0};
  for (; begin + 2 <= end; begin += 2) sums[0] += v[begin] * v[begin], sums[1] += v[begin + 1] * v[begin + 1];
  if (begin < end) sums[0] += v[begin] * v[begin];
  return total_of_lanes(sums[0] + sums[1]);
}

FORMULA bool are_zeros(const T *elements, int64_t begin, int64_t end) {
  while (begin < end && elements[begin] == 0) begin++;
  return begin == end;
}

/* Makes reflection k, which clears that column below row k, and applies it there. No square overflows, as the matrix
 * has been scaled. But a column may be so much smaller than the rest that it must be lifted for its own. */
static void find_reflection(const reflections *h, int64_t k, T *column) {
  const T too_small = (T)(T_BITS == 32 ? 0x1p-80 : 0x1p-600), lift = (T)(T_BITS == 32 ? 0x1p100 : 0x1p700);
  int64_t top = k / IN_VECTOR;
  loose_vector *v = h->normals + k * h->height;
  T *normal = (T *)v;
  memset(normal, 0, (size_t)k * SIZE);
  memcpy(normal + k, column + k, (size_t)(h->height * IN_VECTOR - k) * SIZE);
  h->taus[k] = 0;
  if (are_zeros(column, k + 1, h->rows)) return;

  T squares = squared_length(v, top, h->height), unit = squares < too_small ? lift : 1;
  if (unit != 1) {
    for (int64_t y = top; y < h->height; y++) v[y] *= unit;
    squares = squared_length(v, top, h->height);
  }
  T head = normal[k], image = -copysign(sqrt(squares), head), factor = 1 / (head - image);
  for (int64_t y = top; y < h->height; y++) v[y] *= factor;
  normal[k] = 1;
  h->taus[k] = (image - head) / image;
  column[k] = image / unit;
}

/* ---- A matrix ---- */

static void clear_band(const reflections *h) { memset(h->band, 0, (size_t)h->height * TY_BAND_COLUMNS * VECTOR_BYTES); }

static void load_band(const reflections *h, const T *columns, int64_t count) {
  for (int64_t x = 0; x < count; x++) {
    h->band[(x + 1) * h->height - 1] = (loose_vector){0};
    move_bytes((char *)band_column(h, x), (const char *)(columns + x * h->rows), h->rows * SIZE);
  }
}

FORMULA void store_column(const reflections *h, T *columns, int64_t x) {
  move_bytes((char *)(columns + x * h->rows), (const char *)band_column(h, x), h->rows * SIZE);
}

/* A column is stored as soon as it is done, as the band's later reflections spoil it. */
static void find_r(const reflections *h, T *a, int64_t columns) {
  clear_band(h);
  for (int64_t first = 0; first < columns; first += TY_BAND_COLUMNS, a += TY_BAND_COLUMNS * h->rows) {
    int64_t count = ty_min(TY_BAND_COLUMNS, columns - first);
    load_band(h, a, count);
    if (first > 0) reflect_band(h, 0, ty_min(first, h->rows) - 1);
    for (int64_t x = 0, k = first; x < count; x++, k++) {
      if (k < h->rows) find_reflection(h, k, band_column(h, x));
      store_column(h, a, x);
      if (k < h->rows && x + 1 < count) reflect_band(h, k, k);
    }
  }
}

/* A column of the identity is not moved by the reflections after its own. */
static void find_q(const reflections *h, int64_t found, T *q, int64_t columns) {
  for (int64_t first = 0; first < columns; first += TY_BAND_COLUMNS, q += TY_BAND_COLUMNS * h->rows) {
    int64_t count = ty_min(TY_BAND_COLUMNS, columns - first);
    clear_band(h);
    for (int64_t x = 0; x < count; x++) band_column(h, x)[first + x] = 1;
    reflect_band(h, ty_min(first + count, found) - 1, 0);
    for (int64_t x = 0; x < count; x++) store_column(h, q, x);
  }
}

static void factor_by_reflections(const ty_factor_plan *one, void *room) {
  int64_t height = ty_ceil_div(one->m, IN_VECTOR);
  reflections h = {one->m, height, room, (loose_vector *)room + TY_BAND_COLUMNS * height, (T *)one->values};
  find_r(&h, (T *)one->a, one->n);
  if (one->b) find_q(&h, ty_min(one->m, one->n), (T *)one->b, one->columns);
}

#endif
