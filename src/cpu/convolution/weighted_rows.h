/* The inner loop of resizing: each row of the result is a weighted sum of neighbouring rows of the source. */
#pragma once

#include "base/dtype.h"
#include "plans/convolution/taps.h"

/* Rows of `width` elements, with nothing between them. Each is a T, or else a uint8. The result has the table's rows
 * from `first` up to `end`, and the source starts at its row `origin`. */
typedef struct {
  const ty_tap_table *table;
  int64_t first, end, origin, width;
  const void *source;
  void *result;
  bool from_bytes, to_bytes;
  bool clamps; /* to the range of bytes, though the result is T */
} ty_weighted_rows;

typedef void ty_weighing_loop(const ty_weighted_rows *rows);

/* T is float32 or float64. Only the first takes bytes. */
ty_weighing_loop *ty_weighing_loop_for(ty_dtype dtype);
