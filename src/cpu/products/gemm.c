#include "cpu/products/gemm.h"

#include "cpu/floats.h"
#include "cpu/openblas.h"

#include <limits.h>
#include <string.h>

/* A dot product is summed in blocks of this many, so that a long one does not drift. */
enum { DOT_BLOCK = 1 << 14 };

typedef struct {
  ty_dtype dtype;
  int64_t m, n, k;
  ty_matrix a, b, c;
  double alpha, beta;
} product;

#define CBLAS(p, name, ...) TY_REAL_ROUTINE(p, cblas_, name, __VA_ARGS__)
#define COMPLEX_CBLAS(p, name, ...) TY_COMPLEX_ROUTINE(p, cblas_, name, __VA_ARGS__)

static int64_t row_step(const ty_matrix *matrix) { return matrix->transposed ? 1 : matrix->leading; }
static int64_t column_step(const ty_matrix *matrix) { return matrix->transposed ? matrix->leading : 1; }
static int form(bool transposed) { return transposed ? CBLAS_TRANSPOSED : CBLAS_AS_IS; }

/* Adds to the real part of a sum, and to the imaginary one. */
static void add_dot(const product *p, int64_t first, double sum[2]) {
  int64_t a_step = column_step(&p->a), b_step = row_step(&p->b), size = ty_size_of(p->dtype);
  int64_t count = ty_min(DOT_BLOCK, p->k - first);
  const char *a = p->a.data + first * a_step * size, *b = p->b.data + first * b_step * size;
  if (!ty_is_complex(p->dtype)) {
    sum[0] += CBLAS(p, dot, count, a, a_step, b, b_step);
    return;
  }
  ty_complex_factor found;
  COMPLEX_CBLAS(p, dotu_sub, count, a, a_step, b, b_step, &found);
  for (int part = 0; part < 2; part++) sum[part] += p->dtype == TY_COMPLEX64 ? found.narrow[part] : found.wide[part];
}

static void dot(const product *p) {
  ty_dtype real = ty_real_dtype(p->dtype);
  double sum[2] = {0};
  for (int64_t first = 0; first < p->k; first += DOT_BLOCK) add_dot(p, first, sum);
  for (int part = 0; part <= ty_is_complex(p->dtype); part++) {
    double old = p->beta != 0 ? ty_load_float(real, p->c.data, part) : 0;
    ty_store_float(real, p->c.data, part, p->alpha * sum[part] + p->beta * old);
  }
}

/* c = matrix * vector, for `outputs` elements of c. */
static void gemv(const product *p, const ty_matrix *matrix, bool transposed, int64_t outputs, const char *vector,
                 int64_t vector_step, int64_t c_step) {
  int64_t rows = transposed ? p->k : outputs, columns = transposed ? outputs : p->k;
  ty_complex_factor alpha = ty_as_complex_factor(p->dtype, p->alpha), beta = ty_as_complex_factor(p->dtype, p->beta);
  if (ty_is_complex(p->dtype))
    COMPLEX_CBLAS(p, gemv, CBLAS_ROW_MAJOR, form(transposed), rows, columns, &alpha, matrix->data, matrix->leading,
                  vector, vector_step, &beta, p->c.data, c_step);
  else
    CBLAS(p, gemv, CBLAS_ROW_MAJOR, form(transposed), rows, columns, p->alpha, matrix->data, matrix->leading, vector,
          vector_step, p->beta, p->c.data, c_step);
}

static void gemm(const product *p) {
  ty_complex_factor alpha = ty_as_complex_factor(p->dtype, p->alpha), beta = ty_as_complex_factor(p->dtype, p->beta);
  if (ty_is_complex(p->dtype))
    COMPLEX_CBLAS(p, gemm, CBLAS_ROW_MAJOR, form(p->a.transposed), form(p->b.transposed), p->m, p->n, p->k, &alpha,
                  p->a.data, p->a.leading, p->b.data, p->b.leading, &beta, p->c.data, p->c.leading);
  else
    CBLAS(p, gemm, CBLAS_ROW_MAJOR, form(p->a.transposed), form(p->b.transposed), p->m, p->n, p->k, p->alpha, p->a.data,
          p->a.leading, p->b.data, p->b.leading, p->beta, p->c.data, p->c.leading);
}

static void call_library(const product *p) {
  if (p->m == 1 && p->n == 1)
    dot(p);
  else if (p->n == 1)
    gemv(p, &p->a, p->a.transposed, p->m, p->b.data, row_step(&p->b), p->c.leading);
  else if (p->m == 1)
    gemv(p, &p->b, !p->b.transposed, p->n, p->a.data, column_step(&p->a), 1);
  else
    gemm(p);
}

/* The distance between the lines of a matrix that has only one does not matter. */
static void tighten(ty_matrix *matrix, int64_t rows, int64_t columns) {
  if ((matrix->transposed ? columns : rows) == 1) matrix->leading = matrix->transposed ? rows : columns;
}

/* OpenBLAS's complex dot and gemv read one step past the end of a vector, which may not be mapped. So the last term
 * goes by itself, from a copy that has room after it. */
static void call_without_overrun(product p) {
  product last = p;
  int64_t size = ty_size_of(p.dtype);
  p.k--;
  last.k = 1;
  if (p.k > 0) last.beta = 1;
  last.a.data += p.k * column_step(&p.a) * size;
  last.b.data += p.k * row_step(&p.b) * size;
  tighten(&last.a, p.m, 1);
  tighten(&last.b, 1, p.n);
  ty_matrix *vector = p.n == 1 ? &last.b : &last.a;
  ty_complex_factor copy[2] = {0};
  vector->data = memcpy(copy, vector->data, (size_t)size);
  if (p.k > 0) call_library(&p);
  call_library(&last);
}

/* ---- The library counts in ints, so a product with larger sizes or steps is halved until it has none ---- */

static bool overflows(int64_t size, int64_t step, int64_t other_step) {
  return size > INT_MAX || (size > 1 && ty_max(step, other_step) > INT_MAX);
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
    if (ty_is_complex(p.dtype) && (p.m == 1 || p.n == 1))
      call_without_overrun(p);
    else
      call_library(&p);
    return;
  }
  multiply(p);
  multiply(rest);
}

void ty_gemm(const ty_product_plan *plan, int64_t batch) {
  product p = {plan->dtype, plan->m, plan->n, plan->k, plan->a, plan->b, plan->c};
  p.alpha = ty_load_float(ty_real_dtype(plan->dtype), (const char *)&plan->alpha, 0);
  p.beta = ty_load_float(ty_real_dtype(plan->dtype), (const char *)&plan->beta, 0);
  int64_t bytes = batch * ty_size_of(plan->dtype);
  p.a.data += bytes * p.a.batch_step;
  p.b.data += bytes * p.b.batch_step;
  p.c.data += bytes * p.c.batch_step;
  multiply(p);
}
