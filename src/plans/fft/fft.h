/* A discrete Fourier transform along some neighbouring axes of a contiguous array {outer, lengths..., inner}. */
#pragma once

#include "plans/plan.h"

enum { TY_FFT_MOST_AXES = 3 };

/* Reals are only transformed forwards, and only an inverse gives reals. That takes each spectrum as the half of a
 * Hermitian one, so along one axis it ignores the imaginary parts of bin 0 and of the Nyquist bin. */
typedef enum { TY_COMPLEX_TO_COMPLEX, TY_REAL_TO_COMPLEX, TY_COMPLEX_TO_REAL } ty_fft_domains;

typedef struct {
  ty_dtype dtype; /* of a part: float32 or float64 */
  ty_fft_domains domains;
  bool is_inverse;
  int axes;
  int64_t outer, lengths[TY_FFT_MOST_AXES], inner;
  int64_t bins; /* of a spectrum along the last of the axes: its length or, beside reals, length / 2 + 1 */
  double scale;
  const char *input;
  char *output; /* may be the input, if both are complex */
} ty_fft_plan;

static inline int64_t ty_fft_length(const ty_fft_plan *plan) { return plan->lengths[plan->axes - 1]; }

/* Of the whole array, along the last of the axes. */
static inline int64_t ty_fft_line_count(const ty_fft_plan *plan) {
  int64_t lines = plan->outer * plan->inner;
  for (int axis = 0; axis < plan->axes - 1; axis++) lines *= plan->lengths[axis];
  return lines;
}

/* The reals in a line, where a complex number is two. */
static inline int64_t ty_fft_reals_in(const ty_fft_plan *plan) {
  return plan->domains == TY_REAL_TO_COMPLEX ? ty_fft_length(plan) : 2 * plan->bins;
}

static inline int64_t ty_fft_reals_out(const ty_fft_plan *plan) {
  return plan->domains == TY_COMPLEX_TO_REAL ? ty_fft_length(plan) : 2 * plan->bins;
}

static inline void ty_list_fft(ty_operand_list *list, ty_fft_plan *plan) {
  ty_list_array(list, TY_READS, &plan->input, plan->dtype, ty_fft_line_count(plan) * ty_fft_reals_in(plan));
  ty_list_array(list, TY_WRITES, &plan->output, plan->dtype, ty_fft_line_count(plan) * ty_fft_reals_out(plan));
}
