/* The check of istft's window. It is in C so that a compiled program makes it in each run. */
#include "ops/compose.h"

static ty_status check_least(const void *elements, const void *context) {
  const double least_allowed = 1e-11, least = *(const double *)elements;
  (void)context;
  if (least >= least_allowed) return TY_OK;
  return TY_REFUSE("the squares of the overlapping windows add up to only %g at some sample, which is then lost; "
                   "shorten 'hop_length', or change the window or 'center'",
                   least);
}

static ty_status check_envelope(ty_job *job) {
  ty_tensor *least, *wide;
  TY_TRY(ty_reduce(TY_MIN, ty_input(job, 0), NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &least));
  TY_TRY(ty_cast(least, TY_FLOAT64, &wide));
  return ty_inspect(wide, check_least, "", 0);
}

ty_status ty_check_envelope(const ty_tensor *envelope) {
  static const ty_op op = {"istft", check_envelope};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(envelope))}, NULL);
}
