/* The parts of a transform that are compiled for each instruction set and precision. */
#pragma once

#include "cpu/fft/recipe.h"

/* One pass over a line, or over all lines of a plan. */
typedef struct {
  const ty_fft_plan *plan;
  const ty_fft_recipe *recipe;
  const void *from;
  void *to;
  bool is_inverse;
  double scale;
  const void *factors;
} ty_fft_pass;

/* Does some of a pass's items. `room` is the thread's own, and holds ty_fft_room elements of a bundle. */
typedef void ty_fft_kernel(const ty_fft_pass *pass, int64_t begin, int64_t end, void *room);

typedef struct {
  int lanes;
  /* The items of these are bundles: of the plan's lines, and of a split's columns and rows. */
  ty_fft_kernel *transform_lines, *transform_down, *transform_across;
  /* The items of the others are elements, and they need no room. */
  ty_fft_kernel *multiply; /* by the factors, or for an inverse by their conjugates */
  ty_fft_kernel *untangle; /* between the spectra of reals and of their pairs: bins 0 to length / 2 of the pairs */
  ty_fft_kernel *mirror;   /* copies bins, and gives each but the first its conjugate at the other end */
  ty_fft_kernel *widen, *narrow; /* reals to complex numbers, and back */
} ty_fft_kernels;

const ty_fft_kernels *ty_fft_kernels_for(ty_dtype dtype);

/* The bundle itself, with the bins that reals add to it, and then two for a convolution. */
static inline int64_t ty_fft_room(const ty_bundle_fft *fft) { return 2 * fft->length + 1 + 2 * fft->padded; }

/* Rows are bundled across the whole array, and columns within each matrix. */
static inline int64_t ty_fft_bundles(const ty_fft_plan *plan, int lanes) {
  return plan->inner == 1 ? ty_ceil_div(plan->outer, lanes) : plan->outer * ty_ceil_div(plan->inner, lanes);
}
