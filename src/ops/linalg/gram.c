/* A matrix times its transpose. That is symmetric, so the CPU multiplies out only the strips of its lower triangle. */
#include "base/threads.h"
#include "ops/linalg/factor.h"

enum { MOST_STRIPS = 32, NARROWEST_STRIP = 8, LEAST_MULTIPLICATIONS = 1 << 18 };

/* The more threads there are, the larger a product must be to keep them busy. */
static int64_t strip_width(const ty_tensor *rows) {
  int64_t count = ty_rows_of(rows);
  if (!ty_is_on_cpu(rows) || ty_numel(rows) == 0) return count;
  int64_t strips = ty_max(MOST_STRIPS / (ty_threads() * ty_threads()), 1);
  int64_t width = ty_max(ty_ceil_div(count, strips), LEAST_MULTIPLICATIONS / ty_numel(rows));
  return ty_ceil_div(width, NARROWEST_STRIP) * NARROWEST_STRIP;
}

static ty_tensor some_of(ty_tensor matrix, int axis, int64_t first, int64_t count) {
  ty_slice_axis(&matrix, axis, first, count, 1);
  return matrix;
}

/* From the diagonal down, and its mirror image. */
static ty_status multiply_strip(const ty_job *job, const ty_tensor *rows, int64_t first, int64_t width) {
  int64_t height = ty_rows_of(rows) - first;
  ty_tensor left = some_of(*rows, 0, first, height), right = ty_transposed(some_of(*rows, 0, first, width)), *strip;
  ty_tensor corner = some_of(some_of(*job->result, 0, first, height), 1, first, height);
  ty_tensor below = some_of(corner, 1, 0, width), beside = some_of(corner, 0, 0, width);
  TY_TRY(ty_matmul(&left, &right, NULL, &strip));
  ty_tensor mirrored = ty_transposed(*strip);
  TY_TRY(ty_run_copy(job, &below, strip));
  return ty_run_copy(job, &beside, &mirrored);
}

static ty_status gram(ty_job *job) {
  const ty_tensor *rows = ty_input(job, 0);
  if (ty_ndim(rows) != 2) return TY_REFUSE("expected a matrix, got shape %s", ty_shape_text(&rows->shape).text);
  int64_t count = ty_rows_of(rows), width = strip_width(rows);
  ty_tensor columns = ty_transposed(*rows);
  if (width >= count) return ty_matmul(rows, &columns, NULL, &job->result);
  TY_TRY(ty_prepare_result(job, &(ty_shape){2, {count, count}}, rows->dtype));
  for (int64_t first = 0; first < count; first += width)
    TY_TRY(multiply_strip(job, rows, first, ty_min(width, count - first)));
  return TY_OK;
}

ty_status ty_gram(const ty_tensor *rows, ty_tensor **result) {
  static const ty_op op = {"gram", gram};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(rows))}, result);
}
