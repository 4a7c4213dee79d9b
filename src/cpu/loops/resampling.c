/* The loop of weighted_rows.h, for one ISA and one float type, which the build defines. */
#ifndef ISA /* for tools that read this file by itself */
#define ISA baseline
#define ELEMENT float32
#endif

#include "base/formulas/element.h"
#include "cpu/convolution/weighted_rows.h"

#define VECTORISED _Pragma("omp simd")
#define UNROLLED _Pragma("GCC unroll 4")

enum { WIDEST = 256 / sizeof(T) };

typedef struct {
  bool from_bytes, to_bytes, clamps;
} row_kind;

FORMULA T clamped(T value) {
  value = value > 0 ? value : 0;
  return value < 255 ? value : 255;
}

/* `count` is a constant, so that the sums stay in registers. */
FORMULA void weigh_columns(const ty_weighted_rows *rows, row_kind kind, int count, int64_t from, int64_t to,
                           const T *weights, int taps) {
  T sums[WIDEST];
  for (int i = 0; i < count; i++) sums[i] = 0;
  for (int tap = 0; tap < taps; tap++, from += rows->width) {
    const T weight = weights[tap];
    if (kind.from_bytes) {
      const uint8_t *bytes = (const uint8_t *)rows->source + from;
      VECTORISED for (int i = 0; i < count; i++) sums[i] += weight * (T)(int)bytes[i];
    } else {
      const T *numbers = (const T *)rows->source + from;
      UNROLLED for (int i = 0; i < count; i++) sums[i] += weight * numbers[i];
    }
  }
  if (kind.to_bytes) {
    uint8_t *result = (uint8_t *)rows->result + to;
    VECTORISED for (int i = 0; i < count; i++) result[i] = (uint8_t)(int)clamped(sums[i] + (T)0.5);
  } else {
    T *result = (T *)rows->result + to;
    VECTORISED for (int i = 0; i < count; i++) result[i] = kind.clamps ? clamped(sums[i]) : sums[i];
  }
}

/* The last columns overlap those before them. */
FORMULA void weigh_by(const ty_weighted_rows *given, row_kind kind, int count) {
  const ty_weighted_rows rows = *given;
  const ty_tap_table table = *rows.table;
  for (int64_t row = rows.first; row < rows.end; row++) {
    const ty_tap_run taps = table.runs[row];
    int64_t from = (taps.first - rows.origin) * rows.width, to = (row - rows.first) * rows.width;
    for (int64_t next = 0; next < rows.width; next += count) {
      int64_t column = ty_min(next, rows.width - count);
      weigh_columns(&rows, kind, count, from + column, to + column, (const T *)table.weights + row * table.row_step,
                    taps.count);
    }
  }
}

FORMULA void weigh(const ty_weighted_rows *rows, row_kind kind) {
  if (rows->width >= WIDEST)
    weigh_by(rows, kind, WIDEST);
  else if (rows->width >= WIDEST / 4)
    weigh_by(rows, kind, WIDEST / 4);
  else if (rows->width >= WIDEST / 16)
    weigh_by(rows, kind, WIDEST / 16);
  else
    weigh_by(rows, kind, 1);
}

void JOIN(JOIN(ty_weigh_rows_, ISA), JOIN(_, ELEMENT))(const ty_weighted_rows *rows) {
  if (T_BITS == 64 || !(rows->from_bytes || rows->to_bytes || rows->clamps))
    weigh(rows, (row_kind){false});
  else if (rows->from_bytes && rows->to_bytes)
    weigh(rows, (row_kind){.from_bytes = true, .to_bytes = true});
  else if (rows->to_bytes)
    weigh(rows, (row_kind){.to_bytes = true});
  else if (rows->from_bytes)
    weigh(rows, (row_kind){.from_bytes = true, .clamps = rows->clamps});
  else
    weigh(rows, (row_kind){.clamps = true});
}
