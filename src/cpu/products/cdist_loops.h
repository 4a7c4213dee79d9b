/* Distances between rows, and their gradient. Both are laid out as a product of matrices, with another term. */
#pragma once

#include "cpu/products/panels.h"

#if T_IS_FLOAT

#include "plans/products/cdist_formulas.h"

/* A strip has its sums in registers. Its rows that lie past the last repeat it, and are not stored. */
enum { STRIP_HEIGHT = 4, STRIP_WIDTH = 2 * IN_VECTOR };

#define EACH_OF_STRIP(y, x) UNROLLED for (int y = 0; y < STRIP_HEIGHT; y++) UNROLLED for (int x = 0; x < 2; x++)
#define NOTING_DOUBTS _Pragma("omp simd reduction(| : doubts)")

FORMULA T *row_of(const char *matrices, int64_t batch, int64_t rows, int64_t row, int64_t length) {
  return (T *)matrices + (batch * rows + row) * length;
}

FORMULA loose_vector vector_of(const panel *b, int64_t row, int x) {
  return ((const loose_vector *)&b->elements[row * STRIP_WIDTH])[x];
}

/* ---- Distances. A panel holds rows of b as its columns. ---- */

static double scaled_distance(const ty_cdist_plan *plan, const T *a, const T *b) {
  double largest = 0, total = 0;
  for (int64_t k = 0; k < plan->length; k++) largest = larger_total(largest, fabs((double)a[k] - b[k]));
  if (!can_scale_by(largest)) return largest;
  for (int64_t k = 0; k < plan->length; k++) total += power_of(((double)a[k] - b[k]) / largest, plan->p);
  return largest * pow(total, 1 / plan->p);
}

FORMULA loose_vector with_differences(int norm, T p, loose_vector totals, loose_vector differences) {
  EACH_LANE(lane) totals[lane] = with_difference(norm, p, totals[lane], differences[lane]);
  return totals;
}

/* `totals` are those of one row of a, with the rows of b in the panel. */
FORMULA void deliver_distances(int norm, const ty_cdist_plan *plan, int64_t batch, int64_t row, const panel *b,
                               const T *totals) {
  T *distances = row_of(plan->distances, batch, plan->rows, row, plan->other_rows) + b->first_column, p = (T)plan->p;
  same_width doubts = 0;
  NOTING_DOUBTS for (int64_t x = 0; x < b->extent.width; x++) {
    distances[x] = distance_from(norm, p, totals[x]);
    doubts |= needs_scaling(norm, p, totals[x]);
  }
  for (int64_t x = 0; doubts && x < b->extent.width; x++)
    if (needs_scaling(norm, p, totals[x]))
      distances[x] = (T)scaled_distance(plan, row_of(plan->a, batch, plan->rows, row, plan->length),
                                        row_of(plan->b, batch, plan->other_rows, b->first_column + x, plan->length));
}

/* The panels of a long row are added up in double, so that it does not drift. */
FORMULA void measure_strips(int norm, const ty_cdist_plan *plan, const ty_matrix_part *part, const panel *b,
                            double (*so_far)[STRIP_WIDTH]) {
  const T *a = row_of(plan->a, part->batch, plan->rows, part->row, plan->length) + b->first_row, p = (T)plan->p;
  for (int64_t first = 0; first < part->extent.height; first += STRIP_HEIGHT) {
    int64_t last = ty_min(STRIP_HEIGHT, part->extent.height - first) - 1;
    loose_vector totals[STRIP_HEIGHT][2] = {0}, stored[STRIP_HEIGHT][2];
    for (int64_t k = 0; k < b->extent.height; k++) {
      EACH_OF_STRIP(y, x) {
        loose_vector differences = a[(first + ty_min(y, last)) * plan->length + k] - vector_of(b, k, x);
        totals[y][x] = with_differences(norm, p, totals[y][x], differences);
      }
    }
    EACH_OF_STRIP(y, x) stored[y][x] = totals[y][x];
    for (int64_t y = 0; y <= last; y++) {
      T *own = (T *)stored[y];
      double *wide = so_far[first + y];
      if (plan->length > PANEL_DEPTH) {
        VECTORISED for (int x = 0; x < STRIP_WIDTH; x++) own[x] = (T)(wide[x] = both_totals(norm, wide[x], own[x]));
      }
      if (b->first_row + PANEL_DEPTH >= plan->length)
        deliver_distances(norm, plan, part->batch, part->row + first + y, b, own);
    }
  }
}

static void measure_distances(const ty_cdist_plan *plan, const ty_matrix_part *part) {
  ty_grid others = {(char *)row_of(plan->b, part->batch, plan->other_rows, 0, plan->length),
                    plan->length * (int64_t)sizeof(T), sizeof(T)};
  ty_extent whole = {part->column + part->extent.width, plan->length};
  double so_far[TY_CDIST_ROWS][STRIP_WIDTH];
  panel b;
  for (int64_t column = part->column; column < whole.width; column += STRIP_WIDTH) {
    if (plan->length > PANEL_DEPTH) memset(so_far, 0, (size_t)part->extent.height * sizeof so_far[0]);
    for (int64_t k = 0; k < plan->length; k += PANEL_DEPTH) {
      fill_panel(&b, &others, whole, k, column, STRIP_WIDTH);
#define X(norm)                                                                                                        \
  case norm: measure_strips(norm, plan, part, &b, so_far); break;
      switch (plan->norm) { X(TY_NORM_0) X(TY_NORM_1) X(TY_NORM_2) X(TY_NORM_INFINITY) X(TY_NORM_P) }
#undef X
    }
  }
}

