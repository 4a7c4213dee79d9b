/* Scaling a system of equations by powers of two, while its matrix is in the cache. The exponents are those that
 * ops/linalg/scaled_lu.c finds for other backends.
 *
 * `lanes` is 1 for one system. Or it is IN_VECTOR, and each element of the plan's arrays is a vector, with a system in
 * each lane. */
#pragma once

#include "cpu/products/panels.h"

#if T_IS_FLOAT

#define EACH_SYSTEM(lane) VECTORISED for (int lane = 0; lane < lanes; lane++)

/* Runs the statements for each row `i` of a column and each `lane`, whose element is `at`. */
#define DOWN_A_COLUMN(rows, ...)                                                                                       \
  do {                                                                                                                 \
    if (lanes == 1) {                                                                                                  \
      VECTORISED for (int64_t i = 0; i < (rows); i++) {                                                                \
        __attribute__((unused)) const int64_t at = i, lane = 0;                                                        \
        __VA_ARGS__;                                                                                                   \
      }                                                                                                                \
    } else {                                                                                                           \
      for (int64_t i = 0; i < (rows); i++) EACH_SYSTEM(lane) {                                                         \
          int64_t at = i * lanes + lane;                                                                               \
          __VA_ARGS__;                                                                                                 \
        }                                                                                                              \
    }                                                                                                                  \
  } while (0)

/* Unlike `larger`, these give no thought to NaN, and so take one instruction. */
FORMULA T higher(T a, T b) { return a > b ? a : b; }
FORMULA T lower(T a, T b) { return a < b ? a : b; }
FORMULA T between(T value, T least, T most) { return lower(higher(value, least), most); }

/* ---- Exponents, which are whole numbers in a T. No conversion is used, as few instruction sets vectorise one. ---- */

enum { EXPONENT_OF_ZERO = -10000 };

/* Added to a whole number, this leaves that number in the low bits. */
#define FRACTION_RANGE ((T)(1ULL << FRACTION_BITS))

FORMULA T whole_exponent(T a) {
  T size = fabs(a);
  bool is_small = size < 1;
  same_width field = (float_fields){size * (is_small ? FRACTION_RANGE : 1)}.bits >> FRACTION_BITS;
  T biased = (float_fields){.bits = field | (float_fields){FRACTION_RANGE}.bits}.value - FRACTION_RANGE;
  return size == 0 ? EXPONENT_OF_ZERO : biased - (T)(is_small ? EXPONENT_BIAS + FRACTION_BITS : EXPONENT_BIAS);
}

FORMULA T normal_exponent(T exponent) { return between(exponent, 1 - EXPONENT_BIAS, EXPONENT_BIAS); }

FORMULA T two_to_the(T normal) {
  return (float_fields){.bits = (float_fields){normal + (FRACTION_RANGE + EXPONENT_BIAS)}.bits << FRACTION_BITS}.value;
}

/* In three steps that go the same way. The longest is the last, so that a subnormal result is rounded once. */
FORMULA T times_two_to_the(T a, T exponent) {
  T last = normal_exponent(exponent), middle = normal_exponent(exponent - last);
  return a * two_to_the(normal_exponent(exponent - last - middle)) * two_to_the(middle) * two_to_the(last);
}

/* ---- Columns, which have an exponent of their own beside one for each row ---- */

/* Exponents that are this near to 0 can be added up, and applied in one step. */
FORMULA bool are_moderate(const T *exponents, int64_t count) {
  same_width are_far = 0;
#pragma omp simd reduction(| : are_far)
  for (int64_t i = 0; i < count; i++) are_far |= !(2 * fabs(exponents[i]) < EXPONENT_BIAS - 1);
  return !are_far;
}

typedef struct {
  const T *each;
  int64_t count;
  bool are_moderate;
} row_exponents;

FORMULA row_exponents exponents_at(const T *each, int64_t count, int lanes) {
  return (row_exponents){each, count, are_moderate(each, count * lanes)};
}

