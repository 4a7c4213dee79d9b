/* The inner loops of complex maps. cpu/loops/complex.c has them for each instruction set and precision. */
#pragma once

#include "cpu/loops.h"

/* A vector function may round otherwise than the scalar one, so a loop's count is a multiple of this. */
enum { TY_COMPLEX_LANES = 16 };

typedef struct {
  /* Makes contiguous complex numbers of complex ones, of reals of their precision, or of bools. */
  void (*load_row)(int64_t count, void *to, const char *from, int64_t step, ty_dtype dtype);
  void (*store_row)(int64_t count, char *to, int64_t step, const char *from, int64_t size);
  /* The inputs are contiguous complex numbers. */
  void (*map[TY_OP_COUNT])(int64_t count, void *out, const void *a, const void *b, const void *c);
} ty_complex_loops;

const ty_complex_loops *ty_complex_loops_for(ty_dtype dtype);