/* ---- Gradients. A panel holds rows of b as they are. ---- */

/* Those of some rows of a with as many rows of b as a panel has. */
typedef struct {
  ty_grid factors, distances;
} pairs;

FORMULA loose_vector with_slopes(slope_rule rule, T p, loose_vector totals, T factor, T distance,
                                 loose_vector differences) {
  EACH_LANE(lane) totals[lane] = with_slope(rule, p, totals[lane], factor, distance, differences[lane]);
  return totals;
}

FORMULA void add_strips(slope_rule rule, const ty_cdist_gradient_plan *plan, const ty_matrix_part *part, const panel *b,
                        pairs between) {
  const ty_cdist_plan *of = &plan->of;
  const T *a = row_of(of->a, part->batch / plan->runs, of->rows, part->row, of->length) + b->first_column, p = (T)of->p;
  T *result = row_of(plan->result, part->batch, of->rows, part->row, of->length) + b->first_column;
  bool is_first = b->first_row % plan->run_length == 0;
  for (int64_t first = 0; first < part->extent.height; first += STRIP_HEIGHT) {
    int64_t last = ty_min(STRIP_HEIGHT, part->extent.height - first) - 1;
    loose_vector totals[STRIP_HEIGHT][2] = {0}, own[STRIP_HEIGHT][2], stored[STRIP_HEIGHT][2];
    EACH_OF_STRIP(y, x)
    own[y][x] = load_lanes(a + (first + ty_min(y, last)) * of->length + x * IN_VECTOR, b->extent.width - x * IN_VECTOR);
    for (int64_t other = 0; other < b->extent.height; other++) {
      EACH_OF_STRIP(y, x) {
        int64_t row = first + ty_min(y, last);
        totals[y][x] = with_slopes(rule, p, totals[y][x], element_at(&between.factors, row, other),
                                   element_at(&between.distances, row, other), own[y][x] - vector_of(b, other, x));
      }
    }
    EACH_OF_STRIP(y, x) stored[y][x] = totals[y][x];
    for (int64_t y = 0; y <= last; y++) {
      T *target = result + (first + y) * of->length;
      VECTORISED for (int64_t x = 0; x < b->extent.width; x++) target[x] =
          ((const T *)stored[y])[x] + (is_first ? 0 : target[x]);
    }
  }
}

/* Puts the weights in the place of the gradient, if all are sound. They are laid out as that is. */
static bool weigh(pairs *between, bool transposed, ty_extent extent, T *weights) {
  int64_t lines = transposed ? extent.width : extent.height, length = transposed ? extent.height : extent.width;
  int64_t pitch = transposed ? between->factors.step : between->factors.pitch, own_pitch = length * (int64_t)sizeof(T);
  same_width doubts = 0;
  for (int64_t y = 0; y < lines; y++) {
    const T *g = (const T *)(between->factors.data + y * pitch),
            *distances = (const T *)(between->distances.data + y * pitch);
    NOTING_DOUBTS for (int64_t x = 0; x < length; x++) {
      T weight = weights[y * length + x] = weight_of(g[x], distances[x]);
      doubts |= is_sound(weight, distances[x]) ? 0 : 1;
    }
  }
  if (!doubts)
    between->factors = transposed ? (ty_grid){(char *)weights, own_pitch, sizeof(T)}
                                  : (ty_grid){(char *)weights, sizeof(T), own_pitch};
  return !doubts;
}

static ty_grid pairs_in(const char *matrices, const ty_cdist_gradient_plan *plan, int64_t batch, int64_t row,
                        int64_t other) {
  const ty_cdist_plan *of = &plan->of;
  int64_t size = sizeof(T);
  if (plan->transposed)
    return (ty_grid){(char *)(row_of(matrices, batch, of->other_rows, other, of->rows) + row), of->rows * size, size};
  return (ty_grid){(char *)(row_of(matrices, batch, of->rows, row, of->other_rows) + other), size,
                   of->other_rows * size};
}

/* The part's batch counts runs. */
static void add_up_slopes(const ty_cdist_gradient_plan *plan, const ty_matrix_part *part) {
  const ty_cdist_plan *of = &plan->of;
  int64_t batch = part->batch / plan->runs, start = part->batch % plan->runs * plan->run_length;
  ty_grid others = {(char *)row_of(of->b, batch, of->other_rows, 0, of->length), sizeof(T),
                    of->length * (int64_t)sizeof(T)};
  ty_extent whole = {part->column + part->extent.width, ty_min(start + plan->run_length, of->other_rows)};
  T weights[TY_CDIST_ROWS * PANEL_DEPTH];
  panel b;
  for (int64_t other = start; other < whole.height; other += PANEL_DEPTH) {
    pairs between = {pairs_in(plan->gradient, plan, batch, part->row, other),
                     pairs_in(of->distances, plan, batch, part->row, other)};
    ty_extent extent = {ty_min(PANEL_DEPTH, whole.height - other), part->extent.height};
    slope_rule rule = of->norm == TY_NORM_1 ? BY_SIGN : BY_POWER;
    if (of->norm == TY_NORM_2) rule = weigh(&between, plan->transposed, extent, weights) ? BY_WEIGHT : BY_RATIO;
    for (int64_t column = part->column; column < whole.width; column += STRIP_WIDTH) {
      fill_panel(&b, &others, whole, other, column, STRIP_WIDTH);
#define X(rule)                                                                                                        \
  case rule: add_strips(rule, plan, part, &b, between); break;
      switch (rule) { X(BY_SIGN) X(BY_WEIGHT) X(BY_RATIO) X(BY_POWER) }
#undef X
    }
  }
}

#endif