/* The exponent of the largest element, once the rows' have been applied. */
FORMULA void find_highest(const T *column, row_exponents rows, T *highest, int lanes) {
  if (lanes == 1) {
    T most = T_LOWEST;
#pragma omp simd reduction(max : most)
    for (int64_t i = 0; i < rows.count; i++) most = higher(most, whole_exponent(column[i]) + rows.each[i]);
    *highest = most;
    return;
  }
  EACH_SYSTEM(lane) highest[lane] = T_LOWEST;
  DOWN_A_COLUMN(rows.count, highest[lane] = higher(highest[lane], whole_exponent(column[at]) + rows.each[at]));
}

FORMULA void scale_column(T *column, row_exponents rows, const T *own, int lanes) {
  if (rows.are_moderate && are_moderate(own, lanes))
    DOWN_A_COLUMN(rows.count, column[at] *= two_to_the(rows.each[at] + own[lane]));
  else
    DOWN_A_COLUMN(rows.count, column[at] = times_two_to_the(column[at], rows.each[at] + own[lane]));
}

/* ---- Systems ---- */

/* NaN counts as infinity. */
FORMULA void find_largest_of_rows(const T *a, int64_t n, T *largest, int lanes) {
  DOWN_A_COLUMN(n, largest[at] = 0);
  for (const T *column = a; column < a + n * n * lanes; column += n * lanes)
    DOWN_A_COLUMN(n, largest[at] = higher(largest[at], lower(fabs(column[at]), T_HIGHEST)));
}

static void fill_lane(T *first, int64_t count, int lanes, T value) {
  for (int64_t i = 0; i < count; i++) first[i * lanes] = value;
}

FORMULA void equilibrate(const ty_factor_plan *p, int lanes) {
  int64_t n = p->n;
  T *a = (T *)p->a, *exponents = (T *)p->exponents, target = (T)ty_target_exponent(p->dtype);
  T largest[IN_VECTOR] = {0}, own[IN_VECTOR];
  find_largest_of_rows(a, n, exponents, lanes);
  for (int64_t i = 0; i < n; i++) EACH_SYSTEM(lane) largest[lane] = higher(largest[lane], exponents[i * lanes + lane]);
  DOWN_A_COLUMN(n, exponents[at] = target - whole_exponent(exponents[at]));
  row_exponents rows = exponents_at(exponents, n, lanes);
  for (int64_t j = 0; j < n; j++) {
    find_highest(a + j * n * lanes, rows, own, lanes);
    EACH_SYSTEM(lane) exponents[(n + j) * lanes + lane] = own[lane] = target - own[lane];
    scale_column(a + j * n * lanes, rows, own, lanes);
  }
  for (int lane = 0; lane < lanes; lane++)
    if (isinf(largest[lane])) fill_lane(a + lane, n * n, lanes, 0), fill_lane(exponents + lane, 2 * n, lanes, NAN);
}

FORMULA row_exponents exponents_of(const ty_factor_plan *p, bool of_unknowns, int lanes) {
  return exponents_at((const T *)p->exponents + (of_unknowns ? p->n * lanes : 0), p->n, lanes);
}

/* `shifts` gets the exponent that will undo each column's own. */
FORMULA void scale_sides(const ty_factor_plan *p, T *shifts, int lanes) {
  row_exponents rows = exponents_of(p, false, lanes);
  T *column = (T *)p->b, highest = (T)ty_highest_side_exponent(p->dtype), own[IN_VECTOR];
  for (int64_t j = 0; j < p->columns; j++, column += rows.count * lanes) {
    find_highest(column, rows, own, lanes);
    EACH_SYSTEM(lane) own[lane] = between(own[lane], 0, highest) - own[lane], shifts[j * lanes + lane] = -own[lane];
    scale_column(column, rows, own, lanes);
  }
}

FORMULA void unscale_solutions(const ty_factor_plan *p, const T *shifts, int lanes) {
  row_exponents rows = exponents_of(p, true, lanes);
  T *b = (T *)p->b;
  for (int64_t j = 0; j < p->columns; j++) scale_column(b + j * rows.count * lanes, rows, shifts + j * lanes, lanes);
  for (int lane = 0; lane < lanes; lane++)
    if (isnan(rows.each[lane])) fill_lane(b + lane, rows.count * p->columns, lanes, NAN);
}

#endif
