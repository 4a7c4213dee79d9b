/* From floats to strips: see quantize_loops.h. */
#include "base/threads.h"
#include "cpu/floats.h"
#include "cpu/loops.h"
#include "cpu/quantized/strips.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

typedef struct {
  const ty_host_strips *strips;
  ty_dtype dtype;
  const char *values;
  atomic_bool has_failed;
} quantize_job;

static bool quantize_strip(const quantize_job *job, int64_t first_row) {
  const ty_host_strips *strips = job->strips;
  int format = strips->format, size = ty_size_of(job->dtype);
  char *tile = strips->data + first_row / TY_STRIP_ROWS * ty_strip_bytes(format, strips->columns);
  const ty_loops *loops = ty_loops_for(TY_FLOAT32);
  _Alignas(64) float floats[TY_STRIP_ROWS][TY_WIDEST_BLOCK];
  int64_t rows = ty_min(strips->rows - first_row, TY_STRIP_ROWS);
  memset(floats + rows, 0, (size_t)(TY_STRIP_ROWS - rows) * sizeof floats[0]);
  for (int64_t column = 0; column < strips->columns; column += TY_WIDEST_BLOCK) {
    int64_t width = ty_min(strips->columns - column, TY_WIDEST_BLOCK);
    for (int64_t row = 0; row < rows; row++)
      loops->from[job->dtype](width, floats[row], job->values + ((first_row + row) * strips->columns + column) * size);
    for (int64_t at = 0; at < width; at += ty_block_of(format).columns, tile += ty_tile_bytes(format))
      if (!loops->quantize_tile(format, &(ty_grid){(char *)&floats[0][at], sizeof(float), sizeof floats[0]}, tile))
        return false;
  }
  return true;
}

static void quantize_strips(void *context, int64_t begin, int64_t end) {
  quantize_job *job = context;
  for (int64_t strip = begin; strip < end && !job->has_failed; strip++)
    if (!quantize_strip(job, strip * TY_STRIP_ROWS)) job->has_failed = true;
}

static ty_status refuse_largest(const quantize_job *job) {
  int64_t columns = job->strips->columns, worst = 0;
  double value = 0;
  for (int64_t i = 0; i < job->strips->rows * columns && isfinite(value); i++) {
    double other = ty_load_float(job->dtype, job->values, i);
    if (isnan(other) || fabs(other) > fabs(value)) worst = i, value = other;
  }
  return TY_REFUSE("the weight has %g at {%" PRId64 ",%" PRId64 "}, which is %s", isnan(value) ? NAN : value,
                   worst / columns + 1, worst % columns + 1,
                   isfinite(value) ? "too large for the format's float16 scales" : "not finite");
}

ty_status ty_quantize_into(const ty_host_strips *strips, ty_dtype dtype, const char *values) {
  enum { ELEMENTS_PER_THREAD = 1 << 14 };
  quantize_job job = {strips, dtype, values};
  if (strips->columns == 0) return TY_OK;
  ty_parallel(ty_strips_for(strips->rows), ELEMENTS_PER_THREAD / TY_STRIP_ROWS / strips->columns, quantize_strips,
              &job);
  return job.has_failed ? refuse_largest(&job) : TY_OK;
}
