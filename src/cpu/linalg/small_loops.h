/* LU and Cholesky for small matrices. Each lane of a vector has a matrix of its own, so no loop has a ragged end, and
 * a matrix gives the same bits in any batch. */
#pragma once

#include "cpu/linalg/condition_loops.h"

#if T_IS_FLOAT

enum { SIDES_TOGETHER = 4 };

typedef __typeof__((loose_vector){0} < 0) lane_truths;

FORMULA loose_vector lanes_where(lane_truths truths, loose_vector chosen, loose_vector other) {
  return (loose_vector)((truths & (lane_truths)chosen) | (~truths & (lane_truths)other));
}

FORMULA loose_vector in_all_lanes(T value) { return value - (loose_vector){0}; }
FORMULA loose_vector magnitudes(loose_vector a) {
  return (loose_vector)((lane_truths)a & ~(lane_truths)in_all_lanes(-0.0));
}

/* Column-major matrices, of which only the first `count` lanes are wanted. */
typedef struct {
  loose_vector *elements;
  int64_t rows, columns, count;
} interleaved;

FORMULA interleaved matrices_of(const ty_factor_plan *p, char *array, int64_t columns) {
  return (interleaved){(loose_vector *)array, p->n, columns, p->batches};
}

FORMULA void swap_rows(const interleaved *m, int64_t lane, int64_t row, int64_t other) {
  T *column = (T *)m->elements + lane;
  for (int64_t j = 0; j < m->columns && row != other; j++, column += m->rows * IN_VECTOR) {
    T kept = column[row * IN_VECTOR];
    column[row * IN_VECTOR] = column[other * IN_VECTOR];
    column[other * IN_VECTOR] = kept;
  }
}

/* y -= factor * x, from `begin` to before `end`. */
FORMULA void take_multiple(loose_vector *y, loose_vector factor, const loose_vector *x, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; i++) y[i] -= factor * x[i];
}

/* ---- LU ---- */

static void choose_pivots(const interleaved *a, int64_t k, const ty_factor_plan *p) {
  const loose_vector *column = a->elements + k * a->rows;
  loose_vector largest = magnitudes(column[k]), row = in_all_lanes((T)k), chosen = row;
  for (int64_t i = k + 1; i < a->rows; i++) {
    lane_truths is_larger = magnitudes(column[i]) > largest;
    row += 1;
    chosen = lanes_where(is_larger, row, chosen);
    largest = lanes_where(is_larger, magnitudes(column[i]), largest);
  }
  for (int64_t lane = 0; lane < a->count; lane++) {
    p->pivots[lane * a->rows + k] = (int32_t)chosen[lane] + 1;
    swap_rows(a, lane, k, (int64_t)chosen[lane]);
    if (largest[lane] == 0 && p->info[lane] == 0) p->info[lane] = (int32_t)k + 1;
  }
}

/* Below a pivot of 0 all is 0 already. */
static void eliminate(const interleaved *a, const ty_factor_plan *p) {
  int64_t n = a->rows;
  for (int64_t k = 0; k < n; k++) {
    choose_pivots(a, k, p);
    loose_vector *column = a->elements + k * n, pivot = lanes_where(column[k] == 0, in_all_lanes(1), column[k]);
    for (int64_t i = k + 1; i < n; i++) column[i] /= pivot;
    for (loose_vector *later = column + n; later < a->elements + n * n; later += n)
      take_multiple(later, later[k], column, k + 1, n);
  }
}

/* One triangle of the factors or of their transpose, in the order in which its unknowns are found. */
typedef struct {
  const loose_vector *corner;
  int64_t n, first, step, row_step, column_step;
  bool has_unit_diagonal;
} lane_triangle;

FORMULA void substitute_columns(const lane_triangle *t, loose_vector *b, int width) {
  loose_vector *x = b + t->first, sums[SIDES_TOGETHER];
  for (int64_t i = 0; i < t->n; i++) {
    const loose_vector *row = t->corner + i * t->row_step;
    UNROLLED for (int j = 0; j < width; j++) sums[j] = x[j * t->n + i * t->step];
    for (int64_t k = 0; k < i; k++) {
      UNROLLED for (int j = 0; j < width; j++) sums[j] -= row[k * t->column_step] * x[j * t->n + k * t->step];
    }
    UNROLLED for (int j = 0; j < width; j++) {
      if (!t->has_unit_diagonal) sums[j] /= row[i * t->column_step];
      x[j * t->n + i * t->step] = sums[j];
    }
  }
}

