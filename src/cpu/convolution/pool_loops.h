/* The loop of max pooling, on floats. */
#pragma once

#include "cpu/loops/common.h"

static void find_maxima(const ty_slide *down, const ty_slide *across, int count, int32_t *restrict offsets,
                        const void *corners) {
  const T *elements = corners;
  T best[TY_MAX_CORNERS];
  VECTORISED for (int i = 0; i < count; i++) best[i] = elements[i], offsets[i] = 0;
  for (int y = 0; y < down->size; y++) {
    for (int x = y == 0; x < across->size; x++) {
      int32_t offset = y * down->dilation * across->input + x * across->dilation;
      const T *taps = elements + offset;
      VECTORISED for (int i = 0; i < count; i++) {
        bool wins = (taps[i] > best[i]) | (taps[i] != taps[i]);
        best[i] = wins ? taps[i] : best[i];
        offsets[i] = wins ? offset : offsets[i];
      }
    }
  }
}
