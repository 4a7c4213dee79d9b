/* Rolling and padding, whose lists need more than reading. */
#include "binding/declared.h"
#include "ops/arranging/pad.h"

ty_status roll_by(const ty_tensor *tensor, const ty_shape *shifts, const ty_shape *dims, ty_tensor **result) {
  if (dims->ndim > 0 && dims->ndim != shifts->ndim)
    return TY_REFUSE("expected a shift for each of the %d dimensions, got %d", dims->ndim, shifts->ndim);
  return ty_roll(tensor, shifts->sizes, dims->ndim > 0 ? dims->sizes : NULL, shifts->ndim, result);
}

ty_status pad_by(call *c, const ty_tensor *tensor, int amounts, int64_t mode, bool has_value, ty_operand value,
                 ty_tensor **result) {
  int64_t listed[2 * TY_MAX_DIMS], count = list_length(c, amounts);
  if (count > 2 * (int64_t)TY_MAX_DIMS)
    refuse(c, "expected at most %d amounts, got %lld", 2 * TY_MAX_DIMS, (long long)count);
  for (int i = 0; i < count; i++) listed[i] = integer_in(c, amounts, i + 1);
  if (has_value && mode != TY_PAD_CONSTANT) refuse(c, "the option 'value' is for the mode \"constant\" alone");
  return ty_pad_with(tensor, listed, (int)count, (ty_pad_mode)mode, value, result);
}
