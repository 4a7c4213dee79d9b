/* The loops of batch normalization, on floats. Those of float32 take the half types too. */
#pragma once

#include "cpu/loops/common.h"

FORMULA T line_element(ty_dtype dtype, const char *elements, int64_t index) {
  if (dtype == TY_FLOAT16) return (T)float_from_float16(((const ty_uint16 *)elements)[index]);
  return dtype == TY_BFLOAT16 ? (T)float_from_bfloat16(((const ty_uint16 *)elements)[index])
                              : ((const T *)elements)[index];
}

FORMULA void set_line_element(ty_dtype dtype, char *elements, int64_t index, T value) {
  if (dtype == TY_FLOAT16)
    ((ty_uint16 *)elements)[index] = float16_from_float((float)value);
  else if (dtype == TY_BFLOAT16)
    ((ty_uint16 *)elements)[index] = bfloat16_from_float((float)value);
  else
    ((T *)elements)[index] = value;
}

/* What a loop is compiled for. Any dtype that is no half type stands for T. */
typedef struct {
  ty_dtype dtype;
  bool has_gradient, is_training;
} line_kind;

#define ON_KIND(loop, dtype, ...)                                                                                      \
  (!lines->gradient     ? loop(lines, (line_kind){dtype, false, true}, __VA_ARGS__)                                    \
   : lines->is_training ? loop(lines, (line_kind){dtype, true, true}, __VA_ARGS__)                                     \
                        : loop(lines, (line_kind){dtype, true, false}, __VA_ARGS__))
#define ON_LINES(loop, ...)                                                                                            \
  (sizeof(T) == sizeof(float) && lines->dtype == TY_FLOAT16    ? ON_KIND(loop, TY_FLOAT16, __VA_ARGS__)                \
   : sizeof(T) == sizeof(float) && lines->dtype == TY_BFLOAT16 ? ON_KIND(loop, TY_BFLOAT16, __VA_ARGS__)               \
                                                               : ON_KIND(loop, TY_FLOAT32, __VA_ARGS__))

/* ---- Summing one channel ---- */

enum { SUM_LANES = 32 };

typedef struct {
  double d[SUM_LANES], dd[SUM_LANES], g[SUM_LANES], gd[SUM_LANES];
} lane_sums;

FORMULA void add_to_lanes(lane_sums *restrict sums, line_kind kind, const char *x, const char *gradient, int64_t at,
                          int count, double first) {
  VECTORISED for (int i = 0; i < count; i++) {
    double difference = line_element(kind.dtype, x, at + i) - first;
    double g = kind.has_gradient ? line_element(kind.dtype, gradient, at + i) : 0;
    if (kind.is_training) sums->d[i] += difference, sums->dd[i] += difference * difference;
    if (kind.has_gradient) sums->g[i] += g, sums->gd[i] += g * difference;
  }
}

FORMULA void prefetch_lanes(ty_dtype dtype, const char *elements, int64_t at) {
  int64_t size = dtype == TY_FLOAT32 ? sizeof(T) : sizeof(ty_uint16);
  UNROLLED for (int64_t byte = 0; byte < SUM_LANES * size; byte += 64)
      __builtin_prefetch(elements + at * size + byte, 0, 2);
}

FORMULA ty_channel_sums sum_lines(const ty_channel_lines *lines, line_kind kind, double first) {
  lane_sums whole = {0}, rest = {0};
  int64_t end = lines->length / SUM_LANES * SUM_LANES;
  for (int64_t row = 0; row < lines->count; row++) {
    const char *x = lines->x + row * lines->pitch,
               *gradient = kind.has_gradient ? lines->gradient + row * lines->pitch : x;
    for (int64_t at = 0; at < end; at += SUM_LANES) {
      prefetch_lanes(kind.dtype, x + lines->pitch, at);
      if (kind.has_gradient) prefetch_lanes(kind.dtype, gradient + lines->pitch, at);
      add_to_lanes(&whole, kind, x, gradient, at, SUM_LANES, first);
    }
    add_to_lanes(&rest, kind, x, gradient, end, (int)(lines->length - end), first);
  }
  ty_channel_sums sums = {0};
  for (int i = 0; i < SUM_LANES; i++)
    sums = ty_add_sums(sums, (ty_channel_sums){whole.d[i] + rest.d[i], whole.dd[i] + rest.dd[i], whole.g[i] + rest.g[i],
                                               whole.gd[i] + rest.gd[i]});
  return sums;
}

static ty_channel_sums sum_channel(const ty_channel_lines *lines, double first) { return ON_LINES(sum_lines, first); }

/* ---- Summing each column ---- */

FORMULA void add_to_columns(const ty_channel_lines *lines, line_kind kind, int64_t row, int rows,
                            ty_column_sums *restrict sums) {
  int64_t pitch = lines->pitch, length = lines->length;
  const char *x = lines->x + row * pitch, *gradient = kind.has_gradient ? lines->gradient + row * pitch : x;
  VECTORISED for (int64_t i = 0; i < length; i++) {
    double d = sums->d[i], dd = sums->dd[i], g = sums->g[i], gd = sums->gd[i];
    UNROLLED for (int j = 0; j < rows; j++) {
      double difference = line_element(kind.dtype, x + j * pitch, i) - sums->first[i];
      double own = kind.has_gradient ? line_element(kind.dtype, gradient + j * pitch, i) : 0;
      d += difference, dd += difference * difference, g += own, gd += own * difference;
    }
    if (kind.is_training) sums->d[i] = d, sums->dd[i] = dd;
    if (kind.has_gradient) sums->g[i] = g, sums->gd[i] = gd;
  }
}

