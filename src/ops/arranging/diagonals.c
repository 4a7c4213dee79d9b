#include "ops/arranging/diagonals.h"

#include "ops/compose.h"

#include <inttypes.h>
#include <stdlib.h>

static ty_status diag_embed(ty_job *job) {
  const int64_t *offset = job->call->arguments;
  const ty_tensor *vectors = ty_input(job, 0);
  ty_shape shape = vectors->shape;
  ty_tensor *diagonals;
  if (shape.ndim == 0) return TY_REFUSE("expected vectors, got shape {}");
  if (*offset < -TY_MAX_ELEMENTS || *offset > TY_MAX_ELEMENTS)
    return TY_REFUSE("expected a diagonal of a matrix that can exist for 'offset', got %" PRId64, *offset);
  TY_TRY(ty_check_ndim(++shape.ndim));
  shape.sizes[shape.ndim - 1] = shape.sizes[shape.ndim - 2] += llabs(*offset);
  TY_TRY(ty_prepare_result(job, &shape, vectors->dtype));
  if (vectors->dtype != TY_STRING) TY_TRY(ty_run_fill(job, job->result, ty_integer(0))); /* new strings are empty */
  TY_TRY(ty_diagonal(job->result, *offset, -2, -1, &diagonals));
  return ty_run_copy(job, diagonals, vectors);
}

ty_status ty_diag_embed(const ty_tensor *tensor, int64_t offset, ty_tensor **result) {
  static const ty_op op = {"diag_embed", diag_embed, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &offset}, result);
}
