#include "cpu/products/complex.h"

#include "base/threads.h"

#include <string.h>

/* In multiplications. */
enum { TINY_PRODUCT = 64, PRODUCT_PER_THREAD = 1 << 14 };

/* In real numbers. */
typedef struct {
  int64_t batch, row, column;
} steps;

static steps steps_of(const ty_matrix *matrix) {
  int64_t line = 2 * matrix->leading;
  return (steps){2 * matrix->batch_step, matrix->transposed ? 2 : line, matrix->transposed ? line : 2};
}

#define DEFINE_MULTIPLY(name, real)                                                                                    \
  static void name(void *context, int64_t begin, int64_t end) {                                                        \
    const ty_product_plan plan = *(const ty_product_plan *)context;                                                    \
    steps of_a = steps_of(&plan.a), of_b = steps_of(&plan.b), of_c = steps_of(&plan.c);                                \
    real alpha, beta;                                                                                                  \
    memcpy(&alpha, &plan.alpha, sizeof alpha);                                                                         \
    memcpy(&beta, &plan.beta, sizeof beta);                                                                            \
    for (int64_t batch = begin; batch < end; batch++)                                                                  \
      for (int64_t i = 0; i < plan.m; i++)                                                                             \
        for (int64_t j = 0; j < plan.n; j++) {                                                                         \
          const real *a = (const real *)plan.a.data + batch * of_a.batch + i * of_a.row;                               \
          const real *b = (const real *)plan.b.data + batch * of_b.batch + j * of_b.column;                            \
          real sum[2] = {0}, *c = (real *)plan.c.data + batch * of_c.batch + i * of_c.row + 2 * j;                     \
          for (int64_t k = 0; k < plan.k; k++) {                                                                       \
            const real *x = a + k * of_a.column, *y = b + k * of_b.row;                                                \
            sum[0] += x[0] * y[0] - x[1] * y[1];                                                                       \
            sum[1] += x[0] * y[1] + x[1] * y[0];                                                                       \
          }                                                                                                            \
          for (int part = 0; part < 2; part++) c[part] = alpha * sum[part] + (beta != 0 ? beta * c[part] : 0);         \
        }                                                                                                              \
  }

DEFINE_MULTIPLY(multiply_complex64, float)
DEFINE_MULTIPLY(multiply_complex128, double)

bool ty_is_tiny_and_complex(const ty_product_plan *plan) {
  return ty_is_complex(plan->dtype) && (double)plan->m * (double)plan->n * (double)plan->k <= TINY_PRODUCT;
}

void ty_multiply_tiny_complex(const ty_product_plan *plan) {
  ty_parallel(plan->batches, PRODUCT_PER_THREAD / (plan->m * plan->n * plan->k),
              plan->dtype == TY_COMPLEX64 ? multiply_complex64 : multiply_complex128, (void *)plan);
}