FORMULA void sum_columns_of(const ty_channel_lines *lines, line_kind kind, ty_column_sums *sums) {
  enum { TOGETHER = 4 };
  int64_t row = 0;
  for (; row + TOGETHER <= lines->count; row += TOGETHER) add_to_columns(lines, kind, row, TOGETHER, sums);
  for (; row < lines->count; row++) add_to_columns(lines, kind, row, 1, sums);
}

static void sum_channel_columns(const ty_channel_lines *lines, ty_column_sums *sums) { ON_LINES(sum_columns_of, sums); }

/* ---- From sums to maps ---- */

FORMULA void find_maps_for(const ty_channels *job, ty_span channels, const ty_column_sums *restrict sums,
                           ty_column_parameters *restrict parameters, ty_column_maps *restrict maps) {
  INDEPENDENT for (int64_t i = 0; i < channels.end - channels.begin; i++) {
    ty_channel_outcome outcome =
        ty_outcome_of(job, channels.begin + i, (ty_channel_sums){sums->d[i], sums->dd[i], sums->g[i], sums->gd[i]},
                      sums->first[i], (ty_moments){parameters->running_mean[i], parameters->running_variance[i]},
                      parameters->weight[i], parameters->bias[i]);
    ty_channel_map halved = ty_halved_map(outcome.map, T_BITS == 64);
    parameters->running_mean[i] = outcome.running.mean, parameters->running_variance[i] = outcome.running.variance;
    parameters->weight[i] = outcome.weight_gradient, parameters->bias[i] = outcome.bias_gradient;
    ((T *)maps->mean)[i] = (T)halved.mean, ((T *)maps->of_x)[i] = (T)halved.of_x;
    ((T *)maps->constant)[i] = (T)halved.constant, ((T *)maps->scale)[i] = (T)halved.scale;
  }
}

/* The loop has no branch left once the job's choices are constants. Of `gradient` it asks only whether there is one. */
static void find_channel_maps(const ty_channels *job, ty_span channels, const ty_column_sums *sums,
                              ty_column_parameters *parameters, ty_column_maps *maps) {
#define FIND_USUAL(trains, has_gradient)                                                                               \
  find_maps_for(&(ty_channels){.images = job->images,                                                                  \
                               .area = job->area,                                                                      \
                               .is_training = (trains),                                                                \
                               .momentum = job->momentum,                                                              \
                               .epsilon = job->epsilon,                                                                \
                               .gradient = (has_gradient) ? "" : NULL},                                                \
                channels, sums, parameters, maps)
  if (job->rescales)
    find_maps_for(job, channels, sums, parameters, maps);
  else if (job->gradient)
    job->is_training ? FIND_USUAL(true, true) : FIND_USUAL(false, true);
  else
    job->is_training ? FIND_USUAL(true, false) : FIND_USUAL(false, false);
#undef FIND_USUAL
}

/* ---- Mapping ---- */

/* The terms of the map are `step` elements apart: 0 for a channel, and 1 for columns. */
FORMULA void map_lines(const ty_channel_lines *lines, line_kind kind, const T *restrict mean, const T *restrict of_x,
                       const T *restrict constant, const T *restrict scale, int step) {
  int64_t length = lines->length;
  for (int64_t row = 0; row < lines->count; row++) {
    const char *x = lines->x + row * lines->pitch,
               *gradient = kind.has_gradient ? lines->gradient + row * lines->pitch : x;
    char *result = lines->result + row * lines->pitch;
    if (!kind.is_training) {
      VECTORISED for (int64_t i = 0; i < length; i++)
          set_line_element(kind.dtype, result, i, (T)(line_element(kind.dtype, gradient, i) * scale[i * step]));
      continue;
    }
    VECTORISED for (int64_t i = 0; i < length; i++) {
      T mapped = (T)((line_element(kind.dtype, x, i) / 2 - mean[i * step]) * of_x[i * step] + constant[i * step]);
      set_line_element(kind.dtype, result, i,
                       kind.has_gradient ? (T)((mapped + line_element(kind.dtype, gradient, i)) * scale[i * step])
                                         : mapped);
    }
  }
}

static void map_channel(const ty_channel_lines *lines, const ty_column_maps *maps) {
  const T mean = *(const T *)maps->mean, of_x = *(const T *)maps->of_x, constant = *(const T *)maps->constant,
          scale = *(const T *)maps->scale;
  ON_LINES(map_lines, &mean, &of_x, &constant, &scale, 0);
}

static void map_channel_columns(const ty_channel_lines *lines, const ty_column_maps *maps) {
  ON_LINES(map_lines, (const T *)maps->mean, (const T *)maps->of_x, (const T *)maps->constant, (const T *)maps->scale,
           1);
}
