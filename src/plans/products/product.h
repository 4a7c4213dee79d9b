/* Products of matrices. */
#pragma once

#include "plans/plan.h"

/* Row-major, or column-major if transposed. `leading` and `batch_step` are in elements. */
typedef struct {
  char *data;
  bool transposed;
  int64_t leading, batch_step;
  bool is_steady;  /* no step of the program writes it, so it may be read before the earlier steps are done */
  ty_dtype stored; /* on the CPU, a factor of a float32 product may have a half type. Any other value is ignored */
} ty_matrix;

/* c = alpha * a * b + beta * c + bias, for a of m by k and b of k by n. c is not transposed. */
typedef struct {
  ty_dtype dtype;
  int64_t batches, m, n, k;
  ty_matrix a, b, c;
  uint64_t alpha, beta; /* the bytes of one real element of the math dtype */
  const char *bias;     /* a row of n, or NULL */
} ty_product_plan;

static inline ty_dtype ty_dtype_of_factor(const ty_product_plan *plan, const ty_matrix *factor) {
  return ty_is_half(factor->stored) ? factor->stored : plan->dtype;
}

/* Elements from the first of a batch of matrices to the end of the last. */
static inline int64_t ty_matrix_span(const ty_matrix *matrix, int64_t batches, int64_t rows, int64_t columns) {
  int64_t lines = matrix->transposed ? columns : rows, length = matrix->transposed ? rows : columns;
  return (batches - 1) * matrix->batch_step + (lines - 1) * matrix->leading + length;
}

/* Tensor cores are at their best where each line of a matrix of halves starts on a word of 16 bytes. */
enum { TY_HALVES_IN_A_WORD = 8 };

static inline bool ty_has_lines_on_words(ty_matrix matrix) {
  return ((uintptr_t)matrix.data / 2 | (uintptr_t)matrix.leading) % TY_HALVES_IN_A_WORD == 0;
}

/* Whether that is worth a copy of each matrix, and a few more launches. */
static inline bool ty_gains_from_words(const ty_product_plan *plan) {
  enum { SHORTEST = 128, LEAST_WORK = 1 << 30 };
  return ty_is_half(plan->dtype) && plan->batches == 1 && plan->m >= SHORTEST && plan->n >= SHORTEST &&
         plan->k >= SHORTEST && plan->m * plan->n >= LEAST_WORK / plan->k;
}

static inline void ty_list_product(ty_operand_list *list, ty_product_plan *plan) {
  ty_list_array(list, TY_READS, &plan->a.data, ty_dtype_of_factor(plan, &plan->a),
                ty_matrix_span(&plan->a, plan->batches, plan->m, plan->k));
  ty_list_array(list, TY_READS, &plan->b.data, ty_dtype_of_factor(plan, &plan->b),
                ty_matrix_span(&plan->b, plan->batches, plan->k, plan->n));
  ty_list_array(list, TY_READS, &plan->bias, plan->dtype, plan->n);
  ty_list_array(list, plan->beta != 0 ? TY_UPDATES : TY_WRITES, &plan->c.data, plan->dtype,
                ty_matrix_span(&plan->c, plan->batches, plan->m, plan->n));
}
