/* One rule applied to a list of contiguous arrays, as an optimiser's step is. It is passed whole to a kernel, whose
 * parameters may take 4 KiB. */
#pragma once

#include "base/formulas/types.h"

enum {
  TY_UPDATE_DESCENT,
  TY_UPDATE_MOMENTUM,
  TY_UPDATE_NESTEROV,
  TY_UPDATE_ADAM,
  TY_UPDATE_COUNT,   /* adds 1 to the steps, and has no arrays */
  TY_UPDATE_SQUARES, /* writes the sum of squares of each chunk of the gradients, and has no values */
  TY_UPDATE_CLIP     /* the values become the gradients, scaled down to the largest norm */
};

enum { TY_UPDATE_CHUNK = 2048, TY_UPDATE_ARRAYS = 64, TY_MOST_MOMENTS = 2 };

#define TY_MOMENTS_OF(rule)                                                                                            \
  ((rule) == TY_UPDATE_ADAM ? 2 : (rule) == TY_UPDATE_MOMENTUM || (rule) == TY_UPDATE_NESTEROV)
#define TY_IS_STEP(rule) ((rule) <= TY_UPDATE_ADAM)

typedef struct {
  char *values;
  const char *gradients;
  char *moments[TY_MOST_MOMENTS]; /* in the math dtype */
  float *master;                  /* of a half type's values, or NULL */
  ty_int64 count, first_chunk;
} ty_update_array;

/* What changes from step to step is read from the device's memory, so that a launch can be replayed. */
typedef struct {
  const double *rate;
  ty_int64 *steps;          /* taken so far */
  const ty_int64 *alarm;    /* a GPU's own: not 0 while a fault has yet to be reported, and then no step is taken */
  double *squares;          /* for each chunk; for the other rules their total, if the gradients are to be clipped */
  const double *loss_scale; /* divides the gradients, or is NULL */
  double keeps[TY_MOST_MOMENTS], takes[TY_MOST_MOMENTS]; /* of the old moment, and of the new term */
  double epsilon, decay, decoupled_decay, largest_norm, rate_scale;
  ty_int64 chunks;
  int count;
  ty_update_array arrays[TY_UPDATE_ARRAYS];
} ty_update_list;

/* A scaled loss's gradients overflow now and then, and that step is skipped. The test fails for NaN too. */
FORMULA bool is_overflow(double squares) { return !(squares < 0x1p1023); }
FORMULA bool has_overflowed(const ty_update_list *list) { return list->loss_scale && is_overflow(*list->squares); }

FORMULA const ty_update_array *array_of_chunk(const ty_update_list *list, ty_int64 chunk) {
  int found = 0;
  for (int step = TY_UPDATE_ARRAYS / 2; step > 0; step /= 2)
    if (found + step < list->count && list->arrays[found + step].first_chunk <= chunk) found += step;
  return &list->arrays[found];
}