static void substitute_lanes(const interleaved *a, bool transposes, bool is_upper, const interleaved *b) {
  int64_t n = a->rows, first = is_upper ? n - 1 : 0, step = is_upper ? -1 : 1, j = 0;
  lane_triangle t = {
      a->elements + first * (n + 1), n, first, step, transposes ? step * n : step, transposes ? step : step * n,
      is_upper == transposes};
  for (; j + SIDES_TOGETHER <= b->columns; j += SIDES_TOGETHER)
    substitute_columns(&t, b->elements + j * n, SIDES_TOGETHER);
  for (; j < b->columns; j++) substitute_columns(&t, b->elements + j * n, 1);
}

static void solve_lanes(const interleaved *a, const int32_t *pivots, const interleaved *b) {
  for (int64_t lane = 0; lane < a->count; lane++)
    for (int64_t k = 0; k < a->rows; k++) swap_rows(b, lane, k, pivots[lane * a->rows + k] - 1);
  substitute_lanes(a, false, false, b);
  substitute_lanes(a, false, true, b);
}

static void solve_transposed_lanes(const interleaved *a, const int32_t *pivots, const interleaved *b) {
  substitute_lanes(a, true, false, b);
  substitute_lanes(a, true, true, b);
  for (int64_t lane = 0; lane < a->count; lane++)
    for (int64_t k = a->rows - 1; k >= 0; k--) swap_rows(b, lane, k, pivots[lane * a->rows + k] - 1);
}

static void lu_in_lanes(const ty_factor_plan *p) {
  interleaved a = matrices_of(p, p->a, p->n), b = matrices_of(p, p->b, p->columns);
  if (!p->is_factored) eliminate(&a, p);
  if (p->b) (p->transposes ? solve_transposed_lanes : solve_lanes)(&a, p->pivots, &b);
}

/* ---- Cholesky ---- */

static void cholesky_in_lanes(const ty_factor_plan *p) {
  int64_t n = p->n;
  loose_vector *a = (loose_vector *)p->a;
  for (int64_t k = 0; k < n; k++) {
    loose_vector *column = a + k * n;
    T *pivots = (T *)&column[k];
    for (int64_t lane = 0; lane < p->batches; lane++)
      if (!(pivots[lane] > 0) && p->info[lane] == 0) p->info[lane] = (int32_t)k + 1;
    EACH_LANE(lane) pivots[lane] = sqrt(pivots[lane]);
    for (int64_t i = k + 1; i < n; i++) column[i] /= column[k];
    for (int64_t j = k + 1; j < n; j++) take_multiple(a + j * n, column[j], column, j, n);
  }
}

/* ---- A batch ---- */

/* Takes `count` arrays of that length into the lanes. The other lanes get zeros. */
static void interleave_arrays(char *lanes, const char *packed, int64_t length, int64_t count) {
  if (count < IN_VECTOR) memset(lanes, 0, (size_t)length * VECTOR_BYTES);
  move(&(ty_grid){lanes, SIZE, VECTOR_BYTES}, &(ty_grid){(char *)packed, length * SIZE, SIZE},
       (ty_extent){count, length});
}

static void separate_arrays(char *packed, const char *lanes, int64_t length, int64_t count) {
  move(&(ty_grid){packed, SIZE, length * SIZE}, &(ty_grid){(char *)lanes, VECTOR_BYTES, SIZE},
       (ty_extent){length, count});
}

static void factor_lanes(const ty_factor_plan *given, char *room) {
  int64_t count = given->batches, n = given->n, of_a = n * n, of_b = n * given->columns;
  ty_factor_plan p = *given;
  p.a = room;
  p.b = given->b ? room + of_a * VECTOR_BYTES : NULL;
  p.exponents = room + (of_a + of_b) * VECTOR_BYTES;
  interleave_arrays(p.a, given->a, of_a, count);
  if (p.b) interleave_arrays(p.b, given->b, of_b, count);
  if (given->exponents) {
    solve_scaled(&p, lu_in_lanes, (T *)p.exponents + 2 * n * IN_VECTOR, IN_VECTOR);
    separate_arrays(given->exponents, p.exponents, 2 * n, count);
  } else {
    (p.method == TY_LU ? lu_in_lanes : cholesky_in_lanes)(&p);
  }
  if (!p.is_factored) separate_arrays(given->a, p.a, of_a, count);
  if (p.b) separate_arrays(given->b, p.b, of_b, count);
}

static void factor_small(const ty_factor_plan *plan, void *room) {
  for (int64_t done = 0; done < plan->batches; done += IN_VECTOR) {
    ty_factor_plan some = ty_some_matrices(plan, done, ty_min(IN_VECTOR, plan->batches - done));
    factor_lanes(&some, room);
  }
}

#endif
