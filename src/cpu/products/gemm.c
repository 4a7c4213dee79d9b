#include "cpu/products/gemm.h"

#include "cpu/loops.h"
#include "cpu/openblas.h"

#include <limits.h>

/* A dot product is summed in blocks of this many, so that a long one does not drift. */
enum { DOT_BLOCK = 1 << 14 };

typedef struct {
  ty_dtype dtype;
  int64_t m, n, k;
  ty_matrix a, b, c;
  double alpha, beta;
} product;

#define CBLAS(p, name, ...)                                                                                            \
  ((p)->dtype == TY_FLOAT32 ? ty_openblas.cblas_s##name(__VA_ARGS__) : ty_openblas.cblas_d##name(__VA_ARGS__))

static int64_t row_step(const ty_matrix *matrix) { return matrix->transposed ? 1 : matrix->leading; }
static int64_t column_step(const ty_matrix *matrix) { return matrix->transposed ? matrix->leading : 1; }
static int form(bool transposed) { return transposed ? CBLAS_TRANSPOSED : CBLAS_AS_IS; }

static void dot(const product *p) {
  int64_t a_step = column_step(&p->a), b_step = row_step(&p->b), size = ty_size_of(p->dtype);
  double sum = 0, old = 0;
  for (int64_t i = 0; i < p->k; i += DOT_BLOCK)
    sum += CBLAS(p, dot, ty_min(DOT_BLOCK, p->k - i), p->a.data + i * a_step * size, a_step,
                 p->b.data + i * b_step * size, b_step);
  if (p->beta != 0) ty_loops_for(TY_FLOAT64)->from[p->dtype](1, &old, p->c.data);
  double result = p->alpha * sum + p->beta * old;
  ty_loops_for(p->dtype)->from[TY_FLOAT64](1, p->c.data, &result);
}

/* c = matrix * vector, for `outputs` elements of c. */
static void gemv(const product *p, const ty_matrix *matrix, bool transposed, int64_t outputs, const char *vector,
                 int64_t vector_step, int64_t c_step) {
  CBLAS(p, gemv, CBLAS_ROW_MAJOR, form(transposed), transposed ? p->k : outputs, transposed ? outputs : p->k, p->alpha,
        matrix->data, matrix->leading, vector, vector_step, p->beta, p->c.data, c_step);
}

static void call_library(const product *p) {
  if (p->m == 1 && p->n == 1)
    dot(p);
  else if (p->n == 1)
    gemv(p, &p->a, p->a.transposed, p->m, p->b.data, row_step(&p->b), p->c.leading);
  else if (p->m == 1)
    gemv(p, &p->b, !p->b.transposed, p->n, p->a.data, column_step(&p->a), 1);
  else
    CBLAS(p, gemm, CBLAS_ROW_MAJOR, form(p->a.transposed), form(p->b.transposed), p->m, p->n, p->k, p->alpha, p->a.data,
          p->a.leading, p->b.data, p->b.leading, p->beta, p->c.data, p->c.leading);
}

/* ---- The library counts in ints, so a product with larger sizes or steps is halved until it has none ---- */

static bool overflows(int64_t size, int64_t step, int64_t other_step) {
  return size > INT_MAX || (size > 1 && ty_max(step, other_step) > INT_MAX);
}

/* The distance between the lines of a matrix that has only one does not matter. */
static void tighten(ty_matrix *matrix, int64_t rows, int64_t columns) {
  if ((matrix->transposed ? columns : rows) == 1) matrix->leading = matrix->transposed ? rows : columns;
}

static int64_t halve(int64_t *size, int64_t *rest) {
  *size /= 2;
  *rest -= *size;
  return *size;
}

static void multiply(product p) {
  product rest = p;
  int64_t size = ty_size_of(p.dtype);
  if (overflows(p.m, row_step(&p.a), row_step(&p.c))) {
    int64_t bytes = halve(&p.m, &rest.m) * size;
    rest.a.data += bytes * row_step(&p.a);
    rest.c.data += bytes * row_step(&p.c);
  } else if (overflows(p.n, column_step(&p.b), 1)) {
    int64_t bytes = halve(&p.n, &rest.n) * size;
    rest.b.data += bytes * column_step(&p.b);
    rest.c.data += bytes;
  } else if (overflows(p.k, column_step(&p.a), row_step(&p.b))) {
    int64_t bytes = halve(&p.k, &rest.k) * size;
    rest.a.data += bytes * column_step(&p.a);
    rest.b.data += bytes * row_step(&p.b);
    rest.beta = 1;
  } else {
    tighten(&p.a, p.m, p.k);
    tighten(&p.b, p.k, p.n);
    tighten(&p.c, p.m, p.n);
    call_library(&p);
    return;
  }
  multiply(p);
  multiply(rest);
}

void ty_gemm(const ty_product_plan *plan, int64_t batch) {
  product p = {plan->dtype, plan->m, plan->n, plan->k, plan->a, plan->b, plan->c};
  ty_convert_loop *to_double = ty_loops_for(TY_FLOAT64)->from[plan->dtype];
  to_double(1, &p.alpha, &plan->alpha);
  to_double(1, &p.beta, &plan->beta);
  int64_t bytes = batch * ty_size_of(plan->dtype);
  p.a.data += bytes * p.a.batch_step;
  p.b.data += bytes * p.b.batch_step;
  p.c.data += bytes * p.c.batch_step;
  multiply(p);
}
