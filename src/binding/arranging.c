/* Tensors put together from the elements of others. */
#include "binding/binding.h"

enum { EXISTING_DIM, NEW_DIM };

static ty_status join(call *c) {
  int count;
  const ty_tensor **tensors = tensors_at(c, 1, &count);
  return (c->function->row.variant == NEW_DIM ? ty_stack : ty_cat)(tensors, count, integer_or(c, 2, 1), out_of(c),
                                                                   result_of(c));
}

static ty_status tile(call *c) {
  ty_shape repeats = shape_at(c, 2);
  return ty_tile(self_of(c), &repeats, result_of(c));
}

static ty_status flip(call *c) {
  ty_shape dims = dims_at(c, 2);
  return ty_flip(self_of(c), dims.sizes, dims.ndim, result_of(c));
}

static ty_status roll(call *c) {
  ty_shape shifts = shape_at(c, 2), dims = dims_at(c, 3);
  if (dims.ndim > 0 && dims.ndim != shifts.ndim)
    refuse(c, "expected a shift for each of the %d dimensions, got %d", dims.ndim, shifts.ndim);
  return ty_roll(self_of(c), shifts.sizes, dims.ndim > 0 ? dims.sizes : NULL, shifts.ndim, result_of(c));
}

static ty_pad_mode pad_mode_option(call *c) {
  static const char *const names[] = {"constant", "reflect", "replicate", "circular", NULL};
  return (ty_pad_mode)choice_option(c, "mode", names, "'constant', 'reflect', 'replicate' or 'circular'");
}

static ty_status pad(call *c) {
  int64_t amounts[2 * TY_MAX_DIMS], count = list_length(c, 2);
  if (count > 2 * (int64_t)TY_MAX_DIMS)
    refuse(c, "expected at most %d amounts, got %lld", 2 * TY_MAX_DIMS, (long long)count);
  for (int i = 0; i < count; i++) amounts[i] = integer_in(c, 2, i + 1);
  ty_pad_mode mode = pad_mode_option(c);
  int value = option(c, "value");
  if (value != ABSENT && mode != TY_PAD_CONSTANT) refuse(c, "the option 'value' is for the mode \"constant\" alone");
  return ty_pad(self_of(c), amounts, (int)count, mode,
                value == ABSENT ? (ty_scalar){TY_SCALAR_INTEGER} : scalar_at(c, value), result_of(c));
}

static ty_status tril(call *c) { return ty_tril(self_of(c), integer_or(c, 2, 0), out_of(c), result_of(c)); }

static ty_status triu(call *c) { return ty_triu(self_of(c), integer_or(c, 2, 0), out_of(c), result_of(c)); }

const function_row arranging_functions[] = {
    {"cat", join, "tensors dim?", "out", &tensor_kind, EXISTING_DIM},
    {"stack", join, "tensors dim?", "out", &tensor_kind, NEW_DIM},
    {NULL},
};

const function_row arranging_methods[] = {
    {"tile", tile, "tensor repeats...", NULL, &tensor_kind},
    {"flip", flip, "tensor dims?...", NULL, &tensor_kind},
    {"roll", roll, "tensor shifts dims?", NULL, &tensor_kind},
    {"pad", pad, "tensor amounts", "mode value", &tensor_kind},
    {"tril", tril, "tensor diagonal?", "out", &tensor_kind},
    {"tril_", tril, "tensor diagonal?"},
    {"triu", triu, "tensor diagonal?", "out", &tensor_kind},
    {"triu_", triu, "tensor diagonal?"},
    {NULL},
};
