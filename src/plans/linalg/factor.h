/* LAPACK's factorizations, of float32, float64 or their complex dtypes, for which a transpose is conjugated too. */
#pragma once

#include "plans/plan.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

typedef enum {
  TY_TRIANGULAR, /* b becomes the solution of a x = b. a is only read */
  TY_LU,         /* a becomes L and U, with `pivots`; b, if there is one, becomes the solution of a x = b */
  TY_CHOLESKY,   /* the lower triangle of a becomes L */
  TY_QR,         /* the upper triangle of a becomes R; b, if there is one, becomes the first columns of Q */
  TY_EIGH,       /* from its lower triangle, a becomes the eigenvectors, and `values` ascend */
  TY_SVD,        /* b becomes U, `right` the transpose of V, and `values` descend; a is lost */
  /* `values` are complex, b becomes the eigenvectors, and a is lost. A real matrix has each conjugate pair side by
   * side, the one above the real axis first, and their two columns are the real and the imaginary part of that one's
   * vector. A backend need not support it. */
  TY_EIG
} ty_factoring;

/* In `info`, beside the libraries' positive codes. */
enum { TY_NOT_FINITE = -1, TY_ILL_CONDITIONED = -2, TY_UNSTABLE = -3 };

/* A probe is multiplied by this, so that substitution past a tiny pivot does not overflow. */
#define TY_PROBE_SIZE 0x1p-40

/* The error that a probe shows counts this many times, as it is only the first term of a series. */
#define TY_ERROR_WEIGHT 4

/* No null vector with a pattern is orthogonal to these. The row counts from 0. */
FORMULA double ty_probe_element(int row) { return sin((row + 1.0) * (row + 1.0)); }

/* Matrices are column-major and packed, one after the other, and each has fewer than 2^31 elements. Only QR and an LU
 * with no b take any that are not square. Only one that is triangular or has `exponents` can have an element that is
 * not finite. Unused arrays are NULL. */
typedef struct {
  ty_factoring method;
  ty_dtype dtype;
  int64_t batches;
  int m, n, columns;
  char *a, *b, *right;           /* m by n, m by `columns`, and n by n */
  char *values;                  /* min(m, n) a matrix; for QR, room for the factors of its reflections */
  int32_t *pivots;               /* min(m, n) a matrix: the row, from 1, that each was swapped with */
  int32_t *info;                 /* zeros, which become LAPACK's positive word for each matrix that fails */
  bool upper, has_unit_diagonal; /* of a triangular matrix */
  bool is_right;                 /* likewise: b is `columns` by n, and the system is x a = b */
  bool is_factored;              /* for LU: a and `pivots` are from an earlier plan */
  bool transposes;               /* the system is that of a's transpose, which here is not conjugated */
  bool skips_vectors;            /* for EIGH. SVD and EIG do so if they have no b */

  /* The rest is for a new LU of real numbers, and a backend need not support it. With `exponents`, a is scaled by
   * powers of two and then lost, while b gets the solution of the system as given. A matrix that is not finite keeps an
   * `info` and a spread of 0, and all else of it becomes NaN. */
  bool estimates_condition;   /* `info` also gets the verdict of ops/linalg/condition.c */
  char *exponents;            /* 2n a matrix: for its rows, and then for its columns */
  int32_t *spreads;           /* zeros, which become the distance between the extremes of the rows' exponents */
  double *fractions, *powers; /* one a matrix: its determinant is the first times 2 to the second */
} ty_factor_plan;

/* The largest elements are scaled high enough that an element which was subnormal beside them becomes normal. */
static inline int ty_target_exponent(ty_dtype dtype) { return ty_dtypes[ty_real_dtype(dtype)].precision + 6; }
/* The largest element of a right-hand side is brought to an exponent between 0 and this. */
static inline int ty_highest_side_exponent(ty_dtype dtype) { return ty_real_dtype(dtype) == TY_FLOAT32 ? 110 : 1000; }

static inline ty_dtype ty_dtype_of_values(const ty_factor_plan *plan) {
  if (plan->method == TY_EIG) return ty_complex_dtype(plan->dtype);
  return plan->method == TY_QR ? plan->dtype : ty_real_dtype(plan->dtype);
}

static inline void ty_list_factor(ty_operand_list *list, ty_factor_plan *plan) {
  int64_t batches = plan->batches;
  int of_factors = plan->method == TY_TRIANGULAR || plan->is_factored ? TY_READS : TY_UPDATES;
  ty_list_array(list, of_factors, &plan->a, plan->dtype, batches * plan->m * plan->n);
  ty_list_array(list, TY_UPDATES, &plan->b, plan->dtype, batches * plan->m * plan->columns);
  ty_list_array(list, TY_UPDATES, &plan->right, plan->dtype, batches * plan->n * plan->n);
  ty_list_array(list, TY_UPDATES, &plan->values, ty_dtype_of_values(plan), batches * ty_min(plan->m, plan->n));
  ty_list_array(list, of_factors, &plan->pivots, TY_INT32, batches * ty_min(plan->m, plan->n));
  ty_list_array(list, TY_UPDATES, &plan->info, TY_INT32, batches);
  ty_list_array(list, TY_WRITES, &plan->exponents, plan->dtype, batches * 2 * plan->n);
  ty_list_array(list, TY_UPDATES, &plan->spreads, TY_INT32, batches);
  ty_list_array(list, TY_WRITES, &plan->fractions, TY_FLOAT64, batches);
  ty_list_array(list, TY_WRITES, &plan->powers, TY_FLOAT64, batches);
}

/* The plan for `count` of the matrices, after skipping `skip`. */
static inline ty_factor_plan ty_some_matrices(const ty_factor_plan *plan, int64_t skip, int64_t count) {
  ty_factor_plan some = *plan;
  int64_t bytes = skip * ty_size_of(plan->dtype);
  some.batches = count;
  some.a += bytes * plan->m * plan->n;
  if (some.b) some.b += bytes * plan->m * plan->columns;
  if (some.right) some.right += bytes * plan->n * plan->n;
  if (some.values) some.values += skip * ty_size_of(ty_dtype_of_values(plan)) * ty_min(plan->m, plan->n);
  if (some.pivots) some.pivots += skip * ty_min(plan->m, plan->n);
  if (some.info) some.info += skip;
  if (some.exponents) some.exponents += bytes * 2 * plan->n, some.spreads += skip;
  if (some.fractions) some.fractions += skip, some.powers += skip;
  return some;
}
