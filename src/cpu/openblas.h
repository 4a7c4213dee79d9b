/* OpenBLAS, loaded at first use: loading it takes time and starts threads. */
#pragma once

#include "base/dtype.h"
#include "cpu/lapack.h"

enum { CBLAS_ROW_MAJOR = 101, CBLAS_AS_IS = 111, CBLAS_TRANSPOSED = 112 };

#define TY_GEMM(real)                                                                                                  \
  (int order, int a_form, int b_form, int m, int n, int k, real alpha, const void *a, int a_leading, const void *b,    \
   int b_leading, real beta, void *c, int c_leading)
#define TY_GEMV(real)                                                                                                  \
  (int order, int a_form, int rows, int columns, real alpha, const void *a, int a_leading, const void *x, int x_step,  \
   real beta, void *y, int y_step)
#define TY_DOT (int count, const void *x, int x_step, const void *y, int y_step)
#define TY_COMPLEX_DOT (int count, const void *x, int x_step, const void *y, int y_step, void *result)

/* X(result, symbol, parameters) */
#define TY_OPENBLAS_FUNCTIONS(X)                                                                                       \
  X(void, cblas_sgemm, TY_GEMM(float))                                                                                 \
  X(void, cblas_dgemm, TY_GEMM(double))                                                                                \
  X(void, cblas_sgemv, TY_GEMV(float))                                                                                 \
  X(void, cblas_dgemv, TY_GEMV(double))                                                                                \
  X(float, cblas_sdot, TY_DOT)                                                                                         \
  X(double, cblas_ddot, TY_DOT)                                                                                        \
  X(void, cblas_cgemm, TY_GEMM(const void *))                                                                          \
  X(void, cblas_zgemm, TY_GEMM(const void *))                                                                          \
  X(void, cblas_cgemv, TY_GEMV(const void *))                                                                          \
  X(void, cblas_zgemv, TY_GEMV(const void *))                                                                          \
  X(void, cblas_cdotu_sub, TY_COMPLEX_DOT)                                                                             \
  X(void, cblas_zdotu_sub, TY_COMPLEX_DOT)                                                                             \
  TY_LINALG_FUNCTIONS(X)                                                                                               \
  X(const char *, openblas_get_config, (void))                                                                         \
  X(const char *, openblas_get_corename, (void))                                                                       \
  X(int, openblas_get_parallel, (void))                                                                                \
  X(int, openblas_get_num_threads, (void))                                                                             \
  X(void, openblas_set_num_threads, (int count))

typedef struct {
#define X(result, symbol, parameters) result(*symbol) parameters;
  TY_OPENBLAS_FUNCTIONS(X)
#undef X
} ty_openblas_functions;

/* A real factor, as the routines for a complex dtype take it. */
typedef union {
  float narrow[2];
  double wide[2];
} ty_complex_factor;

static inline ty_complex_factor ty_as_complex_factor(ty_dtype dtype, double value) {
  return dtype == TY_COMPLEX64 ? (ty_complex_factor){.narrow = {(float)value}} : (ty_complex_factor){.wide = {value}};
}

/* For use within ty_with_openblas. */
extern ty_openblas_functions ty_openblas;

/* Calls `use` with the library loaded. Unless `threaded`, it starts no threads of its own meanwhile, so that the
 * caller can spread many small problems over the pool. */
ty_status ty_with_openblas(bool threaded, void (*use)(void *context), void *context);
/* For `use`: how many threads may be in the library at once. */
int ty_openblas_callers(void);
