/* Filling a new tensor with a range or with random numbers. */
#pragma once

#include "plans/plan.h"

/* A rule that gives each element of a new tensor from its index alone. */
enum {
  TY_INTEGER_STEPS,
  TY_REAL_STEPS,
  TY_EVEN_SPACING,
  TY_INTEGER_SPACING,
  TY_UNIFORM,
  TY_NORMAL,
  TY_DROPOUT,
  TY_UNIFORM_INTEGERS,
  TY_PERMUTATION
};

typedef struct {
  ty_int64 count;
  ty_uint64 seed, draw; /* which random numbers: `draw` counts a generator's uses */
  ty_uint64 start,
      increment; /* integers: the first value, and the step, the span or how many values there are (0: 2^64) */
  double first, step, last;
  ty_int64 precision; /* bits of a uniform float; of an index into a permutation */
} ty_fill_parameters;

typedef struct {
  int rule;
  ty_fill_parameters fill;
  ty_dtype dtype;
  char *data; /* contiguous */
} ty_fill_plan;

static inline void ty_list_fill(ty_operand_list *list, ty_fill_plan *plan) {
  ty_list_array(list, TY_WRITES, &plan->data, plan->dtype, plan->fill.count);
}
