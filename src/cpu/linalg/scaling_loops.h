/* Scaling a system of equations by powers of two, while its matrix is in the cache. The exponents are those that
 * ops/linalg/scaled_lu.c finds for other backends. */
#pragma once

#include "cpu/loops/common.h"

#if T_IS_FLOAT

/* ---- Exponents, which are whole numbers in a T. No conversion is used, as few instruction sets vectorise one. ---- */

enum { FRACTION_BITS = T_BITS == 32 ? 23 : 52, EXPONENT_BIAS = T_BITS == 32 ? 127 : 1023, EXPONENT_OF_ZERO = -10000 };

/* Added to a whole number, this leaves that number in the low bits. */
#define FRACTION_RANGE ((T)(1ULL << FRACTION_BITS))
#define FINDING_MOST _Pragma("omp simd reduction(max : most)")

typedef union {
  T value;
  same_width bits;
} float_fields;

FORMULA T whole_exponent(T a) {
  T size = fabs(a);
  bool is_small = size < 1;
  same_width field = (float_fields){size * (is_small ? FRACTION_RANGE : 1)}.bits >> FRACTION_BITS;
  T biased = (float_fields){.bits = field | (float_fields){FRACTION_RANGE}.bits}.value - FRACTION_RANGE;
  return size == 0 ? EXPONENT_OF_ZERO : biased - (T)(is_small ? EXPONENT_BIAS + FRACTION_BITS : EXPONENT_BIAS);
}

FORMULA T between(T value, T least, T most) {
  value = value > least ? value : least;
  return value < most ? value : most;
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

/* ---- Columns, whose elements have an exponent each ---- */

/* Exponents that are this near to 0 can be added up, and applied in one step. */
FORMULA bool is_moderate(T exponent) { return fabs(exponent) < EXPONENT_BIAS / 2; }

static bool are_moderate(int64_t count, const T *exponents) {
  T most = 0;
  FINDING_MOST for (int64_t i = 0; i < count; i++) most = most > fabs(exponents[i]) ? most : fabs(exponents[i]);
  return is_moderate(most);
}

typedef struct {
  const T *each;
  int64_t count;
  bool are_moderate;
} row_exponents;

FORMULA row_exponents exponents_at(const T *each, int64_t count) {
  return (row_exponents){each, count, are_moderate(count, each)};
}

/* The exponent of the largest element, once the rows' have been applied. */
FORMULA T highest_exponent(const T *column, row_exponents rows) {
  T most = -INFINITY;
  FINDING_MOST for (int64_t i = 0; i < rows.count; i++) {
    T exponent = whole_exponent(column[i]) + rows.each[i];
    most = most > exponent ? most : exponent;
  }
  return most;
}

FORMULA void scale_column(T *column, row_exponents rows, T own) {
  if (rows.are_moderate && is_moderate(own)) {
    VECTORISED for (int64_t i = 0; i < rows.count; i++) column[i] *= two_to_the(rows.each[i] + own);
  } else {
    VECTORISED for (int64_t i = 0; i < rows.count; i++) column[i] = times_two_to_the(column[i], rows.each[i] + own);
  }
}

/* ---- One system ---- */

/* Says whether all of the matrix is finite. */
static bool find_row_exponents(int64_t n, const T *a, T target, T *rows) {
  memset(rows, 0, (size_t)n * sizeof(T));
  for (const T *column = a; column < a + n * n; column += n) {
    VECTORISED for (int64_t i = 0; i < n; i++) {
      T size = fabs(column[i]) < T_HIGHEST ? fabs(column[i]) : T_HIGHEST;
      rows[i] = rows[i] > size ? rows[i] : size;
    }
  }
  T most = 0;
  FINDING_MOST for (int64_t i = 0; i < n; i++) {
    most = most > rows[i] ? most : rows[i];
    rows[i] = target - whole_exponent(rows[i]);
  }
  return most < T_HIGHEST;
}

static void equilibrate(const ty_factor_plan *one) {
  int64_t n = one->n;
  T *a = (T *)one->a, *exponents = (T *)one->exponents, target = (T)ty_target_exponent(one->dtype);
  if (find_row_exponents(n, a, target, exponents)) {
    row_exponents rows = exponents_at(exponents, n);
    for (int64_t j = 0; j < n; j++) exponents[n + j] = target - highest_exponent(a + j * n, rows);
    for (int64_t j = 0; j < n; j++) scale_column(a + j * n, rows, exponents[n + j]);
  } else {
    memset(a, 0, (size_t)(n * n) * sizeof(T));
    for (int64_t i = 0; i < 2 * n; i++) exponents[i] = NAN;
  }
  if (one->scaled) memcpy(one->scaled, a, (size_t)(n * n) * sizeof(T));
}

/* The equations of the transposed system are the columns. */
FORMULA row_exponents exponents_of(const ty_factor_plan *one, bool of_unknowns) {
  return exponents_at((const T *)one->exponents + (of_unknowns != one->transposes ? one->n : 0), one->n);
}

FORMULA bool was_finite(const ty_factor_plan *one) { return !isnan(*(const T *)one->exponents); }

static void scale_sides(const ty_factor_plan *one, void *shifts) {
  row_exponents rows = exponents_of(one, false);
  T *column = (T *)one->b, highest = (T)ty_highest_side_exponent(one->dtype);
  for (int64_t j = 0; j < one->columns && was_finite(one); j++, column += one->n) {
    T exponent = highest_exponent(column, rows);
    ((T *)shifts)[j] = between(exponent, 0, highest) - exponent;
    scale_column(column, rows, ((T *)shifts)[j]);
  }
}

static void unscale_solutions(const ty_factor_plan *one, const void *shifts) {
  row_exponents rows = exponents_of(one, true);
  T *b = (T *)one->b;
  if (was_finite(one))
    for (int64_t j = 0; j < one->columns; j++) scale_column(b + j * one->n, rows, -((const T *)shifts)[j]);
  else
    for (int64_t i = 0; i < (int64_t)one->n * one->columns; i++) b[i] = NAN;
}

#endif
