/* A matrix times its transpose. That is symmetric, so the CPU multiplies out little more than half of it. */
#include "ops/linalg/factor.h"

/* Smaller products run too slowly to gain from being cut, and so do shallower ones. */
enum { FEWEST_HALVED_ROWS = 96, LEAST_DEPTH = 32 };

static ty_tensor some_of(ty_tensor matrix, int axis, int64_t first, int64_t count) {
  ty_slice_axis(&matrix, axis, first, count, 1);
  return matrix;
}

static ty_status multiply_halves(const ty_job *job, ty_tensor rows, ty_tensor result) {
  int64_t count = ty_rows_of(&rows), half = count / 2, rest = count - half;
  ty_tensor columns = ty_transposed(rows), *corner;
  if (!ty_is_on_cpu(&rows) || count < FEWEST_HALVED_ROWS || ty_columns_of(&rows) < LEAST_DEPTH)
    return ty_matmul(&rows, &columns, &result, NULL);

  ty_tensor top = some_of(rows, 0, 0, half), bottom = some_of(rows, 0, half, rest), left = ty_transposed(top);
  ty_tensor upper = some_of(result, 0, 0, half), lower = some_of(result, 0, half, rest);
  ty_tensor below = some_of(lower, 1, 0, half), above = ty_transposed(some_of(upper, 1, half, rest));
  TY_TRY(ty_matmul(&bottom, &left, NULL, &corner));
  TY_TRY(ty_run_copy(job, &below, corner));
  TY_TRY(ty_run_copy(job, &above, corner));
  TY_TRY(multiply_halves(job, top, some_of(upper, 1, 0, half)));
  return multiply_halves(job, bottom, some_of(lower, 1, half, rest));
}

static ty_status gram(ty_job *job) {
  const ty_tensor *rows = ty_input(job, 0);
  if (ty_ndim(rows) != 2) return TY_REFUSE("expected a matrix, got shape %s", ty_shape_text(&rows->shape).text);
  TY_TRY(ty_prepare_result(job, &(ty_shape){2, {ty_rows_of(rows), ty_rows_of(rows)}}, rows->dtype));
  return multiply_halves(job, *rows, *job->result);
}

ty_status ty_gram(const ty_tensor *rows, ty_tensor **result) {
  static const ty_op op = {"gram", gram};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(rows))}, result);
}
