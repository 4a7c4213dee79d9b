/* Softmax and its gradient for a strip of columns, a line across them at a time. Each lane has a column of its own. */
#pragma once

#include "cpu/normalization/normalize_loops.h"

#if T_IS_FLOAT

/* So many lines are summed in T, and the runs in a double, so that a long column does not drift. */
enum { RUN_OF_LINES = 32 };

typedef T strip_line[TY_MOST_SOFTMAX_COLUMNS];

/* The lines of a half type pass through buffers. */
typedef struct {
  int64_t start, pitch; /* in bytes */
  int64_t width, height;
  ty_convert_loop *widen, *narrow; /* or NULL */
  _Alignas(64) strip_line data, gradient, result;
} column_strip;

#define EACH_LINE for (int64_t y = 0; y < strip->height; y++)
#define EACH_COLUMN VECTORISED for (int64_t x = 0; x < width; x++)

FORMULA const T *read_line(const column_strip *strip, const char *array, int64_t y, T *buffer) {
  const char *stored = array + strip->start + y * strip->pitch;
  return strip->widen ? strip->widen(strip->width, buffer, stored), buffer : (const T *)stored;
}

FORMULA T *line_to_write(column_strip *strip, char *array, int64_t y) {
  return strip->narrow ? strip->result : (T *)(array + strip->start + y * strip->pitch);
}

FORMULA void finish_line(const column_strip *strip, char *array, int64_t y) {
  if (strip->narrow) strip->narrow(strip->width, array + strip->start + y * strip->pitch, strip->result);
}

static void normalize_columns(const ty_softmax_columns_plan *plan, column_strip *strip) {
  int64_t width = strip->width;
  strip_line peaks, scales;
  double sums[TY_MOST_SOFTMAX_COLUMNS];
  EACH_COLUMN peaks[x] = T_LOWEST, sums[x] = 0;
  EACH_LINE {
    const T *in = read_line(strip, plan->data, y, strip->data);
    EACH_COLUMN peaks[x] = peaks[x] > in[x] ? peaks[x] : in[x];
  }
  EACH_LINE {
    const T *in = read_line(strip, plan->data, y, strip->data);
    T *out = plan->rule == TY_SOFTMAX ? line_to_write(strip, plan->result, y) : strip->result;
    EACH_COLUMN sums[x] += out[x] = exp_of_negative(in[x] - peaks[x]);
  }
  if (plan->rule == TY_SOFTMAX)
    EACH_COLUMN scales[x] = (T)(1 / sums[x]);
  else
    EACH_COLUMN scales[x] = (T)log(sums[x]);
  EACH_LINE {
    const T *in = read_line(strip, plan->data, y, strip->data);
    T *out = line_to_write(strip, plan->result, y);
    if (plan->rule == TY_LOG_SOFTMAX)
      EACH_COLUMN out[x] = in[x] - peaks[x] - scales[x];
    else if (strip->narrow)
      EACH_COLUMN out[x] = exp_of_negative(in[x] - peaks[x]) * scales[x];
    else
      EACH_COLUMN out[x] *= scales[x];
    finish_line(strip, plan->result, y);
  }
}

/* Half probabilities are scaled to a sum of 1, as in gradient_loops.h. */
static void differentiate_columns(const ty_softmax_columns_plan *plan, column_strip *strip) {
  int64_t width = strip->width;
  bool is_logarithm = plan->rule == TY_LOG_SOFTMAX, rescales = !is_logarithm && strip->widen;
  strip_line factors, means; /* at first, the masses and the sums of a run of lines */
  double sums[TY_MOST_SOFTMAX_COLUMNS], masses[TY_MOST_SOFTMAX_COLUMNS];
  EACH_COLUMN sums[x] = means[x] = factors[x] = 0, masses[x] = !rescales;
  EACH_LINE {
    const T *g = read_line(strip, plan->gradient, y, strip->gradient);
    const T *p = is_logarithm ? NULL : read_line(strip, plan->data, y, strip->data);
    if (is_logarithm)
      EACH_COLUMN means[x] += g[x];
    else
      EACH_COLUMN means[x] += p[x] * g[x];
    if (rescales) EACH_COLUMN factors[x] += p[x];
    if ((y + 1) % RUN_OF_LINES == 0 || y + 1 == strip->height)
      EACH_COLUMN sums[x] += means[x], masses[x] += factors[x], means[x] = factors[x] = 0;
  }
  EACH_COLUMN factors[x] = 1 / (T)masses[x], means[x] = (T)sums[x] * factors[x];
  EACH_LINE {
    const T *g = read_line(strip, plan->gradient, y, strip->gradient),
            *p = read_line(strip, plan->data, y, strip->data);
    T *out = line_to_write(strip, plan->result, y);
    if (is_logarithm)
      EACH_COLUMN out[x] = g[x] - exp_of_negative(p[x]) * means[x];
    else
      EACH_COLUMN out[x] = p[x] * factors[x] * (g[x] - means[x]);
    finish_line(strip, plan->result, y);
  }
}

static void softmax_columns(const ty_softmax_columns_plan *plan, int64_t first, int64_t width) {
  int64_t size = ty_size_of(plan->dtype);
  column_strip strip;
  strip.start = first * size, strip.pitch = plan->sizes.inner * size, strip.width = width,
  strip.height = plan->sizes.along;
  strip.widen = ty_is_half(plan->dtype) ? ty_conversion(plan->dtype, TY_FLOAT32) : NULL;
  strip.narrow = ty_is_half(plan->dtype) ? ty_conversion(TY_FLOAT32, plan->dtype) : NULL;
  (plan->gradient ? differentiate_columns : normalize_columns)(plan, &strip);
}

#endif
