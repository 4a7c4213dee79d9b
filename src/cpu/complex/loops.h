/* The inner loops of complex plans. cpu/loops/complex.c has them for each instruction set and precision. */
#pragma once

#include "cpu/loops.h"

/* A vector function may round otherwise than the scalar one, so a loop's count is a multiple of this. */
enum { TY_COMPLEX_LANES = 16 };

/* Rows of adjacent complex numbers. */
typedef struct {
  const char *data;
  char *running; /* gets the product down to each factor, laid out alike; or NULL */
  int64_t pitch; /* in elements */
  ty_extent extent;
} ty_complex_factors;

static inline void ty_multiply_wide(double *re, double *im, double by_re, double by_im) {
  double old_re = *re, old_im = *im;
  *re = old_re * by_re - old_im * by_im;
  *im = old_re * by_im + old_im * by_re;
}

typedef struct {
  /* Makes contiguous complex numbers of complex ones, of reals of their precision, or of bools. */
  void (*load_row)(int64_t count, void *to, const char *from, int64_t step, ty_dtype dtype);
  void (*store_row)(int64_t count, char *to, int64_t step, const char *from, int64_t size);
  /* The inputs are contiguous complex numbers. */
  void (*map[TY_OP_COUNT])(int64_t count, void *out, const void *a, const void *b, const void *c);
  /* Gives the parts of each column's product. */
  void (*multiply_down)(const ty_complex_factors *factors, double *re, double *im);
} ty_complex_loops;

const ty_complex_loops *ty_complex_loops_for(ty_dtype dtype);
