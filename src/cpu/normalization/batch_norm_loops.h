/* The loops of batch normalization, on floats. */
#pragma once

#include "cpu/loops/common.h"

enum { DOUBLE_LANES = 64 / sizeof(double) };

FORMULA ty_channel_sums sum_lines(const ty_channel_lines *lines, double first, bool has_gradient) {
  double d[DOUBLE_LANES] = {0}, dd[DOUBLE_LANES] = {0}, g[DOUBLE_LANES] = {0}, gd[DOUBLE_LANES] = {0};
  ty_channel_sums sums = {0};
  int64_t length = lines->length, whole = length / DOUBLE_LANES * DOUBLE_LANES;
  for (int64_t row = 0; row < lines->count; row++) {
    const T *x = (const T *)lines->x + row * lines->pitch;
    const T *gradient = has_gradient ? (const T *)lines->gradient + row * lines->pitch : x;
    for (int64_t at = 0; at < whole; at += DOUBLE_LANES) {
      __builtin_prefetch(x + at + lines->pitch, 0, 2);
      __builtin_prefetch(gradient + at + lines->pitch, 0, 2);
      VECTORISED for (int i = 0; i < DOUBLE_LANES; i++) {
        double difference = x[at + i] - first;
        d[i] += difference, dd[i] += difference * difference;
        if (has_gradient) g[i] += gradient[at + i], gd[i] += gradient[at + i] * difference;
      }
    }
    for (int64_t at = whole; at < length; at++)
      sums = ty_add_element(sums, x[at] - first, has_gradient ? gradient[at] : 0);
  }
  for (int i = 0; i < DOUBLE_LANES; i++) sums = ty_add_sums(sums, (ty_channel_sums){d[i], dd[i], g[i], gd[i]});
  return sums;
}

static ty_channel_sums sum_channel(const ty_channel_lines *lines, double first) {
  return lines->gradient ? sum_lines(lines, first, true) : sum_lines(lines, first, false);
}

static void map_channel(const ty_channel_lines *lines, ty_channel_map map) {
  int64_t length = lines->length;
  for (int64_t row = 0; row < lines->count; row++) {
    const T *x = (const T *)lines->x + row * lines->pitch;
    T *result = (T *)lines->result + row * lines->pitch;
    if (lines->gradient) {
      const T *gradient = (const T *)lines->gradient + row * lines->pitch;
      VECTORISED for (int64_t i = 0; i < length; i++) result[i] =
          (T)((x[i] - map.mean) * map.of_x + map.constant + gradient[i] * map.of_g);
    } else {
      VECTORISED for (int64_t i = 0; i < length; i++) result[i] = (T)((x[i] - map.mean) * map.of_x + map.constant);
    }
  }
}
